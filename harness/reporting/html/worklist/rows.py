"""Converts the table of `build_worklist` to the rows of the worklist component."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from harness.reporting.formatting import (
    format_days,
    format_percent,
    format_quantity,
    format_task_question,
    get_metric_unit,
)
from harness.scoring.metrics import strip_unit
from harness.store.worklist_records import Histories, ModelPredictions, Section, TextColumn, WorklistRows
from zoo.data.events import DAY, SECOND, UNITS, Array, Categories
from zoo.data.parsing.cells import to_categories
from zoo.data.scans import lag_values
from zoo.data.timezones import convert_to_local
from zoo.features.attributes import forward_fill_codes
from zoo.inference.durations import parse_duration
from zoo.inference.explain import format_reasons
from zoo.inference.heads.base import Prefixes
from zoo.inference.heads.binary import OutcomeHead
from zoo.inference.heads.exceedance import ExceedanceHead
from zoo.inference.heads.survival import SurvivalHead
from zoo.inference.open_cases import OpenCases
from zoo.inference.predictor import ModelMetadata, Predictor
from zoo.inference.worklist import PredictOptions

#: A case's history is limited to this many of its latest events.
MAX_HISTORY_LENGTH = 100
# Matches the notes of `OpenCases.label_unreliable_cases` that concern the idle time.
_LONG_IDLE_PATTERN = "long idle|stuck|may have ended"
_SHARED_COLUMNS = ("deadline", "risk", "reasons")


class _ModelOutput(NamedTuple):
    predictor: Predictor
    cases: OpenCases
    #: The model's columns of the worklist, indexed by case id.
    predictions: pd.DataFrame


def build_rows(
    table: pd.DataFrame,
    inputs: Sequence[tuple[Predictor, OpenCases]],
    options: PredictOptions,
    max_explained_rows: int | None = None,
    include_resources: bool = False,
) -> WorklistRows:
    """Sort the worklist into sections, and add each case's history, survival curve and reasons.

    Args:
        table: The result of `build_worklist` for `inputs` and `options`.
        inputs: Each predictor, and the cases that were read with its schema.
        options: The options of the worklist.
        max_explained_rows: The number of leading rows whose missing reasons are computed, or `None` if
            `table` was built with `explain`.
        include_resources: Whether the histories include each event's resource.
    """
    ids, attribute_names = pd.Index(table.iloc[:, 0]), table.attrs["shown"][1:]
    attributes = table[attribute_names].set_axis(ids)
    outputs = table.drop(columns=table.attrs["shown"]).set_axis(ids)
    models = [_ModelOutput(*pair, _select_predictions(outputs, *pair, len(inputs) > 1)) for pair in inputs]
    models.sort(
        key=lambda model: [name not in model.predictions for name in ("deadline", "risk", "expected")]
    )
    predictor, cases, predictions = models[0]

    sequences = pd.Index(cases.events.ids).get_indexer(ids)
    as_of = convert_to_local(cases.prefixes.as_of[sequences], cases.schema.timezone)
    sections, is_positive = _assign_sections(predictions, outputs["note"], as_of)
    # Within a section the order of `table` is kept, except that it may not be by this model's risk.
    risks = predictions["risk"].to_numpy(float).round(2) if "risk" in predictions else np.zeros(len(ids))
    order = np.lexsort([-risks, sections])
    outputs, attributes = outputs.iloc[order], attributes.iloc[order]
    unit = predictor.metadata.training_summary.unit
    return WorklistRows(
        noun="resource" if predictor.metadata.viewpoint == "resource" else "case",
        ids=outputs.index.tolist(),
        sections=sections[order].tolist(),
        is_positive=is_positive[order].tolist(),
        as_of=(as_of[order] // SECOND).tolist(),
        ages=_to_json_values((outputs[f"age_{unit}"] * (UNITS[unit] // SECOND)).round()),
        idle_times=_to_json_values((outputs[f"silence_{unit}"] * (UNITS[unit] // SECOND)).round()),
        activities=outputs["state"].tolist(),
        notes=outputs["note"].tolist(),
        models=[_build_predictions(model, order, max_explained_rows) for model in models],
        attributes=[_encode_column(name, _to_labels(attributes[name])) for name in attribute_names],
        histories=_build_histories(cases, sequences[order], options.show, include_resources),
        is_date_only=bool(cases.case_events.resolution),
        has_pauses=bool(options.pause_statuses),
    )


def get_max_age(metadata: ModelMetadata) -> int | None:
    """Return the parameter `outlasts` of an outcome task in microseconds, or `None` for any other task."""
    if isinstance(head := metadata.head, ExceedanceHead):
        return round(head.duration_threshold)
    if isinstance(head, OutcomeHead) and "outlasts" in head.rule:
        return round(parse_duration(head.rule["outlasts"], head.unit, "outlasts"))
    return None


def _select_predictions(
    outputs: pd.DataFrame, predictor: Predictor, cases: OpenCases, has_prefix: bool
) -> pd.DataFrame:
    """Select one model's columns of `outputs`, and name them as in `ModelPredictions.columns`."""
    metadata = predictor.metadata
    prefix = f"{metadata.task} " if has_prefix else ""
    names = {prefix + name: name for name in [*_SHARED_COLUMNS, *metadata.head.get_column_types()]}
    names |= {prefix + name: name.partition("_")[0] for name in metadata.date_columns}
    predictions = outputs.filter(items=list(names)).rename(columns=names)
    if (max_age := get_max_age(metadata)) is not None:
        due_times = convert_to_local(
            cases.prefixes.as_of - cases.prefixes.age + max_age, cases.schema.timezone
        )
        deadlines = pd.Series(due_times.view("datetime64[us]"), cases.events.ids)
        # As with `--deadline`, the due time of a case without its start is unknown until it has passed.
        is_unknown = cases.get_coverage(cases.events).lacks_start & (cases.prefixes.age <= max_age)
        predictions["deadline"] = deadlines.mask(is_unknown).reindex(predictions.index)
    return predictions


