"""The paper's graph network, which classifies the subgraph of each event's nearest ancestors."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from zoo.data.events import Array, Events
from zoo.features.graph import find_nearest_ancestors, find_parent_rows
from zoo.models.collaborative.base import CALEGARI_SPACE, CalegariModel
from zoo.models.neural.network import INFERENCE_BATCH_ROWS, Batch, to_tensors
from zoo.models.neural.operators import Dropout
from zoo.models.target_scale import IdentityScaler
from zoo.settings import Fixed, Space


class CalegariGnn(CalegariModel):
    """Graph convolutions (Kipf and Welling), then an MLP on the event's vector and the pooled subgraph."""

    space: ClassVar[Space] = {
        **CALEGARI_SPACE,
        "width": Fixed(64),
        "layers": Fixed(2),
        "ancestors": Fixed(8),
        "learning_rate": Fixed(0.001),
        "epochs": Fixed(50),
        "batch_size": Fixed(32),
    }
    scaler_type = IdentityScaler
    max_gradient_norm = 5.0

    @staticmethod
    def compute_regression_losses(output: Tensor, y_true: Tensor) -> Tensor:
        return nn.functional.huber_loss(output, y_true, reduction="none")

    def build_body(self) -> nn.Module:
        layer_count, dropout = max(self.settings["layers"], 1), self.settings["dropout"]
        return _GraphBody(self.feature_count, self.width, layer_count, dropout)

    def build_loader(self, events: Events) -> _SubgraphLoader:
        parent_rows = find_parent_rows(events)
        node_rows = find_nearest_ancestors(parent_rows, max(self.settings["ancestors"], 1))
        nodes, adjacency = to_tensors(self.device, node_rows, compute_adjacency(parent_rows, node_rows))
        return _SubgraphLoader(
            self.build_features(events), nodes, adjacency, max(self.settings["batch_size"], 1)
        )


def compute_adjacency(parent_rows: Array, node_rows: Array) -> Array:
    """Compute the normalized adjacency matrix of each row's subgraph, with self-loops, as DGL's `GraphConv`.

    Args:
        parent_rows: The result of `find_parent_rows`.
        node_rows: The rows in each subgraph, of shape (n_rows, n_nodes), padded with -1.

    Returns:
        Shape (n_rows, n_nodes, n_nodes). Element [row, target, source] is the inverse square root of the
        target's in-degree times the source's out-degree, or 0 without an edge.
    """
    targets, sources = node_rows[:, :, np.newaxis], node_rows[:, np.newaxis, :]
    has_edge = targets == sources
    for parents in parent_rows.T:
        has_edge |= parents[targets] == sources
    adjacency = (has_edge & (targets >= 0) & (sources >= 0)).astype(np.float32)
    degree_products = adjacency.sum(axis=2, keepdims=True) * adjacency.sum(axis=1, keepdims=True)
    return adjacency / np.sqrt(degree_products.clip(min=1))


@dataclass(eq=False)
class _SubgraphLoader:
    """Batch loader with one subgraph per row. Node 0 of a subgraph is the row's own event."""

    features: Tensor
    node_rows: Tensor
    adjacency: Tensor
    batch_size: int

    def iter_batches(self, rows: Array, rng: np.random.Generator | None = None) -> Iterator[Batch]:
        (ordered_rows,) = to_tensors(
            self.features.device, (rng.permutation(rows) if rng else rows).astype(int)
        )
        inference_size = max(INFERENCE_BATCH_ROWS // self.node_rows.shape[1], 1)
        for batch_rows in ordered_rows.split(self.batch_size if rng else inference_size):
            yield Batch(batch_rows, (self.features, self.node_rows, self.adjacency, batch_rows))


class _GraphBody(nn.Module):
    def __init__(self, feature_count: int, width: int, layer_count: int, dropout: float) -> None:
        super().__init__()
        convolutions = [nn.Linear(size, width) for size in [feature_count, *[width] * (layer_count - 1)]]
        for convolution in convolutions:
            nn.init.xavier_uniform_(convolution.weight)
            nn.init.zeros_(convolution.bias)
        self.convolutions, self.gate = nn.ModuleList(convolutions), nn.Linear(width, 1)
        self.mlp = nn.Sequential(nn.Linear(2 * width, width), nn.ReLU(), Dropout(dropout))

    def forward(self, features: Tensor, node_rows: Tensor, adjacency: Tensor, rows: Tensor) -> Tensor:
        # The inputs cover all events, and are gathered here, so that a list of batches holds no copies.
        node_rows, adjacency = node_rows.index_select(0, rows), adjacency.index_select(0, rows)
        hidden = features[node_rows]
        for convolution in self.convolutions:
            hidden = convolution(adjacency.bmm(hidden)).relu()
        attention = self.gate(hidden).squeeze(2).masked_fill(node_rows < 0, -torch.inf).softmax(dim=1)
        pooled = attention.unsqueeze(1).bmm(hidden).squeeze(1)
        return self.mlp(torch.cat([hidden[:, 0], pooled], dim=1))
