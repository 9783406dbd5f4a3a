"""The weekday, holiday and yearly effects of a series of counts, as multiplicative indices."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from zoo.data.events import DAY, WEEK, Array
from zoo.inference.deadlines.holiday_dates import Holidays
from zoo.inference.forecast.history import SLOTS_PER_WEEK, TimeGrid, divide_or_zero
from zoo.stats.filters import apply_gaussian_filter, compute_moving_mean, compute_moving_median

_PROFILE_HALF_LIFE_WEEKS = 26
# With fewer weighted events than this, the weekly profile is shrunk towards a uniform one.
_MIN_PROFILE_EVENTS = 30
# The weight, in events, of the prior that a holiday is like the least busy day of the week.
_HOLIDAY_PRIOR_EVENTS = 5
_WEEKS_PER_YEAR = 52.18
# Added to weekly counts before taking ratios, which shrinks the ratios of small counts towards 1.
_PSEUDOCOUNT = 3
# The first weeks of a log are not typical of their season: closings lag behind arrivals.
_WARM_UP_WEEKS = 3


@dataclass(frozen=True, eq=False)
class SeasonalCounts:
    """The past arrivals or closings on `grid`, with their seasonal indices."""

    grid: TimeGrid
    #: The counts, of shape (n_past_weeks, SLOTS_PER_WEEK).
    counts: Array
    holidays: Holidays

    @cached_property
    def _is_holiday(self) -> Array:
        days = (self.grid.slot_edges[:-1] // DAY).view("datetime64[D]")
        return self.holidays.contains(days).reshape(-1, SLOTS_PER_WEEK)

    @cached_property
    def _observed_workdays(self) -> Array:
        return self.grid.observed_fractions * ~self._is_holiday[: len(self.counts)]

    @cached_property
    def profiles(self) -> Array:
        """Each slot's fraction of a week without holidays, shape (n_origins, SLOTS_PER_WEEK)."""
        weights = self.grid.compute_recency_weights(_PROFILE_HALF_LIFE_WEEKS)
        counts = weights @ (self.counts * (self._observed_workdays > 0))
        rates = divide_or_zero(counts, weights @ self._observed_workdays) * weights.sum(axis=1, keepdims=True)
        uniform = np.diff(self.grid.slot_edges[: SLOTS_PER_WEEK + 1]) / WEEK
        rates += uniform * (_MIN_PROFILE_EVENTS - rates.sum(axis=1, keepdims=True)).clip(0)
        return rates / rates.sum(axis=1, keepdims=True)

    @cached_property
    def holiday_indices(self) -> Array:
        """The index of each past and future slot, shape (n_weeks, SLOTS_PER_WEEK). It is 1 on other days."""
        profile, is_holiday = self.profiles[-1], self._is_holiday[: len(self.counts)]
        # A calendar day is the second slot of one grid day and the first slot of the next.
        day_fractions = profile[1::2] + np.roll(profile[::2], -1)
        prior = day_fractions.min() / max(np.median(day_fractions), 1e-9)
        workday_counts, exposures = (self.counts * ~is_holiday).sum(axis=1), self._observed_workdays @ profile
        levels = divide_or_zero(*(compute_moving_mean(x, 5) for x in (workday_counts, exposures)))
        expected = levels @ ((self.grid.observed_fractions * is_holiday) @ profile)
        observed = self.counts[is_holiday].sum()
        index = (observed + _HOLIDAY_PRIOR_EVENTS * prior) / (expected + _HOLIDAY_PRIOR_EVENTS)
        return np.where(self._is_holiday, index, 1.0)

    @cached_property
    def slot_exposures(self) -> Array:
        """Each past slot's observed fraction times its holiday index, in the shape of `counts`."""
        return self.grid.observed_fractions * self.holiday_indices[: len(self.counts)]

    @cached_property
    def exposures(self) -> Array:
        """Each past week's length in observed weeks without holidays, shape (n_past_weeks,)."""
        return self.slot_exposures @ self.profiles[-1]

    @cached_property
    def weekly_rates(self) -> Array:
        """The counts of each past week divided by `exposures`."""
        return divide_or_zero(self.counts.sum(axis=1), self.exposures)

    @cached_property
    def yearly_indices(self) -> Array:
        """The index of each past and future week, from the same week of earlier years, shape (n_weeks,).

        It is the product of a smooth season and of short dips or peaks, such as the last week of December,
        which count in proportion to their significance. An index depends on no count of the 26 weeks before
        it, so one array serves all origins.
        """
        weeks, is_usable = np.arange(len(self.counts)), self.exposures > 0.5
        if not is_usable.any():
            return np.ones(len(self.holiday_indices))
        rates = np.interp(weeks, weeks[is_usable], self.weekly_rates[is_usable]) + _PSEUDOCOUNT
        season = apply_gaussian_filter(compute_moving_median(rates, 5), 3)
        smooth_effects = (season / compute_moving_mean(rates, 51) - 1).clip(-0.9, 1)
        short_effects = (apply_gaussian_filter(rates, 0.6) / season - 1).clip(-1, 0.5)
        # 1.48 times the median absolute deviation estimates the standard deviation.
        noise = 1.48 * compute_moving_median(np.abs(short_effects), 23)
        is_usable &= weeks >= _WARM_UP_WEEKS
        effects = np.stack([np.ones(len(weeks)), smooth_effects, short_effects, noise]) * is_usable
        year_counts, smooth_sums, short_sums, noise_sums = self._sum_earlier_years(effects)
        significance = divide_or_zero(short_sums**2, short_sums**2 + 4 * noise_sums**2 / year_counts.clip(1))
        return (1 + smooth_sums / (year_counts + 1)) * (1 + significance * short_sums / (year_counts + 0.3))

    def _sum_earlier_years(self, values: Array) -> Array:
        """Sum `values`, of shape (k, n_past_weeks), over the same week of earlier years, to (k, n_weeks)."""
        sums = np.zeros((len(values), len(self.holiday_indices)))
        for year in range(1, int(sums.shape[1] / _WEEKS_PER_YEAR) + 1):
            later_sums = sums[:, round(year * _WEEKS_PER_YEAR) :][:, : values.shape[1]]
            later_sums += values[:, : later_sums.shape[1]]
        return sums

    @cached_property
    def future_indices(self) -> Array:
        """The weekday and holiday index of each slot, shape (n_origins, n_future_weeks, SLOTS_PER_WEEK)."""
        return self.profiles[:, np.newaxis] * self.grid.select_future(self.holiday_indices)

    def distribute_daily_counts(self, daily_counts: Array) -> Array:
        """Split `daily_counts`, of shape (n_origins, n_future_days), into the shape of `future_indices`."""
        indices = self.future_indices.reshape(*daily_counts.shape, 2) + np.array([1e-12, 0])
        slot_counts = daily_counts[..., np.newaxis] * indices / indices.sum(axis=-1, keepdims=True)
        return slot_counts.reshape(self.future_indices.shape)


def sum_by_day(slot_values: Array) -> Array:
    """Sum `slot_values`, of shape (..., n_weeks, SLOTS_PER_WEEK), to shape (..., n_days)."""
    return slot_values.reshape(*slot_values.shape[:-2], -1, 2).sum(axis=-1)
