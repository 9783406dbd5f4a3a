"""Time-series models of the arrivals, closings and backlog, which see only counts."""

from typing import NamedTuple

import numpy as np

from zoo.data.events import Array
from zoo.inference.forecast.combination import NAIVE
from zoo.inference.forecast.history import divide_or_zero
from zoo.inference.forecast.seasonality import SeasonalCounts
from zoo.models.counts.naive import NAIVE_WEEKS

_HUBER_ITERATIONS = 3
# The weekly damping factor of every trend.
_TREND_DAMPING = 0.96
# The ridge penalty of a slope, in squared weeks. It halves the slope of a history of 17 weeks.
_SLOPE_PENALTY = 25


class _Smoother(NamedTuple):
    """Exponentially weighted estimates of a weekly series. Methods return shape (n_origins, 1)."""

    series: SeasonalCounts
    values: Array

    def _get_weights(self, half_life: float) -> Array:
        weights = self.series.grid.compute_recency_weights(half_life) * self.series.exposures
        return divide_or_zero(weights, weights.sum(axis=1, keepdims=True))

    def estimate_mean(self, half_life: float) -> Array:
        return self._get_weights(half_life) @ self.values[:, np.newaxis]

    def estimate_level(self, half_life: float) -> Array:
        """Compute a Huber M-estimate, with residuals clipped at their mean absolute value."""
        weights, level = self._get_weights(half_life), self.estimate_mean(half_life)
        for _ in range(_HUBER_ITERATIONS):
            residuals = self.values - level
            limit = (weights * np.abs(residuals)).sum(axis=1, keepdims=True)
            level = level + (weights * residuals.clip(-limit, limit)).sum(axis=1, keepdims=True)
        return level

    def estimate_mean_lag(self, half_life: float) -> Array:
        return (self._get_weights(half_life) * self.series.grid.lags).sum(axis=1, keepdims=True)

    def estimate_slope(self, half_life: float) -> Array:
        """Compute the weighted least-squares slope per week. A ridge penalty damps it in a short history."""
        times = self.estimate_mean_lag(half_life) - self.series.grid.lags
        weighted_times = self._get_weights(half_life) * times
        variance = (weighted_times * times).sum(axis=1, keepdims=True)
        return weighted_times @ self.values[:, np.newaxis] / (variance + _SLOPE_PENALTY)


def _forecast_naive_counts(series: SeasonalCounts) -> Array:
    """Repeat each slot's mean over the last `NAIVE_WEEKS` weeks, in the shape of `series.future_indices`.

    The counts are adjusted for holidays, if any are given.
    """
    grid = series.grid
    is_recent = (grid.lags >= 0) & (grid.lags < NAIVE_WEEKS)
    means = divide_or_zero(is_recent @ series.counts, is_recent @ series.slot_exposures)
    return means[:, np.newaxis] * grid.select_future(series.holiday_indices)


def forecast_counts(series: SeasonalCounts) -> dict[str, Array]:
    """Forecast arrivals or closings by each model, in the shape of `series.future_indices`.

    `smoothing` moves from the latest level to the long-term level. `theta` is the Theta method: exponential
    smoothing with half of the linear trend. `trend` is a damped local linear trend.
    """
    grid, leads = series.grid, np.arange(series.grid.future_week_count)
    adjusted = _Smoother(series, series.weekly_rates / series.yearly_indices[: grid.past_week_count])
    trend_weeks = np.cumsum(_TREND_DAMPING**leads)

    def smooth_levels(smoother: _Smoother) -> Array:
        latest, recent, long_term = map(smoother.estimate_level, (1, 4, 20))
        return long_term + (recent - long_term) * 0.7 * 0.95**leads + (latest - recent) * 0.6 * 0.65**leads

    def extrapolate_trend(half_life: float, slope: Array) -> Array:
        return adjusted.estimate_level(half_life) + slope * (
            adjusted.estimate_mean_lag(half_life) + trend_weeks
        )

    levels = {
        "smoothing": smooth_levels(adjusted),
        "long-term level": adjusted.estimate_level(20),
        "theta": extrapolate_trend(2, adjusted.estimate_slope(52) / 2),
        "trend": extrapolate_trend(13, adjusted.estimate_slope(13)),
    }
    levels = {name: level * grid.select_future(series.yearly_indices) for name, level in levels.items()}
    levels["non-seasonal smoothing"] = smooth_levels(_Smoother(series, series.weekly_rates))
    forecasts = {
        name: level.clip(0)[..., np.newaxis] * series.future_indices for name, level in levels.items()
    }
    return {NAIVE: _forecast_naive_counts(series), **forecasts}


def forecast_backlog_changes(arrivals: SeasonalCounts, closings: SeasonalCounts) -> dict[str, Array]:
    """Forecast the backlog's change from the origin to each week's end, shape (n_origins, n_future_weeks).

    `drift` is a random walk with drift. The others revert to the recent mean, or to the recent trend line.
    """
    grid, leads = arrivals.grid, np.arange(1, arrivals.grid.future_week_count + 1)
    net_flows = (arrivals.counts - closings.counts).sum(axis=1)
    backlog = _Smoother(arrivals, np.cumsum(net_flows))
    current, slope = backlog.values[grid.origins - 1, np.newaxis], backlog.estimate_slope(13)
    trend_line = backlog.estimate_mean(13) + slope * backlog.estimate_mean_lag(13)
    trend_weeks = np.cumsum(_TREND_DAMPING ** (leads - 1))
    return {
        NAIVE: np.zeros((len(grid.origins), len(leads))),
        "drift": _Smoother(arrivals, net_flows).estimate_level(13) * trend_weeks,
        "mean reversion": (backlog.estimate_level(6) - current) * (1 - 0.7**leads),
        "trend reversion": (trend_line - current) * (1 - 0.75**leads) + slope * trend_weeks,
    }
