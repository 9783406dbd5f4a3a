"""The event log as one sorted table, in which a row is a (sequence, event) pair and identifies a prefix."""

import hashlib
import operator
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from zoo.data.timezones import convert_to_local

type Array = NDArray[Any]

# Durations in microseconds.
SECOND = 1_000_000
UNITS = {"seconds": SECOND, "minutes": 60 * SECOND, "hours": 3_600 * SECOND, "days": 86_400 * SECOND}
DAY, WEEK = UNITS["days"], 7 * UNITS["days"]
#: Monday, 5 January 1970, from which weeks are counted.
FIRST_MONDAY = 4 * DAY
_MIN_DATE_ONLY_EVENTS = 20


@dataclass(frozen=True, eq=False)
class Categories:
    """A dictionary-encoded string column: the value of a row is `names[codes[row]]`.

    `names` is sorted, and the code -1 marks a missing value. Codes are valid only within one table, so a
    model must map them to its own vocabulary with `codes_among`.
    """

    codes: Array
    names: Array

    @classmethod
    def of(cls, codes: Array, names: list[str]) -> Self:
        """Build a column from `codes` into unsorted `names`. Duplicates are merged, and `""` is missing."""
        if all(map(operator.lt, ["", *names], names, strict=False)):
            return cls(np.array(codes, dtype=np.int32), np.array(names, dtype=object))
        unique_names = sorted(filter(None, dict.fromkeys(names)))
        code_by_name = dict(zip(["", *unique_names], range(-1, len(unique_names)), strict=True))
        new_codes = np.array([*map(code_by_name.__getitem__, names), -1], dtype=np.int32)
        return cls(new_codes[codes], np.array(unique_names, dtype=object))

    def __getitem__(self, rows: Array) -> Categories:
        return Categories(self.codes[rows], self.names)

    def text(self) -> Array:
        """Decode the column to an object array of strings, with `None` for missing values."""
        return np.append(self.names, np.array([None]))[self.codes]

    def equals(self, *names: str) -> Array:
        """Return a boolean mask of the rows whose value is in `names`."""
        return np.array([*(name in names for name in self.names), False])[self.codes]

    def strip_whitespace(self) -> Categories:
        """Return the column without leading and trailing whitespace in its values."""
        return Categories.of(self.codes, [name.strip() for name in self.names])

    def codes_among(self, names: Sequence[str], other: int = -1, missing: int = -1, first: int = 0) -> Array:
        """Encode each row as `first` plus the index of its value in `names`.

        A value that is not in `names` gets the code `other`, and a missing value gets `missing`.
        """
        code_by_name = {name: code for code, name in enumerate(names, first)}
        return np.array([*(code_by_name.get(name, other) for name in self.names), missing])[self.codes]

    def joined(self, other: Categories, separator: str) -> Categories:
        """Concatenate each value with `separator` and the value of `other`, unless that is missing."""
        base = len(other.names) + 1
        pairs, codes = np.unique(self.codes.astype(np.int64) * base + other.codes + 1, return_inverse=True)
        suffixes = ["", *(separator + name for name in other.names)]
        names = [self.names[pair // base] + suffixes[pair % base] if pair >= 0 else "" for pair in pairs]
        return Categories.of(codes, names)


# Strings, numbers (float64, NaN if missing) or timestamps (datetime64[us], NaT if missing).
type Column = Categories | Array


@dataclass(frozen=True, eq=False)
class Events:
    """Event rows, sorted by sequence id, then by timestamp, then by source row.

    `ids` has shape (n_sequences,). `sequence` (an index into `ids`), `activity` and `time` (microseconds
    since the Unix epoch, UTC) have shape (n_rows,). `attributes` are the columns that models may use as
    features. `roles` are the columns with a predefined meaning, such as `resource`.
    """

    ids: Array
    sequence: Array
    activity: Categories
    time: Array
    source_row: Array
    attributes: Mapping[str, Column] = field(default_factory=dict)
    roles: Mapping[str, Categories] = field(default_factory=dict)
    viewpoint: str = "case"
    #: If set, the maximum prefix length: `first` and `position` consider only this many most recent rows.
    horizon: int | None = None
    #: The time zone in which times are displayed, or `None` if it is unknown.
    timezone: str | None = None
    #: For an object-centric log, the sequences of the objects of all types, with the same codes in the role
    #: `event`. A selection of rows has them only up to its own latest timestamp.
    all_objects: Events | None = None

    def __len__(self) -> int:
        return len(self.time)

    def grouped_by(self, ids: Categories) -> Events:
        """Regroup the rows into sequences by the column `ids`, and drop the rows where it is missing."""
        order = np.lexsort((self.source_row, self.time, ids.codes))
        rows = order[ids.codes[order] >= 0]
        return self._select_rows(rows, ids[rows])

    def take(self, keep: Array) -> Events:
        """Select the rows where the boolean mask `keep` is true."""
        rows = np.flatnonzero(keep)
        return self._select_rows(rows, Categories(self.sequence[rows], self.ids))

    def repeat_sequences(self, indices: Array) -> Events:
        """Return one sequence for each of `indices`, which may repeat."""
        lengths = self.lengths[indices]
        copies = np.arange(len(indices)).repeat(lengths)
        rows = np.arange(len(copies)) + (self.first_rows[indices] - (lengths.cumsum() - lengths))[copies]
        return self._select_rows(rows, Categories(copies, self.ids[indices]))

    def drop_unused_activities(self) -> Events:
        """Remove the activity names that occur only in dropped rows, such as those of other object types."""
        is_used = np.bincount(self.activity.codes, minlength=len(self.activity.names)) > 0
        names = np.where(is_used, self.activity.names, "").tolist()
        return replace(self, activity=Categories.of(self.activity.codes, names))

    def cut_after(self, rows: Array) -> Array:
        """Return a mask of the prefixes that end at the ascending indices `rows`, shape (n_rows,)."""
        last_selected_rows = np.full(len(self.ids), -1)
        last_selected_rows[self.sequence[rows]] = rows
        return np.arange(len(self)) <= last_selected_rows[self.sequence]

    def _select_rows(self, rows: Array, ids: Categories) -> Events:
        codes = ids.codes
        is_first = np.ones(len(codes), dtype=bool)
        is_first[1:] = codes[1:] != codes[:-1]
        return replace(
            self,
            ids=ids.names[codes[is_first]],
            sequence=is_first.cumsum() - 1,
            activity=self.activity[rows],
            time=self.time[rows],
            source_row=self.source_row[rows],
            attributes={name: column[rows] for name, column in self.attributes.items()},
            roles={name: column[rows] for name, column in self.roles.items()},
            all_objects=self._truncate_objects(rows),
        )

    def _truncate_objects(self, rows: Array) -> Events | None:
        """Return `all_objects` up to the latest timestamp of `rows`, without hidden attributes."""
        if (objects := self.all_objects) is None or not len(rows):
            return None
        # A row's timestamp can be earlier than that of its event, as after clamping to the export time.
        is_selected = np.isin(objects.roles["event"].codes, self.roles["event"].codes[rows], kind="table")
        end_time = objects.time[is_selected].max(initial=max(self.time[rows].max(), objects.time.min()))
        columns = {name: column for name, column in objects.attributes.items() if name in self.attributes}
        objects, is_known = replace(objects, attributes=columns), objects.time <= end_time
        return objects if is_known.all() else objects.take(is_known)

    @cached_property
    def row_indices(self) -> Array:
        """The indices 0 to n_rows - 1."""
        return np.arange(len(self))

    @cached_property
    def lengths(self) -> Array:
        """The row count of each sequence, shape (n_sequences,)."""
        return np.bincount(self.sequence, minlength=len(self.ids))

    @cached_property
    def last_rows(self) -> Array:
        """The index of each sequence's last row, shape (n_sequences,)."""
        return self.lengths.cumsum() - 1

    @cached_property
    def first_rows(self) -> Array:
        """The index of each sequence's first row, shape (n_sequences,)."""
        return self.last_rows - self.lengths + 1

    @cached_property
    def first(self) -> Array:
        """The index of the first row of each row's prefix, shape (n_rows,)."""
        first = self.first_rows[self.sequence]
        return first if self.horizon is None else np.maximum(first, self.row_indices - self.horizon + 1)

    @cached_property
    def position(self) -> Array:
        """The zero-based position of each row in its sequence, shape (n_rows,)."""
        return self.row_indices - self.first

    @property
    def order_of_appearance(self) -> Array:
        """The sequence indices, sorted by their first row in the source table."""
        return np.argsort(np.minimum.reduceat(self.source_row, self.first_rows), kind="stable")

    @cached_property
    def resolution(self) -> int:
        """The timestamp resolution in microseconds: one day if the timestamps are dates, and otherwise 0."""
        time_of_day = self.time % DAY
        if not time_of_day.any() or not (convert_to_local(self.time, self.timezone) % DAY).any():
            return DAY
        # In UTC, local midnight is a constant whole hour, which daylight saving time shifts by one.
        has_constant_hour = np.ptp(time_of_day) <= UNITS["hours"] and not (time_of_day % UNITS["hours"]).any()
        spans_days = (self.time - self.time[self.first]).max() > DAY
        # The few timestamps of a request can have the same hour by coincidence.
        return DAY if has_constant_hour and spans_days and len(self) >= _MIN_DATE_ONLY_EVENTS else 0

    @property
    def steps(self) -> Categories:
        """The column that best predicts the next event: the viewpoint's `step` role, or else `activity`."""
        return self.roles.get("step", self.activity)

    def named(self, *names: str) -> Array:
        """Return a mask of the rows whose activity, with or without its lifecycle suffix, is in `names`."""
        return self.activity.equals(*names) | self.roles.get("name", self.activity).equals(*names)

    def sequences_with(self, rows: Array) -> Array:
        """Return a mask of all rows of the sequences that contain any of `rows` (indices or a mask)."""
        is_selected = np.zeros(len(self.ids), dtype=bool)
        is_selected[self.sequence[rows]] = True
        return is_selected[self.sequence]

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the content, independent of the file format and of the order of cases and columns."""
        digest = hashlib.sha256()
        core_columns: list[Column] = [Categories(self.sequence, self.ids), self.activity, self.time]
        named_columns = [*sorted(self.attributes.items()), *sorted(self.roles.items())]
        for name, column in [*(("", column) for column in core_columns), *named_columns]:
            categories = column.names.tolist() if isinstance(column, Categories) else []
            digest.update("\0".join([name, *categories]).encode())
            digest.update((column.codes if isinstance(column, Categories) else column).tobytes())
        if self.all_objects:
            digest.update(self.all_objects.fingerprint.encode())
        return digest.hexdigest()[:16]

    def __getstate__(self) -> dict[str, Any]:
        """Pickle only the dataclass fields, so that cached properties are not sent to workers."""
        return {member.name: getattr(self, member.name) for member in fields(self)}

    @cached_property
    def _cache(self) -> dict[str, list[tuple[Hashable, Any]]]:
        return {}

    def remember[T](self, slot: str, key: Hashable, compute: Callable[[], T], capacity: int = 1) -> T:
        """Return the value cached in `slot` under `key`, and call `compute` on a cache miss.

        All fits on these events use the same cache. To bound memory, a slot stores only its `capacity` most
        recently used values.
        """
        entries = self._cache.setdefault(slot, [])
        entries.sort(key=lambda entry: entry[0] != key)
        if not entries or entries[0][0] != key:
            del entries[capacity - 1 :]
            entries.insert(0, (key, compute()))
        return entries[0][1]
