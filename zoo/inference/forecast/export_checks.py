"""Rejects the exports from which no forecast can be made."""

from zoo.data.coverage.detection import format_dates
from zoo.data.coverage.truncation import estimate_missing_backlog, find_arrival_cutoff
from zoo.errors import UserError
from zoo.inference.open_cases import OpenCases


def check_forecastable(cases: OpenCases) -> None:
    """Raise `UserError` if the export lacks the open cases, or the latest arrivals."""
    events, is_open, coverage = cases.case_events, cases.status.is_open, cases.coverage
    starts, ends = events.time[events.first_rows], events.time[events.last_rows]
    is_regular = ~is_open & ~coverage.is_imported & ~coverage.is_bulk_closed
    if backlog := estimate_missing_backlog(starts[is_regular], ends[is_regular], int(is_open.sum())):
        raise UserError(
            f"The export seems to hold only closed cases: {is_open.sum():,} of {len(is_open):,} are open, "
            f"although its usual backlog is {backlog:,}. A forecast needs the open cases for the backlog and "
            "the latest arrivals. Export them too, or check --end-activity."
        )
    arrival_times = starts[~coverage.lacks_start]
    if (cutoff := find_arrival_cutoff(events, arrival_times, cases.status.export_time)) is not None:
        zone = events.timezone
        raise UserError(
            f"The export seems to lack the cases created after {format_dates(cutoff, zone)}: none starts "
            f"later, although its events continue until {format_dates(cases.status.export_time, zone)}. "
            "A forecast needs the latest arrivals. Export without a filter on the creation date, or set "
            f"--as-of {format_dates(cutoff, zone)}."
        )
