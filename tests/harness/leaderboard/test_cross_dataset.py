import pytest

from harness.leaderboard.cross_dataset import CrossDatasetComparison, compare_across_datasets
from harness.reporting.formatting import format_skill_reference
from tests.harness.leaderboard.rankings import simulate_ranking


@pytest.fixture(scope="module")
def rankings():
    accuracies = {"a": 0.8, "b": 0.8, "c": 0.6}
    return [simulate_ranking(accuracies, f"log{score}", naive_score=score) for score in (0.2, 0.6)]


def test_compare_across_datasets_counts_family_once():
    family = [simulate_ranking({"a": 0.8, "b": 0.6}, f"log{index}", "family") for index in range(3)]
    comparison = compare_across_datasets([*family, simulate_ranking({"a": 0.6, "b": 0.8})])
    assert (comparison.dataset_count, comparison.mean_ranks) == (2, {"a": 1.5, "b": 1.5})


def test_compare_across_datasets_skill_is_relative_to_best_naive_rule(rankings):
    error = 1 - rankings[0].find_model_results("a").primary_score
    expected = [1 - error / (0.8 * 0.4) ** 0.5, 1 - error / 0.4, 1 - error / 0.8]
    assert compare_across_datasets(rankings).skill_scores["a"] == pytest.approx(expected)


def test_compare_across_datasets_counts_tie_as_half_win(rankings):
    win_rates = compare_across_datasets(rankings).win_rates
    assert {model: rate.value for model, rate in win_rates.items()} == {"a": 0.75, "b": 0.75, "c": 0}


def test_compare_across_datasets_skill_falls_back_to_baseline():
    comparison = compare_across_datasets(
        [simulate_ranking({"a": 0.8, "baseline": 0.6}, name) for name in "xy"]
    )
    assert format_skill_reference(comparison) == "the baseline"
    assert comparison.skill_scores["baseline"].value == 0
    assert comparison.skill_scores["a"].value == pytest.approx(0.5, abs=0.03)


def test_compare_across_datasets_has_no_skill_without_reference():
    comparison = compare_across_datasets([simulate_ranking({"a": 0.8, "b": 0.6}, name) for name in "xy"])
    assert not comparison.skill_scores


@pytest.mark.parametrize(("friedman_p_value", "expected"), [(0.001, ["ab", "bc"]), (0.3, ["abcd"])])
def test_find_cliques_groups_models_without_significant_difference(friedman_p_value, expected):
    ties = [{"a", "b"}, {"b", "c"}]
    p_values = {
        (first, second): 0.5 if {first, second} in ties else 0.01 for first in "abcd" for second in "abcd"
    }
    mean_ranks = {"a": 1.0, "b": 2.0, "c": 3.0, "d": 4.0}
    cliques = CrossDatasetComparison(12, mean_ranks, friedman_p_value, p_values).find_cliques()
    assert cliques == list(map(list, expected))
