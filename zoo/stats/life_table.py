"""A life table: piecewise-constant hazard rates by age, weighted towards recent calendar time."""

from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from zoo.stats.filters import apply_gaussian_filter

_BIN_RATIO, _FIRST_BIN_QUANTILE, _MIN_FIRST_BIN_FRACTION = 1.4, 0.02, 1e-5
#: The long-term table has this multiple of the recent table's half-life.
LONG_TERM_FACTOR = 4
# Prior weights in events: of a bin's predecessor in the long-term table, and of that table in the recent one.
_TAIL_PRIOR_COUNT, _RECENT_PRIOR_COUNT = 2.0, 20.0
# The standard deviation, in age bins, of the kernel that smooths the ratio of recent to long-term hazards.
_DRIFT_KERNEL_WIDTH = 3.0


class RiskIntervals(NamedTuple):
    """Intervals of age in which a case was at risk. All arrays have shape (n_intervals,) and one unit."""

    entry_ages: NDArray
    exit_ages: NDArray
    #: Whether the interval ends with the event. Otherwise it is censored, or another interval continues it.
    event_observed: NDArray
    #: The time from the end of the interval to the end of the data.
    lags: NDArray

    def count_events(self, edges: NDArray, half_life: float) -> tuple[NDArray, NDArray]:
        """Sum the events and the exposure between the ages `edges`, halved for each `half_life` of lag."""
        rate, observed = np.log(2) / half_life, self.event_observed
        bins = np.searchsorted(edges, self.exit_ages[observed]).clip(1) - 1
        exposure = np.zeros(len(edges) - 1)
        for index, (lower, upper) in enumerate(pairwise(edges)):
            overlaps = np.flatnonzero((self.entry_ages < upper) & (self.exit_ages > lower))
            exit_ages = np.minimum(self.exit_ages[overlaps], upper)
            lengths = exit_ages - np.maximum(self.entry_ages[overlaps], lower)
            lags = self.lags[overlaps] + self.exit_ages[overlaps] - exit_ages
            exposure[index] = (np.exp(-rate * lags) * -np.expm1(-rate * lengths)).sum() / rate
        return np.bincount(bins, np.exp(-rate * self.lags[observed]), len(exposure)), exposure


class LifeTable(NamedTuple):
    """The hazard rates `hazards` between the ages `edges`.

    Beyond the last edge, the hazard falls as 1 / age, and the median time left is at least the age.
    """

    edges: NDArray
    hazards: NDArray

    @classmethod
    def fit(cls, intervals: RiskIntervals, half_life: float) -> Self:
        """Estimate the hazards in geometric age bins, from the exposure weighted by `half_life`.

        Each bin is shrunk to a long-term estimate, which is rescaled by the drift of neighbouring bins. That
        estimate is shrunk to a hazard that falls as 1 / age, so that sparse old bins imply no early end.
        """
        max_age = intervals.exit_ages.max(initial=0) or 1.0
        event_ages = intervals.exit_ages[intervals.event_observed]
        first_edge = np.quantile(event_ages, _FIRST_BIN_QUANTILE) if len(event_ages) else max_age
        first_edge = max(first_edge, _MIN_FIRST_BIN_FRACTION * max_age)
        edge_count = int(np.log(max_age / first_edge) / np.log(_BIN_RATIO)) + 2
        edges = np.append(0, first_edge * _BIN_RATIO ** np.arange(edge_count))

        events, exposure = intervals.count_events(edges, LONG_TERM_FACTOR * half_life)
        hazards, prior = np.zeros(len(events)), (events.sum() + 0.5) / (exposure.sum() or max_age)
        for index in range(len(hazards)):
            hazards[index] = _shrink_rate(events[index], exposure[index], prior, _TAIL_PRIOR_COUNT)
            prior = hazards[index] / _BIN_RATIO

        events, exposure = intervals.count_events(edges, half_life)
        expected = exposure * hazards
        overall_drift = _shrink_rate(events.sum(), expected.sum(), 1.0, _RECENT_PRIOR_COUNT)
        drift = _shrink_rate(
            _sum_neighbours(events), _sum_neighbours(expected), overall_drift, _RECENT_PRIOR_COUNT
        )
        return cls(edges, _shrink_rate(events, exposure, hazards * drift, _RECENT_PRIOR_COUNT))

    def compute_cumulative_hazard(self, ages: NDArray) -> NDArray:
        """Integrate the hazard from age 0 to `ages`, of any shape."""
        edges = self.edges
        integrals = np.interp(ages, edges, np.append(0, np.cumsum(self.hazards * np.diff(edges))))
        tail_scale = min(self.hazards[-1] * edges[-2:].mean(), 1)
        return integrals + tail_scale * np.log(np.maximum(ages / edges[-1], 1))


def _shrink_rate(events: NDArray, exposure: NDArray, prior: NDArray | float, prior_count: float) -> NDArray:
    """Return the posterior mean rate under a gamma prior of mean `prior` and shape `prior_count`."""
    return (events + prior_count) / (exposure + prior_count / prior)


def _sum_neighbours(counts: NDArray) -> NDArray:
    """Sum `counts` under a Gaussian kernel whose peak weight is 1."""
    kernel_area = _DRIFT_KERNEL_WIDTH * np.sqrt(2 * np.pi)
    return kernel_area * apply_gaussian_filter(counts, _DRIFT_KERNEL_WIDTH, "constant")
