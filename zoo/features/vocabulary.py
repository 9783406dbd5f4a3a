"""Vocabularies, which give a categorical column the same codes in training, testing and serving."""

from collections.abc import Sequence

import numpy as np

from zoo.data.events import Array, Categories

MISSING_CODE, UNKNOWN_CODE, FIRST_CODE = 0, 1, 2


def build_vocabulary(
    column: Categories, rows: Array, min_count: int = 1, max_size: int | None = None
) -> list[str]:
    """List up to `max_size` values that occur at least `min_count` times in `rows`, most frequent first."""
    counts = np.bincount(column.codes[rows] + 1, minlength=len(column.names) + 1)[1:]
    order = np.argsort(-counts, kind="stable")
    return column.names[order[counts[order] >= min_count][:max_size]].tolist()


def encode_categories(column: Categories, vocabulary: Sequence[str]) -> Array:
    """Encode each value as `FIRST_CODE` plus its index in `vocabulary`, `UNKNOWN_CODE` or `MISSING_CODE`."""
    return column.codes_among(vocabulary, UNKNOWN_CODE, MISSING_CODE, FIRST_CODE)
