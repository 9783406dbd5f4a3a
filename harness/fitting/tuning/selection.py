"""Selects the trials whose models are averaged, and their weights, on the validation rows."""

from collections.abc import Mapping, Sequence

import numpy as np

from zoo.data.events import Array
from zoo.model import Training
from zoo.models.ensemble.weights import compute_cross_fitted_outputs, select_ensemble_weights

#: Only this many trials with the lowest validation loss are considered, which bounds the memory.
MAX_CANDIDATES = 20
# Each member's selection count before the greedy rounds. It shrinks the weights towards equality.
_INITIAL_COUNT = 3
# Every member gets a weight above 0, so a candidate is excluded if its validation loss exceeds the lowest by
# more than this. The loss of the best constant prediction is 1.
_MAX_EXCESS_LOSS = 0.1


def compute_mean_loss(outputs: Mapping[str, Array], data: Training) -> float:
    """Compute the validation loss of one model's `outputs` by task, averaged over the tasks."""
    return float(np.mean([labels.loss(outputs[labels.target.name]) for labels in data.labels]))


def select_members(outputs: Sequence[Mapping[str, Array]], data: Training, max_size: int) -> dict[int, float]:
    """Select at most `max_size` candidates by greedy ensemble selection, and return their weights by index.

    A first pass over all candidates chooses the members, and a second pass weights them. Tasks that share a
    fit share the weights.

    Args:
        outputs: Each candidate's validation output by task, in order of ascending validation loss.
    """
    losses = np.array([compute_mean_loss(output, data) for output in outputs])
    eligible_indices = np.flatnonzero(losses <= losses[0] + _MAX_EXCESS_LOSS)
    if min(max_size, len(eligible_indices)) <= 1:
        return {0: 1.0}
    first_weights = _select_weights([outputs[index] for index in eligible_indices], data, 0)
    indices = eligible_indices[np.argsort(-first_weights, kind="stable")[:max_size]].tolist()
    weights = _select_weights([outputs[index] for index in indices], data, _INITIAL_COUNT)
    return dict(zip(indices, weights.tolist(), strict=True))


def _select_weights(outputs: Sequence[Mapping[str, Array]], data: Training, initial_count: int) -> Array:
    counts = np.full(len(outputs), initial_count)
    weights_by_task = [
        select_ensemble_weights(
            [output[labels.target.name] for output in outputs],
            labels,
            counts,
            np.ones(len(labels.judged.rows), dtype=bool),
        )
        for labels in data.labels
    ]
    return np.mean(weights_by_task, axis=0)


def compute_held_out_outputs(outputs: Sequence[Mapping[str, Array]], data: Training) -> dict[str, Array]:
    """Compute the ensemble's validation output by task, with weights that are cross-fitted over sequences.

    Args:
        outputs: Each member's validation output by task.
    """
    counts = np.full(len(outputs), _INITIAL_COUNT)
    return {
        labels.target.name: compute_cross_fitted_outputs(
            [output[labels.target.name] for output in outputs],
            labels,
            counts,
            data.events.sequence[labels.judged.rows],
        )
        for labels in data.labels
    }
