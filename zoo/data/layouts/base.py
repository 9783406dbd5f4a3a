"""The base class of table layouts."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from zoo.data.events import Array, Categories
from zoo.data.parsing.cells import to_timestamps
from zoo.data.parsing.timestamps import NAT
from zoo.errors import UserError, format_list

#: The activity of an end that the table implies but does not name, such as vanishing from the snapshots.
END_ACTIVITY = "Ended"
# Dates outside this range, such as 1970-01-01 and 9999-12-31, denote an empty cell. Unlike the placeholder
# dates of an event table, the range is fixed, because layout detection precedes schema inference.
_MIN_DATE, _MAX_DATE = np.array(["1970-01-02", "2079-01-01"], dtype="datetime64[us]")
_WARNINGS_KEY = "ppm-zoo warnings"


@dataclass(frozen=True, kw_only=True)
class Layout(ABC):
    """The columns and formats of a table whose rows are not events, as detected in training."""

    #: The value of `--table-layout`. A subclass narrows it to a `Literal` with a default.
    name: str
    #: The case id column, in both the input table and the converted table.
    case: str
    #: The activity and timestamp columns of the converted table.
    activity: str
    timestamp: str
    #: The date format of each date column that `convert` parses.
    formats: dict[str, str] = field(default_factory=dict)

    @property
    @abstractmethod
    def input_columns(self) -> list[str]:
        """The columns of the input table that `convert` reads."""

    @property
    def required_columns(self) -> list[str]:
        """The `input_columns` that a table must have."""
        return self.input_columns

    @property
    def end_activities(self) -> list[str]:
        """The activities of the converted table that end a case. If empty, they are inferred."""
        return []

    def read_dates(self, table: pd.DataFrame, name: str) -> Array:
        """Parse the date column `name`, with NaT for placeholders, and in all rows if `table` lacks it."""
        if name not in table:
            return np.full(len(table), NAT)
        return mask_placeholder_dates(to_timestamps(table[name], self.formats[name]))

    @abstractmethod
    def convert(self, table: pd.DataFrame) -> pd.DataFrame:
        """Convert `table`, which has a `RangeIndex`, to one row per event, with parsed timestamps.

        Each event has the index label and the other cells of its input row, as `table.iloc[rows]` gives.
        """


def mask_placeholder_dates(times: Array) -> Array:
    """Replace the `times` that denote an empty cell with NaT."""
    return np.where((times < _MIN_DATE) | (times > _MAX_DATE), NAT, times)


def to_categorical(column: Categories) -> pd.Categorical:
    """Convert `column` to a pandas categorical."""
    return pd.Categorical.from_codes(column.codes, pd.Index(column.names, dtype="str"))


def check_filled(column_name: str, is_missing: Array) -> None:
    """Raise a `UserError` that names the input rows of the mask `is_missing`, if there are any."""
    if is_missing.any():
        raise UserError(
            f"Column {column_name!r} is empty in data row {format_list(np.flatnonzero(is_missing) + 1, 5)}. "
            "The column is required: fill in or remove those rows."
        )


def format_row_warnings(mask_by_reason: dict[str, Array]) -> list[str]:
    """Format a warning that names the input rows of each non-empty mask."""
    return [
        f"In data row {format_list(np.flatnonzero(mask) + 1, 5)}, {reason}."
        for reason, mask in mask_by_reason.items()
        if mask.any()
    ]


def attach_warnings(events: pd.DataFrame, warnings: list[str]) -> pd.DataFrame:
    """Store the `warnings` of a conversion in its result `events`, for `pop_warnings`."""
    if warnings:
        events.attrs[_WARNINGS_KEY] = warnings
    return events


def pop_warnings(events: pd.DataFrame) -> list[str]:
    """Remove and return the warnings of the conversion that produced `events`."""
    return events.attrs.pop(_WARNINGS_KEY, [])
