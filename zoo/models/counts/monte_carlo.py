"""The throughput Monte Carlo simulation of agile planning tools."""

from typing import ClassVar

import numpy as np

from zoo.data.events import Array
from zoo.models.counts.base import CountForecast, CountModel
from zoo.settings import Fixed, Space

_SIMULATION_COUNT = 10_000


class ThroughputMonteCarlo(CountModel):
    """Draws each future week's arrivals and throughput together from one of the last `weeks` weeks.

    The backlog accumulates their difference, and a week closes at most the cases that are open in it. The
    point forecast is the median of the simulations. With `weeks=0`, all past weeks are drawn from.
    """

    space: ClassVar[Space] = {"weeks": Fixed(12)}

    def forecast(self, history: Array, week_count: int, quantile_levels: Array) -> CountForecast:
        rng, recent = np.random.default_rng(self.runtime.seed), history[:2, -self.settings["weeks"] :]
        backlog, weeks = np.full(_SIMULATION_COUNT, history[2, -1]), []
        for _ in range(week_count):
            arrivals, throughput = rng.choice(recent, _SIMULATION_COUNT, axis=1)
            closings = np.minimum(throughput, backlog + arrivals)
            backlog = backlog + arrivals - closings
            weeks.append([arrivals, closings, backlog])
        # The axes of `weeks` are week, series and simulation.
        quantiles = np.quantile(weeks, [0.5, *quantile_levels], axis=2).T
        return CountForecast(quantiles[..., 0], quantiles[..., 1:])
