"""Caps validation durations at the horizon at which the protocol caps test durations.

Without the cap, the long cases dominate the validation loss, and tuning minimises errors that are not scored.
"""

from dataclasses import dataclass, replace

import numpy as np

from harness.fitting.training_data import TaskFoldData, ValidationScorer
from zoo.data.events import UNITS, Array
from zoo.inference.heads.base import RestrictedDurations
from zoo.model import EnsembleLoss, Examples, Kind, Labels
from zoo.models.baseline import compute_best_constant


@dataclass(frozen=True)
class _CappedEnsembleLoss:
    """Applies `loss` to predictions and labels that are capped at `horizon`."""

    loss: EnsembleLoss
    horizon: float

    def compute_loss_inputs(self, output: Array, valid: Examples) -> Array:
        return self.loss.compute_loss_inputs(output, valid)

    def compute_sample_losses(self, loss_inputs: Array, valid: Examples, /) -> Array:
        capped_valid = replace(valid, values=np.minimum(valid.values, self.horizon))
        return self.loss.compute_sample_losses(np.minimum(loss_inputs, self.horizon), capped_valid)


def cap_validation_losses(labels: Labels, scorer: ValidationScorer, task_data: TaskFoldData) -> Labels:
    """Return `labels` with losses on capped durations, if it is a regression target with a horizon."""
    if labels.target.kind is not Kind.NUMBER or not task_data.split.horizon:
        return labels
    horizon, values = task_data.split.horizon / UNITS[task_data.unit], scorer.samples.values
    y_true = RestrictedDurations(np.minimum(values, horizon), np.full(len(values), horizon))
    capped_scorer = replace(scorer, ground_truth=y_true)
    constant = compute_best_constant(labels.target, labels.train)
    constant_loss = capped_scorer.compute_loss(np.full(len(values), constant)) or 1.0
    return replace(
        labels,
        loss=lambda output: capped_scorer.compute_loss(output) / constant_loss,
        ensemble_loss=_CappedEnsembleLoss(labels.ensemble_loss, horizon),
    )
