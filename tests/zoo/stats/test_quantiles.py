"""Tests of weighted quantiles."""

import numpy as np
import pytest
from hypothesis import given, strategies

from zoo.stats.quantiles import compute_group_quantiles


@given(strategies.lists(strategies.tuples(*[strategies.integers(1, 4)] * 3), min_size=1))
def test_compute_group_quantiles_matches_median_of_repeated_values(rows):
    groups, values, weights = np.array(rows).T
    groups = np.unique(groups, return_inverse=True)[1]
    masks = [groups == group for group in range(groups.max() + 1)]
    expected = [np.median(np.repeat(values[mask], weights[mask])) for mask in masks]
    assert compute_group_quantiles(groups, values, weights, 0.5).tolist() == pytest.approx(expected)
