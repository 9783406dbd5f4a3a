"""Reduces the number of classes for tree models, whose training time is proportional to it.

Few classes follow any given activity. The model therefore predicts one of a few compressed classes, called
slots, and the current activity determines the class of each slot. Classes that rarely follow the activity are
merged into the last slot.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from zoo.data.events import Array
from zoo.model import Examples

MAX_SLOTS = 24
# With only one activity code, slots cannot be reused between activities, so more are allowed.
_MAX_SLOTS_SINGLE_ACTIVITY = 128
# Fraction of the training weight that may be merged into the last slot to reduce the slot count.
_MAX_MERGED_FRACTION = 0.001


@dataclass(frozen=True, eq=False)
class LabelCompressor:
    """Sparse mapping from (activity, class) pairs to slots, with the pairs seen in training sorted by key."""

    #: Per pair: the key `activity_code * n_classes + class`, the total training weight, and the slot.
    keys: Array
    weights: Array
    slots: Array
    #: Per class: the additive smoothing weight, and the slot of pairs that are not in `keys`.
    smoothing: Array
    default_slots: Array
    #: The sums of the smoothed weights, of shape (n_activity_codes, n_slots).
    totals: Array

    @classmethod
    def fit(cls, activity_codes: Array, activity_count: int, train: Examples, class_count: int) -> Self:
        """Assign slots from the weighted class counts of `train`, given each sample's activity code."""
        pair_keys = activity_codes * class_count + train.values
        pair_weights: Array = np.bincount(pair_keys, train.weights, activity_count * class_count)
        counts = pair_weights.reshape(activity_count, class_count)
        cumulative_counts = np.cumsum(np.sort(counts, axis=1)[:, ::-1].sum(axis=0))
        max_rank = int(np.searchsorted(cumulative_counts, (1 - _MAX_MERGED_FRACTION) * counts.sum()))
        max_slots = MAX_SLOTS if len(np.unique(activity_codes)) > 1 else _MAX_SLOTS_SINGLE_ACTIVITY
        merged_slot = min(max_rank + 1, max_slots - 1)
        if class_count <= merged_slot + 1:
            default_slots = np.arange(class_count)
            slot_table = np.tile(default_slots, (activity_count, 1))
        else:
            default_slots, slot_table = np.full(class_count, merged_slot), _assign_slots(counts, merged_slot)
        smoothing, keys = counts.sum(axis=0) / counts.sum(), np.flatnonzero(counts)
        # A slot without a class gets a probability near 0.
        epsilon = 1e-12 * (counts.sum(axis=1, keepdims=True) + smoothing.sum())
        totals = np.repeat(epsilon, max(int(slot_table.max()) + 1, 2), axis=1)
        for code, row in enumerate(totals):
            row += np.bincount(slot_table[code], counts[code] + smoothing, len(row))
        slots = slot_table.ravel()[keys].astype(np.int64)
        return cls(keys, pair_weights[keys], slots, smoothing, default_slots, totals)

    @property
    def slot_count(self) -> int:
        """The number of slots, which is the number of classes that the tree model predicts."""
        return self.totals.shape[1]

    def encode_labels(self, activity_codes: Array, labels: Array) -> Array:
        """Return the slot of each pair of an activity code and a class index."""
        keys = activity_codes * len(self.smoothing) + labels
        indices = np.searchsorted(self.keys, keys).clip(max=len(self.keys) - 1)
        return np.where(self.keys[indices] == keys, self.slots[indices], self.default_slots[labels])

    def compute_priors(self, activity_codes: Array) -> Array:
        """Compute P(slot | activity) for each of `activity_codes`, with shape (n_rows, n_slots)."""
        totals = self.totals[activity_codes]
        return totals / totals.sum(axis=1, keepdims=True)

    def decode_probabilities(self, activity_codes: Array, slot_probabilities: Array) -> Array:
        """Convert probabilities of shape (n_rows, n_slots) to probabilities of shape (n_rows, n_classes).

        A slot's probability is divided among its classes in proportion to their smoothed weights.
        """
        ratios, class_count = slot_probabilities / self.totals[activity_codes], len(self.smoothing)
        probabilities = ratios[:, self.default_slots] * self.smoothing
        starts, stops = (np.searchsorted(self.keys, (activity_codes + i) * class_count) for i in (0, 1))
        rows = np.repeat(np.arange(len(activity_codes)), stops - starts)
        pairs = np.arange(len(rows)) - np.repeat(np.cumsum(stops - starts) - stops, stops - starts)
        labels = self.keys[pairs] % class_count
        smoothed_weights = self.weights[pairs] + self.smoothing[labels]
        probabilities[rows, labels] = ratios[rows, self.slots[pairs]] * smoothed_weights
        probabilities /= probabilities.sum(axis=1, keepdims=True)
        return probabilities


def _assign_slots(counts: Array, merged_slot: int) -> Array:
    """Assign the slots below `merged_slot` to each activity's most frequent classes, and the rest to it.

    A class gets the same slot for as many activities as possible, so that trees generalize across activities.
    `counts` and the result have shape (n_activity_codes, n_classes).
    """
    is_pending = np.zeros(counts.shape, dtype=bool)
    for activity, class_counts in enumerate(counts):
        top_classes = np.argsort(-class_counts, kind="stable")[:merged_slot]
        is_pending[activity, top_classes] = class_counts[top_classes] > 0
    slot_table = np.full(counts.shape, merged_slot, dtype=np.int8)
    is_free = np.ones((len(counts), merged_slot), dtype=bool)
    for label in np.argsort(-counts.sum(axis=0), kind="stable"):
        while is_pending[:, label].any():
            slot = np.argmax((counts[:, label] * is_pending[:, label]) @ is_free)
            activity_mask = is_pending[:, label] & is_free[:, slot]
            slot_table[activity_mask, label] = slot
            is_free[activity_mask, slot] = is_pending[activity_mask, label] = False
    return slot_table
