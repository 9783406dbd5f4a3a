"""Column searches that the detectors of `cases`, `intervals` and `snapshots` share."""

import re
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from harness.logs.diagnostics.record import ReadDiagnostics
from harness.logs.leakage import split_words
from harness.logs.read_options import Reading
from harness.logs.schema_inference.column_names import find_columns_by_name
from harness.logs.schema_inference.date_formats import (
    find_numeric_date_formats,
    infer_timestamp_format,
    is_date_column,
    sample_strings,
)
from harness.logs.schema_inference.roles import find_required_columns, varies_within_cases
from zoo.data.case_status.activity_names import (
    CANCELLED_STATUS,
    END_STATUS,
    OPEN_STATUS,
    RESOLVED_STATUS,
    match_statuses,
)
from zoo.data.events import Array, Categories
from zoo.data.layouts.base import mask_placeholder_dates
from zoo.data.layouts.status_rows import StatusLayout
from zoo.data.parsing.cells import NULL_MARKERS, factorize_strings, to_categories, to_timestamps
from zoo.data.parsing.timestamps import NAT, parse_timestamps
from zoo.errors import UserError

SAMPLE_ROW_COUNT = 5_000
_SAMPLE_CASE_COUNT = 2_000
_MAX_STATUS_COUNT = 50
# A status is absorbing if at least this many cases enter it, and at most this fraction of them leaves it.
_MIN_ENTRY_COUNT, _MAX_EXIT_FRACTION = 5, 0.2
_DATE_NAME_PATTERN = re.compile(r"date|datum|stamp|\b(?:at|on|created|opened|closed|resolved|updated)$")
_DATE_VALUE_PATTERN = re.compile(r"\d\D.*\d\d|\d{8}")
#: A regular expression for the words that name a status column, as `split_words` returns them.
STATUS_WORDS = r"(?:status|statuses|state|statut|etat|estado|stato|zustand|stage|phase|situacao)"


