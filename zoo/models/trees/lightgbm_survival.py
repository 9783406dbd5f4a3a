"""The survival variant of `lightgbm`."""

from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from numpy.random import Generator

from zoo.data.chunks import split_into_chunks
from zoo.data.events import Array, Events
from zoo.features.encoder import ENCODINGS, Encoder
from zoo.features.landmarks import (
    cast_to_survival_samples,
    sample_training_landmarks,
)
from zoo.features.observation_time import ObservationTimeFeatures
from zoo.model import Kind, Target, Training, Waits
from zoo.models.baseline_hazard import BaselineHazard
from zoo.models.trees.bitvector_trees import BitvectorTrees
from zoo.models.trees.lightgbm_base import LightGBMBase
from zoo.models.trees.tabular import FeatureBatch, TrainingSet
from zoo.settings import Fixed, Range, Space
from zoo.storage import read_arrays, write_arrays

# Number of survived bins that are sampled per landmark as negative training rows.
_SAMPLED_BIN_COUNT = 3
_MAX_SCREENING_LANDMARKS, _MAX_COLUMNS = 3000, 32
# Up to this many columns, selecting some of them takes longer than training on all.
_MAX_UNSCREENED_COLUMNS = 56
# The lower bound limits the rounds needed to learn a state in which cases end at once.
_MIN_BIN_HAZARD, _MAX_BIN_HAZARD = 1e-4, 6.0
# The exponential of a much larger logit overflows.
_MAX_LOGIT = 700
_VALID_BIN_STRIDE = 3
# The half-life of the landmarks' recency weights, relative to that of the baseline hazard.
_HALF_LIFE_FACTOR = 2
# Bins are predicted in this many consecutive blocks. Once a row's survival probability is at most
# `_MIN_SURVIVAL`, its remaining bins get the baseline hazard.
_BIN_BLOCK_COUNT, _MIN_SURVIVAL = 5, 0.005


