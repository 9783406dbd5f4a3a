"""Clusters the encoded training suffixes, which turns suffix prediction into classification."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from zoo.data.events import Array, Categories

MAX_CLUSTERS = 16
_MIN_ROWS_PER_CLUSTER, _MIN_SIMILARITY_GAIN = 8, 0.001
_MAX_SAMPLED_ROWS, _MAX_CANDIDATES, _DIRICHLET_SAMPLE_COUNT = 1500, 300, 300
#: The key for activities that do not occur in training.
FALLBACK_ACTIVITY = ""


@dataclass(frozen=True)
class SuffixCandidates:
    """The encoded suffixes that can be predicted after each activity.

    `similarities[activity]` has shape (n_clusters, n_candidates): a candidate's mean similarity to a cluster.
    """

    suffixes: dict[str, list[str]]
    similarities: dict[str, list[list[float]]]

    def group_by_activity(self, activity: Categories) -> Iterator[tuple[str, Array]]:
        """Yield each key of `suffixes` that `activity` maps to, with the indices of its rows."""
        keys = list(self.suffixes)
        codes = activity.codes_among(keys, keys.index(FALLBACK_ACTIVITY))
        return ((keys[code], np.flatnonzero(codes == code)) for code in np.unique(codes))

    def select_most_similar(self, activity: Categories, probabilities: Array) -> Array:
        """Return each row's candidate with the highest expected similarity under `probabilities`."""
        predictions = np.empty(len(probabilities), dtype=object)
        for key, rows in self.group_by_activity(activity):
            similarities = np.array(self.similarities[key])
            expected_similarity = probabilities[rows, : len(similarities)] @ similarities
            predictions[rows] = np.array(self.suffixes[key], dtype=object)[expected_similarity.argmax(axis=1)]
        return predictions


class _SuffixDistribution(NamedTuple):
    """The distinct suffixes after one activity, and P(suffix | cluster) of shape (n_clusters, n_suffixes)."""

    suffixes: Array
    probabilities: Array


