"""Compares the latest period of a log with the one before it, under equal censoring.

The completed cases among recent arrivals are the short ones. Therefore each period's arrivals are observed
only until the end of that period, and a case that is open then is right-censored.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.stats import fisher_exact

from harness.logs.diagnostics.waits import Waits, compute_median, encode_groups
from harness.logs.log import Log
from harness.scoring.dataset_summary import PeriodComparison, PeriodStatistics, QueueChange
from zoo.data.case_status.end_activities import match_end_activities
from zoo.data.coverage.detection import format_dates
from zoo.data.coverage.truncation import estimate_missing_backlog, find_arrival_cutoff
from zoo.data.events import DAY, UNITS, Array, Column

# Whole weeks, so that both periods have the same weekdays.
_PERIOD_DAYS, _PREFERRED_MIN_DAYS = (7, 28, 91, 364), 28
_MIN_ARRIVALS, _MIN_OBSERVED = 30, 10
_MAX_QUEUE_COLUMNS, _MAX_COLUMN_CHANGES = 3, 3
# A change of a queue is listed if it exceeds this many standard deviations of two Poisson counts.
_MIN_Z_SCORE = 2
_NEVER = np.iinfo(np.int64).max


@dataclass(frozen=True, eq=False)
class _Cases:
    """The timestamps of each case in microseconds, shape (n_cases,). `_NEVER` marks no closing."""

    starts: Array
    #: When the case first had an end activity. Recent cases have had less time to be reopened.
    first_closings: Array
    final_closings: Array
    #: The mask of the cases whose start is known and not an import.
    is_arrival: Array

    @classmethod
    def from_log(cls, log: Log) -> Self:
        events, status = log.events, log.case_status
        starts, last_times = events.time[events.first_rows], events.time[events.last_rows]
        is_end = match_end_activities(events, status.end_activities)
        closings = np.where(status.is_open, _NEVER, last_times)
        # A case that is completed by its idle time is open until that time has passed, in either period.
        if (is_idle := ~(status.is_open | is_end[events.last_rows] | status.is_cancelled)).any():
            closings[is_idle] += status.export_time - last_times[is_idle].max()
        first_end_times = np.minimum.reduceat(np.where(is_end, events.time, _NEVER), events.first_rows)
        return cls(
            starts, np.minimum(first_end_times, closings), closings, log.coverage.is_regular_arrival(starts)
        )

    def observe_arrivals(self, start: int, end: int) -> tuple[Array, Array, Array]:
        """Return the age, duration and censoring mask at `end` of the arrivals in (`start`, `end`]."""
        is_selected = self.is_arrival & (self.starts > start) & (self.starts <= end)
        starts, closings = self.starts[is_selected], self.first_closings[is_selected]
        return end - starts, np.minimum(closings, end) - starts, closings > end


def compare_periods(log: Log, columns: Sequence[str]) -> PeriodComparison | None:
    """Compare the last two periods of `log`, with the queues by activity and by the first of `columns`.

    They end at the export time or, if the export lacks the latest arrivals, at the last arrival.

    Returns:
        `None` if no period length has enough arrivals, or if the export lacks its open cases, which are the
        slow ones among the recent arrivals.
    """
    events, status, cases = log.events, log.case_status, _Cases.from_log(log)
    is_regular = ~status.is_open & ~log.coverage.is_imported & ~log.coverage.is_bulk_closed
    starts, ends = cases.starts[is_regular], events.time[events.last_rows[is_regular]]
    if not status.is_open.any() or estimate_missing_backlog(starts, ends, int(status.is_open.sum())):
        return None
    cutoff = find_arrival_cutoff(
        events, log.coverage.select_regular_arrivals(cases.starts), status.export_time
    )
    end = status.export_time if cutoff is None else cutoff
    if not (length := _select_period_length(cases, end)):
        return None
    bounds = [(end - 2 * length, end - length), (end - length, end)]
    threshold = _select_threshold(cases, bounds)
    previous, current = (_summarize_period(log, cases, *period, threshold) for period in bounds)
    if min(previous.observed_count, current.observed_count) < _MIN_OBSERVED:
        return None
    counts = [
        [item.closed_in_time_count, item.observed_count - item.closed_in_time_count]
        for item in (previous, current)
    ]
    changes = list(_iter_queue_changes(log, cases, columns[:_MAX_QUEUE_COLUMNS], bounds))
    return PeriodComparison(
        length // DAY, threshold / DAY, previous, current, float(fisher_exact(counts).pvalue), changes
    )


def _select_period_length(cases: _Cases, end: int) -> int | None:
    """Select the shortest length of at least four weeks and two median durations, or else the longest.

    Both periods must lie within the arrivals of the log, and contain `_MIN_ARRIVALS` each.
    """
    earliest_start = cases.starts[cases.is_arrival].min(initial=end)
    selected = None
    for length in (days * DAY for days in _PERIOD_DAYS if end - 2 * days * DAY >= earliest_start):
        periods = [cases.observe_arrivals(stop - length, stop) for stop in (end - length, end)]
        if all(len(ages) >= _MIN_ARRIVALS for ages, *_ in periods):
            selected, median = length, compute_median(*cases.observe_arrivals(end - 2 * length, end)[1:])
            if median is not None and length >= max(_PREFERRED_MIN_DAYS * DAY, 2 * median):
                break
    return selected


def _select_threshold(cases: _Cases, bounds: list[tuple[int, int]]) -> int:
    """Round the median duration of both periods up to hours or days, and limit it to half a period."""
    (start, middle), (_, end) = bounds
    median, limit = (
        compute_median(*cases.observe_arrivals(start, end)[1:]),
        (middle - start) // 2 // DAY * DAY,
    )
    if median is None:
        return limit
    unit = DAY if median > DAY / 2 or not median else UNITS["hours"]
    return min(max(int(np.ceil(median / unit)), 1) * unit, limit)


def _summarize_period(log: Log, cases: _Cases, start: int, end: int, threshold: int) -> PeriodStatistics:
    ages, durations, is_censored = cases.observe_arrivals(start, end)
    is_observed = ages >= threshold
    return PeriodStatistics(
        end_date=format_dates(end, log.events.timezone),
        arrival_count=len(ages),
        closing_count=int(((cases.final_closings > start) & (cases.final_closings <= end)).sum()),
        backlog_count=int(((cases.starts <= end) & (cases.final_closings > end)).sum()),
        median_days=compute_median(durations / DAY, is_censored),
        observed_count=int(is_observed.sum()),
        closed_in_time_count=int((is_observed & ~is_censored & (durations <= threshold)).sum()),
    )


def _iter_queue_changes(
    log: Log, cases: _Cases, names: Sequence[str], bounds: list[tuple[int, int]]
) -> Iterator[QueueChange]:
    """Yield the largest changes in the time-averaged number of waiting cases, by activity and by `names`."""
    events, status = log.events, log.case_status
    end_times = Waits(events, status.is_open, status.export_time).end_times
    end_times[events.last_rows] = np.minimum(cases.final_closings, status.export_time)
    period_fractions = [
        (end_times.clip(start, end) - events.time.clip(start, end)) / (end - start) for start, end in bounds
    ]
    columns: dict[str, Column] = {log.schema.activity: events.activity}
    for name, column in (columns | {name: events.attributes[name] for name in names}).items():
        codes, labels = encode_groups(events, column)
        previous, current = (np.bincount(codes, fractions) for fractions in period_fractions)
        differences = np.abs(current - previous)
        candidates = np.flatnonzero(differences > _MIN_Z_SCORE * np.sqrt(previous + current))
        for code in candidates[np.argsort(-differences[candidates], kind="stable")][:_MAX_COLUMN_CHANGES]:
            yield QueueChange(name, labels[code], float(previous[code]), float(current[code]))
