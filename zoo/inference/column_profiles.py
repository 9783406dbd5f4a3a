"""Summaries of the training log's attributes, against which a model's input and options are checked."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from zoo.data.events import Array, Categories, Column, Events
from zoo.data.parsing.cells import to_categories
from zoo.data.scans import find_latest_row

# An attribute with more distinct values is not a class such as a priority, and may identify people.
_MAX_VALUE_COUNT = 30


@dataclass(frozen=True)
class ColumnProfile:
    """The values and fill rates of one attribute in the training log."""

    #: The distinct values, or `None` for a date or an attribute with many.
    values: list[str] | None
    #: For each activity, the fraction of the prefixes that end with it in which the attribute has a value.
    fill_rates: dict[str, float]

    def predict_fill_rates(self, activities: Categories, default: float) -> Array:
        """Return the fill rate after each of `activities`, or `default` for one that training lacked."""
        return np.array([self.fill_rates.get(name, default) for name in activities.names])[activities.codes]


def build_column_profiles(events: Events) -> dict[str, ColumnProfile]:
    """Profile each attribute of the training log `events`."""
    codes, names = events.activity.codes, events.activity.names
    counts, profiles = np.bincount(codes, minlength=len(names)), {}
    for name, column in events.attributes.items():
        filled_counts = np.bincount(codes, find_latest_row(events, has_value(column)) >= 0, len(names))
        rates = (filled_counts[counts > 0] / counts[counts > 0]).round(2).tolist()
        profiles[name] = ColumnProfile(_list_values(column), dict(zip(names[counts > 0], rates, strict=True)))
    return profiles


def has_value(column: Column) -> Array:
    """Return a mask of the rows in which `column` is not missing."""
    return column.codes >= 0 if isinstance(column, Categories) else ~np.isnan(column)


def _list_values(column: Column) -> list[str] | None:
    if isinstance(column, Categories):
        return column.names.tolist() if len(column.names) <= _MAX_VALUE_COUNT else None
    if column.dtype.kind == "M" or len(values := pd.unique(column[~np.isnan(column)])) > _MAX_VALUE_COUNT:
        return None
    return to_categories(pd.Series(values)).names.tolist()
