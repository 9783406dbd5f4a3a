"""Export a problem's events and splits as Parquet files, for training with another tool."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from harness.exchange.workload import build_count_table
from harness.fitting.training_data import TaskFoldData
from harness.io.writer import OutputDirectory
from harness.problems.problem import Problem
from harness.problems.protocols.protocol import Split
from harness.scoring.predictions import build_key_columns
from zoo.data.events import UNITS, Array, Categories, Events
from zoo.data.viewpoints.object_states import rank_events
from zoo.inference.heads.base import GroundTruth
from zoo.models.refitting import compute_recency_factors, decay_weights, has_recency_weights


def list_split_files(problem: Problem) -> list[str]:
    """List the names of the files that `export_splits` writes."""
    return ["events.parquet", "splits.parquet", *(["objects.parquet"] if problem.events.all_objects else [])]


def export_splits(problem: Problem, output: OutputDirectory) -> list[Path]:
    """Write the sorted events, with only the columns that models may use, and every fold's labelled rows.

    For an object-centric log, also write the relations of all events to the objects of all types.

    Returns:
        The paths of the files of `list_split_files` in `output`.
    """
    build_split_table = build_count_table if problem.task.is_workload else _build_prefix_table
    events, names = problem.events, list_split_files(problem)
    tables = [_build_event_table(events), build_split_table(problem)]
    if events.all_objects:
        tables.append(_build_object_table(events.all_objects, hidden_columns=problem.label.hidden))
    for name, table in zip(names, tables, strict=True):
        with output.write(name) as path:
            table.to_parquet(path)
    return [output.path / name for name in names]


def _build_prefix_table(problem: Problem) -> pd.DataFrame:
    folds, parts = range(len(problem.splits)), ("train", "valid", "test")
    return pd.concat(
        [_build_split_table(problem, fold, part) for fold in folds for part in parts], ignore_index=True
    )


def _build_split_table(problem: Problem, fold: int, part: str) -> pd.DataFrame:
    """Build the keys, labels and weights of the `part` (`train`, `valid` or `test`) rows of one fold.

    If the split has a cutoff, labels are right-censored unless `ended` is true. Training and validation
    labels are then measured from their event, and test labels from the cutoff.
    """
    events, split = problem.events, problem.splits[fold]
    rows = np.flatnonzero(getattr(split, part))
    y_true: GroundTruth = problem.y_true[rows]
    if part == "test":
        _, y_true = split.get_test_samples(events, problem.y_true, problem.unit)
    label = problem.head_type.export_labels(events, y_true)
    columns: dict[str, Any] = {"fold": fold, "part": part}
    if split.as_of is None:
        columns["label"] = label
    else:
        unit, as_of = UNITS[problem.unit], np.datetime64(split.as_of, "us")
        follow_up = (split.horizon if part == "test" else split.as_of - events.time[rows]) / unit
        columns |= {"as_of": as_of, "label": np.minimum(label, follow_up), "ended": label < follow_up}
    columns |= {"weight": split.weights[rows], "refit_weight": _compute_refit_weights(problem, split)[rows]}
    return pd.DataFrame(build_key_columns(events, rows) | columns)


def _compute_refit_weights(problem: Problem, split: Split) -> Array:
    """Compute each event's sample weight in a refit. It is NaN outside the training and validation rows."""
    is_trained, weights = split.train | split.valid, np.full(len(problem.events), np.nan)
    weights[is_trained] = split.weights[is_trained]
    task_data = TaskFoldData.from_problem(problem, split)
    if has_recency_weights(problem.head_type.kind, task_data.use_recency_weights):
        factors = compute_recency_factors(problem.events.time[split.visible])[is_trained[split.visible]]
        weights[is_trained] = decay_weights(weights[is_trained], factors)
    return weights


def _build_event_table(events: Events) -> pd.DataFrame:
    columns = build_key_columns(events, events.row_indices) | {"activity": events.activity.text()}
    if events.all_objects:
        columns |= _build_event_id_columns(events.roles["event"], events.all_objects)
    return pd.DataFrame(columns | _build_attribute_columns(events))


def _build_object_table(objects: Events, hidden_columns: Collection[str]) -> pd.DataFrame:
    """Build one row per (event, object) pair, in chronological order, with the attributes as of the event."""
    columns = _build_event_id_columns(objects.roles["event"], objects)
    columns |= {"time": objects.time.view("datetime64[us]"), "activity": objects.activity.text()}
    columns |= {"object": objects.ids[objects.sequence], "type": objects.roles["type"].text()}
    table = pd.DataFrame(columns | _build_attribute_columns(objects, hidden_columns))
    return table.sort_values("event_rank", kind="stable", ignore_index=True)


def _build_event_id_columns(event_ids: Categories, objects: Events) -> dict[str, Any]:
    """Build each event's id and its rank in `objects`, which is -1 for an inserted creation event."""
    return {"event": event_ids.text(), "event_rank": np.append(rank_events(objects), -1)[event_ids.codes]}


def _build_attribute_columns(events: Events, hidden_columns: Collection[str] = ()) -> dict[str, Array]:
    return {
        f"attribute:{name}": column.text() if isinstance(column, Categories) else column
        for name, column in events.attributes.items()
        if name not in hidden_columns
    }
