"""The `markov` model: a variable-order Markov model over activities."""

from pathlib import Path
from typing import ClassVar

import numpy as np
from scipy.sparse import csr_array

from zoo.data.events import Array, Events
from zoo.data.scans import lag_values
from zoo.features.vocabulary import FIRST_CODE, MISSING_CODE, build_vocabulary, encode_categories
from zoo.model import Kind, Model, Target, Training
from zoo.settings import Range, Space
from zoo.stats.quantiles import compute_group_quantiles
from zoo.storage import read_arrays, read_json, write_arrays, write_json


class Markov(Model):
    """Variable-order Markov model whose states are the last 0 to `order` activities.

    For classification, each state's class counts are interpolated with the distribution of the next lower
    order (Witten-Bell smoothing). For regression it is an annotated transition system: it predicts the median
    of the highest-order state that has at least `min_examples` samples.
    """

    time_variant = "zoo.models.kaplan_meier:MarkovSurvival"
    space: ClassVar[Space] = {
        "order": Range(6, 1, 12),
        "smoothing": Range(4.0, 0.25, 32.0, log=True),
        "min_examples": Range(30, 3, 300, log=True),
    }
    requirements = ("scipy",)

    def fit(self, data: Training) -> None:
        train, target = data.only.train, data.only.target
        self.activity_vocabulary = build_vocabulary(data.events.steps, train.rows)
        self.tables: dict[str, Array] = {}
        codes = encode_categories(data.events.steps, self.activity_vocabulary)
        states = np.zeros(len(train.rows), dtype=np.int64)
        for order in range(self.settings["order"] + 1):
            keys = self._compute_keys(states, data.events, codes, train.rows, order)
            self.tables[f"keys{order}"], states = np.unique(keys, return_inverse=True)
            if target.kind is Kind.CLASS:
                counts = csr_array((train.weights, (states, train.values)))
                statistics = {"counts": counts.data, "classes": counts.indices, "offsets": counts.indptr}
            else:
                medians = compute_group_quantiles(states, train.values, train.weights, 0.5)
                statistics = {"medians": medians, "examples": np.bincount(states)}
            self.tables |= {f"{name}{order}": table for name, table in statistics.items()}

    def _compute_keys(self, states: Array, events: Events, codes: Array, rows: Array, order: int) -> Array:
        """Compute each row's integer state key for `order`, given its state index for `order - 1`."""
        if order == 0:
            return states
        code_count = len(self.activity_vocabulary) + FIRST_CODE
        return states * code_count + lag_values(events, codes, order - 1, MISSING_CODE)[rows]

    def predict(self, events: Events, rows: Array, target: Target) -> Array:
        codes = encode_categories(events.steps, self.activity_vocabulary)
        output = np.zeros((len(rows), len(target.classes)) if target.kind is Kind.CLASS else len(rows))
        indices, states = np.arange(len(rows)), np.zeros(len(rows), dtype=np.int64)
        for order in range(self.settings["order"] + 1):
            train_keys = self.tables[f"keys{order}"]
            keys = self._compute_keys(states, events, codes, rows[indices], order)
            states = np.searchsorted(train_keys, keys).clip(max=len(train_keys) - 1)
            is_match = train_keys[states] == keys
            indices, states = indices[is_match], states[is_match]
            if target.kind is Kind.CLASS:
                output[indices] = self._interpolate_counts(order, states, output[indices])
            else:
                min_count = self.settings["min_examples"] if order else 0
                has_support = self.tables[f"examples{order}"][states] >= min_count
                output[indices[has_support]] = self.tables[f"medians{order}"][states[has_support]]
        return output

    def _interpolate_counts(self, order: int, states: Array, backoff_probabilities: Array) -> Array:
        """Return Witten-Bell smoothed class probabilities of shape (n_rows, n_classes) for `states`."""
        csr_parts = tuple(self.tables[f"{name}{order}"] for name in ("counts", "classes", "offsets"))
        shape = (len(csr_parts[2]) - 1, backoff_probabilities.shape[1])
        counts = csr_array(csr_parts, shape=shape)[states].toarray()
        backoff_weights = self.settings["smoothing"] * np.count_nonzero(counts, axis=1, keepdims=True)
        smoothed_counts = counts + backoff_weights * backoff_probabilities
        return smoothed_counts / smoothed_counts.sum(axis=1, keepdims=True)

    def list_input_attributes(self) -> list[str]:
        return []

    def save(self, folder: Path) -> None:
        write_json(folder / "activities.json", self.activity_vocabulary)
        write_arrays(folder / "states.safetensors", self.tables)

    def load(self, folder: Path) -> None:
        self.activity_vocabulary = read_json(folder / "activities.json")
        self.tables = read_arrays(folder / "states.safetensors")
