"""The coverage of an export: its observation window, and the cases that do not show the regular process."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from zoo.data.case_status.detection import CaseStatus
from zoo.data.coverage.bulk_operations import find_bursts
from zoo.data.coverage.truncation import find_closing_window, find_missing_starts
from zoo.data.events import Array, Events
from zoo.data.timezones import convert_to_local
from zoo.errors import format_list

#: The value of `Coverage.censoring_times` for a case that was not closed in bulk.
NOT_CENSORED = 2**62
_MIN_CASES = 50


@dataclass(frozen=True, eq=False)
class Coverage:
    """What an export shows of each case. Arrays have shape (n_cases,), and times are in microseconds."""

    #: The cases that began before the export's first event. Their age is unknown.
    lacks_start: Array
    #: The cases that a bulk import created.
    is_imported: Array
    #: The time of the bulk operation that closed each case, or `NOT_CENSORED`.
    censoring_times: Array
    #: The time before which the export lacks the closed cases. Older cases enter the risk set at this time.
    entry_time: int | None = None

    @classmethod
    def from_complete_log(cls, case_count: int) -> Self:
        """Build the coverage of a log without a window or a bulk operation."""
        lacks_start, is_imported = np.zeros((2, case_count), dtype=bool)
        return cls(lacks_start, is_imported, np.full(case_count, NOT_CENSORED))

    def __getitem__(self, indices: Array) -> Self:
        lacks_start, is_imported = self.lacks_start[indices], self.is_imported[indices]
        return type(self)(lacks_start, is_imported, self.censoring_times[indices], self.entry_time)

    @property
    def is_bulk_closed(self) -> Array:
        """The mask of the cases that a bulk operation closed."""
        return self.censoring_times < NOT_CENSORED

    @property
    def is_complete(self) -> bool:
        """Whether there is neither a window nor a bulk operation."""
        return (
            self.entry_time is None and not (self.lacks_start | self.is_imported | self.is_bulk_closed).any()
        )

    def is_regular_arrival(self, starts: Array) -> Array:
        """Return a mask of the case `starts` that are known, inside the window and not imported."""
        is_regular = ~self.lacks_start & ~self.is_imported
        return is_regular if self.entry_time is None else is_regular & (starts > self.entry_time)

    def select_regular_arrivals(self, starts: Array) -> Array:
        """Return the case `starts` that are regular arrivals, or all of them if none is."""
        is_regular = self.is_regular_arrival(starts)
        return starts[is_regular] if is_regular.any() else starts

    def build_warnings(self, events: Events) -> list[str]:
        """Describe the window and the bulk operations of `events`, and how they are treated."""
        starts, zone, warnings = events.time[events.first_rows], events.timezone, []
        if self.lacks_start.any():
            warnings.append(
                f"{self.lacks_start.sum():,} of {len(starts):,} cases begin in the middle of the process, so "
                f"their age is unknown. If the export has only events since "
                f"{format_dates(starts.min(), zone)}, it also lacks the open cases without a later event. "
                "Export each case's full history."
            )
        if self.entry_time is not None:
            warnings.append(
                f"The export seems to lack the cases closed before {format_dates(self.entry_time, zone)}. "
                f"The {(starts < self.entry_time).sum():,} older cases count only from that date "
                "(delayed entry)."
            )
        if self.is_imported.any():
            warnings.append(
                f"{self.is_imported.sum():,} cases were created in a bulk import on "
                f"{format_dates(starts[self.is_imported], zone)}. They are not trained on, nor counted as "
                "arrivals."
            )
        if self.is_bulk_closed.any():
            warnings.append(
                f"{self.is_bulk_closed.sum():,} cases were closed in bulk on "
                f"{format_dates(self.censoring_times[self.is_bulk_closed], zone)}. Those ends are censored."
            )
        return warnings


def detect_coverage(events: Events, status: CaseStatus, non_start_activities: Sequence[str] = ()) -> Coverage:
    """Detect the window and the bulk operations of an export. A log without open cases has neither.

    A case that begins with one of a training log's `non_start_activities` lacks its start in any export.
    """
    coverage, is_closed = Coverage.from_complete_log(len(events.ids)), ~status.is_open
    coverage.lacks_start[:] = events.activity[events.first_rows].equals(*non_start_activities)
    if len(events.ids) < _MIN_CASES or is_closed.all():
        return coverage
    starts, lacks_start = events.time[events.first_rows], find_missing_starts(events, is_closed)
    ends = np.where(is_closed, events.time[events.last_rows], np.maximum(status.export_time, starts))
    coverage.is_imported[~lacks_start] = find_bursts(starts[~lacks_start])
    closed_cases = np.flatnonzero(is_closed)
    bulk_closed_cases = closed_cases[find_bursts(ends[closed_cases])]
    coverage.censoring_times[bulk_closed_cases] = ends[bulk_closed_cases]
    is_regular, is_closed = ~coverage.is_imported, is_closed & ~coverage.is_bulk_closed
    entry_time = find_closing_window(starts[is_regular], ends[is_regular], is_closed[is_regular])
    # The old cases of a left-truncated export are atypical in their first activity too, but are complete.
    lacks_start = coverage.lacks_start | (lacks_start & (entry_time is None))
    return replace(coverage, lacks_start=lacks_start, entry_time=entry_time)


def format_dates(times: Array | int, timezone: str | None) -> str:
    """Format the distinct dates in `timezone` of `times`, which are in UTC microseconds."""
    local_times = convert_to_local(np.array(times, dtype="datetime64[us]", ndmin=1), timezone)
    return format_list(np.unique(local_times.astype("datetime64[D]")).astype(str), 4)
