"""Waiting times by column, hand-over loops and the comparison of periods."""

import numpy as np
import pandas as pd
import pytest

from harness.logs.diagnostics.description import build_dataset_summary
from harness.logs.diagnostics.periods import compare_periods
from harness.logs.diagnostics.waits import compute_median, encode_groups
from harness.logs.log import open_log
from harness.logs.read_options import Reading
from harness.logs.simulators.traces import START_TIME
from harness.reporting.formatting import format_period_change
from harness.scoring.dataset_summary import GroupWaitingTime, Loop
from tests.support import build_events

EXPORT_DAY = 200


def open_rows(rows, columns):
    """Open a log from (case, activity, day, *values of `columns`), in which `close` ends a case."""
    table = pd.DataFrame(rows, columns=["case", "activity", "timestamp", *columns])
    table["timestamp"] = START_TIME + pd.to_timedelta(table["timestamp"], "D").dt.round("s")
    return open_log(table, Reading(end_activity="close", keep=tuple(columns)))


@pytest.fixture(scope="module")
def summary():
    """Six cases go from `desk` to `network` and back, five stay at `desk`, and one is open at `network`."""
    looping = [("open", 0, "desk"), ("work", 1, "network"), ("note", 2, None), ("work", 5, "desk")]
    traces = [[*looping, ("close", 6, "desk")]] * 6 + [[("open", 0, "desk"), ("close", 1, "desk")]] * 5
    rows = [
        (f"c{case}", *event, "ab"[case % 2], f"ticket {case}", "web")
        for case, trace in enumerate([*traces, looping[:2]])
        for event in trace
    ]
    return build_dataset_summary(open_rows(rows, ["team", "region", "subject", "channel"]))


def test_group_waits_by_columns_uses_latest_value_and_open_waits(summary):
    assert summary.column_waiting_times[0].groups == [
        GroupWaitingTime("network", 7, pytest.approx(29 / 47), 4, 1),
        GroupWaitingTime("desk", 12, pytest.approx(18 / 47), 1, 0),
    ]


def test_group_waits_by_columns_ranks_columns_without_constants_and_identifiers(summary):
    assert [item.column for item in summary.column_waiting_times] == ["team", "region"]


def test_group_waits_by_columns_merges_rare_values():
    rows = [
        (f"c{case}", activity, case + day * (1 + case % 20), f"p{case % 20}")
        for case in range(100)
        for day, activity in enumerate(["open", "close"])
    ]
    (item,) = build_dataset_summary(open_rows(rows, ["project"])).column_waiting_times
    assert (item.groups[-1].label, item.groups[-1].case_count) == ("(8 other values)", 40)
    assert sum(group.time_fraction for group in item.groups) == pytest.approx(1)


def test_encode_groups_bins_numbers_at_quartiles():
    codes, labels = encode_groups(build_events(["AB"] * 10), np.append(np.nan, np.arange(1.0, 20)))
    assert labels == ["1 to 5", "6 to 10", "11 to 14", "15 to 19", "(blank)"]
    assert np.bincount(codes).tolist() == [5, 5, 4, 5, 1]


@pytest.mark.parametrize(("is_censored", "expected"), [("00000", 3), ("11000", 4), ("00111", None)])
def test_compute_median_accounts_for_censoring(is_censored, expected):
    assert compute_median(np.arange(1.0, 6), np.array(list(is_censored)) == "1") == expected


def test_find_column_loops_finds_hand_over_across_missing_value(summary):
    item = summary.column_loops[0]
    assert (item.column, item.changed_case_count, item.loop_case_count) == ("team", 7, 6)
    assert item.loop_case_time_fraction == pytest.approx(36 / 47)
    assert item.loops == [Loop("desk", "network", 6, 6, 4, pytest.approx(24 / 47))]


def test_find_column_loops_ignores_round_trips_across_cases(summary):
    assert [(trip.origin, trip.via) for trip in summary.column_loops[-1].loops] == [("work", "note")]


def simulate_tickets(seed, recent_factor=1, keep_open=True, last_arrival=EXPORT_DAY):
    """Simulate 15 tickets a day. In the last 28 days, those of `network` take `recent_factor` as long."""
    rng, rows = np.random.default_rng(seed), []
    for case, start in enumerate(rng.uniform(EXPORT_DAY - 100, EXPORT_DAY, 1500)):
        team = ("desk", "network")[case % 2]
        factor = recent_factor if team == "network" and start > EXPORT_DAY - 28 else 1
        end = start + factor * rng.exponential(10)
        if start <= last_arrival and (keep_open or end <= EXPORT_DAY):
            rows += [(f"c{case}", "open", start, team), (f"c{case}", "close", end, team)]
    return open_rows([row for row in rows if row[2] <= EXPORT_DAY], ["team"])


@pytest.fixture(scope="module")
def slower_comparison():
    return compare_periods(simulate_tickets(0, recent_factor=4), ["team"])


def test_compare_periods_is_unbiased_for_stationary_process():
    comparisons = [compare_periods(simulate_tickets(seed), ["team"]) for seed in range(5)]
    ratios = [item.current.median_days / item.previous.median_days for item in comparisons]
    differences = [
        item.current.closed_in_time_fraction - item.previous.closed_in_time_fraction for item in comparisons
    ]
    assert np.mean(ratios) == pytest.approx(1, abs=0.12)
    assert np.mean(differences) == pytest.approx(0, abs=0.04)


def test_compare_periods_detects_slowdown(slower_comparison):
    assert format_period_change(slower_comparison).startswith("New cases close more slowly")


def test_compare_periods_attributes_growth_to_slower_team(slower_comparison):
    changes = [change for change in slower_comparison.queue_changes if change.column == "team"]
    assert [(item.label, item.current_count > item.previous_count) for item in changes] == [("network", True)]


def test_compare_periods_balances_backlog(slower_comparison):
    previous, current = slower_comparison.previous, slower_comparison.current
    assert current.backlog_count == previous.backlog_count + current.arrival_count - current.closing_count


def test_compare_periods_ends_at_last_arrival_of_filtered_export():
    comparison = compare_periods(simulate_tickets(0, last_arrival=EXPORT_DAY - 14), ["team"])
    assert comparison.current.arrival_count == pytest.approx(comparison.previous.arrival_count, rel=0.15)


def test_compare_periods_declines_log_without_open_cases():
    assert compare_periods(simulate_tickets(0, keep_open=False), ["team"]) is None
