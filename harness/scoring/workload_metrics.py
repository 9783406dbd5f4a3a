"""The metrics of the task `workload`, whose test rows are one series in one week after one origin.

A ratio divides each row's loss by the naive rule's mean loss on that series over all origins. Its mean over
the origins is therefore the ratio of the two total losses, averaged over the series.
"""

from functools import partial

import numpy as np

from harness.scoring.metric import Metric, MetricInputs, divide_or_default
from zoo.data.events import Array
from zoo.models.counts.base import SERIES_NAMES

#: The name of the task, and of its output type.
WORKLOAD = "workload"
#: The level of each quantile column of the predictions.
QUANTILE_LEVELS = {f"quantile_{percent:02}": percent / 100 for percent in (5, 25, 50, 75, 95)}


def compute_absolute_errors(inputs: MetricInputs) -> Array:
    """Compute the absolute error of each row's point forecast, in cases."""
    return np.abs(inputs["truth"] - inputs["prediction"])


def _compute_quantile_losses(column: str, inputs: MetricInputs) -> Array:
    residuals = inputs["truth"] - inputs[column]
    return residuals * (QUANTILE_LEVELS[column] - (residuals < 0))


def compute_pinball_losses(inputs: MetricInputs) -> Array:
    """Compute each row's pinball loss in cases, averaged over `QUANTILE_LEVELS`."""
    return np.mean([_compute_quantile_losses(column, inputs) for column in QUANTILE_LEVELS], axis=0)


def _compute_error_ratios(inputs: MetricInputs) -> Array:
    return compute_absolute_errors(inputs) / inputs["naive_error"]


def _make_series_ratio(series_index: int) -> Metric:
    """Create the error ratio of one series. It cannot rank, since most blocks of rows lack that series."""

    def compute_terms(inputs: MetricInputs) -> Array:
        is_selected = inputs["series_index"] == series_index
        return np.column_stack([_compute_error_ratios(inputs) * is_selected, is_selected])

    def compute_mean(sums: Array) -> Array:
        return divide_or_default(sums[:, 0], sums[:, 1], np.nan)

    return Metric(compute_terms, compute_mean, False, (WORKLOAD,), ranks=False)


_make_loss = partial(Metric.mean, higher_is_better=False, answers=(WORKLOAD,))
_make_quantile_loss = partial(_make_loss, needs="quantile_50")

WORKLOAD_METRICS = {
    "pinball_ratio": _make_quantile_loss(lambda rows: compute_pinball_losses(rows) / rows["naive_pinball"]),
    "pinball_loss": _make_quantile_loss(compute_pinball_losses),
    **{
        column.replace("quantile", "pinball"): _make_quantile_loss(partial(_compute_quantile_losses, column))
        for column in QUANTILE_LEVELS
    },
    "error_ratio": _make_loss(_compute_error_ratios),
    **{f"{name}_ratio": _make_series_ratio(index) for index, name in enumerate(SERIES_NAMES)},
}
