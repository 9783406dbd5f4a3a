"""Statistical tests for the filters that an export was made with. All times are in microseconds."""

import numpy as np

from zoo.data.case_status.end_statuses import count_reaching_cases
from zoo.data.events import DAY, Array, Events
from zoo.stats.survival import KaplanMeier

# The early cases are one of these fractions of all cases, and at least this many.
_EARLY_FRACTIONS, _MIN_EARLY_CASES = (0.02, 0.1), 15
# In an event window, at least this fraction and this number of the early cases lack their start, which is
# this multiple of the fraction in the later half of the cases.
_MIN_MISSING_FRACTION, _MIN_MISSING_COUNT, _MIN_MISSING_RATIO = 0.1, 5, 3
# This quantile of their first activities has a mean relative position in a case above this value.
_PROGRESS_QUANTILE, _MIN_PROGRESS = 0.9, 0.6
# An activity is a start activity if this fraction of its cases begins with it, in the later half of them.
_MIN_START_FRACTION = 0.3
# An activity that never begins a case is known not to be a start activity if this many cases contain it.
_MIN_ACTIVITY_CASES = 20
# The candidates for the start of a closing window, as quantiles of the end times.
_CANDIDATE_QUANTILES = (0, 0.002, 0.005, 0.01, 0.02)
# At least this many closings must be missing before a window. Each observed one offsets this many.
_MIN_MISSING_CLOSINGS, _OBSERVED_CLOSING_PENALTY = 8, 20
# A period without closings or arrivals is a filter if it exceeds this multiple of the longest regular gap.
_GAP_FACTOR = 2
# Arrivals have stopped after at least this duration, with this many expected arrivals and observed events.
_MIN_ARRIVAL_GAP, _MIN_MISSING_ARRIVALS = 5 * DAY, 10
# The number of latest arrivals, and the duration before the last one, that give the regular gaps.
_RECENT_ARRIVALS, _RECENT_DURATION = 50, 90 * DAY
# An empty backlog is normal for a process that reaches it on this fraction of the days with closings.
_MIN_EMPTY_DAY_FRACTION = 0.1
# The open cases are missing if the usual backlog is at least this, and at most this fraction of it is open.
_MIN_BACKLOG, _MAX_OPEN_FRACTION = 3, 0.02


def find_missing_starts(events: Events, is_closed: Array) -> Array:
    """Return a mask of the cases that began before the log, if it holds only the events since some date.

    Such cases begin with an activity from the middle of the process, and are concentrated at the log's start.
    """
    order = np.argsort(events.time[events.first_rows], kind="stable")
    first_codes, is_late = events.activity.codes[events.first_rows], np.argsort(order) >= len(order) // 2
    late_counts = count_reaching_cases(events, is_late)
    start_counts = np.bincount(first_codes[is_late], minlength=len(late_counts))
    lacks_start = (start_counts < _MIN_START_FRACTION * late_counts)[first_codes]
    min_fraction = max(_MIN_MISSING_FRACTION, _MIN_MISSING_RATIO * lacks_start[is_late].mean())
    progress = _compute_mean_progress(events, is_closed & ~lacks_start)[first_codes]
    for fraction in _EARLY_FRACTIONS:
        early = order[: max(int(fraction * len(order)), _MIN_EARLY_CASES)]
        missing = early[lacks_start[early]]
        if (
            len(missing) >= min_fraction * len(early)
            and is_closed[missing].sum() >= _MIN_MISSING_COUNT
            # A window cuts cases at every stage. An older variant of the process differs in its first steps.
            and np.quantile(progress[missing], _PROGRESS_QUANTILE) > _MIN_PROGRESS
        ):
            return lacks_start
    return np.zeros_like(lacks_start)


