"""The `process-transformer` model."""

import math
from collections.abc import Iterator
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

from zoo.data.events import Events
from zoo.features.block import Feature
from zoo.models.neural.network import to_tensors
from zoo.models.neural.operators import Dropout
from zoo.models.neural.optimizers import AdamW
from zoo.models.published import inputs
from zoo.models.published.base import TRAINING_SPACE, PublishedModel
from zoo.models.published.loaders import PrefixLoader
from zoo.settings import Choice, Fixed, Range, Space

_FEED_FORWARD_WIDTH, _CLASS_HEAD_WIDTH, _TIME_LAYER_WIDTH, _NUMBER_HEAD_WIDTH = 64, 64, 32, 128
_TIME_FEATURE_COUNT = 3
# Keras initializes embeddings uniformly within this bound.
_EMBEDDING_BOUND = 0.05


class ProcessTransformerFeatures(inputs.CurrentActivityFeatures):
    """The activity, and the times since the previous event, since the one before it and since the first."""

    def compute_features(self, events: Events) -> Iterator[Feature]:
        yield from super().compute_features(events)
        names = inputs.GAP, inputs.PREVIOUS_GAP, inputs.ELAPSED_TIME
        gaps, previous_gaps, elapsed_times = inputs.compute_time_features(events, *names)
        yield gaps
        yield Feature("seconds since the second last event", gaps.values + previous_gaps.values)
        yield elapsed_times


class ProcessTransformer(PublishedModel):
    """Bukhsh, Saeed and Dijkman (2021): one bidirectional transformer block per prefix, and mean pooling."""

    space: ClassVar[Space] = {
        **TRAINING_SPACE,
        "epochs": Fixed(10),
        "patience": Fixed(10),
        "plateau_epochs": Fixed(0),
        "width": Choice(36, (24, 36, 64)),
        "heads": Choice(4, (2, 4, 8)),
        # Attention is quadratic in the number of events that is read of a prefix.
        "window": Choice(64, (16, 64)),
        "dropout": Range(0.1, 0.0, 0.4),
        # The paper's 0.001 for batches of 12, times the square root of the ratio of the batch sizes.
        "learning_rate": Range(0.003, 0.0005, 0.01, log=True),
    }
    feature_type = ProcessTransformerFeatures
    scaling_rule = inputs.compute_standard_scaling

    @property
    def head_width(self) -> int:
        return _NUMBER_HEAD_WIDTH if self.scalers else _CLASS_HEAD_WIDTH

    def build_body(self) -> nn.Module:
        params, (activity_count,) = self.settings, self.layout.level_counts
        encoder = _PrefixEncoder(
            activity_count, params["window"], self.width, params["heads"], params["dropout"]
        )
        return _ProcessTransformerBody(
            encoder, self.width, self.head_width, bool(self.scalers), params["dropout"]
        )

    def build_loader(self, events: Events) -> PrefixLoader:
        codes, numbers = self.build_matrices(events)
        (times,) = to_tensors(self.device, numbers)
        return PrefixLoader(events, codes[:, 0], times, self.settings["window"], self.settings["batch_size"])

    def build_optimizer(self, weights: list[Tensor]) -> AdamW:
        return AdamW(weights, self.batch_scale, max_gradient_norm=math.inf)


class _PrefixEncoder(nn.Module):
    """Maps activity codes of shape (n_prefixes, length), padded with -1, to shape (n_prefixes, width).

    Positions count back from the last event, as they do for the paper's left-padded prefixes.
    """

    def __init__(self, activity_count: int, window: int, width: int, head_count: int, dropout: float) -> None:
        super().__init__()
        self.head_count = head_count
        self.activities, self.positions = nn.Embedding(activity_count, width), nn.Embedding(window, width)
        for embedding in (self.activities, self.positions):
            nn.init.uniform_(embedding.weight, -_EMBEDDING_BOUND, _EMBEDDING_BOUND)
        # Each attention head has the size of the embeddings.
        self.query_key_value = nn.Linear(width, 3 * head_count * width)
        self.projection = nn.Sequential(nn.Linear(head_count * width, width), Dropout(dropout))
        layers = nn.Linear(width, _FEED_FORWARD_WIDTH), nn.ReLU(), nn.Linear(_FEED_FORWARD_WIDTH, width)
        self.feed_forward = nn.Sequential(*layers, Dropout(dropout))
        self.attention_norm, self.feed_forward_norm = nn.LayerNorm(width, 1e-6), nn.LayerNorm(width, 1e-6)

    def forward(self, codes: Tensor) -> Tensor:
        mask = codes >= 0
        hidden = self.activities(codes.clamp(min=0)) + self.positions.weight[: codes.shape[1]]
        projections = self.query_key_value(hidden).unflatten(2, (3, self.head_count, -1))
        query, key, value = projections.permute(2, 0, 3, 1, 4)
        attention_output = scaled_dot_product_attention(query, key, value, attn_mask=mask[:, None, None])
        hidden = self.attention_norm(hidden + self.projection(attention_output.transpose(1, 2).flatten(2)))
        hidden = self.feed_forward_norm(hidden + self.feed_forward(hidden))
        return (hidden * (mask / mask.sum(dim=1, keepdim=True)).unsqueeze(2)).sum(dim=1)


class _ProcessTransformerBody(nn.Module):
    """Applies a ReLU layer to each row's encoded prefix, and to its encoded times if `reads_times`."""

    def __init__(
        self, encoder: _PrefixEncoder, width: int, output_width: int, reads_times: bool, dropout: float
    ) -> None:
        super().__init__()
        self.encoder = encoder
        self.time_layer = nn.Linear(_TIME_FEATURE_COUNT, _TIME_LAYER_WIDTH) if reads_times else None
        dense = nn.Linear(width + reads_times * _TIME_LAYER_WIDTH, output_width)
        self.output_layer = nn.Sequential(Dropout(dropout), dense, nn.ReLU(), Dropout(dropout))

    def forward(self, times: Tensor, prefix_indices: Tensor, *groups: Tensor) -> list[Tensor]:
        hidden = torch.cat([self.encoder(codes) for codes in groups]).index_select(0, prefix_indices)
        if self.time_layer:
            hidden = torch.cat([hidden, self.time_layer(times).relu()], dim=1)
        return [self.output_layer(hidden)]
