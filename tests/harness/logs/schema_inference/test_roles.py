"""Detection of the case, activity, timestamp and lifecycle columns."""

import pandas as pd
import pytest

from harness.logs.log import open_log
from harness.logs.read_options import Reading
from harness.logs.simulators.traces import build_trace_table
from tests.support import simulate_order_table
from zoo.errors import UserError


@pytest.mark.parametrize("sort_column", ["case", "timestamp"])
def test_find_required_columns_infers_roles_from_values(sort_column):
    table = simulate_order_table(200).sort_values(sort_column, kind="stable")
    table["c0"] = table.groupby("case", observed=True)["timestamp"].transform("min")
    log = open_log(table.rename(columns={"case": "c1", "activity": "c2", "timestamp": "c3"}))
    assert log.schema.required_columns == ["c1", "c2", "c3"]
    assert "--case c1 --activity c2 --timestamp c3" in log.diagnostics.warnings[0]


def test_find_required_columns_lists_candidates_for_ambiguous_roles():
    table = build_trace_table(["ABC"] * 4).rename(columns={"activity": "Was ist", "timestamp": "Wann"})
    with pytest.raises(UserError, match=r"could be 'Was ist', 'Wo'.*Set --activity and --timestamp") as error:
        open_log(table.assign(Wo=list("xyzyzx") * 2, Bis=table["Wann"]))
    assert "ppm-zoo inspect" not in str(error.value)


@pytest.mark.parametrize("names", [("issue_id", "author_id"), ("c1", "c2")])
def test_find_required_columns_rejects_contiguous_author_as_case(names):
    table = simulate_order_table(200).sort_values("timestamp")[["case", "activity", "timestamp"]]
    table[names[1]] = [f"u{index // 20}" for index in range(len(table))]
    assert open_log(table.rename(columns={"case": names[0]})).schema.case == names[0]


@pytest.mark.parametrize("column", ["issue_priority", "old_status"])
def test_find_required_columns_rejects_non_activity_column(column):
    table = build_trace_table(["ABC"] * 4).rename(columns={"activity": column})
    with pytest.raises(UserError, match="No activity column"):
        open_log(table, Reading(table_layout="events"))


@pytest.mark.parametrize(("gateway_name", "expected"), [("B", "ACT_NAME_"), (None, "ACT_ID_")])
def test_find_required_columns_selects_engine_activity(gateway_name, expected):
    table = build_trace_table(["abc"] * 4).rename(columns={"case": "PROC_INST_ID_", "activity": "ACT_ID_"})
    table = table.assign(ACT_NAME_=["A", gateway_name, "C"] * 4, ACT_TYPE_=["task", "task", "end"] * 4)
    assert open_log(table).schema.required_columns[:2] == ["PROC_INST_ID_", expected]


def test_find_required_columns_skips_case_constant_end_date():
    table = simulate_order_table(30).rename(columns={"timestamp": "Date"})
    table["End Date"] = table.groupby("case", observed=True)["Date"].transform("max")
    log = open_log(table)
    assert (log.schema.timestamp, list(log.excluded)) == ("Date", ["End Date"])


def test_open_log_uses_column_and_date_format_options(tmp_path):
    (tmp_path / "log.csv").write_text("Nr,Was,Wann,Wer\n1,A,03/04/2024,Ann\n")
    options = Reading(case="nr", activity="Was", timestamp="Wann", resource="Wer", date_format="month-first")
    events = open_log(tmp_path / "log.csv", options).events
    assert pd.Timestamp(events.time[0], unit="us") == pd.Timestamp("2024-03-04")
    assert events.roles["resource"].text().tolist() == ["Ann"]


def test_infer_lifecycle_column_detects_transitions_by_value():
    transitions = ["start", "complete", "START", "complete", "start", "Complete"]
    log = open_log(build_trace_table(["AA"] * 3).assign(x=transitions))
    assert log.events.activity.names.tolist() == ["A+complete", "A+start"]


def read_activities(transitions, options=None):
    table = build_trace_table(["AAA"]).assign(**{"lifecycle:transition": transitions})
    return open_log(table, options).events.activity.text().tolist()


def test_open_log_appends_varying_lifecycle_to_activity():
    assert read_activities(["start", "complete", None]) == ["A+start", "A+complete", "A"]


@pytest.mark.parametrize("transitions", ["complete", ["complete", "COMPLETE", "complete"]])
def test_open_log_ignores_constant_lifecycle(transitions):
    assert read_activities(transitions) == ["A"] * 3


def test_open_log_ignores_lifecycle_when_option_is_none():
    assert read_activities(["start", "complete", None], Reading(lifecycle="none")) == ["A"] * 3
