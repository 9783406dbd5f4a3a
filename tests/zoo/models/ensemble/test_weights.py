"""Ensemble selection, averaging and cross-fitting."""

import numpy as np
import pytest

from zoo.inference.heads.regression import RegressionHead
from zoo.model import Examples, Kind, Labels, Target
from zoo.models.ensemble.weights import average_outputs, compute_cross_fitted_outputs, select_ensemble_weights


def build_regression_labels(values):
    samples, target = Examples(np.arange(len(values)), values, np.ones(len(values))), Target("", Kind.NUMBER)
    return Labels(target, samples, samples, None, RegressionHead(target=target))


def test_select_ensemble_weights_favors_most_accurate_member():
    rng = np.random.default_rng(0)
    y_true = rng.normal(size=500)
    outputs = [y_true + rng.normal(0, std, 500) for std in (0.1, 1, 5)]
    labels = build_regression_labels(y_true)
    weights = select_ensemble_weights(outputs, labels, np.array([1, 1, 0]), np.ones(500, dtype=bool))
    assert weights[0] > 0.9
    assert weights[2] == 0


def test_select_ensemble_weights_discounts_initial_weights_with_many_samples():
    def compute_worse_member_weight(row_count):
        outputs, sample_mask = [np.zeros(row_count), np.ones(row_count)], np.ones(row_count, dtype=bool)
        labels = build_regression_labels(np.zeros(row_count))
        return select_ensemble_weights(outputs, labels, np.array([5, 5]), sample_mask)[1]

    assert compute_worse_member_weight(20_000) < 0.1 < compute_worse_member_weight(500)


def test_average_outputs_with_offset_is_between_minimum_and_arithmetic_mean():
    rng = np.random.default_rng(0)
    outputs, weights = rng.exponential(5, (3, 200)) * (rng.random((3, 200)) > 0.2), [0.5, 0.3, 0.2]
    geometric_mean = average_outputs(outputs, weights, geometric_offset=0.01)
    assert (geometric_mean >= outputs.min(axis=0) - 1e-9).all()
    assert (geometric_mean <= average_outputs(outputs, weights) + 1e-9).all()


def test_average_outputs_with_small_offset_equals_geometric_mean():
    outputs = [np.ones(1), np.full(1, 100.0)]
    assert average_outputs(outputs, [0.5, 0.5], geometric_offset=1e-6) == pytest.approx(10, rel=1e-4)


def test_compute_cross_fitted_outputs_ignores_labels_of_predicted_fold():
    outputs, sequence_ids, y_true = [np.zeros(10), np.ones(10)], np.arange(10), np.linspace(0.1, 0.9, 10)
    original, perturbed = (
        compute_cross_fitted_outputs(outputs, build_regression_labels(values), np.ones(2), sequence_ids)
        for values in (y_true, np.where(sequence_ids % 5 == 0, 9, y_true))
    )
    assert (perturbed[[0, 5]] == original[[0, 5]]).all()
    # The perturbed labels must change the weights of the other folds, or the check above is vacuous.
    assert (perturbed != original).any()
