"""The start and end times of a log's cases, and the time grid on which they are counted and backtested."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from zoo.data.events import DAY, WEEK, Array
from zoo.data.timezones import convert_to_local
from zoo.inference.open_cases import OpenCases

#: The end time of an open case.
NEVER = 2**62
#: A slot is the part of a day before or after the origin's time of day, so every midnight is a slot edge.
SLOTS_PER_WEEK = 14
#: The longest lead time that the backtest measures.
MAX_BACKTEST_LEAD_WEEKS = 26
_MAX_HISTORY_WEEKS, _MAX_BACKTEST_ORIGINS, _MIN_TRAINING_WEEKS = 240, 78, 3
_ORIGIN_HALF_LIFE_WEEKS = 15
# This fraction of the earliest cases may be outliers that precede the log's regular start.
_EARLY_CASE_FRACTION = 0.002


@dataclass(frozen=True, eq=False)
class CaseHistory:
    """The cases of a log. Arrays have shape (n_cases,), and times are local, in microseconds since 1970."""

    #: Both precede `origin`, except that an open case ends at `NEVER`.
    starts: Array
    ends: Array
    #: The cases of a bulk import, which no rate is estimated from.
    is_imported: Array
    #: The cases that a bulk operation closed. Their ends are right-censored.
    is_censored: Array
    #: The interval in which the log has all arrivals and closings.
    window_start: int
    window_end: int
    origin: int

    @classmethod
    def from_cases(cls, cases: OpenCases, milestones: Sequence[str] = ()) -> Self:
        """Collect the history before the prediction time. A case also ends at any of `milestones`.

        The time from the last event to the origin counts as observed, unless it exceeds every gap between
        two events in the last year.
        """
        events, zone = cases.prefixes.events, cases.schema.timezone
        coverage, as_of = cases.get_coverage(events), int(cases.prefixes.as_of[0])
        stop_times = np.where(
            events.named(*milestones), events.time, events.time[events.last_rows][events.sequence]
        )
        starts, ends = events.time[events.first_rows], np.minimum.reduceat(stop_times, events.first_rows)
        recent_times = np.sort(events.time[events.time > cases.export_time - 52 * WEEK])
        is_gap_observed = as_of - cases.export_time <= np.diff(recent_times).max(initial=0)
        regular_start = int(np.quantile(starts, _EARLY_CASE_FRACTION, method="lower")) - WEEK
        first_time = coverage.entry_time or max(int(starts.min()), regular_start)
        bounds = np.array([first_time, as_of if is_gap_observed else cases.export_time, as_of])
        window_start, window_end, origin = convert_to_local(bounds, zone).tolist()
        starts, ends = (np.minimum(convert_to_local(times, zone), origin - 1) for times in (starts, ends))
        starts = np.where(coverage.lacks_start, np.minimum(starts, window_start - 1), starts)
        ends = np.where(cases.is_open, NEVER, np.maximum(starts, ends))
        window_start = max(window_start, window_end - _MAX_HISTORY_WEEKS * WEEK)
        return cls(
            starts, ends, coverage.is_imported, coverage.is_bulk_closed, window_start, window_end, origin
        )

    @property
    def is_open(self) -> Array:
        """The mask of the cases that are open at `origin`."""
        return self.ends == NEVER

    @property
    def arrival_times(self) -> Array:
        """The starts of the cases that were not imported."""
        return self.starts[~self.is_imported]

    @property
    def closing_times(self) -> Array:
        """The ends of the cases that were neither imported nor closed in bulk."""
        return self.ends[~self.is_imported & ~self.is_censored & ~self.is_open]


@dataclass(frozen=True, eq=False)
class TimeGrid:
    """The past and future weeks, which start at the weekday and time of `history.origin`.

    Forecasts have one row for each of `origins`. The last is the served forecast. The others are the
    rolling-origin backtest, and each uses only the counts before its origin.
    """

    history: CaseHistory
    future_week_count: int

    @property
    def past_week_count(self) -> int:
        """The number of weeks before the origin. The first can be partly observed."""
        return -((self.history.window_start - self.history.origin) // WEEK)

    @cached_property
    def slot_edges(self) -> Array:
        """The boundaries of all past and future slots, shape (n_weeks * SLOTS_PER_WEEK + 1,)."""
        origin = self.history.origin
        day_starts = origin + DAY * np.arange(-7 * self.past_week_count, 7 * self.future_week_count + 1)
        return np.column_stack([day_starts, day_starts + DAY - origin % DAY]).ravel()[:-1]

    @cached_property
    def observed_fractions(self) -> Array:
        """The fraction of each past slot inside the window, shape (n_past_weeks, SLOTS_PER_WEEK)."""
        edges = self.slot_edges[: self.past_week_count * SLOTS_PER_WEEK + 1]
        observed = np.diff(edges.clip(self.history.window_start, self.history.window_end))
        return (observed / np.diff(edges).clip(1)).reshape(-1, SLOTS_PER_WEEK)

    @cached_property
    def origins(self) -> Array:
        """The ascending indices of the weeks at whose start a forecast is made, shape (n_origins,)."""
        history, week_count = self.history, self.past_week_count
        weeks = np.arange(week_count)
        times = history.origin - (week_count - weeks) * WEEK
        training_weeks = min(_MIN_TRAINING_WEEKS, (history.window_end - history.window_start) // WEEK // 2)
        is_usable = (times >= history.window_start + training_weeks * WEEK) & (times < history.window_end)
        return np.append(weeks[is_usable][-_MAX_BACKTEST_ORIGINS:], week_count)

    @property
    def origin_times(self) -> Array:
        """The time of each of `origins`."""
        return self.slot_edges[self.origins * SLOTS_PER_WEEK]

    @cached_property
    def lags(self) -> Array:
        """The weeks from each past week to each origin, shape (n_origins, n_past_weeks).

        Unobserved weeks are skipped. The lag is 0 for the week before the origin, and negative after it.
        """
        observed_weeks = np.append(0, np.cumsum(self.observed_fractions.any(axis=1)))
        lags = observed_weeks[self.origins, np.newaxis] - observed_weeks[1:]
        return np.where(np.arange(self.past_week_count) < self.origins[:, np.newaxis], lags, -1)

    def compute_recency_weights(self, half_life: float) -> Array:
        """Return weights in the shape of `lags` that halve every `half_life` weeks. Future ones are 0."""
        return np.where(self.lags >= 0, 0.5 ** (self.lags.clip(0) / half_life), 0)

    @property
    def origin_weights(self) -> Array:
        """The weight, at each origin, of each earlier origin's errors, shape (n_origins, n_origins)."""
        weights = self.compute_recency_weights(_ORIGIN_HALF_LIFE_WEEKS)[:, self.origins[:-1]]
        return np.pad(weights, [(0, 0), (0, 1)])

    def select_future(self, values: Array) -> Array:
        """Select the future weeks of each origin: from (n_weeks, ...) to (n_origins, n_future_weeks, ...)."""
        return values[self.origins[:, np.newaxis] + np.arange(self.future_week_count)]

    def sum_by_period(self, slot_values: Array, edges: Array) -> Array:
        """Sum `slot_values`, shape (n_origins, n_future_weeks, SLOTS_PER_WEEK), between the `edges`."""
        slots = np.searchsorted(self.slot_edges[self.past_week_count * SLOTS_PER_WEEK :], edges)
        return np.add.reduceat(slot_values.reshape(len(slot_values), -1)[:, : slots[-1]], slots[:-1], axis=1)

    def count_by_slot(self, times: Array) -> Array:
        """Count the `times` in the window by slot, shape (n_past_weeks, SLOTS_PER_WEEK)."""
        edges = self.slot_edges[: self.past_week_count * SLOTS_PER_WEEK + 1].clip(self.history.window_start)
        return np.diff(np.searchsorted(np.sort(times), edges)).reshape(-1, SLOTS_PER_WEEK).astype(float)

    def count_actuals(self, times: Array, edges: Array) -> Array:
        """Count the `times` between `edges`, shifted back to each origin, shape (n_origins, n_edges - 1).

        A count is NaN if the backtest cannot score its interval.
        """
        shifted_edges = edges + (self.origin_times - self.history.origin)[:, np.newaxis]
        counts = np.diff(np.searchsorted(np.sort(times), shifted_edges))
        is_within_max_lead = edges[1:] <= self.history.origin + MAX_BACKTEST_LEAD_WEEKS * WEEK
        return np.where(
            (shifted_edges[:, 1:] <= self.history.window_end) & is_within_max_lead, counts, np.nan
        )

    def count_backlog(self) -> Array:
        """Count the open cases at each origin, except imported ones, shape (n_origins,)."""
        starts, ends = self.history.arrival_times, self.history.ends[~self.history.is_imported]
        start_counts, end_counts = (np.searchsorted(np.sort(t), self.origin_times) for t in (starts, ends))
        return (start_counts - end_counts).astype(float)


def divide_or_zero(numerator: Array | float, denominator: Array) -> Array:
    """Divide elementwise, and return 0 where `denominator` is not positive."""
    return np.where(denominator > 0, numerator / np.where(denominator > 0, denominator, 1), 0)
