"""The clocks that measure SLA time: elapsed time, and the working time of a business calendar.

All timestamps and durations are microseconds.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol, Self

import numpy as np

from zoo.data.events import DAY, WEEK, Array
from zoo.data.timezones import convert_to_local, convert_to_utc
from zoo.errors import UserError
from zoo.features.time import EPOCH_WEEKDAY
from zoo.inference.deadlines.holiday_dates import Holidays
from zoo.inference.deadlines.working_hours import DEFAULT_WORKING_HOURS, Shift, parse_working_hours

_MAX_LEAD_YEARS = 300
# Due times are rounded to this, so that floating-point error cannot move one past the end of a shift.
_RESOLUTION = 1_000


class Clock(Protocol):
    """A measure of time. The two arrays that a method takes have the same shape, and are not empty."""

    def measure_time(self, start_times: Array, end_times: Array) -> Array:
        """Return the time that the clock counts from each of `start_times` to each of `end_times`."""
        ...

    def add_time(self, start_times: Array, durations: Array) -> Array:
        """Return the earliest timestamp at which the clock has counted `durations` since `start_times`."""
        ...


class ElapsedClock:
    """The `Clock` that counts all time."""

    def measure_time(self, start_times: Array, end_times: Array) -> Array:
        return (end_times - start_times).astype(np.float64)

    def add_time(self, start_times: Array, durations: Array) -> Array:
        return start_times + np.round(durations).astype(np.int64)


class _Intervals(NamedTuple):
    """The dated shifts of a period, in chronological order. Each array has shape (n_intervals,)."""

    starts: Array
    ends: Array
    #: The clock's speed in the interval, and its reading at the end of the interval.
    rates: Array
    totals: Array

    def read_clock(self, times: Array) -> Array:
        """Return the clock's reading at `times`, which are not after the last interval."""
        indices = np.searchsorted(self.ends, times)
        time_left = self.ends[indices] - np.maximum(times, self.starts[indices])
        return self.totals[indices] - time_left * self.rates[indices]


@dataclass(frozen=True)
class BusinessCalendar:
    """The `Clock` that counts the time within weekly shifts. A shift that starts on a holiday is omitted.

    Shifts follow the local time of `timezone`, and time within them is elapsed time: the night on which
    daylight saving time ends has one more working hour.
    """

    shifts: tuple[Shift, ...]
    holidays: Holidays
    timezone: str | None
    #: Whether timestamps are naive local times in `timezone`, and not UTC.
    has_local_times: bool = False
    #: Whether each working day counts as `day_length`, regardless of its hours.
    counts_days: bool = False

    @classmethod
    def from_text(cls, hours: str = "", holidays: Sequence[str] = ()) -> Self:
        """Parse the options `working_hours` and `holidays`. `timezone` is set only if `hours` names one."""
        shifts, timezone = parse_working_hours(hours or DEFAULT_WORKING_HOURS)
        return cls(tuple(shifts), Holidays.from_items(holidays), timezone)

    @property
    def day_lengths(self) -> Array:
        """The working time of each weekday, shape (7,)."""
        weekdays, starts, ends = np.array(self.shifts).T
        return np.bincount(weekdays, ends - starts, 7)

    @property
    def day_length(self) -> float:
        """The working time of the longest weekday."""
        return float(self.day_lengths.max())

    def measure_time(self, start_times: Array, end_times: Array) -> Array:
        times = self._convert_to_utc(np.stack([start_times, end_times]))
        start_readings, end_readings = self._list_intervals(times, 0).read_clock(times)
        return end_readings - start_readings

    def add_time(self, start_times: Array, durations: Array) -> Array:
        start_times = self._convert_to_utc(start_times)
        intervals = self._list_intervals(start_times, float(durations.max()))
        targets = intervals.read_clock(start_times) + durations
        indices = np.searchsorted(intervals.totals, targets - _RESOLUTION / 2)
        time_left = (intervals.totals[indices] - targets) / intervals.rates[indices]
        due_times = intervals.ends[indices] - np.round(time_left / _RESOLUTION).astype(np.int64) * _RESOLUTION
        due_times = np.where(durations > 0, np.maximum(due_times, start_times), start_times)
        return convert_to_local(due_times, self.timezone) if self.has_local_times else due_times

    def _convert_to_utc(self, times: Array) -> Array:
        return convert_to_utc(times, self.timezone) if self.has_local_times else times

    def _list_intervals(self, times: Array, duration: float) -> _Intervals:
        """List the intervals from the earliest of `times` until `duration` is counted after the latest."""
        first_time, last_time = int(times.min()), int(times.max())
        lead_time = (duration / self.day_lengths.sum() * 1.1 + 2) * WEEK
        while lead_time <= _MAX_LEAD_YEARS * 365 * DAY:
            # A UTC offset and a night shift each move a timestamp's working day by up to one day.
            days = np.arange(first_time // DAY - 2, int(last_time + lead_time) // DAY)
            intervals = self._build_intervals(days[~self.holidays.contains(days.view("datetime64[D]"))])
            totals_after = intervals.totals[intervals.ends > last_time]
            if len(totals_after) and totals_after[-1] - totals_after[0] > duration:
                return intervals
            lead_time *= 2
        raise UserError(
            f"--deadline is more than {_MAX_LEAD_YEARS} years away under these --working-hours and "
            "--holidays. Shorten it, or add working hours."
        )

    def _build_intervals(self, days: Array) -> _Intervals:
        """Build the intervals that start on the ascending `days`, which are counted from 1970-01-01."""
        shifts = np.array(self.shifts)
        day_indices, shift_indices = np.nonzero((days[:, np.newaxis] + EPOCH_WEEKDAY) % 7 == shifts[:, 0])
        local_times = days[day_indices] * DAY + shifts[shift_indices, 1:].T
        starts, ends = convert_to_utc(local_times, self.timezone)
        day_lengths = self.day_lengths[shifts[shift_indices, 0]]
        rates = self.day_length / day_lengths if self.counts_days else np.ones(len(starts))
        return _Intervals(starts, ends, rates, np.cumsum((ends - starts) * rates))
