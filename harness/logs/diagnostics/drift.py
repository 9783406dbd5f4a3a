"""Detects drift between the training log and an inference log."""

import shlex
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from zoo.data.events import Array, Events
from zoo.data.schema import Schema
from zoo.errors import format_list
from zoo.inference.column_profiles import ColumnProfile, has_value

# A column is reported if its fill rate in the open cases is this far below its fill rate in training.
_MAX_FILL_RATE_DROP = 0.3
# The drop must also exceed this many standard errors, to allow for sampling noise with few open cases.
_MIN_Z_SCORE = 2


def compute_fill_rates(events: Events) -> dict[str, float]:
    """Compute for each attribute the fraction of proper prefixes that contain a non-missing value."""
    fill_rates = {}
    for name, column in events.attributes.items():
        rows = np.flatnonzero(has_value(column))
        first_rows = rows[np.diff(events.sequence[rows], prepend=-1) != 0]
        filled_count = (events.last_rows[events.sequence[first_rows]] - first_rows).sum()
        fill_rates[name] = round(float(filled_count / max(len(events) - len(events.ids), 1)), 2)
    return fill_rates


def detect_drift(
    schema: Schema,
    activities: Sequence[str],
    table: pd.DataFrame,
    events: Events,
    is_open: Array,
    profiles: Mapping[str, ColumnProfile],
) -> Iterator[str]:
    """Yield warnings about missing columns, unseen activities and columns whose fill rate has dropped.

    Args:
        schema: The schema of the training log.
        activities: The activities of the training log.
        table: The raw inference log.
        events: `table` as read with `schema`.
        is_open: Mask of the open cases of `events`, shape (n_cases,).
        profiles: The profiles of the training attributes.
    """
    if missing := [name for name in schema.attributes if name not in table]:
        yield f"Drift: this log lacks columns that training had: {format_list(map(repr, missing))}."
    if unseen := sorted(set(events.activity.names) - set(activities)):
        event_count, names = events.activity.equals(*unseen).sum(), format_list(map(repr, unseen), 10)
        yield f"Drift: {event_count:,} events have an activity that training lacked: {names}."
    for name, (actual, expected) in find_blank_columns(schema, table, events, is_open, profiles).items():
        yield (
            f"Do not rely on these predictions: column {name!r} is blank for {actual:.0%} of the open cases, "
            f"against {expected:.0%} at the same steps in training. If it is backfilled, retrain with "
            f"--ignore {shlex.quote(name)}."
        )


def find_blank_columns(
    schema: Schema, table: pd.DataFrame, events: Events, is_open: Array, profiles: Mapping[str, ColumnProfile]
) -> dict[str, tuple[float, float]]:
    """Find the columns that open cases lack significantly more often than training cases at the same step.

    Returns:
        For each such column, its missing fraction in the open cases, and the one expected from training.
    """
    missing_fractions, activities = {}, events.activity[events.last_rows[is_open]]
    for name, overall_rate in schema.non_null_fractions.items():
        if name in table and name in events.attributes and is_open.any():
            is_filled = np.bincount(events.sequence, has_value(events.attributes[name]))[is_open] > 0
            rates = profiles.get(name, ColumnProfile(None, {})).predict_fill_rates(activities, overall_rate)
            standard_error = np.sqrt((rates * (1 - rates)).sum()) / len(rates)
            if rates.mean() - is_filled.mean() > max(_MAX_FILL_RATE_DROP, _MIN_Z_SCORE * standard_error):
                missing_fractions[name] = float(1 - is_filled.mean()), float(1 - rates.mean())
    return missing_fractions
