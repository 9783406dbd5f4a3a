"""Conversion of table columns to categories, numbers and timestamps, for both files and requests."""

import unicodedata
from collections.abc import Callable, Collection
from decimal import Decimal
from functools import partial

import numpy as np
import pandas as pd
import pyarrow

from zoo.data.events import Array, Categories
from zoo.data.parsing import timestamps
from zoo.data.parsing.numbers import parse_numbers
from zoo.data.parsing.timestamps import ISO, NAT
from zoo.data.row_numbers import get_row_numbers
from zoo.errors import UserError

#: The strings that databases, spreadsheets and data frames write for a missing value of any type.
NULL_MARKERS = (
    *("?", "NULL", "null", "Null", "(null)", "<null>", "[NULL]", "\\N"),
    *("n/a", "N/A", "#N/A", "<NA>", "nan", "NaN", "NaT"),
)
#: The lower-case strings that denote a missing number or date. `NA` and `None` are valid categories.
BLANK_MARKERS = {
    *(marker.lower() for marker in NULL_MARKERS),
    *("", "-", "--", "\u2013", "\u2014", ".", "na", "n.a.", "none", "nil", "undefined", "(blank)"),
    *("#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#nv"),
}
_MAX_FAST_PATH_ROWS = 100
_DATE_REMEDY = "Correct that value or, if the whole file uses this format, specify it with --date-format."


def is_blank(text: str) -> bool:
    """Return whether `text` denotes a missing number or date: a marker, or a date such as `0000-00-00`."""
    is_zero_date = text.startswith("00") and len(text) >= 8 and not text.strip("0-./: TZ")
    return is_zero_date or text.lower() in BLANK_MARKERS


def is_text_column(column: pd.Series) -> bool:
    """Return whether `column` has the string dtype, or is a categorical of strings."""
    dtype = column.dtype
    return (dtype.categories.dtype if isinstance(dtype, pd.CategoricalDtype) else dtype) == "str"


def parse_iso_column(column: pd.Series, date_format: str) -> Array | None:
    """Apply `parse_strict_iso` to `column`. Return `None` if that fails, or if `column` is not text."""
    if not is_text_column(column):
        return None
    strings = pyarrow.array(column.array)
    return timestamps.parse_strict_iso(strings.cast(pyarrow.large_string()), date_format)


def to_categories(
    column: pd.Series, strip_whitespace: bool = False, missing_markers: Collection[str] = ()
) -> Categories:
    """Dictionary-encode `column` as strings, with the values in `missing_markers` as missing."""
    # `Categories.of` is several times faster on sorted names.
    codes, unique_values = _factorize_column(column, sort=is_text_column(column))
    names = [value if type(value) is str else to_string(value) for value in unique_values]
    if strip_whitespace:
        names = list(map(normalize_text, names))
    if present_markers := set(missing_markers).intersection(names):
        names = ["" if name in present_markers else name for name in names]
    return Categories.of(codes, names)


