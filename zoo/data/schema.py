"""Conversion of a table to `Events`. A served model stores the schema of its training log."""

import re
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import pandas as pd

from zoo.data.creation import add_creation_events
from zoo.data.events import DAY, Array, Categories, Column, Events
from zoo.data.layouts.case_key import add_case_key
from zoo.data.layouts.registry import AnyLayout
from zoo.data.layouts.status_rows import StatusLayout
from zoo.data.parsing.cells import to_categories, to_numbers, to_time_of_day, to_timestamps
from zoo.data.parsing.column_names import rename_matching_columns
from zoo.data.parsing.offsets import detect_timezone, has_offset, to_utc_timestamps
from zoo.data.parsing.timestamps import ISO, NAT
from zoo.data.row_numbers import INPUT_ROW_INDEX, get_row_numbers, is_converted
from zoo.data.rows import find_duplicate_events, is_placeholder_date, is_reverse_chronological
from zoo.data.timezones import convert_to_local, convert_to_utc, parse_timezone
from zoo.data.viewpoints.collaboration import mask_copied_values
from zoo.data.viewpoints.objects import align_tie_ranks, group_by_object
from zoo.errors import UserError, format_list

AttributeKind = Literal["category", "number", "date"]
# The provisional timestamp of a first step in progress, until the case's creation event replaces it.
_PENDING_TIME = np.int64(2**62)
_ROUNDED_ID_PATTERN = re.compile(r"\d(?:[.,]\d+)?[Ee]\+[1-9]\d")


