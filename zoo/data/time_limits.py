"""Upper bounds on the durations that a log supports: the maximum waiting time and the horizon."""

import numpy as np

from zoo.data.events import DAY, WEEK, Array, Events
from zoo.stats.survival import KaplanMeier

#: The horizon is this quantile of the case durations.
HORIZON_QUANTILE = 0.95
_LONG_WAIT_QUANTILE = 0.99


def compute_max_idle_time(events: Events) -> int:
    """Compute the longest time between consecutive events of a sequence, in microseconds; 0 if there is none.

    A case whose idle time exceeds it is stalled: the log has no observed waiting time that long.
    """
    return int(np.diff(events.time)[np.diff(events.sequence) == 0].max(initial=0))


def compute_long_idle_time(events: Events) -> int:
    """Compute the `_LONG_WAIT_QUANTILE` of the times between consecutive events, in microseconds.

    It is the smaller of the quantiles of all waits and of those that ended in the log's last year, because
    one clean-up of abandoned cases in the past would otherwise raise it to years.
    """
    is_wait = np.diff(events.sequence) == 0
    if not is_wait.any():
        return 0
    waiting_times, end_times = np.diff(events.time)[is_wait], events.time[1:][is_wait]
    samples = waiting_times, waiting_times[end_times >= end_times.max() - 365 * DAY]
    return int(min(np.quantile(sample, _LONG_WAIT_QUANTILE, method="higher") for sample in samples))


def estimate_horizon(
    events: Events,
    rows: Array,
    remaining: Array,
    observed: Array,
    unit: int = 1,
    entry_time: int | None = None,
) -> float:
    """Estimate the `HORIZON_QUANTILE` of the time from the start of a sequence to its target event.

    The estimate is Kaplan-Meier's if any duration is censored, and 0 if `rows` is empty. A resource's
    sequence has neither a start nor an end, so its horizon is one week, the period of most work schedules.

    Args:
        events: The log.
        rows: Ascending row indices. The last one of each sequence is used.
        remaining: For each of `rows`, the time to the target event or to the end of the data.
        observed: For each of `rows`, whether the target event was observed.
        unit: The unit of `remaining` and of the result, in microseconds.
        entry_time: The timestamp from which the sequences are at risk, if the log is left-truncated.
    """
    if not len(rows):
        return 0.0
    if events.viewpoint == "resource":
        return WEEK / unit
    is_last = np.diff(events.sequence[rows], append=-1) != 0
    durations = ((events.time - events.time[events.first])[rows] / unit + remaining)[is_last]
    entry_ages = (
        None if entry_time is None else (entry_time - events.time[events.first[rows[is_last]]]) / unit
    )
    if observed[is_last].all() and entry_ages is None:
        return float(np.quantile(durations, HORIZON_QUANTILE))
    return KaplanMeier.fit(durations, observed[is_last], entry_times=entry_ages).compute_quantile(
        HORIZON_QUANTILE
    )
