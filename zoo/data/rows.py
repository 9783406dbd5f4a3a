"""Detection of placeholder dates, reverse chronological order and duplicate rows in an event table."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from zoo.data.events import Array, Events

# Dates outside this range, such as those in the years 1 and 9999, are placeholders.
_MIN_DATE, _MAX_DATE = np.array(["1800-01-01", "2900-01-01"], dtype="datetime64[us]")
# A table is reverse chronological if this fraction of the non-zero time differences is negative.
_MIN_DECREASING_FRACTION = 0.9


def is_placeholder_date(times: Array, placeholder_dates: Sequence[str]) -> Array:
    """Return a mask of the `times` on one of `placeholder_dates`, before 1800 or after 2900.

    The mask is all false if `placeholder_dates` is empty.
    """
    if not placeholder_dates:
        return np.zeros(len(times), dtype=bool)
    placeholders = np.sort(np.array(placeholder_dates, dtype="datetime64[D]"))
    dates = times.astype("datetime64[D]")
    is_listed = placeholders.take(np.searchsorted(placeholders, dates), mode="clip") == dates
    return is_listed | (times < _MIN_DATE) | (times > _MAX_DATE)


def is_reverse_chronological(case_codes: Array, times: Array) -> bool | None:
    """Return whether the rows of each case are newest first, or `None` if no case has two distinct times."""
    order = np.argsort(case_codes, kind="stable")
    differences = np.diff(times[order])[np.diff(case_codes[order]) == 0]
    negative_count, nonzero_count = (differences < 0).sum(), (differences < 0).sum() + (differences > 0).sum()
    return bool(negative_count >= _MIN_DECREASING_FRACTION * nonzero_count) if nonzero_count else None


def find_duplicate_events(
    events: Events, table: pd.DataFrame, repeatable_activities: Sequence[str] = ()
) -> Array:
    """Return a mask of the `events` whose row equals an earlier row in every column of `table`.

    Events of `repeatable_activities` are never duplicates.
    """
    is_duplicate = np.zeros(len(events), dtype=bool)
    rows = _select_tied_rows(np.arange(len(events)), events.sequence, events.time)
    if len(rows):
        rows = rows[~events.activity[rows].equals(*repeatable_activities)]
        keys = (events.activity.codes, events.time, events.sequence)
        rows = _select_tied_rows(rows[np.lexsort([key[rows] for key in keys])], *keys)
    if len(rows):
        candidates = table.iloc[events.source_row[rows]]
        # Object columns are compared as strings, because a cell may contain an unhashable list.
        dtypes = {name: "str" for name in candidates if candidates[name].dtype == object}
        is_duplicate[rows] = candidates.astype(dtypes).duplicated()
    return is_duplicate


def _select_tied_rows(rows: Array, *keys: Array) -> Array:
    """Return the entries of `rows` that equal an adjacent entry in all `keys`."""
    equals_next = np.logical_and.reduce([np.diff(key[rows]) == 0 for key in keys])
    return rows[(np.append(equals_next, False) | np.append(False, equals_next))[: len(rows)]]
