"""The survival variant of `random-forest`."""

from pathlib import Path

import numpy as np

from zoo.data.chunks import split_into_chunks
from zoo.data.events import Array, Events
from zoo.features.encoder import Encoder
from zoo.features.landmarks import (
    DiscreteSurvivalLabels,
    convert_hazards_to_survival,
    sample_training_landmarks,
    select_wait_starts,
)
from zoo.features.observation_time import ObservationTimeFeatures
from zoo.model import Kind, Target, Training, Waits
from zoo.models.baseline_hazard import BaselineHazard
from zoo.models.trees.extra_trees import THRESHOLD_COUNT, ExtraTrees, compute_threshold_weights
from zoo.stats.survival import KaplanMeier

_MAX_LANDMARKS, _SAMPLE_FRACTION = 20_000, 0.4
# Weight of the baseline hazard relative to that of one leaf, and its value in formats 1 to 3.
_PRIOR_WEIGHT, _CONSTANT_PRIOR_WEIGHT = 0.01, 0.003


class SurvivalForest(ExtraTrees):
    """Survival forest that estimates discrete hazards from the training landmarks in a row's leaves.

    They are shrunk to `BaselineHazard`, which decides in the bins that few of those landmarks reached.
    """

    version = 2
    kinds = frozenset({Kind.TIME})
    baseline: BaselineHazard | None

    def fit(self, data: Training) -> None:
        labels, events, target = data.only, data.events, data.only.target
        self.encoder, time_grid = Encoder.fit(self.settings, data), np.array(target.knots)
        self.baseline = BaselineHazard.fit(data)
        landmarks = sample_training_landmarks(data, _MAX_LANDMARKS, self.runtime.seed)
        durations = select_wait_starts(events, labels.train, target)
        curve = KaplanMeier.fit(durations.values, durations.ended, entry_times=durations.entry)
        max_duration = 1.5 * curve.compute_quantile(0.97)
        targets = _compute_split_targets(landmarks, time_grid, max_duration)
        self.fit_target_encoding(self.encoder.matrix(events)[landmarks.rows], targets.sum(axis=1))
        bins = DiscreteSurvivalLabels.from_landmarks(landmarks, time_grid)
        features = self._build_features(events, landmarks.rows, landmarks.silence, target)
        for step, membership in enumerate(self.fit_tree_batches(features, targets, _SAMPLE_FRACTION)):
            # Per leaf: the fraction of its landmarks with an event in each bin, then the fraction at risk.
            counts = membership @ np.hstack(bins.build_masks(len(time_grid)), dtype=np.float32)
            self.tables["shares"] = (counts / membership.sum(axis=1).clip(1)[:, None]).astype(np.float32)
            if not data.report(step, labels.loss(self.output_for(events, labels.judged, target))):
                break

    def _build_features(self, events: Events, rows: Array, idle_times: Array, target: Target) -> Array:
        times = ObservationTimeFeatures.from_rows(self.encoder, events, rows, idle_times, target.unit)
        features = np.hstack([self.encoder.matrix(events)[rows], times.seconds / 86_400], dtype=np.float32)
        return self.transform_features(features)

    def predict(self, events: Events, rows: Array, target: Target) -> Array:
        return self.survival(events, rows, np.zeros(len(rows)), target)

    def survival(self, events: Events, rows: Array, silence: Array, target: Target) -> Array:
        hazards, tree_count = [], len(self.tables["roots"])
        for chunk in split_into_chunks(len(rows)):
            features = self._build_features(events, rows[chunk], silence[chunk], target)
            event_counts, at_risk = np.hsplit(self.sum_leaf_values(features), 2)
            if self.baseline:
                integrals = self.baseline.integrate_bins(events, rows[chunk], silence[chunk], target)
                prior, prior_weight = -np.expm1(-integrals), _PRIOR_WEIGHT * tree_count
            else:
                prior, prior_weight = self.tables["usual"], _CONSTANT_PRIOR_WEIGHT * tree_count
            hazards.append((event_counts + prior_weight * prior) / (at_risk + prior_weight))
        return convert_hazards_to_survival(np.vstack(hazards))

    def save(self, folder: Path) -> None:
        super().save(folder)
        if self.baseline:
            self.baseline.save(folder)

    def load(self, folder: Path) -> None:
        super().load(folder)
        self.baseline = BaselineHazard.load(folder)


def _compute_split_targets(landmarks: Waits, time_grid: Array, max_duration: float) -> Array:
    """Compute weighted indicators that each duration exceeds a threshold: (n_landmarks, THRESHOLD_COUNT).

    A duration that is censored before a threshold gets its conditional Kaplan-Meier survival probability.
    Thresholds beyond `max_duration` get almost no weight.
    """
    thresholds = time_grid[np.linspace(0, len(time_grid) - 2, THRESHOLD_COUNT + 2).astype(np.int64)[1:-1]]
    curve, durations = KaplanMeier.fit(landmarks.values, landmarks.ended), landmarks.values
    survival_at_duration = np.maximum(curve.evaluate_survival(durations), 1e-9)[:, np.newaxis]
    probabilities = curve.evaluate_survival(thresholds) / survival_at_duration * ~landmarks.ended[:, None]
    indicators = np.where(durations[:, np.newaxis] > thresholds, 1, probabilities)
    return indicators * compute_threshold_weights(np.minimum(thresholds, max_duration))
