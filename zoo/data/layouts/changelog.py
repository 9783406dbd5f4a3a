"""The `changelog` layout: one row per change, with a field and its new value, or an old and a new status."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pandas as pd

from zoo.data.creation import CREATION_ACTIVITY
from zoo.data.events import Array
from zoo.data.layouts.base import Layout, check_filled
from zoo.data.layouts.case_key import read_case_ids
from zoo.data.parsing.cells import NULL_MARKERS, to_categories, to_time_of_day, to_timestamps
from zoo.data.parsing.timestamps import ISO
from zoo.data.rows import is_reverse_chronological
from zoo.errors import UserError


@dataclass(frozen=True, kw_only=True)
class ChangelogLayout(Layout):
    """The events are a case's creation and its changes. The activity is the status after each.

    A row with a creation time, and without a change time and a value, is a case that has not changed.
    """

    name: Literal["changelog"] = "changelog"
    new_value: str
    old_value: str | None = None
    #: The column that names the changed field, in which `activity` denotes the status. Without it, every
    #: row is a status change.
    field_name: str | None = None
    #: The fields that become attributes. Changes of other fields are skipped.
    fields: list[str] = field(default_factory=list)
    time_of_day: str | None = None
    created_at: str | None = None
    #: For the status and each field, the column with its value at the export, if there is one.
    final_value_columns: dict[str, str] = field(default_factory=dict)
    #: The status of a new case, if neither `old_value` nor a final value states it.
    initial_status: str = CREATION_ACTIVITY
    #: The statuses in which most cases stay. A case in one of them without any change lacks its history.
    final_statuses: list[str] = field(default_factory=list)
    #: The columns that describe a change, such as its author. A creation event lacks them.
    event_columns: list[str] = field(default_factory=list)

    @property
    def required_columns(self) -> list[str]:
        names = (self.case, self.timestamp, self.time_of_day, self.field_name, self.old_value, self.new_value)
        return [name for name in (*names, self.created_at) if name]

    @property
    def input_columns(self) -> list[str]:
        return [*self.required_columns, *(self.final_value_columns.values() if self.old_value else ())]

    def convert(self, table: pd.DataFrame) -> pd.DataFrame:
        cases, case_ids = read_case_ids(table[self.case])
        times, field_codes = self.read_change_times(table), self._read_field_codes(table)
        new_values = _read_strings(table[self.new_value])
        field_codes[np.isnat(times) & new_values.isna()] = -1
        check_filled(self.case, cases < 0)
        check_filled(self.timestamp, np.isnat(times) & (field_codes >= 0))

        # Each case has a creation row and then its changes. Among simultaneous ones, the status is last.
        changes = np.flatnonzero(field_codes >= 0)
        if is_reverse_chronological(cases[changes], times[changes].view(np.int64)):
            changes = changes[::-1]
        changes = changes[np.lexsort((field_codes[changes] == 0, times[changes], cases[changes]))]
        first_rows = np.unique(cases, return_index=True)[1]
        creation_times = self._read_creation_times(table, cases, times)
        positions = np.searchsorted(cases[changes], np.arange(len(first_rows)))
        rows = np.insert(changes, positions, first_rows)
        event_times = np.insert(times[changes], positions, creation_times)
        codes = np.insert(field_codes[changes], positions, -1)
        history = _History(rows, cases[rows], codes, first_rows)

        old_values = _read_strings(table[self.old_value]) if self.old_value else None
        values = {}
        for code, name in enumerate([self.activity, *self.fields]):
            initial_values = self._read_initial_values(table, history, code, old_values)
            values[name] = history.fill_forward(code, new_values, initial_values)
        is_event = self._select_events(history, event_times, old_values)
        values[self.activity] = values[self.activity].fillna(
            pd.Series(self.initial_status, np.flatnonzero(history.find_latest_change(0) < 0), dtype="str")
        )

        consumed = (self.field_name, self.old_value, self.new_value, self.time_of_day)
        events = table.drop(columns=[name for name in consumed if name]).iloc[rows[is_event]]
        for name in set(self.event_columns).intersection(events):
            events[name] = events[name].mask(codes[is_event] < 0)
        events = events.rename(columns={name: f"case:{name}" for name in values})
        columns = {name: column.array[is_event] for name, column in values.items()}
        columns |= {self.case: case_ids.take(history.cases[is_event]), self.timestamp: event_times[is_event]}
        if events.empty:
            raise UserError(f"The changelog has no change of {self.activity!r}. Include the status changes.")
        return events.assign(**columns)

    def read_change_times(self, table: pd.DataFrame) -> Array:
        """Parse the time of each row's change to datetime64[us]."""
        times = to_timestamps(table[self.timestamp], self.formats.get(self.timestamp, ISO))
        return times + to_time_of_day(table[self.time_of_day]) if self.time_of_day else times

    def _read_field_codes(self, table: pd.DataFrame) -> Array:
        """Encode each row's field: 0 for the status, 1 plus the index in `fields`, or -1 for any other."""
        if not self.field_name:
            return np.zeros(len(table), dtype=np.int64)
        return to_categories(table[self.field_name], True).codes_among([self.activity, *self.fields])

    def _read_creation_times(self, table: pd.DataFrame, cases: Array, times: Array) -> Array:
        """Return each case's creation time, or NaT. It is never after the case's first change."""
        if not self.created_at:
            return np.full(cases.max() + 1, np.datetime64("NaT", "us"))
        created = to_timestamps(table[self.created_at], self.formats.get(self.created_at, ISO))
        earliest = pd.DataFrame({"created": created, "changed": times}).groupby(cases).min()
        check_filled(self.created_at, earliest.isna().all(axis="columns").to_numpy()[cases])
        return earliest.min(axis="columns").where(earliest["created"].notna()).to_numpy()

    def _read_initial_values(
        self, table: pd.DataFrame, history: _History, code: int, old_values: pd.Series | None
    ) -> pd.Series:
        """Return each case's value of the field `code` at its creation, shape (n_cases,).

        An attribute gets one only if changed and unchanged cases alike can have one. Otherwise its
        presence would reveal whether the field is going to change.
        """
        final_column = self.final_value_columns.get([self.activity, *self.fields][code], "")
        values = pd.Series(index=range(len(history.first_rows)), dtype="str")
        if old_values is None or (code and final_column not in table):
            return values
        if final_column in table:
            values = _read_strings(table[final_column].iloc[history.first_rows])
        first_changes = history.find_first_change(code)
        return values.mask(first_changes >= 0, old_values.array.take(history.rows[first_changes]))

    def _select_events(self, history: _History, times: Array, old_values: pd.Series | None) -> Array:
        """Return a mask of the rows of `history` that are events."""
        is_creation, first_changes = history.codes < 0, history.find_first_change(0)
        # A status that is set at the creation time, and that has no old value, is the initial status.
        has_initial_row = times[first_changes] == times[is_creation]
        if old_values is not None:
            has_initial_row &= old_values.isna().to_numpy()[history.rows[first_changes]]
        has_creation = ~np.isnat(times[is_creation]) & ~(has_initial_row & (first_changes >= 0))
        has_status = has_creation[history.cases] | (history.find_latest_change(0) >= 0)
        # Simultaneous changes are one event, except that every status change is one.
        is_last = np.append((times[1:] != times[:-1]) | is_creation[1:], True)
        return np.where(
            is_creation, has_creation[history.cases], has_status & (is_last | (history.codes == 0))
        )


