import pytest
from hypothesis import given

from harness.problems.tasks.task import find_task
from harness.scoring.leakage import compute_leakage_metrics
from tests.support import TRACE_STRATEGY, build_events
from zoo.data.scans import compute_prefix_ids
from zoo.errors import UserError


@given(TRACE_STRATEGY)
def test_label_next_activity_matches_shifted_trace(traces):
    label = find_task("next-activity").compute_label(build_events(traces))
    assert label.values.text().tolist() == [
        activity for trace in traces for activity in [*trace[1:], "[END]"]
    ]
    assert label.defined.all()


@given(TRACE_STRATEGY)
def test_label_remaining_time_is_defined_for_proper_prefixes(traces):
    label = find_task("remaining-time").compute_label(build_events(traces))
    hours = label.values[label.defined] / 3600e6
    assert hours.tolist() == [remaining for trace in traces for remaining in range(len(trace) - 1, 0, -1)]


@given(TRACE_STRATEGY)
def test_compute_prefix_ids_is_one_to_one_with_prefixes(traces):
    prefixes = [trace[: length + 1] for trace in traces for length in range(len(trace))]
    ids = compute_prefix_ids(build_events(traces)).tolist()
    assert len(set(zip(prefixes, ids, strict=True))) == len(set(prefixes)) == len(set(ids))


def test_compute_leakage_metrics_matches_worked_example():
    events = build_events(["AB", "AB", "AC", "AC"])
    test_mask = events.sequence > 0
    metrics = compute_leakage_metrics(
        compute_prefix_ids(events),
        find_task("next-activity").compute_label(events).values.codes,
        ~test_mask,
        test_mask,
    )
    assert metrics == {"example_leakage": pytest.approx(4 / 6), "accuracy_limit": pytest.approx(5 / 6)}


def test_find_task_suggests_name_for_typo():
    with pytest.raises(UserError, match="Did you mean 'next-activity'"):
        find_task("next_activity")
