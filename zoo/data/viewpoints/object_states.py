"""An index of the (event, object) pairs of an object-centric log, for lookups as of an event."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from zoo.data.events import Array, Categories, Events


def rank_events(objects: Events) -> Array:
    """Compute the chronological rank of each event code. Equal timestamps are ordered by source row.

    Ranks need not be consecutive. An event code without a row gets `len(objects)`.
    """
    event_ids = objects.roles["event"]
    ranks = np.full(len(event_ids.names), len(objects))
    np.minimum.at(ranks, event_ids.codes[np.lexsort((objects.source_row, objects.time))], objects.row_indices)
    return ranks


def expand_ranges(starts: Array, stops: Array) -> tuple[Array, Array]:
    """Concatenate the ranges [start, stop). Return each element's range index, and the elements."""
    lengths = stops - starts
    range_indices = np.arange(len(starts)).repeat(lengths)
    return range_indices, np.arange(len(range_indices)) + (stops - lengths.cumsum())[range_indices]


@dataclass(frozen=True, eq=False)
class ObjectStates:
    """The states of all objects, sorted by object and then chronologically.

    A state is an object directly after one of its events. The previous state of an object has the previous
    index. All arrays but `event_ranks` have shape (n_states,).
    """

    #: The sequences of the objects of all types.
    objects: Events
    #: The row of `objects`, the object's index in `objects.ids`, the event code and the timestamp.
    rows: Array
    object_codes: Array
    event_codes: Array
    times: Array
    types: Categories
    #: The number of earlier states of the same object.
    positions: Array
    #: The result of `rank_events`.
    event_ranks: Array
    #: The sort key, which combines the object and the event rank.
    keys: Array

    @classmethod
    def from_objects(cls, objects: Events) -> Self:
        """Index `objects`, which has the roles `event` and `type`. Duplicate pairs count once."""
        event_ranks, event_codes = rank_events(objects), objects.roles["event"].codes
        keys, rows = np.unique(objects.sequence * len(objects) + event_ranks[event_codes], return_index=True)
        object_codes = objects.sequence[rows]
        positions = np.arange(len(rows)) - np.searchsorted(object_codes, object_codes)
        columns = object_codes, event_codes[rows], objects.time[rows], objects.roles["type"][rows], positions
        return cls(objects, rows, *columns, event_ranks, keys)

    def find_latest(self, object_codes: Array, event_codes: Array) -> Array:
        """Find each object's last state up to and including the event at the same index, or else -1."""
        keys = object_codes * len(self.objects) + self.event_ranks[event_codes]
        states = np.searchsorted(self.keys, keys, side="right") - 1
        return np.where(self.object_codes[states] == object_codes, states, -1)

    def find_object_codes(self, events: Events) -> Array:
        """Find the object of each row of `events`, or -1 if its sequence is not an object."""
        if events.all_objects is None or events.viewpoint == "resource":
            return np.full(len(events), -1)
        return pd.Index(self.objects.ids).get_indexer(pd.Index(events.ids))[events.sequence]

    def group_by_event(self, max_per_type: int | None = None) -> EventMembers:
        """List the states that each event produces: of each type, the first `max_per_type` by object id."""
        group_keys = self.event_codes.astype(np.int64) * len(self.types.names) + self.types.codes
        states = np.argsort(group_keys, kind="stable")
        if max_per_type is not None:
            sorted_keys = group_keys[states]
            states = states[np.arange(len(states)) - np.searchsorted(sorted_keys, sorted_keys) < max_per_type]
        # The additional empty range is that of the event code -1.
        counts = np.bincount(self.event_codes[states], minlength=len(self.event_ranks) + 1)
        return EventMembers(states, counts.cumsum() - counts, counts.cumsum())


@dataclass(frozen=True, eq=False)
class EventMembers:
    """The adjacency list from events to object states: event code i has `states[starts[i]:stops[i]]`."""

    states: Array
    starts: Array
    stops: Array

    def list_states(self, event_codes: Array) -> tuple[Array, Array]:
        """Return an ascending index into `event_codes` and a state, for each object of each event."""
        indices, members = expand_ranges(self.starts[event_codes], self.stops[event_codes])
        return indices, self.states[members]