def _compute_mean_progress(events: Events, case_mask: Array) -> Array:
    """Compute each activity's mean relative position, from 0 to 1, in the cases of `case_mask`."""
    rows, activity_count = case_mask[events.sequence], len(events.activity.names)
    progress = (events.position / np.maximum(events.lengths - 1, 1)[events.sequence])[rows]
    counts = np.bincount(events.activity.codes[rows], minlength=activity_count)
    return np.bincount(events.activity.codes[rows], progress, activity_count) / counts.clip(1)


def list_non_start_activities(events: Events, lacks_start: Array) -> list[str]:
    """List the frequent activities that begin no case, apart from the cases of the mask `lacks_start`."""
    is_non_start = count_reaching_cases(events, ~lacks_start) >= _MIN_ACTIVITY_CASES
    is_non_start[events.activity.codes[events.first_rows[~lacks_start]]] = False
    return list(events.activity.names[is_non_start])


def find_closing_window(starts: Array, ends: Array, is_closed: Array) -> int | None:
    """Return the time before which the closed cases were filtered out (left truncation), if there is one.

    The Kaplan-Meier estimate with delayed entry at a candidate time gives the expected number of earlier
    closings, which is compared with the observed number. An open case's entry of `ends` is the export time.
    """
    closings = np.sort(ends[is_closed])
    window_start, max_missing = None, float(_MIN_MISSING_CLOSINGS)
    if len(closings) < _MIN_EARLY_CASES:
        return None
    for index in np.unique(np.multiply(_CANDIDATE_QUANTILES, len(closings)).astype(int)):
        time, is_observed = int(closings[index]), ends >= closings[index]
        entry_ages = (time - starts).clip(0)
        curve = KaplanMeier.fit(
            (ends - starts)[is_observed], is_closed[is_observed], entry_times=entry_ages[is_observed]
        )
        earlier_ages = entry_ages[entry_ages > 0]
        expected_count = (1 - curve.evaluate_survival(earlier_ages - 1)).sum()
        missing_count = expected_count - _OBSERVED_CLOSING_PENALTY * np.searchsorted(closings, time)
        # A process that closes its cases in periodic batches has no closings before the first batch either.
        max_gap = np.quantile(np.diff(np.unique(closings[index:] // DAY), prepend=time // DAY), 0.99) * DAY
        if missing_count > max_missing and np.quantile(earlier_ages, 0.9) > _GAP_FACTOR * max_gap:
            window_start, max_missing = time, missing_count
    return window_start


def find_arrival_cutoff(events: Events, starts: Array, export_time: int) -> int | None:
    """Return the last of the case `starts` if the events continue long after it, and otherwise `None`."""
    starts = np.sort(starts)
    last_start, gap = int(starts[-1]), export_time - int(starts[-1])
    recent = starts[min(np.searchsorted(starts, last_start - _RECENT_DURATION), len(starts) - 1) :]
    recent = starts[-max(len(recent), _RECENT_ARRIVALS) :]
    has_stopped = (
        gap > max(_MIN_ARRIVAL_GAP, _GAP_FACTOR * np.diff(recent).max(initial=0))
        and gap * (len(recent) - 1) >= _MIN_MISSING_ARRIVALS * (last_start - int(recent[0])) > 0
        and (events.time > last_start).sum() >= _MIN_MISSING_ARRIVALS
    )
    return last_start if has_stopped else None


def estimate_missing_backlog(starts: Array, ends: Array, open_count: int) -> int:
    """Return the usual backlog of the closed cases if `open_count` is far below it, and otherwise 0."""
    if not len(ends):
        return 0
    ends = np.sort(ends)
    backlogs = np.searchsorted(np.sort(starts), ends, side="right") - np.arange(1, len(ends) + 1)
    empty_days, days = np.unique(ends[:-1][backlogs[:-1] == 0] // DAY), np.unique(ends // DAY)
    usual_backlog = int(np.median(backlogs))
    is_missing = usual_backlog >= _MIN_BACKLOG and open_count <= _MAX_OPEN_FRACTION * usual_backlog
    return usual_backlog if is_missing and len(empty_days) < _MIN_EMPTY_DAY_FRACTION * len(days) else 0
