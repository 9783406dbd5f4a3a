"""The base class of the layouts in which a row states the status of a case from some time on."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from zoo.data.events import Array, Categories
from zoo.data.layouts.base import END_ACTIVITY, Layout, check_filled, to_categorical
from zoo.data.parsing.cells import to_categories


@dataclass(frozen=True, kw_only=True)
class StatusLayout(Layout):
    """A layout whose input table has the columns `activity`, with the status, and `timestamp`."""

    #: The statuses that end a case. A case that leaves the table in any other gets an `END_ACTIVITY` event.
    end_statuses: list[str] = field(default_factory=list)
    #: The latest time that `--export-time` allows, in microseconds. It is set for one table, and never saved.
    max_time: int | None = None

    @property
    def required_columns(self) -> list[str]:
        return [self.case, self.activity, self.timestamp]

    @property
    def input_columns(self) -> list[str]:
        return self.required_columns

    @property
    def end_activities(self) -> list[str]:
        return [*self.end_statuses, END_ACTIVITY]

    def sort_rows(self, table: pd.DataFrame, *tie_keys: Array) -> tuple[Array, Array, Categories, Array]:
        """Return the times, case codes and statuses, and the row indices by case, time and `tie_keys`."""
        times, cases = self.read_dates(table, self.timestamp), to_categories(table[self.case], True).codes
        statuses = to_categories(table[self.activity], True)
        for name, is_missing in zip(
            self.required_columns, (cases < 0, statuses.codes < 0, np.isnat(times)), strict=True
        ):
            check_filled(name, is_missing)
        return times, cases, statuses, np.lexsort((*tie_keys, times, cases))

    def build_events(
        self,
        table: pd.DataFrame,
        times: Array,
        statuses: Categories,
        rows: Array,
        end_rows: Array,
        end_times: Array,
    ) -> pd.DataFrame:
        """Build an event for each of `rows`, and an `END_ACTIVITY` at `end_times` for each of `end_rows`."""
        codes = np.append(statuses.codes[rows], np.full(len(end_rows), len(statuses.names)))
        events = table.iloc[np.append(rows, end_rows)]
        events[self.activity] = to_categorical(Categories.of(codes, [*statuses.names, END_ACTIVITY]))
        events[self.timestamp] = np.append(times[rows], end_times)
        return events
