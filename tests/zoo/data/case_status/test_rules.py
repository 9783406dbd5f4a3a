"""Tests of end statuses, working statuses and tied events."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies

from harness import api
from harness.logs.log import open_log
from harness.logs.simulators.traces import build_trace_table
from harness.problems.tasks.cases import label_remaining_time
from tests.support import build_problem, get_data_file, get_sample_file
from zoo.data.case_status.detection import detect_open_cases
from zoo.data.events import UNITS
from zoo.data.schema import Schema
from zoo.inference.open_cases import find_open_cases
from zoo.serving import ServedModel

SCHEMA = Schema("case", "activity", "timestamp")
CLOSED_TRACE = ["New", "In Progress", "Done"]
REOPENED_TRACE = [*CLOSED_TRACE, "Comment", "In Progress", "Done"]
# c40 is reopened, and c41 has never ended.
TICKET_TRACES = [
    *[CLOSED_TRACE, [*CLOSED_TRACE, "Comment"], [*CLOSED_TRACE, "Survey", "Done"], REOPENED_TRACE] * 10,
    [*CLOSED_TRACE, "In Progress", "Comment"],
    ["New", "Comment"],
]


def read_traces(traces):
    return SCHEMA.read_events(build_trace_table(traces))


def find_open_ids(events, end_activities=(), **options):
    return events.ids[detect_open_cases(events, end_activities, **options).is_open].tolist()


def read_single_day_traces(traces):
    table = build_trace_table(traces)
    return SCHEMA.read_events(table.assign(timestamp=table["timestamp"].dt.normalize()))


@pytest.mark.parametrize("end_activities", [(), ["Done"]])
def test_detect_open_cases_reopens_only_on_working_status(end_activities):
    assert find_open_ids(read_traces(TICKET_TRACES), end_activities) == ["c40", "c41"]


@pytest.mark.parametrize("end_activities", [(), ["E"]])
def test_detect_open_cases_classifies_activities_without_conventional_names(end_activities):
    """`x` is a comment, `R` reopens a case, and `E` ends it."""
    traces = [*["AxBE", "AxBxEx", "ABExx", "AxxBEx", "ABE"] * 12, "ABExRxBE", "ABERBEx", "ABExR", "AxB"]
    assert find_open_ids(read_traces(traces), end_activities) == ["c62", "c63"]


def test_detect_open_cases_keeps_status_open_if_end_status_always_follows():
    traces = [["New", "Resolved"], *[["New", "Resolved", "Closed"]] * 60]
    assert find_open_ids(read_traces(traces)) == ["c0"]


def test_detect_open_cases_infers_consecutive_end_statuses():
    traces = [["NEW"], *[["NEW", "RESOLVED"]] * 40, *[["NEW", "RESOLVED", "VERIFIED"]] * 15]
    log = open_log(build_trace_table(traces))
    assert (log.events.ids[log.case_status.is_open].tolist(), log.events.lengths.max()) == (["c0"], 2)


def test_detect_open_cases_ignores_message_between_consecutive_end_statuses():
    traces = [["A", "Solved", "Mail"], *[["A", "Solved", "Mail", "Closed"], ["A", "Solved", "Closed"]] * 9]
    assert find_open_ids(read_traces(traces), ["Solved", "Closed"]) == []


@pytest.mark.parametrize(("keeps_tie_order", "expected"), [(False, ["c1"]), (True, ["c0", "c1"])])
def test_detect_open_cases_sorts_end_status_last_unless_order_is_stated(keeps_tie_order, expected):
    events = read_single_day_traces([["Done", "In Progress", "New"], ["Done", "New", "Reopened"]])
    assert find_open_ids(events, ["Done"], keeps_tie_order=keeps_tie_order) == expected


@pytest.mark.parametrize("traces", [["ABCD"], ["ABCD", "ABDC"]])
def test_trim_events_keeps_steps_of_single_day_process(traces):
    events = read_single_day_traces(traces * 30)
    assert detect_open_cases(events, ()).trim_events(events).fingerprint == events.fingerprint


def test_trim_events_keeps_source_rows_of_sorted_ties():
    events = read_single_day_traces([["Done", "In Progress", "New"]])
    trimmed = detect_open_cases(events, ["Done"]).trim_events(events)
    assert (trimmed.activity.text().tolist(), trimmed.source_row.tolist()) == (CLOSED_TRACE, [2, 1, 0])


def test_trim_events_keeps_lifecycle_of_end_activity():
    table = build_trace_table([["A", "Close", "Close", "Close"]]).assign(
        lifecycle=["complete", "start", "complete", "start"]
    )
    events = replace(SCHEMA, roles={"lifecycle": "lifecycle"}).read_events(table)
    assert detect_open_cases(events, ["Close"]).trim_events(events).source_row.tolist() == [0, 1, 2]


@settings(max_examples=40, derandomize=True, deadline=None)
@given(strategies.lists(strategies.lists(strategies.sampled_from(REOPENED_TRACE), min_size=1), min_size=1))
def test_trim_events_equals_state_machine(traces):
    expected_rows, expected_open, row = [], set(), 0
    for index, trace in enumerate(traces):
        is_open = True
        for activity in trace:
            if is_open or activity in ("New", "In Progress"):
                expected_rows.append(row)
                is_open = activity != "Done"
            row += 1
        expected_open |= {f"c{index}"} if is_open else set()
    events = read_traces(traces)
    status = detect_open_cases(events, ["Done"], keeps_tie_order=True)
    assert sorted(status.trim_events(events).source_row) == expected_rows
    assert set(events.ids[status.is_open]) == expected_open


def test_label_remaining_time_stops_at_next_end_status():
    log = open_log(build_trace_table([[*REOPENED_TRACE, "Survey"]]), api.Reading(end_activity="Done"))
    label = label_remaining_time(log.events)
    assert label.defined.tolist() == [True, True, False, True, False]
    assert (label.values[label.defined] / UNITS["hours"]).tolist() == [2, 1, 1]


def test_live_tests_no_case_between_its_end_and_its_reopening():
    table = build_trace_table([["New", "Done", "In Progress", "Done"]] * 80)
    table["timestamp"] += pd.to_timedelta(np.tile([0, 3, 10, 12], 80), unit="D")
    problem = build_problem(table, "remaining-time", "live")
    states = {name for split in problem.splits for name in problem.events.activity[split.test].text()}
    assert states == {"New", "In Progress"}


@pytest.fixture(scope="module")
def ticket_model():
    return api.fit(build_trace_table(TICKET_TRACES), "next-activity", "markov")


def test_predict_request_agrees_with_worklist_on_new_activities(ticket_model):
    traces = [[*CLOSED_TRACE, "Note added"], [*CLOSED_TRACE, "Reopened"], ["New", "Cancelled"]]
    table = build_trace_table(traces)
    response = ServedModel(ticket_model._predictor).predict(table)
    assert response["case"][response["warning"] != ""].tolist() == ["c0", "c2"]
    assert ticket_model.predict(table)["case"].tolist() == ["c1"]


def test_predict_notes_why_idle_case_is_open(ticket_model):
    worklist = ticket_model.predict(build_trace_table([["New"], *[CLOSED_TRACE] * 60]))
    assert worklist[["case", "note"]].to_numpy().tolist() == [["c0", "stuck; open until an end status"]]


def test_find_open_cases_uses_last_event_for_model_without_rules(ticket_model):
    metadata = ticket_model._predictor.metadata
    summary = replace(metadata.training_summary, explicit_end_activities=["Done"], status_rules=None)
    table = build_trace_table([[*CLOSED_TRACE, "Comment"], CLOSED_TRACE])
    cases = find_open_cases(replace(metadata, training_summary=summary), table)
    assert cases.is_open.tolist() == [True, False]


@pytest.mark.parametrize("end_activity", [(), "Done"])
@pytest.mark.parametrize(
    ("name", "open_count"), [("comments_after_done", 25), ("same_day_ties", 25), ("idle_open_cases", 125)]
)
def test_open_log_counts_open_cases_of_sample_export(name, open_count, end_activity):
    path = get_sample_file("failing/tickets", f"{name}.csv")
    status = open_log(path, api.Reading(end_activity=end_activity)).case_status
    assert (status.is_open.sum(), status.end_activities) == (open_count, ["Done"])


def test_open_log_keeps_open_cases_of_github_card(monkeypatch):
    path = get_sample_file("tickets", "github-secp256k1/timeline.csv")
    monkeypatch.setenv("PPM_ZOO_DATA", str(path.parents[1]))
    # 199 cases were never closed, and four were reopened.
    assert open_log("github-secp256k1").case_status.is_open.sum() == 203


def test_open_log_steps_after_payment_leave_cases_completed():
    """In this complete log, 7% of the cases end with a trip that follows their payment."""
    log = open_log(get_data_file("InternationalDeclarations.xes.gz"))
    assert log.case_status.is_open.mean() < 0.01
