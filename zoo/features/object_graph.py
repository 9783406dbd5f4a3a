"""The heterogeneous graph of an object-centric log, and the sampling of its causal subgraphs.

Its nodes are events and object states. An object has one state per event, so that it carries only what was
known at that event. No edge has a source that is later than its target:

| Source | Target | Edge type |
|---|---|---|
| the latest state of each related object | the predicted event | the object type |
| each of an object's most recent events | its state | the event's lag |
| the state of each object of an event | that event | the object type |

Each in-degree is bounded, so the cost of a subgraph does not depend on how many events an object has.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from zoo.data.events import SECOND, Array, Categories, Column, Events
from zoo.data.viewpoints.object_states import ObjectStates, expand_ranges
from zoo.data.viewpoints.objects import OBJECT_ATTRIBUTE_PREFIX

#: The maximum number of objects of one type with an edge to an event.
MAX_OBJECTS_PER_TYPE = 16
#: The number of an object's most recent events that have an edge to its state.
HISTORY_LENGTH = 4
# An object's event count and age cover only this many recent events. Without a limit, those of a permanent
# object, such as a product, would encode the calendar date.
_MAX_COUNTED_EVENTS = 16
#: The column of `ObjectGraph.state_table` that identifies the object.
OBJECT_ID_COLUMN = "ocel:oid"


class Edges(NamedTuple):
    """The incoming edges of a list of nodes. Each array has shape (n_edges,)."""

    #: The source node: a state index or an event code.
    sources: Array
    #: The index of the target in that list.
    targets: Array
    types: Array
    #: The time from the source to the target.
    seconds: Array


class ObjectGraph:
    """The graph around the rows of `events`. Objects whose type is not in `object_types` have no edges."""

    def __init__(self, events: Events, object_types: list[str]) -> None:
        self.states = states = ObjectStates.from_objects(get_objects(events))
        self.members = states.group_by_event(MAX_OBJECTS_PER_TYPE)
        self.type_codes = states.types.codes_among(object_types)
        self.event_times = np.zeros(len(states.event_ranks), dtype=np.int64)
        self.event_times[states.event_codes] = states.times
        self.row_event_codes = events.roles["event"].codes if events.all_objects else events.row_indices
        self.related_states, self.related_offsets = self._find_related_states(events, len(object_types))

    def _find_related_states(self, events: Events, type_count: int) -> tuple[Array, Array]:
        """Find the latest state of the objects that share an event with each prefix.

        Of each type, these are the distinct objects in the prefix's last `MAX_OBJECTS_PER_TYPE` relations.

        Returns:
            The states, sorted by row, and the offset of each row's states, shape (n_rows + 1,).
        """
        link_rows, link_states = self.members.list_states(self.row_event_codes)
        link_objects = self.states.object_codes[link_states]
        is_other = link_objects != self.states.find_object_codes(events)[link_rows]
        pairs = [
            _find_recent_objects(events, link_rows[mask], link_objects[mask])
            for mask in (is_other & (self.type_codes[link_states] == code) for code in range(type_count))
        ]
        rows, object_codes = map(np.concatenate, zip(*pairs, strict=True))
        states = self.states.find_latest(object_codes, self.row_event_codes[rows])
        rows, states = rows[states >= 0], states[states >= 0]
        offsets = np.append(0, np.bincount(rows, minlength=len(events)).cumsum())
        return states[np.argsort(rows, kind="stable")], offsets

    def sample_subgraph(self, rows: Array, hop_count: int) -> Iterator[tuple[Array, Edges]]:
        """Yield the distinct nodes at each distance from `rows`, and their edges to the previous nodes.

        The nodes alternate between states and events, starting with states. `Edges.sources` index them.
        """
        nodes = rows
        for hop in range(hop_count):
            if hop % 2:
                edges = self._list_history_edges(nodes)
            else:
                edges = self._list_member_edges(nodes) if hop else self._list_related_edges(nodes)
            nodes, sources = np.unique(edges.sources, return_inverse=True)
            yield nodes, edges._replace(sources=sources)

    def _list_related_edges(self, rows: Array) -> Edges:
        targets, indices = expand_ranges(self.related_offsets[rows], self.related_offsets[rows + 1])
        states = self.related_states[indices]
        durations = self.event_times[self.row_event_codes[rows[targets]]] - self.states.times[states]
        return Edges(states, targets, self.type_codes[states], durations / SECOND)

    def _list_history_edges(self, states: Array) -> Edges:
        lengths = np.minimum(self.states.positions[states] + 1, HISTORY_LENGTH)
        targets, lags = expand_ranges(np.zeros_like(lengths), lengths)
        earlier_states = states[targets] - lags
        durations = self.states.times[states[targets]] - self.states.times[earlier_states]
        return Edges(self.states.event_codes[earlier_states], targets, lags, durations / SECOND)

    def _list_member_edges(self, event_codes: Array) -> Edges:
        targets, states = self.members.list_states(event_codes)
        is_known = self.type_codes[states] >= 0
        targets, states = targets[is_known], states[is_known]
        return Edges(states, targets, self.type_codes[states], np.zeros(len(states)))

    def build_state_table(self) -> Events:
        """Build the attributes of each state: the object's own, its id, type, age and latest activity."""
        states, objects = self.states, self.states.objects
        counts = np.minimum(states.positions + 1, _MAX_COUNTED_EVENTS)
        first_times = states.times[np.arange(len(counts)) + 1 - counts]
        columns: dict[str, Column] = {
            "ocel:activity": objects.activity[states.rows],
            "ocel:type": states.types,
            OBJECT_ID_COLUMN: Categories.of(states.object_codes, objects.ids.tolist()),
            "recent events": counts.astype(np.float64),
            "seconds since the first recent event": (states.times - first_times) / SECOND,
        }
        return _build_node_table(states.times, columns | _select_attributes(objects, states.rows, True))

    def build_event_table(self) -> Events:
        """Build the attributes of each event code: its activity and its event attributes."""
        objects, rows = self.states.objects, np.zeros(len(self.event_times), dtype=np.int64)
        rows[self.states.event_codes] = self.states.rows
        columns = {"ocel:activity": objects.activity[rows], **_select_attributes(objects, rows, False)}
        return _build_node_table(self.event_times, columns)


