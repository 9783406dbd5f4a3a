"""The interface of output heads, and the data that they operate on."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict

from zoo.data.coverage.detection import Coverage
from zoo.data.events import Array, Categories, Events
from zoo.data.parsing.cells import to_numbers
from zoo.errors import UserError
from zoo.model import Examples, Kind, Model, Target


class RestrictedDurations(NamedTuple):
    """Times to event, truncated at `horizon`. Both arrays have shape (n_rows,), in the target's unit."""

    values: Array
    horizon: Array


LabelValues = Categories | Array
GroundTruth = LabelValues | RestrictedDurations
Columns = dict[str, Any]
#: By feature and current activity, the values that `zoo.inference.typical_values` selects.
TypicalValues = dict[str, dict[str, list[str | float | None]]]

#: Above the rounding differences between batch shapes, and far below the effect of look-ahead.
OUTPUT_TOLERANCE = 5e-3
NO_DISTRIBUTION_MESSAGE = (
    "predicts no distribution of the remaining time, which --deadline and forecast require. Use a "
    "remaining-time model trained with --protocol live, the default outside the catalogue."
)


class ContractError(Exception):
    """A model violated the contract of `zoo.model.Model`, so its scores are invalid."""


@dataclass(frozen=True, eq=False)
class Prefixes:
    """The prefixes to predict for. `rows` holds the ascending index in `events` of each one's last event."""

    events: Events
    rows: Array
    #: The microseconds from each prefix's last event to its prediction time.
    idle_time: Array
    #: A mask of the prefixes that are completed cases, or `None` if the case status is unknown.
    is_completed: Array | None = None

    @classmethod
    def from_rows(cls, events: Events, rows: Array, as_of: int | None = None) -> Self:
        """Create prefixes with the prediction time `as_of`, which defaults to each row's timestamp."""
        idle_time = np.zeros(len(rows), np.int64) if as_of is None else as_of - events.time[rows]
        return cls(events, rows, idle_time)

    @classmethod
    def from_last_rows(cls, events: Events, as_of: int | None = None) -> Self:
        """Create one prefix for each sequence, which ends at its last event."""
        return cls.from_rows(events, events.last_rows, as_of)

    @property
    def as_of(self) -> Array:
        """Each prefix's prediction time, in microseconds since 1970."""
        return self.events.time[self.rows] + self.idle_time

    @property
    def age(self) -> Array:
        """The microseconds from each prefix's first event to its prediction time."""
        return self.as_of - self.events.time[self.events.first[self.rows]]

    def isolate_prefixes(self, indices: Array) -> Prefixes:
        """Select the prefixes at `indices`, at most one for each sequence, and drop all other events."""
        index_by_sequence = np.full(len(self.events.ids), -1)
        index_by_sequence[self.events.sequence[self.rows[indices]]] = indices
        indices = index_by_sequence[index_by_sequence >= 0]
        events = self.events.take(self.events.cut_after(self.rows[indices]))
        return Prefixes(events, events.last_rows, self.idle_time[indices])

    def filter_events(self, event_mask: Array) -> Prefixes:
        """Keep the events where `event_mask` is true, and the prefixes that end at one of them."""
        prefix_mask = event_mask[self.rows]
        rows = (np.cumsum(event_mask) - 1)[self.rows[prefix_mask]]
        return Prefixes(self.events.take(event_mask), rows, self.idle_time[prefix_mask])


@dataclass(frozen=True, eq=False)
class LabelledRows:
    """One task's labels and split, from which a head is built. Each array has shape (n_events,)."""

    task: str
    events: Events
    y_true: LabelValues
    train_mask: Array
    valid_mask: Array
    weights: Array
    #: The unit of `y_true` if it is a duration, and the log's default unit.
    unit: str
    log_unit: str
    #: The task's parameters.
    parameters: Mapping[str, str]
    #: Whether the metric weights all classes equally.
    is_class_balanced: bool
    #: Whether labels are known only when a sequence ends.
    known_at_end: bool
    #: Whether `y_true` is the time from a row to a later event.
    is_time_to_event: bool
    #: For a survival task, the end of the data in microseconds. Durations that reach it are right-censored.
    censoring_time: int | None
    #: The coverage of the export, with one entry for each row. `None` if the log is complete.
    coverage: Coverage | None = None

    def build_examples(self, values: Array) -> Examples:
        """Return one weighted example for each event, with the labels `values`."""
        return Examples(np.arange(len(values)), values, self.weights)


class EvaluationSet(NamedTuple):
    """The examples on which the validation loss is computed, with their prefixes and ground truth."""

    examples: Examples
    prefixes: Prefixes
    y_true: GroundTruth