def normalize_text(text: str) -> str:
    """Apply NFC, replace no-break spaces, and strip whitespace, NUL and zero-width characters."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text).replace("\u00a0", " ").strip("\u200b\ufeff")
    return text.strip("\0").strip()


def to_string(value: object) -> str:
    """Convert a cell to a string: whole numbers have no decimal point, and binary data is hexadecimal."""
    # A missing value converts an integer column to floats, but 7.0 is still the id 7.
    if isinstance(value, float) and value.is_integer():
        # Beyond 15 digits a float has lost precision, which scientific notation makes detectable.
        return str(int(value)) if abs(value) < 1e15 else f"{value:.15E}"
    if isinstance(value, bytes):
        text = value.decode(errors="replace")
        return text if "\ufffd" not in text and "".join(text.split()).isprintable() else value.hex()
    if isinstance(value, Decimal):
        digits = f"{value:f}"
        return digits.rstrip("0").rstrip(".") if "." in digits else digits
    return str(value)


def to_numbers(column: pd.Series, decimal_mark: str = ".") -> Array:
    """Convert `column` to float64, with NaN for missing and infinite values.

    Strings are parsed with `decimal_mark`. Booleans become 1 and 0, and durations become seconds.
    """
    if column.dtype.kind == "m":
        column = column.dt.total_seconds()
    if pd.api.types.is_numeric_dtype(column):
        numbers = column.to_numpy(dtype=np.float64, na_value=np.nan)
    else:
        if decimal_mark != "." and column.dtype == object:
            # The decimal point of a float among the strings must not be parsed as a thousands separator.
            column = column.map(partial(_localize_float, decimal_mark=decimal_mark))
        parser = partial(parse_numbers, decimal_mark=decimal_mark, try_other_decimal_mark=True)
        numbers = _parse_column(column, parser, "a number")
    return np.where(np.isfinite(numbers), numbers, np.nan)


def _localize_float(cell: object, decimal_mark: str) -> object:
    return str(cell).replace(".", decimal_mark) if isinstance(cell, float | Decimal) else cell


def to_timestamps(column: pd.Series, date_format: str = ISO) -> Array:
    """Convert `column` to datetime64[us] in UTC. Timestamps without an offset are treated as UTC."""
    if pd.api.types.is_datetime64_any_dtype(column):
        return timestamps.to_naive_utc(pd.DatetimeIndex(column))
    if (iso_times := parse_iso_column(column, date_format)) is not None:
        return iso_times
    expected = "a date such as 2024-03-31T14:05:00+02:00" if date_format == ISO else f"a date ({date_format})"
    parser = partial(timestamps.parse_timestamps, date_format=date_format)
    return _parse_column(column, parser, expected, _DATE_REMEDY)


def to_time_of_day(column: pd.Series) -> Array:
    """Convert `column` to timedelta64[us] since midnight. An empty cell is midnight."""
    microseconds = _parse_column(column, timestamps.parse_time_of_day, "a time of day such as 14:05:00")
    return np.nan_to_num(microseconds).astype(np.int64).view("timedelta64[us]")


def factorize_strings(column: pd.Series) -> tuple[Array, list[str]]:
    """Return each cell's code (-1 if missing), and the unique values as strings without outer whitespace."""
    codes, unique_values = _factorize_column(column)
    strings = unique_values if is_text_column(column) else map(to_string, unique_values)
    return codes, list(map(str.strip, strings))


def get_non_blank_strings(column: pd.Series) -> list[str]:
    """Return the unique values of `column` as strings, except those that denote a missing value."""
    return [text for text in factorize_strings(column)[1] if not is_blank(text)]


def _factorize_column(column: pd.Series, sort: bool = False) -> tuple[Array, list]:
    if len(column) <= _MAX_FAST_PATH_ROWS and column.dtype == "str":
        # For the few rows of a request, pure Python is several times faster than `pd.factorize`.
        code_by_cell: dict[str, int] = {}
        cells = pyarrow.array(column.array).to_pylist()
        indices = [-1 if cell is None else code_by_cell.setdefault(cell, len(code_by_cell)) for cell in cells]
        return np.array(indices, dtype=np.intp), list(code_by_cell)
    try:
        codes, unique_values = pd.factorize(column.array, sort=sort)
    except TypeError:
        raise UserError(f"Column {column.name!r} contains lists or records. Use scalar values.") from None
    if isinstance(unique_values, pd.Categorical):
        # `Categorical.tolist` would look up one value at a time.
        return codes, unique_values.categories.take(unique_values.codes).tolist()
    return codes, unique_values.tolist()


def _parse_column(
    column: pd.Series, parser: Callable[[list[str]], Array], expected: str, remedy: str = "Correct that cell."
) -> Array:
    """Apply `parser` to the unique values of `column`, and raise a `UserError` for an invalid one."""
    codes, texts = factorize_strings(column)
    values = parser(texts)
    for code in np.flatnonzero(pd.isna(values)):
        if not is_blank(texts[code]):
            cell = f"{texts[code][:80]!r} in data row {get_row_numbers(column, codes == code)[0]}"
            raise UserError(f"Column {column.name!r} holds {cell}, which is not {expected}. {remedy}")
    return np.append(values, NAT if values.dtype.kind == "M" else np.nan)[codes]
