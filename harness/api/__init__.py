"""The Python API of ppm-zoo: `from harness import api`.

A `log` argument is a DataFrame, a file, a directory, a glob pattern, a database URL, a dataset card or a
catalogue name. An argument that takes a list of names also accepts one name. Invalid input raises
`zoo.errors.UserError`.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from harness.api.benchmarking import benchmark, check, clean, leaderboard
    from harness.api.exchange import export_results, import_results, score, splits
    from harness.api.forecasts import forecast
    from harness.api.logs import convert, inspect, stories
    from harness.api.models import evaluate, fit, load, promote, rollback
    from harness.api.predictions import predict
    from harness.logs.read_options import Reading
    from harness.problems.tasks.task import Label, Task
    from harness.scoring.metric import Metric

__all__ = [
    "Label",
    "Metric",
    "Reading",
    "Task",
    "benchmark",
    "check",
    "clean",
    "convert",
    "evaluate",
    "export_results",
    "fit",
    "forecast",
    "import_results",
    "inspect",
    "leaderboard",
    "load",
    "predict",
    "promote",
    "rollback",
    "score",
    "splits",
    "stories",
]
# A module is imported on first access to one of its names, so `predict` loads nothing that benchmarks need.
_NAMES_BY_MODULE = {
    "harness.api.benchmarking": ["benchmark", "check", "clean", "leaderboard"],
    "harness.api.exchange": ["export_results", "import_results", "score", "splits"],
    "harness.api.forecasts": ["forecast"],
    "harness.api.logs": ["convert", "inspect", "stories"],
    "harness.api.models": ["evaluate", "fit", "load", "promote", "rollback"],
    "harness.api.predictions": ["predict"],
    "harness.logs.read_options": ["Reading"],
    "harness.problems.tasks.task": ["Label", "Task"],
    "harness.scoring.metric": ["Metric"],
}


def __getattr__(name: str) -> Any:
    for module, names in _NAMES_BY_MODULE.items():
        if name in names:
            return getattr(import_module(module), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
