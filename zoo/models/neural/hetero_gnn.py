"""The `hetero-gnn` model: a temporal graph network over the events and objects of every type.

Typed message passing on the causal graph of `zoo.features.object_graph` gives each predicted event a vector.
A recurrent memory then accumulates the vectors of the predicted object's events.
"""

from dataclasses import dataclass, replace
from itertools import batched
from pathlib import Path
from typing import ClassVar, NamedTuple, Self

import numpy as np
from torch import Tensor, nn

from zoo.data.events import Array, Categories, Events
from zoo.features.attributes import AttributeFeatures
from zoo.features.encoder import Encoder
from zoo.features.object_graph import HISTORY_LENGTH, OBJECT_ID_COLUMN, Edges, ObjectGraph, get_objects
from zoo.features.vocabulary import build_vocabulary
from zoo.model import Examples, Training
from zoo.models.inputs import Inputs, RowEmbedding
from zoo.models.neural.geometric import GINEConv
from zoo.models.neural.lstm import Lstm
from zoo.models.neural.lstm_survival import LstmSurvival
from zoo.models.neural.network import to_tensors
from zoo.models.neural.operators import Dropout
from zoo.models.neural.windows import WindowLoader
from zoo.settings import Choice, Space
from zoo.storage import read_json, write_json

# Each object type has its own weights, so only the most frequent types are in the graph.
_MAX_OBJECT_TYPES = 16
# An object has its own embedding if it has this many states in the training graph, as a product has.
_MIN_EMBEDDED_OBJECT_STATES = 50
# The time constants, in seconds, of an edge's duration encoding: a minute, hour, day, week and month.
_TIME_CONSTANTS = np.array([60, 3_600, 86_400, 604_800, 2_592_000])
_EDGE_FEATURE_COUNT = len(_TIME_CONSTANTS) + 1
# The subdirectories of a saved model with the inputs of the nodes at even and at odd hop indices.
_NODE_DIRECTORIES = ("states", "events")
_GRAPH_SPACE: Space = {"hops": Choice(3, (1, 2, 3), allowed=(1, 2, 3))}


@dataclass(frozen=True, eq=False)
class _GraphInputs:
    """The fitted object types, and the `Inputs` of the states and of the events, in that order."""

    object_types: list[str]
    node_inputs: tuple[Inputs, ...]

    @classmethod
    def fit(cls, data: Training) -> Self:
        """Fit vocabularies and scaling on the nodes within three hops of the training rows."""
        objects = get_objects(data.events)
        object_types = build_vocabulary(objects.roles["type"], objects.row_indices, 1, _MAX_OBJECT_TYPES)
        graph, (state_table, event_table) = _get_graph(data.events, object_types)
        related_states, event_codes, member_states = (n for n, _ in graph.sample_subgraph(data.train_rows, 3))
        state_table = _mask_rare_objects(_select_nodes(state_table, np.append(related_states, member_states)))
        tables = state_table, _select_nodes(event_table, event_codes)
        return cls(object_types, tuple(_fit_node_inputs(table, data) for table in tables))

    def count_edge_types(self, hop: int) -> int:
        """Count the types of the edges at the zero-based `hop`."""
        return HISTORY_LENGTH if hop % 2 else len(self.object_types)

    def save(self, model_directory: Path) -> None:
        """Write the fitted state to `model_directory`."""
        write_json(model_directory / "graph.json", {"object_types": self.object_types})
        for name, inputs in zip(_NODE_DIRECTORIES, self.node_inputs, strict=True):
            (model_directory / name).mkdir(exist_ok=True)
            inputs.save(model_directory / name)

    @classmethod
    def load(cls, model_directory: Path) -> Self:
        """Read the state that `save` wrote to `model_directory`."""
        node_inputs = tuple(Inputs.load(model_directory / name) for name in _NODE_DIRECTORIES)
        return cls(read_json(model_directory / "graph.json")["object_types"], node_inputs)


