"""Discretizes a regression target into ordered bins, and clips predictions to central quantiles.

The median minimizes the absolute error. Durations are often multimodal, with modes such as 0 and 30 days,
and the mean of several models' medians can fall between the modes. The median of their averaged
distributions does not.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from zoo.data.chunks import split_into_chunks
from zoo.data.events import Array
from zoo.model import Examples, Kind, Labels, Target
from zoo.models.baseline import compute_best_constant
from zoo.stats.quantiles import compute_group_quantiles, compute_weighted_quantile

# Quantile levels of the bin edges: 32 bins of equal weight, with the top 1% split off for outliers.
_EDGE_LEVELS = (*np.arange(1, 32) / 32, 0.99)
# Each bin is represented by this many within-bin quantiles, so that a frequent value is reproduced exactly.
_VALUES_PER_BIN = 4
# Candidate half-widths of the clipping interval, as quantile levels around 0.5.
_HALF_WIDTHS = (0.04, 0.08, 0.16, 0.32)
#: Relative reduction of the validation error that a less constrained prediction must exceed to be selected.
MIN_RELATIVE_GAIN = 0.01
# Each bound of the interval averages the quantile function over a window of levels of this width. A single
# quantile is discontinuous between modes, so a rounding error could move it from one mode to the next.
_WINDOW_WIDTH = 0.04


def is_binned(target: Target) -> bool:
    """Return whether `target` is a discretized regression target."""
    return target.kind is Kind.CLASS and bool(target.knots)


@dataclass(frozen=True)
class QuantileClipper:
    """Clips point predictions to the quantile levels `0.5 ± half_width` of a distribution over bins."""

    #: Ascending within-bin quantiles, of shape (n_bins, _VALUES_PER_BIN).
    values: list[list[float]]
    half_width: float = _HALF_WIDTHS[0]

    def build_binned_target(self, target: Target) -> Target:
        """Build the classification target whose classes are the bins, with their mean values as `knots`."""
        class_names, bin_means = map(str, range(len(self.values))), np.mean(self.values, axis=1).tolist()
        return Target(f"{target.name} in bins", Kind.CLASS, tuple(class_names), knots=tuple(bin_means))

    def clip_predictions(self, predictions: Array, probabilities: Array) -> Array:
        """Clip `predictions` of shape (n_rows,), given bin `probabilities` of shape (n_rows, n_bins)."""
        levels = (0.5 - self.half_width, 0.5 + self.half_width)
        return np.clip(predictions, *(self._compute_quantiles(level, probabilities) for level in levels))

    def _compute_quantiles(self, level: float, probabilities: Array) -> Array:
        """Compute each row's quantile at `level`, averaged over a window of `_WINDOW_WIDTH`."""
        values, start, stop = np.ravel(self.values), level - _WINDOW_WIDTH / 2, level + _WINDOW_WIDTH / 2
        quantiles = []
        for rows in split_into_chunks(len(probabilities)):
            cdf = (probabilities[rows] / _VALUES_PER_BIN).repeat(_VALUES_PER_BIN, axis=1).cumsum(axis=1)
            quantiles.append(np.diff(cdf.clip(start, stop), prepend=start) @ values / _WINDOW_WIDTH)
        return np.concatenate(quantiles)

    def select_half_width(self, predictions: Array, probabilities: Array, valid: Examples) -> Self | None:
        """Select the narrowest clipper whose error on `valid` is within `MIN_RELATIVE_GAIN` of the lowest.

        Returns:
            That clipper, or None if only the unclipped `predictions` are within the tolerance.
        """
        clippers = [replace(self, half_width=half_width) for half_width in _HALF_WIDTHS]
        outputs = [clipper.clip_predictions(predictions, probabilities) for clipper in clippers]
        errors = np.abs(np.array([*outputs, predictions]) - valid.values) @ valid.weights
        return [*clippers, None][np.argmax(errors <= (1 + MIN_RELATIVE_GAIN) * errors.min())]


def discretize_labels(labels: Labels) -> tuple[QuantileClipper, Labels]:
    """Convert regression labels to the indices of at most 33 non-empty quantile bins.

    Returns:
        A clipper for those bins, and the classification labels. Their loss is the ranked probability score
        divided by that of the best constant prediction.
    """
    values, weights = labels.train.values, labels.train.weights
    edges = np.array([compute_weighted_quantile(values, weights, level) for level in _EDGE_LEVELS])
    used_bins, bin_indices = np.unique(np.searchsorted(edges, values), return_inverse=True)
    levels = (np.arange(_VALUES_PER_BIN) + 0.5) / _VALUES_PER_BIN
    bin_quantiles = [compute_group_quantiles(bin_indices, values, weights, level) for level in levels]
    clipper = QuantileClipper(np.column_stack(bin_quantiles).tolist())
    target, train = clipper.build_binned_target(labels.target), replace(labels.train, values=bin_indices)
    valid = replace(labels.valid, values=np.searchsorted(edges[used_bins[:-1]], labels.valid.values))
    true_cdf, widths = valid.values[:, np.newaxis] <= np.arange(len(used_bins) - 1), np.diff(target.knots)

    def compute_score(probabilities: Array) -> float:
        return float((probabilities.cumsum(axis=-1)[..., :-1] - true_cdf) ** 2 @ widths @ valid.weights)

    baseline_score = compute_score(compute_best_constant(target, train)) or 1.0
    binned = replace(labels, target=target, train=train, valid=valid)
    return clipper, replace(binned, loss=lambda output: compute_score(output) / baseline_score)
