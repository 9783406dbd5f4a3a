"""Survival functions S(t), the probability that a duration exceeds t."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from zoo.stats.weekly_profile import WEEK_MICROSECONDS, WeeklyProfile


class KaplanMeier(NamedTuple):
    """The Kaplan-Meier estimate: a step function with the values `survival` at the ascending `times`."""

    times: NDArray
    survival: NDArray

    @classmethod
    def fit(
        cls,
        durations: NDArray,
        event_observed: NDArray,
        weights: NDArray | None = None,
        entry_times: NDArray | None = None,
    ) -> Self:
        """Fit the estimator to `durations`, which are right-censored where `event_observed` is false.

        With `entry_times`, a sample is at risk only from its entry time on (delayed entry, left truncation).
        """
        weights = np.ones(len(durations)) if weights is None else weights
        times, time_indices = np.unique(durations, return_inverse=True)
        at_risk = np.bincount(time_indices, weights)[::-1].cumsum()[::-1]
        if entry_times is not None and entry_times.any():
            entry_indices = np.minimum(np.searchsorted(times, entry_times), time_indices)
            not_entered = np.bincount(entry_indices, weights, len(times) + 1)[::-1].cumsum()[::-1][1:]
            # A pseudo-count keeps S(t) positive while samples are still to enter a risk set that runs empty.
            at_risk = at_risk - not_entered
            at_risk += (not_entered > 0) * (at_risk <= np.bincount(time_indices, weights) + 1e-9)
        hazards = np.bincount(time_indices, weights * event_observed) / at_risk
        return cls(times, np.cumprod(1 - hazards).clip(0))

    def evaluate_survival(self, times: NDArray) -> NDArray:
        """Evaluate S(t) at `times` of any shape. It is constant after the last observed event."""
        return np.append(1.0, self.survival)[np.searchsorted(self.times, times, side="right")]

    def evaluate_conditional_survival(self, elapsed: NDArray, offsets: NDArray) -> NDArray:
        """Evaluate P(T > elapsed + offset | T >= elapsed), shape (len(elapsed), len(offsets)).

        The result is 0 where the survival function has reached 0 before `elapsed`.
        """
        denominator = np.maximum(np.append(1.0, self.survival)[np.searchsorted(self.times, elapsed)], 1e-300)
        return self.evaluate_survival(elapsed[:, np.newaxis] + offsets) / denominator[:, np.newaxis]

    def compute_quantile(self, quantile_level: float) -> float:
        """Return the first time with S(t) <= 1 - `quantile_level`, or the last time if there is none."""
        index = int(np.searchsorted(-self.survival, quantile_level - 1))
        return float(self.times[min(index, len(self.times) - 1)])


@dataclass(frozen=True, eq=False)
class SurvivalCurves:
    """Piecewise linear survival functions, with `survival` of shape (n_curves, len(time_grid)).

    Each is 1 at time 0, and constant after the last point of `time_grid`.
    """

    time_grid: NDArray
    survival: NDArray

    def evaluate_survival(self, times: NDArray) -> NDArray:
        """Interpolate S(t) at `times`, shape (n_curves, n_times) or (n_times,), to (n_curves, n_times)."""
        edges = np.append(0.0, self.time_grid)
        curves = np.column_stack([np.ones(len(self.survival)), self.survival])
        bins = (np.searchsorted(edges, times, side="right") - 1).clip(0, len(edges) - 2)
        starts, stops = self._transform_times(edges[bins]), self._transform_times(edges[bins + 1])
        fraction = ((self._transform_times(times) - starts) / (stops - starts).clip(1e-300)).clip(0, 1)
        rows = np.arange(len(curves))[:, np.newaxis]
        return curves[rows, bins] * (1 - fraction) + curves[rows, bins + 1] * fraction

    def compute_quantile(self, quantile_level: float) -> NDArray:
        """Return the time at which each curve reaches 1 - `quantile_level`, or else the last grid point."""
        edges, target = np.append(0.0, self.time_grid), 1 - quantile_level
        rows = np.arange(len(self.survival))[:, np.newaxis]
        bins = np.minimum((self.survival > target).sum(axis=1, keepdims=True), len(self.time_grid) - 1)
        upper, lower = np.where(bins > 0, self.survival[rows, bins - 1], 1.0), self.survival[rows, bins]
        fraction = ((upper - target) / np.maximum(upper - lower, 1e-12)).clip(0, 1)
        starts, stops = self._transform_times(edges[bins]), self._transform_times(edges[bins + 1])
        times = self._invert_times(starts + fraction * (stops - starts))
        return np.where(fraction < 1, times.clip(edges[bins], edges[bins + 1]), edges[bins + 1])[:, 0]

    def __getitem__(self, indices: NDArray) -> Self:
        return replace(self, survival=self.survival[indices])

    def _transform_times(self, times: NDArray) -> NDArray:
        """Map `times`, which broadcast to (n_curves, n_times), to the scale of the interpolation."""
        return times

    def _invert_times(self, times: NDArray) -> NDArray:
        return times


@dataclass(frozen=True, eq=False)
class WeeklyCurves(SurvivalCurves):
    """Survival functions that are piecewise linear in the operational time of `profile`."""

    profile: WeeklyProfile
    #: The local timestamp of each curve's time 0, and the unit of `time_grid`, in microseconds.
    origins: NDArray
    unit: int

    def __getitem__(self, indices: NDArray) -> Self:
        return replace(self, survival=self.survival[indices], origins=self.origins[indices])

    @cached_property
    def _week_offsets(self) -> NDArray:
        return (self.origins % WEEK_MICROSECONDS)[:, np.newaxis]

    def _transform_times(self, times: NDArray) -> NDArray:
        return self.profile.convert_to_operational(self._week_offsets + times * self.unit)

    def _invert_times(self, times: NDArray) -> NDArray:
        return (self.profile.convert_from_operational(times) - self._week_offsets) / self.unit
