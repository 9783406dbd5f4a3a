"""Construction of a table's `Schema`: column roles, attribute types, value formats and row order."""

from dataclasses import replace

import numpy as np
import pandas as pd

from harness.logs.diagnostics.record import ReadDiagnostics
from harness.logs.read_options import Reading
from harness.logs.schema_inference import time_columns
from harness.logs.schema_inference.attribute_types import infer_attribute_types
from harness.logs.schema_inference.column_names import OPTIONAL_ROLES, find_optional_column
from harness.logs.schema_inference.date_formats import infer_timestamp_format
from harness.logs.schema_inference.lifecycles import infer_lifecycle_column, list_transitions
from harness.logs.schema_inference.placeholders import find_placeholder_dates
from harness.logs.schema_inference.roles import find_required_columns, is_case_attribute
from zoo.data.cancellations import find_cancellation_columns
from zoo.data.parsing.cells import is_text_column, to_categories
from zoo.data.parsing.column_names import is_same_column_name, strip_duplicate_suffix
from zoo.data.rows import is_placeholder_date, is_reverse_chronological
from zoo.data.schema import Schema
from zoo.errors import UserError, format_list, make_unknown_name_error


def infer_core_schema(table: pd.DataFrame, options: Reading, diagnostics: ReadDiagnostics) -> Schema:
    """Infer a schema with only the case, activity and timestamp columns, and the timestamp format."""
    date_column, time_column = time_columns.split_timestamp_option(options.timestamp, list(table.columns))
    options = replace(options, timestamp=date_column)
    case, activity, timestamp = find_required_columns(table, options, diagnostics)
    formats = {timestamp: infer_timestamp_format(table[timestamp], options.date_format)}
    time_of_day_columns = {timestamp: time_column} if time_column else {}
    return Schema(case, activity, timestamp, formats=formats, time_of_day_columns=time_of_day_columns)


def infer_full_schema(
    table: pd.DataFrame, schema: Schema, options: Reading, diagnostics: ReadDiagnostics
) -> Schema:
    """Extend the core `schema` with the optional roles, the attribute types and the row order."""
    columns = [column for column in table.columns if column not in schema.required_columns]
    ignored_columns = [column for column in columns if _is_ignored(column, options)]
    usable_columns = [column for column in columns if column not in ignored_columns]
    schema = _infer_optional_roles(table, schema, options, usable_columns, diagnostics)
    order_candidates = list(table.columns) if options.sort_by else usable_columns
    order_column = time_columns.find_order_column(table, options.sort_by, order_candidates)

    # Ignored string columns skip type inference, so that their invalid values cannot raise an error.
    text_columns = [
        *schema.roles.values(),
        *(name for name in ignored_columns if is_text_column(table[name])),
    ]
    typed_columns = [column for column in columns if column not in (*text_columns, order_column)]
    timestamp_format = schema.formats[schema.timestamp]
    types, formats = infer_attribute_types(table, typed_columns, timestamp_format, diagnostics)
    date_columns = [column for column in typed_columns if types[column] == "date"]
    time_candidates = [name for name in typed_columns if name in usable_columns and name not in date_columns]
    time_pairs = _pair_time_of_day_columns(table, schema, date_columns, time_candidates)

    # If the lifecycle is appended to the activity, the original activity becomes an attribute, which tells
    # a model which transitions belong together.
    attributes = [schema.activity, *columns] if "lifecycle" in schema.roles else columns
    reserved = {order_column, schema.roles.get("event"), schema.roles.get("type"), *time_pairs.values()}
    schema = replace(
        schema,
        attributes={column: types.get(column, "category") for column in attributes if column not in reserved},
        formats=schema.formats | formats,
        time_of_day_columns=time_pairs,
        start=time_columns.find_start_column(table, schema.case, date_columns),
        order=order_column,
    )
    schema = _infer_row_order(table, schema, options.sort_by == "none", diagnostics)
    return _infer_cancellation_columns(table, schema, usable_columns, diagnostics)


