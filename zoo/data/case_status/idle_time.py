"""Estimation of the probability that a case is completed, given its idle time.

The probability rises with the idle time, relative to the observed waiting times after the case's last
activity. It is estimated jointly with each activity bigram's end rate, by expectation-maximisation (EM).
"""

import numpy as np
import pandas as pd

from zoo.data.case_status.end_activities import compute_activity_bigrams
from zoo.data.events import Array, Events
from zoo.stats.censoring import compute_censoring_weights

_EM_ITERATIONS = 50
# The log must span this multiple of an activity's median waiting time, if at least this fraction of the
# activity's occurrences has a successor.
_MIN_SPAN_FACTOR, _MIN_SUCCESSOR_FRACTION = 5, 0.1
# The pseudo-count that smooths a bigram's end rate towards that of its last activity.
_PRIOR_COUNT = 2


def estimate_completion_probability(events: Events, export_time: int) -> tuple[Array, Array]:
    """Estimate each case's completion probability at `export_time`, in microseconds.

    End rates are per bigram because, for example, a call ends a case after a cancellation but not after
    an offer.

    Returns:
        The completion probabilities, and the fraction of cases that end after each case's last two
        activities. Both have shape (n_cases,).
    """
    activity_codes, bigram_codes = events.activity.codes, compute_activity_bigrams(events).codes
    activity, bigram = activity_codes[events.last_rows], bigram_codes[events.last_rows]
    activity_counts, bigram_counts = np.bincount(activity_codes)[activity], np.bincount(bigram_codes)[bigram]
    idle_survival = _estimate_idle_survival(events, export_time + 1)
    probability = np.ones(len(events.ids))
    for _ in range(_EM_ITERATIONS):
        activity_end_rate = np.bincount(activity, probability)[activity] / activity_counts
        end_counts = np.bincount(bigram, probability)[bigram] + _PRIOR_COUNT * activity_end_rate
        end_rate = end_counts / (bigram_counts + _PRIOR_COUNT)
        probability = end_rate / (end_rate + (1 - end_rate) * idle_survival)
    return probability, end_rate


def has_insufficient_follow_up(events: Events, export_time: int) -> Array:
    """Return a mask of the cases whose last activity has a long median waiting time for the log's span.

    In a short log, an activity such as Resolved, which Closed follows a week later, would otherwise be
    mistaken for an end activity.
    """
    codes = events.activity.codes
    rows = np.flatnonzero((np.diff(events.sequence) == 0) & (np.diff(codes) != 0))
    waiting_times = pd.Series(events.time[rows + 1] - events.time[rows]).groupby(codes[rows])
    activity_counts = np.bincount(codes)[waiting_times.size().index]
    is_slow = waiting_times.median() * _MIN_SPAN_FACTOR > export_time - events.time.min()
    is_slow &= waiting_times.size() >= _MIN_SUCCESSOR_FRACTION * activity_counts
    return np.isin(codes[events.last_rows], is_slow.index[is_slow])


def _estimate_idle_survival(events: Events, cutoff: int) -> Array:
    """Estimate P(waiting time after the last activity >= idle time) for each case, shape (n_cases,)."""
    codes = events.activity.codes
    next_times = np.append(events.time[1:], cutoff)
    next_times[events.last_rows] = cutoff
    last_codes, idle_time = codes[events.last_rows], cutoff - 1 - events.time[events.last_rows]
    survival = np.ones(len(last_codes))
    for code in np.unique(last_codes):
        start_times, end_times = events.time[codes == code], next_times[codes == code]
        order = np.argsort(end_times - start_times)
        # IPCW corrects for censored long waits. The denominator adds one wait longer than all observed ones.
        weights = compute_censoring_weights(start_times, end_times, cutoff).weights[order]
        cumulative_weights = np.append(0, np.cumsum(weights))
        indices = np.searchsorted((end_times - start_times)[order], idle_time[last_codes == code])
        total_weight = cumulative_weights[-1] + max(weights.max(), 1)
        survival[last_codes == code] = 1 - cumulative_weights[indices] / total_weight
    return survival
