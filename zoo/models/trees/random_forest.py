"""The `random-forest` model."""

from pathlib import Path
from typing import ClassVar

import numpy as np

from zoo.data.chunks import split_into_chunks
from zoo.data.events import Array
from zoo.features.encoder import ENCODING_SPACE
from zoo.models.trees.tabular import FeatureBatch, TabularModel, TrainingSet
from zoo.models.trees.tree_arrays import build_leaf_indicator, build_tree_tables, find_leaf_nodes
from zoo.settings import Fixed, Range, Space
from zoo.storage import read_arrays, write_arrays

_TREES_PER_CHECK = 25
# Imputed for missing values, and below every real value. scikit-learn takes twice as long with NaN.
_MISSING_VALUE = -2e38
# Mixture weight of the class prior, which keeps every probability above 0.
_PRIOR_WEIGHT = 0.01


class RandomForest(TabularModel):
    """scikit-learn's random forest on the causal feature matrix."""

    time_variant = "zoo.models.trees.survival_forest:SurvivalForest"
    space: ClassVar[Space] = {
        **ENCODING_SPACE,
        "trees": Fixed(100),
        "min_leaf": Range(4, 1, 50, log=True),
        "column_share": Range(0.25, 0.05, 0.7),
        # `scikit-learn` ignores `column_share`: it samples sqrt(n) of n columns, or for regression all.
        "column_rule": Fixed("share", ("share", "scikit-learn")),
        "depth": Fixed(0),
        "min_split": Fixed(2),
        "bootstrap": Fixed(True),
        # These two limit the size and training time of a tree on large logs. 0 disables the limit.
        "max_leaves": Fixed(2000),
        "max_rows": Fixed(25_000),
        # The `linear_limit` of `TargetScaler`, as a fraction of the mean label. A forest predicts means, and
        # the mean on a mostly logarithmic scale approximates the median.
        "linear_up_to": Fixed(0.1),
    }
    requirements = ("scipy",)

    def fit_estimator(self, training: TrainingSet) -> None:
        from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

        exceeds_max_rows = self.settings["bootstrap"] and 0 < self.settings["max_rows"] < len(training.labels)
        default_features = "sqrt" if self.label_compressor else 1.0
        forest = (RandomForestClassifier if self.label_compressor else RandomForestRegressor)(
            min_samples_leaf=self.settings["min_leaf"],
            min_samples_split=self.settings["min_split"],
            bootstrap=self.settings["bootstrap"],
            max_features=self.settings["column_share"]
            if self.settings["column_rule"] == "share"
            else default_features,
            max_depth=self.settings["depth"] or None,
            max_leaf_nodes=self.settings["max_leaves"] or None,
            max_samples=self.settings["max_rows"] if exceeds_max_rows else None,
            warm_start=True,
            random_state=self.runtime.seed,
            n_jobs=self.runtime.threads,
        )
        features = np.asfortranarray(np.nan_to_num(training.train.features, nan=_MISSING_VALUE))
        for step, tree_count in enumerate(range(0, self.settings["trees"], _TREES_PER_CHECK)):
            forest.n_estimators = min(tree_count + _TREES_PER_CHECK, self.settings["trees"])
            forest.fit(features, training.labels, training.weights)
            trees = [estimator.tree_ for estimator in forest.estimators_]
            self.tables = build_tree_tables(trees)
            self.tables["slots"] = np.array(forest.classes_ if self.label_compressor else [0], np.int64)
            # The leaf values, with one row per leaf and one column per element of `tables["slots"]`.
            node_values = np.concatenate([tree.value for tree in trees])
            self.tables["votes"] = node_values[self.tables["leaves"] >= 0, 0]
            if not training.on_step(step, training.compute_loss(self.predict_encoded(training.valid))):
                break

    def predict_encoded(self, batch: FeatureBatch) -> Array:
        features, tables = np.nan_to_num(batch.features, nan=_MISSING_VALUE), self.tables
        leaf_nodes = (find_leaf_nodes(tables, features[chunk]) for chunk in split_into_chunks(len(features)))
        totals = np.vstack([build_leaf_indicator(tables, nodes) @ tables["votes"] for nodes in leaf_nodes])
        means = totals / len(tables["roots"])
        if batch.prior is None:
            return means[:, 0]
        probabilities = _PRIOR_WEIGHT * batch.prior
        probabilities[:, tables["slots"]] += (1 - _PRIOR_WEIGHT) * means
        return probabilities

    def _save_estimator(self, directory: Path) -> None:
        write_arrays(directory / "forest.safetensors", self.tables)

    def _load_estimator(self, directory: Path) -> None:
        self.tables = read_arrays(directory / "forest.safetensors")
