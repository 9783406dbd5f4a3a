"""Builds the worklist: one row of predictions for each open case, sorted by urgency."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from zoo.data.events import UNITS, Array
from zoo.data.parsing.cells import to_timestamps
from zoo.data.timezones import convert_to_local
from zoo.errors import UserError, format_list
from zoo.inference.deadline_risk import compute_case_deadlines, compute_deadline_risk
from zoo.inference.deadlines.columns import get_latest_values
from zoo.inference.deadlines.rules import DeadlineOptions
from zoo.inference.deadlines.timeline import Deadlines
from zoo.inference.explain import format_reasons
from zoo.inference.heads.base import NO_DISTRIBUTION_MESSAGE, Prefixes
from zoo.inference.heads.duration import DurationHead
from zoo.inference.open_cases import OpenCases
from zoo.inference.predictor import ModelMetadata, Predictor

#: Reasons cost far more than predictions, so by default only this many of the most urgent rows have them.
MAX_EXPLAINED_ROWS = 500


@dataclass(frozen=True)
class PredictOptions(DeadlineOptions):
    """The options of `harness.api.predict` that affect the rows."""

    show: Sequence[str] = ()
    explain: bool = False


@dataclass(frozen=True)
class _InputColumn:
    """The label of a column copied from the input, whose name may equal that of an output column."""

    name: str


def predict_cases(
    predictor: Predictor,
    cases: OpenCases,
    prefixes: Prefixes,
    deadlines: Deadlines | None,
    echoes_as_of: bool = False,
) -> dict[str, Array]:
    """Compute the output columns for `prefixes`, a subset of `cases`, with times in the log's zone.

    `echoes_as_of` adds the column `as_of` even if the model's output does not depend on the idle time.
    """
    output, timezone = predictor.predict_output(prefixes), cases.schema.timezone
    columns = predictor.build_columns(prefixes, output)
    if echoes_as_of and "as_of" not in columns:
        columns["as_of"] = prefixes.as_of.astype("datetime64[us]").astype("datetime64[s]")
    if deadlines:
        columns["deadline"] = deadlines.due_times.astype("datetime64[s]")
        columns["risk"] = compute_deadline_risk(predictor.metadata, prefixes, output, deadlines)
    if timezone and (time_names := [name for name, column in columns.items() if column.dtype.kind == "M"]):
        columns |= {name: convert_to_local(columns[name], timezone) for name in time_names}
        columns["timezone"] = np.full(len(prefixes.rows), timezone, dtype=object)
    return columns


def check_deadline_supported(models: Sequence[ModelMetadata], options: DeadlineOptions) -> None:
    """Raise `UserError` if `options` lacks a required deadline, or has one that no model supports."""
    options.check_deadline_present()
    if options.deadline and not any(model.supports_deadline for model in models):
        raise UserError(f"The model for {models[0].task} {NO_DISTRIBUTION_MESSAGE}")


def tabulate_open_cases(cases: OpenCases, build_table: Callable[[Prefixes], pd.DataFrame]) -> pd.DataFrame:
    """Apply `build_table` to the open cases. If there are none, return its columns with no rows."""
    table = build_table(_select_prefixes(cases))
    return table if cases.is_open.any() else table.head(0)


def compute_demand(predictor: Predictor, cases: OpenCases) -> pd.DataFrame:
    """Sum each class's probability over the open cases, as the columns `activity` and `expected`."""
    if isinstance((metadata := predictor.metadata).head, DurationHead):
        remedy = "Use forecast." if metadata.supports_deadline else "Omit --demand."
        raise UserError(
            f"--demand sums class probabilities, and the task {metadata.task} has no classes. {remedy}"
        )
    totals = predictor.build_probability_table(_select_prefixes(cases)).sum().sort_values(ascending=False)
    table = totals.rename_axis("activity").reset_index(name="expected")
    return table if cases.is_open.any() else table.head(0)


