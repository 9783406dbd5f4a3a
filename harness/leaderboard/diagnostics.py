"""Computes a model's error diagnostics from its test predictions. Rates use the scores' row weights."""

from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from harness.scoring.assessed_rows import compute_fold_mean, select_assessed_rows
from harness.scoring.metric import Metric
from harness.scoring.metrics import get_metric
from harness.scoring.predictions import to_metric_inputs
from harness.scoring.workload_metrics import WORKLOAD
from zoo.data.events import Array

_MAX_CONFUSION_CLASSES, _MAX_MISCLASSIFICATIONS, _MAX_PERIODS = 12, 8, 10
_CALIBRATION_BIN_COUNT, _MIN_BIN_ROWS, _MIN_PERIOD_ROWS = 10, 10, 30
#: The (negative, positive) class names that identify a binary target.
_BINARY_CLASSES = (("no", "yes"), ("false", "true"))
#: The fraction of rows, by descending risk, at which `top_risk_recall` is measured.
TOP_RISK_FRACTION = 0.2
#: The metrics that a verdict cites, for each kind of target.
_VERDICT_METRICS = {
    WORKLOAD: ("arriving_ratio", "closing_ratio", "backlog_ratio", "coverage"),
    "regression": ("mae", "coverage", "width"),
    "classification": ("accuracy", "top3_accuracy"),
    "suffix": ("dl_similarity",),
}


class Misclassification(NamedTuple):
    """One off-diagonal cell of the confusion matrix."""

    true_class: str
    predicted_class: str
    row_count: int
    #: This cell's weighted fraction of all misclassified rows.
    error_fraction: float


@dataclass(frozen=True)
class RegressionDiagnostics:
    """The residual statistics of predicted durations or counts, in the target's unit."""

    mean_target: float
    underprediction_rate: float
    overprediction_rate: float
    #: The weighted median of the true value minus the prediction.
    median_residual: float

    @classmethod
    def from_predictions(cls, y_true: Array, y_pred: Array, weights: Array) -> Self:
        """Compute the statistics from arrays of shape (n_rows,)."""
        residuals = np.where(np.isclose(y_true, y_pred), 0, y_true - y_pred)
        median = float(np.quantile(residuals, 0.5, weights=weights, method="inverted_cdf"))
        rates = _compute_mean(residuals > 0, weights), _compute_mean(residuals < 0, weights)
        return cls(_compute_mean(y_true, weights), *rates, median)


@dataclass(frozen=True)
class BinaryDiagnostics:
    """The rates of a binary classifier. A rate is NaN if its denominator is zero."""

    prevalence: float
    predicted_positive_rate: float
    recall: float
    precision: float
    #: The mean predicted probability of the positive class.
    mean_risk: float
    #: The recall among the `TOP_RISK_FRACTION` of rows with the highest risk.
    top_risk_recall: float

    @classmethod
    def from_predictions(cls, y_true: Array, y_pred: Array, confidence: Array | None, weights: Array) -> Self:
        """Compute the rates from boolean labels and `confidence`, the probability of the predicted class."""
        mean_risk = top_risk_recall = np.nan
        if confidence is not None:
            risk = np.where(y_pred, confidence, 1 - confidence)
            mean_risk = _compute_mean(risk, weights)
            if y_true.any():
                # Rows of equal risk form one segment of the cumulative gains curve, which is interpolated.
                sums = pd.DataFrame({"all": weights, "positive": weights * y_true}).groupby(-risk).sum()
                fractions, recalls = (np.append(0, curve / curve[-1]) for curve in sums.cumsum().to_numpy().T)
                top_risk_recall = float(np.interp(TOP_RISK_FRACTION, fractions, recalls))
        prevalence, positive_rate = _compute_mean(y_true, weights), _compute_mean(y_pred, weights)
        recall, precision = _compute_mean(y_pred, weights * y_true), _compute_mean(y_true, weights * y_pred)
        return cls(prevalence, positive_rate, recall, precision, mean_risk, top_risk_recall)


@dataclass(frozen=True)
class ClassificationDiagnostics:
    """The accuracy, calibration and most frequent errors of a classifier."""

    accuracy: float
    #: The mean probability of the predicted class, or NaN without probabilities.
    mean_confidence: float
    #: The most frequently predicted class, and the fractions of rows where it is predicted and is true.
    modal_prediction: str
    modal_prediction_rate: float
    modal_prediction_prevalence: float
    top_misclassifications: list[Misclassification]
    misclassified_count: int
    #: Unweighted row counts by true class (index) and predicted class, for the most confused classes.
    confusion_matrix: pd.DataFrame
    #: For each row of `confusion_matrix`, the count of predictions of a class outside the matrix.
    other_class_counts: pd.Series
    #: The accuracy of each confidence bin, indexed by the bin's mean confidence.
    calibration_curve: pd.Series | None
    binary: BinaryDiagnostics | None

    @classmethod
    def from_predictions(cls, predictions: pd.DataFrame, weights: Array) -> Self:
        """Compute the diagnostics from the columns `truth`, `prediction` and, if present, `probability`."""
        y_true, y_pred = (predictions[name].astype("str").to_numpy() for name in ("truth", "prediction"))
        confidence = predictions["probability"].to_numpy() if "probability" in predictions else None
        cells = pd.Series(weights).groupby([y_true, y_pred]).agg(["size", "sum"])
        errors = cells[cells.index.get_level_values(0) != cells.index.get_level_values(1)]
        misclassifications = [
            Misclassification(pair[0], pair[1], int(row_count), weight / errors["sum"].sum())
            for pair, row_count, weight in errors.nlargest(_MAX_MISCLASSIFICATIONS, "sum").itertuples()
        ]
        support = cells["size"].groupby(level=0).sum().sort_values(ascending=False, kind="stable")
        confused_pairs = errors.nlargest(_MAX_CONFUSION_CLASSES**2, "size").index
        classes = list(dict.fromkeys(chain(*confused_pairs, support.index)))[:_MAX_CONFUSION_CLASSES]
        matrix = cells["size"].unstack(fill_value=0).reindex(index=classes, columns=classes, fill_value=0)
        modal_prediction = cells["sum"].groupby(level=1).sum().idxmax()
        curve = None if confidence is None else _compute_calibration(confidence, y_true == y_pred, weights)
        binary, names = None, set(chain.from_iterable(cells.index))
        if positive := next((pair[1] for pair in _BINARY_CLASSES if names <= set(pair)), None):
            labels = y_true == positive, y_pred == positive
            binary = BinaryDiagnostics.from_predictions(*labels, confidence, weights)
        return cls(
            accuracy=_compute_mean(y_true == y_pred, weights),
            mean_confidence=np.nan if confidence is None else _compute_mean(confidence, weights),
            modal_prediction=modal_prediction,
            modal_prediction_rate=_compute_mean(y_pred == modal_prediction, weights),
            modal_prediction_prevalence=_compute_mean(y_true == modal_prediction, weights),
            top_misclassifications=misclassifications,
            misclassified_count=int(errors["size"].sum()),
            confusion_matrix=matrix,
            other_class_counts=support.reindex(classes, fill_value=0) - matrix.sum(axis="columns"),
            calibration_curve=curve,
            binary=binary,
        )


