"""Interpretable features for SNAP stories and explanations, as values and as display strings."""

import re
from dataclasses import dataclass

import numpy as np

from zoo.data.events import Array, Categories, Events
from zoo.data.scans import compute_seconds_since, find_previous_row
from zoo.features.attributes import forward_fill_codes, forward_fill_numbers
from zoo.features.text import is_free_text

ACTIVITY_FIELD, HISTORY_FIELD = "activity", "history"
UNKNOWN_LABEL = "unknown"
_SECONDS_PER_UNIT = {
    "year": 31_557_600, "month": 2_629_800, "week": 604_800, "day": 86_400, "hour": 3600, "minute": 60,
    "second": 1,
}  # fmt: skip
# The kinds of feature that need no attribute, by template field.
_BUILT_IN_KINDS = {"turn": "turn", "time_since_start": "elapsed", "time_since_last_event": "gap"}


@dataclass(frozen=True)
class InterpretableFeature:
    """A feature that can be displayed as text."""

    #: `turn` (the prefix length), `elapsed` (seconds since the first event), `gap` (seconds since the
    #: previous event), or the type of the attribute `column`: `text`, `category`, `number` or `date`.
    kind: str
    column: str = ""

    def compute_values(self, events: Events) -> Categories | Array:
        """Compute the value for each row. A date is given as the seconds until it."""
        if self.kind == "turn":
            return events.position + 1.0
        if self.kind in ("elapsed", "gap"):
            rows = events.first if self.kind == "elapsed" else find_previous_row(events)
            return compute_seconds_since(events, rows)
        column = events.attributes[self.column]
        if not isinstance(column, Categories):
            return forward_fill_numbers(events, column)
        # Free text, such as an utterance, applies only to its own event and is not forward-filled.
        return column if self.kind == "text" else Categories(forward_fill_codes(events, column), column.names)

    def compute_labels(self, events: Events) -> Array:
        """Compute the display string for each row."""
        values = self.compute_values(events)
        if isinstance(values, Categories):
            missing_label = "nothing" if self.kind == "text" else UNKNOWN_LABEL
            return np.append(values.names, np.array([missing_label]))[values.codes]
        return self.format_values(values)

    def format_values(self, values: Array, missing_label: str = UNKNOWN_LABEL) -> Array:
        """Format the numeric `values` as display strings, with `missing_label` for NaN."""
        unique_values, codes = np.unique(values, return_inverse=True)
        labels = [missing_label if np.isnan(value) else self._format_value(value) for value in unique_values]
        return np.array(labels, dtype=object)[codes]

    def _format_value(self, value: float) -> str:
        if self.kind in ("turn", "number"):
            return f"{value:.0f}" if abs(value) >= 100 else f"{value:.3g}"
        if self.kind == "date" and value:
            duration = format_coarse_duration(abs(value))
            return f"in {duration}" if value > 0 else f"{duration} ago"
        return format_coarse_duration(value)


def format_coarse_duration(seconds: float) -> str:
    """Format `seconds` as a whole number of its largest unit, such as `3 days`."""
    for unit, unit_seconds in _SECONDS_PER_UNIT.items():
        if count := int(seconds // unit_seconds):
            return f"{count} {unit}s" if count > 1 else f"1 {unit}"
    return "no time"


def humanize_name(name: str) -> str:
    """Split an identifier at case changes and punctuation: `W_CheckOffer+start` to `W Check Offer start`."""
    return " ".join(re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name).split()) or name


def list_interpretable_features(events: Events, rows: Array) -> dict[str, InterpretableFeature]:
    """Return the features of `events` by template field name. Free text is detected on `rows`."""
    features = {field: InterpretableFeature(kind) for field, kind in _BUILT_IN_KINDS.items()}
    for name, column in events.attributes.items():
        if isinstance(column, Categories):
            kind = "text" if is_free_text(column, rows) else "category"
        else:
            kind = "date" if column.dtype.kind == "M" else "number"
        field = re.sub(r"\W+", "_", humanize_name(name).lower())
        while field in (*features, ACTIVITY_FIELD, HISTORY_FIELD):
            field += "_value"
        features[field] = InterpretableFeature(kind, name)
    return features
