"""The values that typical cases have in each state, with which an explanation compares a case."""

import numpy as np
import pandas as pd

from zoo.data.events import SECOND, Array, Categories
from zoo.data.scans import lag_values
from zoo.features.interpretable import InterpretableFeature
from zoo.inference.heads.base import Prefixes, TypicalValues

#: The number of typical values of a feature in a state.
TYPICAL_VALUE_COUNT = 3
#: The keys of the features that are not attributes. An attribute's key is its name after `ATTRIBUTE_PREFIX`.
ACTIVITY_KEYS = ("activity", "activity 1 before", "activity 2 before")
GAP_KEY, AGE_KEY, IDLE_TIME_KEY, ATTRIBUTE_PREFIX = "the last wait", "age", "silence", "attribute "
# A rarer state is compared with all cases, which are stored under `_ANY_STATE`.
_MAX_STATES, _MIN_STATE_SIZE, _MAX_SAMPLE_SIZE, _ANY_STATE = 30, 10, 3000, ""


def compute_feature_values(prefixes: Prefixes) -> dict[str, Array]:
    """Compute each explained feature by key: strings or `None` for categories, and floats otherwise.

    Durations are in seconds, and a date is the seconds from the latest event until it. The value of `AGE_KEY`
    excludes the idle time.
    """
    events, rows, activity = prefixes.events, prefixes.rows, prefixes.events.activity
    columns: dict[str, Categories | Array] = {
        key: Categories(lag_values(events, activity.codes, lag, -1), activity.names)
        for lag, key in enumerate(ACTIVITY_KEYS)
    }
    columns[GAP_KEY] = InterpretableFeature("gap").compute_values(events)
    columns[AGE_KEY] = InterpretableFeature("elapsed").compute_values(events)
    for name in events.attributes:
        columns[ATTRIBUTE_PREFIX + name] = InterpretableFeature("category", name).compute_values(events)
    values = {
        key: column[rows].text() if isinstance(column, Categories) else column[rows]
        for key, column in columns.items()
    }
    return values | {IDLE_TIME_KEY: prefixes.idle_time / SECOND}


def fit_typical_values(prefixes: Prefixes) -> TypicalValues:
    """Select the typical values of each feature among `prefixes`, for every frequent current activity."""
    indices = np.sort(np.random.default_rng(0).permutation(len(prefixes.rows))[:_MAX_SAMPLE_SIZE])
    values = compute_feature_values(
        Prefixes(prefixes.events, prefixes.rows[indices], prefixes.idle_time[indices])
    )
    states = values[ACTIVITY_KEYS[0]]
    sizes = pd.Series(states).value_counts().head(_MAX_STATES)
    masks = {str(state): states == state for state in sizes.index[sizes >= _MIN_STATE_SIZE]}
    return {
        key: {_ANY_STATE: _select_typical_values(column)}
        | {state: _select_typical_values(column[mask]) for state, mask in masks.items() if key != "activity"}
        for key, column in values.items()
    }


def get_typical_values(values_by_state: dict[str, list], states: Array, dtype: np.dtype) -> Array:
    """Return the typical values for each of `states`, of shape (n_rows, TYPICAL_VALUE_COUNT)."""
    codes, names = pd.factorize(states, use_na_sentinel=False)
    return np.array([values_by_state.get(name, values_by_state[_ANY_STATE]) for name in names], dtype)[codes]


def _select_typical_values(values: Array) -> list[str | float | None]:
    """Return the median of numbers, repeated, or evenly spaced quantiles of categories by frequency."""
    if values.dtype.kind == "f":
        present = values[~np.isnan(values)]
        median = float(np.quantile(present, 0.5, method="lower")) if 2 * len(present) > len(values) else None
        return [median] * TYPICAL_VALUE_COUNT
    codes, names = pd.factorize(values)
    counts = np.bincount(codes + 1, minlength=1)
    order = np.argsort(-counts, kind="stable")
    levels = (np.arange(TYPICAL_VALUE_COUNT) + 0.5) / TYPICAL_VALUE_COUNT * len(values)
    return [[None, *names][index] for index in order[np.searchsorted(counts[order].cumsum(), levels)]]
