"""Reading an event log for prediction, with the schema of a model's training log."""

from dataclasses import dataclass, replace

import pandas as pd

from harness.logs.cache import parse_columns
from harness.logs.catalogue.cards import is_user_dataset
from harness.logs.diagnostics.drift import detect_drift
from harness.logs.diagnostics.record import ReadDiagnostics
from harness.logs.layouts.detection import EVENTS_LAYOUT
from harness.logs.log import Log
from harness.logs.read_options import Reading
from harness.logs.readers.case_table import CaseTable
from harness.logs.schema_inference.column_names import REQUIRED_ROLES, resolve_column_names
from harness.logs.schema_inference.date_formats import infer_related_format, validate_date_format
from harness.logs.schema_inference.time_columns import find_order_column, split_timestamp_option
from harness.logs.sources import LogSource, find_card, get_log_name, read_raw_table, resolve_read_options
from zoo.data.case_status.detection import NO_END_ACTIVITY
from zoo.data.events import Events
from zoo.data.layouts.base import pop_warnings
from zoo.data.layouts.case_key import add_case_key
from zoo.data.layouts.changelog import ChangelogLayout
from zoo.data.parsing.column_names import rename_matching_columns, resolve_column_name
from zoo.data.row_numbers import is_converted
from zoo.data.schema import Schema
from zoo.errors import UserError
from zoo.inference.durations import parse_max_time
from zoo.inference.open_cases import LATEST, AsOf, OpenCases, find_open_cases
from zoo.inference.predictor import ModelMetadata


@dataclass(frozen=True, eq=False)
class InferenceLog:
    """An event log read with a model's training schema. `log.table` has every column of the source."""

    log: Log
    #: The events, grouped by the model's viewpoint.
    events: Events
    open_cases: OpenCases
    #: Warnings from reading the log, followed by its differences from the training log.
    drift_warnings: list[str]


def read_inference_log(
    metadata: ModelMetadata,
    source: LogSource,
    read_options: Reading,
    as_of: AsOf = None,
    input_schema: Schema | None = None,
) -> InferenceLog:
    """Read `source` with a model's training schema, find its open cases and detect drift.

    Args:
        metadata: The model's schema and training summary.
        source: The event log.
        read_options: Overrides for column names and formats that differ from the training log.
        as_of: The prediction time. Later events are dropped.
        input_schema: The schema whose attributes are checked for drift. The default is `metadata.schema`.
    """
    read_options, diagnostics = resolve_read_options(source, read_options), ReadDiagnostics()
    table, schema = _read_aligned_table(metadata.schema, source, read_options, diagnostics)
    card, end_activities = find_card(source), read_options.end_activity
    is_catalogue_log = not is_user_dataset(card)
    if is_catalogue_log and as_of in (None, "", LATEST) and end_activities in ((), (NO_END_ACTIVITY,)):
        # All cases of a catalogue log are complete, so predict for each case at its latest event.
        as_of, end_activities = LATEST, (NO_END_ACTIVITY,)
    open_cases = find_open_cases(
        replace(metadata, schema=schema), table, as_of, end_activities, read_options.export_time
    )
    events, status, summary = open_cases.case_events, open_cases.status, metadata.training_summary
    name, parsed_table = get_log_name(source, read_options), table.assign(**parse_columns(table, schema))
    log = Log(name, parsed_table, schema, events, {}, card, False, status, summary.unit, diagnostics)
    drift_warnings = detect_drift(
        input_schema or schema, summary.activities, table, events, status.is_open, metadata.column_profiles
    )
    warnings = [*diagnostics.warnings, *open_cases.skipped_row_warnings, *drift_warnings]
    open_cases = replace(open_cases, table=parsed_table, warnings=[*warnings, *open_cases.warnings])
    return InferenceLog(log, open_cases.events, open_cases, warnings)


