"""The `xgboost` model, for classification and regression."""

import json
import warnings
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from zoo.data.events import Array
from zoo.devices import resolve_device
from zoo.features.encoder import ENCODING_SPACE
from zoo.models.target_scale import StandardScaler, TargetScaler
from zoo.models.trees.boosting import BoostedModel, apply_link_function
from zoo.models.trees.openmp import translate_openmp_errors
from zoo.models.trees.tabular import FeatureBatch, TrainingSet
from zoo.settings import Fixed, Range, Space

with translate_openmp_errors("XGBoost"):
    import xgboost


class XGBoost(BoostedModel):
    """XGBoost on the causal feature matrix. It trains on a GPU if available, and predicts on the CPU."""

    time_variant = "zoo.models.trees.xgboost_survival:XGBoostAFT"
    space: ClassVar[Space] = {
        **ENCODING_SPACE,
        "rounds": Fixed(1000),
        "patience": Fixed(4),
        "learning_rate": Range(0.15, 0.03, 0.3, log=True),
        "depth": Range(6, 3, 10),
        "min_leaf_weight": Range(2.0, 0.5, 50.0, log=True),
        "row_share": Range(0.8, 0.5, 1.0),
        "column_share": Range(0.3, 0.15, 1.0),
        "l2": Range(5.0, 0.1, 100.0, log=True),
        "category_split": Range(8, 1, 64, log=True),
        "bins": Fixed(64),
        "regression_loss": Fixed("absolute", ("absolute", "squared")),
    }
    requirements = ("xgboost", "scipy")

    @property
    def scaler_type(self) -> type[TargetScaler]:
        # The squared loss estimates the mean, which a logarithmic scale does not preserve.
        return StandardScaler if self.settings["regression_loss"] == "squared" else TargetScaler

    def _build_params(self) -> dict[str, Any]:
        compressor = self.label_compressor
        return {
            "objective": f"reg:{self.settings['regression_loss']}error",
            "eta": self.settings["learning_rate"],
            "max_depth": self.settings["depth"],
            "min_child_weight": self.settings["min_leaf_weight"],
            "subsample": self.settings["row_share"],
            "colsample_bytree": self.settings["column_share"],
            "lambda": self.settings["l2"],
            "max_cat_threshold": self.settings["category_split"],
            # Recent versions default to one-hot splits of categorical features, which score lower.
            "max_cat_to_onehot": 4,
            "max_bin": self.settings["bins"],
            "device": self.device,
            "seed": self.runtime.seed,
            "nthread": self.thread_count,
        } | ({"objective": "multi:softprob", "num_class": compressor.slot_count} if compressor else {})

    def _build_dmatrix(self, batch: FeatureBatch, **options: Any) -> xgboost.DMatrix:
        is_categorical = np.isin(np.arange(batch.features.shape[1]), self.categorical_columns)
        feature_types = np.where(is_categorical, "c", "q").tolist()
        options = {"base_margin": _build_zero_margin(batch), "nthread": self.thread_count} | options
        return xgboost.DMatrix(batch.features, feature_types=feature_types, **options)

    def _get_labels(self, training: TrainingSet) -> dict[str, Any]:
        """Return the `DMatrix` keyword arguments that hold the training labels."""
        return {"label": training.labels, "base_margin": training.initial_scores}

    def fit_estimator(self, training: TrainingSet) -> None:
        has_cuda = xgboost.build_info()["USE_CUDA"]
        self.device = resolve_device(self.runtime.device, "XGBoost", has_cuda, _probe_gpu)
        train = self._build_dmatrix(training.train, weight=training.weights, **self._get_labels(training))
        valid = self._build_dmatrix(training.valid)
        booster = xgboost.Booster(self._build_params(), cache=[train, valid])

        def add_rounds(start: int, stop: int) -> Array:
            for iteration in range(start, stop):
                booster.update(train, iteration)
            return booster.predict(valid, output_margin=True)

        self.booster = booster[: self._run_boosting(training, add_rounds)]
        self.booster.set_param({"device": "cpu"})

    def predict_encoded(self, batch: FeatureBatch) -> Array:
        # For a few rows, building a `DMatrix` would take longer than the prediction.
        margin = _build_zero_margin(batch)
        scores = self.booster.inplace_predict(batch.features, predict_type="margin", base_margin=margin)
        return apply_link_function(batch, scores)

    def compute_shap_values(self, batch: FeatureBatch) -> Array:
        return self.booster.predict(self._build_dmatrix(batch), pred_contribs=True)

    def _save_estimator(self, directory: Path) -> None:
        (directory / "booster.ubj").write_bytes(self.booster.save_raw("ubj"))

    def _load_estimator(self, directory: Path) -> None:
        content = bytearray((directory / "booster.ubj").read_bytes())
        self.booster = xgboost.Booster({"nthread": self.thread_count}, model_file=content)


def _build_zero_margin(batch: FeatureBatch) -> Array | None:
    """Return a base margin of 0 for classification, because `apply_link_function` adds the log prior."""
    return None if batch.prior is None else np.zeros_like(batch.prior)


def _probe_gpu() -> None:
    """Train one round on the GPU, and raise `RuntimeError` if XGBoost falls back to the CPU."""
    dataset = xgboost.DMatrix(np.eye(2), label=[0, 1], nthread=1)
    # With an outdated driver, XGBoost only emits a warning before the fallback.
    with warnings.catch_warnings(action="ignore"):
        booster = xgboost.train({"device": "cuda", "nthread": 1}, dataset, num_boost_round=1)
    if json.loads(booster.save_config())["learner"]["generic_param"]["device"] == "cpu":
        raise RuntimeError("no GPU or driver is compatible with the CUDA version of this XGBoost build")
