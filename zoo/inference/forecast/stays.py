"""Splits cases into stays: the intervals in which a case has one value of the grouping column."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from zoo.data.events import Array, Categories
from zoo.data.parsing.cells import to_categories
from zoo.data.timezones import convert_to_local
from zoo.errors import UserError
from zoo.features.attributes import forward_fill_codes
from zoo.inference.forecast.history import CaseHistory
from zoo.inference.open_cases import OpenCases

MAX_GROUPS = 1000
#: The values of `Stays.targets` for a stay that ends without a hand-over.
CLOSED, CENSORED = -1, -2


@dataclass(frozen=True, eq=False)
class Stays:
    """Stays in the order of cases and time. Arrays have shape (n_stays,), with the times of `CaseHistory`."""

    #: The values of the grouping column, shape (n_groups,). `groups` and `targets` are indices into it.
    names: Array
    groups: Array
    starts: Array
    ends: Array
    #: The next group, `CLOSED`, or `CENSORED` if the case is open or was closed in bulk.
    targets: Array
    is_first: Array
    is_imported: Array

    @classmethod
    def from_cases(cls, cases: OpenCases, history: CaseHistory, column: str) -> Self:
        """Group by the latest non-missing value of `column`, or by `(none)` before the first."""
        events = cases.prefixes.events
        cells = to_categories(cases.get_cells(events, column), strip_whitespace=True)
        if len(cells.names) > MAX_GROUPS:
            raise UserError(
                f"--by {column} has {len(cells.names):,} distinct values. The limit is {MAX_GROUPS:,}."
            )
        values = Categories.of(forward_fill_codes(events, cells) + 1, ["(none)", *cells.names])
        times = convert_to_local(events.time, cases.schema.timezone)
        return cls.from_events(events.sequence, times, values, history)

    @classmethod
    def from_events(cls, case_indices: Array, times: Array, values: Categories, history: CaseHistory) -> Self:
        """Build the stays from each event's case, local time and group, sorted by case and time."""
        is_new_case, is_change = (
            np.diff(case_indices, prepend=-1) != 0,
            np.diff(values.codes, prepend=-1) != 0,
        )
        times = times.clip(max=history.origin - 1)
        rows = np.flatnonzero(is_new_case | (is_change & (times <= history.ends[case_indices])))
        case_indices, groups = case_indices[rows], values.codes[rows].astype(np.int64)
        is_first, is_last = np.diff(case_indices, prepend=-1) != 0, np.diff(case_indices, append=-1) != 0
        starts = np.where(is_first, history.starts[case_indices], times[rows])
        # The repeated hour at the end of daylight saving time can reverse two local times.
        ends = np.maximum(np.where(is_last, history.ends[case_indices], np.roll(starts, -1)), starts)
        end_types = np.where((history.is_open | history.is_censored)[case_indices], CENSORED, CLOSED)
        targets = np.where(is_last, end_types, np.roll(groups, -1))
        return cls(values.names, groups, starts, ends, targets, is_first, history.is_imported[case_indices])

    def __getitem__(self, mask: Array) -> Self:
        columns = (self.groups, self.starts, self.ends, self.targets, self.is_first, self.is_imported)
        return type(self)(self.names, *(column[mask] for column in columns))
