"""The layout `snapshots`: one row per case and snapshot time."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from zoo.data.case_status.export_time import estimate_export_time, get_max_outlier_count
from zoo.data.events import DAY, Array
from zoo.data.layouts.base import attach_warnings, format_row_warnings
from zoo.data.layouts.status_rows import StatusLayout

# An interval between snapshots is a gap if it exceeds this multiple of the median interval.
_GAP_FACTOR = 3.5
# The rows after a snapshot have mistyped dates if they are at most this fraction of its rows.
_MAX_LATE_FRACTION = 0.1


@dataclass(frozen=True, kw_only=True)
class SnapshotsLayout(StatusLayout):
    """Periodic dumps of the tickets. Each change of status is an event at the snapshot that first shows it.

    A case that vanishes in a working status ends at the first snapshot after its last row.
    """

    name: Literal["snapshots"] = "snapshots"

    def convert(self, table: pd.DataFrame) -> pd.DataFrame:
        times, cases, statuses, order = self.sort_rows(table)
        snapshot_times = list_snapshot_times(times, self.max_time)
        is_skipped = times > snapshot_times[-1]
        # A case keeps its first row, however late.
        is_skipped[order[_is_run_start(cases[order])]] = False
        order = order[~is_skipped[order]]
        # Of several rows for one case in one snapshot, the first counts.
        order = order[_is_run_start(cases[order], times[order])]
        is_change = _is_run_start(cases[order], statuses.codes[order])
        last_rows = order[np.roll(_is_run_start(cases[order]), -1)]
        is_working = ~statuses.equals(*self.end_statuses)
        end_indices = np.searchsorted(snapshot_times, times[last_rows], side="right")
        # A skipped row may belong to the snapshot after its case's last row.
        end_indices += np.isin(cases[last_rows], cases[is_skipped])
        has_vanished = (end_indices < len(snapshot_times)) & is_working[last_rows]
        vanished_rows, end_times = last_rows[has_vanished], snapshot_times[end_indices[has_vanished]]
        events = self.build_events(table, times, statuses, order[is_change], vanished_rows, end_times)
        reason = (
            f"the date is after the last snapshot, {snapshot_times[-1].astype('datetime64[D]')}, so the row "
            "is skipped. Correct it if it is a typo, or else set --export-time"
        )
        warnings = format_row_warnings({reason: is_skipped}) + _describe_gaps(snapshot_times)
        return attach_warnings(events, warnings)


def list_snapshot_times(times: Array, max_time: int | None) -> Array:
    """Return the sorted distinct `times`, without a few outliers after `max_time` or else its estimate."""
    snapshot_times, row_counts = np.unique(times, return_counts=True)
    later_counts = len(times) - row_counts.cumsum()
    if max_time is None:
        is_last = snapshot_times.view(np.int64) >= estimate_export_time(times)
        is_last |= later_counts <= _MAX_LATE_FRACTION * row_counts
    else:
        is_last = np.append(snapshot_times[1:].view(np.int64) > max_time, True)
    is_last &= later_counts <= get_max_outlier_count(len(times))
    return snapshot_times[: is_last.argmax() + 1]


def _is_run_start(*keys: Array) -> Array:
    """Return a mask of the entries that differ from their predecessor in any of `keys`."""
    return np.append(True, np.logical_or.reduce([key[1:] != key[:-1] for key in keys]))


def _describe_gaps(snapshot_times: Array) -> list[str]:
    """Return a warning if some intervals between the sorted `snapshot_times` are far longer than usual."""
    intervals = np.diff(snapshot_times.view(np.int64))
    if not len(intervals) or not (gap_count := (intervals > _GAP_FACTOR * np.median(intervals)).sum()):
        return []
    return [
        f"Gaps between snapshots: {gap_count}. The longest lasts {round(intervals.max() / DAY, 2):g} days "
        f"from {snapshot_times[intervals.argmax()].astype('datetime64[D]')}. A change within a gap is dated "
        "at the next snapshot."
    ]
