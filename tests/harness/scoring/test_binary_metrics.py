"""AUC by prefix length, earliness and temporal stability, against direct computations."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from harness.scoring import metric as metric_module
from harness.scoring.metrics import get_metric
from harness.scoring.predictions import to_metric_inputs


def build_inputs(table):
    risk = table["risk"]
    return to_metric_inputs(table.assign(prediction=(risk > 0.5) * 1, probability=np.maximum(risk, 1 - risk)))


def simulate_predictions(seed, case_count=30):
    """Simulate shuffled predictions with tied risks, and long prefixes that have a single class."""
    rng = np.random.default_rng(seed)
    lengths, y_true = rng.geometric(0.4, case_count), rng.integers(2, size=case_count)
    rows = [
        (f"c{case}", position + 1, y_true[case], rng.integers(8 + 13 * y_true[case]) / 20)
        for case in range(case_count)
        for position in range(lengths[case])
    ]
    table = pd.DataFrame(rows, columns=["sequence", "position", "truth", "risk"])
    return table.assign(weight=1.0).sample(frac=1, random_state=seed)


def compute_expected_auc_by_length(table):
    groups = [group for _, group in table[table["weight"] > 0].groupby("position")]
    aucs = [
        roc_auc_score(group["truth"], group["risk"], sample_weight=group["weight"])
        if group["truth"].nunique() == 2
        else 0
        for group in groups
    ]
    return np.average(aucs, weights=[group["weight"].sum() for group in groups])


@pytest.mark.parametrize("seed", range(5))
def test_auc_by_length_matches_weighted_mean_of_sklearn_aucs(seed):
    table = simulate_predictions(seed)
    score = get_metric("auc_by_length").compute_score(build_inputs(table))
    assert score == pytest.approx(compute_expected_auc_by_length(table))


def test_score_resamples_matches_reweighted_rows_in_batches(monkeypatch):
    monkeypatch.setattr(metric_module, "_MAX_BATCH_VALUES", 100)
    table, counts = simulate_predictions(0), np.random.default_rng(0).integers(3, size=(4, 30))
    inputs = build_inputs(table)
    expected = [
        compute_expected_auc_by_length(table.assign(weight=row[inputs["sequence"]])) for row in counts
    ]
    scores = get_metric("auc_by_length").score_resamples(inputs, inputs["sequence"], counts)
    assert scores == pytest.approx(expected)


def test_auc_by_length_is_nan_for_single_class():
    inputs = build_inputs(simulate_predictions(0).assign(truth=1))
    assert np.isnan(get_metric("auc_by_length").compute_score(inputs))


def build_length_table(aucs, class_size=10):
    """Build predictions whose AUC at prefix length i + 1 is `aucs[i]`, a multiple of 1 / `class_size`."""
    rows = [
        (f"c{truth}-{index}", length, truth, (0.9 if index < auc * class_size else 0.1) if truth else 0.4)
        for length, auc in enumerate(aucs, 1)
        for truth in (0, 1)
        for index in range(class_size)
    ]
    return pd.DataFrame(rows, columns=["sequence", "position", "truth", "risk"])


@pytest.mark.parametrize(
    ("name", "expected"), [("earliness_70", 2), ("earliness", 4), ("earliness_90", np.nan)]
)
def test_earliness_is_first_length_that_reaches_threshold(name, expected):
    inputs = build_inputs(build_length_table([0.5, 0.7, 0.6, 0.8, 0.5, 0.8]))
    assert get_metric(name).compute_score(inputs) == pytest.approx(expected, nan_ok=True)


def test_earliness_ignores_length_with_few_rows():
    assert np.isnan(get_metric("earliness").compute_score(build_inputs(build_length_table([1.0], 4))))


@pytest.mark.parametrize("seed", range(5))
def test_temporal_stability_matches_mean_over_cases(seed):
    table = simulate_predictions(seed)
    risks = table.sort_values("position").groupby("sequence")["risk"]
    expected = 1 - risks.agg(lambda risk: risk.diff().abs().mean()).mean()
    assert get_metric("temporal_stability").compute_score(build_inputs(table)) == pytest.approx(expected)


def test_temporal_stability_follows_case_across_cutoffs():
    table = pd.DataFrame(
        {"sequence": "c", "position": 2, "truth": 1, "risk": [0.2, 0.5, 0.4], "fold": range(3)}
    )
    assert get_metric("temporal_stability").score_folds(build_inputs(table)) == pytest.approx([0.8] * 3)
