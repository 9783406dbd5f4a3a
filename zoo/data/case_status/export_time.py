"""The time at which a log was exported, and the events that are dated after it."""

from dataclasses import replace

import numpy as np
import pandas as pd

from zoo.data.events import DAY, Array, Events
from zoo.data.row_numbers import get_row_numbers
from zoo.data.timezones import convert_to_local, format_local_time
from zoo.errors import UserError, format_list

# The last timestamps are outliers if the gap before them exceeds both this fraction of the preceding time
# span and this duration.
_OUTLIER_GAP_FRACTION, _MIN_OUTLIER_GAP = 0.2, 31 * DAY
# A shorter gap suffices if it exceeds this duration and this multiple of every gap in the preceding year,
# and if the equally long period before it has this many events. The tail of a completed log has fewer.
_MIN_SHORT_GAP, _SHORT_GAP_FACTOR, _MIN_PRECEDING_EVENTS = 7 * DAY, 2, 30
_YEAR = 365 * DAY


def resolve_export_time(events: Events, specified_time: int | None = None) -> int:
    """Return `specified_time`, or else an estimate, in microseconds. Midnight includes that day's events.

    Raises:
        UserError: If more events follow `specified_time` than typos can explain.
    """
    if specified_time is None:
        return estimate_export_time(events.time)
    if convert_to_local(np.array([specified_time]), events.timezone)[0] % DAY == 0:
        specified_time = int(events.time[events.time < specified_time + DAY].max(initial=specified_time))
    if (late_count := int((events.time > specified_time).sum())) > get_max_outlier_count(len(events)):
        times = [format_local_time(time, events.timezone) for time in (specified_time, events.time.max())]
        raise UserError(
            f"export_time (--export-time) is {times[0]}, but {late_count:,} events are later, up to "
            f"{times[1]}. Give a later time. To predict as of an earlier time, use --as-of."
        )
    return specified_time


def clip_timestamps(events: Events, export_time: int) -> Events:
    """Replace the timestamps after `export_time` with it."""
    is_late = events.time > export_time
    return replace(events, time=np.minimum(events.time, export_time)) if is_late.any() else events


def describe_late_rows(table: pd.DataFrame, events: Events, export_time: int) -> list[str]:
    """Return a warning that names the rows of `table` whose `events` are after `export_time`, if any."""
    if not (is_late := events.time > export_time).any():
        return []
    row_numbers = get_row_numbers(table, events.source_row[is_late])
    times = [format_local_time(time, events.timezone) for time in (events.time.max(), export_time)]
    return [
        f"The date in data row {format_list(row_numbers, 5)} (such as {times[0]}) lies after the export "
        f"time, {times[1]}, and is read as that time. Correct it if it is a typo, or else set --export-time."
    ]


def get_max_outlier_count(time_count: int) -> int:
    """Return how many of `time_count` timestamps can be explained as typos."""
    return min(max(time_count // 1000, 5), time_count // 10)


def estimate_export_time(times: Array) -> int:
    """Return the latest timestamp, ignoring a few much later outliers such as a mistyped month."""
    times = np.sort(times).view(np.int64)
    gaps, first_index = np.diff(times), len(times) - 1 - get_max_outlier_count(len(times))
    for index in first_index + np.flatnonzero(gaps[first_index:] > _MIN_SHORT_GAP):
        time, gap = int(times[index]), gaps[index]
        year_start, period_start = np.searchsorted(times, [time - _YEAR, time - gap])
        is_abrupt = index - period_start >= _MIN_PRECEDING_EVENTS
        if is_abrupt and gap > _SHORT_GAP_FACTOR * gaps[year_start:index].max(initial=0):
            return time
        if gap > max(_OUTLIER_GAP_FRACTION * (time - times[0]), _MIN_OUTLIER_GAP):
            return time
    return int(times[-1])