def _get_graph(events: Events, object_types: list[str]) -> tuple[ObjectGraph, tuple[Events, Events]]:
    """Return the graph of `events` and its state and event tables, memoized on `events`."""

    def build_graph() -> tuple[ObjectGraph, tuple[Events, Events]]:
        graph = ObjectGraph(events, object_types)
        return graph, (graph.build_state_table(), graph.build_event_table())

    return events.remember("object graph", tuple(object_types), build_graph)


def _select_nodes(table: Events, nodes: Array) -> Events:
    """Select the rows `nodes` of `table`, or its first row if there are none, since a fit requires one."""
    return table.take(np.isin(table.row_indices, nodes if len(nodes) else 0))


def _mask_rare_objects(state_table: Events) -> Events:
    """Set the ids of the objects with few states to missing, which excludes them from the vocabulary."""
    ids = state_table.attributes[OBJECT_ID_COLUMN]
    assert isinstance(ids, Categories)
    is_frequent = np.bincount(ids.codes + 1)[ids.codes + 1] >= _MIN_EMBEDDED_OBJECT_STATES
    frequent_ids = Categories(np.where(is_frequent, ids.codes, -1), ids.names)
    return replace(state_table, attributes={**state_table.attributes, OBJECT_ID_COLUMN: frequent_ids})


def _fit_node_inputs(table: Events, data: Training) -> Inputs:
    """Fit the attribute encoding on all rows of `table`. It reads no label, so the labels are constant."""
    samples = Examples(table.row_indices, np.zeros(len(table)), np.ones(len(table)))
    node_data = Training(table, (replace(data.labels[0], train=samples),))
    return Inputs.fit_scaling(Encoder.from_blocks((AttributeFeatures.fit(node_data, {}),), table), node_data)


class HeteroGnn(Lstm):
    """Relational message passing over `hops` hops of objects and events, then a recurrent object memory."""

    time_variant = "zoo.models.neural.hetero_gnn:HeteroGnnSurvival"
    space: ClassVar[Space] = {**Lstm.space, **_GRAPH_SPACE}
    version = 1
    requirements = ("torch", "torch-geometric")

    def fit_inputs(self, data: Training) -> None:
        super().fit_inputs(data)
        # A warm start copies the node embeddings unchanged, so it requires the source's vocabularies.
        source = self._warm_start_source
        self.graph_inputs: _GraphInputs = (
            source.graph_inputs if isinstance(source, HeteroGnn) else _GraphInputs.fit(data)
        )

    def build_sequence_encoder(self, width: int, layer_count: int, dropout: float) -> nn.Module:
        memory = super().build_sequence_encoder(width, layer_count, dropout)
        return _HeteroEncoder(self.graph_inputs, self.settings["hops"], memory, width, dropout)

    def build_loader(self, events: Events) -> WindowLoader:
        graph, tables = _get_graph(events, self.graph_inputs.object_types)
        node_tensors = [
            inputs.get_shared_tensors(table, self.device)
            for inputs, table in zip(self.graph_inputs.node_inputs, tables, strict=True)
        ]
        sampling = graph, node_tensors, self.graph_inputs, self.settings["hops"]
        return _SubgraphLoader(**vars(super().build_loader(events)), sampler=_Sampler(*sampling))

    def save(self, folder: Path) -> None:
        self.graph_inputs.save(folder)
        super().save(folder)

    def load(self, folder: Path) -> None:
        self.graph_inputs = _GraphInputs.load(folder)
        super().load(folder)


class HeteroGnnSurvival(HeteroGnn, LstmSurvival):
    """The hazard head of `LstmSurvival` on the state of `HeteroGnn` at each sequence's latest event."""

    space: ClassVar[Space] = {**LstmSurvival.space, **_GRAPH_SPACE}


class _Hop(NamedTuple):
    """The nodes at one distance from a batch's rows, and their edges to the nodes one hop nearer."""

    #: The node features, as in `Inputs.tensors`.
    codes: Tensor
    numbers: Tensor
    #: Shape (2, n_edges): the source node, and the target node times the type count plus the edge type.
    edge_index: Tensor
    #: Shape (n_edges, `_EDGE_FEATURE_COUNT`).
    edge_features: Tensor