@dataclass(frozen=True, eq=False)
class SuffixClusters:
    """A greedy k-medoids clustering of the training suffixes after each activity."""

    candidates: SuffixCandidates
    #: Each event's cluster index, or 0 outside `label_mask`.
    cluster_labels: Array
    distributions: dict[str, _SuffixDistribution]

    @classmethod
    def fit(
        cls, activity: Categories, y_true: Categories, train_mask: Array, weights: Array, label_mask: Array
    ) -> Self:
        """Cluster the suffixes `y_true` in `train_mask`, and assign those in `label_mask` to a cluster.

        All arguments have shape (n_events,).
        """
        rng = np.random.default_rng(0)
        candidates, distributions = SuffixCandidates({}, {}), {}
        labels = np.zeros(len(train_mask), dtype=np.int64)
        for code in [*np.unique(activity.codes[train_mask]), None]:
            row_mask = train_mask if code is None else train_mask & (activity.codes == code)
            key = FALLBACK_ACTIVITY if code is None else activity.names[code]
            rows = rng.permutation(np.flatnonzero(row_mask))[:_MAX_SAMPLED_ROWS]
            suffix_codes, inverse = np.unique(y_true.codes[rows], return_inverse=True)
            suffixes = y_true.names[suffix_codes]
            frequencies = np.bincount(inverse, weights[rows]) / weights[rows].sum()
            pool = suffixes[np.lexsort((rng.random(len(frequencies)), -frequencies))[:_MAX_CANDIDATES]]
            similarities = _compute_similarities(suffixes, pool)

            max_count = int(np.clip(len(rows) // _MIN_ROWS_PER_CLUSTER, 1, MAX_CLUSTERS))
            medoids = _select_medoids(similarities, frequencies, 1 if code is None else max_count)
            # Sort by length, so that a cluster index has a similar meaning after every activity.
            medoids.sort(key=lambda medoid: len(pool[medoid]))
            is_member = similarities[:, medoids].argmax(axis=1) == np.arange(len(medoids))[:, np.newaxis]
            joint_probabilities = is_member * frequencies
            prior = joint_probabilities.sum(axis=1)
            distributions[key] = _SuffixDistribution(suffixes, joint_probabilities / prior[:, np.newaxis])
            cluster_similarities = distributions[key].probabilities @ similarities
            indices = _prune_candidates(cluster_similarities, prior, rng)
            candidates.suffixes[key] = pool[indices].tolist()
            candidates.similarities[key] = cluster_similarities[:, indices].round(5).tolist()
            if code is not None:
                rows = np.flatnonzero(label_mask & (activity.codes == code))
                suffix_codes, inverse = np.unique(y_true.codes[rows], return_inverse=True)
                medoid_similarities = _compute_similarities(y_true.names[suffix_codes], pool[medoids])
                labels[rows] = medoid_similarities.argmax(axis=1)[inverse]
        return cls(candidates, labels, distributions)

    @property
    def cluster_count(self) -> int:
        """The largest number of clusters after any activity, which is the number of classes."""
        return max(len(distribution.probabilities) for distribution in self.distributions.values())

    def decode_greedily(self, activity: Categories, probabilities: Array) -> Array:
        """Decode each row's suffix by taking the most probable next activity at each step.

        This is the baseline for `select_most_similar`, and uses the same cluster `probabilities`.
        """
        predictions = np.empty(len(probabilities), dtype=object)
        for key, activity_rows in self.candidates.group_by_activity(activity):
            suffixes, conditional_probabilities = self.distributions[key]
            stack = [(activity_rows, list(range(len(suffixes))), 0)]
            while stack:
                rows, suffix_indices, depth = stack.pop()
                if len(suffix_indices) == 1:
                    predictions[rows] = suffixes[suffix_indices[0]]
                    continue
                indices_by_character = defaultdict(list)
                for index in suffix_indices:
                    indices_by_character[suffixes[index][depth : depth + 1]].append(index)
                branches = list(indices_by_character.values())
                branch_mass = np.column_stack(
                    [conditional_probabilities[:, branch].sum(axis=1) for branch in branches]
                )
                argmax = (probabilities[rows, : len(conditional_probabilities)] @ branch_mass).argmax(axis=1)
                stack += [(rows[argmax == index], branches[index], depth + 1) for index in np.unique(argmax)]
        return predictions


def _compute_similarities(suffixes: Array, candidates: Array) -> Array:
    """Compute the optimal string alignment (OSA) similarity, of shape (n_suffixes, n_candidates)."""
    from rapidfuzz import distance, process

    # OSA is ten times faster than the metric's Damerau-Levenshtein distance, and almost always equal to it.
    return process.cdist(suffixes, candidates, scorer=distance.OSA.normalized_similarity)


def _select_medoids(similarities: Array, frequencies: Array, max_count: int) -> list[int]:
    """Greedily select up to `max_count` candidates, maximising the mean similarity to the nearest medoid."""
    medoids: list[int] = []
    max_similarity = np.zeros((len(similarities), 1), dtype=np.float32)
    while len(medoids) < max_count:
        gains = frequencies @ np.maximum(similarities - max_similarity, 0)
        if gains.max() < _MIN_SIMILARITY_GAIN and medoids:
            break
        medoids.append(int(gains.argmax()))
        max_similarity = np.maximum(max_similarity, similarities[:, medoids[-1:]])
    return medoids


def _prune_candidates(similarities: Array, prior: Array, rng: np.random.Generator) -> Array:
    """Return the indices of the candidates that are optimal for at least one distribution over the clusters.

    The distributions are `prior`, each single cluster, and Dirichlet samples around `prior`.
    """
    samples = [rng.dirichlet(prior * scale + 0.01, _DIRICHLET_SAMPLE_COUNT) for scale in (1, 4, 16)]
    return np.unique((np.vstack([*samples, np.eye(len(prior)), prior]) @ similarities).argmax(axis=1))
