"""The layout `intervals`: one row per period that a case spends in a status."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from zoo.data.case_status.export_time import estimate_export_time, get_max_outlier_count
from zoo.data.events import Array
from zoo.data.layouts.base import attach_warnings, format_row_warnings
from zoo.data.layouts.status_rows import StatusLayout

# A query that calls now() for each row writes slightly different export times.
_EXPORT_TIME_TOLERANCE = np.timedelta64(60, "s")


@dataclass(frozen=True, kw_only=True)
class IntervalsLayout(StatusLayout):
    """Status periods. Entering a status is an event, and `timestamp` is the column of start times.

    A case whose last period has ended in a working status ends at that time.
    """

    name: Literal["intervals"] = "intervals"
    #: The column of end times.
    end: str
    #: Whether the current period of a case ends at the export time, as opposed to having no end.
    ends_at_export: bool = False

    @property
    def input_columns(self) -> list[str]:
        return [*self.required_columns, self.end]

    def convert(self, table: pd.DataFrame) -> pd.DataFrame:
        ends = self.read_dates(table, self.end)
        # NaT sorts last, so the current period follows a zero-length one with the same start.
        starts, cases, statuses, order = self.sort_rows(table, ends)
        last_rows = order[np.append(cases[order][1:] != cases[order][:-1], True)]
        has_ended = ~np.isnat(ends) & ~statuses.equals(*self.end_statuses)
        is_late = np.zeros_like(has_ended)
        if self.ends_at_export:
            is_current, is_late = match_export_time(starts, ends, self.max_time)
            has_ended &= ~is_current
        ended_rows = last_rows[has_ended[last_rows]]
        end_times = np.maximum(starts, ends)[ended_rows]
        events = self.build_events(table, starts, statuses, order, ended_rows, end_times)
        reason = f"the date in column {self.end!r} is after the export time, and is read as that time"
        return attach_warnings(events, format_row_warnings({reason: is_late}))


def match_export_time(starts: Array, ends: Array, max_time: int | None) -> tuple[Array, Array]:
    """Return masks of the `ends` at or after the export time, and of those after it.

    The current periods share the export time, so it is the most frequent of the few latest `ends`. Those
    after `max_time` do not count, unless they are more frequent still.
    """
    is_excluded = np.zeros(len(ends), dtype=bool) if max_time is None else ends.view(np.int64) > max_time
    times = np.sort(ends[~np.isnat(ends) & ~is_excluded])
    if not len(times):
        return is_excluded, is_excluded
    candidates = times[::-1][: get_max_outlier_count(len(ends)) + 1]
    # No period starts after the export time.
    min_time = min(np.datetime64(estimate_export_time(starts), "us"), times[-1])
    candidates = candidates[candidates >= min_time]
    counts = np.searchsorted(times, candidates, "right") - np.searchsorted(
        times, candidates - _EXPORT_TIME_TOLERANCE
    )
    if is_excluded.sum() > counts.max():
        return is_excluded, is_excluded
    export_time = candidates[counts.argmax()]
    return ends >= export_time - _EXPORT_TIME_TOLERANCE, ends > export_time + _EXPORT_TIME_TOLERANCE
