"""Runs the SLA clock over the events of each case, and stops it during pauses."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from zoo.data.events import DAY, SECOND, Array, Events
from zoo.data.scans import compute_cumsum, find_latest_row
from zoo.data.timezones import convert_to_local, convert_to_utc
from zoo.inference.deadlines.calendar import Clock

# Times on the clock that differ by less than this many microseconds are equal.
_TOLERANCE = 500


@dataclass(frozen=True, eq=False)
class Deadlines:
    """The state of each case's SLA at `as_of`. Each array has shape (n_sequences,)."""

    as_of: Array
    #: As datetime64[us], or NaT without a deadline. It is when the clock reached the limit or, if it has
    #: not, when it will do so if it runs from `as_of` without a further pause.
    due_times: Array
    #: The limit and the time that the clock has counted, in microseconds, or NaN without a deadline.
    limits: Array
    used_times: Array
    is_paused: Array
    #: The timeline and each case's index into `clocks`, if the deadline is a duration and not a date.
    timeline: Timeline | None = None
    clocks: Sequence[Clock] = ()
    clock_indices: Array | None = None
    pause_statuses: Sequence[str] = ()
    #: Remarks on the rule, such as a label that matches no value.
    notes: list[str] = field(default_factory=list)

    @classmethod
    def from_due_times(cls, due_times: Array, events: Events, as_of: Array) -> Self:
        """Wrap fixed `due_times`. The limit of a case is the elapsed time from its start to its due time."""
        start_times = events.time[events.first_rows]
        limits = np.where(np.isnat(due_times), np.nan, due_times.view(np.int64) - start_times)
        used_times = np.where(np.isnat(due_times), np.nan, as_of - start_times)
        return cls(as_of, due_times, limits, used_times, np.zeros(len(as_of), dtype=bool))

    @property
    def is_breached(self) -> Array:
        """A mask of the cases whose due time is before `as_of`."""
        return self.due_times < self.as_of.astype("datetime64[us]")

    @property
    def is_on_hold(self) -> Array:
        """A mask of the cases whose clock is paused with time left, so that their due time is moving."""
        return self.is_paused & (self.used_times < self.limits)

    @property
    def breach_times(self) -> Array:
        """The due time of each case that `is_breached`, and NaT for the others."""
        return np.where(self.is_breached, self.due_times, np.datetime64("NaT", "us"))

    @property
    def used_fractions(self) -> Array:
        """`used_times` as a fraction of `limits`."""
        return self.used_times / np.maximum(self.limits, 1)

    def project_due_times(self, indices: Array, running_fractions: Array, max_lead_time: float) -> Array:
        """Compute the due times of the cases `indices` if the clock runs for only a part of the future.

        Args:
            indices: Cases that have a duration as their deadline and have not used it up, shape (n_cases,).
            running_fractions: The fractions of the time after `as_of`, shape (n_cases, n_fractions).
            max_lead_time: A due time more than this many microseconds after `as_of` is replaced by one that
                is at least as far away.

        Returns:
            Microseconds since 1970, in the shape of `running_fractions`.
        """
        assert self.timeline is not None
        assert self.clock_indices is not None
        time_left = (self.limits - self.used_times)[indices, np.newaxis]
        durations = time_left / np.maximum(running_fractions, 1e-9)
        due_times = np.empty(durations.shape, dtype=np.int64)
        for clock_index, clock in enumerate(self.clocks):
            if (mask := self.clock_indices[indices] == clock_index).any():
                start_times = self.timeline.resume_times[indices[mask], np.newaxis]
                max_durations = clock.measure_time(start_times, start_times + round(max_lead_time)) + SECOND
                clipped = np.minimum(durations[mask], np.maximum(max_durations, time_left[mask]))
                due_times[mask] = clock.add_time(np.broadcast_to(start_times, clipped.shape), clipped)
        return self.timeline.convert_due_times(due_times)


@dataclass(frozen=True, eq=False)
class Timeline:
    """The period from each event to the next one, or to `as_of`. `starts` and `ends` have shape (n_rows,).

    If the log has dates only, each event is at the end of its local day, and the times are local.
    """

    events: Events
    as_of: Array
    starts: Array
    ends: Array
    is_paused: Array
    has_dates_only: bool

    @classmethod
    def from_events(cls, events: Events, is_paused: Array, as_of: Array) -> Self:
        """Build the periods up to `as_of`, shape (n_sequences,). `is_paused` has shape (n_rows,)."""
        as_of = np.maximum(as_of, events.time[events.first_rows])
        starts, last_times = np.minimum(events.time, as_of[events.sequence]), as_of
        has_dates_only = (
            bool(events.resolution) and not (convert_to_local(events.time, events.timezone) % DAY).any()
        )
        if has_dates_only:
            starts = convert_to_local(events.time, events.timezone) + DAY
            latest_rows = _find_latest_rows(events, as_of)
            last_times = np.maximum(convert_to_local(as_of, events.timezone), starts[latest_rows])
            starts = np.minimum(starts, last_times[events.sequence])
        ends = np.roll(starts, -1)
        ends[events.last_rows] = last_times
        return cls(events, as_of, starts, ends, is_paused, has_dates_only)

    @property
    def resume_times(self) -> Array:
        """The end of each sequence's last period, from which its due time is projected."""
        return self.ends[self.events.last_rows]

    def convert_due_times(self, times: Array) -> Array:
        """Convert `times` on this timeline to those of the events. A due date includes its whole day."""
        if not self.has_dates_only:
            return times
        return convert_to_utc(-(-times // DAY) * DAY - SECOND, self.events.timezone)

    def apply_limits(self, limits: Sequence[tuple[Clock, float]], indices: Array) -> Deadlines:
        """Compute the deadlines, given each sequence's index into `limits`, or -1 if it has no deadline."""
        events = self.events
        lengths = np.array([*(length for _, length in limits), np.nan])[indices]
        counted_times = np.zeros(len(events))
        for index, (clock, _) in enumerate(limits):
            if (mask := (indices[events.sequence] == index) & ~self.is_paused).any():
                counted_times[mask] = clock.measure_time(self.starts[mask], self.ends[mask])
        # The integer sum is exact within a sequence, even if its total over all sequences wraps around.
        counted_times = np.round(counted_times).astype(np.int64)
        totals = compute_cumsum(events, counted_times)
        used_times = np.where(indices >= 0, totals[events.last_rows], np.nan)

        is_reached = totals >= lengths[events.sequence] - _TOLERANCE
        rows = np.minimum.reduceat(np.where(is_reached, events.row_indices, len(events)), events.first_rows)
        has_reached, rows = rows < len(events), np.minimum(rows, events.last_rows)
        start_times = np.where(has_reached, self.starts[rows], self.resume_times)
        time_left = lengths - totals[rows] + has_reached * counted_times[rows]
        due_times = np.zeros(len(indices), dtype=np.int64)
        for index, (clock, _) in enumerate(limits):
            if (mask := indices == index).any():
                due_times[mask] = clock.add_time(start_times[mask], time_left[mask])
        due_times = self.convert_due_times(due_times).view("datetime64[us]")
        due_times = np.where(indices >= 0, due_times, np.datetime64("NaT", "us"))
        is_paused, clocks = (
            self.is_paused[_find_latest_rows(events, self.as_of)],
            [pair[0] for pair in limits],
        )
        return Deadlines(self.as_of, due_times, lengths, used_times, is_paused, self, clocks, indices)


def _find_latest_rows(events: Events, as_of: Array) -> Array:
    """Return each sequence's last row that is not after its `as_of`."""
    return find_latest_row(events, events.time <= as_of[events.sequence])[events.last_rows]
