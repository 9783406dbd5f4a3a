"""Vectorised forward scans within sequences.

Each result has shape (n_rows,), and each entry depends only on the prefix that ends at its row.
"""

import numpy as np
import pandas as pd

from zoo.data.events import SECOND, Array, Events


def lag_values(events: Events, values: Array, offset: int, fill_value: float) -> Array:
    """Return the value `offset` rows earlier in the sequence, or `fill_value` if there is no such row."""
    return np.where(events.position >= offset, values[np.maximum(events.row_indices - offset, 0)], fill_value)


def find_previous_row(events: Events) -> Array:
    """Return the index of the previous row of the sequence, or -1 for its first row."""
    return lag_values(events, events.row_indices, 1, -1)


def compute_seconds_since(events: Events, earlier_rows: Array) -> Array:
    """Compute the seconds from each index in `earlier_rows` to its row, or NaN where the index is -1."""
    return np.where(earlier_rows >= 0, (events.time - events.time[earlier_rows]) / SECOND, np.nan)


def count_events_since(events: Events, earlier_rows: Array) -> Array:
    """Count the rows from each index in `earlier_rows` to its row, or return NaN where the index is -1."""
    return np.where(earlier_rows >= 0, events.row_indices - earlier_rows, np.nan)


def compute_cumsum(events: Events, values: Array) -> Array:
    """Compute the inclusive cumulative sum within each sequence. `values` must be integers or booleans."""
    cumsum = values.cumsum(dtype=np.int64)
    return cumsum - (cumsum - values)[events.first]


def find_latest_row(events: Events, mask: Array) -> Array:
    """Return the index of the last row of each prefix where `mask` is true, or -1."""
    latest_rows = np.maximum.accumulate(np.where(mask, events.row_indices, -1))
    return np.where(latest_rows >= events.first, latest_rows, -1)


def forward_fill(events: Events, values: Array, is_present: Array, fill_value: float) -> Array:
    """Return the last of `values` in each prefix where `is_present` is true, or else `fill_value`."""
    if is_present.all():
        return values
    latest_rows = find_latest_row(events, is_present)
    return np.where(latest_rows >= 0, values[latest_rows], fill_value)


def find_previous_occurrence(events: Events, codes: Array) -> Array:
    """Return the index of the last earlier row of the sequence with the same code, or -1."""
    # The stable sort keeps equal codes in row order. For 16-bit integers it is a radix sort.
    is_small = codes.dtype.kind == "i" and np.abs(codes).max(initial=0) < 2**15
    order = np.argsort(codes.astype(np.int16) if is_small else codes, kind="stable")
    sorted_codes = codes[order]
    is_repeat = sorted_codes[1:] == sorted_codes[:-1]
    previous_rows = np.full(len(events), -1)
    previous_rows[order[1:][is_repeat]] = order[:-1][is_repeat]
    # Discard matches in another sequence.
    return np.where(previous_rows >= events.first, previous_rows, -1)


def compute_run_length(events: Events, codes: Array) -> Array:
    """Count the consecutive rows with the same code that end at each row."""
    run_starts = find_latest_row(events, codes != lag_values(events, codes, 1, -2))
    return events.row_indices - np.maximum(run_starts, events.first) + 1


def compute_prefix_ids(events: Events, codes: Array | None = None, window: int | None = None) -> Array:
    """Compute an id per row, which is equal for two rows exactly if their last `window` `codes` are.

    The defaults compare the activities of the whole prefixes. Only the equality of ids is meaningful.
    Prefix doubling: each pass combines the ids of two spans into those of a span up to twice as long.
    """
    ids, span = (events.activity.codes if codes is None else codes).astype(np.int64), 1
    max_length = int(events.lengths.max())
    window = window or max_length
    while span < min(window, max_length):
        offset = min(span, window - span)
        pairs = ids * (ids.max() + 2) + lag_values(events, ids, offset, -1) + 1
        ids, span = pd.factorize(pairs, sort=True)[0], span + offset
    return ids
