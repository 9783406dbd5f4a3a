"""Prediction quantiles and measured errors, from the residuals of the backtest."""

from collections.abc import Sequence

import numpy as np

from zoo.data.events import Array
from zoo.inference.forecast.flows import Backtest, Flows, Forecast
from zoo.inference.forecast.history import divide_or_zero

# The coefficient of variation that is assumed, beyond Poisson noise, before any residual is known.
_PRIOR_VARIATION = 0.2
# The weight of the prior scale, in backtest origins.
_PRIOR_SCALE_ORIGINS = 2
# The bandwidth of the kernel that pools residuals over lead times, on a logarithmic scale.
_LEAD_BANDWIDTH = 0.75
_ANSCOMBE_OFFSET = 3 / 8


def compute_quantiles(forecast: Forecast, name: str, lead_weeks: Array, levels: Sequence[float]) -> Array:
    """Compute the series' integer quantiles at `levels`, shape (n_levels, n_groups, n_periods).

    Residuals are taken on the square-root scale, and divided by a prior standard deviation. Their mean
    absolute value by lead time and group is the scale of Student's t distribution. `lead_weeks` is the time
    from the origin to each period's end.
    """
    backtest = forecast.backtest
    past_leads = lead_weeks[: backtest.flows.arriving.shape[-1]]
    actuals, predicted = backtest.actuals[name].clip(0), getattr(backtest.flows, name)
    residuals = np.nan_to_num(_transform(actuals) - _transform(predicted))
    residuals /= _compute_prior_std(backtest.flows, name, past_leads)
    weights = backtest.origin_weights[:, np.newaxis, np.newaxis] * (actuals + predicted > 0.1)

    kernel = np.exp(
        -0.5 * (np.log((past_leads[:, np.newaxis] + 1) / (lead_weeks + 1)) / _LEAD_BANDWIDTH) ** 2
    )
    kernel = divide_or_zero(kernel, kernel.sum(axis=0))
    sums, counts = ((weights * values).sum(axis=0) @ kernel for values in (np.abs(residuals), 1))
    pooled_scales = _shrink_mean(sums.sum(axis=0), counts.sum(axis=0), np.sqrt(2 / np.pi))
    scales = _shrink_mean(sums, counts, pooled_scales)

    spreads = scales * _compute_prior_std(forecast.flows, name, lead_weeks)[0]
    shape = _compute_t_quantiles(np.array(levels))
    roots = _transform(getattr(forecast.flows, name)[0]) + shape[:, np.newaxis, np.newaxis] * spreads
    return (roots.clip(0) ** 2 - _ANSCOMBE_OFFSET).clip(0).round().astype(np.int64)


def _compute_t_quantiles(levels: Array) -> Array:
    """Compute the quantiles of Student's t with 4 degrees of freedom, which have a closed form.

    That distribution has a mean absolute value of 1, as the scaled residuals have.
    """
    root = np.sqrt(4 * levels * (1 - levels))
    return 2 * np.sign(levels - 0.5) * np.sqrt(np.cos(np.arccos(root) / 3) / root - 1)


def compute_errors(backtest: Backtest, name: str, period_count: int) -> tuple[Array, Array]:
    """Compute the mean absolute error of the series `name` and of the naive rule, with recency weights.

    Both have shape (n_groups, period_count), and are NaN at a lead time that no origin could score.
    """
    actuals = backtest.actuals[name]
    weights = backtest.origin_weights[:, np.newaxis, np.newaxis] * ~np.isnan(actuals)

    def average_errors(predicted: Array) -> Array:
        errors = divide_or_zero(np.nansum(weights * np.abs(predicted - actuals), axis=0), weights.sum(axis=0))
        errors[~weights.any(axis=0)] = np.nan
        return np.pad(errors, [(0, 0), (0, period_count - errors.shape[1])], constant_values=np.nan)

    return average_errors(getattr(backtest.flows, name)), average_errors(backtest.naive_forecasts[name])


def _transform(counts: Array) -> Array:
    return np.sqrt(counts + _ANSCOMBE_OFFSET)


def _shrink_mean(sums: Array, counts: Array, prior: Array | float) -> Array:
    return (sums + _PRIOR_SCALE_ORIGINS * prior) / (counts + _PRIOR_SCALE_ORIGINS)


def _compute_prior_std(flows: Flows, name: str, lead_weeks: Array) -> Array:
    """Return the standard deviation of `_transform(counts)` under Poisson noise and `_PRIOR_VARIATION`."""
    counts = getattr(flows, name)
    if name == "backlog":
        # A backlog varies with the cases that entered or left it, until it has been replaced entirely.
        turnover = (flows.arriving + flows.closing + flows.handed_in + flows.handed_out).cumsum(axis=-1)
        size = counts + flows.initial_backlog + 1
        noise = turnover * size / (turnover + size)
        variance = noise + (_PRIOR_VARIATION * noise / 2) ** 2
    else:
        variance = counts + (_PRIOR_VARIATION * counts) ** 2 * (1 + lead_weeks / 8)
    return np.sqrt(variance + 0.02) / (2 * _transform(counts))
