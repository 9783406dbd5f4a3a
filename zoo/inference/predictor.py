"""A fitted model with the metadata that is needed to predict from an event table."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from zoo import storage
from zoo.data.case_status.rules import StatusRules
from zoo.data.events import SECOND, UNITS, Array, Events
from zoo.data.parsing.column_names import normalize_column_name
from zoo.data.schema import Schema
from zoo.data.viewpoints.registry import VIEWPOINTS
from zoo.inference.column_profiles import ColumnProfile
from zoo.inference.deadlines.pauses import StatusHistory
from zoo.inference.explain import compute_contributions
from zoo.inference.heads import AnyHead
from zoo.inference.heads.base import Prefixes
from zoo.inference.heads.duration import DurationHead
from zoo.migrations import migrate_metadata
from zoo.model import Model, Runtime, find_input_attributes

_METADATA_FILE = "question.json"
#: The request parameters that apply only with `forecast`, and their defaults.
FORECAST_DEFAULTS: dict[str, str | float] = {
    "by": "",
    "period": "",
    "periods": 0,
    "arrival_scale": 1.0,
    "cases": "",
}


@dataclass(frozen=True)
class TrainingSummary:
    """The properties of the training log and the task that are stored with a model."""

    activities: list[str]
    #: The activities that end a case, and those that the user specified (empty if they were inferred).
    end_activities: list[str]
    explicit_end_activities: list[str]
    #: The end of the training log, in microseconds since 1970.
    end_time: int
    #: The unit of the log's durations.
    unit: str
    #: The task's parameters, including the defaults from the log or its dataset card.
    parameters: dict[str, str]
    #: For a time-to-event task, the name of the event, such as `end` or `next_event`.
    target_event: str = ""
    #: The horizon of the backtest, in microseconds.
    horizon: int | None = None
    #: The frequent activities that begin no training case. A case that begins with one lacks its start.
    non_start_activities: list[str] = field(default_factory=list)
    #: The activities that complete and reopen a case. Without them, only a case's last event counts.
    status_rules: StatusRules | None = None


@dataclass(frozen=True)
class ReferenceScore:
    """The holdout scores of a champion and its baseline in the benchmark, which `evaluate` compares with."""

    metric: str
    score: float
    baseline: float | None
    #: The horizon at which durations were truncated for scoring, in microseconds.
    horizon: int | None = None


@dataclass(frozen=True)
class ModelMetadata:
    """A model's input schema, viewpoint, output head and training summary, stored in `question.json`."""

    schema: Schema
    viewpoint: str
    head: AnyHead
    training_summary: TrainingSummary
    reference_score: ReferenceScore | None = None
    #: By attribute name. Like `status_history`, it is absent from formats 1 to 3.
    column_profiles: dict[str, ColumnProfile] = field(default_factory=dict)
    #: The sample from which future pauses of the SLA clock are estimated, if `supports_deadline`.
    status_history: StatusHistory | None = None

    @property
    def task(self) -> str:
        """The task's name, including its parameters."""
        return self.head.target.name

    @property
    def id_column(self) -> str:
        """The name of the column that identifies a sequence in the model's viewpoint."""
        return VIEWPOINTS[self.viewpoint].get_id_column(self.schema)

    def get_output_columns(self) -> dict[str, type]:
        """Return the name and Python type of each column that every response has."""
        columns = {self.id_column: str} | self.head.get_column_types()
        as_of_columns = ["as_of"] if self.head.depends_on_as_of else []
        names = [*as_of_columns, *self.date_columns, *self.get_constant_columns(), "warning"]
        return columns | dict.fromkeys(names, str)

    def get_constant_columns(self, deadline: str = "") -> dict[str, str]:
        """Return the columns that are equal in all rows of the response to a request with `deadline`."""
        has_durations = "upper" in self.head.get_column_types() and self.head.target.unit
        unit_columns = {"unit": self.head.target.unit} if has_durations else {}
        return unit_columns | ({"deadline_rule": deadline} if self.supports_deadline else {})

    @property
    def date_columns(self) -> dict[str, str]:
        """For a time-to-event task, a mapping from each date column to its source duration column."""
        event = self.training_summary.target_event
        duration_columns = {"expected": "prediction", "earliest": "lower", "latest": "upper"}
        return {f"{prefix}_{event}": column for prefix, column in duration_columns.items()} if event else {}

    @property
    def supports_deadline(self) -> bool:
        """Whether the model predicts a distribution of a case's time, which gives a deadline risk."""
        return isinstance(self.head, DurationHead) and self.viewpoint != "resource"

    def get_optional_columns(self) -> dict[str, type]:
        """Return the name and Python type of each column that only some responses have."""
        deadline_columns: dict[str, type] = {"deadline": str, "risk": float} if self.supports_deadline else {}
        names = ["reasons", *["timezone"] * self.schema.infers_timezone]
        names += [] if self.head.depends_on_as_of else ["as_of"]
        return deadline_columns | dict.fromkeys(names, str)

    def get_request_defaults(self) -> dict[str, bool | str | float]:
        """Return the default value of each parameter of a scoring request."""
        names = ["as_of", "deadline", "working_hours", "holidays", "pause_status"]
        forecast_defaults = {"forecast": False, **FORECAST_DEFAULTS} if self.supports_deadline else {}
        return {"explain": False, **dict.fromkeys(names, ""), **forecast_defaults}

    def read_events(self, table: pd.DataFrame) -> Events:
        """Parse `table` with the training schema, and group its events by the model's viewpoint."""
        events = self.schema.read_events(self.schema.convert_table(table))
        return VIEWPOINTS[self.viewpoint].group_events(events)

    def save(self, directory: Path) -> None:
        """Write the metadata to `directory`, with the current format version."""
        content = {"format": storage.FORMAT_VERSION, **storage.to_json(self)}
        storage.write_json(directory / _METADATA_FILE, content)

    @classmethod
    def load(cls, directory: Path) -> Self:
        """Read the metadata from `directory`, and migrate it if it has an earlier format."""
        content = storage.read_json(directory / _METADATA_FILE)
        storage.check_format_version(content["format"], "The saved model")
        return storage.from_json(migrate_metadata(content), cls)


