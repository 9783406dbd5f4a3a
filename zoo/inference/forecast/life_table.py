"""A recency-weighted life table: the daily probability of closing by age and weekday, at every origin."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from zoo.data.events import DAY, Array
from zoo.inference.forecast.history import MAX_BACKTEST_LEAD_WEEKS, TimeGrid, divide_or_zero
from zoo.inference.forecast.risk_sets import count_at_risk, count_exits, shrink_rates
from zoo.inference.forecast.seasonality import SeasonalCounts, sum_by_day
from zoo.stats.survival import SurvivalCurves

# The first age of each bin, in days. Bins grow by a factor of 1.25, and the last has no upper bound.
_AGE_EDGES = np.unique(np.append(0, 1.25 ** np.arange(30)).round()).astype(np.int64)
_MAX_AGE = int(_AGE_EDGES[-1])
_BIN_BY_AGE = np.searchsorted(_AGE_EDGES, np.arange(_MAX_AGE + 1), side="right") - 1
_HALF_LIFE_WEEKS, _PRIOR_HALF_LIFE_WEEKS = 20, 80
# The weights of the priors, in closings.
_HAZARD_PRIOR_CLOSINGS, _CAPACITY_PRIOR_CLOSINGS = 5, 10
# A week's closings are capped at this multiple of the expected number, plus 3 standard deviations.
_MAX_CLOSING_RATIO = 1.5
_MAX_HAZARD = 0.999


class RiskTable(NamedTuple):
    """The cases at risk and their closings, by past day and age bin: shape (n_past_weeks, 7, n_bins)."""

    at_risk: Array
    closings: Array

    @classmethod
    def from_grid(cls, grid: TimeGrid) -> Self:
        """Count the cases of `grid.history` that were not imported."""
        history, shape = grid.history, (7 * grid.past_week_count, 1)
        starts, ends = (
            _to_days(grid, times[~history.is_imported]) for times in (history.starts, history.ends)
        )
        groups, is_observed = (
            np.zeros(len(starts), dtype=np.int64),
            ~history.is_censored[~history.is_imported],
        )
        at_risk = count_at_risk(starts, ends, groups, _AGE_EDGES, shape)
        closings = count_exits(starts[is_observed], ends[is_observed], groups[is_observed], _AGE_EDGES, shape)
        return cls(*(counts.reshape(-1, 7, len(_AGE_EDGES)) for counts in (at_risk, closings)))


@dataclass(frozen=True, eq=False)
class LifeTable:
    """A case closes on a day with the probability `hazards[age] * capacities[day]`."""

    grid: TimeGrid
    #: Shape (n_origins, max_age + 1), by age in days. The last entry applies to all older cases.
    hazards: Array
    #: The weekday and holiday index of each future day, shape (n_origins, n_future_days).
    capacities: Array

    @classmethod
    def fit(cls, table: RiskTable, closings: SeasonalCounts, level_half_life: float | None = None) -> Self:
        """Estimate the hazards at each origin. With `level_half_life`, scale them to the latest closings.

        Each age bin is shrunk towards a longer history, and that towards a hazard that falls as 1 / age.
        """
        grid, profile = closings.grid, closings.profiles[-1]
        slot_weights = profile + 1e-9 * np.diff(grid.slot_edges[: len(profile) + 1]) / DAY

        def average_by_day(values: Array) -> Array:
            return sum_by_day((values * slot_weights)[:, np.newaxis]) / sum_by_day(slot_weights[np.newaxis])

        holiday_indices = average_by_day(closings.holiday_indices)
        at_risk = table.at_risk * average_by_day(closings.slot_exposures)[..., np.newaxis]
        weekly_at_risk, weekly_closings = at_risk.sum(axis=1), table.closings.sum(axis=1)
        totals = weekly_closings.sum(axis=1)

        weights = grid.compute_recency_weights(_PRIOR_HALF_LIFE_WEEKS)
        prior = _estimate_smooth_hazards(weights @ weekly_closings, weights @ weekly_at_risk)

        weights, expected = grid.compute_recency_weights(_HALF_LIFE_WEEKS), prior @ weekly_at_risk.T
        limits = _MAX_CLOSING_RATIO * expected + 3 * np.sqrt(expected)
        counts = (weights * ((limits + 1) / (totals + 1)).clip(max=1)) @ weekly_closings
        exposures = np.tensordot(weights, at_risk, axes=1)
        hazards = shrink_rates(counts, exposures.sum(axis=1), prior, _HAZARD_PRIOR_CLOSINGS)

        # Indirect standardisation: a weekday's index is its observed over its expected closings.
        expected = np.einsum("owb,ob->ow", exposures, hazards)
        weekday_indices = divide_or_zero(sum_by_day(closings.profiles[:, np.newaxis]), expected)
        weekday_indices *= expected.sum(axis=1, keepdims=True)
        weekday_indices[expected == 0] = 1
        exposures = np.einsum("owb,ow->ob", exposures, weekday_indices)
        hazards = shrink_rates(counts, exposures, prior, _HAZARD_PRIOR_CLOSINGS)

        if level_half_life:
            weights = grid.compute_recency_weights(level_half_life)
            expected = np.einsum("owb,ob,ow->o", np.tensordot(weights, at_risk, 1), hazards, weekday_indices)
            hazards *= shrink_rates(weights @ totals, expected, 1, _CAPACITY_PRIOR_CLOSINGS)[:, np.newaxis]
        capacities = weekday_indices[:, np.newaxis] * grid.select_future(holiday_indices)
        return cls(grid, hazards[:, _BIN_BY_AGE], capacities.reshape(len(hazards), -1))

    def project_closings(self, open_counts: Array, arrivals: Array) -> Array:
        """Compute the expected daily closings of several cohorts, in the shape of `arrivals`.

        Args:
            open_counts: The open cases by age, shape (n_cohorts, n_origins, max_age + 1).
            arrivals: The future arrivals, shape (n_cohorts, n_origins, n_future_days).
        """
        counts, closings, rows = open_counts.copy(), np.zeros(arrivals.shape), slice(None)
        for day in range(arrivals.shape[-1]):
            if day == 7 * MAX_BACKTEST_LEAD_WEEKS:
                counts, rows = counts[:, -1:], slice(-1, None)
            counts[..., 0] += arrivals[:, rows, day]
            closed = counts * (self.hazards[rows] * self.capacities[rows, day, np.newaxis]).clip(
                max=_MAX_HAZARD
            )
            closings[:, rows, day] = closed.sum(axis=-1)
            remaining = counts - closed
            counts[..., 0], counts[..., 1:] = 0, remaining[..., :-1]
            counts[..., -1] += remaining[..., -1]
        return closings

    def accumulate_hazards(self, day_count: int) -> Array:
        """Return the cumulative hazard of the next `day_count` average days, in the shape of `hazards`."""
        rates = -np.log1p(-self.hazards.clip(max=_MAX_HAZARD))
        cumulative = np.pad(
            np.pad(rates, [(0, 0), (0, day_count - 1)], "edge").cumsum(axis=1), [(0, 0), (1, 0)]
        )
        return cumulative[:, day_count:] - cumulative[:, :-day_count]

    def predict_survival(self, starts: Array, days: Array) -> Array:
        """Predict the survival of the open cases with `starts` at `days` after the last origin.

        The result has shape (len(starts), len(days)).
        """
        ages = (7 * self.grid.past_week_count - _to_days(self.grid, starts)).clip(max=_MAX_AGE)
        (ages, indices), capacities = np.unique(ages, return_inverse=True), self.capacities[-1]
        future_ages = (ages[:, np.newaxis] + np.arange(len(capacities))).clip(max=_MAX_AGE)
        survival = np.cumprod(1 - (self.hazards[-1, future_ages] * capacities).clip(max=_MAX_HAZARD), axis=1)
        return SurvivalCurves(np.arange(1, len(capacities) + 1), survival).evaluate_survival(days)[indices]


def count_open_cases_by_age(grid: TimeGrid, case_mask: Array) -> Array:
    """Count the open cases of `case_mask` by origin and age in days, shape (n_origins, max_age + 1)."""
    starts, ends = (_to_days(grid, times[case_mask]) for times in (grid.history.starts, grid.history.ends))
    ages = ((day - starts[(starts < day) & (ends >= day)]).clip(max=_MAX_AGE) for day in 7 * grid.origins)
    return np.array([np.bincount(open_ages, minlength=_MAX_AGE + 1) for open_ages in ages], dtype=float)


def _estimate_smooth_hazards(counts: Array, exposures: Array) -> Array:
    """Shrink each age bin's hazard towards that of the previous bin, continued in proportion to 1 / age."""
    hazards, previous = np.zeros(counts.shape), np.full(len(counts), 0.1)
    decays = (np.append(0, _AGE_EDGES[:-1]) + 3) / (_AGE_EDGES + 3)
    for index, decay in enumerate(decays):
        previous = hazards[:, index] = shrink_rates(
            counts[:, index], exposures[:, index], previous * decay, 1
        )
    return hazards


def _to_days(grid: TimeGrid, times: Array) -> Array:
    return (times - grid.slot_edges[0]) // DAY
