"""Forecast combination, with weights from the errors that were known at each origin."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from zoo.data.events import Array
from zoo.inference.forecast.history import TimeGrid

#: The weights depend on the errors of this many weeks after each origin.
WEIGHTING_WEEKS = 8
NAIVE = "naive"
# A weight is proportional to the error to the power of minus this. With few origins the exponent is shrunk
# towards 0, which gives equal weights.
_ERROR_EXPONENT, _PRIOR_ORIGIN_COUNT = 8, 10
_MIN_FALLBACK_ORIGINS = 4


class Combination(NamedTuple):
    """A weighted average of forecasts, and the mask of the origins at which nothing had beaten `NAIVE`."""

    average: Array
    naive: Array
    is_naive: Array

    @property
    def forecast(self) -> Array:
        """The average, or the naive rule's forecast where `is_naive` is set."""
        return np.where(self.is_naive[:, np.newaxis, np.newaxis], self.naive, self.average)


def combine_forecasts(forecasts: Mapping[str, Array], actuals: Array, grid: TimeGrid) -> Combination:
    """Average `forecasts`, which include `NAIVE`, and compare them and the average with the naive rule.

    Args:
        forecasts: Each model's forecast, shape (n_origins, n_future_weeks, k). A week's value is the sum
            over the last axis.
        actuals: The values of the first `WEIGHTING_WEEKS` weeks after each origin, NaN if unknown.
        grid: The origins.
    """
    stacked = np.stack(list(forecasts.values()))
    end_weeks = grid.origins[:, np.newaxis] + np.arange(1, WEIGHTING_WEEKS + 1)
    is_known = (end_weeks <= grid.origins[:, np.newaxis, np.newaxis]) & ~np.isnan(actuals)
    error_weights = grid.origin_weights[..., np.newaxis] * is_known
    origin_counts = error_weights.sum(axis=(1, 2)) / WEIGHTING_WEEKS

    def sum_known_errors(values: Array) -> Array:
        errors = np.nan_to_num(np.abs(values[..., :WEIGHTING_WEEKS, :].sum(axis=-1) - actuals))
        return np.einsum("...jw,ijw->...i", errors, error_weights) + 1e-9

    errors = sum_known_errors(stacked)
    exponents = _ERROR_EXPONENT * origin_counts / (origin_counts + _PRIOR_ORIGIN_COUNT)
    weights = (errors / errors.min(axis=0)) ** -exponents
    average = np.einsum("mo,mowk->owk", weights / weights.sum(axis=0), stacked)
    best_errors = np.minimum(errors.min(axis=0), sum_known_errors(average))
    is_unbeaten = sum_known_errors(forecasts[NAIVE]) <= best_errors * (1 + 1e-9)
    return Combination(average, forecasts[NAIVE], is_unbeaten & (origin_counts >= _MIN_FALLBACK_ORIGINS))
