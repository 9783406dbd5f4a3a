"""The quantile regression forest of the `auto` ensemble."""

from typing import ClassVar

import numpy as np
from scipy.sparse import csr_array

from zoo.data.chunks import split_into_chunks
from zoo.data.events import Array, Events
from zoo.features.encoder import Encoder
from zoo.model import Target, Training
from zoo.models.trees.extra_trees import THRESHOLD_COUNT, ExtraTrees, compute_threshold_weights
from zoo.settings import Fixed, Space

_SAMPLE_FRACTION, _MAX_SAMPLES_PER_TREE = 0.5, 15_000
# More samples would use more memory and hardly change the leaf distributions.
_MAX_SAMPLES = 200_000


class QuantileForest(ExtraTrees):
    """Quantile regression forest (Meinshausen) for a target that is discretized into at least 2 bins.

    It predicts the mean, over all trees, of the bin frequencies of the training samples in a row's leaf.
    """

    space: ClassVar[Space] = {**ExtraTrees.space, "min_leaf": Fixed(8)}

    def fit(self, data: Training) -> None:
        labels, events, bin_values = data.only, data.events, np.array(data.only.target.knots)
        random_ranks = np.random.default_rng(self.runtime.seed).permutation(len(labels.train.rows))
        train, self.encoder = labels.train[random_ranks < _MAX_SAMPLES], Encoder.fit(self.settings, data)
        row_count, bin_count = len(train.rows), len(bin_values)
        features = self.encoder.matrix(events)[train.rows]
        self.fit_target_encoding(features, train.values / bin_count)
        thresholds = _select_thresholds(bin_count - 1)
        targets = (train.values[:, None] > thresholds) * compute_threshold_weights(bin_values[thresholds])
        weights = csr_array((train.weights, (np.arange(row_count), train.values)), (row_count, bin_count))
        sample_fraction = min(_SAMPLE_FRACTION, _MAX_SAMPLES_PER_TREE / row_count)
        batches = self.fit_tree_batches(self.transform_features(features), targets, sample_fraction)
        for step, leaf_membership in enumerate(batches):
            counts = (leaf_membership @ weights).toarray() + 1e-12
            self.tables["shares"] = (counts / counts.sum(axis=1, keepdims=True)).astype(np.float32)
            if not data.report(step, labels.loss(self.predict(events, labels.valid.rows, labels.target))):
                break

    def predict(self, events: Events, rows: Array, target: Target) -> Array:
        matrix, chunks = self.encoder.matrix(events), split_into_chunks(len(rows))
        totals = [self.sum_leaf_values(self.transform_features(matrix[rows[chunk]])) for chunk in chunks]
        return np.vstack(totals).astype(np.float64) / len(self.tables["roots"])


def _select_thresholds(edge_count: int) -> Array:
    """Select `THRESHOLD_COUNT` bin edge indices: evenly spaced interior ones, or all with repetition."""
    if edge_count <= THRESHOLD_COUNT:
        return np.arange(THRESHOLD_COUNT) * edge_count // THRESHOLD_COUNT
    return np.linspace(0, edge_count - 1, THRESHOLD_COUNT + 2).astype(np.int64)[1:-1]
