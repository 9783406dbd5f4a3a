"""The members of the `auto` ensemble, with their settings and initial weights."""

from enum import Enum
from typing import NamedTuple

import numpy as np

from zoo.model import Kind, Model, Target
from zoo.models.ensemble.bins import is_binned
from zoo.models.trees.quantile_forest import QuantileForest
from zoo.registry import import_model_class
from zoo.settings import Settings

MAX_SMALL_LOG_EVENTS = 25_000
_EVENTS_PER_TREE = 50_000


class OutputType(Enum):
    """Type of a member's output: the target's `Kind`, or `BINS` for a discretized regression target."""

    CLASSIFICATION, REGRESSION, SURVIVAL, BINS = Kind.CLASS, Kind.NUMBER, Kind.TIME, "bins"

    @classmethod
    def from_target(cls, target: Target) -> OutputType:
        """Return the output type that `target` requires."""
        return cls.BINS if is_binned(target) else cls(target.kind)


class EnsembleMember(NamedTuple):
    """Configuration of one ensemble member."""

    model: type[Model]
    settings: Settings
    #: For each output type that it is fitted for, its selection count at the start of ensemble selection.
    initial_weights: dict[OutputType, int]
    #: Whether its initial fit and its refit are averaged, which helps models with high variance.
    is_bagged: bool = False

    def supports_target(self, target: Target) -> bool:
        """Return whether the member is fitted for the output type of `target`."""
        return OutputType.from_target(target) in self.initial_weights


def get_ensemble_members(event_count: int, has_text: bool = False) -> list[EnsembleMember]:
    """Return the members for a log of `event_count` events, in the order in which they are fitted.

    The most useful come first, because the time budget may expire. A log of at most `MAX_SMALL_LOG_EVENTS`
    events gets two additional members, and a larger one gets a wider LSTM. A log with free text gets a second
    LSTM with fewer other inputs and more dropout: the hundreds of sparse term weights raise a network's
    variance, and trees make little use of them.
    """
    classes, numbers, bins = OutputType.CLASSIFICATION, OutputType.REGRESSION, OutputType.BINS
    is_large, lightgbm = event_count > MAX_SMALL_LOG_EVENTS, import_model_class("lightgbm")
    rich_encoding = {"encoding": "rich"}
    row_fraction = float(np.clip(_EVENTS_PER_TREE / event_count, 0.3, 0.8))
    lightgbm_params = rich_encoding | {"row_share": row_fraction}
    lstm_params = rich_encoding | {"width": 128 if is_large else 64}
    lstm = EnsembleMember(import_model_class("lstm"), lstm_params, {classes: 6, bins: 1}, is_bagged=True)
    members = [
        EnsembleMember(import_model_class("baseline"), {}, {numbers: 0}),
        EnsembleMember(import_model_class("markov"), {}, {classes: 0, numbers: 0}),
        EnsembleMember(lightgbm, lightgbm_params, {classes: 6 if is_large else 2}, is_bagged=is_large),
        EnsembleMember(lightgbm.variant(Kind.NUMBER), lightgbm_params, {numbers: 6}, is_bagged=is_large),
        EnsembleMember(QuantileForest, rich_encoding, {bins: 1}),
        lstm,
    ]
    if has_text:
        text_params = lstm_params | {"encoding": "default", "dropout": 0.3}
        members.append(EnsembleMember(lstm.model, text_params, {classes: 6}, is_bagged=True))
    if not is_large:
        xgboost, forest = import_model_class("xgboost"), import_model_class("random-forest")
        xgboost_params = {"depth": 4, "learning_rate": 0.1, "category_split": 4, "min_leaf_weight": 1.0}
        members.append(EnsembleMember(xgboost, rich_encoding | xgboost_params, {classes: 6}, is_bagged=True))
        members.append(EnsembleMember(forest, rich_encoding | {"trees": 50}, {classes: 2}))
    return members
