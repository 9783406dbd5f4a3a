"""Reads the columns that a deadline references: due dates, and the values that select a duration."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from zoo.data.events import DAY, SECOND, Array, Categories, Events
from zoo.data.parsing.cells import get_non_blank_strings, to_categories, to_timestamps
from zoo.data.parsing.date_order import detect_date_formats
from zoo.data.parsing.offsets import has_offset, to_utc_timestamps
from zoo.data.parsing.timestamps import ISO, NAT
from zoo.data.rows import is_placeholder_date
from zoo.data.scans import find_latest_row
from zoo.data.schema import Schema
from zoo.data.timezones import convert_to_local, convert_to_utc

# Matches a midnight that is written out: 00:00, T0000, 12 AM, 00.00 after a year, or 20250709000000.
_MIDNIGHT_PATTERN = r"\d:\d|\dT\d|\d\s?[AaPp]\.? ?[Mm]|\s00(?:[.h-]?00|$)|\d{12}"
_OFFSET_SAMPLE_SIZE = 100


@dataclass(frozen=True)
class CaseColumns:
    """The columns that a deadline can reference: the attributes of `events`, and the columns of `table`.

    `table` is the table that `schema` read `events` from. Only its unparsed cells distinguish a date from an
    explicit midnight.
    """

    events: Events
    table: pd.DataFrame
    schema: Schema
    #: The due time in each row of `table`, by column and zone. `dataclasses.replace` shares it with copies.
    due_time_cache: dict[tuple[str, str | None], Array] = field(default_factory=dict, repr=False)

    @property
    def names(self) -> list[str]:
        """The distinct column names."""
        return list(dict.fromkeys([*map(str, self.table.columns), *self.events.attributes]))

    @property
    def has_local_times(self) -> bool:
        """Whether `events.time` is naive local time, because the log states no zone and no offsets."""
        schema, layout_formats = self.schema, self.schema.layout.formats if self.schema.layout else {}
        cells = self.table[schema.timestamp].head(_OFFSET_SAMPLE_SIZE)
        # Parsing removes the offsets of a catalogue log.
        if schema.timezone or (cells.dtype.kind == "M" and not schema.infers_timezone):
            return False
        # A layout has already converted its epoch columns to naive timestamps.
        has_epoch_columns = any(name.startswith("epoch") for name in layout_formats.values())
        return not (has_epoch_columns or has_offset(cells, schema.formats.get(schema.timestamp, ISO)).any())

    def find_column(self, text: str) -> str | None:
        """Return the column named `text`, else the first case-insensitive match, else `None`."""
        matches = [name for name in self.names if name.casefold() == text.strip().casefold()]
        return text if text in self.names else next(iter(matches), None)

    def get_values(self, name: str) -> pd.Series:
        """Return each sequence's latest non-missing value of the column `name`."""
        if (column := self.events.attributes.get(name)) is None:
            return get_latest_values(self.events, self.table[name].iloc[self.events.source_row])
        cells = pd.Series(column.text() if isinstance(column, Categories) else column, name=name)
        values = get_latest_values(self.events, cells)
        if self.schema.starts_at_first_step and isinstance(column, Categories) and name in self.table:
            # A case whose first step is in progress has only a creation event, which lacks event attributes.
            step_values = self.schema.read_categories(self.table, name)[self.events.source_row]
            return values.fillna(pd.Series(step_values[self.events.last_rows].text()))
        return values

    def list_values(self, name: str) -> list[str]:
        """List the distinct values of the column `name` in all of `table`, as `get_values` formats them."""
        cells = self.table[name] if name in self.table else self.get_values(name)
        if self.schema.attributes.get(name) == "number" and name in self.table:
            cells = pd.Series(self.schema.read_attribute(self.table, name))
        return to_categories(cells, True, self.schema.missing_markers).names.tolist()

    def parse_due_times(self, name: str, day_zone: str | None) -> Array:
        """Return each sequence's latest date in the column `name`, as `parse_due_cells` converts it."""
        if name not in self.table:
            return parse_due_cells(self.get_values(name), ISO, self.schema.timezone, day_zone)
        if (name, day_zone) not in self.due_time_cache:
            self.due_time_cache[name, day_zone] = self._parse_due_column(name, day_zone)
        times = self.due_time_cache[name, day_zone][self.events.source_row]
        rows = find_latest_row(self.events, ~np.isnat(times))[self.events.last_rows]
        return np.where(rows >= 0, times[rows], NAT)

    def _parse_due_column(self, name: str, day_zone: str | None) -> Array:
        """Return the due time in each row of `table`, with NaT for placeholder dates."""
        cells, date_format = self.table[name], self._get_date_format(name)
        times = parse_due_cells(cells, date_format, self.schema.timezone, day_zone)
        if (time_column := self.schema.time_of_day_columns.get(name)) in self.table:
            has_time = to_categories(self.table[time_column], strip_whitespace=True).codes >= 0
            times = np.where(has_time, self.schema.read_timestamps(self.table, name), times)
        is_placeholder = is_placeholder_date(to_timestamps(cells, date_format), self.schema.placeholder_dates)
        return np.where(is_placeholder, NAT, times)

    def _get_date_format(self, name: str) -> str:
        """Return the one format that fits the column, else its training format, else the timestamps'."""
        schema, cells = self.schema, self.table[name]
        if schema.attributes.get(name) == "date" and name in schema.formats:
            return schema.formats[name]
        formats = detect_date_formats(get_non_blank_strings(cells)) if cells.dtype.kind != "M" else []
        if len(formats) == 1:
            return formats[0]
        layout_formats = schema.layout.formats.values() if schema.layout else ()
        candidates = [schema.formats.get(schema.timestamp, ISO), *layout_formats]
        return next((candidate for candidate in candidates if candidate in formats), candidates[0])


def parse_due_cells(cells: pd.Series, date_format: str, timezone: str | None, day_zone: str | None) -> Array:
    """Convert `cells` to datetime64[us]. A date without a time is 23:59:59 of that day.

    Args:
        cells: Text or timestamps. Timestamps count as dates if all of them are at midnight.
        date_format: The format of text cells.
        timezone: The zone of times without an offset. The default is `day_zone`.
        day_zone: The zone in which a day ends.
    """
    times = to_utc_timestamps(cells, date_format, timezone or day_zone)
    days = to_timestamps(cells, date_format)
    if cells.dtype.kind == "M":
        # A system that stores dates as instants puts them at local midnight or at midnight UTC.
        candidates = (days, convert_to_local(times, timezone))
        days = next((values for values in candidates if _is_midnight(values).all()), np.full(len(days), NAT))
        is_date = ~np.isnat(days)
    else:
        has_time = cells.astype("str").str.contains(_MIDNIGHT_PATTERN, na=False).to_numpy(dtype=bool)
        is_date = _is_midnight(days) & ~has_time & ~has_offset(cells, date_format)
    return np.where(is_date, convert_to_utc(days + np.timedelta64(DAY - SECOND, "us"), day_zone), times)


def _is_midnight(times: Array) -> Array:
    return np.isnat(times) | (times.view(np.int64) % DAY == 0)


def get_latest_values(events: Events, cells: pd.Series) -> pd.Series:
    """Return each sequence's last non-blank value of `cells`, which has one entry for each event."""
    rows = find_latest_row(events, to_categories(cells, strip_whitespace=True).codes >= 0)[events.last_rows]
    return cells.iloc[rows].where(rows >= 0).reset_index(drop=True)
