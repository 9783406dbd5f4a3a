"""Splits sequences into padded windows, and groups the windows into batches of a few fixed shapes."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from torch import Tensor

from zoo.data.events import Array, Events
from zoo.models.neural.network import (
    INFERENCE_BATCH_ROWS,
    PADDING_ROW,
    Batch,
    compute_batch_size,
    copy_batches_to_device,
)

# A long sequence is split into windows, each preceded by context rows, so that time is linear and memory is
# bounded. The aggregate features summarize earlier events.
WINDOW_ROWS, CONTEXT_ROWS = 192, 32
# A bucket includes the windows whose length is at least this fraction of its maximum length.
_MIN_LENGTH_FRACTION = 0.8


class Windows(NamedTuple):
    """Row ranges within sequences. Each field has shape (n_windows,)."""

    #: The first row that each window reads.
    context_starts: Array
    #: The first and the last row for which it has an output.
    first_rows: Array
    last_rows: Array
    #: The number of rows that it counts towards the batch size.
    sizes: Array


class WindowBatch(NamedTuple):
    """The row indices of one batch, in host memory."""

    #: The event that each position reads, of shape (n_windows, window_length).
    input_rows: Array
    #: The indices into the flattened positions for which an output is computed.
    output_indices: Array
    #: The event of each output, or `PADDING_ROW`.
    output_rows: Array


@dataclass(eq=False)
class WindowLoader:
    """Batch loader that yields right-padded windows of similar length.

    All training batches of a length bucket have the same shape in every epoch, because oneDNN and cuDNN
    prepare their kernels once per shape. An inference batch has outputs for the requested rows only.
    """

    events: Events
    #: The per-event inputs, on the model's device.
    tensors: tuple[Tensor, ...]
    min_batch_rows: int
    batch_scale: float
    #: The number of positions with an output in one window. It also limits the context rows.
    window_rows: int = WINDOW_ROWS

    def iter_batches(self, rows: Array, rng: np.random.Generator | None = None) -> Iterator[Batch]:
        batches = copy_batches_to_device(self.tensors[0].device, self.plan_batches(rows, rng))
        for input_rows, output_indices, output_rows in batches:
            yield Batch(output_rows, (output_indices, *self.gather_inputs(input_rows)))

    def gather_inputs(self, input_rows: Tensor) -> list[Tensor]:
        """Return the `input_rows` of each of `tensors`, with shape (n_windows, window_length, n_columns)."""
        flat_rows = input_rows.flatten()
        return [tensor.index_select(0, flat_rows).unflatten(0, input_rows.shape) for tensor in self.tensors]

    def find_windows(self, rows: Array) -> Windows:
        """Find the windows whose outputs cover the ascending `rows`."""
        # Window boundaries depend only on the position, so an event's output is independent of later events.
        first_rows = rows - self.events.position[rows] % self.window_rows
        is_last = np.append(np.diff(first_rows) != 0, True)
        first_rows, last_rows = first_rows[is_last], rows[is_last]
        context_rows = min(CONTEXT_ROWS, self.window_rows)
        context_starts = np.maximum(first_rows - context_rows, self.events.first[first_rows])
        return Windows(context_starts, first_rows, last_rows, last_rows - context_starts + 1)

    def compute_base_size(self, row_count: int) -> int:
        """Compute the rows of a training batch, before `batch_scale`, for `row_count` training rows."""
        return compute_batch_size(row_count, self.min_batch_rows)

    def plan_batches(self, rows: Array, rng: np.random.Generator | None) -> list[WindowBatch]:
        """Partition the ascending `rows` into batches: shuffled for training if `rng` is given."""
        is_requested = np.zeros(len(self.events), dtype=bool)
        is_requested[rows] = True
        context_starts, first_rows, last_rows, sizes = self.find_windows(rows)
        lengths = last_rows - context_starts + 1
        base_size, batches = self.compute_base_size(len(rows)), []
        batch_size = int(self.batch_scale * base_size) if rng else INFERENCE_BATCH_ROWS
        for bucket in bucket_by_length(lengths, max(base_size, batch_size // 2) if rng else base_size):
            batch_count = int(np.clip(round(sizes[bucket].sum() / batch_size), 1, len(bucket)))
            # Shape (n_batches, n_windows, 1). Copies of the first windows complete the last batches.
            slot_count = -(-len(bucket) // batch_count)
            slots = np.arange(slot_count * batch_count).reshape(slot_count, batch_count).T[..., np.newaxis]
            windows = (rng.permutation(bucket) if rng else bucket)[slots % len(bucket)]
            grid = context_starts[windows] + np.arange(lengths[bucket].max())
            is_in_window = (
                (slots < len(bucket)) & (grid >= first_rows[windows]) & (grid <= last_rows[windows])
            )
            grid = np.minimum(grid, last_rows[windows])
            output_grid = np.where(is_in_window & is_requested[grid], grid, PADDING_ROW)
            for input_rows, output_rows in zip(grid, output_grid.reshape(batch_count, -1), strict=True):
                indices = np.arange(len(output_rows)) if rng else np.flatnonzero(output_rows != PADDING_ROW)
                batches.append(WindowBatch(input_rows, indices, output_rows[indices]))
        return [batches[index] for index in rng.permutation(len(batches))] if rng else batches


def bucket_by_length(lengths: Array, min_size: int) -> Iterator[Array]:
    """Yield the indices of `lengths` in buckets of similar length, from the longest to the shortest.

    Shorter windows fill a bucket up to `min_size` padded rows, so that rare lengths add no small batches.
    """
    order = np.argsort(lengths, kind="stable")
    sorted_lengths, stop = lengths[order], len(order)
    while stop:
        max_length = int(sorted_lengths[stop - 1])
        start = int(np.searchsorted(sorted_lengths, _MIN_LENGTH_FRACTION * max_length))
        start = max(min(start, stop - max(min_size // max_length, 1)), 0)
        yield order[start:stop]
        stop = start
