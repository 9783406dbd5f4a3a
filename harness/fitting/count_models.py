"""Backtest a count-level model. It is fitted at each origin as it forecasts, so it needs no job or cache."""

import inspect
import time
from dataclasses import replace
from pathlib import Path

import pandas as pd

from harness.common.files import compute_file_digest
from harness.common.memory import PeakMemoryMonitor
from harness.common.naming import compute_digest
from harness.common.version import VERSION
from harness.fitting.fits import describe_hardware
from harness.fitting.model_spec import ModelSpec
from harness.fitting.results import create_unscored_result, score_predictions
from harness.problems.problem import Problem
from harness.scoring.budget import TuningBudget
from harness.scoring.results import Result
from zoo.model import Runtime
from zoo.models.counts.base import CountModel
from zoo.settings import get_defaults


def is_count_backtest(spec: ModelSpec, problem: Problem) -> bool:
    """Return whether `spec` is a count-level model and `problem` has the task `workload`."""
    return problem.task.is_workload and issubclass(spec.model_class, CountModel)


def get_decline_reason(spec: ModelSpec, problem: Problem) -> str | None:
    """Return the reason why `spec` cannot run on `problem`, or `None` if it can."""
    kind = problem.head_type.kind
    if is_count_backtest(spec, problem):
        return _create_model(spec, Runtime()).get_unavailable_reason()
    if problem.task.is_workload and kind not in spec.model_class.variant(kind).kinds:
        return "it gives neither a distribution of the remaining time nor a forecast of counts"
    return spec.get_unsupported_reason(kind, problem.events)


def _create_model(spec: ModelSpec, runtime: Runtime) -> CountModel:
    model = spec.model_class(get_defaults(spec.space), runtime)
    assert isinstance(model, CountModel)
    return model


def create_count_result(spec: ModelSpec, problem: Problem, seed: int) -> Result:
    """Create the unscored result, whose key covers the model's code and settings, and the counts."""
    code = [spec.model_class.version, compute_file_digest(Path(inspect.getfile(spec.model_class)))]
    counts = [(fold.history.tolist(), fold.test_rows["truth"].tolist()) for fold in problem.workload.values()]
    config_hash = compute_digest(spec.user_file_digests)
    key = compute_digest(problem.benchmark_key.digest, spec.name, seed, code, config_hash, counts)
    return replace(create_unscored_result(problem, spec.name, seed, key), config_hash=config_hash)


def backtest_count_model(
    result: Result, spec: ModelSpec, problem: Problem, runtime: Runtime
) -> tuple[Result, pd.DataFrame]:
    """Forecast at each origin. Return `result` with the scores and costs, and the test predictions."""
    tables, durations = [], []
    with PeakMemoryMonitor() as memory:
        for fold in problem.workload.values():
            model, start_time = _create_model(spec, runtime), time.perf_counter()
            tables.append(fold.forecast_with_counts(model))
            durations.append(time.perf_counter() - start_time)
    predictions = problem.concat_folds(tables)
    # The first call also imports libraries and loads weights, so the median is reported.
    result = replace(
        score_predictions(result, problem, predictions),
        fit_seconds=float(pd.Series(durations).median()),
        peak_megabytes=memory.peak_megabytes,
        budget=TuningBudget(version=VERSION, hardware=describe_hardware(model)),
    )
    return result, predictions