def _infer_cancellation_columns(
    table: pd.DataFrame, schema: Schema, columns: list[str], diagnostics: ReadDiagnostics
) -> Schema:
    """Add the columns that record cancellations to `schema`, and mark the case-level ones as leaky."""
    engine_columns = find_cancellation_columns(table, columns, bool(schema.start))
    for column in engine_columns:
        if is_case_attribute(table, schema.case, column) and table[column].nunique(dropna=False) > 1:
            diagnostics.leaky_columns[column] = "it holds the state of the process instance at the export"
    lifecycle_columns = [schema.roles["lifecycle"]] if "lifecycle" in schema.roles else []
    return replace(schema, cancellation_columns=[*engine_columns, *lifecycle_columns])


def _is_ignored(column: str, options: Reading) -> bool:
    """Return whether `options.ignore` names `column`, with or without its duplicate suffix."""
    aliases = column, strip_duplicate_suffix(column)
    return any(is_same_column_name(alias, name) for name in options.ignore for alias in aliases)


def _infer_optional_roles(
    table: pd.DataFrame,
    schema: Schema,
    options: Reading,
    attribute_columns: list[str],
    diagnostics: ReadDiagnostics,
) -> Schema:
    """Add the optional role columns, the lifecycle transitions and the object types to `schema`."""
    columns = [column for column in table.columns if column not in schema.required_columns]
    roles, transitions = {}, []
    for role in OPTIONAL_ROLES:
        if role == "lifecycle" and not options.lifecycle:
            column = infer_lifecycle_column(table, schema, attribute_columns, diagnostics)
        else:
            column = find_optional_column(role, getattr(options, role, None), columns)
        if role == "lifecycle" and column in attribute_columns:
            transitions = list_transitions(table[column], schema.strip_whitespace)
        if column and (role != "lifecycle" or len(transitions) > 1):
            roles[role] = column
    object_types = _list_object_types(table, roles, options.object_type)
    return replace(schema, roles=roles, lifecycle_values=transitions, object_types=object_types)


def _pair_time_of_day_columns(
    table: pd.DataFrame, schema: Schema, date_columns: list[str], candidates: list[str]
) -> dict[str, str]:
    """Map the timestamp column and each of `date_columns` to its time-of-day column, if it has one."""
    pairs = dict(schema.time_of_day_columns)
    for date_column in [column for column in (schema.timestamp, *date_columns) if column not in pairs]:
        unpaired_columns = [column for column in candidates if column not in pairs.values()]
        if match := time_columns.find_time_of_day_column(
            table, date_column, unpaired_columns, not date_columns
        ):
            pairs[date_column] = match
    return pairs


def _infer_row_order(
    table: pd.DataFrame, schema: Schema, keep_order: bool, diagnostics: ReadDiagnostics
) -> Schema:
    """Add the placeholder dates and the order of tied events to `schema`. `keep_order` forces row order."""
    times = schema.read_timestamps(table, schema.timestamp)
    schema = replace(schema, placeholder_dates=find_placeholder_dates(times))
    is_valid = ~np.isnat(times) & ~is_placeholder_date(times, schema.placeholder_dates)
    case_codes = pd.factorize(table[schema.case].array)[0]
    if keep_order or not is_reverse_chronological(case_codes[is_valid], times[is_valid].view(np.int64)):
        return replace(schema, reverse_ties=not keep_order)
    reverse_ties = time_columns.are_ties_reversed(table, schema)
    has_ties = pd.DataFrame({"case": case_codes, "time": times}).duplicated().any()
    if reverse_ties and has_ties and not schema.order:
        diagnostics.warnings.append(
            "The rows are sorted newest first, so events with equal timestamps are read in reverse row "
            "order. Pass --sort-by none to keep the row order."
        )
    return replace(schema, reverse_ties=reverse_ties, newest_first=reverse_ties)


def _list_object_types(table: pd.DataFrame, roles: dict[str, str], viewpoint: str | None) -> list[str]:
    """List the object types, starting with `viewpoint`. Return none unless the log is object-centric."""
    if "type" not in roles or "event" not in roles:
        if viewpoint:
            raise UserError(f"--object-type {viewpoint} requires an object-centric log (OCEL). Remove it.")
        return []
    types = to_categories(table[roles["type"]]).names.tolist()
    if not viewpoint:
        raise UserError(f"The log is object-centric. Select one --object-type: {format_list(types)}.")
    if viewpoint not in types:
        raise make_unknown_name_error("object type", viewpoint, types)
    return [viewpoint, *(name for name in types if name != viewpoint)]
