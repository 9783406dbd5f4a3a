"""Diagnostics for the table rows that were not converted to events."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from zoo.data.events import Array, Events
from zoo.data.parsing.cells import to_categories
from zoo.data.row_numbers import get_row_numbers
from zoo.data.rows import is_placeholder_date
from zoo.data.schema import Schema
from zoo.errors import format_list


@dataclass(frozen=True)
class SkippedRows:
    """One warning per reason for skipping rows, and the cases that those rows show to be open."""

    warnings: list[str]
    #: The ids of the cases with an activity that is in progress or scheduled.
    pending_case_ids: list[str]


def find_skipped_rows(table: pd.DataFrame, schema: Schema, events: Events) -> SkippedRows:
    """Classify the rows of `table` that are not in `events`, the result of `schema.read_events(table)`."""
    times = schema.read_timestamps(table, schema.timestamp)
    lacks_timestamp = np.isnat(times) | is_placeholder_date(times, schema.placeholder_dates)
    is_skipped = np.ones(len(table), dtype=bool)
    is_skipped[events.source_row] = False
    if not is_skipped.any() and not lacks_timestamp.any():
        return SkippedRows([], [])
    cases = to_categories(table[schema.case], schema.strip_whitespace)
    lacks_case = cases.equals(*schema.missing_markers)
    lacks_timestamp &= ~lacks_case
    starts = schema.read_timestamps(table, schema.start) if schema.start and schema.start in table else times
    in_progress = lacks_timestamp & ~np.isnat(starts) & ~is_placeholder_date(starts, schema.placeholder_dates)
    scheduled = lacks_timestamp & ~in_progress & (times.view(np.int64) > events.time.max())
    unknown_time = lacks_timestamp & ~in_progress & ~scheduled
    case_markers = format_list(map(repr, np.unique(cases[lacks_case].text())))
    mask_by_reason = {
        f"the case id is {case_markers}, which denotes a missing value": lacks_case,
        "the activity has a start time and no end time, so it is in progress": in_progress,
        f"the date {_format_dates(times[scheduled])} is a placeholder for a future activity": scheduled,
        f"the date {_format_dates(times[unknown_time])} is a placeholder for an unknown time": unknown_time,
    }
    if not schema.object_types:
        mask_by_reason["it repeats an earlier row in every column"] = ~lacks_timestamp & ~lacks_case
    warnings = [
        f"Left out data row {format_list(row_numbers, 5)}: {reason}."
        for reason, mask in mask_by_reason.items()
        if len(row_numbers := get_row_numbers(table, mask & is_skipped))
    ]

    # An activity in progress counts as abandoned if two later events of its case have occurred.
    penultimate_times = np.append(events.time[np.maximum(events.last_rows - 1, events.first_rows)], 0)
    sequences = cases.codes_among(events.ids.tolist())
    pending = in_progress & (starts.view(np.int64) >= penultimate_times[sequences])
    # If most cases have a future placeholder date, it marks skipped activities, not scheduled ones.
    if len(np.unique(cases.codes[scheduled])) <= max(len(events.ids) / 2, 1):
        pending |= scheduled
    return SkippedRows(warnings, sorted(set(cases[pending].text())))


def _format_dates(times: Array) -> str:
    return format_list(np.unique(times.astype("datetime64[D]")), 3)
