"""The batch loaders of the published baselines. None reads an event more often than its network requires."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from zoo.data.events import Array, Events
from zoo.data.scans import compute_prefix_ids
from zoo.models.neural.network import INFERENCE_BATCH_ROWS, Batch, compute_batch_size, copy_batches_to_device
from zoo.models.neural.windows import WindowLoader, Windows, bucket_by_length

MIN_BATCH_ROWS = 128
# A separate forward pass for shorter prefixes costs about as much as this many padding tokens.
_MIN_GROUP_TOKENS = 512
_MAX_INFERENCE_TOKENS = 2 * INFERENCE_BATCH_ROWS


@dataclass(eq=False)
class SequenceLoader(WindowLoader):
    """Reads each sequence once, and appends the mask of the positions that are not padding to the inputs."""

    min_batch_rows: int = MIN_BATCH_ROWS
    batch_scale: float = 1.0
    #: The prefixes per training batch, or 0 for the base size.
    batch_size: int = 0

    def compute_base_size(self, row_count: int) -> int:
        return self.batch_size or super().compute_base_size(row_count)

    def gather_inputs(self, input_rows: Tensor) -> list[Tensor]:
        # Padding repeats the last row of a window.
        mask = input_rows.diff(dim=1, prepend=input_rows[:, :1] - 1) != 0
        return [*super().gather_inputs(input_rows), mask]


@dataclass(eq=False, kw_only=True)
class SlidingWindowLoader(SequenceLoader):
    """Reads the last `window` events of each prefix. The prefixes that fit into it share one window."""

    window: int

    def find_windows(self, rows: Array) -> Windows:
        sequence_starts = self.events.first[rows]
        context_starts = np.maximum(rows - self.window + 1, sequence_starts)
        starts, indices, sizes = np.unique(context_starts, return_index=True, return_counts=True)
        return Windows(starts, rows[indices], rows[indices + sizes - 1], sizes)


@dataclass(eq=False)
class PrefixLoader:
    """Batch loader of independent prefixes, which lists each distinct activity sequence of a batch once.

    `Batch.inputs` are each row's numbers, the index of its activity sequence, and then those sequences in
    groups of similar length: matrices of activity codes from the last event backwards, padded with -1.
    """

    events: Events
    #: The activity code of each event.
    codes: Array
    #: The numeric inputs of each event, on the model's device.
    numbers: Tensor
    #: The maximum number of events that is read of a prefix.
    window: int
    #: The prefixes per training batch, or 0 for the base size.
    batch_size: int

    @cached_property
    def prefix_ids(self) -> Array:
        """The result of `compute_prefix_ids`, shape (n_events,)."""
        return compute_prefix_ids(self.events, self.codes, self.window)

    @cached_property
    def lengths(self) -> Array:
        """The number of events that is read of each prefix, shape (n_events,)."""
        return np.minimum(self.events.position + 1, self.window)

    def iter_batches(self, rows: Array, rng: np.random.Generator | None = None) -> Iterator[Batch]:
        if rng:
            batch_size = self.batch_size or compute_batch_size(len(rows), MIN_BATCH_ROWS)
            parts = np.array_split(rng.permutation(rows), -(-len(rows) // batch_size))
        else:
            parts = self._split_for_inference(rows)
        for part in parts:
            ((batch_rows, *indices),) = copy_batches_to_device(self.numbers.device, [self._plan_batch(part)])
            yield Batch(batch_rows, (torch.index_select(self.numbers, 0, batch_rows), *indices))

    def _split_for_inference(self, rows: Array) -> list[Array]:
        """Split `rows` into batches with a bounded token count, in which identical prefixes are adjacent."""
        rows = rows[np.lexsort((self.prefix_ids[rows], self.lengths[rows]))]
        is_new = np.diff(self.prefix_ids[rows], prepend=-1) != 0
        batch_indices = np.where(is_new, self.lengths[rows], 1).cumsum() // _MAX_INFERENCE_TOKENS
        return np.split(rows, np.flatnonzero(np.diff(batch_indices)) + 1)

    def _plan_batch(self, rows: Array) -> list[Array]:
        """Return `rows`, the index of each row's activity sequence, and the groups of those sequences."""
        _, first_indices, inverse = np.unique(self.prefix_ids[rows], return_index=True, return_inverse=True)
        last_rows = rows[first_indices]
        lengths = self.lengths[last_rows]
        buckets, groups = list(bucket_by_length(lengths, _MIN_GROUP_TOKENS)), []
        for bucket in buckets:
            lags = np.arange(lengths[bucket].max())
            codes = self.codes.take(last_rows[bucket, np.newaxis] - lags, mode="clip")
            groups.append(np.where(lags < lengths[bucket, np.newaxis], codes, -1))
        return [rows, np.concatenate(buckets).argsort()[inverse], *groups]
