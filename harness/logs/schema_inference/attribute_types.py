"""Inference of each attribute's type (number, date or category) and of its date format or decimal mark."""

import re

import numpy as np
import pandas as pd

from harness.logs.diagnostics.record import ReadDiagnostics
from harness.logs.schema_inference.date_formats import find_numeric_date_formats, is_number, sample_strings
from zoo.data.parsing.cells import get_non_blank_strings
from zoo.data.parsing.date_order import DATE_SAMPLE_SIZE, detect_date_formats
from zoo.data.parsing.numbers import parse_numbers
from zoo.data.parsing.timestamps import DATE_ORDERS, ISO, NUMERIC_DATE_FORMATS, parse_timestamps
from zoo.data.schema import AttributeKind
from zoo.errors import UserError

_DECIMAL_PATTERN = re.compile(r"-?\d+[.,]\d+")
_LEADING_ZERO_PATTERN = re.compile(r"0\d+")
_YYYYMMDD_PATTERN = re.compile(r"(?:19|20|99)\d{6}(?:\d{6})?")
_THOUSANDS_PATTERN = re.compile(r"\d[.,]\d{3}(?!\d)")
_DATE_NAME_PATTERN = re.compile(r"(?i:date|time|due|deadline|start|end|[\W_](?:at|on)$)|[a-z](?:At|On)$")
_NUMERIC_INFERRED_TYPES = ("floating", "integer", "mixed-integer-float", "decimal")
# The temporary format of a column with values such as 1.234, which parse with either decimal mark.
_AMBIGUOUS_MARK = "?"


def infer_attribute_types(
    table: pd.DataFrame, columns: list[str], timestamp_format: str, diagnostics: ReadDiagnostics
) -> tuple[dict[str, AttributeKind], dict[str, str]]:
    """Infer the type and format of each of `columns`. Ambiguous dates follow `timestamp_format`.

    Returns:
        The type of each column, and the date format or decimal mark of each column that needs parsing.
    """
    types, formats = {}, {}
    for column in columns:
        types[column], value_format = _infer_type(table[column], timestamp_format, diagnostics)
        if value_format:
            formats[column] = value_format
    for column in [column for column in formats if formats[column] == _AMBIGUOUS_MARK]:
        formats[column] = _resolve_decimal_mark(table, column, formats, diagnostics)
    return types, formats


def _infer_type(
    column: pd.Series, timestamp_format: str, diagnostics: ReadDiagnostics
) -> tuple[AttributeKind, str | None]:
    """Return the type of `column`, and its date format or decimal mark if it has one."""
    if pd.api.types.is_datetime64_any_dtype(column):
        return "date", None
    # An amount can be in the same range as numeric timestamps, so the column name must also denote a date.
    may_be_epoch = timestamp_format in NUMERIC_DATE_FORMATS and _DATE_NAME_PATTERN.search(str(column.name))
    if may_be_epoch and timestamp_format in find_numeric_date_formats(get_non_blank_strings(column)):
        return "date", timestamp_format
    if _is_compact_date_column(column):
        return "date", ISO
    if pd.api.types.is_numeric_dtype(column) or column.dtype.kind == "m":
        return "number", None
    if column.dtype == object and pd.api.types.infer_dtype(column) in _NUMERIC_INFERRED_TYPES:
        return "number", None
    if not (strings := get_non_blank_strings(column)):
        return "category", None
    # A leading zero marks a code, such as a postcode.
    if not any(map(_LEADING_ZERO_PATTERN.fullmatch, strings)):
        if _are_all_numbers(strings, "."):
            is_ambiguous = any(map(_THOUSANDS_PATTERN.search, strings)) and _are_all_numbers(strings, ",")
            return "number", _AMBIGUOUS_MARK if is_ambiguous else "."
        if _are_all_numbers(strings, ","):
            return "number", ","
    may_be_date = re.search(r"\d\D.*\d\d|\d{8}", strings[0])
    if may_be_date and (date_format := _infer_date_format(strings, timestamp_format)):
        return "date", date_format
    _check_mostly_numeric(str(column.name), strings, diagnostics)
    return "category", None


def _is_compact_date_column(column: pd.Series) -> bool:
    """Return whether all values are dates without separators, such as 20240313, as strings or numbers."""
    if not all(map(_YYYYMMDD_PATTERN.fullmatch, sample_strings(column))):
        return False
    strings = get_non_blank_strings(column)
    return bool(strings and all(map(_YYYYMMDD_PATTERN.fullmatch, strings)) and detect_date_formats(strings))


def _are_all_numbers(strings: list[str], decimal_mark: str) -> bool:
    """Return whether all `strings` parse with `decimal_mark`. A sample is parsed first, to fail early."""
    chunks = strings[:DATE_SAMPLE_SIZE], strings[DATE_SAMPLE_SIZE:]
    return not any(np.isnan(parse_numbers(chunk, decimal_mark)).any() for chunk in chunks)


def _infer_date_format(strings: list[str], timestamp_format: str) -> str | None:
    """Return the date format of `strings`, using `timestamp_format` to resolve an ambiguous field order."""
    if "%" in timestamp_format and not np.isnat(parse_timestamps(strings, timestamp_format)).any():
        return timestamp_format
    if len(formats := detect_date_formats(strings)) == 1:
        return formats[0]
    return timestamp_format if timestamp_format in DATE_ORDERS and timestamp_format in formats else None


def _resolve_decimal_mark(
    table: pd.DataFrame, column: str, formats: dict[str, str], diagnostics: ReadDiagnostics
) -> str:
    """Return the decimal mark of the other numeric columns. If they have none, warn and return a point."""
    if "," in formats.values():
        return ","
    point_columns = [name for name in formats if formats[name] == "."]
    if not any("." in value for name in point_columns for value in get_non_blank_strings(table[name])):
        example = next(filter(_THOUSANDS_PATTERN.search, get_non_blank_strings(table[column])))
        diagnostics.warnings.append(
            f"The decimal mark of column {column!r} is ambiguous, and {example!r} is parsed as "
            f"{parse_numbers([example], '.')[0]:g}. If that is wrong, export it without thousands separators."
        )
    return "."


def _check_mostly_numeric(column: str, strings: list[str], diagnostics: ReadDiagnostics) -> None:
    """Report a column of over 90% numbers, which one typo would otherwise silently make categorical."""
    sample = strings[:: len(strings) // DATE_SAMPLE_SIZE + 1]
    if len(sample) < 10 or is_number(sample).mean() < 0.5:
        return
    is_invalid = min((np.isnan(parse_numbers(strings, decimal_mark)) for decimal_mark in ".,"), key=np.sum)
    if not 0 < is_invalid.mean() < 0.1:
        return
    cause = f"Column {column!r} contains numbers, but also {strings[is_invalid.argmax()][:80]!r}"
    # Integers may be category codes, among which text is valid, so only decimals raise an error.
    if np.mean([bool(_DECIMAL_PATTERN.fullmatch(value)) for value in sample]) > 0.5:
        raise UserError(f"{cause}. Correct or clear such cells, or exclude the column with --ignore.")
    diagnostics.warnings.append(f"{cause}, so it is read as categorical. If it is numeric, clear such cells.")
