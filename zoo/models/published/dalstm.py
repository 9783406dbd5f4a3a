"""The `dalstm` model."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar, Self

from torch import Tensor, nn

from zoo.data.events import Events
from zoo.features.attributes import AttributeFeatures
from zoo.features.block import Feature
from zoo.model import Training
from zoo.models.neural.optimizers import NAdam
from zoo.models.published import inputs
from zoo.models.published.base import TRAINING_SPACE, PublishedModel
from zoo.models.published.layers import LstmLayer, OneHotLstmBody
from zoo.models.published.loaders import SequenceLoader
from zoo.settings import Choice, Range, Settings, Space


@dataclass(frozen=True)
class DaLstmFeatures(inputs.CurrentActivityFeatures):
    """The activity, the attributes, the times since the previous and the first event, hour and weekday."""

    attributes: AttributeFeatures

    @classmethod
    def fit(cls, data: Training, settings: Settings) -> Self:
        # The paper has no features of an attribute's history.
        attributes = replace(AttributeFeatures.fit(data, settings), dynamic_attributes=[])
        return cls(inputs.build_activity_vocabulary(data), attributes)

    def compute_features(self, events: Events) -> Iterator[Feature]:
        yield from super().compute_features(events)
        yield from self.attributes.compute_features(events)
        yield from inputs.compute_time_features(
            events, inputs.GAP, inputs.ELAPSED_TIME, inputs.HOUR, inputs.WEEKDAY
        )


class DaLstm(PublishedModel):
    """The data-aware LSTM of Navarin, Vincenzi, Polato and Sperduti (2017): two layers, and one head."""

    space: ClassVar[Space] = {
        **TRAINING_SPACE,
        "width": Choice(150, (50, 100, 150)),
        "dropout": Range(0.2, 0.0, 0.5),
        "learning_rate": Range(0.002, 0.0005, 0.01, log=True),
    }
    feature_type = DaLstmFeatures
    scaling_rule = inputs.compute_range_scaling

    def build_body(self) -> nn.Module:
        level_counts = self.layout.level_counts
        first_layer, second_layer = (
            LstmLayer(input_size, self.width, output_dropout=self.settings["dropout"])
            for input_size in (sum(level_counts) + len(self.layout.scalings), self.width)
        )
        return OneHotLstmBody(level_counts, first_layer, [second_layer])

    def build_loader(self, events: Events) -> SequenceLoader:
        return SequenceLoader(events, self.build_tensors(events), batch_size=self.settings["batch_size"])

    def build_optimizer(self, weights: list[Tensor]) -> NAdam:
        return NAdam(weights)
