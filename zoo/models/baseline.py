"""The `baseline` model, which predicts a constant and is the reference for all other models."""

from pathlib import Path

import numpy as np

from zoo.data.events import Array, Events
from zoo.model import Examples, Kind, Model, Target, Training, Waits
from zoo.stats.quantiles import compute_weighted_quantile
from zoo.stats.survival import KaplanMeier
from zoo.storage import read_json, write_json


def compute_best_constant(target: Target, examples: Examples) -> Array:
    """Compute the constant prediction that minimizes the weighted loss on `examples`.

    Returns:
        Class frequencies of shape (n_classes,), the median as a scalar, or the Kaplan-Meier survival
        function at `target.knots`, according to the target's kind.
    """
    if isinstance(examples, Waits):
        curve = KaplanMeier.fit(examples.values, examples.ended, examples.weights, examples.entry)
        return curve.evaluate_survival(np.array(target.knots))
    if target.kind is Kind.NUMBER:
        return np.array(compute_weighted_quantile(examples.values, examples.weights))
    return np.bincount(examples.values, examples.weights, len(target.classes)) / examples.weights.sum()


class Baseline(Model):
    """Dummy model that predicts the class frequencies or the median of the training labels."""

    trivial = True
    time_variant = "zoo.models.kaplan_meier:KaplanMeierBaseline"

    def fit(self, data: Training) -> None:
        target = data.only.target
        self.constant = compute_best_constant(target, data.only.train)
        if target.class_weights:
            # Undo the class weights to predict the most frequent class. Rounding makes equal counts tie.
            counts = (self.constant / np.array(target.class_weights)).round(10)
            self.constant = counts / counts.sum()

    def predict(self, events: Events, rows: Array, target: Target) -> Array:
        return np.repeat(self.constant[np.newaxis], len(rows), axis=0)

    def list_input_attributes(self) -> list[str]:
        return []

    def save(self, folder: Path) -> None:
        write_json(folder / "answer.json", self.constant.tolist())

    def load(self, folder: Path) -> None:
        self.constant = np.array(read_json(folder / "answer.json"))
