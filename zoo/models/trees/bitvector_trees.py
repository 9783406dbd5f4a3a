"""Evaluates LightGBM's trees with one bit for each leaf, as in the QuickScorer algorithm.

Each value of a feature excludes some leaves. The bitwise AND of a row's masks leaves one bit in each tree.
Rows that differ in only a few columns, as the bins of a hazard model do, share the mask of all other columns.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from zoo.data.events import Array
from zoo.errors import UserError

# The lowest bit of each word is a sentinel leaf of value 0 that is always set. The sign bit is unused.
_WORD_BITS, _LEAVES_PER_WORD = 32, 30
_MANTISSA_BITS, _EXPONENT_BIAS = 52, 1023
# The number of mask words that are processed at once. The temporary arrays then fit in the L2 cache.
_CHUNK_WORDS = 64_000
# The flags and the missing-value type in LightGBM's `decision_type`.
_IS_CATEGORICAL, _IS_DEFAULT_LEFT, _IS_NAN_MISSING = 1, 2, 8


class _Split(NamedTuple):
    """An inner node. The bits of its left leaves are `start:middle`, and of its right ones `middle:stop`."""

    decision_type: int
    #: The threshold of a numeric split, or the category codes that go left.
    values: list[float]
    start: int
    middle: int
    stop: int

    def is_left(self, values: Array) -> Array:
        """Return a mask of the `values` that go to the left child."""
        if self.decision_type & _IS_CATEGORICAL:
            return np.isin(values, self.values)
        is_nan_missing, is_default_left = (
            self.decision_type & _IS_NAN_MISSING,
            self.decision_type & _IS_DEFAULT_LEFT,
        )
        is_nan_left = bool(is_default_left) if is_nan_missing else self.values[0] >= 0
        return (values <= self.values[0]) | (np.isnan(values) & is_nan_left)


@dataclass(frozen=True, eq=False)
class BitvectorTrees:
    """The trees of a booster with one output. A mask has `n_words` words, and each tree has whole words."""

    #: For each column with a split, the ascending upper edges of its value intervals. The last is NaN.
    edges: dict[int, Array]
    #: For each such column, the leaves that each interval can reach, of shape (n_intervals, n_words).
    masks: dict[int, Array]
    #: The mask of all leaves, of shape (n_words,).
    all_leaves: Array
    #: The value of each bit, of shape (n_words, 32).
    leaf_values: Array

    @classmethod
    def from_model_text(cls, text: str) -> Self:
        """Parse the result of `lightgbm.Booster.model_to_string`."""
        splits: dict[int, list[_Split]] = defaultdict(list)
        values: list[float] = []
        for tree in _iter_trees(text):
            _add_subtree(tree, 0 if tree["left_child"] else -1, splits, values)
            values += [np.nan] * (-len(values) % _LEAVES_PER_WORD)
        is_leaf, edges, masks = ~np.isnan(values), {}, {}
        for column, column_splits in splits.items():
            points = [value for split in column_splits for value in split.values]
            if column_splits[0].decision_type & _IS_CATEGORICAL:
                points = list(range(-1, int(max(points)) + 1))
            edges[column] = np.unique([*points, np.inf, np.nan])
            is_reachable = np.tile(is_leaf, (len(edges[column]), 1))
            for split in column_splits:
                is_left = split.is_left(edges[column])
                is_reachable[~is_left, split.start : split.middle] = False
                is_reachable[is_left, split.middle : split.stop] = False
            masks[column] = _pack_words(is_reachable)
        leaf_values = np.pad(np.nan_to_num(values).reshape(-1, _LEAVES_PER_WORD), [(0, 0), (1, 1)])
        return cls(edges, masks, _pack_words(is_leaf), leaf_values)

    def find_reachable_leaves(self, features: Array) -> Array:
        """Return the masks, of shape (n_rows, n_words), that the first columns `features` leave."""
        masks = np.tile(self.all_leaves, (len(features), 1))
        for table, intervals in self._iter_intervals(features, 0):
            masks &= table.take(intervals, axis=0)
        return masks

    def predict_variants(self, row_masks: Array, features: Array, first_column: int) -> Array:
        """Compute the raw scores of several variants of each row, of shape (n_rows, n_variants).

        Args:
            row_masks: The result of `find_reachable_leaves` for the columns before `first_column`.
            features: All other columns, of shape (n_rows, n_variants, n_columns).
        """
        (row_count, variant_count), word_count = features.shape[:2], len(self.all_leaves)
        columns, scores = list(self._iter_intervals(features, first_column)), np.empty(features.shape[:2])
        offsets, ones = np.arange(word_count) * _WORD_BITS - _EXPONENT_BIAS, np.ones(word_count)
        chunk_size = _CHUNK_WORDS // (variant_count * word_count) + 1
        for chunk in (slice(start, start + chunk_size) for start in range(0, row_count, chunk_size)):
            masks = row_masks[chunk, np.newaxis].repeat(variant_count, axis=1)
            for table, intervals in columns:
                masks &= table.take(intervals[chunk], axis=0)
            # The exponent of a float is the index of its highest bit. NumPy has no faster bit scan.
            indices = masks.reshape(-1, word_count).astype(np.float64).view(np.int64)
            indices >>= _MANTISSA_BITS
            indices += offsets
            scores[chunk] = (self.leaf_values.take(indices) @ ones).reshape(-1, variant_count)
        return scores

    def _iter_intervals(self, features: Array, first_column: int) -> Iterator[tuple[Array, Array]]:
        """Yield the masks of each column in the last axis of `features`, and the interval of each value."""
        for column, edges in self.edges.items():
            if 0 <= column - first_column < features.shape[-1]:
                yield self.masks[column], np.searchsorted(edges, features[..., column - first_column])


def _iter_trees(text: str) -> Iterator[dict[str, list[str]]]:
    trees, end_marker, _ = text.partition("\nend of trees")
    if not end_marker:
        raise UserError("The model's booster.txt is truncated. Restore the file, or fit the model again.")
    for section in trees.split("\nTree=")[1:]:
        yield {key: value.split() for key, _, value in (line.partition("=") for line in section.splitlines())}


def _add_subtree(
    tree: dict[str, list[str]], node: int, splits: dict[int, list[_Split]], leaf_values: list[float]
) -> None:
    """Append the leaves below `node` from left to right, and its splits. `~node` is the index of a leaf."""
    if node < 0:
        leaf_values.append(float(tree["leaf_value"][~node]))
        return
    bounds = [len(leaf_values)]
    for side in ("left_child", "right_child"):
        _add_subtree(tree, int(tree[side][node]), splits, leaf_values)
        bounds.append(len(leaf_values))
    decision_type, values = int(tree["decision_type"][node]), [float(tree["threshold"][node])]
    if decision_type & _IS_CATEGORICAL:
        # The threshold is the index of a bit set of categories.
        start, stop = map(int, tree["cat_boundaries"][int(values[0]) :][:2])
        words = np.array([int(word) for word in tree["cat_threshold"][start:stop]], "<u4")
        values = np.flatnonzero(np.unpackbits(words.view(np.uint8), bitorder="little")).tolist()
    splits[int(tree["split_feature"][node])].append(_Split(decision_type, values, *bounds))


def _pack_words(bits: Array) -> Array:
    """Convert `bits`, with one entry for each leaf in the last axis, to int32 words with their sentinels."""
    words = bits.reshape(*bits.shape[:-1], -1, _LEAVES_PER_WORD)
    return words @ (2 << np.arange(_LEAVES_PER_WORD, dtype=np.int32)) | 1
