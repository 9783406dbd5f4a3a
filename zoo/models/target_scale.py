"""Logarithmic and linear transformations of regression targets."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from zoo.data.events import Array
from zoo.model import Examples


@dataclass(frozen=True)
class TargetScaler:
    """The transformation `log1p(y / linear_limit)`: about linear below `linear_limit`, logarithmic above.

    It compresses the long tails of durations. It is monotonic, so it preserves the median, which is the
    prediction that minimizes the absolute error.
    """

    linear_limit: float
    max_value: float

    @classmethod
    def fit(cls, samples: Examples, fraction_of_mean: float = 1.0) -> Self:
        """Set `linear_limit` to `fraction_of_mean` times the weighted mean label, or to 1 if that is 0."""
        mean = float(np.average(samples.values, weights=samples.weights))
        return cls(mean * fraction_of_mean or 1.0, float(samples.values.max()))

    def transform(self, values: Array) -> Array:
        """Map non-negative labels to the logarithmic scale."""
        return np.log1p(values / self.linear_limit)

    def inverse_transform(self, outputs: Array) -> Array:
        """Map model outputs to the unit of the labels, clipped to [0, `max_value`]."""
        log_values = outputs.astype(np.float64).clip(0, np.log1p(self.max_value / self.linear_limit))
        return np.expm1(log_values) * self.linear_limit

    def to_dict(self) -> dict[str, float]:
        """Return the JSON object that saved models store."""
        return {"typical": self.linear_limit, "largest": self.max_value}

    @classmethod
    def from_dict(cls, state: dict[str, float]) -> Self:
        """Restore a scaler from the result of `to_dict`."""
        return cls(state["typical"], state["largest"])


class LinearScaler(TargetScaler):
    """The transformation `y / linear_limit`, under which the L1 loss is proportional to the MAE."""

    def transform(self, values: Array) -> Array:
        return values / self.linear_limit

    def inverse_transform(self, outputs: Array) -> Array:
        return (outputs.astype(np.float64) * self.linear_limit).clip(0, self.max_value)


@dataclass(frozen=True)
class StandardScaler(TargetScaler):
    """The transformation `(y - mean) / linear_limit`, where `linear_limit` is the standard deviation."""

    mean: float = 0.0

    @classmethod
    def fit(cls, samples: Examples, fraction_of_mean: float = 1.0) -> Self:
        """Estimate the mean and the standard deviation, which is 1 for constant labels."""
        values = samples.values
        return cls(float(values.std()) or 1.0, float(values.max()), float(values.mean()))

    def transform(self, values: Array) -> Array:
        return (values - self.mean) / self.linear_limit

    def inverse_transform(self, outputs: Array) -> Array:
        return (outputs.astype(np.float64) * self.linear_limit + self.mean).clip(0, self.max_value)

    def to_dict(self) -> dict[str, float]:
        return super().to_dict() | {"mean": self.mean}

    @classmethod
    def from_dict(cls, state: dict[str, float]) -> Self:
        return cls(state["typical"], state["largest"], state["mean"])


class IdentityScaler(LinearScaler):
    """Leaves the labels unchanged."""

    @classmethod
    def fit(cls, samples: Examples, fraction_of_mean: float = 1.0) -> Self:
        """Record the largest label, to which predictions are clipped."""
        return cls(1.0, float(samples.values.max()))