@dataclass(frozen=True, eq=False)
class _History:
    """Each case's creation and changes in chronological order, as arrays of shape (n_entries,)."""

    #: The input row, the case code and the field code of each entry. A creation has the field code -1.
    rows: Array
    cases: Array
    codes: Array
    #: The first input row of each case, shape (n_cases,).
    first_rows: Array

    def find_first_change(self, code: int) -> Array:
        """Return each case's first entry that changes the field `code`, or -1, shape (n_cases,)."""
        first_entries, entries = np.full(len(self.first_rows), -1), np.flatnonzero(self.codes == code)
        changed_cases, indices = np.unique(self.cases[entries], return_index=True)
        first_entries[changed_cases] = entries[indices]
        return first_entries

    def find_latest_change(self, code: int) -> Array:
        """Return the input row of the case's latest change of the field `code` at each entry, or -1."""
        is_source = (self.codes == code) | (self.codes < 0)
        latest = np.maximum.accumulate(np.where(is_source, np.arange(len(self.rows)), 0))
        return np.where(self.codes[latest] < 0, -1, self.rows[latest])

    def fill_forward(self, code: int, new_values: pd.Series, initial_values: pd.Series) -> pd.Series:
        """Return the value of the field `code` at each entry."""
        latest = self.find_latest_change(code)
        indices = np.where(latest < 0, len(new_values) + self.cases, latest)
        return pd.Series(pd.concat([new_values, initial_values]).array.take(indices))


def _read_strings(column: pd.Series) -> pd.Series:
    values = to_categories(column, True, NULL_MARKERS)
    return pd.Series(pd.array(values.names, dtype="str").take(values.codes, allow_fill=True))
