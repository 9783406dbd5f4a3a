"""Scores on blocks and on bootstrap resamples of whole sequences."""

import hashlib

import numpy as np
import pandas as pd

from harness.scoring.comparison import Scores
from harness.scoring.metric import Metric, MetricInputs
from harness.scoring.predictions import to_metric_inputs
from zoo.data.events import Array

BLOCK_COUNT = 20
RESAMPLE_COUNT = 1000
# A fold with more sequences than this is resampled in clusters of sequences, which bounds the cost.
_MAX_CLUSTERS = 1000


def extract_inputs_and_hashes(predictions: pd.DataFrame) -> tuple[dict[str, Array], Array]:
    """Return the metric inputs of `predictions`, and the hash of each row's sequence id."""
    return to_metric_inputs(predictions), _hash_sequences(predictions)


def add_block_column(predictions: pd.DataFrame) -> pd.DataFrame:
    """Return `predictions` with the column `block`: the hash of the sequence id, modulo `BLOCK_COUNT`."""
    return predictions.assign(block=_hash_sequences(predictions) % BLOCK_COUNT)


def _hash_sequences(predictions: pd.DataFrame) -> Array:
    sequences = predictions["sequence"].astype("category").cat
    return hash_ids(sequences.categories.tolist())[sequences.codes]


def hash_ids(ids: list[str]) -> Array:
    """Hash each id to an unsigned 32-bit value with BLAKE2b, which is stable across processes."""
    digests = b"".join(hashlib.blake2b(name.encode(), digest_size=4).digest() for name in ids)
    return np.frombuffer(digests, dtype="<u4").astype(np.int64)


def compute_block_scores(metric: Metric, inputs: MetricInputs, hashes: Array) -> Array:
    """Compute `metric` on each non-empty block. `hashes` holds the hash of each row's sequence id."""
    return metric.by_group(inputs, np.unique(hashes % BLOCK_COUNT, return_inverse=True)[1])


def compute_bootstrap_scores(metric: Metric, inputs: MetricInputs, hashes: Array) -> Array:
    """Compute the mean of `metric` over folds for cluster-bootstrap resamples, shape (`RESAMPLE_COUNT`,).

    Whole sequences are resampled with a fixed seed, so resamples are paired across models. If a sequence
    occurs in several folds, as an open case in a backtest does, all folds use the same draws.
    """
    rng, folds = np.random.default_rng(0), np.unique(inputs["fold"])
    sequences = np.unique(hashes, return_inverse=True)[1]
    sequence_count = int(sequences.max()) + 1
    folds_overlap = len(np.unique(sequences * len(folds) + inputs["fold"])) > sequence_count
    joint_counts = _draw_resample_counts(rng, min(sequence_count, _MAX_CLUSTERS)) if folds_overlap else None
    fold_scores = []
    for fold in folds:
        mask = inputs["fold"] == fold
        indices = sequences[mask] if folds_overlap else np.unique(hashes[mask], return_inverse=True)[1]
        fold_inputs = {name: column[mask] for name, column in inputs.items()}
        clusters = indices % _MAX_CLUSTERS
        counts = _draw_resample_counts(rng, clusters.max() + 1) if joint_counts is None else joint_counts
        fold_scores.append(metric.score_resamples(fold_inputs, clusters, counts))
    return np.mean(fold_scores, axis=0)


def _draw_resample_counts(rng: np.random.Generator, cluster_count: int) -> Array:
    """Draw clusters with replacement, and return their counts: shape (`RESAMPLE_COUNT`, `cluster_count`)."""
    shape = RESAMPLE_COUNT, cluster_count
    indices = rng.integers(cluster_count, size=shape) + cluster_count * np.arange(RESAMPLE_COUNT)[:, None]
    return np.bincount(indices.ravel(), minlength=indices.size).reshape(shape).astype(np.float64)


def score_with_blocks(metric: Metric, predictions: pd.DataFrame) -> Scores:
    """Compute `metric` on all rows of `predictions` together, and on each block."""
    inputs, hashes = extract_inputs_and_hashes(predictions)
    block_scores = compute_block_scores(metric, inputs, hashes).tolist()
    return Scores(metric.compute_score(inputs), block_scores=block_scores)