@dataclass(frozen=True)
class Schema:
    """The column names, types and parsing options of an event table."""

    case: str
    activity: str
    timestamp: str
    #: The column of each role, such as `resource`. With a `lifecycle`, the activity is `name+lifecycle`.
    roles: dict[str, str] = field(default_factory=dict)
    attributes: dict[str, AttributeKind] = field(default_factory=dict)
    #: The date format of each date column, and the decimal mark of each numeric column.
    formats: dict[str, str] = field(default_factory=dict)
    strip_whitespace: bool = False
    #: Natural-language activity names, for language models.
    activity_display_names: dict[str, str] = field(default_factory=dict)
    #: If set, a row is an (event, object) pair, `case` is the object id, and the sequences are the objects
    #: of the first type.
    object_types: list[str] = field(default_factory=list)
    #: The time-of-day column of each date column that has one.
    time_of_day_columns: dict[str, str] = field(default_factory=dict)
    #: The start time column, if `timestamp` is the end time. An activity without an end time is in progress.
    start: str | None = None
    #: The numeric column that orders events with equal timestamps.
    order: str | None = None
    #: Whether to reverse events with equal timestamps in a reverse chronological table.
    reverse_ties: bool = False
    #: Whether the training log was reverse chronological. Used if a table's timestamps are inconclusive.
    newest_first: bool = False
    #: The strings that denote a missing category or case id.
    missing_markers: list[str] = field(default_factory=list)
    #: The dates that denote a missing timestamp.
    placeholder_dates: list[str] = field(default_factory=list)
    #: The canonical lifecycle values, which are matched case-insensitively.
    lifecycle_values: list[str] = field(default_factory=list)
    #: The activities whose identical rows are distinct events. All other duplicate rows are dropped.
    #: `None` disables deduplication.
    repeatable_activities: list[str] | None = None
    #: For each attribute, the fraction of training prefixes in which it has a value.
    non_null_fractions: dict[str, float] = field(default_factory=dict)
    #: The layout of the input table, or `None` if its rows are events.
    layout: AnyLayout | None = None
    #: The input columns of a composite case key. `case` is then the column of their joined values.
    case_key: list[str] = field(default_factory=list)
    #: The column with each case's creation time, and the attributes that its creation event lacks.
    created_at: str | None = None
    event_columns: list[str] = field(default_factory=list)
    #: Whether a case without a creation time has a creation event at the `start` of its first step.
    starts_at_first_step: bool = False
    #: The columns in which a workflow engine records cancellations.
    cancellation_columns: list[str] = field(default_factory=list)
    #: The time zone of timestamps without an offset, and of all outputs. `None` converts offsets to UTC.
    timezone: str | None = None
    #: Whether the offsets of a table determine `timezone` if it is `None`.
    infers_timezone: bool = False

    @property
    def required_columns(self) -> list[str]:
        """The columns that a table must have."""
        role_columns = [self.roles[role] for role in ("lifecycle", "event", "type") if role in self.roles]
        time_columns = [column for date, column in self.time_of_day_columns.items() if date == self.timestamp]
        return [self.case, self.activity, *role_columns, self.timestamp, *time_columns]

    @property
    def columns(self) -> list[str]:
        """All columns that the schema reads, with the required ones first."""
        names = [*self.required_columns, *self.roles.values(), *self.attributes, *self.cancellation_columns]
        names += [name for name in (self.start, self.order, *self.time_of_day_columns.values()) if name]
        return list(dict.fromkeys([*names, *filter(None, [self.created_at])]))

    @property
    def input_columns(self) -> list[str]:
        """The columns that `convert_table` and then `read_events` may read from an input table."""
        names = [*(self.layout.input_columns if self.layout else ()), *self.columns]
        return list(
            dict.fromkeys(
                [*self.case_key, *(name for name in names if not self.case_key or name != self.case)]
            )
        )

    @property
    def end_activities(self) -> list[str]:
        """The activities that end a case according to the layout. They need not occur in a table."""
        return self.layout.end_activities if self.layout else []

    def resolve_timezone(self, table: pd.DataFrame, requested: str | None = None) -> Schema:
        """Set `timezone` to `requested`. If neither is set, infer it from the offsets in `table`."""
        if requested:
            return replace(self, timezone=str(parse_timezone(str(requested).strip())))
        if self.timezone or not self.infers_timezone:
            return self
        formats = (
            self.layout.formats if self.layout else {self.timestamp: self.formats.get(self.timestamp, ISO)}
        )
        table = rename_matching_columns(table, list(formats))
        zones = (detect_timezone(table[name], formats[name]) for name in formats if name in table)
        return replace(self, timezone=zone) if (zone := next(filter(None, zones), None)) else self

    def convert_table(self, table: pd.DataFrame, max_time: int | None = None) -> pd.DataFrame:
        """Convert an input table to one row per event, for `read_events`. The conversion is idempotent.

        `max_time` is the latest UTC time that `--export-time` allows, in microseconds.
        """
        if is_converted(table) or not (self.layout or self.case_key):
            return table
        table = _align_columns(table.reset_index(drop=True), self.case_key, self.case_key)
        table = add_case_key(table, self.case, self.case_key)
        if self.layout:
            table = _align_columns(table, self.layout.input_columns, self.layout.required_columns)
            table = self._convert_layout(table, self.layout, max_time)
        return table.rename_axis(index=INPUT_ROW_INDEX)

    def _convert_layout(self, table: pd.DataFrame, layout: AnyLayout, max_time: int | None) -> pd.DataFrame:
        """Apply `layout`. If `table` has offsets, mark the timestamps as UTC, so they are not local."""
        formats = {name: value for name, value in layout.formats.items() if self.timezone and name in table}
        has_offsets = any(has_offset(table[name], formats[name]).any() for name in formats)
        if max_time is not None and isinstance(layout, StatusLayout):
            max_times = convert_to_local(np.array([max_time]), None if has_offsets else self.timezone)
            layout = replace(layout, max_time=int(max_times[0]))
        if not has_offsets:
            return layout.convert(table)
        times = {name: to_utc_timestamps(table[name], formats[name], self.timezone) for name in formats}
        events = layout.convert(
            table.assign(**{name: pd.DatetimeIndex(times[name], tz="UTC") for name in times})
        )
        return events.assign(
            **{self.timestamp: pd.DatetimeIndex(to_timestamps(events[self.timestamp]), tz="UTC")}
        )

    def read_events(self, table: pd.DataFrame) -> Events:
        """Convert `table` to events grouped by case. An absent attribute column is missing in every row.

        Duplicates, rows whose case id is a missing marker, and activities that have not occurred are dropped.
        """
        table = _align_columns(table, self.columns, self.required_columns)
        cases = to_categories(table[self.case], self.strip_whitespace)
        activity = to_categories(table[self.activity], self.strip_whitespace)
        _check_no_missing_values(table[self.case], cases.codes < 0)
        _check_no_missing_values(table[self.activity], activity.codes < 0)
        _check_no_rounded_ids(self.case, cases)
        times, is_event = self._read_event_times(table, cases)
        if markers := set(self.missing_markers).intersection(cases.names):
            is_event &= ~cases.equals(*markers)
        if not is_event.any():
            raise UserError(
                f"The table has no events: every row has a marker such as NULL in column {self.case!r}, "
                f"or a placeholder date in column {self.timestamp!r}."
            )

        activity, roles = self._read_roles(table, activity)
        ranks = self._rank_ties(table, cases.codes, times, is_event)
        if self.object_types:
            ranks = align_tie_ranks(ranks, roles["event"], roles["type"].equals(self.object_types[0]))
        attributes = {name: self.read_attribute(table, name) for name in sorted(self.attributes)}
        events = Events(
            cases.names, cases.codes, activity, times, ranks, attributes, roles, timezone=self.timezone
        )
        events = events.grouped_by(Categories(np.where(is_event, cases.codes, -1), cases.names))
        events = mask_copied_values(events, self.roles)
        if self.object_types:
            for role in ("event", "type"):
                _check_no_missing_values(table[self.roles[role]], roles[role].codes < 0)
            events = group_by_object(events, self.object_types)
        # `source_row` held the tie-breaking ranks for sorting. Convert them to row indices.
        events = replace(events, source_row=np.argsort(ranks, kind="stable")[events.source_row])
        if self.repeatable_activities is not None:
            is_duplicate = find_duplicate_events(events, table, self.repeatable_activities)
            events = events.take(~is_duplicate) if is_duplicate.any() else events
        events = events if len(events) == len(table) else events.drop_unused_activities()
        return self._add_creation_events(table, events, cases)

    def read_attribute(self, table: pd.DataFrame, name: str) -> Column:
        """Parse the attribute column `name` as its declared type. Placeholder dates become NaT."""
        kind = self.attributes[name]
        if kind == "category":
            return self.read_categories(table, name)
        if name not in table:
            return np.full(len(table), np.nan if kind == "number" else NAT)
        if kind == "number":
            return to_numbers(table[name], self.formats.get(name, "."))
        times = replace(self, timezone=None)._read_valid_times(table, name) if self.timezone else None
        # Calendar dates are not instants, so they are the same in every time zone.
        if times is None or (times[~np.isnat(times)].view(np.int64) % DAY).any():
            return self._read_valid_times(table, name)
        return times

    def read_timestamps(self, table: pd.DataFrame, name: str) -> Array:
        """Parse the date column `name` and its time-of-day column to UTC, keeping placeholders."""
        date_format, time_column = self.formats.get(name, ISO), self.time_of_day_columns.get(name)
        if time_column is None or time_column not in table:
            return to_utc_timestamps(table[name], date_format, self.timezone)
        times = to_timestamps(table[name], date_format).astype("datetime64[D]") + to_time_of_day(
            table[time_column]
        )
        if not self.timezone:
            return times
        return np.where(has_offset(table[time_column], ISO), times, convert_to_utc(times, self.timezone))

    def read_categories(self, table: pd.DataFrame, name: str) -> Categories:
        """Parse the column `name` as categories. If `table` lacks it, all values are missing."""
        if name not in table:
            return Categories.of(np.full(len(table), -1), [])
        missing_markers = () if name == self.activity else self.missing_markers
        column = to_categories(table[name], self.strip_whitespace, missing_markers)
        if not self.lifecycle_values or name != self.roles.get("lifecycle"):
            return column
        canonical = {value.casefold(): value for value in self.lifecycle_values}
        return Categories.of(column.codes, [canonical.get(text.casefold(), text) for text in column.names])

    def _read_valid_times(self, table: pd.DataFrame, name: str | None) -> Array:
        """Parse the date column `name`, with NaT for placeholders, and in every row if `table` lacks it."""
        times = self.read_timestamps(table, name) if name and name in table else np.full(len(table), NAT)
        return np.where(is_placeholder_date(times, self.placeholder_dates), NAT, times)

    def _add_creation_events(self, table: pd.DataFrame, events: Events, cases: Categories) -> Events:
        """Start each case at its creation time, or else at the start of its first step."""
        if not (self.created_at or self.starts_at_first_step):
            return events
        created = self._read_valid_times(table, self.created_at)[events.source_row]
        if not self.starts_at_first_step:
            return add_creation_events(events, created, self.event_columns)
        # The earliest step may be in progress, in which case it is not among `events`.
        starts = pd.Series(self._read_valid_times(table, self.start)).groupby(cases.codes).transform("min")
        has_creation = events.sequences_with(~np.isnat(created))
        created = np.where(has_creation, created, starts.to_numpy()[events.source_row])
        events = add_creation_events(events, created, self.event_columns, is_exact=not has_creation.any())
        is_pending = events.time == _PENDING_TIME
        return events.take(~is_pending).drop_unused_activities() if is_pending.any() else events

    def _read_event_times(self, table: pd.DataFrame, cases: Categories) -> tuple[Array, Array]:
        """Return each row's timestamp in microseconds, and a mask of the rows whose activity has occurred."""
        times = self.read_timestamps(table, self.timestamp)
        is_missing = np.isnat(times)
        is_event = ~is_missing & ~is_placeholder_date(times, self.placeholder_dates)
        if self.start and self.start in table and not is_event.all():
            starts = self.read_timestamps(table, self.start)
            in_progress = ~is_event & ~np.isnat(starts) & ~is_placeholder_date(starts, self.placeholder_dates)
            # A case whose first activity is in progress would have no events, so its start time is used.
            use_start = in_progress & ~np.isin(cases.codes, cases.codes[is_event])
            starts = _PENDING_TIME.view(starts.dtype) if self.starts_at_first_step else starts
            times, is_event = np.where(use_start, starts, times), is_event | use_start
            is_missing &= ~in_progress
        _check_no_missing_values(table[self.timestamp], is_missing, " (or has a null marker or a zero date)")
        return times.view(np.int64), is_event

    def _read_roles(
        self, table: pd.DataFrame, activity: Categories
    ) -> tuple[Categories, dict[str, Categories]]:
        """Return `activity` with its lifecycle suffix, if any, and the role columns."""
        roles = {role: self.read_categories(table, name) for role, name in self.roles.items()}
        if "lifecycle" in roles:
            roles["name"], activity = activity, activity.joined(roles["lifecycle"], "+")
        if self.activity_display_names:
            display_names = [self.activity_display_names.get(name, name) for name in activity.names]
            roles["spoken"] = Categories.of(activity.codes, display_names)
        return activity, roles

    def _rank_ties(self, table: pd.DataFrame, case_codes: Array, times: Array, is_event: Array) -> Array:
        """Compute each row's rank, which orders the events that have equal timestamps."""
        ranks = np.arange(len(table))
        if self.reverse_ties:
            is_reversed = is_reverse_chronological(case_codes[is_event], times[is_event])
            if is_reversed or (is_reversed is None and self.newest_first):
                ranks = ranks[::-1]
        if self.order and self.order in table:
            ranks = np.argsort(np.lexsort((ranks, to_numbers(table[self.order]))))
        return ranks