def _assign_sections(predictions: pd.DataFrame, notes: pd.Series, as_of: Array) -> tuple[Array, Array]:
    """Return each case's `Section`, and whether its deadline has passed or its outcome has occurred."""
    is_positive = lacks_deadline = np.zeros(len(notes), dtype=bool)
    if "deadline" in predictions:
        deadlines = predictions["deadline"].to_numpy("datetime64[us]")
        is_positive, lacks_deadline = deadlines < as_of.view("datetime64[us]"), np.isnat(deadlines)
    elif "risk" in predictions:
        is_positive = predictions["risk"].to_numpy(float) >= 1
    is_long_idle = notes.astype("str").str.contains(_LONG_IDLE_PATTERN).to_numpy(bool)
    choices = [Section.LONG_IDLE, Section.NO_DEADLINE, Section.POSITIVE]
    return np.select([is_long_idle, lacks_deadline, is_positive], choices, Section.PENDING), is_positive


def _build_predictions(model: _ModelOutput, order: Array, max_explained_rows: int | None) -> ModelPredictions:
    """Convert the rows `order` of one model's predictions, and add their reasons and survival curves."""
    predictor, cases, predictions = model.predictor, model.cases, model.predictions.iloc[order]
    metadata, head = predictor.metadata, predictor.metadata.head
    # With several models, a case can be open for one of them only.
    is_predicted = predictions["prediction"].notna()
    reasons, missing_ids = predictions.get("reasons", pd.Series("", predictions.index)).astype(object), []
    if max_explained_rows is not None:
        # An empty text is either no material reason, or a row that `build_worklist` did not explain.
        reasons = reasons.replace("", None)
        missing_ids = reasons.index[is_predicted & reasons.isna()].intersection(
            reasons.index[:max_explained_rows]
        )
    if len(missing_ids):
        prefixes = _select_prefixes(cases, missing_ids)
        risks = (
            predictions["risk"].loc[prefixes.events.ids].to_numpy(float) if "risk" in predictions else None
        )
        reasons.loc[prefixes.events.ids] = format_reasons(predictor.model, prefixes, head, risks)
    event = metadata.training_summary.target_event.replace("_", " ") or "end"
    if isinstance(head, SurvivalHead) and head.milestones:
        event = " or ".join(f"“{name}”" for name in head.milestones)
    result = ModelPredictions(
        question=format_task_question(metadata.task, metadata.training_summary.unit),
        date_title=f"Expected {event}",
        curve_title="Chance of still being open"
        if event == "end"
        else f"Chance of still waiting for {event}",
        columns={
            name: _to_json_values(column) for name, column in predictions.assign(reasons=reasons).items()
        },
        unit=head.target.unit,
        accuracy=_describe_accuracy(metadata),
    )
    if not isinstance(head, SurvivalHead) or not is_predicted.any():
        return result
    prefixes = _select_prefixes(cases, predictions.index[is_predicted])
    survival = pd.DataFrame(predictor.predict_output(prefixes), prefixes.events.ids)
    percentages = (100 * survival.reindex(predictions.index, fill_value=0).to_numpy()).round().astype(int)
    times = np.array(head.target.knots) * UNITS[head.target.unit] / SECOND
    return replace(result, curve_times=times.tolist(), curves=percentages.tolist())


