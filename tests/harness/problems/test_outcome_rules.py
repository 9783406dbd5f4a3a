"""The outcome rules `within` and `among`, the case filters, and the protocol `outcome-holdout`."""

import numpy as np
import pandas as pd
import pytest

from harness.benchmark.plans import build_plans
from harness.benchmark.suites import read_suite
from harness.leaderboard.published import load_published_scores
from harness.logs.log import open_log
from harness.logs.read_options import Reading
from harness.logs.simulators.traces import build_trace_table
from harness.problems.problem import Problem
from harness.problems.tasks.task import UnsuitableError, find_task
from harness.reporting.formatting import format_task_question
from tests.support import build_problem, open_public_log, simulate_order_table, truncate_log
from zoo.errors import UserError
from zoo.inference.heads.base import Prefixes
from zoo.inference.heads.binary import BINARY_CLASSES, OutcomeHead
from zoo.model import Kind, Target

TASK = "outcome:occurs=Rework"


@pytest.fixture(scope="module")
def log():
    """Events are one hour apart, except that c1 waits three hours for its first X1."""
    table = build_trace_table([["A", "X1", "X2", "B"], ["A", "X1", "X1", "B"], ["A", "C"], ["A", "X2", "C"]])
    table.loc[5:7, "timestamp"] += pd.Timedelta(hours=2)
    return open_log(table, Reading(end_activity=("none",)))


@pytest.fixture(scope="module")
def order_log():
    return open_log(simulate_order_table(100))


def format_labels(log, rule):
    """Format each case's rows as `y` or `n`, or as `-` if the row is decided or its case is filtered out."""
    label = find_task(f"outcome:{rule}").compute_label(log.events, log)
    symbols = np.where(label.undecided, np.where(label.values.equals("yes"), "y", "n"), "-")
    return " ".join(map("".join, np.split(symbols, log.events.first_rows[1:])))


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("occurs=X1,within=1 hour", "y--- n--- nn nnn"),
        ("occurs=X1,within=3 hours", "y--- y--- nn nnn"),
        ("occurs=X*", "y--- y--- nn y--"),
        ("ends=X2,among=X*", "yyyy nnnn nn yyy"),
        ("ends=X2,among=X*,if_ends=X1|X2", "yyyy nnnn -- yyy"),
        ("occurs=X2,if_occurs=X1", "yy-- nnnn -- ---"),
        ("occurs=X2,unless_occurs=X1", "---- ---- nn y--"),
        ("occurs=X2,unless_ends=B,if_occurs=X*", "---- ---- -- y--"),
    ],
)
def test_label_outcome_applies_rule_and_filters(log, rule, expected):
    assert format_labels(log, rule) == expected


@pytest.mark.parametrize(
    ("rule", "error", "message"),
    [
        ("ends=B,within=3", UserError, "exactly one rule"),
        ("if_occurs=B", UserError, "exactly one rule"),
        ("occurs=B,among=X*", UserError, "requires one of ends="),
        ("ends=B,among=X*", UserError, "ends=B is not in among"),
        ("occurs=B,if_occurs=Z*", UserError, "Z"),
        ("occurs=B,within=soon", UserError, "within must be a duration"),
        ("occurs=B,unless_occurs=A", UnsuitableError, "no case passes"),
    ],
)
def test_label_outcome_rejects_invalid_parameters(log, rule, error, message):
    with pytest.raises(error, match=message):
        format_labels(log, rule)


def test_predict_positive_proba_is_certain_after_first_occurrence(log):
    target, rule = Target("outcome", Kind.CLASS, BINARY_CLASSES), {"occurs": "X1", "within": "1 hour"}
    head = OutcomeHead(target=target, rule=rule, unit="days")
    risks = head.predict_positive_proba(Prefixes.from_last_rows(log.events), np.full((4, 2), 0.5))
    assert risks.tolist() == [1, 0, 0.5, 0.5]


def test_format_task_question_states_filters():
    assert format_task_question("outcome:occurs=A,within=2 days,unless_ends=B") == (
        "Predicting whether 'A' first occurs within 2 days of the previous event, given that its last event "
        "is not 'B'"
    )


def test_outcome_holdout_trains_only_before_first_test_event(order_log):
    problem = build_problem(order_log, TASK, "outcome-holdout")
    split, events = problem.splits[0], problem.events
    assert len(np.unique(events.sequence[split.test])) == 20
    assert events.time[split.visible].max() < events.time[split.test].min()
    assert (events.sequences_with(split.visible) & (events.time > events.time[split.test].min())).any()


def test_outcome_holdout_max_length_limits_all_partitions(order_log):
    problem = build_problem(order_log, "outcome:ends=Reject order", "outcome-holdout:max_length=2")
    split, positions = problem.splits[0], problem.events.position
    assert [positions[mask].max() for mask in (split.train, split.valid, split.test)] == [1, 1, 1]


def test_outcome_holdout_omits_open_cases():
    problem = build_problem(truncate_log(simulate_order_table(150))[0], TASK, "outcome-holdout")
    split, is_open = problem.splits[0], problem.log.case_status.is_open[problem.events.sequence]
    assert is_open.any()
    assert not (is_open & (split.train | split.valid | split.test)).any()


def test_outcome_holdout_rejects_other_task(order_log):
    with pytest.raises(UnsuitableError, match="requires the task outcome"):
        build_problem(order_log, "next-activity", "outcome-holdout")


def test_load_published_scores_covers_outcome_suite():
    plans = build_plans(read_suite("outcome")[1])
    scores = [
        load_published_scores(protocol.name)[plan.name, task.name]
        for plan in plans
        for task, protocol in plan.tasks
    ]
    best_aucs = [max(score.mean for score in row if score.metric == "auc_by_length") for row in scores]
    assert best_aucs == [0.401, 0.869, 0.714, 0.678, 0.566, 0.709, 0.661]


def test_load_published_scores_is_empty_for_other_settings():
    assert not load_published_scores("outcome-holdout:max_length=5")


# For each task: the cases, the positive cases, the test cases and the longest prefix.
EXPECTED_COUNTS = {
    "sepsis": [(782, 111, 157, 29), (782, 107, 157, 13), (782, 671, 157, 22)],
    "bpic12": [(4685, 2243, 937, 40), (4685, 802, 937, 40), (4685, 1640, 937, 40)],
    "traffic-fines": [(129615, 59013, 25923, 10)],
}


@pytest.mark.parametrize("name", EXPECTED_COUNTS)
def test_outcome_suite_has_published_counts(name):
    log, counts = open_public_log(name), []
    (plan,) = (plan for plan in build_plans(read_suite("outcome")[1]) if plan.name == name)
    for task, protocol in plan.tasks:
        problem, first_rows = Problem.from_task(log, task, protocol), log.events.first_rows
        y_true, test = (
            problem.y_true.codes[first_rows][problem.label.undecided[first_rows]],
            problem.splits[0].test,
        )
        counts.append(
            (len(y_true), y_true.sum(), test[first_rows].sum(), log.events.position[test].max() + 1)
        )
    assert counts == EXPECTED_COUNTS[name]
