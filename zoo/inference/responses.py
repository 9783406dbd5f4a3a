"""Builds the response to a scoring request."""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pyarrow
from pandas.api.extensions import ExtensionArray
from pandas.api.internals import create_dataframe_from_blocks

from zoo.data.events import Array
from zoo.data.layouts.base import pop_warnings
from zoo.data.parsing.column_names import rename_matching_columns
from zoo.data.row_numbers import get_row_numbers
from zoo.data.schema import Schema
from zoo.data.totals import drop_totals_rows
from zoo.errors import UserError, format_list
from zoo.inference.deadline_risk import compute_case_deadlines
from zoo.inference.deadlines.rules import DeadlineOptions
from zoo.inference.deadlines.timeline import Deadlines
from zoo.inference.explain import format_reasons
from zoo.inference.open_cases import LATEST, NOW, OpenCases, describe_model_age, find_open_cases
from zoo.inference.predictor import ModelMetadata, Predictor
from zoo.inference.worklist import check_deadline_supported, predict_cases

_STRING_DTYPE = pd.StringDtype("pyarrow", na_value=np.nan)


def predict_request(
    predictor: Predictor,
    table: pd.DataFrame,
    *,
    explain: bool = False,
    as_of: str = "",
    deadline: str = "",
    working_hours: str = "",
    holidays: str = "",
    pause_status: str = "",
) -> pd.DataFrame:
    """Return one row for each sequence of `table`, open or completed, in order of first appearance.

    `as_of` defaults to the current time if there is a `deadline`, and else to each sequence's latest event.
    `holidays` and `pause_status` are comma-separated lists. `holidays` is never a file.
    """
    metadata = predictor.select_input_metadata([deadline])
    options = DeadlineOptions(deadline, working_hours, split_list(holidays), split_list(pause_status))
    check_deadline_supported([metadata], options)
    metadata, cases, warnings = read_request(metadata, table, as_of or (NOW if deadline else LATEST))
    deadlines = compute_case_deadlines(metadata, cases, cases.prefixes, options, is_request=True)
    columns = predict_cases(predictor, cases, cases.prefixes, deadlines, echoes_as_of=bool(as_of))
    for name, value in metadata.get_constant_columns(deadline).items():
        columns[name] = np.full(len(cases.is_open), value, dtype=object)
    warnings += [*cases.skipped_row_warnings, *(deadlines.notes if deadlines else ())]
    warnings += describe_model_age(metadata, cases.prefixes)
    columns["warning"] = _build_warnings(metadata, cases, deadlines, warnings)
    if explain:
        columns["reasons"] = format_reasons(
            predictor.model, cases.prefixes, metadata.head, columns.get("risk")
        )
    return build_response_table(columns, cases.prefixes.events.order_of_appearance)


def read_request(
    metadata: ModelMetadata, table: pd.DataFrame, as_of: str
) -> tuple[ModelMetadata, OpenCases, list[str]]:
    """Parse a request's `table`. Return `metadata` with its time zone, its cases at `as_of` and warnings."""
    table, warnings = drop_totals_rows(table)
    if (schema := metadata.schema.resolve_timezone(table)) is not metadata.schema:
        metadata = replace(metadata, schema=schema)
    table = schema.convert_table(table)
    warnings += pop_warnings(table)
    cases = find_open_cases(metadata, rename_matching_columns(table, schema.columns), as_of)
    if cases.skipped_row_warnings:
        _check_case_ids(schema, cases.table)
    return metadata, cases, warnings


def split_list(text: str) -> list[str]:
    """Split `text` at each comma that no backslash precedes."""
    return [item.replace("\\,", ",") for item in re.split(r"(?<!\\),", text) if item.strip()]


def _check_case_ids(schema: Schema, table: pd.DataFrame) -> None:
    """Reject rows without a case id. Unlike the CLI, a response has no row for such a warning."""
    if len(rows := get_row_numbers(table, schema.read_categories(table, schema.case).codes < 0)):
        raise UserError(
            f"The case column {schema.case!r} has a missing-value marker such as NULL in data row "
            f"{format_list(rows, 5)}. Send a case id in every row."
        )


def _build_warnings(
    metadata: ModelMetadata, cases: OpenCases, deadlines: Deadlines | None, request_warnings: list[str]
) -> Array:
    """Return each sequence's `warning`: its own warnings, and the `request_warnings` that apply to all."""
    assert cases.prefixes.is_completed is not None
    is_completed = cases.prefixes.is_completed
    texts = np.where(is_completed, "This case has ended.", "").astype(object)
    parts = [_describe_missing_columns(metadata, cases), " ".join(request_warnings)]
    if (lacks_start := cases.get_coverage(cases.prefixes.events).lacks_start).any():
        parts.append(np.where(lacks_start, "The request lacks this case's start, so its age is unknown.", ""))
    if deadlines:
        text = "The clock is paused: deadline is the due time if it resumes at as_of."
        parts.append(np.where(deadlines.is_on_hold & ~is_completed, text, ""))
    for part in parts:
        texts = np.where((texts != "") & (part != ""), texts + " ", texts) + part
    return texts


def _describe_missing_columns(metadata: ModelMetadata, cases: OpenCases) -> Array | str:
    """Name for each sequence the absent columns that training cases had filled after the same activity."""
    schema, profiles = metadata.schema, metadata.column_profiles
    names = [name for name in schema.attributes if schema.non_null_fractions.get(name, 1) > 0]
    names = list(dict.fromkeys([*names, *filter(None, [schema.created_at])]))
    if not (names := [name for name in names if name not in cases.table]):
        return ""
    activities, texts = cases.prefixes.events.activity[cases.prefixes.rows], []
    for activity in activities.names:
        expected = [
            name for name in names if name not in profiles or profiles[name].fill_rates.get(activity, 1)
        ]
        quoted_names = format_list(map(repr, expected), 10)
        texts.append(
            f"The request lacks {quoted_names}, which the model was trained with." if expected else ""
        )
    return np.array(texts, dtype=object)[activities.codes]


def build_response_table(columns: Mapping[str, Array], order: Array) -> pd.DataFrame:
    """Build a JSON-serialisable DataFrame from the rows `order` of `columns`.

    The blocks are built directly: for one case, `pd.DataFrame(columns)` is slower than the model, and it
    converts `None` in a string column to NaN.
    """
    arrays = [_to_block(_to_json_values(column[order])) for column in columns.values()]
    blocks = [(array, np.array([index])) for index, array in enumerate(arrays)]
    column_index = _get_column_index(tuple(columns)).view()
    return create_dataframe_from_blocks(blocks, pd.RangeIndex(len(order)), column_index)


@cache
def _get_column_index(names: tuple[str, ...]) -> pd.Index:
    return pd.Index(names)


def _to_block(column: Array) -> Array | ExtensionArray:
    if column.dtype.kind in "OU" and pd.api.types.infer_dtype(column, skipna=False) == "string":
        return pd.arrays.ArrowStringArray(pyarrow.array(column, pyarrow.large_string()), dtype=_STRING_DTYPE)
    return column[np.newaxis]


def _to_json_values(column: Array) -> Array:
    """Convert timestamps to ISO strings, and NaT and NaN to `None`."""
    if column.dtype.kind == "M":
        return np.where(np.isnat(column), None, np.datetime_as_string(column).astype(object))
    if column.dtype.kind == "f" and np.isnan(column).any():
        return np.where(np.isnan(column), None, column)
    return column
