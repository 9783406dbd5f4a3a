"""Features of event and case attributes, which are forward-filled within each sequence."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from zoo.data import scans
from zoo.data.events import SECOND, Array, Categories, Events
from zoo.features.block import Feature, FeatureBlock, make_categorical
from zoo.features.vocabulary import MISSING_CODE, build_vocabulary, encode_categories
from zoo.model import Training
from zoo.settings import Settings

# Rarer categories get `UNKNOWN_CODE`, so that this code also has training examples.
MIN_SEQUENCES_PER_CATEGORY = 5
MAX_CATEGORIES = 250


@dataclass(frozen=True)
class AttributeFeatures(FeatureBlock):
    """The latest value of each informative attribute, and the history of dynamic categorical ones."""

    vocabularies: dict[str, list[str]]
    #: The categorical attributes that change within sequences, such as the assignee.
    dynamic_attributes: list[str]
    #: The numeric and date attributes that are not constant.
    numeric_attributes: list[str]

    @classmethod
    def fit(cls, data: Training, settings: Settings) -> Self:
        events, rows = data.events, data.train_rows
        vocabularies, dynamic_attributes, numeric_attributes = {}, [], []
        selected_columns = [events.activity.codes[rows]]
        for name, column in events.attributes.items():
            if not isinstance(column, Categories):
                if len(np.unique(column[rows])) > 1:
                    numeric_attributes.append(name)
            elif is_informative(column.codes[rows], selected_columns):
                selected_columns.append(column.codes[rows])
                first_rows = rows[scans.find_previous_occurrence(events, column.codes)[rows] < 0]
                vocabulary = build_vocabulary(column, first_rows, MIN_SEQUENCES_PER_CATEGORY, MAX_CATEGORIES)
                vocabularies[name] = vocabulary
                run_lengths = scans.compute_run_length(events, forward_fill_codes(events, column))
                if (run_lengths[rows] <= events.position[rows]).any():
                    dynamic_attributes.append(name)
        return cls(vocabularies, dynamic_attributes, numeric_attributes)

    def compute_features(self, events: Events) -> Iterator[Feature]:
        for name, vocabulary in self.vocabularies.items():
            column = events.attributes[name]
            assert isinstance(column, Categories)
            raw_codes = forward_fill_codes(events, column)
            codes = encode_categories(Categories(raw_codes, column.names), vocabulary)
            yield make_categorical(name, codes, vocabulary)
            if name in self.dynamic_attributes:
                previous_rows = scans.find_previous_occurrence(events, raw_codes)
                lagged_codes = scans.lag_values(events, codes, 1, MISSING_CODE)
                yield make_categorical(f"{name} 1 before", lagged_codes, vocabulary)
                yield Feature(
                    f"events in a row with this {name}", scans.compute_run_length(events, raw_codes)
                )
                yield Feature(f"distinct {name} so far", scans.compute_cumsum(events, previous_rows < 0))
                yield Feature(f"events since this {name}", scans.count_events_since(events, previous_rows))
        for name in self.numeric_attributes:
            column = events.attributes[name]
            assert not isinstance(column, Categories)
            feature_name = f"seconds until {name}" if column.dtype.kind == "M" else name
            yield Feature(feature_name, forward_fill_numbers(events, column))


def forward_fill_codes(events: Events, column: Categories) -> Array:
    """Return the code of the last non-missing value of `column` in each prefix, or -1."""
    return scans.forward_fill(events, column.codes, column.codes >= 0, -1)


def forward_fill_numbers(events: Events, column: Array) -> Array:
    """Return the last non-missing value of `column` in each prefix, or NaN.

    A date is converted to the seconds from the row's timestamp until that date.
    """
    if column.dtype.kind != "M":
        return scans.forward_fill(events, column, ~np.isnan(column), np.nan)
    dates = scans.forward_fill(events, column.view(np.int64), ~np.isnat(column), np.nan)
    return (dates - events.time) / SECOND


def is_informative(codes: Array, selected_columns: list[Array]) -> bool:
    """Return whether the categorical column `codes` adds information to `selected_columns`.

    It does not if the activity, `selected_columns[0]`, determines it, or if it maps one-to-one to another
    selected column.
    """
    return not _is_function_of(codes, selected_columns[0]) and not any(
        _is_function_of(codes, column) and _is_function_of(column, codes) for column in selected_columns[1:]
    )


def _is_function_of(values: Array, keys: Array) -> bool:
    value_by_key = np.zeros(keys.max() + 2, dtype=values.dtype)
    value_by_key[keys] = values
    return bool((value_by_key[keys] == values).all())
