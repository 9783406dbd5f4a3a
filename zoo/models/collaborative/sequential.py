"""The paper's LSTM and transformer, which read a case once and predict at each of its events."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from zoo.data.events import Array, Events
from zoo.model import Kind
from zoo.models.collaborative.base import CALEGARI_SPACE, CalegariModel
from zoo.models.neural.lstm import LstmEncoder
from zoo.models.neural.network import PADDING_ROW
from zoo.models.neural.operators import Dropout
from zoo.models.neural.transformer import check_head_count
from zoo.models.neural.windows import WindowBatch, WindowLoader
from zoo.settings import Fixed, Space

_MAX_WAVELENGTH = 10_000


@dataclass(eq=False, kw_only=True)
class CaseLoader(WindowLoader):
    """Batch loader whose training batches have `batch_size` windows. A window is usually a whole case."""

    min_batch_rows: int = 256
    batch_scale: float = 1.0
    batch_size: int
    #: Whether a batch has cases of similar length. If false, cases are assigned to batches at random.
    groups_by_length: bool

    def plan_batches(self, rows: Array, rng: np.random.Generator | None) -> list[WindowBatch]:
        if rng is None:
            return super().plan_batches(rows, rng)
        is_requested = np.zeros(len(self.events), dtype=bool)
        is_requested[rows] = True
        starts, first_rows, last_rows, lengths = self.find_windows(rows)
        order = lengths.argsort(kind="stable") if self.groups_by_length else rng.permutation(len(lengths))
        batches = []
        for offset in rng.permutation(range(0, len(order), self.batch_size)):
            windows = order[offset : offset + self.batch_size, np.newaxis]
            grid = starts[windows] + np.arange(lengths[windows].max())
            input_rows = np.minimum(grid, last_rows[windows])
            has_output = (grid >= first_rows[windows]) & (grid == input_rows) & is_requested[input_rows]
            output_rows = np.where(has_output, grid, PADDING_ROW).ravel()
            batches.append(WindowBatch(input_rows, np.arange(len(output_rows)), output_rows))
        return batches


class _CaseModel(CalegariModel):
    groups_by_length: ClassVar[bool]

    def build_loader(self, events: Events) -> CaseLoader:
        tensors, batch_size = (self.build_features(events),), max(self.settings["batch_size"], 1)
        return CaseLoader(events, tensors, batch_size=batch_size, groups_by_length=self.groups_by_length)


class CalegariLstm(_CaseModel):
    """One LSTM layer on the features of each event, then dropout."""

    space: ClassVar[Space] = {
        **CALEGARI_SPACE,
        "width": Fixed(32),
        "learning_rate": Fixed(0.005),
        "epochs": Fixed(60),
        "batch_size": Fixed(16),
    }
    groups_by_length = False

    def build_body(self) -> nn.Module:
        return _CaseBody(LstmEncoder(self.feature_count, self.width, 1, 0), Dropout(self.settings["dropout"]))


class CalegariTransformer(_CaseModel):
    """A linear projection with sinusoidal positions, causal post-norm encoder layers, then dropout."""

    space: ClassVar[Space] = {
        **CALEGARI_SPACE,
        "width": Fixed(64),
        "layers": Fixed(2),
        "heads": Fixed(4),
        "feed_forward_width": Fixed(2048),
        "learning_rate": Fixed(0.001),
        "epochs": Fixed(35),
        "batch_size": Fixed(32),
    }
    groups_by_length = True

    def declines(self, kind: Kind, events: Events) -> str | None:
        return check_head_count(self.width, self.settings["heads"]) or super().declines(kind, events)

    def build_body(self) -> nn.Module:
        dropout, sizes = (
            self.settings["dropout"],
            (self.settings["heads"], self.settings["feed_forward_width"]),
        )
        layer = nn.TransformerEncoderLayer(self.width, *sizes, dropout, batch_first=True)
        layer.dropout = Dropout(dropout)
        encoder = _CausalEncoder(nn.TransformerEncoder(layer, self.settings["layers"], None, False))
        return _CaseBody(nn.Linear(self.feature_count, self.width), encoder, Dropout(dropout))


class _CaseBody(nn.Module):
    """Applies `layers` to the windows, and returns the vectors at `indices` of the flattened positions."""

    def __init__(self, *layers: nn.Module) -> None:
        super().__init__()
        self.layers = nn.Sequential(*layers)

    def forward(self, indices: Tensor, features: Tensor) -> Tensor:
        return self.layers(features).flatten(0, 1).index_select(0, indices)


class _CausalEncoder(nn.Module):
    """Adds the sinusoidal position encoding (Vaswani et al.), and applies `encoder` with a causal mask."""

    def __init__(self, encoder: nn.TransformerEncoder) -> None:
        super().__init__()
        self.encoder = encoder

    def forward(self, hidden: Tensor) -> Tensor:
        (_, length, width), device = hidden.shape, hidden.device
        frequencies = torch.exp(torch.arange(0, width, 2, device=device) * -math.log(_MAX_WAVELENGTH) / width)
        angles = torch.arange(length, device=device)[:, None] * frequencies
        positions = torch.stack([angles.sin(), angles.cos()], dim=2).flatten(1)[:, :width]
        mask = nn.Transformer.generate_square_subsequent_mask(length, device)
        return self.encoder(hidden + positions, mask, is_causal=True)
