"""Recalibrates the probability that a batch is completed, by replaying random batches at past origins."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from zoo.data.events import DAY, Array
from zoo.inference.forecast.completion import compute_completion_probabilities
from zoo.inference.forecast.life_table import LifeTable

# The confidence levels at which the coverage is measured.
_LEVELS = np.array([0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95])
# The weight, in backtest origins, of the prior that the coverage equals the confidence level.
_PRIOR_ORIGIN_COUNT = 10
# The batches at each origin, and the number of cases above which fewer batches are drawn.
_MAX_BATCH_COUNT, _MAX_SAMPLED_CASES = 20, 2000


@dataclass(frozen=True, eq=False)
class BatchCalibration:
    """The coverage of the life table's completion dates, for random batches of one size.

    A date is scored only if it lies inside the log. That does not depend on the batch's outcome, so cases
    that are still open do not bias the coverage.
    """

    #: The fraction of the batches whose date is scored, shape (n_origins, n_levels).
    scored_fractions: Array
    #: The fraction whose date is scored and was met, in the same shape.
    covered_fractions: Array
    #: The recency weights, shape (n_origins,).
    origin_weights: Array

    @classmethod
    def from_backtest(cls, table: LifeTable, batch_size: int) -> Self:
        """Replay batches at each past origin of `table` that had at least `batch_size` open cases."""
        grid, history, rng = table.grid, table.grid.history, np.random.default_rng(0)
        is_regular = ~history.is_imported & ~history.is_censored
        starts, ends = history.starts[is_regular], history.ends[is_regular]
        batch_count = min(_MAX_BATCH_COUNT, math.ceil(_MAX_SAMPLED_CASES / batch_size))
        daily_hazards = table.accumulate_hazards(1)
        scored, covered = np.zeros((2, len(grid.origins), len(_LEVELS)))
        for index, time in enumerate(grid.origin_times[:-1]):
            open_indices = np.flatnonzero((starts < time) & (ends >= time))
            if len(open_indices) < batch_size:
                continue
            batches = np.column_stack(
                [rng.choice(open_indices, batch_size, replace=False) for _ in range(batch_count)]
            )
            ages = -((starts[batches] - time) // DAY)
            batch_ends = ends[batches].max(axis=0).clip(max=history.window_end)
            at_completion, at_log_end = (
                _predict_probabilities(daily_hazards[index], ages, (end - time) / DAY)[:, np.newaxis]
                for end in (batch_ends, np.array([history.window_end]))
            )
            is_scored = at_log_end > _LEVELS
            scored[index] = is_scored.mean(axis=0)
            covered[index] = (is_scored & (at_completion <= _LEVELS)).mean(axis=0)
        return cls(scored, covered, grid.origin_weights[-1])

    def calibrate_probabilities(self, probabilities: Array) -> Array:
        """Map `probabilities` to their measured coverage, which is shrunk towards the identity."""
        coverages = (self.origin_weights @ self.covered_fractions + _PRIOR_ORIGIN_COUNT * _LEVELS) / (
            self.origin_weights @ self.scored_fractions + _PRIOR_ORIGIN_COUNT
        )
        return np.interp(probabilities, [0, *_LEVELS, 1], [0, *np.maximum.accumulate(coverages), 1])

    def measure_coverage(self, level: float) -> tuple[float, int]:
        """Return the recency-weighted coverage at `level`, or NaN, and the number of scored origins."""
        index = _LEVELS.tolist().index(level)
        scored, covered = self.scored_fractions[:, index], self.covered_fractions[:, index]
        origin_count = int(np.count_nonzero(scored))
        if not origin_count:
            return math.nan, 0
        return float(self.origin_weights @ covered / (self.origin_weights @ scored)), origin_count


def _predict_probabilities(daily_hazards: Array, ages: Array, days: Array) -> Array:
    """Predict the probability that each batch is completed within its `days`, shape (n_batches,).

    Args:
        daily_hazards: The hazard by age in days. The last entry applies to all older cases.
        ages: The age in days of each case, shape (batch_size, n_batches).
        days: Shape (n_batches,) or (1,).
    """
    cumulative = np.append(0, np.pad(daily_hazards, (0, math.ceil(days.max())), "edge").cumsum())
    ages = ages.clip(max=len(daily_hazards) - 1)
    hazards = np.interp(ages + days, np.arange(len(cumulative)), cumulative) - cumulative[ages]
    return compute_completion_probabilities(np.exp(-hazards))
