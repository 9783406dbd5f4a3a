"""The naive workload forecast, which is the reference for all other forecasts."""

import numpy as np

from zoo.data.events import Array
from zoo.models.counts.base import CountForecast, CountModel

#: The naive rule averages this many weeks.
NAIVE_WEEKS = 8
# The quantiles come from the errors of at most this many past origins.
_ERROR_ORIGIN_COUNT = 52


class Naive(CountModel):
    """Arrivals and closings stay at their mean of the last eight weeks, and the backlog stays as it is.

    The quantiles add the empirical quantiles of this rule's past errors at the same lead time. Beyond half
    the length of the history, the errors at that lead time are used.
    """

    def forecast(self, history: Array, week_count: int, quantile_levels: Array) -> CountForecast:
        stops = np.arange(1, history.shape[1] + 1)
        starts = (stops - NAIVE_WEEKS).clip(0)
        sums = np.pad(history[:2].cumsum(axis=1), ((0, 0), (1, 0)))
        # Column t is the forecast that is made after week t.
        points = np.vstack([(sums[:, stops] - sums[:, starts]) / (stops - starts), history[2]])
        leads = np.arange(1, week_count + 1).clip(max=len(stops) // 2)
        errors = [(history[:, lead:] - points[:, :-lead])[:, -_ERROR_ORIGIN_COUNT:] for lead in leads]
        offsets = np.stack([np.quantile(error, quantile_levels, axis=1).T for error in errors], axis=1)
        point = points[:, -1:].repeat(week_count, axis=1)
        return CountForecast(point, point[..., np.newaxis] + offsets)
