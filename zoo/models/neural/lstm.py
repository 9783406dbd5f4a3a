"""The `lstm` model."""

import math
from typing import Any, ClassVar

from torch import Tensor, nn

from zoo.models.neural.network import compute_batch_size
from zoo.models.neural.sequential import SEQUENTIAL_SPACE, SequentialModel
from zoo.settings import Fixed, Space

_MUON_BATCH_FACTOR, _MAX_MUON_BATCH_ROWS = 9, 4096


class Lstm(SequentialModel):
    """Unidirectional LSTM over the event embeddings of each sequence."""

    time_variant = "zoo.models.neural.lstm_survival:LstmSurvival"
    architectures: ClassVar = {"calegari": "zoo.models.collaborative.sequential:CalegariLstm"}
    # A second layer costs up to 4 times as much for no measured gain, and Muon's batches exceed `batch_rows`.
    space: ClassVar[Space] = {**SEQUENTIAL_SPACE, "layers": Fixed(1), "batch_rows": Fixed(256)}
    min_bfloat16_width = 128
    uses_muon = True

    def compute_batch_scale(self, row_count: int) -> float:
        # Muon converges in as many epochs with batches of this size, which amortize the overhead of a step.
        muon_size = (
            min(_MUON_BATCH_FACTOR * math.sqrt(row_count), _MAX_MUON_BATCH_ROWS) if self.uses_muon else 0
        )
        base_size = compute_batch_size(row_count, self.settings["batch_rows"])
        return max(super().compute_batch_scale(row_count), muon_size / base_size)

    @property
    def uses_mixed_precision(self) -> bool:
        # Autocast may run cuDNN's LSTM in float16 instead of bfloat16, and small gradients then underflow.
        return self.device == "cpu" and super().uses_mixed_precision

    def build_sequence_encoder(self, width: int, layer_count: int, dropout: float) -> nn.Module:
        return LstmEncoder(width, width, layer_count, dropout if layer_count > 1 else 0)


class LstmEncoder(nn.Module):
    """An LSTM that maps (n_windows, n_rows, `input_size`) to its states, (n_windows, n_rows, `width`)."""

    def __init__(self, input_size: int, width: int, layer_count: int, dropout: float) -> None:
        super().__init__()
        self.lstm = nn.LSTM(input_size, width, layer_count, batch_first=True, dropout=dropout)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        # cuDNN requires the weights in one buffer. `Module.to` restores that layout, but `deepcopy` does not.
        self.lstm.flatten_parameters()

    def forward(self, embeddings: Tensor) -> Tensor:
        return self.lstm(embeddings)[0]
