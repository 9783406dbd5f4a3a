"""Builds the table of test predictions, from which every score is computed."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from zoo.data.events import Array, Categories, Events
from zoo.inference.heads.base import Prefixes

#: The column `probability:NAME` has the predicted probability of class NAME.
CLASS_PREFIX = "probability:"


def list_class_columns(table: pd.DataFrame) -> list[str]:
    """List the columns of `table` that hold the probability of one class."""
    return [name for name in map(str, table) if name.startswith(CLASS_PREFIX)]


def add_class_columns(table: pd.DataFrame, probabilities: pd.DataFrame) -> pd.DataFrame:
    """Append `probabilities`, which has one column per class, to `table` in single precision."""
    return pd.concat([table, probabilities.astype(np.float32).add_prefix(CLASS_PREFIX)], axis="columns")


def drop_class_columns(table: pd.DataFrame) -> pd.DataFrame:
    """Return `table` without the columns of `list_class_columns`, which no metric reads."""
    return table.drop(columns=names) if (names := list_class_columns(table)) else table


def concat_fold_tables(tables: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """Concatenate the folds' prediction tables. A class that a fold's model lacks gets probability 0."""
    tables = list(tables)
    classes = sorted({name for table in tables for name in list_class_columns(table)})
    table = pd.concat(map(drop_class_columns, tables), ignore_index=True).astype({"sequence": "category"})
    probabilities = [table.reindex(columns=classes, fill_value=0).to_numpy(np.float32) for table in tables]
    return pd.concat([table, pd.DataFrame(np.vstack(probabilities), columns=classes)], axis="columns")


def build_key_columns(events: Events, rows: Array) -> dict[str, Any]:
    """Build the columns that identify `rows`: sequence id, prefix length and time of the last event."""
    return {
        "sequence": _to_categorical(Categories(events.sequence[rows], events.ids)),
        "position": events.position[rows] + 1,
        "time": events.time[rows].view("datetime64[us]"),
    }


def build_prediction_table(prefixes: Prefixes, metric_inputs: Mapping[str, Any]) -> pd.DataFrame:
    """Build a table with one row per prefix: the key columns, then `metric_inputs` from the output head.

    If any prefix is predicted later than its last event, the column `as_of` holds the prediction times.
    """
    columns = {
        name: _to_categorical(column) if isinstance(column, Categories) else column
        for name, column in metric_inputs.items()
    }
    if prefixes.idle_time.any():
        columns = {"as_of": prefixes.as_of.view("datetime64[us]")} | columns
    return pd.DataFrame(build_key_columns(prefixes.events, prefixes.rows) | columns)


def _to_categorical(column: Categories) -> pd.Categorical:
    return pd.Categorical.from_codes(column.codes, pd.Index(column.names, dtype="str"))


def to_metric_inputs(table: pd.DataFrame) -> dict[str, Array]:
    """Convert the numeric columns to arrays, and `sequence` and text `truth` and `prediction` to codes."""
    table = drop_class_columns(table)
    arrays = {name: table[name].to_numpy() for name in table if pd.api.types.is_numeric_dtype(table[name])}
    arrays["sequence"] = table["sequence"].astype("category").cat.codes.to_numpy(np.int64)
    if "truth" in table and "truth" not in arrays:
        y_true, y_pred = (table[name].astype("category").array for name in ("truth", "prediction"))
        classes = y_true.categories.union(y_pred.categories).sort_values()
        for name, column in (("truth", y_true), ("prediction", y_pred)):
            arrays[name] = column.set_categories(classes).codes.astype(np.int64)
    return arrays
