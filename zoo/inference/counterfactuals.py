"""Builds copies of prefixes in which one feature has another value, and the prediction time is unchanged."""

from dataclasses import replace

import numpy as np
import pandas as pd

from zoo.data.events import SECOND, Array, Categories, Events
from zoo.features.attributes import forward_fill_codes, forward_fill_numbers
from zoo.inference.heads.base import Prefixes
from zoo.inference.typical_values import ACTIVITY_KEYS, AGE_KEY, ATTRIBUTE_PREFIX, GAP_KEY, IDLE_TIME_KEY


def build_counterfactuals(prefixes: Prefixes, sequences: Array, key: str, values: Array) -> Prefixes:
    """Copy each of `sequences`, which may repeat, with the feature `key` set to its entry of `values`.

    `prefixes` are the last rows of their events, and `values` are as in `compute_feature_values`.
    """
    events, idle_time = prefixes.events.repeat_sequences(sequences), prefixes.idle_time[sequences]
    if key in ACTIVITY_KEYS:
        events = _replace_activity(events, ACTIVITY_KEYS.index(key), values)
    elif key == IDLE_TIME_KEY:
        shift = idle_time - _to_microseconds(values)
        events, idle_time = replace(events, time=events.time + shift[events.sequence]), idle_time - shift
    elif key in (GAP_KEY, AGE_KEY):
        events = _replace_history_times(events, key, _to_microseconds(values))
    else:
        events = _replace_attribute(events, key.removeprefix(ATTRIBUTE_PREFIX), values)
    return Prefixes(events, events.last_rows, idle_time)


def _to_microseconds(seconds: Array) -> Array:
    return (np.nan_to_num(seconds) * SECOND).round().astype(np.int64)


def _replace_categories(column: Categories, rows: Array, values: Array) -> Categories:
    value_codes, names = pd.factorize(values)
    codes = column.codes.copy()
    codes[rows] = np.where(value_codes < 0, -1, len(column.names) + value_codes)
    return Categories.of(codes, [*column.names, *names])


def _replace_activity(events: Events, lag: int, values: Array) -> Events:
    """Set the activity `lag` events before the last. Its `step` and `spoken` roles get the same name."""
    rows = events.last_rows - lag
    roles = {
        role: _replace_categories(column, rows, values) if role in ("step", "spoken") else column
        for role, column in events.roles.items()
    }
    return replace(events, activity=_replace_categories(events.activity, rows, values), roles=roles)


def _replace_history_times(events: Events, key: str, durations: Array) -> Events:
    """Move the events before the last, so that the last gap or the whole history takes `durations`."""
    end_times = events.time[events.last_rows][events.sequence]
    distances, durations = end_times - events.time, durations[events.sequence]
    if key == AGE_KEY:
        distances = (distances * (durations / distances[events.first].clip(1))).astype(np.int64)
    else:
        last_rows = events.last_rows[events.sequence]
        distances = np.where(
            events.row_indices < last_rows, distances - distances[last_rows - 1] + durations, 0
        )
    return replace(events, time=end_times - distances)


def _replace_attribute(events: Events, name: str, values: Array) -> Events:
    """Set the attribute in the rows that have its current value, which keeps the history of its changes."""
    column, last_rows = events.attributes[name], events.last_rows[events.sequence]
    if isinstance(column, Categories):
        codes = forward_fill_codes(events, column)
        rows = np.flatnonzero(column.codes == codes[last_rows])
        column = _replace_categories(column, rows, values[events.sequence[rows]])
    else:
        current_values = forward_fill_numbers(events, column)[events.last_rows]
        if column.dtype.kind == "M":
            current_values, values = (
                _convert_to_dates(events, current_values),
                _convert_to_dates(events, values),
            )
        current_values, values = current_values[events.sequence], values[events.sequence]
        column = np.where((column == current_values) | np.isnan(current_values), values, column)
    return replace(events, attributes={**events.attributes, name: column})


def _convert_to_dates(events: Events, seconds: Array) -> Array:
    """Convert `seconds` after each sequence's last event to timestamps, and NaN to NaT."""
    dates = (events.time[events.last_rows] + _to_microseconds(seconds)).view("datetime64[us]")
    return np.where(np.isnan(seconds), np.datetime64("NaT", "us"), dates)
