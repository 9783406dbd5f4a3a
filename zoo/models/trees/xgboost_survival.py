"""The survival variant of `xgboost`."""

from functools import partial
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from zoo.data.events import Array, Events
from zoo.features.encoder import ENCODINGS, Encoder
from zoo.features.landmarks import cast_to_survival_samples, sample_training_landmarks
from zoo.features.observation_time import ObservationTimeFeatures
from zoo.model import Kind, Target, Training
from zoo.models.trees.tabular import FeatureBatch, TrainingSet
from zoo.models.trees.xgboost import XGBoost
from zoo.settings import Fixed, Range, Space
from zoo.stats.survival import KaplanMeier
from zoo.storage import read_arrays, write_arrays

# Added to each duration before the log transformation, as a fraction of the mean duration.
_DURATION_OFFSET = 0.1
_MAX_LANDMARKS, _LOGISTIC_SCALE = 20_000, 0.4
# Training residuals underestimate the error, so they are scaled by the best of these factors on validation.
_RESIDUAL_FACTORS = (1.0, 1.2, 1.5, 2.0)


class XGBoostAFT(XGBoost):
    """Accelerated failure time (AFT) model.

    The trees predict the log duration. The distribution around it is the Kaplan-Meier estimate of the
    training residuals.
    """

    kinds = frozenset({Kind.TIME})
    space: ClassVar[Space] = {
        **XGBoost.space,
        "regression_loss": Fixed("absolute", ("absolute",)),
        "encoding": Fixed("rich", tuple(ENCODINGS)),
        "rounds": Fixed(200),
        "patience": Fixed(3),
        "learning_rate": Range(0.1, 0.03, 0.3, log=True),
        "depth": Range(5, 3, 8),
        "min_leaf_weight": Range(20.0, 2.0, 300.0, log=True),
        "category_split": Range(4, 1, 64, log=True),
    }

    def _build_params(self) -> dict[str, Any]:
        distribution = {"aft_loss_distribution": "logistic", "aft_loss_distribution_scale": _LOGISTIC_SCALE}
        return super()._build_params() | distribution | {"objective": "survival:aft", "base_score": 1.0}

    def _get_labels(self, training: TrainingSet) -> dict[str, Any]:
        return {"label_lower_bound": training.labels[:, 0], "label_upper_bound": training.labels[:, 1]}

    def fit(self, data: Training) -> None:
        labels, events, target = data.only, data.events, data.only.target
        self.encoder, valid_landmarks = (
            Encoder.fit(self.settings, data),
            cast_to_survival_samples(labels.judged),
        )
        landmarks = sample_training_landmarks(data, _MAX_LANDMARKS, self.runtime.seed)
        self.mean_duration = float(landmarks.values.mean()) or 1.0
        train = self._encode_rows(events, landmarks.rows, landmarks.silence, target)
        valid = self._encode_rows(events, valid_landmarks.rows, valid_landmarks.silence, target)
        durations = self._scale_durations(landmarks.values)
        bounds = np.column_stack([durations, np.where(landmarks.ended, durations, np.inf)])

        def compute_loss(scores: Array, residual_curve: KaplanMeier) -> float:
            return labels.loss(self._compute_survival(scores, residual_curve, target))

        # During boosting, validation assumes logistic residuals.
        grid = np.linspace(-8, 8, 161)
        logistic_curve = KaplanMeier(grid * _LOGISTIC_SCALE, 1 / (1 + np.exp(grid)))
        logistic_loss = partial(compute_loss, residual_curve=logistic_curve)
        self.fit_estimator(TrainingSet(train, bounds, landmarks.weights, valid, logistic_loss, data.report))
        curve = KaplanMeier.fit(np.log(durations) - self.predict_encoded(train), landmarks.ended)
        candidates = [curve._replace(times=curve.times * factor) for factor in _RESIDUAL_FACTORS]
        self.residual_curve = min(candidates, key=partial(compute_loss, self.predict_encoded(valid)))

    def _scale_durations(self, durations: Array) -> Array:
        return durations / self.mean_duration + _DURATION_OFFSET

    def _encode_rows(self, events: Events, rows: Array, idle_times: Array, target: Target) -> FeatureBatch:
        times = ObservationTimeFeatures.from_rows(self.encoder, events, rows, idle_times, target.unit)
        return FeatureBatch(np.hstack([self.encoder.matrix(events)[rows], times.seconds], dtype=np.float32))

    def _compute_survival(self, scores: Array, residual_curve: KaplanMeier, target: Target) -> Array:
        """Convert predicted log durations to survival probabilities of shape (n_rows, n_grid_times)."""
        log_times = np.log(self._scale_durations(np.array(target.knots)))
        return residual_curve.evaluate_survival(log_times - scores[:, np.newaxis])

    def survival(self, events: Events, rows: Array, silence: Array, target: Target) -> Array:
        scores = self.predict_encoded(self._encode_rows(events, rows, silence, target))
        return self._compute_survival(scores, self.residual_curve, target)

    def _save_label_encoding(self, directory: Path) -> None:
        arrays = self.residual_curve._asdict() | {"usual": np.array([self.mean_duration])}
        write_arrays(directory / "errors.safetensors", arrays)

    def _load_label_encoding(self, directory: Path) -> None:
        arrays = read_arrays(directory / "errors.safetensors")
        self.mean_duration, self.residual_curve = float(arrays.pop("usual")[0]), KaplanMeier(**arrays)
