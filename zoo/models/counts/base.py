"""The contract of a count-level model. It sees the weekly counts of a log, and none of its cases."""

from abc import abstractmethod
from pathlib import Path
from typing import NamedTuple

from zoo.data.events import Array, Events
from zoo.model import Kind, Model, Target, Training

#: The names of the rows of a count history, in order.
SERIES_NAMES = ("arriving", "closing", "backlog")


class CountForecast(NamedTuple):
    """A forecast of each of `SERIES_NAMES`, in cases."""

    #: The point forecast, of shape (3, n_weeks).
    point: Array
    #: The quantiles, of shape (3, n_weeks, n_levels).
    quantiles: Array


class CountModel(Model):
    """The base class of count-level models. Implement `forecast`, and register it as any other model.

    It is fitted anew in each call, so it is neither tuned nor saved, and cannot be champion.
    """

    kinds = frozenset[Kind]()

    @abstractmethod
    def forecast(self, history: Array, week_count: int, quantile_levels: Array) -> CountForecast:
        """Forecast the `week_count` weeks after `history`.

        Args:
            history: Floats of shape (3, n_past_weeks), oldest first: the arrivals and the closings of each
                week, and the backlog at its end.
            week_count: The number of weeks to forecast.
            quantile_levels: Ascending probabilities, symmetric around 0.5.
        """

    def get_unavailable_reason(self) -> str | None:
        """Return the reason why the model cannot run here, such as a missing library, or `None`."""
        return None

    def declines(self, kind: Kind, events: Events) -> str | None:
        return "it forecasts only counts; use --task workload"

    def fit(self, data: Training) -> None:
        raise TypeError(f"{type(self).__name__} is a CountModel, which does not train on cases")

    def predict(self, events: Events, rows: Array, target: Target) -> Array:
        raise TypeError(f"{type(self).__name__} is a CountModel, which does not predict for cases")

    def save(self, folder: Path) -> None:
        """Write nothing, since there is no fitted state."""

    def load(self, folder: Path) -> None:
        """Read nothing, since there is no fitted state."""
