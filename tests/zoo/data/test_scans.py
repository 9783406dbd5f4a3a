"""Tests of the vectorised scans against string operations on each prefix."""

import numpy as np
from hypothesis import given

from tests.support import TRACE_STRATEGY, build_events
from zoo.data import scans

EVENTS_STRATEGY = TRACE_STRATEGY.map(build_events)


def list_prefixes(events):
    activities = events.activity.text()
    return ["".join(activities[first_row : row + 1]) for row, first_row in enumerate(events.first)]


def to_row_indices(events, positions):
    return np.where(np.array(positions) >= 0, events.first + positions, -1).tolist()


@given(EVENTS_STRATEGY)
def test_compute_cumsum_matches_prefix_count(events):
    expected = [prefix.count("A") for prefix in list_prefixes(events)]
    assert scans.compute_cumsum(events, events.activity.text() == "A").tolist() == expected


@given(EVENTS_STRATEGY)
def test_find_latest_row_matches_reverse_search(events):
    expected = to_row_indices(events, [prefix.rfind("B") for prefix in list_prefixes(events)])
    assert scans.find_latest_row(events, events.activity.text() == "B").tolist() == expected


@given(EVENTS_STRATEGY)
def test_find_previous_occurrence_matches_reverse_search(events):
    expected = to_row_indices(events, [prefix[:-1].rfind(prefix[-1]) for prefix in list_prefixes(events)])
    assert scans.find_previous_occurrence(events, events.activity.codes).tolist() == expected


@given(EVENTS_STRATEGY)
def test_compute_run_length_matches_trailing_repeat_count(events):
    expected = [len(prefix) - len(prefix.rstrip(prefix[-1])) for prefix in list_prefixes(events)]
    assert scans.compute_run_length(events, events.activity.codes).tolist() == expected


@given(EVENTS_STRATEGY)
def test_lag_values_matches_padded_prefix(events):
    expected = [("--" + prefix)[-3] for prefix in list_prefixes(events)]
    assert scans.lag_values(events, events.activity.text(), 2, "-").tolist() == expected