def _align_columns(table: pd.DataFrame, columns: list[str], required_columns: list[str]) -> pd.DataFrame:
    """Rename the columns that match `columns`, and check that `table` has rows and `required_columns`."""
    table = rename_matching_columns(table, columns)
    if missing_columns := [name for name in required_columns if name not in table]:
        raise UserError(
            f"The events lack the column {format_list(map(repr, missing_columns))}. "
            f"Required columns: {format_list(map(repr, required_columns))}. "
            f"Found: {format_list(map(repr, table.columns))}."
        )
    if table.empty:
        raise UserError("The table has no events. Provide at least one data row.")
    return table


def _check_no_rounded_ids(column_name: str, cases: Categories) -> None:
    if rounded_ids := [name for name in cases.names if "+" in name and _ROUNDED_ID_PATTERN.fullmatch(name)]:
        raise UserError(
            f"The ids in column {column_name!r} were rounded by a spreadsheet (such as {rounded_ids[0]!r}), "
            "which merges cases. Export the log again, and import that column as text."
        )


def _check_no_missing_values(column: pd.Series, is_missing: Array, detail: str = "") -> None:
    if is_missing.any():
        row_numbers = format_list(get_row_numbers(column, is_missing), 5)
        raise UserError(
            f"Column {column.name!r} is empty in data row {row_numbers}{detail}. "
            "The column is required: fill in or remove those rows."
        )
