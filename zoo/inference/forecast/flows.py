"""The expected flows of cases into and out of each group, and their backtest."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from zoo.data.events import Array


class Flows(NamedTuple):
    """Expected case counts of shape (n_origins, n_groups, n_periods). The backlogs are derived from them.

    `open` refers to the cases that are open at the origin, and `new` to those that arrive later.
    """

    #: The open cases at the origin, shape (n_origins, n_groups, 1).
    initial_backlog: Array
    arriving: Array
    closing_open: Array
    closing_new: Array
    #: The hand-overs to and from a group, and their difference among the open cases.
    handed_in: Array
    handed_out: Array
    net_handed_open: Array

    @property
    def closing(self) -> Array:
        """All closings."""
        return self.closing_open + self.closing_new

    @property
    def backlog(self) -> Array:
        """The open cases at the end of each period."""
        return self._accumulate(self.arriving + self.handed_in - self.handed_out - self.closing)

    @property
    def backlog_open(self) -> Array:
        """The part of `backlog` that is open at the origin."""
        return self._accumulate(self.net_handed_open - self.closing_open)

    def _accumulate(self, net_flows: Array) -> Array:
        return (self.initial_backlog + net_flows.cumsum(axis=-1)).clip(0)

    def select(self, origins: slice, period_count: int | None = None) -> Flows:
        """Select `origins` and the first `period_count` periods."""
        return Flows(*(values[origins, :, :period_count] for values in self))


@dataclass(frozen=True, eq=False)
class Backtest:
    """The forecasts from past origins, with what then happened. It may cover only the first periods."""

    flows: Flows
    #: For each of `SERIES_NAMES`, the counts in the shape of `flows.arriving`, NaN where they are unknown.
    actuals: Mapping[str, Array]
    #: The naive rule's forecast of `closing` and `backlog`.
    naive_forecasts: Mapping[str, Array]
    #: The weight of each origin's errors, shape (n_origins,).
    origin_weights: Array


@dataclass(frozen=True, eq=False)
class Forecast:
    """The served flows, which have a single origin, and the backtest of the method that computed them."""

    flows: Flows
    backtest: Backtest
    #: The series for which the naive rule is served.
    naive_series: Sequence[str]
