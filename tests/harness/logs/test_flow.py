from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings

from harness.logs.diagnostics.description import build_dataset_summary
from harness.logs.diagnostics.flow import build_process_map, find_bottlenecks
from harness.logs.diagnostics.waits import Waits
from harness.logs.log import open_log
from harness.logs.read_options import Reading
from harness.logs.simulators.traces import build_trace_table
from harness.reporting.html.process_map import compute_layout, describe_coverage, find_back_edges
from harness.scoring.dataset_summary import END_NODE, START_NODE, WaitingTime
from tests.support import TRACE_STRATEGY, build_events, get_sample_file


def summarize_traces(traces, end_activity):
    return build_dataset_summary(open_log(build_trace_table(traces), Reading(end_activity=end_activity)))


def count_transitions(traces):
    return Counter(edge for trace in traces for edge in pairwise(["Start", *trace, "End"]))


def get_edge_counts(summary):
    names = {START_NODE: "Start", END_NODE: "End"} | dict(enumerate(name for name, *_ in summary.nodes))
    return {(names[source], names[target]): count for source, target, count in summary.edges}


def get_back_edge_names(summary):
    edges = find_back_edges(summary.edges)
    return {(summary.nodes[source][0], summary.nodes[target][0]) for source, target, *_ in edges}


@pytest.fixture(scope="module")
def random_traces():
    """Traces with five frequent activities and forty rare ones."""
    rng, names = np.random.default_rng(0), [f"step {number}" for number in range(45)]
    weights = np.append([0.3, 0.2, 0.15, 0.15, 0.1], np.full(40, 0.1 / 40))
    return [["open", *rng.choice(names, rng.integers(6), p=weights).tolist(), "close"] for _ in range(300)]


@pytest.fixture(scope="module")
def large_summary(random_traces):
    return summarize_traces(random_traces, "close")


@pytest.fixture(scope="module")
def loop_summary():
    return summarize_traces(["ABCD"] * 20 + ["ABCBCD"] * 9 + ["ABCRBCD"] * 5, "D")


@pytest.fixture(scope="module")
def timed_summary():
    table = build_trace_table(["ABC"] * 6 + ["ABD"] * 3 + ["AB"])
    days = table["activity"].map({"A": 0, "B": 1, "C": 4, "D": 4}).astype(int)
    table["timestamp"] = np.datetime64("2024-01-01T08:00") + days.to_numpy().astype("timedelta64[D]")
    return build_dataset_summary(open_log(table, Reading(end_activity=("C", "D"))))


@pytest.fixture(scope="module")
def purchasing_log():
    return open_log(get_sample_file("ordinary", "PurchasingExample.csv"))


def test_build_process_map_selects_most_frequent_transitions(random_traces, large_summary):
    counts, selected = count_transitions(random_traces), get_edge_counts(large_summary)
    assert selected.items() < counts.items()
    assert min(selected.values()) >= max(count for edge, count in counts.items() if edge not in selected)


def test_build_process_map_omits_single_transition():
    summary = summarize_traces(["ABD"] * 110 + ["AD"] * 90 + ["ACD"], "D")
    assert get_edge_counts(summary).keys() == count_transitions(["ABD", "AD"]).keys()


def test_describe_coverage_states_drawn_and_total_transitions(random_traces, large_summary):
    count = sum(
        count for edge, count in get_edge_counts(large_summary).items() if not {"Start", "End"} & {*edge}
    )
    total = sum(len(trace) - 1 for trace in random_traces)
    assert f"{count:,} of {total:,} moves ({count / total:.0%})" in describe_coverage(large_summary)


def test_compute_layout_labels_nodes_with_fraction_of_cases(loop_summary):
    assert ["R", "15% of cases"] in [node.lines for node in compute_layout(loop_summary).nodes]


def test_compute_layout_marks_edges_with_most_total_time():
    # B to C has the lowest median, but one long wait. A to R is too rare to be drawn for its frequency.
    table = build_trace_table(["ARC"] + ["ABC"] * 150)
    table.loc[table["activity"].eq("C"), "timestamp"] -= np.timedelta64(59, "m")
    table.loc[[1, 2, 5], "timestamp"] += np.timedelta64(100, "D")
    edges = compute_layout(build_dataset_summary(open_log(table, Reading(end_activity="C")))).edges
    assert {edge.tooltip.partition(":")[0] for edge in edges if edge.is_bottleneck} == {"B → C", "A → R"}


def test_build_process_map_computes_median_days_per_edge(timed_summary):
    assert timed_summary.edge_median_days[timed_summary.edges.index((0, 1, 10))] == 1


def test_find_back_edges_returns_edges_that_close_loops(loop_summary):
    assert get_back_edge_names(loop_summary) == {("C", "B"), ("R", "B")}


def test_find_back_edges_returns_only_amendments_for_purchasing_log(purchasing_log):
    edges = [
        edge for edge in get_back_edge_names(build_dataset_summary(purchasing_log)) if edge[0] != edge[1]
    ]
    assert edges
    assert all(any(name.startswith("Amend") for name in edge) for edge in edges)


def test_compute_layout_orders_nodes_from_top_to_bottom(loop_summary):
    y_by_name = {node.lines[0]: node.y for node in compute_layout(loop_summary).nodes}
    assert all(y_by_name[upper] < y_by_name[lower] for upper, lower in pairwise(["Start", *"ABCD", "End"]))


def test_compute_layout_draws_only_back_edges_upwards(loop_summary):
    for edge in compute_layout(loop_summary).edges:
        start_y, end_y = (float(text.split()[0].split(",")[1]) for text in (edge.path, edge.arrowhead_points))
        assert (end_y < start_y) == edge.is_back_edge


def test_count_end_activities_ignores_open_cases(timed_summary):
    assert timed_summary.end_activity_counts == [("C", 6), ("D", 3)]


def test_find_bottlenecks_sorts_by_total_waiting_time(timed_summary):
    # The open case has waited after B for 3 days.
    assert timed_summary.waiting_times == [
        WaitingTime("B", "C", 3, 0.75, 1, 2 / 3),
        WaitingTime("A", "B", 1, 0.25, 0, 1),
    ]


def test_find_bottlenecks_reports_fraction_that_ends_case():
    waiting_times = find_bottlenecks(Waits(build_events(["AB"] * 3 + ["ABC"]), np.zeros(4, dtype=bool), 0))
    assert {item.activity: item.end_fraction for item in waiting_times} == {"A": 0, "B": 0.75}


@settings(max_examples=10, deadline=None, derandomize=True)
@given(TRACE_STRATEGY)
def test_build_process_map_counts_match_traces(traces):
    events = build_events(traces)
    process_map = build_process_map(Waits(events, np.zeros(len(traces), dtype=bool), 0))
    assert get_edge_counts(process_map) == count_transitions(traces)


def test_describe_completion_counts_idle_cases_separately(purchasing_log):
    description = purchasing_log.case_status.describe_completion(purchasing_log.events)
    assert description == "413 cases end with Pay invoice; 192 count as completed by their idle time"
