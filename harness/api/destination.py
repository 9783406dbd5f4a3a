"""Resolves `out` and `out_table` to a file or database table that is not an input."""

import re
from pathlib import Path

from harness.common.urls import is_url, mask_password
from harness.io.database.location import Database
from harness.io.output_table import DatabaseTable
from harness.io.writer import OutputFile
from harness.logs.read_options import Reading
from harness.logs.sources import LogSource, find_database, list_input_paths, resolve_read_options
from zoo.errors import UserError

_SQLITE_SUFFIXES = (".db", ".sqlite", ".sqlite3")


def resolve_destination(
    out: str | Path | None, table: str | None, log: LogSource, read_options: Reading | None, *inputs: object
) -> OutputFile | DatabaseTable | None:
    """Return the file or database table to write to, or `None` if neither `out` nor `table` is set.

    Without `out`, `table` is in the log's database. Raise `UserError` if the destination is
    the log or one of the files `inputs`.
    """
    read_options = resolve_read_options(log, read_options)
    if table:
        return _resolve_table(out, table, log, read_options)
    if is_url(out):
        raise UserError(f"--out {mask_password(str(out))} is a database. Specify a table with --out-table.")
    if not out:
        return None
    input_paths = [Path(name).expanduser() for name in inputs if isinstance(name, str | Path)]
    return OutputFile.prepare(out, [*list_input_paths(log, read_options), *input_paths])


def _resolve_table(
    out: str | Path | None, table: str, log: LogSource, read_options: Reading
) -> DatabaseTable:
    source = find_database(log, read_options)
    is_sqlite = out is not None and Path(out).suffix.lower() in _SQLITE_SUFFIXES
    if out and is_sqlite and not is_url(out):
        database: Database | None = Database.from_sqlite_file(Path(out).expanduser())
    else:
        database = find_database(out, Reading()) if out else source
    if database is None:
        raise UserError(
            "--out-table needs a database. Set --out to a database URL or a dataset card with one."
        )
    # One server can have several URLs, so only the database names are compared.
    if source and source.name == database.name and _is_source_table(table, read_options):
        raise UserError(
            f"--out-table {table!r} is the source of the log, whose rows would be lost. Choose another table."
        )
    return DatabaseTable(database, table)


def _is_source_table(table: str, read_options: Reading) -> bool:
    """Return whether the log's table or query references `table`.

    A table behind a view is not detected here. The writer refuses it because its columns differ.
    """
    from harness.logs.readers.database import load_query

    schema, _, name = table.lower().rpartition(".")
    if read_options.table:
        source_schema, _, source_name = read_options.table.lower().rpartition(".")
        return name == source_name and (schema == source_schema or not schema or not source_schema)
    table_pattern = rf"""\b(?:from|join)\s+(?:\S+\.)?["`\[]?{re.escape(name)}(?![\w.])"""
    return re.search(table_pattern, load_query(read_options) or "", re.IGNORECASE) is not None