def _read_aligned_table(
    schema: Schema, source: LogSource, options: Reading, diagnostics: ReadDiagnostics
) -> tuple[pd.DataFrame, Schema]:
    """Return the table with the training column names, and `schema` with the overrides in `options`."""
    if isinstance(source, pd.DataFrame) and is_converted(source):
        return source, schema
    object_type = next(iter(schema.object_types), None)
    table = read_raw_table(source, replace(options, object_type=object_type), diagnostics)
    schema = _apply_layout_options(schema, options)
    date_column, time_column = split_timestamp_option(options.timestamp, list(table.columns))
    if time_column:
        time_of_day_columns = schema.time_of_day_columns | {schema.timestamp: time_column}
        schema = replace(schema, time_of_day_columns=time_of_day_columns)
    if options.date_format:
        formats = schema.formats | {schema.timestamp: validate_date_format(options.date_format)}
        schema = replace(schema, formats=formats)
    if options.sort_by:
        order = find_order_column(table, options.sort_by, list(table.columns))
        schema = replace(schema, order=order, reverse_ties=schema.reverse_ties and order is not None)
    table = _apply_role_options(table, schema, replace(options, timestamp=date_column))
    table = rename_matching_columns(table, schema.input_columns)
    if options.case_table and set(schema.case_key or [schema.case]) <= set(table):
        case_table, log = (
            CaseTable.read(options, diagnostics),
            add_case_key(table, schema.case, schema.case_key),
        )
        table = rename_matching_columns(case_table.join(log, schema), schema.input_columns)
        table = case_table.append_unchanged_cases(table, list(log.columns), schema, diagnostics)
    table, schema = _apply_created_at(table, schema, options.created_at, diagnostics)
    schema = schema.resolve_timezone(table, options.timezone)
    table = schema.convert_table(table, parse_max_time(options.export_time, schema.timezone))
    diagnostics.warnings += pop_warnings(table)
    table = rename_matching_columns(table, schema.columns)
    ignored_columns = resolve_column_names(options.ignore, [*table.columns, *diagnostics.unusable_columns])
    return table.drop(columns=list(ignored_columns), errors="ignore"), schema


def _apply_layout_options(schema: Schema, options: Reading) -> Schema:
    """Apply `options.table_layout`, and pass `options.date_format` on to the layout."""
    layout = schema.layout
    if options.table_layout == EVENTS_LAYOUT:
        return replace(schema, layout=None)
    if options.table_layout not in (None, name := layout.name if layout else EVENTS_LAYOUT):
        raise UserError(
            f"--table-layout is {options.table_layout!r}, but the model was trained on the layout {name!r}. "
            "Pass a table in that layout, or fit a model on this one."
        )
    if layout and options.date_format:
        formats = dict.fromkeys(layout.formats, validate_date_format(options.date_format))
        return replace(schema, layout=replace(layout, formats=formats))
    return schema


def _apply_created_at(
    table: pd.DataFrame, schema: Schema, option: str | None, diagnostics: ReadDiagnostics
) -> tuple[pd.DataFrame, Schema]:
    """Read the creation times from the column `option`, or report that the training column is absent."""
    changelog = schema.layout if isinstance(schema.layout, ChangelogLayout) else None
    column = changelog.created_at if changelog else schema.created_at
    if option and option != "none":
        values = table[resolve_column_name(option, list(table.columns))]
        column = column or str(values.name)
        formats = {column: infer_related_format(values, schema.formats[schema.timestamp])}
        table, schema = table.assign(**{column: values}), replace(schema, formats=schema.formats | formats)
        changelog = changelog and replace(changelog, formats=changelog.formats | formats)
    elif option:
        column = None
    elif column and column not in table:
        cause = f"The log lacks the creation time {column!r}, which the model was trained with"
        if changelog:
            raise UserError(f"{cause}. Set --case-table or --created-at, or pass --created-at none.")
        diagnostics.warnings.append(f"{cause}, so a case starts at its first event. Set --created-at.")
    if changelog:
        return table, replace(schema, layout=replace(changelog, created_at=column))
    return table, replace(schema, created_at=column)


def _apply_role_options(table: pd.DataFrame, schema: Schema, options: Reading) -> pd.DataFrame:
    """Copy each column named in `options` to its role's training name. Drop the roles set to `none`."""
    roles = {role: getattr(schema, role) for role in REQUIRED_ROLES} | schema.roles
    if isinstance(schema.layout, ChangelogLayout):
        roles["activity"] = schema.layout.new_value
        options = replace(options, activity=None) if options.activity == schema.activity else options
    requested = {column: name for role, column in roles.items() if (name := getattr(options, role, None))}
    if schema.case_key:
        requested.pop(schema.case, None)
    disabled_columns = [column for column, name in requested.items() if name == "none"]
    table = table.drop(columns=disabled_columns, errors="ignore")
    source_columns = {
        column: table[resolve_column_name(name, list(table.columns))]
        for column, name in requested.items()
        if name != "none"
    }
    return table.assign(**source_columns)
