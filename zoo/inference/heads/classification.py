"""Output heads for class probabilities, calibrated by temperature scaling."""

from typing import Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd

from zoo.data.events import Array, Categories, Events
from zoo.data.parsing.cells import to_categories
from zoo.errors import UserError, format_list
from zoo.inference.heads.base import (
    OUTPUT_TOLERANCE,
    Columns,
    GroundTruth,
    LabelledRows,
    OutputHead,
    Prefixes,
    parse_numeric_column,
)
from zoo.model import Examples, Kind, Target

TOP_K = 3
# Accuracy is piecewise constant, so the log loss is added with this weight to break near-ties.
_TIE_BREAK_WEIGHT = 0.1
# Added to probabilities in the ensemble loss, to bound the log loss of one example.
_ENSEMBLE_EPSILON = 1e-4


class ProbabilityHead(OutputHead):
    """The base class of heads whose model output is class probabilities, of shape (n_rows, n_classes)."""

    kind: ClassVar[Kind] = Kind.CLASS
    temperature: float = 1.0

    @property
    def row_shape(self) -> tuple[int, ...]:
        return (len(self.target.classes),)

    def find_output_error(self, output: Array) -> str | None:
        is_invalid = (output < 0).any() or np.abs(output.sum(axis=1) - 1).max() > OUTPUT_TOLERANCE
        return "rows that are not probabilities (non-negative, with sum 1)" if is_invalid else None

    def compute_loss_inputs(self, output: Array, valid: Examples) -> Array:
        """Return each example's probability of its true class."""
        return output[np.arange(len(output)), valid.values]

    def compute_sample_losses(self, loss_inputs: Array, valid: Examples) -> Array:
        """Compute each example's log loss, or 0 if its class does not occur in training."""
        return -np.log(loss_inputs + _ENSEMBLE_EPSILON) * (valid.values >= 0)

    def compute_tie_break_loss(self, output: Array, valid: Examples) -> float:
        return _TIE_BREAK_WEIGHT * self._compute_log_loss(output, valid.apply_class_weights(self.target))

    def _compute_log_loss(self, probabilities: Array, valid: Examples) -> float:
        """Compute the weighted mean log loss. Examples of a class unseen in training contribute 0."""
        true_class_probability = self.compute_loss_inputs(probabilities, valid).clip(1e-9)
        return float(np.average(-np.log(true_class_probability) * (valid.values >= 0), weights=valid.weights))

    def fit_calibration(self, output: Array, valid: Examples) -> Self:
        """Fit the temperature in [0.5, 3] that minimises the validation log loss."""
        from scipy.optimize import minimize_scalar

        def compute_loss(temperature: float) -> float:
            head = self.model_copy(update={"temperature": temperature})
            return self._compute_log_loss(head.calibrate_probabilities(output), valid)

        result = minimize_scalar(compute_loss, bounds=(0.5, 3.0), method="bounded", options={"xatol": 0.01})
        return self.model_copy(update={"temperature": round(float(result.x), 3)})

    def calibrate_probabilities(self, output: Array) -> Array:
        """Apply temperature scaling, divide by the training class weights, and normalise each row."""
        class_weights = np.array(self.target.class_weights or 1.0)
        scaled_output = output.astype(np.float64) ** (1 / self.temperature) / class_weights
        return scaled_output / scaled_output.sum(axis=1, keepdims=True)

    def get_explained_value(self, output: Array, reference_output: Array) -> Array:
        """Return the probability of the class that `reference_output` predicts."""
        return output[np.arange(len(output)), reference_output.argmax(axis=1)]


