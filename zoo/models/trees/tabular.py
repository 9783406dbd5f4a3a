"""The base class of the tree models that train on the feature matrix with compressed or scaled labels."""

from abc import abstractmethod
from collections.abc import Callable, Hashable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from zoo.data.events import Array, Events
from zoo.features.encoder import ENCODINGS, EncodedModel, Encoder, compute_cache_capacity
from zoo.features.vocabulary import FIRST_CODE, build_vocabulary, encode_categories
from zoo.model import Examples, Kind, Target, Training
from zoo.models.target_scale import TargetScaler
from zoo.models.trees.label_compression import LabelCompressor
from zoo.storage import read_arrays, read_json, write_arrays, write_json


@dataclass(frozen=True, eq=False)
class FeatureBatch:
    """The estimator's input for a set of rows."""

    #: The feature matrix, of shape (n_rows, n_features).
    features: Array
    activity_codes: Array = field(default_factory=lambda: np.zeros(0))
    #: For classification, P(slot | activity) of shape (n_rows, n_slots).
    prior: Array | None = None


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """The argument of `TabularModel.fit_estimator`."""

    train: FeatureBatch
    #: The encoded training labels: slot indices, or scaled values.
    labels: Array
    weights: Array
    valid: FeatureBatch
    #: Maps the estimator's output for `valid` to the validation loss.
    compute_loss: Callable[[Array], float]
    #: Receives the step and its validation loss, and returns whether to continue.
    on_step: Callable[[int, float], bool]
    #: The raw score from which boosting starts, for each training row.
    initial_scores: Array | None = None
    #: Shared by the fits with equal `train.features`. An estimator stores its conversion of them here.
    feature_cache: dict[Hashable, Any] = field(default_factory=dict)


class TabularModel(EncodedModel):
    """Base class that encodes features and labels for an estimator, and decodes its output.

    Class labels are encoded by `LabelCompressor`, and regression labels by `TargetScaler`.
    """

    version = 2
    label_compressor: LabelCompressor | None = None

    @property
    def categorical_columns(self) -> list[int]:
        """The indices of the columns of `FeatureBatch.features` that hold category codes."""
        return self.encoder.categorical_columns

    @property
    def scaler_type(self) -> type[TargetScaler]:
        """The transformation of regression labels."""
        return TargetScaler

    @abstractmethod
    def fit_estimator(self, training: TrainingSet) -> None:
        """Fit the estimator to the encoded labels of `training`."""

    @abstractmethod
    def predict_encoded(self, batch: FeatureBatch) -> Array:
        """Predict slot probabilities of shape (n_rows, n_slots), or scaled values of shape (n_rows,)."""

    @abstractmethod
    def _save_estimator(self, directory: Path) -> None: ...

    @abstractmethod
    def _load_estimator(self, directory: Path) -> None: ...

    def fit(self, data: Training) -> None:
        labels, events, weights = data.only, data.events, data.only.train.weights
        self.encoder = Encoder.fit(self.settings, data)
        has_activity = ENCODINGS[self.settings["encoding"]].has_activity
        self.activity_vocabulary = build_vocabulary(events.steps, labels.train.rows) if has_activity else []
        y_true = self._fit_label_encoding(labels.target, labels.train, events)
        train, valid = (self._build_batch(events, samples.rows) for samples in (labels.train, labels.valid))

        def compute_loss(output: Array) -> float:
            return labels.loss(self._decode_output(valid, output))

        # Boosting starts from the log prior given the current activity, so the trees fit only the residual.
        log_prior = None if train.prior is None else np.log(train.prior)
        key = (self.encoder, labels.train.rows.tobytes())
        cache: dict[Hashable, Any] = events.remember("features", key, dict, compute_cache_capacity(events))
        self.fit_estimator(
            TrainingSet(train, y_true, weights, valid, compute_loss, data.report, log_prior, cache)
        )

    def _fit_label_encoding(self, target: Target, train: Examples, events: Events) -> Array:
        """Fit `scaler` or `label_compressor`, and return the encoded training labels."""
        if target.kind is Kind.NUMBER:
            self.scaler = self.scaler_type.fit(train, self.settings.get("linear_up_to", 1.0))
            return self.scaler.transform(train.values)
        codes = encode_categories(events.steps, self.activity_vocabulary)[train.rows]
        code_count = len(self.activity_vocabulary) + FIRST_CODE
        self.label_compressor = LabelCompressor.fit(codes, code_count, train, len(target.classes))
        return self.label_compressor.encode_labels(codes, train.values)

    def _build_batch(self, events: Events, rows: Array) -> FeatureBatch:
        codes = encode_categories(events.steps, self.activity_vocabulary)[rows]
        prior = self.label_compressor.compute_priors(codes) if self.label_compressor else None
        return FeatureBatch(np.ascontiguousarray(self.encoder.matrix(events)[rows]), codes, prior)

    def _decode_output(self, batch: FeatureBatch, output: Array) -> Array:
        """Convert the result of `predict_encoded` to class probabilities, or to the unit of the labels."""
        if self.label_compressor:
            return self.label_compressor.decode_probabilities(batch.activity_codes, output)
        return self.scaler.inverse_transform(output)

    def predict(self, events: Events, rows: Array, target: Target) -> Array:
        batch = self._build_batch(events, rows)
        return self._decode_output(batch, self.predict_encoded(batch))

    def save(self, folder: Path) -> None:
        self.encoder.save(folder)
        self._save_label_encoding(folder)
        self._save_estimator(folder)

    def load(self, folder: Path) -> None:
        self.encoder = Encoder.load(folder)
        self._load_label_encoding(folder)
        self._load_estimator(folder)

    def _save_label_encoding(self, directory: Path) -> None:
        """Write the state that decodes the estimator's output. The survival variants override this."""
        scaler_state = None if self.label_compressor else self.scaler.to_dict()
        write_json(directory / "labels.json", {"activities": self.activity_vocabulary, "scale": scaler_state})
        if self.label_compressor:
            write_arrays(directory / "slots.safetensors", asdict(self.label_compressor))

    def _load_label_encoding(self, directory: Path) -> None:
        state = read_json(directory / "labels.json")
        self.activity_vocabulary = state["activities"]
        if state["scale"]:
            self.scaler = self.scaler_type.from_dict(state["scale"])
        else:
            self.label_compressor = LabelCompressor(**read_arrays(directory / "slots.safetensors"))
