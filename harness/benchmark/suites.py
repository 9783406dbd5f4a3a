"""Read benchmark suites from YAML, and filter them by log, task or model."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, NonNegativeInt, PositiveFloat

from harness.common import directories
from harness.common.files import is_partitioned
from harness.common.urls import is_url
from harness.common.yamlfile import YamlRecord
from harness.fitting.user_models.arguments import resolve_model_path
from harness.logs.catalogue.cards import list_card_names
from harness.problems.deadline_config import DeadlineFields
from zoo.errors import UserError, make_unknown_name_error

NonEmptyNames = Annotated[list[str], Field(min_length=1)]

_SUITE_DIRECTORY = "benchmarks/suites"


class BenchmarkConfig(DeadlineFields):
    """One entry of a suite file: the Cartesian product of `logs`, `tasks` and `models`.

    One that is built with `model_construct` may have any log source in `logs`, such as a DataFrame.
    """

    logs: NonEmptyNames
    tasks: NonEmptyNames = ["next-activity", "remaining-time"]  # noqa: RUF012
    models: NonEmptyNames = ["baseline", "markov", "lightgbm", "auto"]  # noqa: RUF012
    #: The default is `live` for time-to-event tasks on a user's dataset, and otherwise `temporal`.
    protocol: str | None = None
    #: Primary metrics that override the tasks' defaults.
    metrics: list[str] = []  # noqa: RUF012
    #: The fractions of the training cases, each of which has its own ranking. Empty keeps the protocol's.
    train_fractions: list[Annotated[float, Field(gt=0, le=1)]] = []  # noqa: RUF012


class Suite(YamlRecord):
    """The schema of a suite file. `trials` and `time_budget` (seconds) apply to each fit."""

    description: str = ""
    #: The paper whose tables and figures a run writes, such as `collaborative`.
    paper: str | None = None
    trials: NonNegativeInt | None = None
    time_budget: PositiveFloat | None = None
    #: Whether every model is refitted on its training and validation rows.
    refit: bool = True
    #: The path of a presets file, relative to the suite file.
    presets: str | None = None
    #: Every model is run once for each seed.
    seeds: Annotated[list[NonNegativeInt], Field(min_length=1)] = [0]  # noqa: RUF012
    benchmarks: Annotated[list[BenchmarkConfig], Field(min_length=1)]


def list_suite_names() -> list[str]:
    """List the names of the bundled suites, sorted."""
    return sorted(path.stem for path in directories.get_bundled_path(_SUITE_DIRECTORY).glob("*.yaml"))


def read_suite(name: str | Path) -> tuple[Suite, list[BenchmarkConfig]]:
    """Read a bundled suite by name, or a suite file. The paths of logs and models are relative to it."""
    bundled_path = directories.get_bundled_path(_SUITE_DIRECTORY) / f"{name}.yaml"
    path = bundled_path if name in list_suite_names() else Path(name).expanduser()
    if not path.is_file():
        if path.suffix:
            raise UserError(f"There is no file {path}. --suite must be a YAML file or a suite name.")
        raise make_unknown_name_error("suite", str(name), list_suite_names())
    suite = Suite.from_yaml(path)
    if suite.presets:
        suite = suite.model_copy(update={"presets": str(path.parent / Path(suite.presets).expanduser())})

    def resolve_log(log: str) -> str:
        if log in list_card_names() or is_url(log):
            return log
        log_path = path.parent / Path(log).expanduser()
        return str(log_path) if log_path.suffix or is_partitioned(log_path) else log

    def resolve_paths(config: BenchmarkConfig) -> BenchmarkConfig:
        updates = {"logs": list(map(resolve_log, config.logs))}
        if "models" in config.model_fields_set:
            updates["models"] = [resolve_model_path(model, path.parent) for model in config.models]
        return config.resolve_holiday_paths(path.parent).model_copy(update=updates)

    return suite, list(map(resolve_paths, suite.benchmarks))


def filter_benchmarks(
    configs: list[BenchmarkConfig], field: str, requested_items: Sequence[Any]
) -> list[BenchmarkConfig]:
    """Restrict `field` of each config to the `requested_items` items, and drop the configs that have none.

    An item that occurs in no config is added to all of them.

    Args:
        field: `logs`, `tasks` or `models`.
        requested: The items to keep; empty keeps all. `lightgbm` also matches every `lightgbm:...`.
    """
    if not requested_items:
        return configs

    def find_matches(config: BenchmarkConfig, item: Any) -> list[Any]:
        names = getattr(config, field) if isinstance(item, str) else []
        return [name for name in names if item == name or (field != "logs" and name.startswith(f"{item}:"))]

    filtered_configs = []
    for config in configs:
        selected_items: list[Any] = []
        for item in requested_items:
            family = item.partition(":")[0] if field != "logs" and isinstance(item, str) else item
            is_in_suite = any(find_matches(candidate, family) for candidate in configs)
            if matches := find_matches(config, item):
                selected_items += matches
            elif find_matches(config, family) or not is_in_suite:
                selected_items.append(item)
        if selected_items:
            filtered_configs.append(config.model_copy(update={field: selected_items}))
    return filtered_configs