def build_worklist(inputs: Sequence[tuple[Predictor, OpenCases]], options: PredictOptions) -> pd.DataFrame:
    """Build the worklist from each predictor and the cases that were read with its schema.

    With several predictors, each one's columns are prefixed by its task. `attrs` holds the warnings
    (`notes`), the names of the input's columns (`shown`) the `unit` of time and the `timezone`.
    """
    models = [predictor.metadata for predictor, _ in inputs]
    _check_options(models, options)
    if len(zones := {cases.schema.timezone or "UTC" for _, cases in inputs}) > 1:
        raise UserError(
            f"The models have different time zones ({format_list(sorted(zones))}). Set --timezone."
        )
    # One model determines the row order: preferably one with a deadline risk, then a time-dependent one.
    primary_model = max(models, key=lambda model: (model.supports_deadline, model.head.depends_on_as_of))
    states, predictions, warnings = [], {}, []
    for predictor, cases in sorted(inputs, key=lambda pair: pair[0].metadata is not primary_model):
        task = predictor.metadata.task
        state, predictions[task], notes = _predict_open_cases(predictor, cases, options)
        states.append(state)
        warnings += [*cases.warnings, *notes, *_describe_overdue_cases(task, state, predictions[task])]

    state = pd.concat(states)
    state = state[~state.index.duplicated()]
    tables = [predictions[model.task] for model in models]
    if len(models) > 1:
        tables = [predictions[model.task].add_prefix(f"{model.task} ") for model in models]
    tables = [state, *tables] if primary_model.head.depends_on_as_of else [*tables, state]
    table = pd.concat(tables, axis="columns").reindex(state.index)
    if "timezone" in table:
        # As the last column, it does not move the others.
        table["timezone"] = table.pop("timezone")
    is_input_column = [isinstance(label, _InputColumn) for label in table.columns]
    table = _rename_input_columns(table, primary_model.id_column)
    input_columns, unit = table.columns[[True, *is_input_column]].tolist(), primary_model.head.target.unit
    table.attrs = {"shown": input_columns, "notes": list(dict.fromkeys(warnings)), "unit": unit}
    table.attrs["timezone"] = inputs[0][1].schema.timezone
    return table


def _check_options(models: Sequence[ModelMetadata], options: PredictOptions) -> None:
    remedy = "Run predict separately for each model."
    if len(set(tasks := [model.task for model in models])) < len(tasks):
        raise UserError(f"Two models have the same task ({format_list(tasks)}). {remedy}")
    if len(id_columns := {model.id_column for model in models}) > 1:
        raise UserError(f"The models have different id columns ({format_list(id_columns)}). {remedy}")
    check_deadline_supported(models, options)


def _select_prefixes(cases: OpenCases) -> Prefixes:
    """Return the open cases or, if there are none, the first case, which determines the output columns."""
    return cases.select_prefixes(cases.is_open if cases.is_open.any() else np.arange(len(cases.is_open)) == 0)


