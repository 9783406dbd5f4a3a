"""Cross-validation protocols, which assign whole sequences to folds."""

from abc import abstractmethod
from decimal import Decimal
from re import fullmatch
from typing import Annotated, ClassVar

import numpy as np
import pandas as pd
from pydantic import Field

from harness.logs.log import Log
from harness.problems.protocols import sampling
from harness.problems.protocols.protocol import Fraction, Protocol, Split
from harness.problems.tasks.task import Label, Task, UnsuitableError
from zoo.data.events import Array, Events

_MIN_RESOURCES = 100
# `resource-prefix` validates on this many consecutive prefix lengths up to each scored one. Scored lengths
# alone have too few samples for early stopping and calibration.
_VALID_LENGTHS_PER_SCORED_LENGTH = 10
_DEFAULT_PREFIX_LENGTHS = (10, 20, 30, 40, 50, 75, 100, 125, 150, 200, 400, 600, 800, 1000, 1500, 2000)


class CrossValidation(Protocol):
    """Grouped k-fold cross-validation. A random `valid_share` of each fold's training sequences validates."""

    fold_count: Annotated[int, Field(ge=2, le=20, alias="folds")] = 5
    valid_share: Fraction = 0.2

    @abstractmethod
    def sort_sequences(self, events: Events) -> Array:
        """Return the sequence indices in the order in which `assign_folds` is applied."""

    @abstractmethod
    def assign_folds(self, group_count: int) -> Array:
        """Return the fold index of each sequence group, shape (group_count,)."""

    def build_splits(self, log: Log, events: Events, task: Task, label: Label) -> list[Split]:
        return self.build_fold_splits(events, label, sampling.compute_ipcw_weights(log, events, task))

    def build_fold_splits(self, events: Events, label: Label, weights: Array) -> list[Split]:
        """Build one split per fold with the row `weights`. Each sequence group is tested exactly once."""
        if (groups := sampling.get_sequence_groups(events)) is None:
            raise UnsuitableError("too many sequences have common events for disjoint folds; use temporal")
        order = self.sort_sequences(events)
        indices = pd.factorize(groups[order])[0]
        sequence_folds = np.zeros(len(order), dtype=np.int64)
        sequence_folds[order] = self.assign_folds(indices.max() + 1)[indices]

        splits = []
        for fold in range(self.fold_count):
            visible = sequence_folds[events.sequence] != fold
            valid = sampling.sample_sequence_rows(events, visible, self.valid_share)
            masks = (visible & ~valid, valid, ~visible)
            train, valid, test = (mask & label.defined for mask in masks)
            splits.append(Split(visible, train, valid, test, weights))
        return splits


def argsort_case_ids(ids: Array) -> Array:
    """Argsort `ids` numerically if all are numbers, else as text with `NA` last, as the paper does."""
    if all(fullmatch(r"-?\d+(\.\d+)?", name) for name in ids):
        return np.array(sorted(range(len(ids)), key=lambda index: Decimal(str(ids[index]))))
    return np.array(sorted(range(len(ids)), key=lambda index: (ids[index] == "NA", ids[index])))


class Cv5(CrossValidation):
    """five-fold cross-validation with the published folds of Rama-Maneiro, Vidal and Lama"""

    seed: Annotated[int, Field(ge=0, lt=2**32)] = 42

    def sort_sequences(self, events: Events) -> Array:
        return argsort_case_ids(events.ids)

    def assign_folds(self, group_count: int) -> Array:
        from sklearn.model_selection import KFold

        folds = np.zeros(group_count, dtype=np.int64)
        splitter = KFold(self.fold_count, shuffle=True, random_state=self.seed)
        for fold, (_, indices) in enumerate(splitter.split(folds)):
            folds[indices] = fold
        return folds


class CollabCv5(CrossValidation):
    """five-fold cross-validation with the published folds of Calegari et al."""

    seed: Annotated[int, Field(ge=0)] = 3395

    def sort_sequences(self, events: Events) -> Array:
        return np.arange(len(events.ids))

    def assign_folds(self, group_count: int) -> Array:
        return np.argsort(np.random.default_rng(self.seed).permutation(group_count)) % self.fold_count


class ResourcePrefix(CrossValidation):
    """cross-validation after Kurowski et al.: one test sample per resource and prefix length"""

    version: ClassVar[int] = 2

    def sort_sequences(self, events: Events) -> Array:
        return np.argsort(-events.lengths, kind="stable")

    def assign_folds(self, group_count: int) -> Array:
        """Permute the folds within each block of similar length, which stratifies the folds by length."""
        fold_blocks = np.tile(np.arange(self.fold_count), (group_count // self.fold_count + 1, 1))
        return np.random.default_rng(sampling.SPLIT_SEED).permuted(fold_blocks, axis=1).ravel()[:group_count]

    def build_splits(self, log: Log, events: Events, task: Task, label: Label) -> list[Split]:
        if task.viewpoint != "resource":
            raise UnsuitableError("resource-prefix requires resource-next-activity or resource-next-time")
        requested = (log.card and log.card.resource_lengths) or _DEFAULT_PREFIX_LENGTHS
        lengths = tuple(length for length in requested if (events.lengths > length).sum() >= _MIN_RESOURCES)
        if not lengths:
            reason = f"fewer than {_MIN_RESOURCES} resources have over {requested[0]} events; use temporal"
            raise UnsuitableError(reason)

        splits, row_lengths = [], events.position + 1
        valid_lengths = np.subtract.outer(lengths, np.arange(_VALID_LENGTHS_PER_SCORED_LENGTH))
        is_scored, is_validated = np.isin(row_lengths, lengths), np.isin(row_lengths, valid_lengths)
        for split in self.build_fold_splits(events, label, np.ones(len(events))):
            train, test = split.train & (row_lengths <= max(lengths)), split.test & is_scored
            # With these weights, a score is the macro average over prefix lengths.
            weights = np.ones(len(events))
            weights[test] = 1 / np.bincount(row_lengths[test])[row_lengths[test]]
            valid = split.valid & is_validated
            splits.append(Split(split.visible, train, valid, test, weights, prefix_lengths=lengths))
        return splits
