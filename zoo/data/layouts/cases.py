"""The layout `cases`: one row per case, with a date column for each milestone."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pandas as pd

from zoo.data.case_status.activity_names import END_STATUS, match_statuses
from zoo.data.events import Array, Categories
from zoo.data.layouts.base import END_ACTIVITY, Layout, attach_warnings, format_row_warnings, to_categorical
from zoo.data.parsing.cells import NULL_MARKERS, to_categories
from zoo.data.parsing.timestamps import NAT
from zoo.errors import UserError, format_list


@dataclass(frozen=True, kw_only=True)
class CasesLayout(Layout):
    """A ticket list. Each filled milestone is an event, whose activity is the name of its column."""

    name: Literal["cases"] = "cases"
    #: The milestone columns in process order, starting with the creation time.
    milestones: list[str]
    #: The `milestones` that end a case.
    end_milestones: list[str] = field(default_factory=list)
    #: The column with the status at the export. It overrides the `end_milestones`.
    status: str | None = None
    #: The values of `status` in the training log.
    end_statuses: list[str] = field(default_factory=list)
    open_statuses: list[str] = field(default_factory=list)
    #: The last-modified column, which dates the end of a completed case that has no end milestone.
    updated: str | None = None

    @property
    def input_columns(self) -> list[str]:
        return [self.case, *self.milestones, *filter(None, (self.status, self.updated))]

    @property
    def required_columns(self) -> list[str]:
        """The case id and the creation time. A request omits the milestones that no case has reached."""
        return [self.case, self.milestones[0]]

    @property
    def end_activities(self) -> list[str]:
        return [*self.end_milestones, *self.end_statuses, END_ACTIVITY]

    def convert(self, table: pd.DataFrame) -> pd.DataFrame:
        dates = {name: self.read_dates(table, name) for name in self.formats}
        # Shape (n_milestones, n_rows).
        times = np.stack([dates[name] for name in self.milestones])
        if len(undated := np.flatnonzero(np.isnat(times[0])) + 1):
            raise UserError(
                f"Column {self.milestones[0]!r} is empty in data row {format_list(undated, 5)}. "
                "Each case needs a creation time: fill in or remove those rows."
            )
        is_inverted, times = (times < times[0]).any(axis=0), np.maximum(times, times[0])
        updated = dates[self.updated] if self.updated else np.full(len(table), NAT)
        last_change = np.fmax(np.fmax.reduce(times), updated)
        is_superseded = self._find_superseded_rows(table, last_change)

        is_end = np.isin(self.milestones, self.end_milestones)
        has_end = ~np.isnat(times[is_end]).all(axis=0)
        statuses = self._read_statuses(table)
        is_completed = self._find_completed_cases(statuses, has_end)
        times[np.ix_(is_end, ~is_completed)] = NAT
        # A working milestone after the end would reopen the case.
        times[~is_end[:, None] & (times > np.fmin.reduce(times[is_end], initial=NAT))] = NAT
        lacks_end = is_completed & ~has_end
        times = np.vstack([times, np.where(lacks_end, last_change, NAT)])

        rows, columns = np.nonzero(~np.isnat(times.T) & ~is_superseded[:, None])
        activities = [*self.milestones, END_ACTIVITY, *self.end_statuses]
        status_offsets = statuses.codes_among(self.end_statuses, other=0, missing=0, first=1)
        codes = columns + np.where(columns == len(self.milestones), status_offsets[rows], 0)
        # Parsed dates replace their strings, so that schema inference does not parse them again.
        events = table.assign(**{name: dates[name] for name in dates if name in table}).iloc[rows]
        events[self.activity] = to_categorical(Categories.of(codes, activities))
        events[self.timestamp] = times[columns, rows]
        fallback = f"its last update ({self.updated!r})" if self.updated else "its latest date"
        masks = {
            "a date precedes the creation of the case, and is read as the creation time": is_inverted,
            "the status is open despite a closing date, so the case is reopened": has_end & ~is_completed,
            f"the case is completed but has no closing date, so it ends at {fallback}": lacks_end,
            "a more recent row has the same case id, so this one is skipped": is_superseded,
        }
        return attach_warnings(events, format_row_warnings(masks))

    def _read_statuses(self, table: pd.DataFrame) -> Categories:
        if self.status and self.status in table:
            return to_categories(table[self.status], True, NULL_MARKERS)
        return Categories.of(np.full(len(table), -1), [])

    def _find_completed_cases(self, statuses: Categories, has_end: Array) -> Array:
        """Return a mask of the completed cases. `has_end` decides where the status is missing or unknown."""
        final_statuses = match_statuses(END_STATUS, statuses.names.tolist())
        is_completed = has_end | statuses.equals(*self.end_statuses, *final_statuses)
        return is_completed & ~statuses.equals(*self.open_statuses)

    def _find_superseded_rows(self, table: pd.DataFrame, last_change: Array) -> Array:
        """Return a mask of all but the most recent row of each case, as overlapping exports contain."""
        codes, order = pd.factorize(table[self.case].array)[0], np.argsort(last_change, kind="stable")
        is_superseded = np.empty(len(table), dtype=bool)
        is_superseded[order] = pd.Index(codes[order]).duplicated(keep="last")
        return is_superseded & (codes >= 0)
