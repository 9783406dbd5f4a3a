"""The per-event inputs of the published baselines: category codes and scaled numbers."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from zoo.data.events import Array, Events
from zoo.features.block import Feature, FeatureBlock, make_categorical
from zoo.features.time import TimeFeatures
from zoo.features.vocabulary import build_vocabulary, encode_categories
from zoo.model import Training
from zoo.settings import Settings

# Feature names. All but the first two are those of `TimeFeatures`.
ACTIVITY, ROLE = "activity", "role"
GAP, ELAPSED_TIME = "seconds since the last event", "seconds since the start"
PREVIOUS_GAP = "seconds between events, 1 before"
HOUR, WEEKDAY = "hour", "weekday"
# Scaled numbers are clipped to this magnitude, so that an outlier cannot overflow float32.
_MAX_SCALED_VALUE = 1000

#: Maps a feature's finite training values to the offset and the divisor that scale it.
type ScalingRule = Callable[[Array], tuple[float, float]]


def compute_mean_scaling(values: Array) -> tuple[float, float]:
    """Return the offset and divisor that give `values` the mean 1."""
    return 0.0, float(values.mean())


def compute_range_scaling(values: Array) -> tuple[float, float]:
    """Return the offset and divisor that map `values` to [0, 1]."""
    return float(values.min()), float(np.ptp(values))


def compute_standard_scaling(values: Array) -> tuple[float, float]:
    """Return the offset and divisor that give `values` the mean 0 and the standard deviation 1."""
    return float(values.mean()), float(values.std())


def compute_time_features(events: Events, *names: str) -> list[Feature]:
    """Compute the columns `names` of `TimeFeatures`. The time since an event that does not exist is 0."""
    values = {feature.name: feature.values for feature in TimeFeatures().compute_features(events)}
    return [Feature(name, np.nan_to_num(values[name])) for name in names]


@dataclass(frozen=True)
class CurrentActivityFeatures(FeatureBlock):
    """The activity of each event. A subclass adds the other inputs of its paper."""

    activities: list[str]

    @classmethod
    def fit(cls, data: Training, settings: Settings) -> Self:
        return cls(build_activity_vocabulary(data))

    def compute_features(self, events: Events) -> Iterator[Feature]:
        yield make_categorical(ACTIVITY, encode_categories(events.activity, self.activities), self.activities)


def find_training_events(data: Training) -> Array:
    """Return the indices of the events in training prefixes, which include those that have no label."""
    return np.flatnonzero(data.events.cut_after(data.train_rows))


def build_activity_vocabulary(data: Training) -> list[str]:
    """List the activities of the training prefixes, most frequent first."""
    return build_vocabulary(data.events.activity, find_training_events(data))


@dataclass(frozen=True)
class InputLayout:
    """The columns of a network's two input matrices, `codes` and `numbers`, by feature name."""

    #: The name and the code count of each categorical feature.
    levels: list[tuple[str, int]]
    #: The name, offset and divisor of each numeric feature.
    scalings: list[tuple[str, float, float]]

    @classmethod
    def fit(cls, features: Iterable[Feature], rows: Array, compute_scaling: ScalingRule) -> Self:
        """Fit the scaling of each numeric feature on `rows`. A constant feature gets the divisor 1."""
        levels, scalings = [], []
        for feature in features:
            if feature.levels:
                levels.append((feature.name, feature.levels))
            else:
                values = feature.values[rows][np.isfinite(feature.values[rows])]
                offset, divisor = compute_scaling(values) if len(values) else (0.0, 1.0)
                scalings.append((feature.name, offset, divisor or 1.0))
        return cls(levels, scalings)

    @property
    def level_counts(self) -> list[int]:
        """The code count of each column of `codes`."""
        return [count for _, count in self.levels]

    def build_matrices(self, features: Iterable[Feature]) -> tuple[Array, Array]:
        """Return `codes` (int64) and `numbers` (float32, 0 if missing), each with one row per event."""
        codes, numbers, scalings = [], [], iter(self.scalings)
        for feature in features:
            if feature.levels:
                codes.append(feature.values.astype(np.int64))
            else:
                _, offset, divisor = next(scalings)
                values = ((feature.values - offset) / divisor).clip(-_MAX_SCALED_VALUE, _MAX_SCALED_VALUE)
                numbers.append(np.nan_to_num(values.astype(np.float32)))
        return np.column_stack(codes), np.column_stack(numbers)
