"""The built-in metrics, which match scikit-learn's definitions, and the lookup of metrics by name."""

from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import csr_array, hstack

from harness.scoring.binary_metrics import BINARY_METRICS
from harness.scoring.metric import (
    CLASSIFICATION_HEADS,
    Metric,
    MetricInputs,
    divide_or_default,
    encode_one_hot,
    is_correct,
)
from harness.scoring.workload_metrics import WORKLOAD, WORKLOAD_METRICS
from zoo import plugins
from zoo.data.events import UNITS, Array
from zoo.errors import UserError, make_unknown_name_error

MIN_PROBABILITY = 1e-15
_CALIBRATION_BIN_COUNT = 15


def _compute_f1(true_positives: Array, true_counts: Array, predicted_counts: Array, macro: bool) -> Array:
    """Average the per-class F1: over the classes that occur if `macro`, and otherwise by class support."""
    weights = (true_counts + predicted_counts > 0) if macro else true_counts
    class_f1 = divide_or_default(2 * true_positives, true_counts + predicted_counts)
    return divide_or_default((class_f1 * weights).sum(axis=1), weights.sum(axis=1), np.nan)


def _compute_mcc(true_positives: Array, true_counts: Array, predicted_counts: Array) -> Array:
    """Compute the multiclass Matthews correlation coefficient."""
    total = true_counts.sum(axis=1)
    variances = (total**2 - (true_counts**2).sum(axis=1)) * (total**2 - (predicted_counts**2).sum(axis=1))
    covariance = true_positives.sum(axis=1) * total - (true_counts * predicted_counts).sum(axis=1)
    return divide_or_default(covariance, np.sqrt(variances.clip(0)))


def _compute_ece_terms(inputs: MetricInputs) -> csr_array:
    """Put each row's correctness minus confidence in the column of its confidence bin, and append ones."""
    confidence = inputs["probability"]
    bins = np.minimum(confidence * _CALIBRATION_BIN_COUNT, _CALIBRATION_BIN_COUNT - 1).astype(np.int64)
    residuals = encode_one_hot(bins, _CALIBRATION_BIN_COUNT, is_correct(inputs) - confidence)
    return hstack([residuals, np.ones((len(bins), 1))], format="csr")


def _compute_ece(sums: Array) -> Array:
    """Compute the expected calibration error (ECE) over equal-width confidence bins."""
    return divide_or_default(np.abs(sums[:, :-1]).sum(axis=1), sums[:, -1], np.nan)


def _compute_absolute_error(inputs: MetricInputs) -> Array:
    return np.abs(inputs["truth"] - inputs["prediction"])


def _stack_completions(inputs: MetricInputs) -> Array:
    return np.column_stack([inputs["chance_soon"], inputs["ended_soon"]])


def _compute_completion_error(sums: Array) -> Array:
    """Compute the relative error of the expected number of case completions."""
    return np.abs(sums[:, 0] - sums[:, 1]) / np.maximum(sums[:, 1], 1)


def _make_column_mean(column: str, **options: Any) -> Metric:
    return Metric.mean(lambda rows: rows[column], needs=column, **options)


_REGRESSION_HEADS = ("number", "time")
_make_error_metric = partial(Metric.mean, higher_is_better=False, answers=_REGRESSION_HEADS, has_unit=True)
_make_suffix_metric = partial(Metric.mean, higher_is_better=True, answers=("suffix",), needs="edits")
_make_count_metric = partial(Metric.of_class_counts, higher_is_better=True)

BUILT_IN_METRICS = {
    "accuracy": Metric.mean(is_correct, higher_is_better=True, answers=CLASSIFICATION_HEADS),
    "f1_weighted": _make_count_metric(partial(_compute_f1, macro=False)),
    "f1_macro": _make_count_metric(partial(_compute_f1, macro=True), balanced=True),
    "mcc": _make_count_metric(_compute_mcc),
    "top3_accuracy": _make_column_mean("truth_in_top3", higher_is_better=True, answers=CLASSIFICATION_HEADS),
    "log_loss": Metric.mean(
        lambda rows: -np.log(rows["truth_probability"].clip(MIN_PROBABILITY)),
        higher_is_better=False,
        answers=CLASSIFICATION_HEADS,
        needs="truth_probability",
    ),
    "mae": _make_error_metric(_compute_absolute_error),
    "rmse": _make_error_metric(lambda rows: _compute_absolute_error(rows) ** 2, power=0.5),
    "brier": _make_column_mean(
        "squared_error", higher_is_better=False, answers=(*CLASSIFICATION_HEADS, "time")
    ),
    # A constant can be perfectly calibrated, and a wide interval always covers, so these have `ranks=False`.
    "calibration_error": Metric(
        _compute_ece_terms, _compute_ece, False, CLASSIFICATION_HEADS, "probability", ranks=False
    ),
    "coverage": Metric.mean(
        lambda rows: (rows["lower"] <= rows["truth"]) & (rows["truth"] <= rows["upper"]),
        higher_is_better=True,
        answers=(*_REGRESSION_HEADS, WORKLOAD),
        needs="lower",
        ranks=False,
    ),
    "width": _make_error_metric(lambda rows: rows["upper"] - rows["lower"], needs="lower", ranks=False),
    "closings_error": Metric(
        _stack_completions, _compute_completion_error, False, ("time",), "chance_soon", ranks=False
    ),
    **BINARY_METRICS,
    "dl_similarity": _make_suffix_metric(lambda rows: 1 - rows["edits"] / rows["longer"]),
    "dl_similarity_with_end": _make_suffix_metric(lambda rows: 1 - rows["edits"] / (rows["longer"] + 1)),
    "dl_similarity_greedy": _make_column_mean(
        "greedy_similarity", higher_is_better=True, answers=("suffix",), ranks=False
    ),
    **WORKLOAD_METRICS,
}


def list_metric_names() -> list[str]:
    """List the names of the built-in metrics, then those of installed plug-ins."""
    return list(dict.fromkeys([*BUILT_IN_METRICS, *plugins.find_entry_points("metrics")]))


def strip_unit(name: str) -> str:
    """Remove the time unit suffix from a metric name: `mae_days` becomes `mae`."""
    stem, _, suffix = name.rpartition("_")
    return stem if suffix in UNITS and name not in list_metric_names() else name


def append_unit(name: str, unit: str) -> str:
    """Append a non-empty `unit` to the metric `name`, if that metric has a unit."""
    return f"{name}_{unit}" if unit and get_metric(name).has_unit else name


def get_metric(name: str) -> Metric:
    """Return the built-in or plug-in metric `name`, which may have a unit suffix, or raise `UserError`."""
    if metric := BUILT_IN_METRICS.get(name) or BUILT_IN_METRICS.get(strip_unit(name)):
        return metric
    if entry_point := plugins.find_entry_points("metrics").get(strip_unit(name)):
        return plugins.load_entry_point(entry_point, Metric)
    raise make_unknown_name_error("metric", name, list_metric_names())


def find_metric(name: str) -> Metric | None:
    """Return the metric `name`, or `None` if its plug-in is not installed or fails to load."""
    try:
        return get_metric(name)
    except UserError:
        return None


def list_applicable_metrics(head_name: str, unit: str, class_count: int) -> list[str]:
    """List the metrics that can score the output head `head_name`, with `unit` appended where it applies."""
    return [
        append_unit(name, unit)
        for name in list_metric_names()
        if (metric := find_metric(name))
        and head_name in metric.answers
        and (class_count == 2 or not metric.two_classes)
    ]