@dataclass(frozen=True)
class Predictor:
    """A fitted model and its metadata. Except in `predict_output`, `prefixes` must be last rows."""

    metadata: ModelMetadata
    model: Model

    @classmethod
    def load(cls, directory: Path, runtime: Runtime | None = None) -> Self:
        """Load the metadata and the model from `directory`."""
        return cls(ModelMetadata.load(directory), storage.load_model(directory, runtime))

    def select_input_metadata(self, options: Iterable[str | None] = ()) -> ModelMetadata:
        """Return `metadata` with only the attributes that the model reads or that `options` may refer to.

        `options` are the texts of options such as `show` and `deadline`.
        """
        schema, input_names = self.metadata.schema, find_input_attributes(self.model)
        # The attributes of related objects are derived from columns of other names.
        if input_names is None or (input_names and schema.object_types):
            return self.metadata
        texts = [normalize_column_name(str(text)) for text in options if text]
        attributes = {
            name: kind
            for name, kind in schema.attributes.items()
            if name in input_names or any(normalize_column_name(name) in text for text in texts)
        }
        fractions = {name: value for name, value in schema.non_null_fractions.items() if name in attributes}
        return replace(
            self.metadata, schema=replace(schema, attributes=attributes, non_null_fractions=fractions)
        )

    def predict_output(self, prefixes: Prefixes) -> Array:
        """Return the model's uncalibrated output, of shape (n_rows, *head.row_shape)."""
        return self.metadata.head.predict_output(self.model, prefixes)

    def build_columns(self, prefixes: Prefixes, output: Array) -> dict[str, Array]:
        """Build the id, prediction and date columns from `output`, the result of `predict_output`."""
        metadata, head = self.metadata, self.metadata.head
        columns = {metadata.id_column: prefixes.events.ids} | head.build_columns(prefixes, output)
        if head.depends_on_as_of:
            columns["as_of"] = _ceil_to_seconds(prefixes.as_of)
        for date_column, duration_column in metadata.date_columns.items():
            durations = (columns[duration_column] * UNITS[head.target.unit]).astype(np.int64)
            columns[date_column] = _ceil_to_seconds(prefixes.as_of + durations)
        return columns

    def build_contribution_table(self, prefixes: Prefixes) -> pd.DataFrame:
        """Return one row for each sequence and feature with a non-zero effect, largest magnitude first."""
        names, effects, format_values, _ = compute_contributions(self.model, prefixes, self.metadata.head)
        order = prefixes.events.order_of_appearance
        sequences = np.repeat(order, len(names))
        features = np.argsort(-np.abs(effects[order]), axis=1, kind="stable").ravel()
        is_nonzero = effects[sequences, features] != 0
        sequences, features = sequences[is_nonzero], features[is_nonzero]
        values = np.empty(len(features), dtype=object)
        for feature in np.unique(features).tolist():
            values[features == feature] = format_values(feature)[sequences[features == feature]]
        columns = {"fact": np.array(names)[features], "value": values, "effect": effects[sequences, features]}
        return pd.DataFrame({self.metadata.id_column: prefixes.events.ids[sequences]} | columns)

    def build_probability_table(self, prefixes: Prefixes) -> pd.DataFrame:
        """Return the calibrated probabilities, indexed by sequence id, with one column for each class."""
        table = self.metadata.head.build_probability_table(prefixes, self.predict_output(prefixes))
        ids = pd.Index(prefixes.events.ids, name=self.metadata.id_column)
        return table.set_axis(ids).iloc[prefixes.events.order_of_appearance]


def _ceil_to_seconds(timestamps: Array) -> Array:
    """Convert microseconds to datetime64[s], rounding up so that no predicted date precedes `as_of`."""
    return (-(-timestamps // SECOND)).view("datetime64[s]")
