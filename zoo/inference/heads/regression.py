"""Output heads for a numeric prediction with a prediction interval."""

from typing import Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd

from zoo.data.events import UNITS, Array, Categories, Events
from zoo.errors import UserError
from zoo.inference.heads.base import (
    OUTPUT_TOLERANCE,
    Columns,
    GroundTruth,
    LabelledRows,
    OutputHead,
    Prefixes,
    RestrictedDurations,
    parse_numeric_column,
)
from zoo.model import Examples, Kind, Target
from zoo.stats.quantiles import compute_group_quantiles

INTERVAL_COVERAGE = 0.9
TAIL_PROBABILITY = (1 - INTERVAL_COVERAGE) / 2
_MAX_BINS, _MIN_ROWS_PER_BIN = 8, 400


class IntervalHead(OutputHead):
    """The base class of heads with the numeric columns `prediction`, `lower` and `upper`."""

    def get_column_types(self) -> dict[str, type]:
        return {"prediction": float, "lower": float, "upper": float}

    @classmethod
    def export_labels(cls, events: Events, y_true: GroundTruth) -> Any:
        return y_true.values if isinstance(y_true, RestrictedDurations) else y_true

    @classmethod
    def import_predictions(cls, events: Events, y_true: GroundTruth, table: pd.DataFrame) -> Columns:
        names = ["prediction", "lower", "upper"] if {"lower", "upper"} <= set(table) else ["prediction"]
        return add_truth_column({name: parse_numeric_column(table[name]) for name in names}, y_true)


class RegressionHead(IntervalHead):
    """Adds a split-conformal 90% interval to a point prediction.

    The offsets at index `i` apply to predictions between `bin_edges[i - 1]` and `bin_edges[i]`.
    """

    kind: ClassVar[Kind] = Kind.NUMBER
    has_direction: ClassVar[bool] = True
    name: Literal["number"] = "number"
    #: Whether the target is the time from a prefix's last event to a later event.
    is_time_to_event: bool = False
    bin_edges: tuple[float, ...] = ()
    lower_offsets: tuple[float, ...] = (0.0,)
    upper_offsets: tuple[float, ...] = (0.0,)

    @classmethod
    def from_labelled_rows(cls, rows: LabelledRows) -> tuple[Self, Examples]:
        y_true, target = rows.y_true, Target(rows.task, Kind.NUMBER, unit=rows.unit)
        if isinstance(y_true, Categories) or not (y_true[rows.train_mask | rows.valid_mask] >= 0).all():
            raise UserError(f"Label.values of {rows.task} must be numbers >= 0 where Label.defined is true.")
        return cls(target=target, is_time_to_event=rows.is_time_to_event), rows.build_examples(y_true)

    @property
    def row_shape(self) -> tuple[int, ...]:
        return ()

    def find_changed_rows(self, before: Array, after: Array) -> Array:
        return np.abs(after - before) > OUTPUT_TOLERANCE * (np.abs(before) + np.abs(before).mean())

    def compute_loss_inputs(self, output: Array, valid: Examples) -> Array:
        return output

    def compute_sample_losses(self, loss_inputs: Array, valid: Examples) -> Array:
        """Compute each example's absolute error."""
        return np.abs(loss_inputs - valid.values)

    def fit_calibration(self, output: Array, valid: Examples) -> Self:
        """Fit the 5% and 95% residual quantiles in quantile bins, as errors grow with the prediction."""
        bin_count = int(np.clip(len(output) // _MIN_ROWS_PER_BIN, 1, _MAX_BINS))
        levels = np.arange(1, bin_count + 1) / bin_count
        bin_maxima = np.unique(np.quantile(output, levels, method="inverted_cdf"))[:-1]
        # Edges are midpoints between distinct predictions, so that rounding cannot change a prediction's bin.
        distinct_values = np.unique(output)
        edges = (bin_maxima + distinct_values[np.searchsorted(distinct_values, bin_maxima) + 1]) / 2
        bins, residuals = np.searchsorted(edges, output), valid.values - output
        lower = np.minimum(compute_group_quantiles(bins, residuals, valid.weights, TAIL_PROBABILITY), 0)
        upper = np.maximum(compute_group_quantiles(bins, residuals, valid.weights, 1 - TAIL_PROBABILITY), 0)
        fields = {"bin_edges": edges, "lower_offsets": lower, "upper_offsets": upper}
        return self.model_copy(update={name: tuple(values.tolist()) for name, values in fields.items()})

    @property
    def depends_on_as_of(self) -> bool:
        return self.is_time_to_event

    def build_columns(self, prefixes: Prefixes, output: Array) -> Columns:
        bins = np.searchsorted(self.bin_edges, output)
        lower = np.maximum(output + np.array(self.lower_offsets)[bins], 0)
        columns = {"prediction": output, "lower": lower, "upper": output + np.array(self.upper_offsets)[bins]}
        if not self.is_time_to_event:
            return columns
        # A regression model is not conditioned on the idle time, so subtract it from the prediction.
        idle_time = prefixes.idle_time / UNITS[self.target.unit]
        return {name: np.maximum(durations - idle_time, 0) for name, durations in columns.items()}

    def get_explained_value(self, output: Array, reference_output: Array) -> Array:
        return output

    def build_metric_inputs(
        self, prefixes: Prefixes, y_true: GroundTruth, output: Array, required_column: str | None = None
    ) -> Columns:
        return add_truth_column(self.build_columns(prefixes, output), y_true)


def add_truth_column(columns: Columns, y_true: GroundTruth) -> Columns:
    """Prepend `y_true` as the column `truth`. If it has a horizon, truncate `columns` at that horizon."""
    if not isinstance(y_true, RestrictedDurations):
        return {"truth": y_true} | columns
    truncated_columns = {name: np.minimum(values, y_true.horizon) for name, values in columns.items()}
    return {"truth": y_true.values} | truncated_columns