@dataclass(frozen=True)
class ModelDiagnostics:
    """All diagnostics of one model. `regression` and `classification` are `None` for suffixes and workload.

    `period_scores` covers all test rows. The other statistics are of the assessed rows, with equal weight for
    each fold, so that they agree with the verdict's score.
    """

    feature_importance: dict[str, float]
    #: The primary metric in each period, indexed by the period's median time.
    period_scores: pd.Series
    row_count: int
    sequence_count: int
    #: Whether the row weights are not all equal.
    is_weighted: bool
    regression: RegressionDiagnostics | None
    classification: ClassificationDiagnostics | None
    #: The `_VERDICT_METRICS` that apply, by name without a unit, as means over folds and seeds.
    scores: dict[str, float]

    @classmethod
    def from_predictions(
        cls, seed_tables: list[pd.DataFrame], metric: Metric, importance: dict[str, float], has_backtest: bool
    ) -> Self:
        """Compute the diagnostics from the first seed's test predictions, and `scores` from all seeds.

        The periods are the folds of a backtest with `as_of`, and otherwise time quantiles of equal size.
        """
        table = seed_tables[0]
        inputs, times = to_metric_inputs(table), table["time"]
        period_count = int(np.clip(len(table) // _MIN_PERIOD_ROWS, 1, _MAX_PERIODS))
        periods = times.to_numpy().argsort(kind="stable").argsort() * period_count // len(table)
        if "as_of" in table:
            times, periods = table["as_of"], inputs["fold"]
        period_scores = pd.Series(metric.by_group(inputs, periods), times.groupby(periods).median())

        assessed_tables = [select_assessed_rows(seed_table, has_backtest) for seed_table in seed_tables]
        seed_inputs = list(map(to_metric_inputs, assessed_tables))
        table, inputs = assessed_tables[0], seed_inputs[0]
        weights, regression, classification = inputs.get("weight", np.ones(len(table))), None, None
        is_weighted = bool(np.ptp(weights) > 0)
        fold_weights = np.bincount(inputs["fold"], weights)[inputs["fold"]]
        weights = weights * (fold_weights[0] / fold_weights)
        if "series" in table:
            names = _VERDICT_METRICS[WORKLOAD]
        elif pd.api.types.is_numeric_dtype(table["truth"]):
            names, y_true, y_pred = _VERDICT_METRICS["regression"], inputs["truth"], inputs["prediction"]
            regression = RegressionDiagnostics.from_predictions(y_true, y_pred, weights)
        elif "edits" in table:
            names = _VERDICT_METRICS["suffix"]
        else:
            names = _VERDICT_METRICS["classification"]
            classification = ClassificationDiagnostics.from_predictions(table, weights)
        scores = {
            name: float(np.mean([compute_fold_mean(get_metric(name), columns) for columns in seed_inputs]))
            for name in names
            if get_metric(name).needs in inputs
        }
        counts = len(table), table["sequence"].nunique()
        return cls(importance, period_scores, *counts, is_weighted, regression, classification, scores)


def _compute_mean(values: Array, weights: Array) -> float:
    """Compute the weighted mean of `values`, or NaN if `weights` sum to zero."""
    return float(np.average(values, weights=weights)) if weights.sum() > 0 else np.nan


def _compute_calibration(confidence: Array, is_correct: Array, weights: Array) -> pd.Series:
    """Compute the reliability curve: accuracy by mean confidence, for bins of at least `_MIN_BIN_ROWS`."""
    rows = pd.DataFrame({"confidence": confidence, "accuracy": is_correct, "weight": 1}).mul(weights, axis=0)
    bin_indices = (confidence * _CALIBRATION_BIN_COUNT).astype(int).clip(max=_CALIBRATION_BIN_COUNT - 1)
    bins = rows.groupby(bin_indices)
    sums = bins.sum()[bins.size() >= _MIN_BIN_ROWS]
    return pd.Series((sums["accuracy"] / sums["weight"]).to_numpy(), sums["confidence"] / sums["weight"])