class LightGBMSurvival(LightGBMBase):
    """Discrete-time hazard model: a binary classifier with one row per landmark and bin of the time grid.

    The logit of `BaselineHazard` is the offset, so the trees learn only odds ratios, and without a signal
    the model is the life table. A row has the time features both at the landmark and at the bin's midpoint,
    so that trees can learn an inactivity timeout, a weekly batch or a due date.
    """

    version = 4
    kinds = frozenset({Kind.TIME})
    baseline: BaselineHazard | None
    space: ClassVar[Space] = {
        **LightGBMBase.space,
        "encoding": Fixed("rich", tuple(ENCODINGS)),
        "rounds": Fixed(200),
        "patience": Fixed(3),
        "landmarks": Fixed(24_000),
        "min_leaf": Range(100, 20, 1000, log=True),
        "l2": Range(20.0, 1.0, 300.0, log=True),
        "category_smoothing": Range(100.0, 10.0, 1000.0, log=True),
        "category_l2": Range(100.0, 10.0, 1000.0, log=True),
    }

    @property
    def categorical_columns(self) -> list[int]:
        return [index for index, column in enumerate(self.selected_columns) if self.encoder.levels[column]]

    def _build_params(self) -> dict[str, Any]:
        return super()._build_params() | {
            "objective": "binary",
            "bagging_freq": 0,
            "feature_fraction": 1.0,
            "feature_fraction_bynode": self.settings["column_share"],
            # With many rows and few columns, row-wise histograms take a third less time.
            "force_col_wise": False,
            "force_row_wise": True,
            "max_cat_threshold": 8,
            "max_delta_step": 2,
        }

    def fit(self, data: Training) -> None:
        labels, events, target, seed = data.only, data.events, data.only.target, self.runtime.seed
        self.encoder, self.time_grid = Encoder.fit(self.settings, data), np.array(target.knots)
        self.baseline, rng = BaselineHazard.fit(data), np.random.default_rng(seed)
        half_life = _HALF_LIFE_FACTOR * self.baseline.half_life
        landmarks = sample_training_landmarks(data, self.settings["landmarks"], seed, half_life)
        self._select_columns(events, landmarks, target, rng)
        landmarks, bins, y_true, weights = _sample_bins(landmarks, self.time_grid, rng)
        train = self._build_bin_batch(events, landmarks, bins[:, np.newaxis], target)
        offsets = self._compute_row_offsets(events, landmarks, bins, target)

        valid, all_bins = cast_to_survival_samples(labels.judged), np.arange(len(self.time_grid))
        valid_offsets = self._compute_offsets(events, valid.rows, valid.silence, target)
        scored_bins, source_indices = _subsample_bins(len(all_bins))
        valid_batch = self._build_bin_batch(events, valid, scored_bins[np.newaxis], target)

        def compute_loss(scores: Array) -> float:
            scores = np.broadcast_to(scores, len(valid_batch.features)).reshape(-1, len(scored_bins))
            return labels.loss(_convert_logits_to_survival(scores[:, source_indices] + valid_offsets))

        self.fit_estimator(
            TrainingSet(train, y_true, weights, valid_batch, compute_loss, data.report, offsets)
        )

    def _compute_offsets(self, events: Events, rows: Array, idle_times: Array, target: Target) -> Array:
        """Compute the baseline logits of all bins, of shape (n_rows, n_bins)."""
        if self.baseline is None:
            return np.tile(self.constant_logits, (len(rows), 1))
        return _convert_to_logits(self.baseline.integrate_bins(events, rows, idle_times, target))

    def _compute_row_offsets(self, events: Events, landmarks: Waits, bins: Array, target: Target) -> Array:
        """Compute the baseline logit of one bin per landmark, up to the end of the data at most."""
        assert self.baseline
        edges = np.append(0, self.time_grid)[np.column_stack([bins, bins + 1])]
        edges = np.minimum(edges, landmarks.follow_up[:, np.newaxis])
        integrals = self.baseline.integrate(events, landmarks.rows, landmarks.silence, edges, target)
        return _convert_to_logits(integrals[:, 0])

    def _select_columns(self, events: Events, landmarks: Waits, target: Target, rng: Generator) -> None:
        """Set `selected_columns` to the `_MAX_COLUMNS` encoder columns with the most gain in a small model.

        Each landmark is repeated for several bins, so using all columns would be too slow.
        """
        self.selected_columns = np.arange(len(self.encoder.names))
        if len(self.selected_columns) > _MAX_UNSCREENED_COLUMNS:
            sample = landmarks[rng.permutation(len(landmarks.rows))[:_MAX_SCREENING_LANDMARKS]]
            sample, bins, y_true, weights = _sample_bins(sample, self.time_grid, rng)
            features = self._build_bin_batch(events, sample, bins[:, np.newaxis], target).features
            offsets = self._compute_row_offsets(events, sample, bins, target)
            params = self._build_params() | {"learning_rate": 0.25, "num_leaves": 16, "max_bin": 31}
            params |= {"feature_fraction": 0.5, "feature_fraction_bynode": 1.0}
            gains = self._compute_gains(params, features, y_true, weights, offsets)
            ranking = np.argsort(-gains[: len(self.selected_columns)], kind="stable")
            self.selected_columns = np.sort(ranking[:_MAX_COLUMNS])

    def _encode_landmarks(
        self, events: Events, rows: Array, idle_times: Array, target: Target
    ) -> tuple[Array, ObservationTimeFeatures]:
        """Return the landmarks' bin-independent features, of shape (n_rows, n_columns), and time features."""
        times = ObservationTimeFeatures.from_rows(self.encoder, events, rows, idle_times, target.unit)
        event_features = self.encoder.matrix(events)[np.ix_(rows, self.selected_columns)]
        return np.hstack([event_features, times.seconds], dtype=np.float32), times

    def _encode_bins(self, times: ObservationTimeFeatures, bins: Array, unit: str) -> Array:
        """Return each bin's midpoint and its time features, of shape (n_landmarks, n_bins, n_columns).

        `bins` holds bin indices, with shape (n_landmarks, n_bins), or (1, n_bins) to be broadcast.
        """
        midpoints = (self.time_grid - np.diff(self.time_grid, prepend=0) / 2)[bins]
        seconds = times.evaluate_offsets(midpoints, unit)
        midpoints = np.broadcast_to(midpoints, seconds.shape[:2])[:, :, np.newaxis]
        return np.concatenate([midpoints, seconds], axis=2, dtype=np.float32)

    def _build_bin_batch(self, events: Events, landmarks: Waits, bins: Array, target: Target) -> FeatureBatch:
        """Build one row for each landmark and bin, with the landmark's columns before those of the bin."""
        features, times = self._encode_landmarks(events, landmarks.rows, landmarks.silence, target)
        bin_features = self._encode_bins(times, bins, target.unit)
        features = np.broadcast_to(features[:, np.newaxis], (*bin_features.shape[:2], features.shape[1]))
        bin_rows = np.concatenate([features, bin_features], axis=2)
        return FeatureBatch(bin_rows.reshape(-1, bin_rows.shape[2]))

    def _load_trees(self, text: str) -> None:
        self.model_text, self.trees = text, BitvectorTrees.from_model_text(text)

    def survival(self, events: Events, rows: Array, silence: Array, target: Target) -> Array:
        chunks = split_into_chunks(len(rows))
        logits = (self._predict_logits(events, rows[chunk], silence[chunk], target) for chunk in chunks)
        return np.vstack(list(map(_convert_logits_to_survival, logits)))

    def _predict_logits(self, events: Events, rows: Array, idle_times: Array, target: Target) -> Array:
        """Compute the logits of the hazards, of shape (n_rows, n_bins)."""
        features, times = self._encode_landmarks(events, rows, idle_times, target)
        masks = self.trees.find_reachable_leaves(features)
        logits, survival = self._compute_offsets(events, rows, idle_times, target), np.ones(len(rows))
        for bins in np.array_split(np.arange(logits.shape[1]), min(_BIN_BLOCK_COUNT, logits.shape[1])):
            indices, block = np.flatnonzero(survival > _MIN_SURVIVAL), slice(bins[0], bins[-1] + 1)
            if not len(indices):
                break
            bin_features = self._encode_bins(times[indices], bins[np.newaxis], target.unit)
            logits[indices, block] += self.trees.predict_variants(
                masks[indices], bin_features, features.shape[1]
            )
            survival[indices] *= _convert_logits_to_survival(logits[indices, block])[:, -1]
        return logits

    def _save_label_encoding(self, directory: Path) -> None:
        arrays = {"knots": self.time_grid, "columns": self.selected_columns}
        if self.baseline:
            self.baseline.save(directory)
        else:
            arrays["usual"] = self.constant_logits
        write_arrays(directory / "bins.safetensors", arrays)

    def _load_label_encoding(self, directory: Path) -> None:
        arrays, self.baseline = read_arrays(directory / "bins.safetensors"), BaselineHazard.load(directory)
        self.time_grid, self.selected_columns = arrays["knots"], arrays["columns"]
        # Instead of a baseline hazard, a model of formats 1 to 3 has one logit per bin for all cases.
        self.constant_logits = arrays.get("usual", np.zeros(0))


