"""The `transformer` model."""

from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

from zoo.data.events import Events
from zoo.model import Kind
from zoo.models.neural.sequential import SEQUENTIAL_SPACE, SequentialModel
from zoo.settings import Choice, Range, Space


class Transformer(SequentialModel):
    """Pre-norm transformer with causal self-attention over the event embeddings of each sequence."""

    architectures: ClassVar = {"calegari": "zoo.models.collaborative.sequential:CalegariTransformer"}
    space: ClassVar[Space] = {
        **SEQUENTIAL_SPACE,
        "heads": Choice(4, (2, 4, 8)),
        "learning_rate": Range(0.004, 0.0005, 0.01, log=True),
    }

    def declines(self, kind: Kind, events: Events) -> str | None:
        return check_head_count(self.width, self.settings["heads"]) or super().declines(kind, events)

    def build_sequence_encoder(self, width: int, layer_count: int, dropout: float) -> nn.Module:
        layers = (_TransformerLayer(width, self.settings["heads"], dropout) for _ in range(layer_count))
        return nn.Sequential(*layers, nn.LayerNorm(width))


def check_head_count(width: int, head_count: int) -> str | None:
    """Return the reason why `width` cannot be divided among `head_count` attention heads, or `None`."""
    is_divisible = head_count > 0 and width % head_count == 0
    return None if is_divisible else f"width={width} must be a multiple of heads={head_count}"


class _TransformerLayer(nn.Module):
    """Transformer layer with linear attention biases (ALiBi; Press, Smith and Lewis) for position."""

    def __init__(self, width: int, head_count: int, dropout: float) -> None:
        super().__init__()
        self.head_count = head_count
        # These names are keys of saved weights: the query-key-value projection (`project`), the output
        # projection (`merge`) and the feed-forward block (`digest`).
        self.project = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.merge = nn.Sequential(nn.Linear(width, width), nn.Dropout(dropout))
        feed_forward = (nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width))
        self.digest = nn.Sequential(nn.LayerNorm(width), *feed_forward)
        # The ALiBi slope of each head.
        self.register_buffer("fading", torch.logspace(0, -6, head_count, base=2).view(1, head_count, 1, 1))

    def forward(self, hidden: Tensor) -> Tensor:
        query, key, value = self.project(hidden).unflatten(2, (3, self.head_count, -1)).permute(2, 0, 3, 1, 4)
        positions = torch.arange(hidden.shape[1], device=hidden.device)
        distances = positions[:, None] - positions
        bias = (-self.fading * distances).masked_fill(distances < 0, -torch.inf).to(query.dtype)
        attention_output = scaled_dot_product_attention(query, key, value, attn_mask=bias)
        hidden = hidden + self.merge(attention_output.transpose(1, 2).flatten(2))
        return hidden + self.digest(hidden)
