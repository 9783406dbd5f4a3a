"""The joint distribution of the ends of several open cases, by a shared frailty model.

Given a log-normal frailty that multiplies all hazards, the cases are independent. The frailty stands for the
changes in capacity that they share.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from zoo.data.events import WEEK, Array
from zoo.inference.forecast.life_table import LifeTable, count_open_cases_by_age

# The lead times at which the backtest measures the frailty.
_LEAD_WEEKS = np.array([1, 2, 4, 8, 16])
# The prior variance of the log frailty, its weight in backtest origins, and the upper limit.
_PRIOR_VARIANCE, _PRIOR_ORIGIN_COUNT, _MAX_VARIANCE = 0.2**2, 2, 1
# Gauss-Hermite quadrature over a standard normal variable.
_NODES, _NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(11)
_NODE_WEIGHTS /= _NODE_WEIGHTS.sum()


@dataclass(frozen=True, eq=False)
class CompletionDistribution:
    """The distribution of the number of completed cases at each of several times."""

    #: The survival function of each case at the median frailty, shape (n_cases, n_times).
    survival: Array
    #: The variance of the log frailty, shape (n_times,).
    variances: Array

    @classmethod
    def from_survival(cls, survival: Array, days: Array, table: LifeTable) -> Self:
        """Combine `survival`, given at `days` after the origin, with the frailty in `table`'s backtest."""
        variances = np.interp(days / 7, _LEAD_WEEKS, _estimate_variances(table))
        # Shared delays move the bulk of a batch. Its last cases are stragglers, which they barely affect.
        bulk_weights = (2 * survival.sum(axis=0) / max(len(survival), 1)).clip(max=1)
        return cls(survival, bulk_weights * variances + (1 - bulk_weights) * _PRIOR_VARIANCE)

    @cached_property
    def completion_probabilities(self) -> Array:
        """The probability that all cases are completed, shape (n_times,)."""
        return np.maximum.accumulate(compute_completion_probabilities(self.survival, self.variances))

    def summarize_count(self, index: int, confidences: Sequence[float]) -> list[float]:
        """Return the mean count at the time `index`, and the count that is reached with each confidence.

        The count is a Poisson-binomial mixture. The cases' generating functions are multiplied in pairs.
        """
        from scipy import fft

        probabilities = 1 - self.survival[:, index] ** _compute_frailties(self.variances[index])
        padding = 2 ** max(len(self.survival) - 1, 0).bit_length() - len(self.survival)
        padded = np.pad(probabilities, [(0, 0), (0, padding)])
        polynomials = np.stack([1 - padded, padded], axis=-1)
        while polynomials.shape[1] > 1:
            length = 2 * polynomials.shape[-1] - 1
            spectra = fft.rfft(polynomials, size := fft.next_fast_len(length, real=True))
            polynomials = fft.irfft(spectra[:, ::2] * spectra[:, 1::2], size)[..., :length]
        exceedance = 1 - np.cumsum(_NODE_WEIGHTS @ polynomials[:, 0])
        return [
            _NODE_WEIGHTS @ probabilities.sum(axis=1),
            *((exceedance >= level).sum() for level in confidences),
        ]


def compute_completion_probabilities(survival: Array, variances: Array | float = _PRIOR_VARIANCE) -> Array:
    """Return for each column of `survival`, shape (n_cases, n_columns), the probability that all end."""
    conditional = [(1 - survival**frailty).prod(axis=0) for frailty in _compute_frailties(variances)]
    return (_NODE_WEIGHTS @ conditional).clip(0, 1)


def _compute_frailties(variances: Array | float) -> Array:
    """Return the frailty at each quadrature node, shape (n_nodes, n_variances)."""
    return np.exp(_NODES[:, np.newaxis] * np.sqrt(variances))


def _estimate_variances(table: LifeTable) -> Array:
    """Estimate the variance of the log frailty at `_LEAD_WEEKS`, by the method of moments.

    At each past origin, the closings among the open cases are compared with the life table's expectation.
    Their variance in excess of the binomial one is attributed to the frailty.
    """
    grid, history = table.grid, table.grid.history
    is_regular = ~history.is_imported & ~history.is_censored
    starts, ends = history.starts[is_regular], history.ends[is_regular]
    open_counts, variances = count_open_cases_by_age(grid, is_regular), []
    open_ends = [ends[(starts < time) & (ends >= time)] - time for time in grid.origin_times]
    for lead_weeks in _LEAD_WEEKS:
        observed = np.array([(durations < lead_weeks * WEEK).sum() for durations in open_ends])
        hazards = table.accumulate_hazards(int(7 * lead_weeks))
        survival = np.exp(-hazards)
        expected, binomial_variance, sensitivity = (
            (open_counts * values).sum(axis=1)
            for values in (1 - survival, survival * (1 - survival), survival * hazards)
        )
        weights = grid.origin_weights[-1] * (grid.origin_times + lead_weeks * WEEK <= history.window_end)
        excess = weights @ ((observed - expected) ** 2 - binomial_variance)
        variance = np.clip(excess / (weights @ sensitivity**2 + 1e-9), 0, _MAX_VARIANCE)
        variances.append(
            np.average([variance, _PRIOR_VARIANCE], weights=[weights.sum(), _PRIOR_ORIGIN_COUNT])
        )
    return np.array(variances)
