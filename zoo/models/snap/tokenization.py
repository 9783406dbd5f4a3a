"""Tokenizes stories, and batches the distinct ones by length."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from zoo.data.events import Array
from zoo.errors import UserError
from zoo.models.neural.network import Batch, copy_batches_to_device

_PREDICTION_BATCH_STORIES = 64
# Training sorts by length only within pools of this many batches, so that batches remain random.
_BATCHES_PER_POOL = 20
# At this truncation level, the history and the feature values of every story are empty.
_MAX_TRUNCATION_LEVEL = 300


@dataclass(eq=False)
class StoryLoader:
    """Batch loader that renders and tokenizes rows lazily. Rows with the same story use one forward pass."""

    render_story: Callable[[int, int], str]
    row_count: int
    tokenizer: Any
    max_tokens: int
    batch_size: int
    device: str

    def __post_init__(self) -> None:
        self.story_indices = np.full(self.row_count, -1)
        self.token_ids: list[list[int]] = []
        self.index_by_text: dict[str, int] = {}

    def tokenize_rows(self, rows: Array) -> Array:
        """Tokenize each row's story, truncated to `max_tokens`, and return its index in `token_ids`."""
        pending_rows, truncation_level = rows[self.story_indices[rows] < 0], 0
        while len(pending_rows):
            texts = [self.render_story(row, truncation_level) for row in pending_rows.tolist()]
            if new_texts := [text for text in dict.fromkeys(texts) if text not in self.index_by_text]:
                encodings = self.tokenizer(new_texts, verbose=False)["input_ids"]
                for text, token_ids in zip(new_texts, encodings, strict=True):
                    if len(token_ids) <= self.max_tokens:
                        self.index_by_text[text] = len(self.token_ids)
                        self.token_ids.append(token_ids)
            self.story_indices[pending_rows] = [self.index_by_text.get(text, -1) for text in texts]
            if truncation_level > _MAX_TRUNCATION_LEVEL:
                raise UserError(f"The template text exceeds {self.max_tokens} tokens. Raise max_tokens.")
            pending_rows = pending_rows[self.story_indices[pending_rows] < 0]
            truncation_level += 1
        return self.story_indices[rows]

    def iter_batches(self, rows: Array, rng: np.random.Generator | None = None) -> list[Batch]:
        """Return batches whose inputs are token IDs, the attention mask and each row's index in the batch."""
        row_stories = self.tokenize_rows(rows)
        stories, counts = np.unique(row_stories, return_counts=True)
        rows_by_story = np.split(rows[np.argsort(row_stories, kind="stable")], np.cumsum(counts)[:-1])
        lengths = np.array([len(self.token_ids[story]) for story in stories])
        size = self.batch_size if rng else _PREDICTION_BATCH_STORIES
        pools = rng.permutation(len(stories)) // (_BATCHES_PER_POOL * size) if rng else np.zeros(len(stories))
        buckets = np.split(np.lexsort((lengths, pools)), range(size, len(stories), size))
        batches = []
        for bucket in [buckets[index] for index in rng.permutation(len(buckets))] if rng else buckets:
            mask = np.arange(lengths[bucket].max()) < lengths[bucket, np.newaxis]
            token_ids = np.zeros(mask.shape, dtype=np.int64)
            token_ids[mask] = np.concatenate([self.token_ids[story] for story in stories[bucket]])
            inputs = (token_ids, mask, np.repeat(np.arange(len(bucket)), counts[bucket]))
            batches.append((np.concatenate([rows_by_story[index] for index in bucket]), *inputs))
        tensors = copy_batches_to_device(torch.device(self.device), batches)
        return [Batch(batch_tensors[0], tuple(batch_tensors[1:])) for batch_tensors in tensors]