class OutputHead(BaseModel):
    """Validates, calibrates, formats and scores a model's output for `target`.

    In all methods, `output` is the result of `predict_output`, of shape (n_rows, *row_shape), and `valid`
    holds the validation examples of those rows. The fields are stored with the model.
    """

    model_config = ConfigDict(frozen=True)

    #: The target type that models must support.
    kind: ClassVar[Kind]
    #: Whether reasons state the sign of a contribution. Otherwise only positive contributions are listed.
    has_direction: ClassVar[bool] = False
    name: str
    target: Target
    #: What reasons compare a case with. Empty in formats 1 to 3.
    typical_values: TypicalValues = {}

    @classmethod
    @abstractmethod
    def from_labelled_rows(cls, rows: LabelledRows) -> tuple[Self, Examples]:
        """Return the uncalibrated head, and one example for each event with its label encoded for models."""

    def build_evaluation_set(self, rows: LabelledRows, valid: Examples) -> EvaluationSet:
        """Select the examples for the validation loss. By default, these are all of `valid`."""
        return EvaluationSet(valid, Prefixes.from_rows(rows.events, valid.rows), rows.y_true[valid.rows])

    def predict_output(self, model: Model, prefixes: Prefixes) -> Array:
        """Return the uncalibrated float64 output of `model` for `prefixes`."""
        return np.asarray(model.predict(prefixes.events, prefixes.rows, self.target), dtype=np.float64)

    def predict_validated_output(self, model: Model, prefixes: Prefixes) -> Array:
        """Call `predict_output`, and raise `ContractError` if the output's shape or values are invalid."""
        output, expected_shape = self.predict_output(model, prefixes), (len(prefixes.rows), *self.row_shape)
        if output.shape != expected_shape:
            error: str | None = f"shape {output.shape} instead of {expected_shape}"
        else:
            error = self.find_output_error(output) if np.isfinite(output).all() else "NaN or infinity"
        if error:
            raise ContractError(f"predict returned {error} for the target {self.target.name}")
        return output

    @property
    @abstractmethod
    def row_shape(self) -> tuple[int, ...]:
        """The shape of the model's output for one prefix."""

    def find_output_error(self, output: Array) -> str | None:
        """Describe the constraint that the finite, correctly shaped `output` violates, or return `None`."""
        return None

    def find_changed_rows(self, before: Array, after: Array) -> Array:
        """Return a mask of the rows in which two outputs differ by more than `OUTPUT_TOLERANCE`."""
        return (np.abs(after - before) > OUTPUT_TOLERANCE).any(axis=1)

    @abstractmethod
    def compute_loss_inputs(self, output: Array, valid: Examples) -> Array:
        """Extract the values that the ensemble loss depends on. They must be linear in `output`."""

    @abstractmethod
    def compute_sample_losses(self, loss_inputs: Array, valid: Examples) -> Array:
        """Compute each example's loss from `loss_inputs`, which may have a leading axis of ensembles."""

    def compute_tie_break_loss(self, output: Array, valid: Examples) -> float:
        """Compute a smooth loss that is added to the metric's loss during tuning, to break near-ties."""
        return 0.0

    def fit_calibration(self, output: Array, valid: Examples) -> Self:
        """Return a copy of the head whose calibration parameters are fitted on the validation output."""
        return self

    @abstractmethod
    def get_column_types(self) -> dict[str, type]:
        """Return the name and Python type of each column of `build_columns`."""

    @abstractmethod
    def build_columns(self, prefixes: Prefixes, output: Array) -> Columns:
        """Convert `output` to the calibrated prediction columns, each of shape (n_rows,)."""

    @property
    def depends_on_as_of(self) -> bool:
        """Whether predictions depend on the prediction time as well as on the events."""
        return False

    def build_probability_table(self, prefixes: Prefixes, output: Array) -> pd.DataFrame:
        """Return the calibrated probabilities, with one row for each prefix and one column for each class."""
        raise UserError(f"The task {self.target.name} has no classes, so it has no class probabilities.")

    @abstractmethod
    def get_explained_value(self, output: Array, reference_output: Array) -> Array:
        """Return each row's scalar that attributions explain. `reference_output` is of the real case."""

    @abstractmethod
    def build_metric_inputs(
        self, prefixes: Prefixes, y_true: GroundTruth, output: Array, required_column: str | None = None
    ) -> Columns:
        """Return the per-row columns that metrics read: `truth`, `prediction` and head-specific ones.

        If `required_column` is set, other columns that are expensive to compute may be omitted.
        """

    @classmethod
    @abstractmethod
    def export_labels(cls, events: Events, y_true: GroundTruth) -> Any:
        """Convert `y_true` to the label column of `ppm-zoo splits`, for training external models."""

    @classmethod
    @abstractmethod
    def import_predictions(cls, events: Events, y_true: GroundTruth, table: pd.DataFrame) -> Columns:
        """Convert an external model's prediction `table` to the columns of `build_metric_inputs`."""


def parse_numeric_column(column: pd.Series) -> Array:
    """Convert `column` to floats. Raise `UserError` if a value is missing or infinite."""
    numbers = to_numbers(column)
    if invalid_count := np.isnan(numbers).sum():
        raise UserError(f"The column {column.name} is empty or infinite in {invalid_count:,} rows.")
    return numbers
