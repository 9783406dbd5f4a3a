"""Sampling and weighting that several protocols use: sequence groups, and censoring weights."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from harness.logs.log import Log
from harness.problems.protocols.protocol import MIN_SEQUENCES
from harness.problems.tasks.task import Task
from zoo.data.events import Array, Events
from zoo.stats.censoring import compute_censoring_weights

SPLIT_SEED = 0
_MAX_GROUP_FRACTION = 0.2


def get_sequence_groups(events: Events) -> Array | None:
    """Return each sequence's connected component, where sequences with a common event are connected.

    Returns:
        Group indices of shape (n_sequences,). `None` if there are fewer than `MIN_SEQUENCES` groups, or if
        one contains more than `_MAX_GROUP_FRACTION` of the sequences.
    """
    count = len(events.ids)
    if "event" not in events.roles or events.viewpoint == "resource":
        return np.arange(count)

    def compute_groups() -> Array | None:
        event_ids = events.roles["event"]
        size = count + len(event_ids.names)
        graph = coo_array((np.ones(len(events)), (events.sequence, count + event_ids.codes)), (size, size))
        groups = np.unique(connected_components(graph, directed=False)[1][:count], return_inverse=True)[1]
        sizes = np.bincount(groups)
        return groups if len(sizes) >= MIN_SEQUENCES and sizes.max() <= _MAX_GROUP_FRACTION * count else None

    return events.remember("groups", None, compute_groups)


def sample_sequence_rows(events: Events, row_mask: Array, fraction: float) -> Array:
    """Restrict `row_mask` to a seeded random `fraction` of its sequence groups (at least one)."""
    groups = get_sequence_groups(events)
    row_groups = events.sequence if groups is None else groups[events.sequence]
    shuffled = np.random.default_rng(SPLIT_SEED).permutation(np.unique(row_groups[row_mask]))
    return row_mask & np.isin(row_groups, shuffled[: max(round(fraction * len(shuffled)), 1)])


def get_case_end_times(log: Log, events: Events) -> Array:
    """Return each case's end time. Open cases get a time after the last event of the log."""
    return np.where(log.case_status.is_open, 1 + events.time.max(), events.time[events.last_rows])


def compute_ipcw_weights(log: Log, events: Events, task: Task) -> Array:
    """Compute inverse-probability-of-censoring weights for `events`.

    Returns:
        Array of shape (n_events,), with 0 for open cases. All weights are 1 if `task.known_at_end` is false
        or `log` has no open cases.
    """
    if not (task.known_at_end and log.case_status.is_open.any()):
        return np.ones(len(events))
    starts, ends = events.time[events.first_rows], get_case_end_times(log, events)
    return compute_censoring_weights(starts, ends, log.case_status.export_time + 1).weights[events.sequence]
