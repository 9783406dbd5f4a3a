"""The `tabm` model."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from tabm import LinearEnsemble, make_tabm_backbone
from torch import Tensor, nn

from zoo.data.events import Array, Events
from zoo.features.encoder import ENCODING_SPACE, ENCODINGS
from zoo.models.inputs import EncodedNeuralModel, Inputs, RowEmbedding
from zoo.models.neural.network import INFERENCE_BATCH_ROWS, Batch, BatchLoader, compute_batch_size
from zoo.settings import Choice, Fixed, Range, Space

# Each numeric feature is also encoded by this many learned tanh units, which approximate step functions.
_THRESHOLDS_PER_FEATURE = 4


class TabM(EncodedNeuralModel):
    """TabM (Gorishniy, Kotelnikov and Babenko): a weight-sharing ensemble of MLPs on tabular features."""

    space: ClassVar[Space] = {
        **ENCODING_SPACE,
        "encoding": Fixed("rich", tuple(ENCODINGS)),
        "epochs": Fixed(60),
        "patience": Fixed(4),
        "networks": Fixed(8),
        "width": Choice(128, (64, 128, 256)),
        "layers": Range(2, 1, 3),
        "dropout": Range(0.1, 0.0, 0.4),
        "learning_rate": Range(0.004, 0.0005, 0.01, log=True),
        "weight_decay": Range(0.05, 0.001, 0.5, log=True),
        "batch_rows": Choice(256, (128, 256, 512)),
    }
    requirements = ("tabm", "torch")

    def build_body(self) -> nn.Module:
        params = self.settings
        return _TabMBody(self.inputs, params["networks"], self.width, params["layers"], params["dropout"])

    def build_loader(self, events: Events) -> BatchLoader:
        tensors = self.inputs.get_shared_tensors(events, self.device)
        return _RowLoader(tensors, self.settings["batch_rows"], self.batch_scale, self.settings["networks"])


class _TabMBody(nn.Module):
    """Returns one vector per row and ensemble member in training, and the members' mean in inference."""

    def __init__(self, inputs: Inputs, member_count: int, width: int, depth: int, dropout: float) -> None:
        super().__init__()
        self.member_count, feature_count = member_count, len(inputs.numeric_columns)
        self.embedding = RowEmbedding(inputs, width, dropout)
        self.slopes = nn.Parameter(torch.full((feature_count, _THRESHOLDS_PER_FEATURE), 3.0))
        self.centres = nn.Parameter(torch.linspace(-1, 1, _THRESHOLDS_PER_FEATURE).repeat(feature_count, 1))
        self.steps = nn.Linear(feature_count * _THRESHOLDS_PER_FEATURE + 1, width)
        sizes = {"d_in": 2 * width, "n_blocks": depth, "d_block": width, "k": member_count}
        scaling = {"start_scaling_init": "random-signs", "start_scaling_init_chunks": [1] * (2 * width)}
        self.backbone = make_tabm_backbone(dropout=dropout, **sizes, **scaling)
        # All members use the same heads, so each member gets a separate final layer, `own` in saved weights.
        self.own = LinearEnsemble(width, width, k=member_count)

    def forward(self, codes: Tensor, numbers: Tensor) -> Tensor:
        activations = torch.tanh((numbers[:, : len(self.centres), None] - self.centres) * self.slopes)
        numeric_embeddings = self.steps(torch.cat([activations.flatten(1), numbers[:, -1:]], dim=1))
        embeddings = torch.cat([self.embedding(codes, numbers), numeric_embeddings], dim=1)
        hidden = self.own(self.backbone(embeddings[:, None].expand(-1, self.member_count, -1)))
        return hidden.flatten(0, 1) if self.training else hidden.mean(dim=1)


@dataclass(eq=False)
class _RowLoader:
    """Batch loader of independent rows. In training, `Batch.rows` repeats each row per ensemble member."""

    tensors: tuple[Tensor, ...]
    min_batch_rows: int
    batch_scale: float
    member_count: int

    def iter_batches(self, rows: Array, rng: np.random.Generator | None = None) -> Iterator[Batch]:
        training_size = int(self.batch_scale * compute_batch_size(len(rows), self.min_batch_rows))
        batch_size = training_size if rng else INFERENCE_BATCH_ROWS
        ordered_rows = torch.from_numpy(rng.permutation(rows) if rng else rows).to(self.tensors[0].device)
        for input_rows in ordered_rows.tensor_split(-(-len(rows) // batch_size)):
            output_rows = input_rows.repeat_interleave(self.member_count) if rng else input_rows
            yield Batch(output_rows, tuple(tensor[input_rows] for tensor in self.tensors))
