"""The boosting loop and the SHAP explanations that are common to LightGBM and XGBoost."""

from abc import abstractmethod
from collections.abc import Callable

import numpy as np

from zoo.data.events import Array, Events
from zoo.model import Contributions, Target
from zoo.models.stopping import EarlyStopping
from zoo.models.trees.openmp import get_safe_thread_count
from zoo.models.trees.tabular import FeatureBatch, TabularModel, TrainingSet

_ROUNDS_PER_CHECK = 10


class BoostedModel(TabularModel):
    """Base class of the gradient-boosted tree models."""

    @property
    def thread_count(self) -> int:
        """The number of OpenMP threads for training and prediction."""
        return get_safe_thread_count(self.runtime.threads)

    @property
    def rounds_per_check(self) -> int:
        """The number of rounds between validation checks. Early stopping and pruning count such checks."""
        return _ROUNDS_PER_CHECK

    @abstractmethod
    def compute_shap_values(self, batch: FeatureBatch) -> Array:
        """Compute TreeSHAP values that reshape to (n_rows, n_slots, n_features + 1), with the bias last."""

    def contributions(self, events: Events, rows: Array, target: Target) -> Contributions:
        batch, names = self._build_batch(events, rows), self.encoder.names
        slots, indices = np.zeros(len(rows), dtype=np.int64), np.arange(len(rows))
        if self.label_compressor:
            predicted_classes = self._decode_output(batch, self.predict_encoded(batch)).argmax(axis=1)
            slots = self.label_compressor.encode_labels(batch.activity_codes, predicted_classes)
        shap_values = self.compute_shap_values(batch).reshape(len(rows), -1, len(names) + 1)
        effects = shap_values[indices, slots, :-1]
        if batch.prior is not None and "activity" in names:
            effects[:, names.index("activity")] += np.log(batch.prior[indices, slots] * len(target.classes))
        return Contributions(
            [name.replace("seconds", "time") for name in names],
            effects,
            lambda column: self.encoder.words(events, column, batch.features[:, column]),
            lambda column: None if self.encoder.levels[column] else batch.features[:, column],
        )

    def _run_boosting(self, training: TrainingSet, add_rounds: Callable[[int, int], Array]) -> int:
        """Boost with early stopping, and return the best round count (the last, if `patience` is 0).

        `add_rounds(start, stop)` trains those rounds, and returns the raw scores of the validation rows.
        """
        stopping, stop = EarlyStopping(self.settings["patience"]), 0
        for step, start in enumerate(range(0, self.settings["rounds"], self.rounds_per_check)):
            stop = min(start + self.rounds_per_check, self.settings["rounds"])
            loss = training.compute_loss(apply_link_function(training.valid, add_rounds(start, stop)))
            stopping.improves(stop, loss)
            if not training.on_step(step, loss) or stopping.exhausted:
                break
        return stopping.best_step if stopping.patience else stop


def apply_link_function(batch: FeatureBatch, scores: Array) -> Array:
    """Convert raw scores to `softmax(scores + log(batch.prior))`, or return them if there is no prior."""
    if batch.prior is None:
        return scores
    from scipy.special import softmax

    return softmax(scores + np.log(batch.prior), axis=1)
