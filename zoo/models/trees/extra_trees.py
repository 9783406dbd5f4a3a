"""The base class of the quantile forest and the survival forest."""

from collections.abc import Iterator
from pathlib import Path
from typing import ClassVar

import numpy as np
from scipy.sparse import csr_array

from zoo.data.events import Array
from zoo.features.encoder import ENCODINGS, EncodedModel, Encoder
from zoo.models.trees.tree_arrays import build_leaf_indicator, build_tree_tables, find_leaf_nodes
from zoo.settings import Fixed, Range, Space
from zoo.storage import read_arrays, write_arrays

#: The regression targets of the trees indicate whether the label exceeds each of this many thresholds.
THRESHOLD_COUNT = 6
_TREES_PER_CHECK = 20
# Target encoding shrinks each category's mean towards the global mean with this many pseudo-samples.
_PRIOR_SAMPLE_COUNT = 30
# Imputed for missing values. It is below every log-transformed feature value.
_MISSING_VALUE = -20.0


class ExtraTrees(EncodedModel):
    """Extremely randomized trees that store a distribution for each leaf in `tables["shares"]`."""

    space: ClassVar[Space] = {
        "encoding": Fixed("rich", tuple(ENCODINGS)),
        "capabilities": Fixed(""),
        "trees": Fixed(60),
        "min_leaf": Range(30, 5, 200, log=True),
        "column_share": Range(0.3, 0.1, 0.7),
    }
    requirements = ("scipy",)

    def fit_target_encoding(self, features: Array, targets: Array) -> None:
        """Initialize `tables` with each category's smoothed mean of `targets`, since splits are ordinal."""
        means = [np.zeros(0)]
        for column in self.encoder.categorical_columns:
            codes, level_count = features[:, column].astype(np.int64), self.encoder.levels[column]
            totals = np.bincount(codes, targets, level_count) + _PRIOR_SAMPLE_COUNT * targets.mean()
            means.append(totals / (np.bincount(codes, minlength=level_count) + _PRIOR_SAMPLE_COUNT))
        self.tables = {"ranks": np.concatenate(means)}

    def transform_features(self, features: Array) -> Array:
        """Target-encode the categorical columns of `features` in place, and return a signed-log copy.

        Split thresholds are drawn uniformly from each column's range, so long tails must be compressed.
        """
        columns = self.encoder.categorical_columns
        offsets = np.cumsum([0, *(self.encoder.levels[column] for column in columns)])[:-1]
        features[:, columns] = self.tables["ranks"][features[:, columns].astype(np.int64) + offsets]
        return np.nan_to_num(np.sign(features) * np.log1p(np.abs(features)), nan=_MISSING_VALUE)

    def fit_tree_batches(self, features: Array, targets: Array, row_fraction: float) -> Iterator[csr_array]:
        """Add trees in batches of 20, each tree on a bootstrap sample of `row_fraction` of the rows.

        After each batch, update `tables` and yield the leaf membership matrix of shape (n_leaves, n_rows).
        """
        from sklearn.ensemble import ExtraTreesRegressor

        forest = ExtraTreesRegressor(
            min_samples_leaf=min(self.settings["min_leaf"], len(features) // 100 + 1),
            max_features=self.settings["column_share"],
            bootstrap=True,
            max_samples=max(int(row_fraction * len(features)), 1),
            warm_start=True,
            random_state=self.runtime.seed,
            n_jobs=self.runtime.threads,
        )
        for tree_count in range(0, self.settings["trees"], _TREES_PER_CHECK):
            forest.n_estimators = min(tree_count + _TREES_PER_CHECK, self.settings["trees"])
            forest.fit(np.asfortranarray(features), targets)
            self.tables |= build_tree_tables([estimator.tree_ for estimator in forest.estimators_])
            yield build_leaf_indicator(self.tables, forest.apply(features) + self.tables["roots"]).T

    def sum_leaf_values(self, features: Array) -> Array:
        """Sum the distributions of each row's leaves over all trees, to shape (n_rows, n_values)."""
        leaf_nodes = find_leaf_nodes(self.tables, features)
        return build_leaf_indicator(self.tables, leaf_nodes) @ self.tables["shares"]

    def save(self, folder: Path) -> None:
        self.encoder.save(folder)
        write_arrays(folder / "forest.safetensors", self.tables)

    def load(self, folder: Path) -> None:
        self.encoder, self.tables = Encoder.load(folder), read_arrays(folder / "forest.safetensors")


def compute_threshold_weights(thresholds: Array) -> Array:
    """Compute a factor for each threshold's indicator, so that its squared error scales with the spacing."""
    spacings = np.gradient(thresholds)
    return np.sqrt(spacings / (spacings.max() or 1) + 1e-3)
