"""The base class of the `lightgbm` model and its variants.

It imports LightGBM on first use. The library imports scikit-learn, which takes a second, and a saved survival
model predicts without either.
"""

from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from zoo.data.events import Array
from zoo.features.encoder import TUNED_ENCODING_SPACE
from zoo.models.trees.boosting import BoostedModel, apply_link_function
from zoo.models.trees.openmp import translate_openmp_errors
from zoo.models.trees.tabular import FeatureBatch, TrainingSet
from zoo.settings import Choice, Fixed, Range, Space

if TYPE_CHECKING:
    import lightgbm

_SCREENING_ROUNDS = 25
# A classification round adds one tree per class, so that a validation check is cheap in comparison, and its
# default learning rate is twice that of regression.
_CLASSIFICATION_ROUNDS_PER_CHECK = 5
# The parameters of `_build_params` that the construction of a dataset reads. None of them is tuned.
_BINNING_PARAMS = {
    "max_bin",
    "seed",
    "feature_pre_filter",
    "force_col_wise",
    "force_row_wise",
    "num_threads",
    "verbosity",
}


def import_lightgbm() -> ModuleType:
    """Import LightGBM, or raise an `ImportError` that names the remedy."""
    with translate_openmp_errors("LightGBM"):
        import lightgbm
    return lightgbm


class LightGBMBase(BoostedModel):
    """Trains, evaluates and saves a LightGBM booster."""

    space: ClassVar[Space] = {
        **TUNED_ENCODING_SPACE,
        "rounds": Fixed(1000),
        "patience": Fixed(4),
        "learning_rate": Range(0.1, 0.03, 0.2, log=True),
        "leaves": Range(24, 4, 128, log=True),
        "depth": Fixed(0),
        "min_leaf": Range(20, 2, 200, log=True),
        "row_share": Range(0.8, 0.5, 1.0),
        "column_share": Range(0.3, 0.1, 1.0, log=True),
        "l2": Range(5.0, 0.1, 100.0, log=True),
        "category_smoothing": Range(30.0, 1.0, 300.0, log=True),
        "category_l2": Range(10.0, 1.0, 300.0, log=True),
        "min_category": Range(100, 5, 300, log=True),
        "extra_trees": Choice(False, (False, True)),
    }
    requirements = ("lightgbm", "scipy")

    def _build_params(self) -> dict[str, Any]:
        compressor = self.label_compressor
        return {
            "objective": "l1",
            "learning_rate": self.settings["learning_rate"],
            "num_leaves": self.settings["leaves"],
            "max_depth": self.settings["depth"],
            "min_data_in_leaf": self.settings["min_leaf"],
            "min_sum_hessian_in_leaf": 0.5,
            "bagging_fraction": self.settings["row_share"],
            "bagging_freq": 1,
            "feature_fraction": self.settings["column_share"],
            "lambda_l2": self.settings["l2"],
            "cat_smooth": self.settings["category_smoothing"],
            "cat_l2": self.settings["category_l2"],
            "min_data_per_group": self.settings["min_category"],
            "extra_trees": self.settings["extra_trees"],
            "max_bin": 63,
            "metric": "None",
            "seed": self.runtime.seed,
            "deterministic": True,
            "force_col_wise": True,
            "feature_pre_filter": False,
            "num_threads": self.thread_count,
            "verbosity": -1,
        } | ({"objective": "multiclass", "num_class": compressor.slot_count} if compressor else {})

    @property
    def rounds_per_check(self) -> int:
        return _CLASSIFICATION_ROUNDS_PER_CHECK if self.label_compressor else super().rounds_per_check

    def _get_dataset(self, training: TrainingSet, params: dict[str, Any]) -> lightgbm.Dataset:
        """Return the dataset of `training`. Its features are binned once, and shared between trials."""
        binning_params = {name: value for name, value in params.items() if name in _BINNING_PARAMS}
        lightgbm = import_lightgbm()
        cache, key = training.feature_cache, ("lightgbm", *binning_params.items())
        if key not in cache:
            cache.clear()
            options: dict[str, Any] = {
                "categorical_feature": self.categorical_columns,
                "params": binning_params,
            }
            cache[key] = lightgbm.Dataset(training.train.features, training.labels, **options).construct()
        dataset = cache[key]
        # `set_weight` and `set_init_score` would keep the previous values if all weights are 1, or for None.
        dataset.set_field("label", training.labels).set_field("weight", training.weights)
        # LightGBM allocates `init_score` only if it is empty, so more classes would overflow it.
        return dataset.set_field("init_score", None).set_field("init_score", training.initial_scores)

    def fit_estimator(self, training: TrainingSet) -> None:
        params = self._build_params()
        # This booster references the training data, so the model does not keep it.
        booster = import_lightgbm().Booster(params, self._get_dataset(training, params))
        valid_scores: Array = np.zeros(1)
        # A round that finds no split adds no tree, so the booster's iteration count can be below the round.
        iteration_by_round: dict[int, int] = {}

        def add_rounds(start: int, stop: int) -> Array:
            nonlocal valid_scores
            start_iteration = booster.current_iteration()
            for _ in range(start, stop):
                booster.update()
            iteration_by_round[stop] = booster.current_iteration()
            if iteration_by_round[stop] > start_iteration:
                new_scores = self._predict_raw_scores(booster, training.valid.features, start_iteration)
                valid_scores = valid_scores + new_scores
            return valid_scores

        best_round = self._run_boosting(training, add_rounds)
        self._load_trees(booster.model_to_string(iteration_by_round[best_round]))

    def _load_trees(self, text: str) -> None:
        """Set the trees that the model predicts with, from LightGBM's text format."""
        self.model_text, self.booster = text, self._parse_booster(text)

    def _parse_booster(self, text: str) -> lightgbm.Booster:
        lightgbm = import_lightgbm()
        # Parsing ignores `num_threads` and would use every core. Only the C API can limit it.
        lightgbm.basic._LIB.LGBM_SetMaxThreads(self.thread_count)
        try:
            return lightgbm.Booster(model_str=text)
        finally:
            lightgbm.basic._LIB.LGBM_SetMaxThreads(-1)

    def _compute_gains(
        self, params: dict[str, Any], features: Array, labels: Array, weights: Array, offsets: Array
    ) -> Array:
        """Train a temporary booster for `_SCREENING_ROUNDS` rounds, and return each column's total gain."""
        lightgbm = import_lightgbm()
        dataset = lightgbm.Dataset(
            features, labels, weight=weights, init_score=offsets, categorical_feature=self.categorical_columns
        )
        booster = lightgbm.train(params, dataset, _SCREENING_ROUNDS, keep_training_booster=True)
        return self._parse_booster(booster.model_to_string()).feature_importance("gain")

    def _predict_raw_scores(
        self, booster: lightgbm.Booster, features: Array, start_iteration: int = 0
    ) -> Any:
        return booster.predict(features, start_iteration, raw_score=True, num_threads=self.thread_count)

    def predict_encoded(self, batch: FeatureBatch) -> Array:
        return apply_link_function(batch, self._predict_raw_scores(self.booster, batch.features))

    def compute_shap_values(self, batch: FeatureBatch) -> Array:
        shap_values = self.booster.predict(batch.features, pred_contrib=True, num_threads=self.thread_count)
        return np.asarray(shap_values)

    def _save_estimator(self, directory: Path) -> None:
        # Python writes the file, because LightGBM cannot open a non-ASCII path on Windows.
        (directory / "booster.txt").write_bytes(self.model_text.encode())

    def _load_estimator(self, directory: Path) -> None:
        self._load_trees((directory / "booster.txt").read_text(encoding="utf-8"))