def get_objects(events: Events) -> Events:
    """Return the sequences of all objects. In a case log, an object is one actor's part of one sequence.

    The actor is the participant, or else the resource. Events without one form a part of their own.
    """
    return events.all_objects or events.remember("objects", None, lambda: _group_by_actor(events))


def _group_by_actor(events: Events) -> Events:
    zeros = np.zeros(len(events), dtype=np.int64)
    actor = events.roles.get("participant") or events.roles.get("resource") or Categories.of(zeros, [""])
    actor_names = np.array(["", *actor.names], dtype=object)
    keys, codes = np.unique(events.sequence * len(actor_names) + actor.codes + 1, return_inverse=True)
    roles = {
        "event": Categories(events.row_indices, events.row_indices),
        "type": Categories.of(zeros, ["actor"]),
    }
    events = replace(events, source_row=events.row_indices, roles=roles, horizon=None, all_objects=None)
    return events.grouped_by(Categories(codes, actor_names[keys % len(actor_names)]))


def _find_recent_objects(events: Events, link_rows: Array, link_objects: Array) -> tuple[Array, Array]:
    """List each row's distinct objects among the last `MAX_OBJECTS_PER_TYPE` links of its prefix.

    A link relates one of the ascending `link_rows` to the entry of `link_objects` at the same index.
    """
    order = np.argsort(link_objects, kind="stable")
    is_repeat = link_objects[order[1:]] == link_objects[order[:-1]]
    next_links = np.full(len(order), len(order))
    next_links[order[:-1][is_repeat]] = order[1:][is_repeat]
    stops = np.searchsorted(link_rows, events.row_indices, side="right")
    starts = np.maximum(np.searchsorted(link_rows, events.first), stops - MAX_OBJECTS_PER_TYPE)
    rows, links = expand_ranges(starts, stops)
    is_last = next_links[links] >= stops[rows]
    return rows[is_last], link_objects[links[is_last]]


def _select_attributes(objects: Events, rows: Array, of_objects: bool) -> dict[str, Column]:
    """Select `rows` of the object attributes if `of_objects` is true, and else of the event attributes."""
    names = [name for name in objects.attributes if name.startswith(OBJECT_ATTRIBUTE_PREFIX) == of_objects]
    return {name: objects.attributes[name][rows] for name in names}


def _build_node_table(times: Array, columns: Mapping[str, Column]) -> Events:
    """Build `Events` with a sequence of one row per node, so that the attribute encoding applies to nodes."""
    indices = np.arange(len(times))
    return Events(indices, indices, Categories.of(np.zeros_like(indices), ["node"]), times, indices, columns)
