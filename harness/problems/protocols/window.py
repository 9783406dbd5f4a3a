"""The test window of `temporal`, which ends one horizon before the log does.

A log of completed cases is right-truncated, so its last events belong to short cases. In a log with open
cases, the long remaining times of the last events are right-censored. All times are in microseconds.
"""

from typing import NamedTuple, Self

import numpy as np

from harness.logs.log import Log
from harness.problems.tasks.task import Task
from zoo.data.events import Array, Events
from zoo.data.time_limits import HORIZON_QUANTILE, estimate_horizon
from zoo.stats.censoring import MAX_IPCW_WEIGHT
from zoo.stats.survival import KaplanMeier

# The horizon is at most this fraction of the observation period, during which cases end.
_MAX_HORIZON_FRACTION = 1 / 3
# The observation period starts at this quantile of the case end times.
_OBSERVATION_START_QUANTILE = 0.01


class EvaluationWindow(NamedTuple):
    """The first and last timestamp of the test events, and the cap on durations (0 for none)."""

    start: int
    end: int
    horizon: int
    #: Whether `horizon` is below the 95% quantile of case durations, because the log is too short.
    is_horizon_truncated: bool

    @classmethod
    def from_log(cls, log: Log, task: Task, test_fraction: float) -> Self:
        """Compute the window that contains the last `test_fraction` of the case starts up to its end."""
        events, export_time = log.events, log.case_status.export_time
        starts, horizon, full_horizon, end = events.time[events.first_rows], 0, 0, int(events.time.max())
        if task.known_at_end or task.duration or not log.case_status.is_open.any():
            full_horizon = _estimate_duration_quantile(log)
            observed_span = export_time - _estimate_observation_start(log)
            horizon = int(min(full_horizon, _MAX_HORIZON_FRACTION * observed_span))
        if horizon:
            # After the last arrival, only the final events of long cases remain.
            end = min(export_time - horizon, int(starts.max()))
        starts = np.sort(log.coverage[starts <= end].select_regular_arrivals(starts[starts <= end]))
        return cls(int(starts[int((1 - test_fraction) * len(starts))]), end, horizon, horizon < full_horizon)


def compute_truncation_weight(log: Log, events: Events, test: Array, is_capped: Array) -> float:
    """Compute the weight of the test rows `is_capped`, whose remaining time reaches the horizon.

    A log of completed cases omits the cases that end after the export. Their capped labels would equal the
    horizon too, so their expected row count is added to the weight of these rows.
    """
    follow_up = log.case_status.export_time - events.time
    remaining = events.time[events.last_rows][events.sequence] - events.time
    is_observed = events.time >= _estimate_observation_start(log)
    survival = _fit_lynden_bell(remaining[is_observed], follow_up[is_observed])
    p_truncated = survival.evaluate_survival(follow_up[test])
    missing_count = (p_truncated / np.maximum(1 - p_truncated, 1 / MAX_IPCW_WEIGHT)).sum()
    return min(1 + float(missing_count) / max(int(is_capped.sum()), 1), MAX_IPCW_WEIGHT)


def _estimate_observation_start(log: Log) -> int:
    """Estimate when observation began. A log filtered by end date has only long cases before this time."""
    ends = np.minimum(log.events.time[log.events.last_rows], log.case_status.export_time)
    return int(np.quantile(ends, _OBSERVATION_START_QUANTILE, method="lower"))


def _estimate_duration_quantile(log: Log) -> int:
    """Estimate the `HORIZON_QUANTILE` of case durations, correcting for right censoring or truncation."""
    events, export_time, is_open = log.events, log.case_status.export_time, log.case_status.is_open
    starts = events.time[events.first_rows]
    durations = np.maximum(np.where(is_open, export_time, events.time[events.last_rows]) - starts, 0)
    coverage = log.coverage
    is_known, is_closed = ~coverage.lacks_start & ~coverage.is_imported, ~is_open & ~coverage.is_bulk_closed
    samples = (events.first_rows[is_known], durations[is_known], is_closed[is_known])
    quantile = estimate_horizon(events, *samples, entry_time=coverage.entry_time)
    is_observed = starts >= _estimate_observation_start(log)
    if is_open.any() or not is_observed.any():
        return int(quantile)
    survival = _fit_lynden_bell(durations[is_observed], export_time - starts[is_observed])
    return int(max(quantile, survival.compute_quantile(HORIZON_QUANTILE)))


def _fit_lynden_bell(durations: Array, truncation_times: Array) -> KaplanMeier:
    """Fit the Lynden-Bell survival curve to `durations` that are right-truncated at `truncation_times`."""
    times, counts = np.unique(durations, return_counts=True)
    # The reverse-time risk set at t: samples with duration <= t <= truncation time.
    at_risk = np.cumsum(counts) - np.searchsorted(np.sort(np.maximum(truncation_times, durations)), times)
    factors = 1 - counts / np.maximum(at_risk, len(durations) / MAX_IPCW_WEIGHT)
    return KaplanMeier(times, 1 - np.append(np.cumprod(factors[:0:-1])[::-1], 1))
