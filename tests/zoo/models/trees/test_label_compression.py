"""Tests of per-activity label compression."""

import numpy as np
import pandas as pd
from hypothesis import given, strategies

from zoo.model import Examples
from zoo.models.trees.label_compression import LabelCompressor

ACTIVITY_COUNT, ROW_COUNT = 12, 500
SEEDS, CLASS_COUNTS = strategies.integers(0, 1000), strategies.integers(1, 60)


def fit_random_compressor(seed, class_count):
    """Return a compressor, and its activity codes and labels. Each activity has up to three labels."""
    rng = np.random.default_rng(seed)
    activities = rng.integers(ACTIVITY_COUNT, size=ROW_COUNT)
    labels = np.unique((activities * 5 + rng.integers(3, size=ROW_COUNT)) % class_count, return_inverse=True)[
        1
    ]
    examples = Examples(np.arange(ROW_COUNT), labels, np.ones(ROW_COUNT))
    return LabelCompressor.fit(activities, ACTIVITY_COUNT, examples, labels.max() + 1), activities, labels


@given(SEEDS, CLASS_COUNTS)
def test_fit_needs_at_most_four_slots_for_three_successors(seed, class_count):
    compressor, _, _ = fit_random_compressor(seed, class_count)
    assert compressor.slot_count <= 4


@given(SEEDS, CLASS_COUNTS)
def test_encode_labels_gives_distinct_slots_to_frequent_successors(seed, class_count):
    compressor, activities, labels = fit_random_compressor(seed, class_count)
    for code in range(ACTIVITY_COUNT):
        successors = np.unique(labels[activities == code])
        slots = compressor.encode_labels(np.full(len(successors), code), successors)
        assert len(set(slots)) == len(successors)


@given(SEEDS, CLASS_COUNTS)
def test_decode_probabilities_recovers_smoothed_prior(seed, class_count):
    compressor, activities, labels = fit_random_compressor(seed, class_count)
    codes = np.arange(ACTIVITY_COUNT)
    smoothed_counts = pd.crosstab(activities, labels).to_numpy() + np.bincount(labels) / ROW_COUNT
    expected = smoothed_counts / smoothed_counts.sum(axis=1, keepdims=True)
    actual = compressor.decode_probabilities(codes, compressor.compute_priors(codes))
    np.testing.assert_allclose(actual, expected, atol=1e-9)


def test_fit_stores_only_observed_pairs():
    activities = np.arange(1000)
    examples = Examples(activities, np.roll(activities, 1), np.ones(1000))
    compressor = LabelCompressor.fit(activities, 1000, examples, 1000)
    assert sum(array.size for array in vars(compressor).values()) < 10_000
