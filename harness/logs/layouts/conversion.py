"""The layout stage of training: from a raw table to a table of events and its core schema."""

from dataclasses import replace

import numpy as np
import pandas as pd

from harness.logs.diagnostics.record import ReadDiagnostics
from harness.logs.layouts.changelog import STATUS_NAME_PATTERN, add_case_columns
from harness.logs.layouts.creation import has_creation_name
from harness.logs.layouts.detection import detect_layout, split_case_option
from harness.logs.leakage import split_words
from harness.logs.leakage.final_values import find_final_value_columns
from harness.logs.read_options import Reading
from harness.logs.readers.case_table import CaseTable
from harness.logs.schema_inference.builder import infer_core_schema
from harness.logs.schema_inference.column_names import find_columns_by_name
from zoo.data.layouts.base import pop_warnings
from zoo.data.layouts.case_key import add_case_key
from zoo.data.layouts.changelog import ChangelogLayout
from zoo.data.parsing.cells import to_categories
from zoo.data.parsing.timestamps import ISO
from zoo.data.row_numbers import is_converted
from zoo.data.schema import Schema
from zoo.inference.durations import parse_max_time

MAX_EXAMPLE_EVENTS = 3


def convert_to_events(
    table: pd.DataFrame, options: Reading, diagnostics: ReadDiagnostics, infers_timezone: bool = True
) -> tuple[pd.DataFrame, Schema]:
    """Detect the layout of `table`, join its case table, and convert it to one row per event."""
    case_key = split_case_option(options.case, list(table.columns))
    table = add_case_key(table, str(options.case), case_key)
    case_table = CaseTable.read(options, diagnostics) if options.case_table else None
    if case_table and not options.case and not find_columns_by_name("case", list(table.columns)):
        options = replace(options, case=case_table.find_case_column(table))
    if layout := detect_layout(table, options, diagnostics):
        formats = {layout.timestamp: layout.formats.get(layout.timestamp, ISO)}
        schema = Schema(layout.case, layout.activity, layout.timestamp, formats=formats, layout=layout)
    else:
        schema = infer_core_schema(table, options, diagnostics)
        if case_table and not options.table_layout and _is_status_history(schema, case_table):
            options = replace(options, table_layout="changelog", case=schema.case, activity=schema.activity)
            schema = replace(
                schema, layout=detect_layout(table, options, diagnostics), time_of_day_columns={}
            )
    schema = replace(schema, case_key=case_key)
    joined = case_table.join(table, schema) if case_table else table
    if isinstance(schema.layout, ChangelogLayout):
        schema = replace(schema, layout=add_case_columns(joined, schema.layout, options, diagnostics))
        if case_table:
            joined = case_table.append_unchanged_cases(joined, list(table.columns), schema, diagnostics)
    schema = replace(schema, infers_timezone=infers_timezone).resolve_timezone(joined, options.timezone)
    events = schema.convert_table(joined, parse_max_time(options.export_time, schema.timezone))
    diagnostics.warnings += pop_warnings(events)
    if case_table or isinstance(schema.layout, ChangelogLayout):
        diagnostics.leaky_columns |= _find_leaky_columns(events, schema, list(table.columns))
    if is_converted(events):
        diagnostics.example_rows = _select_example_rows(joined, events, schema.case)
    return events, schema


def _is_status_history(schema: Schema, case_table: CaseTable) -> bool:
    """Return whether the log's activity is a status, and `case_table` has the creation times."""
    is_status = STATUS_NAME_PATTERN.search(split_words(schema.activity))
    return bool(is_status) and any(map(has_creation_name, case_table.table.columns))


def _find_leaky_columns(events: pd.DataFrame, schema: Schema, log_columns: list[str]) -> dict[str, str]:
    """Find the values as of the export among a case table's columns, and a changelog's constant columns."""
    cases = events.drop_duplicates(schema.case)
    statuses = to_categories(events[schema.activity]).names.tolist()
    if not isinstance(layout := schema.layout, ChangelogLayout):
        other_columns = [*log_columns, *schema.required_columns]
        return find_final_value_columns(cases.drop(columns=other_columns, errors="ignore"), statuses)
    other_columns = [*layout.required_columns, layout.activity, *layout.fields, *layout.event_columns]
    start_times = schema.read_timestamps(cases, layout.timestamp)
    cases = cases.drop(columns=other_columns, errors="ignore")
    return find_final_value_columns(cases, statuses, layout.fields, start_times)


def _select_example_rows(
    table: pd.DataFrame, events: pd.DataFrame, case_column: str
) -> list[dict[str, str | None]]:
    """Return the rows of `table` for the first `MAX_EXAMPLE_EVENTS` of the first case in `events`."""
    cases = events[case_column]
    rows = table.iloc[np.unique(cases.index[cases == cases.iloc[0]][:MAX_EXAMPLE_EVENTS])]
    columns = {name: to_categories(rows[name]).text() for name in rows}
    return [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]
