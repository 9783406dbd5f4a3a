"""Inference of the date format of a column."""

import re

import numpy as np
import pandas as pd

from zoo.data.parsing import timestamps
from zoo.data.parsing.cells import get_non_blank_strings, parse_iso_column
from zoo.data.parsing.date_order import AMBIGUOUS_DATE_PATTERN, DATE_SAMPLE_SIZE, detect_date_formats
from zoo.data.parsing.numbers import parse_numbers
from zoo.data.parsing.timestamps import DATE_ORDERS, DAY_FIRST, ISO, MONTH_FIRST, parse_timestamps
from zoo.errors import UserError, format_list

_NAMED_FORMATS = (ISO, *DATE_ORDERS, *timestamps.NUMERIC_DATE_FORMATS)
# The range of plausible numeric timestamps, in microseconds since the Unix epoch: 1979 to 2100.
_MIN_EPOCH_MICROSECONDS, _MAX_EPOCH_MICROSECONDS = 3e14, 4.1e15
_TIME_OF_DAY_PATTERN = re.compile(r"(?:.* )?\d\d?[:.]\d\d(?:[:.]\d\d)?\S*(?: ?[APap][Mm])?|\d{5,6}")
_STRPTIME_HINT = "a pattern such as '%d.%m.%Y %H:%M' (strptime syntax)"


def infer_timestamp_format(column: pd.Series, requested: str | None) -> str:
    """Return the format `requested` if it is set, or else the one format that parses `column`.

    Raises:
        UserError: If the format is ambiguous, inconsistent or unknown.
    """
    if requested:
        return validate_date_format(requested)
    if pd.api.types.is_datetime64_any_dtype(column):
        return ISO
    if parse_iso_column(column, ISO) is not None:
        return ISO
    if not (strings := get_non_blank_strings(column)):
        return ISO
    formats = detect_date_formats(strings) or find_numeric_date_formats(strings)
    if len(formats) > 1:
        example = next(value for value in strings if re.match(AMBIGUOUS_DATE_PATTERN, value))
        raise UserError(
            f"The date format of column {column.name!r} is ambiguous (such as {example!r}). "
            f"Pass {' or '.join(f'--date-format {name}' for name in formats)}."
        )
    return formats[0] if formats else _find_closest_format(str(column.name), strings)


def infer_related_format(column: pd.Series, timestamp_format: str) -> str:
    """Return the format of the date `column`. An ambiguous date order follows `timestamp_format`."""
    strings = (
        get_non_blank_strings(column) if "%" in timestamp_format or timestamp_format in DATE_ORDERS else []
    )
    if strings and not np.isnat(parse_timestamps(strings, timestamp_format)).any():
        return timestamp_format
    return infer_timestamp_format(column, None)


def validate_date_format(date_format: str) -> str:
    """Return `date_format` if it is a named format or a valid `strptime` pattern, else raise `UserError`."""
    if "%" not in date_format and date_format not in _NAMED_FORMATS:
        choices = f"{format_list(_NAMED_FORMATS)} or {_STRPTIME_HINT}"
        raise UserError(f"--date-format must be {choices}, got {date_format!r}.")
    try:
        parse_timestamps(["0"], date_format)
    except (ValueError, re.error) as error:
        raise UserError(f"--date-format {date_format!r} is not a strptime pattern: {error}.") from None
    return date_format


def sample_strings(column: pd.Series) -> list[str]:
    """Return the non-blank strings among the first `DATE_SAMPLE_SIZE` non-null values of `column`."""
    return get_non_blank_strings(column.dropna().head(DATE_SAMPLE_SIZE))


def is_number(strings: list[str]) -> np.ndarray:
    """Return a boolean mask of the `strings` that parse as a number with either decimal mark."""
    return ~np.isnan(parse_numbers(strings, ".", try_other_decimal_mark=True))


def is_date_column(column: pd.Series) -> bool:
    """Return whether over 90% of a sample of `column` parses as dates, which tolerates invalid values."""
    if pd.api.types.is_datetime64_any_dtype(column):
        return True
    sample = sample_strings(column)
    failure_rates = (np.isnat(parse_timestamps(sample, order)).mean() for order in DATE_ORDERS)
    return bool(sample) and any(rate < 0.1 for rate in failure_rates)


def is_time_of_day_column(column: pd.Series) -> bool:
    """Return whether over 90% of a sample of `column` parses as times of day without a date."""
    sample = sample_strings(column)
    if not sample or np.mean([bool(_TIME_OF_DAY_PATTERN.fullmatch(value)) for value in sample]) < 0.9:
        return False
    return bool(np.isnan(timestamps.parse_time_of_day(sample)).mean() < 0.1)


def find_numeric_date_formats(strings: list[str]) -> list[str]:
    """Return the numeric formats, such as `epoch-s`, that put over 90% of a sample between 1979 and 2100."""

    def is_plausible(date_format: str) -> bool:
        times = timestamps.parse_numeric_timestamps(strings[:DATE_SAMPLE_SIZE], date_format)
        return bool(np.mean((times > _MIN_EPOCH_MICROSECONDS) & (times < _MAX_EPOCH_MICROSECONDS)) > 0.9)

    return list(filter(is_plausible, timestamps.NUMERIC_DATE_FORMATS)) if strings else []


def _find_closest_format(column_name: str, strings: list[str]) -> str:
    """Return the format with the fewest parse failures, if it parses at least half of `strings`.

    Reading the column with that format then reports the first invalid value and its row.
    """
    is_invalid = {order: np.isnat(parse_timestamps(strings, order)) for order in (ISO, *DATE_ORDERS)}
    if is_invalid[DAY_FIRST].any() and not (is_invalid[DAY_FIRST] & is_invalid[MONTH_FIRST]).any():
        examples = [repr(strings[is_invalid[order].argmax()]) for order in (MONTH_FIRST, DAY_FIRST)]
        raise UserError(
            f"Column {column_name!r} mixes day-first and month-first dates "
            f"(such as {' and '.join(examples)}). Export it again with a single --date-format."
        )
    closest_format = min(is_invalid, key=lambda order: is_invalid[order].sum())
    if is_invalid[closest_format].mean() <= 0.5:
        return closest_format
    example = strings[is_invalid[closest_format].argmax()][:80]
    if is_number(strings[:DATE_SAMPLE_SIZE]).all():
        raise UserError(
            f"Column {column_name!r} contains numbers such as {example!r}. Pass --date-format epoch-s for "
            f"seconds from any origin, epoch-ms for milliseconds, or {_STRPTIME_HINT}."
        )
    raise UserError(
        f"Column {column_name!r} contains {example!r}, which is not a date in a known format. "
        f"Set --date-format to {_STRPTIME_HINT}."
    )
