"""Converts a collaborative log to an OCEL 2.0 file."""

import logging
from dataclasses import replace

from harness.io.writer import OutputFile
from harness.logs.collaboration.checks import find_failed_checks
from harness.logs.collaboration.mapping import link_unreferenced_participants, to_ocel
from harness.logs.collaboration.source import CollaborativeLog
from harness.logs.diagnostics.record import ReadDiagnostics
from harness.logs.read_options import Reading
from harness.logs.readers.ocel.write import get_ocel_writer
from harness.logs.schema_inference.column_names import resolve_column_names
from harness.logs.sources import LogSource, read_table_and_schema
from zoo.data.skipped_rows import find_skipped_rows
from zoo.errors import UserError

logger = logging.getLogger("ppm_zoo")


def convert_log(log: LogSource, output: OutputFile, read_options: Reading) -> dict[str, int]:
    """Map `log` to OCEL 2.0, validate the mapping, write it to `output`, and return the element counts."""
    write_ocel, diagnostics = get_ocel_writer(output.path), ReadDiagnostics()
    table, schema = read_table_and_schema(log, replace(read_options, lifecycle="none"), diagnostics)
    ignored_names = resolve_column_names(read_options.ignore, [*table.columns, *diagnostics.unusable_columns])
    skipped_rows = find_skipped_rows(table, schema, replace(schema, attributes={}).read_events(table))
    for warning in [*diagnostics.warnings, *skipped_rows.warnings]:
        logger.warning(warning)
    for name, reason in diagnostics.unusable_columns.items():
        logger.warning(f"Left out column {name!r}: {reason}.")
    table = table.drop(columns=list(ignored_names - set(schema.required_columns)), errors="ignore")
    source = CollaborativeLog.from_table(table, schema)
    ocel = link_unreferenced_participants(to_ocel(source))
    if failures := find_failed_checks(source, ocel):
        errors = " ".join(f"{name}: {error}." for name, error in failures.items())
        raise UserError(f"OCEL validation failed, so no file was written. {errors} Correct those events.")
    with output.write() as path:
        write_ocel(ocel, path)
    lacks_counterparty = source.messages[["sender", "receiver"]].isna().any(axis=1)
    return {
        "events": len(ocel.events),
        "objects": len(ocel.objects),
        "event links": len(ocel.event_links),
        "object links": len(ocel.object_links),
        "messages without a counterparty": int(lacks_counterparty.sum()),
    }
