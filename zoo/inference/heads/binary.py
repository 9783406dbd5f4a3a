"""Output heads for binary outcomes. The column `risk` is the probability of the class `yes`."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Literal, Self

import numpy as np
import pandas as pd

from zoo.data.events import Array, Events
from zoo.data.scans import compute_cumsum
from zoo.errors import UserError, format_list
from zoo.inference.durations import parse_duration
from zoo.inference.heads.base import Columns, LabelledRows, OutputHead, Prefixes
from zoo.inference.heads.classification import ClassificationHead
from zoo.model import Examples

BINARY_CLASSES = ("no", "yes")


class BinaryHead(OutputHead):
    """The base class of heads that output the probability of the positive class `yes`."""

    @abstractmethod
    def predict_positive_proba(self, prefixes: Prefixes, output: Array) -> Array:
        """Return the calibrated probability of `yes`, of shape (n_rows,)."""

    def build_probability_table(self, prefixes: Prefixes, output: Array) -> pd.DataFrame:
        risk = self.predict_positive_proba(prefixes, output)
        return pd.DataFrame({"no": 1 - risk, "yes": risk})

    def get_column_types(self) -> dict[str, type]:
        return {"prediction": str, "probability": float, "risk": float}

    def build_columns(self, prefixes: Prefixes, output: Array) -> Columns:
        risk = self.predict_positive_proba(prefixes, output)
        prediction = np.where(risk > 0.5, "yes", "no").astype(object)
        return {"prediction": prediction, "probability": np.maximum(risk, 1 - risk), "risk": risk}


class OutcomeHead(BinaryHead, ClassificationHead):
    """Predicts whether a case will satisfy `rule`. A prefix that decides it has a risk of 0 or 1."""

    name: Literal["outcome"] = "outcome"
    #: The parameters of the `outcome` task.
    rule: dict[str, str]
    #: The default unit of the duration in `rule["outlasts"]`.
    unit: str

    @classmethod
    def from_labelled_rows(cls, rows: LabelledRows) -> tuple[Self, Examples]:
        target, values = cls.build_target(rows)
        if target.classes != BINARY_CLASSES:
            classes = format_list(map(repr, target.classes))
            raise UserError(f"The training classes of {rows.task} must be 'no' and 'yes', not {classes}.")
        return cls(target=target, rule=dict(rows.parameters), unit=rows.log_unit), rows.build_examples(values)

    @property
    def depends_on_as_of(self) -> bool:
        return "outlasts" in self.rule

    def predict_positive_proba(self, prefixes: Prefixes, output: Array) -> Array:
        events, risk = prefixes.events, self.calibrate_probabilities(output)[:, 1]
        is_decided, is_positive = (
            compute_cumsum(events, event_mask)[prefixes.rows] > 0
            for event_mask in find_deciding_events(events, self.rule, self.unit)
        )
        if self.depends_on_as_of:
            is_positive |= prefixes.age > parse_duration(self.rule["outlasts"], self.unit, "outlasts")
        return np.where(is_decided | is_positive, is_positive, risk)


def find_deciding_events(events: Events, rule: Mapping[str, str], unit: str) -> tuple[Array, Array]:
    """Return masks of the events that decide an `occurs` or `outlasts` rule, and of those that imply `yes`.

    They differ only with `within`, which the first occurrence must meet. An occurrence that starts its case
    meets it.
    """
    is_deciding = np.zeros(len(events), dtype=bool)
    if "occurs" in rule:
        is_deciding = events.named(*rule["occurs"].split("|"))
    elif "outlasts" in rule:
        age = events.time - events.time[events.first]
        is_deciding = age > parse_duration(rule["outlasts"], unit, "outlasts")
    if "within" not in rule:
        return is_deciding, is_deciding
    gaps = np.where(events.position > 0, np.diff(events.time, prepend=0), 0)
    is_first_occurrence = is_deciding & (compute_cumsum(events, is_deciding) == 1)
    return is_deciding, is_first_occurrence & (gaps <= parse_duration(rule["within"], unit, "within"))
