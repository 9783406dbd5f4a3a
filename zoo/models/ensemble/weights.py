"""Selects ensemble weights from the members' predictions on the validation rows."""

from collections.abc import Iterable, Sequence

import numpy as np

from zoo.data.events import Array
from zoo.model import Labels

# The number of selection rounds grows with the sample count, which reduces the effect of the initial weights.
_MIN_ROUNDS, _MAX_ROUNDS, _SAMPLES_PER_ROUND = 16, 64, 200
_FOLD_COUNT = 5


def average_outputs(outputs: Iterable[Array], weights: Iterable[float], geometric_offset: float = 0) -> Array:
    """Compute the weighted mean of `outputs`, with `weights` that sum to 1.

    If `geometric_offset` is positive, compute the weighted geometric mean of `output + geometric_offset`
    instead, and subtract the offset from it.
    """
    if geometric_offset:
        log_outputs = (np.log1p(output / geometric_offset) for output in outputs)
        return geometric_offset * np.expm1(average_outputs(log_outputs, weights))
    return np.asarray(sum(weight * output for weight, output in zip(weights, outputs, strict=True)))


def select_ensemble_weights(
    outputs: Sequence[Array], labels: Labels, initial_weights: Array, sample_mask: Array
) -> Array:
    """Select weights by greedy forward selection with replacement (Caruana et al., ensemble selection).

    Args:
        outputs: each member's predictions for the samples `labels.judged`.
        labels: the target, with its validation samples and ensemble loss.
        initial_weights: each member's selection count before the first round.
        sample_mask: the validation samples on which the loss is minimized.

    Returns:
        Weights of shape (n_members,) that sum to 1.
    """
    valid, loss = labels.judged.apply_class_weights(labels.target)[sample_mask], labels.ensemble_loss
    loss_inputs = np.array([loss.compute_loss_inputs(output[sample_mask], valid) for output in outputs])
    counts = initial_weights.astype(np.float64)
    round_count = np.clip(len(valid.rows) // _SAMPLES_PER_ROUND, _MIN_ROUNDS, _MAX_ROUNDS)
    for _ in range(round_count if sample_mask.any() else 0):
        candidates = (np.tensordot(counts, loss_inputs, 1) + loss_inputs) / (counts.sum() + 1)
        counts[np.argmin(loss.compute_sample_losses(candidates, valid) @ valid.weights)] += 1
    return counts / counts.sum()


def compute_cross_fitted_outputs(
    outputs: Sequence[Array], labels: Labels, initial_weights: Array, sequence_ids: Array
) -> Array:
    """Compute out-of-fold ensemble predictions for the validation samples, in the shape of one output.

    The samples are grouped into 5 folds by `sequence_ids`. Each fold is predicted with weights selected on
    the other folds. The other arguments are those of `select_ensemble_weights`.
    """
    folds = np.unique(sequence_ids, return_inverse=True)[1] % _FOLD_COUNT
    predictions = np.empty_like(outputs[0])
    for fold_mask in (folds == fold for fold in np.unique(folds)):
        weights = select_ensemble_weights(outputs, labels, initial_weights, ~fold_mask)
        predictions[fold_mask] = average_outputs([output[fold_mask] for output in outputs], weights)
    return predictions
