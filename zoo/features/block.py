"""The interface of feature blocks, the groups of columns from which an encoding is built."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

from zoo.data.events import Array, Events
from zoo.features.vocabulary import FIRST_CODE
from zoo.model import Training
from zoo.settings import Settings


class Feature(NamedTuple):
    """A feature column: numbers (NaN if missing) or, if `levels` is positive, codes less than `levels`."""

    name: str
    values: Array
    levels: int = 0
    #: The names of the codes from `FIRST_CODE` on.
    categories: Sequence[str] = ()


def make_categorical(name: str, codes: Array, vocabulary: Sequence[str]) -> Feature:
    """Build a categorical feature from `codes`, the result of `encode_categories` for `vocabulary`."""
    return Feature(name, codes, len(vocabulary) + FIRST_CODE, vocabulary)


class FeatureBlock(ABC):
    """A group of feature columns. A subclass is a dataclass that stores its fitted state as JSON values."""

    @classmethod
    def fit(cls, data: Training, settings: Settings) -> Self:
        """Fit the block's state on the training rows of `data`. By default, a block has no state."""
        return cls()

    @abstractmethod
    def compute_features(self, events: Events) -> Iterator[Feature]:
        """Yield the block's columns for `events`, each with values of shape (n_rows,)."""
