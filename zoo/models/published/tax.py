"""The `tax-lstm` model."""

from collections.abc import Iterator
from typing import ClassVar

from torch import Tensor, nn

from zoo.data.events import Events
from zoo.features.block import Feature
from zoo.models.neural.optimizers import NAdam
from zoo.models.published import inputs
from zoo.models.published.base import TRAINING_SPACE, PublishedModel
from zoo.models.published.layers import LstmLayer, OneHotLstmBody
from zoo.models.published.loaders import SequenceLoader
from zoo.settings import Choice, Range, Space

_MAX_GRADIENT = 3.0


class TaxFeatures(inputs.CurrentActivityFeatures):
    """The activity, the position, the times since the previous and the first event, the hour and weekday."""

    def compute_features(self, events: Events) -> Iterator[Feature]:
        yield from super().compute_features(events)
        yield Feature("position", events.position + 1)
        yield from inputs.compute_time_features(
            events, inputs.GAP, inputs.ELAPSED_TIME, inputs.HOUR, inputs.WEEKDAY
        )


class TaxLstm(PublishedModel):
    """Tax, Verenich, La Rosa and Dumas (2017): a shared LSTM, followed by one LSTM per head."""

    space: ClassVar[Space] = {
        **TRAINING_SPACE,
        "width": Choice(100, (50, 100, 150)),
        "dropout": Range(0.2, 0.0, 0.5),
        "learning_rate": Range(0.005, 0.001, 0.02, log=True),
    }
    feature_type = TaxFeatures
    scaling_rule = inputs.compute_mean_scaling
    predicted_features = (inputs.ACTIVITY, inputs.GAP)

    def build_body(self) -> nn.Module:
        width, dropout, level_counts = self.width, self.settings["dropout"], self.layout.level_counts
        shared = LstmLayer(sum(level_counts) + len(self.layout.scalings), width, dropout)
        branches = [LstmLayer(width, width, dropout) for _ in range(1 + len(self.list_auxiliary_features()))]
        return OneHotLstmBody(level_counts, shared, branches)

    def build_loader(self, events: Events) -> SequenceLoader:
        return SequenceLoader(events, self.build_tensors(events), batch_size=self.settings["batch_size"])

    def build_optimizer(self, weights: list[Tensor]) -> NAdam:
        return NAdam(weights, _MAX_GRADIENT)
