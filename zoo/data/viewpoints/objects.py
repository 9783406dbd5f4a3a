"""The object viewpoint: the sequences of one object type, with features of their related objects.

The input has one row per (event, object) pair. Two objects are related from their first common event on.
Object relations without a timestamp are ignored, because they can leak future information.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from zoo.data.events import Array, Categories, Column, Events
from zoo.data.scans import compute_seconds_since, forward_fill
from zoo.data.viewpoints.object_states import rank_events
from zoo.errors import UserError

OBJECT_ATTRIBUTE_PREFIX = "object:"


def align_tie_ranks(ranks: Array, event_ids: Categories, is_primary: Array) -> Array:
    """Make the tie-breaking `ranks` of each event's rows consecutive, so that all objects share one order.

    Otherwise a related object could pass through a case's next event before the case does. An event is
    ranked by its first row that `is_primary`, or else by its first row. All arrays have shape (n_rows,).
    """
    row_count = len(ranks)
    # The additional key is that of the event code -1.
    event_keys = np.full(len(event_ids.names) + 1, 2 * row_count)
    np.minimum.at(event_keys, event_ids.codes, np.where(is_primary, ranks, ranks + row_count))
    return np.argsort(np.lexsort((ranks, event_keys[event_ids.codes] % row_count)))


def group_by_object(events: Events, object_types: list[str]) -> Events:
    """Select the sequences of type `object_types[0]`, and add attributes about related objects.

    The result has `events` as its `all_objects`.

    Args:
        events: The sequences of the objects of all types.
        object_types: The types for which attributes are added.
    """
    is_primary = events.roles["type"].equals(object_types[0])
    if not is_primary.any():
        raise UserError(f"No row is of the object type {object_types[0]!r}. Include the rows of that type.")
    context = {name: column[is_primary] for name, column in _compute_context(events, object_types)}
    primary_events = events.take(is_primary)
    return replace(primary_events, attributes={**primary_events.attributes, **context}, all_objects=events)


def _compute_context(events: Events, object_types: list[str]) -> Iterator[tuple[str, Column]]:
    """Yield named columns that describe the related objects of each type.

    They are the count and the attribute means of the objects in the row's event, and the state of the most
    recently related object.
    """
    event_codes, event_count = events.roles["event"].codes, len(events.roles["event"].names)
    # Each row's chronological event rank, and an (object, rank) key for binary search in object histories.
    ranks = rank_events(events)[event_codes]
    keys = events.sequence * len(events) + ranks
    key_order = np.argsort(keys, kind="stable")

    def sum_per_event(mask: Array, values: Array | None = None) -> Array:
        weights = None if values is None else values[mask]
        return np.bincount(event_codes[mask], weights, event_count)[event_codes]

    for object_type in object_types:
        has_type = events.roles["type"].equals(object_type)
        yield f"{object_type} in the event", sum_per_event(has_type).astype(np.float64)
        for name, column in events.attributes.items():
            is_object_attribute = name.startswith(OBJECT_ATTRIBUTE_PREFIX)
            if is_object_attribute and isinstance(column, np.ndarray) and column.dtype.kind == "f":
                has_value = has_type & ~np.isnan(column)
                with np.errstate(invalid="ignore"):
                    means = sum_per_event(has_value, column) / sum_per_event(has_value)
                yield f"{object_type}: mean {name}", means

        # If an event has several objects of this type, the one with the lowest id represents them.
        first_objects = np.full(event_count, len(events.ids))
        np.minimum.at(first_objects, event_codes[has_type], events.sequence[has_type])
        row_objects = first_objects[event_codes]
        related_objects = forward_fill(events, row_objects, row_objects < len(events.ids), -1)
        key_indices = np.searchsorted(keys[key_order], related_objects * len(events) + ranks)
        rows = key_order[np.maximum(key_indices - 1, 0)]
        has_history = (events.sequence[rows] == related_objects) & (ranks[rows] < ranks)
        activity_codes = np.where(has_history, events.activity.codes[rows], -1)
        yield f"{object_type}: which", Categories(related_objects, events.ids)
        yield f"{object_type}: latest activity", Categories(activity_codes, events.activity.names)
        yield f"{object_type}: seconds idle", compute_seconds_since(events, np.where(has_history, rows, -1))
