"""The output head that derives from a survival curve whether a case will exceed a fixed duration."""

from typing import Any, Literal

import pandas as pd

from zoo.data.events import UNITS, Array, Categories, Events
from zoo.errors import UserError
from zoo.features.landmarks import cast_to_survival_samples
from zoo.inference.durations import parse_duration
from zoo.inference.heads.base import (
    Columns,
    EvaluationSet,
    GroundTruth,
    LabelledRows,
    Prefixes,
    RestrictedDurations,
)
from zoo.inference.heads.binary import BINARY_CLASSES, BinaryHead
from zoo.inference.heads.classification import MulticlassHead
from zoo.inference.heads.survival import SurvivalHead
from zoo.model import Examples, Kind, Target

_UNSUPPORTED_EXCHANGE_MESSAGE = (
    "splits and score do not support outcome:outlasts with --protocol live. Use --task remaining-time, or "
    "--protocol temporal."
)


class ExceedanceHead(BinaryHead, SurvivalHead):
    """Predicts whether a case's total duration will exceed `duration_threshold`, in microseconds."""

    name: Literal["deadline"] = "deadline"
    duration_threshold: float

    @classmethod
    def parse_task_parameters(cls, rows: LabelledRows) -> dict[str, Any]:
        return {"duration_threshold": parse_duration(rows.parameters["outlasts"], rows.log_unit, "outlasts")}

    def _compute_time_to_deadline(self, prefixes: Prefixes) -> Array:
        return (self.duration_threshold - prefixes.age) / UNITS[self.target.unit]

    def build_evaluation_set(self, rows: LabelledRows, valid: Examples) -> EvaluationSet:
        """Select the landmarks whose deadline lies between the prediction time and the end of the data."""
        examples, prefixes, _ = super().build_evaluation_set(rows, valid)
        landmarks, time_to_deadline = (
            cast_to_survival_samples(examples),
            self._compute_time_to_deadline(prefixes),
        )
        if not (is_observed := (time_to_deadline > 0) & (time_to_deadline < landmarks.follow_up)).any():
            raise UserError(
                f"No validation case of {rows.task} reaches outlasts={rows.parameters['outlasts']} while it "
                "is open and before the log ends, so the model cannot be validated. Use a log that covers a "
                "longer period, or a shorter outlasts."
            )
        landmarks = landmarks[is_observed]
        prefixes = Prefixes(rows.events, landmarks.rows, prefixes.idle_time[is_observed])
        return EvaluationSet(landmarks, prefixes, RestrictedDurations(landmarks.values, landmarks.follow_up))

    def predict_positive_proba(self, prefixes: Prefixes, output: Array) -> Array:
        due_times = prefixes.as_of - prefixes.age + round(self.duration_threshold)
        return self.compute_deadline_risk(prefixes, output, due_times.view("datetime64[us]"))

    def build_metric_inputs(
        self, prefixes: Prefixes, y_true: GroundTruth, output: Array, required_column: str | None = None
    ) -> Columns:
        assert isinstance(y_true, RestrictedDurations)
        is_late = y_true.values > self._compute_time_to_deadline(prefixes)
        labels = Categories.of(is_late.astype(int), list(BINARY_CLASSES))
        probabilities = self.build_probability_table(prefixes, output).to_numpy()
        head = MulticlassHead(target=Target(self.target.name, Kind.CLASS, BINARY_CLASSES))
        return head.build_metric_inputs(prefixes, labels, probabilities, required_column)

    @classmethod
    def export_labels(cls, events: Events, y_true: GroundTruth) -> Any:
        raise UserError(_UNSUPPORTED_EXCHANGE_MESSAGE)

    @classmethod
    def import_predictions(cls, events: Events, y_true: GroundTruth, table: pd.DataFrame) -> Columns:
        raise UserError(_UNSUPPORTED_EXCHANGE_MESSAGE)
