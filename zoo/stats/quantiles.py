"""Weighted quantiles, overall and by group."""

import numpy as np
from numpy.typing import NDArray


def compute_group_quantiles(
    groups: NDArray, values: NDArray, weights: NDArray, quantile_level: float
) -> NDArray:
    """Compute the weighted quantile of `values` in each group, shape (n_groups,).

    `groups` holds consecutive indices from 0. If `quantile_level` falls exactly between two values, the
    result is their mean, as for the unweighted median.
    """
    order = np.lexsort((values, groups))
    cumulative_weights = np.cumsum(weights[order], dtype=np.float64)
    group_ends = np.cumsum(np.bincount(groups)) - 1
    group_starts = np.append(0, group_ends[:-1] + 1)
    weight_offsets = np.append(0.0, cumulative_weights)[group_starts]
    targets = weight_offsets + quantile_level * (cumulative_weights[group_ends] - weight_offsets)
    lower = np.searchsorted(cumulative_weights, targets * (1 - 1e-12), "left").clip(group_starts, group_ends)
    upper = np.searchsorted(cumulative_weights, targets * (1 + 1e-12), "right").clip(group_starts, group_ends)
    return (values[order[lower]] + values[order[upper]]) / 2


def compute_weighted_quantile(values: NDArray, weights: NDArray, quantile_level: float = 0.5) -> float:
    """Compute the weighted quantile of `values`, by default the median."""
    groups = np.zeros(len(values), dtype=np.int64)
    return float(compute_group_quantiles(groups, values, weights, quantile_level)[0])