class _Sampler(NamedTuple):
    """Converts the subgraph around a batch's rows to tensors."""

    graph: ObjectGraph
    #: The `(codes, numbers)` of all states and of all events, on the model's device.
    node_tensors: list[tuple[Tensor, Tensor]]
    inputs: _GraphInputs
    hop_count: int

    def sample_hops(self, rows: Tensor) -> list[_Hop]:
        """Sample the subgraph of the row indices `rows`, shape (n_rows,)."""
        subgraph = self.graph.sample_subgraph(rows.cpu().numpy(), self.hop_count)
        return [self._convert_hop(hop, *nodes_and_edges) for hop, nodes_and_edges in enumerate(subgraph)]

    def _convert_hop(self, hop: int, nodes: Array, edges: Edges) -> _Hop:
        codes, numbers = self.node_tensors[hop % 2]
        slots = edges.targets * self.inputs.count_edge_types(hop) + edges.types
        # The degree preserves the neighbour count, which a mean aggregation loses.
        decays, degrees = np.exp(-edges.seconds[:, np.newaxis] / _TIME_CONSTANTS), np.bincount(slots)[slots]
        features = np.column_stack([decays, np.log(degrees)]).astype(np.float32)
        indices, *edge_tensors = to_tensors(codes.device, nodes, np.stack([edges.sources, slots]), features)
        return _Hop(codes.index_select(0, indices), numbers.index_select(0, indices), *edge_tensors)


@dataclass(eq=False, kw_only=True)
class _SubgraphLoader(WindowLoader):
    """A `WindowLoader` that appends the tensors of each `_Hop` to a batch's inputs."""

    sampler: _Sampler

    def gather_inputs(self, input_rows: Tensor) -> list[Tensor]:
        hops = self.sampler.sample_hops(input_rows.flatten())
        return [*super().gather_inputs(input_rows), *(tensor for hop in hops for tensor in hop)]


class _HeteroEncoder(nn.Module):
    """Passes messages from the farthest hop to the predicted events, and applies `memory` to those."""

    def __init__(
        self, inputs: _GraphInputs, hop_count: int, memory: nn.Module, width: int, dropout: float
    ) -> None:
        super().__init__()
        self.embeddings = nn.ModuleList(
            RowEmbedding(inputs.node_inputs[hop % 2], width, dropout) for hop in range(hop_count)
        )
        self.convolutions = nn.ModuleList(
            _RelationalConv(inputs.count_edge_types(hop), width, dropout) for hop in range(hop_count)
        )
        self.memory = memory

    def forward(self, embeddings: Tensor, *hop_tensors: Tensor) -> Tensor:
        hops = [_Hop(*tensors) for tensors in batched(hop_tensors, len(_Hop._fields), strict=True)]
        nodes = [embeddings.flatten(0, 1)]
        nodes += [embed(hop.codes, hop.numbers) for embed, hop in zip(self.embeddings, hops, strict=True)]
        hidden = nodes.pop()
        for convolution, hop in zip(reversed(self.convolutions), reversed(hops), strict=True):
            hidden = convolution(hidden, nodes.pop(), hop)
        hidden = hidden.view(embeddings.shape)
        return hidden + self.memory(hidden)


class _RelationalConv(nn.Module):
    """A residual relational convolution: the mean GINE message per edge type, times that type's weights."""

    def __init__(self, type_count: int, width: int, dropout: float) -> None:
        super().__init__()
        self.type_count, self.edge_embedding = type_count, nn.Linear(_EDGE_FEATURE_COUNT, width)
        self.aggregation = GINEConv(nn.Identity(), aggr="mean")
        self.update = nn.Sequential(nn.Linear(type_count * width, width), nn.GELU(), Dropout(dropout))

    def forward(self, sources: Tensor, targets: Tensor, hop: _Hop) -> Tensor:
        size = len(sources), len(targets) * self.type_count
        means = self.aggregation(
            (sources, None), hop.edge_index, self.edge_embedding(hop.edge_features), size
        )
        return targets + self.update(means.view(len(targets), self.type_count * targets.shape[1]))
