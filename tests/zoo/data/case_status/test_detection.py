"""Tests of open-case detection."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given

from harness.logs.log import open_log
from harness.logs.simulators.traces import START_TIME, build_trace_table
from tests.support import TRACE_STRATEGY, build_events, open_public_log, truncate_log
from zoo.data.case_status.detection import detect_open_cases
from zoo.data.case_status.rules import StatusRules


@pytest.fixture(scope="module")
def truncated_loans():
    """Return a truncated table in which Call ends a case only after Refuse, and the ids of its open cases."""
    rng, rows = np.random.default_rng(0), []
    for case_index in range(600):
        activities = ["Apply", *["Call"] * rng.integers(1, 6), "Refuse", "Call"]
        gap_hours = rng.exponential(48, len(activities))
        gap_hours[-1] = 0.001
        times = START_TIME + pd.to_timedelta(3 * case_index + gap_hours.cumsum(), unit="h")
        rows += [(f"c{case_index}", activity, time) for activity, time in zip(activities, times, strict=True)]
    return truncate_log(pd.DataFrame(rows, columns=["case", "activity", "timestamp"]))


@pytest.fixture(scope="module")
def loan_log(truncated_loans):
    return open_log(truncated_loans[0])


@pytest.mark.parametrize("end_activities", [(), ["Refuse > Call"]])
def test_detect_open_cases_finds_open_cases_with_bigram_end(truncated_loans, loan_log, end_activities):
    _, open_case_ids = truncated_loans
    is_open = detect_open_cases(loan_log.events, end_activities).is_open
    assert set(loan_log.events.ids[is_open]) == open_case_ids


def test_detect_open_cases_infers_bigram_end_activity(loan_log):
    assert detect_open_cases(loan_log.events, ()).end_activities == ["Refuse > Call"]


def test_detect_open_cases_uses_training_end_activities_if_all_cases_are_open(truncated_loans, loan_log):
    table, open_case_ids = truncated_loans
    events = open_log(table[table["case"].isin(open_case_ids)]).events
    assert detect_open_cases(events, (), loan_log.case_status.end_activities).is_open.all()


def test_detect_open_cases_reproduces_status_of_training_log(loan_log):
    status = detect_open_cases(loan_log.events, (), loan_log.case_status.end_activities)
    np.testing.assert_array_equal(status.is_open, loan_log.case_status.is_open)


def test_detect_open_cases_marks_stalled_cases_as_maybe_completed():
    table = build_trace_table(["ABC"] * 300)
    # Each activity takes 10 days, and three cases have been idle for nearly 30.
    table["timestamp"] += pd.to_timedelta(10 * (table.index % 3), unit="D")
    table = truncate_log(table.drop(index=[3 * case_index + 2 for case_index in (260, 261, 262)]))[0]
    events = open_log(table).events
    status = detect_open_cases(events, (), ["C"], training_rules=StatusRules())
    assert events.ids[status.maybe_completed].tolist() == ["c260", "c261", "c262"]


def test_detect_open_cases_does_not_infer_slow_activity_as_end_in_short_log():
    table = build_trace_table(["ABC"] * 100)
    table["timestamp"] += pd.to_timedelta(np.tile([0, 0, 70], 100), unit="D")
    table, open_case_ids = truncate_log(table)
    log = open_log(table)
    assert log.case_status.end_activities == ["C"]
    assert set(log.events.ids[log.case_status.is_open]) == open_case_ids


@given(TRACE_STRATEGY)
def test_detect_open_cases_marks_pending_case_as_open(traces):
    assert detect_open_cases(build_events(traces), (), pending_case_ids=["c0"]).is_open[0]


@given(TRACE_STRATEGY)
def test_detect_open_cases_marks_only_open_cases_as_maybe_completed(traces):
    status = detect_open_cases(build_events(traces), (), pending_case_ids=["c0"])
    assert not (status.maybe_completed & ~status.is_open).any()


@pytest.mark.parametrize("log_name", ["helpdesk", "bpic12", "bpic20-domestic", "servicenow"])
def test_detect_open_cases_is_accurate_on_truncated_public_log(log_name):
    events = open_public_log(log_name).events
    start_times, end_times = events.time[events.first_rows], events.time[events.last_rows]
    for cutoff in np.quantile(start_times, [0.4, 0.6, 0.8]):
        predicted_open = detect_open_cases(events.take(events.time <= cutoff), ()).is_open
        actual_open = end_times[start_times <= cutoff] > cutoff
        assert predicted_open[actual_open].mean() >= 0.97
        assert predicted_open.sum() <= 1.3 * actual_open.sum()
