"""Determines the status of a case after each event, and whether it pauses the SLA clock."""

from collections.abc import Sequence

import numpy as np

from zoo.data.case_status.activity_names import ANNOTATION, match_activity_names
from zoo.data.events import Array, Categories, Events
from zoo.data.scans import find_latest_row
from zoo.errors import make_unknown_name_error


def get_statuses(events: Events, pause_statuses: Sequence[str]) -> Categories:
    """Return the status after each row: the latest activity that is not an annotation such as a comment.

    One of `pause_statuses` is a status even if it resembles an annotation, as `Awaiting comment` does.
    """
    is_pause = match_pause_statuses(events.activity.names, pause_statuses)
    is_status = is_pause | ~match_activity_names(events, ANNOTATION)
    status_rows = find_latest_row(events, is_status[events.activity.codes])
    return events.activity[np.where(status_rows >= 0, status_rows, events.row_indices)]


def match_pause_statuses(names: Sequence[str] | Array, pause_statuses: Sequence[str]) -> Array:
    """Return a mask of the activity `names` that are in `pause_statuses`, with or without their lifecycle."""
    keys = {status.strip().casefold() for status in pause_statuses}
    return np.array([not keys.isdisjoint(_list_keys(name)) for name in names], dtype=bool)


def find_paused_rows(events: Events, pause_statuses: Sequence[str]) -> Array:
    """Return a mask of the rows after which the clock is paused, shape (n_rows,)."""
    if not pause_statuses:
        return np.zeros(len(events), dtype=bool)
    statuses = get_statuses(events, pause_statuses)
    return match_pause_statuses(statuses.names, pause_statuses)[statuses.codes]


def validate_pause_statuses(pause_statuses: Sequence[str], activities: Sequence[str]) -> None:
    """Raise a `UserError` if one of `pause_statuses` matches none of `activities`."""
    for status in pause_statuses:
        if not match_pause_statuses(activities, [status]).any():
            raise make_unknown_name_error("status (--pause-status)", status, sorted(set(activities)))


def _list_keys(name: str) -> tuple[str, ...]:
    return name.casefold(), name.rpartition("+")[0].casefold() or name.casefold()
