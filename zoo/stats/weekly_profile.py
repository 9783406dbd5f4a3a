"""The distribution of events over the hours of the week, as a transformation of time."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

HOURS_PER_WEEK = 168
_HOUR = 3_600_000_000
WEEK_MICROSECONDS = HOURS_PER_WEEK * _HOUR
# A shorter period cannot tell a weekly pattern from a trend.
_MIN_WEEKS = 2
# The count of each calendar hour is clipped at this quantile, so that one bulk operation is no pattern.
_CLIP_QUANTILE = 0.98
# The weight, in events, of the product of the weekday and hour-of-day distributions.
_PRIOR_COUNT = 100


class WeeklyProfile(NamedTuple):
    """The relative event rate in each hour of the week, with mean 1. Index 0 starts on Thursday at 00:00.

    Its integral is *operational time*, which passes quickly in busy hours and almost stops at night. All
    times are local, in microseconds since 1970.
    """

    rates: NDArray

    @classmethod
    def fit(cls, times: NDArray) -> Self:
        """Estimate the profile from event `times`. It is uniform unless they span at least two weeks."""
        hours, counts = np.unique((times // _HOUR).astype(np.int64), return_counts=True)
        if not len(hours) or np.ptp(hours) < _MIN_WEEKS * HOURS_PER_WEEK:
            return cls(np.ones(HOURS_PER_WEEK))
        weights = np.minimum(counts, np.quantile(counts, _CLIP_QUANTILE))
        table = np.bincount(hours % HOURS_PER_WEEK, weights, HOURS_PER_WEEK).reshape(7, 24)
        prior = np.outer(table.sum(axis=1) + 0.5, table.sum(axis=0) + 0.5)
        rates = (table + _PRIOR_COUNT * prior / prior.sum()).ravel()
        return cls(rates / rates.mean())

    def convert_to_operational(self, times: NDArray) -> NDArray:
        """Convert `times`, of any shape, to operational time. Whole weeks have the same length in both."""
        weeks, hours = np.divmod(times / _HOUR, HOURS_PER_WEEK)
        index = hours.astype(np.intp).clip(max=HOURS_PER_WEEK - 1)
        hours = (np.cumsum(self.rates) - self.rates)[index] + (hours - index) * self.rates[index]
        return (weeks * HOURS_PER_WEEK + hours) * _HOUR

    def convert_from_operational(self, times: NDArray) -> NDArray:
        """Invert `convert_to_operational`."""
        weeks, hours = np.divmod(times / _HOUR, HOURS_PER_WEEK)
        hours = np.interp(hours, np.append(0, np.cumsum(self.rates)), np.arange(HOURS_PER_WEEK + 1))
        return (weeks * HOURS_PER_WEEK + hours) * _HOUR
