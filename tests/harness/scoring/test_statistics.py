import numpy as np
import pytest

from harness.scoring import resampling, statistics
from harness.scoring.comparison import compute_wilcoxon_p_value
from harness.scoring.metrics import get_metric

CASE_HASHES = np.repeat(resampling.hash_ids([f"case {index}" for index in range(200)]), 10)


def test_adjust_holm_matches_known_values():
    adjusted = statistics.adjust_holm(np.array([0.04, 0.01, 0.03, 0.5]))
    assert adjusted.tolist() == pytest.approx([0.09, 0.04, 0.09, 0.5])


def test_compute_wilcoxon_p_value_minimum_for_five_pairs():
    assert compute_wilcoxon_p_value(np.arange(1.0, 6), np.arange(1.0, 6) * 2) == 0.0625


def test_compute_wilcoxon_p_value_equal_scores():
    assert compute_wilcoxon_p_value(np.arange(1.0, 6), np.arange(1.0, 6)) == 1


@pytest.mark.parametrize("model_count", [2, 3, 7])
def test_compute_min_dataset_count_is_significance_threshold(model_count):
    def compute_min_p_value(dataset_count):
        scores = {str(index): index * np.arange(1.0, dataset_count + 1) for index in range(model_count)}
        return min(statistics.compute_pairwise_p_values(scores).values())

    min_count = statistics.compute_min_dataset_count(model_count)
    assert compute_min_p_value(min_count) < 0.05 <= compute_min_p_value(min_count - 1)


def simulate_correlated_inputs(rng, accuracy):
    """Simulate metric inputs for 200 cases of 10 rows, in which all rows of a case are equally correct."""
    is_correct = np.repeat(rng.random(200) < accuracy, 10)
    return {"truth": np.ones(2000, int), "prediction": is_correct.astype(int), "fold": np.zeros(2000, int)}


def estimate_rejection_rate(accuracies, repeat_count):
    """Estimate how often the Wilcoxon test on blocks separates two models with the given `accuracies`."""
    rng, metric, p_values = np.random.default_rng(0), get_metric("accuracy"), []
    for _ in range(repeat_count):
        samples = [simulate_correlated_inputs(rng, accuracy) for accuracy in accuracies]
        block_scores = [resampling.compute_block_scores(metric, inputs, CASE_HASHES) for inputs in samples]
        p_values.append(compute_wilcoxon_p_value(*block_scores))
    return np.mean(np.array(p_values) < 0.05)


def test_compute_block_scores_controls_false_positives_with_correlated_rows():
    assert estimate_rejection_rate((0.7, 0.7), 300) < 0.075


def test_compute_block_scores_has_power_with_correlated_rows():
    assert estimate_rejection_rate((0.7, 0.5), 50) > 0.85


def test_compute_bootstrap_scores_resamples_cases():
    inputs = simulate_correlated_inputs(np.random.default_rng(0), 0.5)
    scores = resampling.compute_bootstrap_scores(get_metric("accuracy"), inputs, CASE_HASHES)
    assert scores.std() == pytest.approx(0.5 / 200**0.5, rel=0.1)
