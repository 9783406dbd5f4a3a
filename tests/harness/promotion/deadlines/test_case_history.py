"""The outcomes of the cases that were open at a past time."""

import numpy as np
import pandas as pd
import pytest

from harness.logs.log import open_log
from harness.logs.read_options import Reading
from harness.problems.tasks.task import find_task
from harness.promotion.backtest import Backtest
from harness.promotion.deadlines.history import CaseHistory
from zoo.inference.deadlines.rules import DeadlineOptions
from zoo.model import Kind

START_TIME = pd.Timestamp("2024-01-01 09:30")
# By case: the day and the activity of each event. The worklist is of day 2, and the log ends on day 10.
TRACES = {
    "ended earlier": [(0, "Open"), (1, "Closed")],
    "on time": [(0, "Open"), (3, "Closed")],
    "late": [(0, "Open"), (7, "Closed")],
    "late and open": [(1, "Open")],
    "paused later": [(0, "Open"), (3, "Waiting"), (6, "Open"), (7, "Closed")],
    "paused and late": [(0, "Open"), (1, "Waiting"), (3, "Open"), (10, "Closed")],
    "paused at end": [(0, "Open"), (4, "Waiting")],
    "escalated": [(0, "Open"), (3, "Escalated"), (4, "Closed")],
    "started later": [(3, "Open"), (4, "Closed")],
}


def build_outcomes(deadline, pause_statuses=()):
    events = [
        (case, activity, START_TIME + pd.Timedelta(days=day), "High" if activity == "Escalated" else None)
        for case, trace in TRACES.items()
        for day, activity in trace
    ]
    table = pd.DataFrame(events, columns=["case", "activity", "timestamp", "priority"])
    log = open_log(table, Reading(end_activity="Closed", keep="priority"))
    as_of = (START_TIME + pd.Timedelta(days=2)).value // 1000
    problem = Backtest.from_cutoff(log, find_task("remaining-time"), Kind.TIME, as_of, None).problem
    history = CaseHistory(problem, log.table, DeadlineOptions(deadline, pause_statuses=pause_statuses))
    prefixes = history.build_prefixes(rows := history.find_open_rows(as_of), as_of)
    outcomes = history.build_outcome_table(rows, prefixes, history.compute_deadlines(prefixes))
    return outcomes.set_index("sequence")


def test_build_outcome_table_counts_open_case_past_deadline_as_late():
    expected = {"on time": 0, "escalated": 0, "late": 1, "late and open": 1}
    expected |= dict.fromkeys(["paused later", "paused and late", "paused at end"], 1)
    assert build_outcomes("5 days")["late"].to_dict() == expected


def test_build_outcome_table_applies_later_pauses():
    outcomes = build_outcomes("5 days", ["Waiting"]).loc[["paused later", "paused and late", "paused at end"]]
    np.testing.assert_array_equal(outcomes["late"], [0, 1, np.nan])
    np.testing.assert_array_equal(outcomes["warning_days"], [np.nan, 5, np.nan])
    assert outcomes["sla_fraction"].tolist() == pytest.approx([0.4, 0.2, 0.4])


def test_build_outcome_table_uses_deadline_known_at_as_of():
    assert build_outcomes("priority:High=1 day,*=5 days").loc["escalated", "late"] == 0


def test_build_outcome_table_marks_deadline_after_log_end():
    is_due = build_outcomes("9.5 days")["is_due"]
    assert is_due.index[~is_due].tolist() == ["late and open"]
