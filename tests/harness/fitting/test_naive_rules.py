"""Predictions and scores of the naive rules."""

import numpy as np
import pytest

from harness.fitting.naive_rules import predict_naive_rules
from harness.fitting.results import compute_naive_rule_scores, create_unscored_result, score_predictions
from harness.logs.simulators.supply import simulate_supply
from harness.logs.simulators.traces import build_trace_table
from harness.scoring.model_results import ModelResults
from harness.scoring.results import NaiveRule
from harness.scoring.selection import compare_with_best_naive_rule
from tests.support import build_problem, simulate_order_table


def compute_mean_rule_scores(problem):
    return {rule.kind: np.mean(rule.fold_scores) for rule in compute_naive_rule_scores(problem)}


def test_compute_naive_rule_scores_gives_exact_accuracies():
    scores = compute_mean_rule_scores(build_problem(build_trace_table(["AAAAB"] * 40)))
    expected = {NaiveRule.MAJORITY_CLASS: 0.6, NaiveRule.PERSISTENCE: 0.6, NaiveRule.ACTIVITY_LOOKUP: 0.8}
    assert scores == pytest.approx(expected)


def test_compute_naive_rule_scores_gives_exact_errors_for_constant_duration():
    problem = build_problem(build_trace_table(["ABC"] * 40), "next-time")
    expected = {NaiveRule.MEDIAN: 0, NaiveRule.PERSISTENCE: 0, NaiveRule.ACTIVITY_LOOKUP: 0}
    assert compute_mean_rule_scores(problem) == pytest.approx(expected | {NaiveRule.ZERO: problem.y_true[0]})


@pytest.mark.parametrize(
    ("task", "protocol"),
    [("suffix", "temporal"), ("outcome:occurs=Rework", "cv5"), ("remaining-time", "live")],
)
def test_compute_naive_rule_scores_is_finite_for_each_output_type(task, protocol):
    scores = compute_mean_rule_scores(build_problem(simulate_order_table(300), task, protocol))
    assert NaiveRule.ACTIVITY_LOOKUP in scores
    assert np.isfinite(list(scores.values())).all()


def test_predict_naive_rules_persistence_is_current_participant():
    problem = build_problem(simulate_supply(40), "NE-NPaA", "collab-cv5")
    table = predict_naive_rules(problem)[NaiveRule.PERSISTENCE].query("fold == 0")
    expected = problem.events.roles["participant"].text()[problem.splits[0].test]
    assert table["prediction"].tolist() == expected.tolist()


def test_compare_with_best_naive_rule_is_loss_when_only_majority_class_is_worse():
    problem = build_problem(build_trace_table(["ABCD"] * 200))
    table = predict_naive_rules(problem)[NaiveRule.ACTIVITY_LOOKUP]
    degraded_table = table.assign(prediction=table["prediction"].where(table["position"] > 1, "D"))
    result = score_predictions(create_unscored_result(problem, "degraded", 0, ""), problem, degraded_table)
    comparison = compare_with_best_naive_rule(ModelResults([result]))
    majority_accuracy = compute_mean_rule_scores(problem)[NaiveRule.MAJORITY_CLASS]
    assert result.compute_mean_scores()["accuracy"] > 2 * majority_accuracy
    assert (comparison.naive_rule.kind, comparison.outcome) == (NaiveRule.ACTIVITY_LOOKUP, "loss")
