"""Creation events, which start a case at its stated creation time."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from zoo.data.events import DAY, SECOND, UNITS, Array, Categories, Column, Events
from zoo.data.parsing.timestamps import NAT
from zoo.data.timezones import convert_to_local, convert_to_utc

#: The activity of a creation event, if the table does not state the initial status.
CREATION_ACTIVITY = "Created"
# A first event at most this long after the creation time is the creation itself.
_TOLERANCE = UNITS["minutes"]


def add_creation_events(
    events: Events, creation_times: Array, event_columns: Collection[str], is_exact: bool = False
) -> Events:
    """Prepend a `CREATION_ACTIVITY` event to each case that was created before its first event.

    Args:
        events: The events, grouped by case.
        creation_times: The datetime64[us] creation time in each row of `events`, or NaT.
        event_columns: The attributes that describe an event, not its case. A creation event lacks them.
        is_exact: Whether `creation_times` have the precision of the events' timestamps.
    """
    first_times = events.time[events.first_rows]
    times = np.fmin.reduceat(creation_times, events.first_rows)
    # A creation date without a time of day covers that whole local day, which need not last 24 hours.
    local_times = convert_to_local(times, events.timezone)
    day_lengths = convert_to_utc(local_times + np.timedelta64(1, "D"), events.timezone) - times
    tolerance = np.where(local_times.view(np.int64) % DAY == 0, day_lengths.view(np.int64) - 1, _TOLERANCE)
    tolerance = SECOND if is_exact else tolerance
    is_earlier = ~np.isnat(times) & (times.view(np.int64) < first_times - tolerance)
    if not is_earlier.any():
        return events
    rows = events.first_rows[is_earlier]

    def insert_values(column: Column, is_copied: bool) -> Column:
        if isinstance(column, Categories):
            codes = np.insert(column.codes, rows, column.codes[rows] if is_copied else -1)
            return Categories(codes, column.names)
        missing = NAT if column.dtype.kind == "M" else np.nan
        return np.insert(column, rows, column[rows] if is_copied else missing)

    def insert_activity(column: Categories) -> Categories:
        codes = np.insert(column.codes, rows, len(column.names))
        return Categories.of(codes, [*column.names, CREATION_ACTIVITY])

    attributes = events.attributes.items()
    return replace(
        events,
        sequence=np.insert(events.sequence, rows, events.sequence[rows]),
        activity=insert_activity(events.activity),
        time=np.insert(events.time, rows, times[is_earlier].view(np.int64)),
        source_row=np.insert(events.source_row, rows, events.source_row[rows]),
        attributes={name: insert_values(column, name not in event_columns) for name, column in attributes},
        roles={
            role: insert_activity(column) if role in ("name", "spoken") else insert_values(column, False)
            for role, column in events.roles.items()
        },
    )
