"""Counts the intervals at risk in discrete time, by duration bin. Life tables and hand-over rates use it."""

import numpy as np

from zoo.data.events import Array


def count_at_risk(
    starts: Array, ends: Array, groups: Array, bin_edges: Array, shape: tuple[int, int]
) -> Array:
    """Count the intervals that include each step, shape (n_steps, n_groups, n_bins).

    Args:
        starts: The first step of each interval.
        ends: Its last step. Both may lie outside the counted steps.
        groups: Its group code.
        bin_edges: The first duration of each bin. The last bin has no upper bound.
        shape: The number of steps and of groups.
    """
    step_count, group_count = shape
    counts = np.zeros((step_count, group_count, len(bin_edges)))
    for index, (lower, upper) in enumerate(zip(bin_edges, [*bin_edges[1:], 2**40], strict=True)):
        entries, exits = starts + lower, np.minimum(starts + upper, ends + 1)
        entry_counts, exit_counts = (
            np.bincount(
                (steps.clip(0, step_count) * group_count + groups)[entries < exits],
                minlength=(step_count + 1) * group_count,
            )
            for steps in (entries, exits)
        )
        counts[..., index] = (entry_counts - exit_counts).reshape(-1, group_count).cumsum(axis=0)[:-1]
    return counts


def count_exits(starts: Array, ends: Array, groups: Array, bin_edges: Array, shape: tuple[int, int]) -> Array:
    """Count the intervals that end in each step. The arguments and shape are those of `count_at_risk`."""
    counts, is_counted = np.zeros((*shape, len(bin_edges))), (ends >= 0) & (ends < shape[0])
    bins = np.searchsorted(bin_edges, ends - starts, side="right") - 1
    np.add.at(counts, (ends[is_counted], groups[is_counted], bins[is_counted]), 1)
    return counts


def shrink_rates(counts: Array, exposures: Array, prior: Array | float, prior_count: float) -> Array:
    """Return the posterior mean of Poisson rates under a gamma prior with the mean `prior`."""
    return prior * (counts + prior_count) / (exposures * prior + prior_count)
