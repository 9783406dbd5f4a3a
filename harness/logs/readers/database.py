"""Reader for database tables, views and queries. Columns get the dtypes of an equivalent Parquet file."""

import re
from collections.abc import Sequence
from typing import Any

import pandas as pd
import pyarrow
import sqlalchemy
from sqlalchemy import Connection, CursorResult, Select

from harness.io.database.connection import open_transaction
from harness.io.database.location import Database
from harness.io.database.postgres import parse_date
from harness.io.database.reflection import get_sort_key, resolve_table_name
from harness.logs.diagnostics.record import ReadDiagnostics
from harness.logs.read_options import Reading
from harness.logs.readers.tables import concat_tables, normalize_table
from zoo import limits
from zoo.data.parsing.column_names import deduplicate_names
from zoo.errors import UserError, format_list, make_unknown_name_error

_BATCH_ROWS = 50_000
# The dialects that accept any query as a subquery with a LIMIT, so that its rows can be counted first.
_SUBQUERY_DIALECTS = ("postgresql", "sqlite", "duckdb")
_TRAILING_SEMICOLON_PATTERN = re.compile(r";\s*(?:--[^\n']*\s*)*\Z")
# Keyed by the result of `infer_dtype`. Decimal, date and mixed columns stay objects, to preserve all digits.
_DTYPES = {"string": "str", "integer": "Int64", "floating": "float64", "boolean": "boolean"}


def read_database(database: Database, options: Reading, diagnostics: ReadDiagnostics) -> pd.DataFrame:
    """Read the rows of `options.table` or `options.query`, in batches and in a read-only transaction."""
    if options.table and options.query:
        raise UserError("Set either --table or --query, not both.")
    if options.sheet or (options.encoding and not options.case_table):
        raise UserError("--sheet and --encoding apply to files, but this log is a database. Remove them.")
    query = load_query(options)
    remedy = "A query is one SELECT statement. " if query else ""
    remedy += "Check that the database user has read permission."
    with open_transaction(database, write=False, remedy=remedy) as connection:
        result = _execute_query(connection, query) if query else _select_table(connection, options.table)
        names, batches, row_count = deduplicate_names(list(result.keys())), [], 0
        # DuckDB returns a zoned timestamp outside Python's range as text, and `infinity` without a zone.
        is_zoned = [str(field[1]) == "TIMESTAMP WITH TIME ZONE" for field in result.cursor.description]
        for rows in result.partitions(_BATCH_ROWS):
            row_count += len(rows)
            _check_row_limit(row_count)
            values = (
                [cell and parse_date(str(cell)) for cell in cells] if is_zoned[index] else cells
                for index, cells in enumerate(zip(*rows, strict=True))
            )
            columns = zip(names, values, strict=True)
            batches.append(pd.DataFrame({name: _build_column(cells) for name, cells in columns}, copy=False))
    if not batches:
        subject = "The query" if query else f"The table {options.table!r}"
        raise UserError(f"{subject} gives no rows in {database}. Check that the events have been loaded.")
    return normalize_table(concat_tables(batches), diagnostics)


def load_query(read_options: Reading) -> str | None:
    """Return the SQL of `read_options.query` or of the `.sql` file it names, without a trailing semicolon."""
    path = read_options.query_file
    try:
        query = path.read_text(encoding="utf-8-sig") if path else read_options.query
    except OSError, UnicodeError:
        raise UserError(f"Cannot read {path}. Set --query to a UTF-8 file with one SELECT.") from None
    return query and _TRAILING_SEMICOLON_PATTERN.sub("", query)


def _select_table(connection: Connection, name: str | None) -> CursorResult:
    """Check the row count of the table or view `name`, and stream its rows ordered by its sort key."""
    if not name:
        table_names = format_list(_list_table_names(connection, None)) or "none"
        raise UserError(f"Select the events with --table or --query. The tables are: {table_names}.")
    inspector = sqlalchemy.inspect(connection)
    schema, table = resolve_table_name(connection, name)
    if (schema and not inspector.has_schema(schema)) or not inspector.has_table(table, schema):
        raise make_unknown_name_error("table or view", name, _list_table_names(connection, schema))
    source = sqlalchemy.table(table, schema=schema)
    query: Select = sqlalchemy.select(sqlalchemy.text("*")).select_from(source)
    subquery = query.limit(limits.MAX_EVENTS + 1).subquery()
    count_query = sqlalchemy.select(sqlalchemy.func.count()).select_from(subquery)
    _check_row_limit(connection.execute(count_query).scalar_one())
    query = query.order_by(*map(sqlalchemy.column, get_sort_key(connection, schema, table)))
    return connection.execute(query, execution_options={"stream_results": True})


def _list_table_names(connection: Connection, schema: str | None) -> list[str]:
    """List the tables and views of `schema`, or of the default schema if `schema` does not exist."""
    inspector = sqlalchemy.inspect(connection)
    schema = schema if schema and inspector.has_schema(schema) else None
    names = [*inspector.get_table_names(schema), *inspector.get_view_names(schema)]
    return sorted(f"{schema}.{name}" if schema else name for name in names)


def _execute_query(connection: Connection, query: str) -> CursorResult:
    """Check the row count of `query` if the dialect allows it, and stream its rows."""
    # Pass the SQL to the driver verbatim, so that `:` and `%` are not parsed as placeholders.
    options = {"no_parameters": True}
    if connection.dialect.name in _SUBQUERY_DIALECTS:
        # The line break terminates a trailing comment. Anything but one SELECT fails here, before it runs.
        subquery = f"SELECT 1 FROM (\n{query}\n) AS events LIMIT {limits.MAX_EVENTS + 1}"
        count_query = f"SELECT count(*) FROM ({subquery}) AS counted"
        _check_row_limit(connection.exec_driver_sql(count_query, execution_options=options).scalar_one())
    return connection.exec_driver_sql(query, execution_options=options | {"stream_results": True})


def _check_row_limit(row_count: int) -> None:
    if row_count > limits.MAX_EVENTS:
        raise UserError(
            f"The database returns more than {limits.MAX_EVENTS:,} events, which is the limit. "
            "Select a shorter period with --query."
        )


def _build_column(cells: Sequence[Any]) -> pd.Series:
    """Convert the driver's values for one column to a Series, without losing precision."""
    column = pd.Series(cells, dtype=object)
    inferred_type = pd.api.types.infer_dtype(column, skipna=True)
    if inferred_type in ("datetime", "timedelta"):
        # Arrow supports the year 9999, and UTC offsets that vary with daylight saving time.
        return pyarrow.array(cells).to_pandas()
    if inferred_type == "integer" and column.dropna().abs().max() >= 2**63:
        return column
    if inferred_type == "mixed":
        values = [bytes(cell) if isinstance(cell, memoryview) else cell for cell in cells]
        return pd.Series(values, dtype=object)
    return column.astype(_DTYPES.get(inferred_type, object))
