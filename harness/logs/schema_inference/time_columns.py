"""Detection of the columns that supplement the timestamp: time of day, start time and tie-breaking order."""

import re

import numpy as np
import pandas as pd

from harness.logs.schema_inference.column_names import find_columns_by_name, find_optional_column
from harness.logs.schema_inference.date_formats import is_number, is_time_of_day_column, sample_strings
from harness.logs.schema_inference.roles import varies_within_cases
from zoo.data.parsing.cells import get_non_blank_strings
from zoo.data.parsing.column_names import is_same_column_name, normalize_column_name, resolve_column_name
from zoo.data.schema import Schema

_DATE_NAME_PATTERN = re.compile(r"datum|date|fecha|data|day|dat|dt")
_TIME_NAME_PATTERN = re.compile(r"timeofday|uhrzeit|heure|hora|tijd|time|zeit|tim|zet|ora|tm")
_DURATION_NAME_PATTERN = re.compile(r"duration|elapsed|spent|wait|dauer|taken|lead|cycle|process|handl|total")
_TIME_COMPONENT_PATTERN = re.compile(r"\d:\d\d|\d{12}|\d[ T-]\d\d[.-]\d\d[.-]\d\d")
_MIDNIGHT_PATTERN = re.compile(r"[ T](?:0?0:00(?::00(?:\.0+)?)?|12:00(?::00)? ?AM)(?:Z|\+00:00)?$")


def split_timestamp_option(option: str | None, columns: list[str]) -> tuple[str | None, str | None]:
    """Split `Date,Time` into the date and time-of-day columns. Return `(option, None)` for one column."""
    if not option or "," not in option or any(is_same_column_name(option, column) for column in columns):
        return option, None
    date_name, _, time_name = option.partition(",")
    return resolve_column_name(date_name.strip(), columns), resolve_column_name(time_name.strip(), columns)


def find_time_of_day_column(
    table: pd.DataFrame, date_column: str, columns: list[str], is_only_date: bool
) -> str | None:
    """Find the time-of-day column of `date_column` among `columns`, such as `Start Time` for `Start Date`.

    If `is_only_date` is true, the two names need no common stem. The result is `None` if there is no unique
    match, or if `date_column` already has a time component.
    """
    stems = {}
    for column in columns:
        name = normalize_column_name(column)
        if _TIME_NAME_PATTERN.search(name) and not _DURATION_NAME_PATTERN.search(name):
            stems[column] = _TIME_NAME_PATTERN.sub("", name)
    date_stem = _DATE_NAME_PATTERN.sub("", normalize_column_name(date_column))
    candidates = [name for name in stems if stems[name] == date_stem] or list(stems if is_only_date else ())
    candidates = [column for column in candidates if is_time_of_day_column(table[column])]
    if len(candidates) != 1:
        return None
    dates = (_MIDNIGHT_PATTERN.sub("", value) for value in sample_strings(table[date_column]))
    return None if any(map(_TIME_COMPONENT_PATTERN.search, dates)) else candidates[0]


def find_start_column(table: pd.DataFrame, case_column: str, date_columns: list[str]) -> str | None:
    """Find the column of activity start times. A column that is constant per case is the case's start."""
    matches = find_columns_by_name("start", date_columns)
    return matches[0] if len(matches) == 1 and varies_within_cases(table, case_column, matches[0]) else None


def find_order_column(table: pd.DataFrame, requested: str | None, columns: list[str]) -> str | None:
    """Find the column that orders equal timestamps: `requested`, or else a numeric one with a known name."""
    if requested:
        return find_optional_column("order", requested, columns)
    for column in find_columns_by_name("order", columns):
        strings = get_non_blank_strings(table[column])
        if len(strings) > 1 and is_number(strings).all():
            return column
    return None


def are_ties_reversed(table: pd.DataFrame, schema: Schema) -> bool:
    """Return whether events with equal timestamps are also reversed in a reverse-chronological table.

    A stable descending sort, as in a spreadsheet, leaves ties in chronological order. That is assumed if
    tied activity pairs match the pairs with distinct timestamps over twice as often as their reversals do.
    """
    events = schema.read_events(table)
    rows = np.flatnonzero(np.diff(events.sequence) == 0)
    is_tie, activity_count = events.time[rows] == events.time[rows + 1], len(events.activity.names)
    sources, targets = events.activity.codes[rows].astype(np.int64), events.activity.codes[rows + 1]
    pairs, reversed_pairs = sources * activity_count + targets, targets * activity_count + sources
    forward_count = np.isin(pairs[is_tie], pairs[~is_tie]).sum()
    return bool(forward_count <= 2 * np.isin(reversed_pairs[is_tie], pairs[~is_tie]).sum())