def _predict_open_cases(
    predictor: Predictor, cases: OpenCases, options: PredictOptions
) -> tuple[pd.DataFrame, pd.DataFrame, list[str]]:
    """Return the open cases' state and predictions, indexed by id in order of urgency, and notes."""
    metadata, prefixes = predictor.metadata, _select_prefixes(cases)
    events, unit, head = prefixes.events, metadata.training_summary.unit, metadata.head
    deadlines = compute_case_deadlines(metadata, cases, prefixes, options)
    predictions = predict_cases(predictor, cases, prefixes, deadlines)
    ids = pd.Index(predictions.pop(metadata.id_column), dtype="str")

    input_columns = [get_latest_values(events, cases.get_cells(events, name)) for name in options.show]
    input_columns = [_localize_column(column, events.timezone) for column in input_columns]
    state = {_InputColumn(str(column.name)): column.array for column in input_columns} | {
        "state": events.activity[prefixes.rows].text(),
        f"age_{unit}": prefixes.age / UNITS[unit],
        f"silence_{unit}": prefixes.idle_time / UNITS[unit],
        "note": cases.label_unreliable_cases(prefixes),
    }
    if deadlines and deadlines.is_on_hold.any():
        paused_notes = np.strings.rstrip(np.strings.add("clock paused; ", np.asarray(state["note"])), "; ")
        state["note"] = np.where(deadlines.is_on_hold, paused_notes, state["note"])
    if (lacks_start := cases.get_coverage(events).lacks_start).any():
        state[f"age_{unit}"] = np.where(lacks_start, np.nan, prefixes.age / UNITS[unit])
    order = events.order_of_appearance
    if head.depends_on_as_of:
        state["as_of"] = predictions.pop("as_of")
        order = _sort_by_urgency(predictions, prefixes, head.target.unit, lacks_start)
    if "timezone" in predictions:
        state["timezone"] = predictions.pop("timezone")
    if options.explain or head.depends_on_as_of:
        rows = np.sort(order if options.explain else order[:MAX_EXPLAINED_ROWS])
        predictions["reasons"] = np.full(len(ids), "", dtype=object)
        risks = predictions["risk"][rows] if "risk" in predictions else None
        predictions["reasons"][rows] = format_reasons(
            predictor.model, prefixes.isolate_prefixes(rows), head, risks
        )
    if metadata.date_columns:
        first_columns = [name for name in ("deadline", "risk", *metadata.date_columns) if name in predictions]
        predictions = {name: predictions[name] for name in first_columns} | predictions
    order = order[: cases.is_open.sum()]
    notes = deadlines.notes if deadlines else []
    return pd.DataFrame(state, ids).iloc[order], pd.DataFrame(predictions, ids).iloc[order], notes


def _localize_column(column: pd.Series, timezone: str | None) -> pd.Series:
    """Convert a `column` of zoned timestamps to naive local time, like the predicted dates."""
    if not timezone or not isinstance(column.dtype, pd.DatetimeTZDtype):
        return column
    return pd.Series(convert_to_local(to_timestamps(column), timezone), name=column.name)


def _sort_by_urgency(
    predictions: dict[str, Array], prefixes: Prefixes, unit: str, lacks_start: Array
) -> Array:
    """Return indices by descending risk, then ascending deadline, then descending total duration.

    A case whose risk is unknown because it `lacks_start` may be overdue, so it follows the overdue cases.
    """
    remaining_time = predictions["prediction"] * UNITS[unit] if "upper" in predictions else 0
    keys = [-(prefixes.age + remaining_time)]
    if "deadline" in predictions:
        keys.append(predictions["deadline"])
    if "risk" in predictions:
        keys.append(-np.where(lacks_start & np.isnan(predictions["risk"]), 1, predictions["risk"]).round(2))
    return np.lexsort(keys)


def _describe_overdue_cases(task: str, state: pd.DataFrame, predictions: pd.DataFrame) -> list[str]:
    """Format a warning that counts the overdue cases, which sort before those at risk but not yet due."""
    if "deadline" not in predictions or not (is_overdue := predictions["deadline"] < state["as_of"]).any():
        return []
    text = f"Open cases already past their deadline for {task}: {is_overdue.sum():,} of {len(predictions):,}."
    if len(risks := predictions["risk"][~is_overdue].dropna()):
        text += f" Expected to miss it too: about {risks.sum():,.0f} of the {len(risks):,} not yet due."
    return [text]


def _rename_input_columns(table: pd.DataFrame, id_column: str) -> pd.DataFrame:
    """Label the input's columns by name, adding ` (log)` where an output column has the same name."""
    output_names = {label for label in table.columns if isinstance(label, str)}

    def get_name(label: str | _InputColumn) -> str:
        if isinstance(label, str):
            return label
        return f"{label.name} (log)" if label.name in {*output_names, id_column} else label.name

    index_name = f"{id_column} (log)" if id_column in output_names else id_column
    return table.rename(columns=get_name).rename_axis(index_name).reset_index()
