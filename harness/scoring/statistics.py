"""Multiple-comparison tests and bootstrap intervals for comparing models across datasets."""

from collections.abc import Mapping
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy import stats

from harness.scoring.comparison import ALPHA, compute_wilcoxon_p_value
from harness.scoring.resampling import RESAMPLE_COUNT
from zoo.data.events import Array

PValues = dict[tuple[str, str], float]


def adjust_holm(p_values: Array) -> Array:
    """Adjust `p_values` for multiple comparisons by the Holm-Bonferroni step-down method."""
    order = np.argsort(p_values, kind="stable")
    adjusted_values = np.empty(len(p_values))
    adjusted_values[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted_values, 1)


def compute_pairwise_p_values(scores: Mapping[str, Array]) -> PValues:
    """Compute the Holm-corrected Wilcoxon p-value of each pair of models, keyed by both orders of names."""
    pairs = list(combinations(scores, 2))
    raw_p_values = np.array([compute_wilcoxon_p_value(*pair) for pair in combinations(scores.values(), 2)])
    p_values = dict(zip(pairs, adjust_holm(raw_p_values).tolist(), strict=True))
    return p_values | {(second, first): p_value for (first, second), p_value in p_values.items()}


def compute_friedman_p_value(scores: Array) -> float | None:
    """Compute the Friedman test's p-value for `scores` of shape (n_datasets, n_models).

    Returns `None` for fewer than two datasets or three models, or if all models score the same.
    """
    if scores.shape[0] < 2 or scores.shape[1] < 3 or (scores == scores[:, :1]).all():
        return None
    return float(stats.friedmanchisquare(*scores.T).pvalue)


def compute_min_dataset_count(model_count: int) -> int:
    """Compute the fewest datasets on which Wilcoxon-Holm can be significant for `model_count` models."""
    pair_count = model_count * (model_count - 1) / 2
    return int(np.log2(2 * pair_count / ALPHA)) + 1


class IntervalEstimate(NamedTuple):
    """A point estimate with its 95% confidence interval."""

    value: float
    low: float
    high: float


def bootstrap_mean(values: Array) -> IntervalEstimate:
    """Estimate the mean of `values` with a percentile bootstrap. The fixed seed pairs the models' draws."""
    indices = np.random.default_rng(0).integers(len(values), size=(RESAMPLE_COUNT, len(values)))
    low, high = np.quantile(values[indices].mean(axis=1), [ALPHA / 2, 1 - ALPHA / 2])
    return IntervalEstimate(float(values.mean()), float(low), float(high))