class ClassificationHead(ProbabilityHead):
    """The base class of heads whose classes are the task's labels."""

    @staticmethod
    def build_target(rows: LabelledRows) -> tuple[Target, Array]:
        """Return a target with the training rows' classes, and each row's class index (-1 if unseen)."""
        y_true = require_categories(rows.y_true)
        codes, counts = np.unique(y_true.codes[rows.train_mask], return_counts=True)
        classes = tuple(y_true.names[codes])
        weights = _compute_class_weights(counts) if rows.is_class_balanced else ()
        return Target(rows.task, Kind.CLASS, classes, class_weights=weights), y_true.codes_among(classes)

    def build_probability_table(self, prefixes: Prefixes, output: Array) -> pd.DataFrame:
        return pd.DataFrame(self.calibrate_probabilities(output), columns=list(self.target.classes))

    def build_metric_inputs(
        self, prefixes: Prefixes, y_true: GroundTruth, output: Array, required_column: str | None = None
    ) -> Columns:
        y_true, rows, argmax = require_categories(y_true), np.arange(len(output)), output.argmax(axis=1)
        names = np.array(sorted({*y_true.names, *self.target.classes}), dtype=object)
        columns: Columns = {
            "truth": Categories(y_true.codes_among(names.tolist()), names),
            "prediction": Categories(np.searchsorted(names, self.target.classes)[argmax], names),
        }
        if required_column in columns:
            return columns
        probabilities = self.calibrate_probabilities(output)
        true_class = y_true.codes_among(self.target.classes)
        true_class_probability = np.where(true_class >= 0, probabilities[rows, true_class], 0)
        return columns | {
            "probability": probabilities[rows, argmax],
            "truth_probability": true_class_probability,
            "truth_in_top3": (_find_top_classes(output) == true_class[:, np.newaxis]).any(axis=1),
            "squared_error": (probabilities**2).sum(axis=1) - 2 * true_class_probability + 1,
        }

    @classmethod
    def export_labels(cls, events: Events, y_true: GroundTruth) -> Any:
        return require_categories(y_true).text()

    @classmethod
    def import_predictions(cls, events: Events, y_true: GroundTruth, table: pd.DataFrame) -> Columns:
        y_true, labels = require_categories(y_true), to_categories(table["prediction"])
        prediction = Categories(labels.codes_among(y_true.names.tolist()), y_true.names)
        if (prediction.codes < 0).any():
            label, classes = labels.text()[prediction.codes.argmin()] or "", format_list(y_true.names)
            raise UserError(
                f"The prediction {label!r} is not a class of the task. Expected one of: {classes}."
            )
        columns: Columns = {"truth": y_true, "prediction": prediction}
        if "probability" in table:
            columns["probability"] = probability = parse_numeric_column(table["probability"])
            if len(invalid := probability[(probability < 0) | (probability > 1)]):
                raise UserError(f"The column probability must be between 0 and 1, not {invalid[0]:g}.")
        return columns


class MulticlassHead(ClassificationHead):
    """Predicts the `TOP_K` most probable classes, with their probabilities."""

    name: Literal["class"] = "class"

    @classmethod
    def from_labelled_rows(cls, rows: LabelledRows) -> tuple[Self, Examples]:
        target, values = cls.build_target(rows)
        return cls(target=target), rows.build_examples(values)

    @property
    def _column_suffixes(self) -> list[str]:
        return ["", *(f"_{rank}" for rank in range(2, min(TOP_K, len(self.target.classes)) + 1))]

    def get_column_types(self) -> dict[str, type]:
        types: dict[str, type] = {}
        for suffix in self._column_suffixes:
            types |= {f"prediction{suffix}": str, f"probability{suffix}": float}
        return types

    def build_columns(self, prefixes: Prefixes, output: Array) -> Columns:
        columns, probabilities = {}, self.calibrate_probabilities(output)
        names = np.array(self.target.classes, dtype=object)
        for suffix, class_indices in zip(self._column_suffixes, _find_top_classes(output).T, strict=True):
            columns[f"prediction{suffix}"] = names[class_indices]
            columns[f"probability{suffix}"] = probabilities[np.arange(len(output)), class_indices]
        return columns


def require_categories(y_true: GroundTruth) -> Categories:
    """Return `y_true`, or raise `UserError` if the task's labels are not categorical."""
    if not isinstance(y_true, Categories):
        raise UserError(f"Label.values must be Categories for this task, not {type(y_true).__name__}.")
    return y_true


def _find_top_classes(output: Array) -> Array:
    """Return the indices of each row's `TOP_K` largest values, largest first. The lower index wins a tie."""
    scores, rows, top_classes = output.copy(), np.arange(len(output)), []
    for _ in range(min(TOP_K, output.shape[1])):
        top_classes.append(scores.argmax(axis=1))
        scores[rows, top_classes[-1]] = -np.inf
    return np.column_stack(top_classes)


def _compute_class_weights(counts: Array) -> tuple[float, ...]:
    """Weight each class by 1 / sqrt(count), scaled to mean 1, as 1 / count overpredicts rare classes."""
    weights = counts**-0.5
    return tuple((weights / np.average(weights, weights=counts)).tolist())
