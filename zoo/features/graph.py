"""The event graph, a directed acyclic graph whose edges point forward in time.

An event's parents are the previous event of its sequence, and the previous event of the same participant
(or else resource) in that sequence.
"""

import numpy as np

from zoo.data.events import Array, Events
from zoo.data.scans import find_previous_occurrence, find_previous_row


def find_parent_rows(events: Events) -> Array:
    """Return each row's parent indices, shape (n_rows, 2), with -1 for a missing or duplicate parent."""
    previous_rows = actor_rows = find_previous_row(events)
    if actor := events.roles.get("participant") or events.roles.get("resource"):
        actor_rows = np.where(actor.codes >= 0, find_previous_occurrence(events, actor.codes), -1)
    return np.column_stack([previous_rows, np.where(actor_rows == previous_rows, -1, actor_rows)])


def find_nearest_ancestors(parent_rows: Array, max_nodes: int) -> Array:
    """Find each row and its nearest ancestors by breadth-first search, with later rows first at equal depth.

    Returns:
        Row indices of shape (n_rows, max_nodes), padded with -1.
    """
    row_count, padded_parents = len(parent_rows), np.vstack([parent_rows, [-1, -1]])
    visited = frontier = np.arange(row_count)[:, np.newaxis]
    for _ in range(max_nodes - 1):
        parents = -np.sort(-padded_parents[frontier].reshape(row_count, -1), axis=1)
        parents[:, 1:][parents[:, 1:] == parents[:, :-1]] = -1
        parents[(parents[:, :, np.newaxis] == visited[:, np.newaxis, :]).any(axis=2)] = -1
        frontier = _compact_indices(parents, max_nodes)
        visited = _compact_indices(np.hstack([visited, parents]), max_nodes)
    return np.pad(visited, [(0, 0), (0, max_nodes - visited.shape[1])], constant_values=-1)


def _compact_indices(indices: Array, max_width: int) -> Array:
    """Move the -1 entries of each row of `indices` to its end, and keep at most `max_width` columns."""
    width = int(np.clip((indices >= 0).sum(axis=1).max(), 1, max_width))
    return np.take_along_axis(indices, np.argsort(indices < 0, axis=1, kind="stable")[:, :width], axis=1)
