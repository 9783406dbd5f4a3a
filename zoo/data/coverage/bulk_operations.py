"""Detection of bulk operations: one-off bursts of case starts or of case ends."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from zoo.data.events import DAY, UNITS, Array

_MIN_BURST_SIZE, _MIN_ACTIVE_DAYS = 50, 15
# A burst day exceeds this multiple of the reference count, which is the count of this rank among this many
# surrounding active days. A weekly or monthly batch sets the reference count itself, so it is no burst.
_BURST_FACTOR, _REFERENCE_RANK, _REFERENCE_DAYS = 10, 4, 181
# On a burst day, an hour with at most this fraction of the reference count has only regular work.
_REGULAR_HOUR_FRACTION = 0.25


def find_bursts(times: Array) -> Array:
    """Return a mask of the `times`, in microseconds, that belong to a one-off burst."""
    _, day_indices, counts = np.unique(times // DAY, return_inverse=True, return_counts=True)
    if len(counts) < _MIN_ACTIVE_DAYS:
        return np.zeros(len(times), dtype=bool)
    windows = sliding_window_view(counts, min(_REFERENCE_DAYS, len(counts)))
    window_indices = (np.arange(len(counts)) - _REFERENCE_DAYS // 2).clip(0, len(windows) - 1)
    reference = np.partition(windows, -_REFERENCE_RANK)[window_indices, -_REFERENCE_RANK]
    is_burst_day = (counts >= _MIN_BURST_SIZE) & (counts > _BURST_FACTOR * reference)
    _, hour_indices, hour_counts = np.unique(times // UNITS["hours"], return_inverse=True, return_counts=True)
    is_busy_hour = hour_counts[hour_indices] > _REGULAR_HOUR_FRACTION * reference[day_indices] + 1
    return is_burst_day[day_indices] & is_busy_hour
