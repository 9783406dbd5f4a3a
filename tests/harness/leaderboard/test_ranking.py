import numpy as np
import pytest

from harness.leaderboard.published import load_published_scores
from tests.harness.leaderboard.rankings import ROW_COUNT, build_records, rank_records, simulate_ranking


@pytest.fixture(scope="module")
def ranking():
    return simulate_ranking({"worst": 0.6, "best": 0.8, "second": 0.79})


def test_get_mark_best_and_tied(ranking):
    marks = [(results.model, ranking.get_mark(results.model)) for results in ranking.model_results]
    assert marks == [("best", "best"), ("second", "tied"), ("worst", "")]


def test_build_ranking_interval_contains_true_difference(ranking):
    difference = ranking.differences["worst"]
    assert difference.low < -0.2 < difference.high < -0.15


def test_build_ranking_selects_by_validation_score():
    ranking = simulate_ranking({"a": 0.9, "b": 0.6}, validation_scores={"a": 0.5, "b": 0.6})
    assert (ranking.model_results[0].model, ranking.selected_model) == ("a", "b")


@pytest.fixture(scope="module")
def weighted_ranking():
    """A ranking whose model misclassifies two rare classes, one of which has weight 6."""
    frequent_classes = [f"frequent {row % 12}" for row in range(ROW_COUNT - 50)]
    y_true = np.array(frequent_classes + ["rare"] * 30 + ["rarer"] * 20)
    y_pred = np.select([y_true == "rare", y_true == "rarer"], ["rarer", "frequent 0"], y_true)
    columns = {"truth": y_true, "weight": np.where(y_true == "rarer", 6.0, 1.0)}
    model_columns, baseline_columns = columns | {"prediction": y_pred}, columns | {"prediction": "frequent 0"}
    return rank_records(*build_records("accuracy", model_columns, baseline_columns))


def test_diagnostics_misclassifications_are_sorted_by_weight(weighted_ranking):
    errors = weighted_ranking.selected_diagnostics.classification.top_misclassifications
    assert errors == [("rarer", "frequent 0", 20, 0.8), ("rare", "rarer", 30, 0.2)]


def test_diagnostics_accuracy_matches_weighted_score(weighted_ranking):
    diagnostics = weighted_ranking.selected_diagnostics
    assert diagnostics.is_weighted
    assert diagnostics.classification.accuracy == pytest.approx(
        weighted_ranking.model_results[0].primary_score
    )


def test_diagnostics_confusion_matrix_counts_rare_classes(weighted_ranking):
    matrix = weighted_ranking.selected_diagnostics.classification.confusion_matrix
    assert (matrix.loc["rare", "rarer"], matrix.loc["rarer", "frequent 0"]) == (30, 20)


def test_load_published_scores_rounding_follows_longest_value():
    scores = load_published_scores("cv5")["env-permit", "next-activity"]
    accuracies = {score.approach: score for score in scores if score.metric == "accuracy"}
    assert (accuracies["SNAP-B"].mean, accuracies["SNAP-B"].rounding_error) == (0.88, 0.0005)
    assert accuracies["TACO"].rounding_error == pytest.approx(0.00005)
