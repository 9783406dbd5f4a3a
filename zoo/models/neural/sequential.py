"""The base class of the LSTM, the transformer and the GNN, which predict for all events in one pass."""

from abc import abstractmethod

import torch
from torch import Tensor, nn

from zoo.data.events import Events
from zoo.features.encoder import TUNED_ENCODING_SPACE
from zoo.models.inputs import EncodedNeuralModel, RowEmbedding
from zoo.models.neural.operators import Dropout
from zoo.models.neural.windows import WINDOW_ROWS, WindowLoader
from zoo.settings import Choice, Fixed, Range, Space

SEQUENTIAL_SPACE: Space = {
    **TUNED_ENCODING_SPACE,
    "epochs": Fixed(60),
    "patience": Fixed(4),
    "width": Choice(64, (32, 64, 128)),
    "layers": Range(1, 1, 2),
    "dropout": Range(0.2, 0.0, 0.6),
    "learning_rate": Range(0.005, 0.002, 0.03, log=True),
    "weight_decay": Range(0.05, 0.003, 3.0, log=True),
    "batch_rows": Choice(256, (128, 256, 512)),
    # Short windows are much faster if few rows have a label, as with `examples=scored-lengths`.
    "window_rows": Fixed(WINDOW_ROWS),
    "linear_up_to": Range(1.0, 0.03, 1.0, log=True),
}


class SequentialModel(EncodedNeuralModel):
    """Base class of the models that apply a causal sequence encoder to event embeddings."""

    @abstractmethod
    def build_sequence_encoder(self, width: int, layer_count: int, dropout: float) -> nn.Module:
        """Build a causal module whose input and output have shape (n_windows, n_rows, width).

        Windows are padded on the right, so the module needs no padding mask.
        """

    def build_body(self) -> nn.Module:
        width, dropout = self.width, self.settings["dropout"]
        embedding = RowEmbedding(self.inputs, width, dropout)
        encoder = self.build_sequence_encoder(width, self.settings["layers"], dropout)
        return _SequentialBody(embedding, encoder, width, dropout)

    def build_tensors(self, events: Events) -> tuple[Tensor, ...]:
        """Build the per-event tensors: codes, numbers, and any additional inputs of the sequence encoder."""
        return self.inputs.get_shared_tensors(events, self.device)

    def build_loader(self, events: Events) -> WindowLoader:
        tensors, window_rows = self.build_tensors(events), self.settings["window_rows"] or WINDOW_ROWS
        return WindowLoader(events, tensors, self.settings["batch_rows"], self.batch_scale, window_rows)


class _SequentialBody(nn.Module):
    """Projects the concatenation of each event's embedding and its encoder state to `width` dimensions."""

    def __init__(self, embedding: nn.Module, encoder: nn.Module, width: int, dropout: float) -> None:
        super().__init__()
        self.embedding, self.reader = embedding, encoder
        self.mix = nn.Sequential(nn.Linear(2 * width, width), nn.GELU(), Dropout(dropout))

    def forward(self, indices: Tensor, codes: Tensor, numbers: Tensor, *encoder_inputs: Tensor) -> Tensor:
        embeddings = self.embedding(codes, numbers)
        hidden = torch.cat([embeddings, self.reader(embeddings, *encoder_inputs)], dim=2)
        return self.mix(hidden.flatten(0, 1).index_select(0, indices))
