"""The `camargo-lstm` model."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import torch
from torch import Tensor, nn

from zoo.data.events import Events
from zoo.features.block import Feature
from zoo.features.vocabulary import FIRST_CODE, MISSING_CODE, UNKNOWN_CODE, encode_categories
from zoo.model import Training
from zoo.models.neural.optimizers import NAdam
from zoo.models.published import inputs
from zoo.models.published.base import TRAINING_SPACE, PublishedModel
from zoo.models.published.inputs import ACTIVITY, GAP, ROLE
from zoo.models.published.layers import LstmLayer, select_outputs
from zoo.models.published.loaders import SlidingWindowLoader
from zoo.models.published.roles import count_pairs, discover_roles, pretrain_embeddings
from zoo.settings import Choice, Fixed, Range, Settings, Space

# The first-layer LSTMs that each head reads. `None` is a task that the paper has no head for.
_EMBEDDINGS, _TIMES = "embeddings", "times"
_STREAMS_BY_FEATURE: dict[str | None, tuple[str, ...]] = {
    ACTIVITY: (_EMBEDDINGS,),
    ROLE: (_EMBEDDINGS,),
    GAP: (_TIMES,),
    None: (_EMBEDDINGS, _TIMES),
}


@dataclass(frozen=True)
class CamargoFeatures(inputs.CurrentActivityFeatures):
    """The activity, the role of the resource, and the time since the previous event or its logarithm."""

    role_by_resource: dict[str, int]
    uses_log_times: bool

    @classmethod
    def fit(cls, data: Training, settings: Settings) -> Self:
        roles = discover_roles(data.events, inputs.find_training_events(data), settings["role_similarity"])
        return cls(inputs.build_activity_vocabulary(data), roles, settings["time_scaling"] == "log")

    def compute_features(self, events: Events) -> Iterator[Feature]:
        yield from super().compute_features(events)
        roles = [FIRST_CODE + role for role in self.role_by_resource.values()]
        resource_codes = np.full(len(events), MISSING_CODE)
        if roles and (resources := events.roles.get("resource")):
            resource_codes = encode_categories(resources, list(self.role_by_resource))
        role_codes = np.array([MISSING_CODE, UNKNOWN_CODE, *roles])
        yield Feature(ROLE, role_codes[resource_codes], int(role_codes.max()) + 1)
        (gaps,) = inputs.compute_time_features(events, GAP)
        yield Feature(GAP, np.log1p(gaps.values)) if self.uses_log_times else gaps


class CamargoLstm(PublishedModel):
    """Camargo, Dumas and González-Rojas (2019), in the variant with a shared categorical layer."""

    space: ClassVar[Space] = {
        **TRAINING_SPACE,
        "width": Choice(50, (50, 100)),
        "window": Choice(10, (5, 10, 15)),
        "time_scaling": Choice("log", ("log", "max"), allowed=("log", "max")),
        # 0 is the paper's size: the fourth root of the number of activity-role pairs, which trains slowly.
        "embedding_size": Fixed(8),
        "role_similarity": Fixed(0.85),
        "dropout": Range(0.2, 0.0, 0.5),
        "learning_rate": Range(0.005, 0.001, 0.02, log=True),
    }
    requirements = ("scipy", "torch")
    feature_type = CamargoFeatures
    scaling_rule = inputs.compute_range_scaling
    predicted_features = (ACTIVITY, ROLE, GAP)
    #: The pretrained activity and role tables. `None` in a loaded model, whose weights include them.
    embedding_tables: list[Tensor] | None = None

    @property
    def embedding_size(self) -> int:
        """The number of columns of both embedding tables."""
        return self.settings["embedding_size"] or math.ceil(math.prod(self.layout.level_counts) ** 0.25)

    def list_auxiliary_features(self) -> list[str]:
        # A head that shares no layer with the target's head cannot affect its predictions.
        streams = set(_STREAMS_BY_FEATURE[self.target_feature])
        has_roles = dict(self.layout.levels)[ROLE] > FIRST_CODE
        return [
            name
            for name in super().list_auxiliary_features()
            if streams.issuperset(_STREAMS_BY_FEATURE[name]) and (name != ROLE or has_roles)
        ]

    def fit_inputs(self, data: Training) -> None:
        super().fit_inputs(data)
        activities, roles = self.build_matrices(data.events)[0][inputs.find_training_events(data)].T
        activity_count, role_count = self.layout.level_counts
        pair_counts = count_pairs(activities, roles, (activity_count, role_count))
        self.embedding_tables = pretrain_embeddings(pair_counts, self.embedding_size, self.runtime.seed)

    def build_body(self) -> nn.Module:
        shapes = [(count, self.embedding_size) for count in self.layout.level_counts]
        tables = self.embedding_tables or list(map(torch.zeros, shapes))
        streams = [
            _STREAMS_BY_FEATURE[name] for name in (self.target_feature, *self.list_auxiliary_features())
        ]
        return _CamargoBody(tables, streams, self.width, self.settings["dropout"])

    def build_loader(self, events: Events) -> SlidingWindowLoader:
        batch_size, window = self.settings["batch_size"], self.settings["window"]
        return SlidingWindowLoader(events, self.build_tensors(events), batch_size=batch_size, window=window)

    def build_optimizer(self, weights: list[Tensor]) -> NAdam:
        return NAdam(weights)


class _CamargoBody(nn.Module):
    """One LSTM over the frozen embeddings and one over the times, followed by one LSTM per head."""

    def __init__(
        self, tables: list[Tensor], streams_by_head: list[tuple[str, ...]], width: int, dropout: float
    ) -> None:
        super().__init__()
        self.streams_by_head = streams_by_head
        self.embeddings = nn.ModuleList(nn.Embedding.from_pretrained(table) for table in tables)
        sizes = {_EMBEDDINGS: sum(table.shape[1] for table in tables), _TIMES: 1}
        self.streams = nn.ModuleDict(
            {name: LstmLayer(sizes[name], width, dropout) for name in streams_by_head[0]}
        )
        self.branches = nn.ModuleList(
            LstmLayer(len(names) * width, width, dropout, normalizes=False) for names in streams_by_head
        )

    def forward(self, indices: Tensor, codes: Tensor, times: Tensor, mask: Tensor) -> list[Tensor]:
        vectors = [embedding(codes[..., column]) for column, embedding in enumerate(self.embeddings)]
        stream_inputs = {_EMBEDDINGS: torch.cat(vectors, dim=2), _TIMES: times}
        hidden = {name: layer(stream_inputs[name], mask) for name, layer in self.streams.items()}
        branches = list(zip(self.branches, self.streams_by_head, strict=True))[: None if self.training else 1]
        return [
            select_outputs(branch(torch.cat([hidden[name] for name in names], dim=2), mask), indices)
            for branch, names in branches
        ]