def _select_prefixes(cases: OpenCases, ids: Collection[str]) -> Prefixes:
    return cases.select_prefixes(pd.Index(cases.events.ids).isin(ids))


def _describe_accuracy(metadata: ModelMetadata) -> str:
    """Format the holdout score that was stored with a champion, beside that of the baseline."""
    if (reference := metadata.reference_score) is None:
        return "This model was not benchmarked, so its error is unknown."

    def format_score(score: float) -> str:
        match strip_unit(reference.metric):
            case "mae":
                return f"was off by {format_quantity(score, get_metric_unit(reference.metric))} on average"
            case "accuracy":
                return f"was right {format_percent(score)} of the time"
        return f"scored {score:.3g} in {reference.metric}"

    comparison = "" if reference.baseline is None else f" The baseline {format_score(reference.baseline)}."
    if reference.horizon and strip_unit(reference.metric) == "mae":
        comparison += f" Times were counted up to {format_days(reference.horizon / DAY)}."
    return f"On data that it was not trained on, the model {format_score(reference.score)}.{comparison}"


def _build_histories(
    cases: OpenCases, sequences: Array, show: Sequence[str], include_resources: bool
) -> Histories:
    """Collect the latest events of `sequences`, which are indices into `cases.events.ids`, or -1."""
    events = cases.events
    full_lengths = np.where(sequences >= 0, events.lengths[sequences], 0)
    lengths = full_lengths.clip(max=MAX_HISTORY_LENGTH)
    rows = np.arange(lengths.sum()) + np.repeat(events.last_rows[sequences] + 1 - lengths.cumsum(), lengths)
    columns = {}
    if include_resources and "resource" in events.roles:
        columns[cases.schema.roles.get("resource", "resource")] = events.roles["resource"]
    for cells in (cases.get_cells(events, name) for name in show):
        labels = _to_labels(cells)
        codes = forward_fill_codes(events, labels)
        is_change = codes != lag_values(events, codes, 1, -1)
        columns.setdefault(str(cells.name), Categories(np.where(is_change, codes, -1), labels.names))
    named_columns = [("Activity", events.activity), *columns.items()]
    return Histories(
        lengths=lengths.tolist(),
        omitted_counts=(full_lengths - lengths).tolist(),
        times=(convert_to_local(events.time[rows], cases.schema.timezone) // SECOND).tolist(),
        columns=[_encode_column(name, column[rows]) for name, column in named_columns],
    )


def _to_labels(column: pd.Series) -> Categories:
    """Convert `column` to text, with the same labels as the groups of a forecast."""
    return to_categories(column.astype("str") if column.dtype.kind == "M" else column, strip_whitespace=True)


def _encode_column(name: str, column: Categories) -> TextColumn:
    """Convert `column` to its record, without the labels that only completed cases have."""
    used_codes, codes = np.unique(np.concatenate([column.codes, [-1]]), return_inverse=True)
    return TextColumn(name, column.names[used_codes[1:]].tolist(), (codes[:-1] - 1).tolist())


def _to_json_values(column: pd.Series) -> list[Any]:
    """Convert timestamps to seconds since 1970, round floats to 4 decimals, and replace NaN by `None`."""
    if column.dtype.kind == "M":
        column = column.dt.as_unit("s").astype(np.int64).astype("Int64").mask(column.isna())
    elif column.dtype.kind == "f":
        # Rounding must not produce 0 or 1, which are reserved for outcomes that are already known.
        column = column.round(4).mask(column.between(0, 1, "neither"), column.round(4).clip(1e-4, 1 - 1e-4))
    return column.astype(object).where(column.notna(), None).tolist()