def sample_rows(table: pd.DataFrame) -> pd.DataFrame:
    """Return at most `SAMPLE_ROW_COUNT` evenly spaced rows."""
    return table.iloc[:: len(table) // (SAMPLE_ROW_COUNT + 1) + 1]


def sample_cases(table: pd.DataFrame, layout: StatusLayout) -> pd.DataFrame:
    """Return the rows of about `_SAMPLE_CASE_COUNT` evenly spaced cases that have all required values."""
    codes, case_ids = pd.factorize(table[layout.case].array)
    rows = table[codes % (len(case_ids) // _SAMPLE_CASE_COUNT + 1) == 0]
    for name in (layout.case, layout.activity):
        rows = rows[to_categories(rows[name], True).codes >= 0]
    return rows[~np.isnat(parse_dates(rows[layout.timestamp], layout.formats[layout.timestamp]))]


def find_date_columns(table: pd.DataFrame) -> list[str]:
    """List the columns of dates. A column of numbers, such as epoch seconds, must also be named as one."""

    def has_dates(name: str) -> bool:
        with suppress(UserError):
            strings = sample_strings(sample[name])
            if _DATE_NAME_PATTERN.search(split_words(name)) and find_numeric_date_formats(strings):
                return True
            return any(map(_DATE_VALUE_PATTERN.search, strings[:5])) and is_date_column(sample[name])
        return False

    sample = sample_rows(table)
    return list(filter(has_dates, table.columns))


def infer_date_formats(table: pd.DataFrame, columns: list[str], options: Reading) -> dict[str, str]:
    """Infer the format of each of `columns`. An ambiguous column takes the format of another one."""
    sample, formats = sample_rows(table), {}
    for name in columns:
        with suppress(UserError):
            date_format = infer_timestamp_format(sample[name], options.date_format)
            to_timestamps(sample[name], date_format)
            formats[name] = date_format
    for name in (name for name in columns if name not in formats):
        try:
            formats[name] = infer_timestamp_format(table[name], options.date_format)
        except UserError:
            if not formats:
                raise
            formats[name] = next(iter(formats.values()))
    return formats


def find_case_and_status(
    table: pd.DataFrame, timestamp: str, dates: list[str], options: Reading
) -> tuple[str, str] | None:
    """Return the case and status columns. If they are unclear, return `None` unless a layout is requested."""
    sample = sample_rows(table)
    names = [name for name in table if name not in dates and name != options.case]
    candidates = [options.activity] if options.activity else find_columns_by_name("activity", names)
    try:
        if not candidates:
            candidates = list_status_candidates(
                {name: to_categories(sample[name], True, NULL_MARKERS) for name in names}
            )
            candidates = [name for name in candidates if has_status_name(name)] or candidates
        options = replace(options, timestamp=timestamp, activity=next(iter(candidates), None))
        case, status, _ = find_required_columns(table, options, ReadDiagnostics())
        if len(candidates) > 1:
            candidates = [name for name in candidates if varies_within_cases(table, case, name)]
            if len(candidates) != 1:
                raise UserError("The status column is unclear. Set --activity.")
            (status,) = candidates
    except UserError:
        if options.table_layout:
            raise
        return None
    return case, status


def has_status_name(name: str) -> bool:
    """Return whether the column name `name` denotes a status."""
    return bool(re.search(rf"\b{STATUS_WORDS}\b", split_words(name)))


def list_status_candidates(columns: dict[str, Categories]) -> list[str]:
    """List the `columns` that have few distinct values, and a value in nearly every row."""
    return [
        name
        for name, column in columns.items()
        if len(column.names) <= _MAX_STATUS_COUNT and (column.codes >= 0).mean() > 0.9
    ]


def get_specified_end_statuses(statuses: list[str], options: Reading) -> list[str]:
    """Return the `statuses` that `--end-activity` names, and the cancelled ones, which never reach those.

    Without the option, return those whose whole name is that of an end status.
    """
    specified = [name for name in options.end_activity if name in statuses]
    pattern = CANCELLED_STATUS if options.end_activity else END_STATUS
    return sorted({*specified, *match_statuses(pattern, statuses)})


def infer_end_statuses(
    table: pd.DataFrame,
    layout: StatusLayout,
    cases: Array,
    statuses: Categories,
    is_current: Array,
    options: Reading,
) -> list[str]:
    """List the specified end statuses or, if there are none, the absorbing ones and those named as an end.

    `cases`, `statuses` and `is_current` describe a sample of rows, sorted by case and time. `is_current` is
    true where the row still holds at the export.
    """
    names = to_categories(table[layout.activity], True).names.tolist()
    end_statuses = get_specified_end_statuses(names, options)
    if set(options.end_activity) & set(names):
        return end_statuses
    is_last = np.append(np.diff(cases) != 0, True)
    is_run_end = is_last | np.append(np.diff(statuses.codes) != 0, True)
    is_final = is_last & is_current
    precedes_end = ~is_last & np.roll(statuses.equals(*end_statuses), -1)
    for name in set(names) - set(match_statuses(OPEN_STATUS, names)):
        is_named = bool(match_statuses(RESOLVED_STATUS, [name]))
        stays = (is_last | precedes_end if is_named else is_final)[is_run_end & statuses.equals(name)]
        if len(stays) >= (1 if is_named else _MIN_ENTRY_COUNT) and stays.mean() >= 1 - _MAX_EXIT_FRACTION:
            end_statuses.append(name)
    return sorted(set(end_statuses))


def parse_sample_dates(table: pd.DataFrame, columns: list[str], options: Reading) -> dict[str, Array]:
    """Parse `columns` in `sample_rows(table)`. The result is empty if their format is ambiguous."""
    try:
        formats, sample = infer_date_formats(table, columns, options), sample_rows(table)
    except UserError:
        return {}
    return {name: parse_dates(sample[name], formats[name]) for name in columns}


def parse_dates(column: pd.Series, date_format: str) -> Array:
    """Parse `column`, with NaT for placeholders and invalid values."""
    codes, strings = factorize_strings(column)
    return mask_placeholder_dates(np.append(parse_timestamps(strings, date_format), NAT)[codes])