def _convert_to_logits(cumulative_hazards: Array) -> Array:
    """Convert the hazard that accumulates in a bin to the logit of the probability of an event in it."""
    return np.log(np.expm1(cumulative_hazards.clip(_MIN_BIN_HAZARD, _MAX_BIN_HAZARD)))


def _convert_logits_to_survival(logits: Array) -> Array:
    """Convert the hazard logits of consecutive bins to survival probabilities, of the same shape."""
    return np.cumprod(1 / (1 + np.exp(logits.clip(max=_MAX_LOGIT))), axis=1)


def _subsample_bins(bin_count: int) -> tuple[Array, Array]:
    """Select the bins that early stopping predicts, and for every bin the index of the nearest of them."""
    scored_bins = np.append(0, np.arange(2, bin_count, _VALID_BIN_STRIDE))
    return scored_bins, ((np.arange(bin_count) + 2) // _VALID_BIN_STRIDE).clip(max=len(scored_bins) - 1)


def _sample_bins(landmarks: Waits, time_grid: Array, rng: Generator) -> tuple[Waits, Array, Array, Array]:
    """Build one positive row per observed event, and a stratified sample of each landmark's survived bins.

    The bin in which a landmark is censored counts as survived. Its offset covers only the observed part.

    Returns:
        The landmark, bin index, binary label and weight of each row. Weights undo the subsampling.
    """
    last_bins = np.minimum(np.searchsorted(time_grid, landmarks.values), len(time_grid) - 1)
    counts, positives = last_bins + ~landmarks.ended, np.flatnonzero(landmarks.ended)
    negatives = np.flatnonzero(counts).repeat(_SAMPLED_BIN_COUNT)
    strata = np.arange(len(negatives)) % _SAMPLED_BIN_COUNT
    fractions = (strata + rng.random(len(negatives))) / _SAMPLED_BIN_COUNT
    bins = np.append((fractions * counts[negatives]).astype(np.int64), last_bins[positives])
    y_true = np.append(np.zeros(len(negatives)), np.ones(len(positives)))
    weights = np.append(counts[negatives] / _SAMPLED_BIN_COUNT, np.ones(len(positives)))
    return landmarks[np.append(negatives, positives)], bins, y_true, weights
