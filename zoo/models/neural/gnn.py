"""The `gnn` model: a graph neural network over each event's ancestors, built on torch-geometric.

Edges point forward in time, so message passing over a whole sequence gives each event the same result as
message passing over its ancestor subgraph. No subgraph is materialized.
"""

from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from zoo.data.events import Events
from zoo.features.graph import find_nearest_ancestors, find_parent_rows
from zoo.models.neural.geometric import GATConv, GraphConv
from zoo.models.neural.sequential import SEQUENTIAL_SPACE, SequentialModel
from zoo.settings import Fixed, Space

_PARENT_COUNT = 2


class Gnn(SequentialModel):
    """Graph convolutions over parent edges, then graph attention over the nearest `ancestors` events."""

    architectures: ClassVar = {"calegari": "zoo.models.collaborative.graph:CalegariGnn"}
    space: ClassVar[Space] = {**SEQUENTIAL_SPACE, "ancestors": Fixed(8)}
    version = 3
    requirements = ("torch", "torch-geometric")

    def build_sequence_encoder(self, width: int, layer_count: int, dropout: float) -> nn.Module:
        return _GraphEncoder(width, layer_count, dropout)

    def build_tensors(self, events: Events) -> tuple[Tensor, ...]:
        """Append the row offset to each parent and nearest ancestor; `len(events)` where there is none."""
        parent_rows = find_parent_rows(events)
        ancestor_rows = find_nearest_ancestors(parent_rows, max(self.settings["ancestors"], 1))
        source_rows = np.hstack([parent_rows, ancestor_rows])
        offsets = np.where(source_rows >= 0, np.arange(len(events))[:, np.newaxis] - source_rows, len(events))
        return *super().build_tensors(events), torch.from_numpy(offsets.astype(np.int32)).to(self.device)


class _GraphEncoder(nn.Module):
    """A `GraphConv` per layer and parent edge type, then a `GATConv` over the nearest ancestors."""

    def __init__(self, width: int, layer_count: int, dropout: float) -> None:
        super().__init__()
        self.convolutions = nn.ModuleList(
            nn.ModuleList(_build_convolution(width) for _ in range(_PARENT_COUNT)) for _ in range(layer_count)
        )
        normalization = nn.LayerNorm(width, elementwise_affine=False)
        self.activation = nn.Sequential(normalization, nn.GELU(), nn.Dropout(dropout))
        self.pool = GATConv(width, width, add_self_loops=False)

    def forward(self, embeddings: Tensor, offsets: Tensor) -> Tensor:
        nodes = embeddings.flatten(0, 1)
        parent_edges = [_build_edge_index(offsets[:, :, [edge_type]]) for edge_type in range(_PARENT_COUNT)]
        for layer in self.convolutions:
            messages = (convolution(nodes, parent_edges[index]) for index, convolution in enumerate(layer))
            nodes = nodes + self.activation(sum(messages))
        ancestor_edges = _build_edge_index(offsets[:, :, _PARENT_COUNT:])
        return (nodes + self.pool(nodes, ancestor_edges)).view(embeddings.shape)


def _build_convolution(width: int) -> GraphConv:
    """Build a `GraphConv` that draws its weights from the global generator once, as `nn.Linear` does.

    The constructor draws them twice, which would change the initial weights of every seed.
    """
    with torch.random.fork_rng(devices=[]):
        convolution = GraphConv(width, width)
    convolution.reset_parameters()
    return convolution


def _build_edge_index(offsets: Tensor) -> Tensor:
    """Convert row offsets of shape (n_windows, n_rows, n_links) to an `edge_index` of shape (2, n_edges).

    Node indices refer to the flattened rows. An edge whose source precedes its window is dropped.
    """
    positions = torch.arange(offsets.shape[1], device=offsets.device).view(1, -1, 1)
    targets, links = (offsets <= positions).flatten(0, 1).nonzero(as_tuple=True)
    return torch.stack([targets - offsets.flatten(0, 1)[targets, links], targets])
