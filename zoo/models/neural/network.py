"""The multi-head network module, and the interface of its batch loaders."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from zoo.data.events import Array

INFERENCE_BATCH_ROWS = 8192
#: The value in `Batch.rows` of an output that only pads a training batch. Its loss has weight 0.
PADDING_ROW = -1
_MAX_BATCH_SIZE_FACTOR, _STEPS_PER_EPOCH = 16, 100


def compute_batch_size(row_count: int, min_size: int) -> int:
    """Compute the base batch size: 100 steps per epoch, clipped to [`min_size`, 16 * `min_size`] rows."""
    return int(np.clip(row_count / _STEPS_PER_EPOCH, min_size, _MAX_BATCH_SIZE_FACTOR * min_size))


def to_tensors(device: str | torch.device, *arrays: Array) -> list[Tensor]:
    """Convert each of the NumPy `arrays` to a tensor on `device`."""
    return [torch.from_numpy(array).to(device) for array in arrays]


def copy_batches_to_device(device: torch.device, batches: Sequence[Sequence[Array]]) -> list[list[Tensor]]:
    """Convert the index arrays of all `batches` to int64 tensors of the same shapes, in a single transfer."""
    arrays = [array.ravel() for batch in batches for array in batch]
    (indices,) = to_tensors(device, np.concatenate(arrays, dtype=np.int64))
    parts = iter(indices.split([len(array) for array in arrays]))
    return [[next(parts).view(array.shape) for array in batch] for batch in batches]


class Batch(NamedTuple):
    """One mini-batch. `Network.body(*inputs)` returns one vector per element of `rows`."""

    rows: Tensor
    inputs: tuple[Tensor, ...]


class BatchLoader(Protocol):
    """Produces the mini-batches of one event log, from tensors on the model's device."""

    def iter_batches(self, rows: Array, rng: np.random.Generator | None = None) -> Iterable[Batch]:
        """Yield batches that partition `rows`: shuffled for training with `rng`, else for inference."""


class Network(nn.Module):
    """A shared `body` with one linear head per target. It returns each head's float32 output."""

    def __init__(self, body: nn.Module, width: int, output_sizes: list[int]) -> None:
        super().__init__()
        self.body = body
        self.heads = nn.ModuleList(nn.Linear(width, size) for size in output_sizes)

    def forward(self, batch: Batch) -> list[Tensor]:
        # PyTorch prefers cuDNN attention on recent GPUs. It builds an execution plan per batch shape, which
        # takes longer than the steps of a small network, and SNAP's batches have hundreds of shapes.
        was_enabled = torch.backends.cuda.cudnn_sdp_enabled()
        torch.backends.cuda.enable_cudnn_sdp(False)
        try:
            hidden = self.body(*batch.inputs)
        finally:
            torch.backends.cuda.enable_cudnn_sdp(was_enabled)
        return [head(hidden).float() for head in self.heads]


def compute_head_outputs(network: Network, batches: Iterable[Batch]) -> list[Tensor]:
    """Compute each head's output for `batches`: CPU tensors of shape (n_rows, output_size), in row order."""
    with torch.inference_mode():
        results = [(batch.rows, *network(batch)) for batch in batches]
        batch_rows, *outputs = map(torch.cat, zip(*results, strict=True))
        order = batch_rows.argsort()
        return [output.index_select(0, order).cpu() for output in outputs]
