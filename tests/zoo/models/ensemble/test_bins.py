"""Discretization of regression targets, and clipping to central quantiles."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from zoo.model import Examples, Kind, Labels, Target
from zoo.models.baseline import compute_best_constant
from zoo.models.ensemble.bins import QuantileClipper, discretize_labels

DURATION_LISTS = st.lists(st.floats(0, 1e6) | st.sampled_from([0, 1, 30]), min_size=1, max_size=200)


def build_duration_labels(values):
    samples = Examples(np.arange(len(values)), np.array(values, dtype=float), np.ones(len(values)))
    return Labels(Target("duration", Kind.NUMBER), samples, samples, None, None)


@given(DURATION_LISTS)
def test_discretize_labels_preserves_order(values):
    clipper, binned = discretize_labels(build_duration_labels(sorted(values)))
    assert (np.diff(binned.train.values) >= 0).all()
    assert (np.diff(np.ravel(clipper.values)) >= 0).all()


@given(DURATION_LISTS)
def test_discretize_labels_creates_no_empty_bin(values):
    clipper, binned = discretize_labels(build_duration_labels(values))
    assert set(binned.train.values) == set(range(len(clipper.values)))


@given(DURATION_LISTS)
def test_discretize_labels_uses_same_bins_for_validation(values):
    _, binned = discretize_labels(build_duration_labels(values))
    assert (binned.valid.values == binned.train.values).all()


def test_binned_loss_is_one_for_best_constant():
    _, binned = discretize_labels(build_duration_labels(np.arange(320)))
    assert binned.loss(
        np.tile(compute_best_constant(binned.target, binned.train), (320, 1))
    ) == pytest.approx(1)


def test_binned_loss_increases_with_distance_from_true_bin():
    _, binned = discretize_labels(build_duration_labels(np.arange(320)))
    bin_count, true_bins = len(binned.target.classes), binned.valid.values
    losses = [
        binned.loss(np.eye(bin_count)[(true_bins + offset).clip(max=bin_count - 1)]) for offset in (0, 1, 5)
    ]
    assert 0 == losses[0] < losses[1] < losses[2]


def test_clip_predictions_moves_value_to_more_probable_mode():
    clipper, _ = discretize_labels(build_duration_labels([0] * 50 + [30] * 50))
    probabilities = np.array([[0.7, 0.3], [0.3, 0.7], [0.5, 0.5]])
    assert clipper.clip_predictions(np.full(3, 12.0), probabilities) == pytest.approx([0, 30, 12])


def test_clip_predictions_is_continuous_in_probabilities():
    clipper, probabilities = QuantileClipper([[0.0] * 4, [30.0] * 4]), np.linspace(0, 1, 10_001)
    clipped = clipper.clip_predictions(np.zeros(10_001), np.column_stack([1 - probabilities, probabilities]))
    assert (clipped.min(), clipped.max()) == pytest.approx((0, 30))
    assert np.abs(np.diff(clipped)).max() < 0.1


@pytest.mark.parametrize(
    ("predictions", "expects_clipper"), [(np.arange(320.0), False), (np.zeros(320), True)]
)
def test_select_half_width_returns_clipper_only_if_bins_are_more_accurate(predictions, expects_clipper):
    labels = build_duration_labels(np.arange(320))
    clipper, binned = discretize_labels(labels)
    one_hot = np.eye(len(clipper.values))[binned.valid.values]
    assert (clipper.select_half_width(predictions, one_hot, labels.valid) is not None) == expects_clipper
