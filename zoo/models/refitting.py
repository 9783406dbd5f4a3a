"""Refits a tuned model on its training and validation rows together, by the same rules for every model.

A refit has no held-out rows for early stopping. The validation losses of the initial fit are therefore
replayed in order, so that the model stops at the same step and selects the same epoch.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from zoo.data.events import Array
from zoo.model import Kind, Labels, Model, Runtime, Training

# Half-life of the recency weights, as a fraction of the log's events.
_HALF_LIFE_FRACTION = 0.25
# Up to this ratio of validation to training rows, a warm start scores as well as a fit from scratch.
_MAX_WARM_START_VALID_RATIO = 0.15


@dataclass
class LossHistory:
    """The validation losses of one fit, by target name and in call order, and its last reported step."""

    losses: dict[str, list[float]] = field(default_factory=dict)
    last_step: int = 0

    def attach_recorder(self, data: Training) -> Training:
        """Return a copy of `data` whose loss functions and step callback record into this history."""

        def wrap_loss(labels: Labels) -> Labels:
            losses = self.losses[labels.target.name] = []

            def record_loss(output: Array) -> float:
                losses.append(labels.loss(output))
                return losses[-1]

            return replace(labels, loss=record_loss)

        def record_step(step: int, loss: float) -> bool:
            self.last_step = step
            return data.report(step, loss)

        return replace(data, labels=tuple(map(wrap_loss, data.labels)), report=record_step)

    def truncate_at_best_step(self) -> LossHistory:
        """Return a copy that ends at the last step at which a target reached its minimum loss.

        The history is unchanged unless each target was evaluated exactly once per step.
        """
        if any(len(losses) != self.last_step + 1 for losses in self.losses.values()):
            return self
        return replace(self, last_step=max(int(np.argmin(losses)) for losses in self.losses.values()))

    def build_refit_data(self, data: Training) -> Training:
        """Return `data` with its validation rows added to training, and callbacks that replay the losses."""

        def replay_losses(labels: Labels) -> Labels:
            losses = iter(self.losses[labels.target.name])
            return replace(merge_validation_rows(labels), loss=lambda output: next(losses, math.inf))

        refit_labels = tuple(map(replay_losses, data.labels))
        return Training(data.events, refit_labels, lambda step, loss: step < self.last_step)


def refit_model(
    model: Model, data: Training, history: LossHistory, runtime: Runtime, fit: Callable[[Training], Model]
) -> Model:
    """Return a model that is trained on the training and validation rows of `data`, with recency weights.

    Args:
        model: The initial fit on `data`, which recorded `history`.
        runtime: The runtime of a warm start from `model`.
        fit: Trains a new model from scratch, with the settings of `model`.
    """
    if model.settings.get("patience"):
        history = history.truncate_at_best_step()
    refit_data = apply_recency_weights(history.build_refit_data(data))
    if is_warm_started(model, data):
        return model.warm_start(refit_data, runtime)  # type: ignore[attr-defined]
    return fit(refit_data)


def is_warm_started(model: Model, data: Training) -> bool:
    """Return whether the refit of `model` starts from its weights, which takes about a quarter of the time.

    A fit from scratch scores better if the split is not chronological and has many validation rows.
    """
    return getattr(model, "supports_warm_start", False) and all(
        labels.target.kind is not Kind.TIME
        and (
            labels.for_later or len(labels.valid.rows) <= _MAX_WARM_START_VALID_RATIO * len(labels.train.rows)
        )
        for labels in data.labels
    )


def merge_validation_rows(labels: Labels) -> Labels:
    """Return a copy of `labels` whose training samples include all validation samples."""
    valid = labels.valid if labels.spare is None else labels.valid.joined(labels.spare)
    # Samples of a class that is absent from training (label -1) are dropped, so that the target is unchanged.
    valid = valid[valid.values >= 0].apply_class_weights(labels.target)
    return replace(labels, train=labels.train.joined(valid))


def compute_recency_factors(times: Array) -> Array:
    """Compute a factor per entry of `times`, which halves for every 25% of the events that follow it."""
    later_fraction = 1 - np.searchsorted(np.sort(times), times, side="right") / len(times)
    return 0.5 ** (later_fraction / _HALF_LIFE_FRACTION)


def decay_weights(weights: Array, recency_factors: Array) -> Array:
    """Multiply `weights` by `recency_factors`, and rescale the products to the same total weight."""
    decayed_weights = weights * recency_factors
    return decayed_weights * weights.sum() / decayed_weights.sum()


def has_recency_weights(kind: Kind, for_later: bool) -> bool:
    """Return whether the refit of a target of type `kind`, with `Labels.for_later`, has recency weights.

    A survival target has none: its recent samples have a short follow-up, so the late times would be
    underweighted.
    """
    return for_later and kind is not Kind.TIME


def apply_recency_weights(data: Training) -> Training:
    """Apply exponential decay to the training weights of each target for which `has_recency_weights`."""
    factors = compute_recency_factors(data.events.time)

    def weight_labels(labels: Labels) -> Labels:
        if not has_recency_weights(labels.target.kind, labels.for_later):
            return labels
        train = labels.train
        return replace(
            labels, train=replace(train, weights=decay_weights(train.weights, factors[train.rows]))
        )

    return replace(data, labels=tuple(map(weight_labels, data.labels)))
