"""Extra features of the `rich` encoding: activity recency, loops and attribute changes."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from zoo.data import scans
from zoo.data.events import DAY, Array, Categories, Events
from zoo.data.scans import compute_cumsum, compute_seconds_since, find_latest_row, find_previous_occurrence
from zoo.features.attributes import AttributeFeatures, forward_fill_codes, forward_fill_numbers
from zoo.features.block import Feature, FeatureBlock, make_categorical
from zoo.features.sequence import MAX_TRACKED_ACTIVITIES
from zoo.features.vocabulary import FIRST_CODE, MISSING_CODE, build_vocabulary, encode_categories
from zoo.model import Training
from zoo.settings import Settings


@dataclass(frozen=True)
class HistoryFeatures(FeatureBlock):
    """The time since each activity, the successors of the current one, and the changes of attributes."""

    activities: list[str]
    #: Both lists contain only attributes that change within sequences.
    categorical_attributes: list[str]
    numeric_attributes: list[str]

    @classmethod
    def fit(cls, data: Training, settings: Settings) -> Self:
        events, rows, attributes = data.events, data.train_rows, AttributeFeatures.fit(data, settings)
        numeric_attributes = []
        for name in attributes.numeric_attributes:
            column = events.attributes[name]
            assert not isinstance(column, Categories)
            if column.dtype.kind == "f" and (np.abs(_compute_last_change(events, column)[rows]) > 0).any():
                numeric_attributes.append(name)
        return cls(build_vocabulary(events.activity, rows), attributes.dynamic_attributes, numeric_attributes)

    def compute_features(self, events: Events) -> Iterator[Feature]:
        yield from self._compute_activity_features(events)
        for name in self.categorical_attributes:
            column = events.attributes[name]
            assert isinstance(column, Categories)
            yield from _compute_category_features(events, name, forward_fill_codes(events, column))
        for name in self.numeric_attributes:
            column = events.attributes[name]
            assert not isinstance(column, Categories)
            yield Feature(f"change in {name}", _compute_last_change(events, column))

    def _compute_activity_features(self, events: Events) -> Iterator[Feature]:
        codes, present_names = encode_categories(events.activity, self.activities), set(events.activity.names)
        for code, name in enumerate(self.activities[:MAX_TRACKED_ACTIVITIES], FIRST_CODE):
            seconds = np.full(len(events), np.nan)
            if name in present_names:
                seconds = compute_seconds_since(events, find_latest_row(events, codes == code))
            yield Feature(f"seconds since {name}", seconds)
        yield make_categorical("first activity", codes[events.first], self.activities)
        rows = previous_rows = find_previous_occurrence(events, events.activity.codes)
        for label in ("last time", "the time before"):
            successors = np.where(rows >= 0, codes[rows + 1], MISSING_CODE)
            yield make_categorical(f"what followed this activity {label}", successors, self.activities)
            rows = np.where(rows >= 0, previous_rows[rows], -1)
        yield Feature("events since this activity", scans.count_events_since(events, previous_rows))
        yield Feature("distinct activities so far", compute_cumsum(events, previous_rows < 0))
        yield Feature("events at this very time", scans.compute_run_length(events, events.time))
        yield Feature("events on this day", scans.compute_run_length(events, events.time // DAY))


def _compute_category_features(events: Events, name: str, codes: Array) -> Iterator[Feature]:
    is_change = codes != scans.lag_values(events, codes, 1, -2)
    run_starts = np.maximum(find_latest_row(events, is_change), events.first)
    previous_rows = find_previous_occurrence(events, codes)
    yield Feature(f"changes of {name}", compute_cumsum(events, is_change))
    yield Feature(f"same {name} as at first", codes == codes[events.first])
    yield Feature(f"seconds with this {name}", compute_seconds_since(events, run_starts))
    yield Feature(f"seconds since this {name}", compute_seconds_since(events, previous_rows))


def _compute_last_change(events: Events, column: Array) -> Array:
    """Compute the difference between the last two non-missing values of `column` in each prefix."""
    differences = column - scans.lag_values(events, forward_fill_numbers(events, column), 1, np.nan)
    return scans.forward_fill(events, differences, ~np.isnan(column), np.nan)
