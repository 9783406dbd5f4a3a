"""Precompute a champion's report data on its training log: feature effects, worklist and forecast."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import asdict

import numpy as np
import pandas as pd

from harness.logs.inference_log import read_inference_log
from harness.logs.read_options import Reading
from harness.problems.deadline_config import DeadlineConfig
from harness.problems.problem import Problem
from harness.promotion.feature_effects import describe_feature_effects
from harness.reporting.html.worklist.forecasts import predicts_case_end, to_periods
from harness.reporting.html.worklist.rows import build_rows, get_max_age
from harness.store.champions import ReportSnapshot, WorklistSummary
from harness.store.loading import load_predictor
from zoo.data.events import DAY, SECOND, UNITS
from zoo.errors import UserError
from zoo.inference.forecast.periods import ForecastOptions
from zoo.inference.forecast.workload import build_forecast_table
from zoo.inference.heads.binary import BinaryHead
from zoo.inference.open_cases import OpenCases
from zoo.inference.predictor import Predictor
from zoo.inference.worklist import PredictOptions, build_worklist
from zoo.stats.survival import KaplanMeier

_MAX_EXPLAINED_ROWS = 500
# If the task has no deadline, this quantile of the case durations is used as one.
_DEFAULT_DEADLINE_QUANTILE = 0.8


def build_snapshot(
    model_uri: str, problem: Problem, features: Collection[str], deadline: DeadlineConfig | None = None
) -> ReportSnapshot:
    """Build the report snapshot of a model, with effect descriptions for `features`.

    The worklist uses `deadline`, which the model must support, and the forecast uses its holidays.
    A section that raises is omitted and listed in `ReportSnapshot.failures`, so it cannot fail a promotion.
    """
    failures: list[str] = []
    predictor, cases, effects, worklist, forecast = None, None, {}, None, []
    with _collect_error(failures, f"Cannot load the model {model_uri}"):
        predictor = load_predictor(model_uri)
    if predictor is None:
        return ReportSnapshot(failures=failures)

    head, supports_forecast = predictor.metadata.head, predicts_case_end(predictor.metadata)
    with _collect_error(failures, "Cannot compute the feature effects"):
        effects = describe_feature_effects(predictor, problem, features)
    if problem.log.case_status.is_open.any() and (
        deadline or supports_forecast or isinstance(head, BinaryHead)
    ):
        with _collect_error(failures, "Cannot compute the worklist"):
            cases = read_inference_log(predictor.metadata, problem.log.table, Reading()).open_cases
            # The task `workload` does not score the predictions for single cases.
            if cases.is_open.any() and not problem.task.is_workload:
                worklist = _summarize_worklist(predictor, problem, cases, deadline)
    if cases and supports_forecast:
        with _collect_error(failures, "Cannot compute the forecast"):
            options = ForecastOptions(holidays=deadline.options.holidays if deadline else ())
            forecast = to_periods(build_forecast_table(predictor, cases, options))
    return ReportSnapshot(effects, worklist, forecast, failures)


@contextmanager
def _collect_error(failures: list[str], prefix: str) -> Iterator[None]:
    """Suppress any exception, and append `prefix` and its message to `failures`."""
    try:
        yield
    except Exception as error:
        cause = str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {error}"
        failures.append(f"{prefix}. {cause[:300]}")


def _summarize_worklist(
    predictor: Predictor, problem: Problem, cases: OpenCases, deadline: DeadlineConfig | None
) -> WorklistSummary:
    """Build the worklist for `deadline`, the task's deadline or an assumed one, and count its positives."""
    inputs, deadline_is_assumed = [(predictor, cases)], predictor.metadata.supports_deadline and not deadline
    max_age = _estimate_deadline(problem) if deadline_is_assumed else get_max_age(predictor.metadata)
    options = PredictOptions(**asdict(deadline.options)) if deadline else PredictOptions()
    if max_age and deadline_is_assumed:
        options = PredictOptions(deadline=f"{max_age // SECOND} seconds")
    rows = build_rows(build_worklist(inputs, options), inputs, options, _MAX_EXPLAINED_ROWS)
    risks, is_positive = np.array(rows.models[0].columns["risk"], dtype=float), np.array(rows.is_positive)
    return WorklistSummary(
        as_of=pd.Timestamp(max(rows.as_of), unit="s").isoformat(),
        timezone=cases.schema.timezone,
        open_case_count=len(risks),
        deadline_days=None if max_age is None else max_age / DAY,
        deadline_is_assumed=deadline_is_assumed,
        positive_count=int(is_positive.sum()),
        expected_positive_count=float(np.nansum(risks[~is_positive])),
        rows=rows,
        deadline_rule=deadline.label if deadline else "",
        deadline_digest=deadline.digest if deadline else "",
    )


def _estimate_deadline(problem: Problem) -> int:
    """Estimate the `_DEFAULT_DEADLINE_QUANTILE` of case durations by Kaplan-Meier, in microseconds.

    Open cases are right-censored. The value is rounded to a whole unit, so that `--deadline` can repeat it.
    """
    events, status = problem.log.events, problem.log.case_status
    end_times = np.where(status.is_open, status.export_time, events.time[events.last_rows])
    start_times, coverage = events.time[events.first_rows], problem.log.coverage
    durations, is_closed = (end_times - start_times).clip(0), ~status.is_open & ~coverage.is_bulk_closed
    entry_ages = ((coverage.entry_time or start_times) - start_times).clip(0)
    is_known = ~coverage.lacks_start & ~coverage.is_imported
    curve = KaplanMeier.fit(durations[is_known], is_closed[is_known], entry_times=entry_ages[is_known])
    quantile = curve.compute_quantile(_DEFAULT_DEADLINE_QUANTILE)
    unit = next((unit for unit in reversed(UNITS.values()) if quantile >= 2 * unit), SECOND)
    return max(round(quantile / unit), 1) * unit
