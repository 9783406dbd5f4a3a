"""Replaces the rows of a table in one transaction.

The table is not dropped, so its grants, indexes and views remain, and readers see either all old or all new
rows.
"""

from collections.abc import Collection

import pandas as pd
import sqlalchemy
from sqlalchemy import Column, Connection, Table
from sqlalchemy.schema import CreateColumn
from sqlalchemy.types import TypeEngine

from harness.io.database.connection import open_transaction
from harness.io.database.location import Database
from harness.io.database.postgres import UncastText
from harness.io.database.reflection import get_columns, resolve_table_name
from zoo.data.parsing.cells import to_string
from zoo.data.timezones import convert_to_utc
from zoo.errors import UserError, format_list

_BATCH_ROWS = 10_000
# The type codes of `timestamptz` in DuckDB and PostgreSQL.
_ZONED_TYPE_CODES = ("TIMESTAMP WITH TIME ZONE", "1184")
_REMEDY = "The table is unchanged. Check the user's privileges, and the table's columns and constraints."
# Plain `Text` is VARCHAR(max) on SQL Server, which loses non-Latin characters, and CLOB on Oracle, which
# cannot be compared, sorted or grouped. 2,000 characters is Oracle's limit for NVARCHAR2.
_TEXT_TYPE = (
    sqlalchemy.Text()
    .with_variant(UncastText(), "postgresql")
    .with_variant(sqlalchemy.NVARCHAR(), "mssql")
    .with_variant(sqlalchemy.NVARCHAR(2000), "oracle")
)
# By `dtype.kind`. Any other kind is text.
_SQL_TYPES: dict[str, type[TypeEngine]] = {
    "f": sqlalchemy.Double,
    "i": sqlalchemy.BigInteger,
    "u": sqlalchemy.BigInteger,
    "b": sqlalchemy.Boolean,
    "M": sqlalchemy.DateTime,
}


def replace_rows(
    database: Database,
    name: str,
    rows: pd.DataFrame,
    prediction_columns: Collection[str],
    timezone: str | None = None,
) -> None:
    """Replace the contents of the table `name` by `rows`, creating the table or missing columns as needed.

    An existing table must have one of `prediction_columns`, which guards against overwriting unrelated data.
    Naive timestamps in `rows` are in `timezone`, which matters if their column has a time zone.
    """
    with open_transaction(database, write=True, remedy=_REMEDY) as connection:
        _check_identifier_lengths(connection, [name.rpartition(".")[2], *rows.columns])
        schema, table_name = resolve_table_name(connection, name)
        # Bind parameters use synthetic keys, because column names can contain characters invalid there.
        columns = [
            Column(str(column), get_sql_type(rows[column]), key=f"column_{index}")
            for index, column in enumerate(rows.columns)
        ]
        table = Table(table_name, sqlalchemy.MetaData(), *columns, schema=schema)
        if sqlalchemy.inspect(connection).has_table(table_name, schema):
            _clear_table(connection, table, prediction_columns)
            rows = _convert_zoned_columns(connection, table, rows, timezone) if timezone else rows
        else:
            table.create(connection)
        for start in range(0, len(rows), _BATCH_ROWS):
            batch, keys = rows.iloc[start : start + _BATCH_ROWS], table.columns.keys()
            cells = [_to_python_values(column) for _, column in batch.items()]
            records = [dict(zip(keys, row, strict=True)) for row in zip(*cells, strict=True)]
            connection.execute(table.insert(), records)


def _check_identifier_lengths(connection: Connection, names: list[str]) -> None:
    """Raise `UserError` for a name that the database would truncate, as the next run would not find it."""
    max_length = connection.dialect.max_identifier_length
    if long_names := [name for name in names if len(name.encode()) > max_length]:
        raise UserError(
            f"The name {long_names[0]!r} exceeds the database's limit of {max_length} bytes. Shorten it."
        )


def _clear_table(connection: Connection, table: Table, prediction_columns: Collection[str]) -> None:
    """Delete all rows and add missing columns. Raise `UserError` if other data would be lost."""
    existing = get_columns(connection, table.schema, table.name)
    new_names = {column.name for column in table.columns}
    if not set(prediction_columns) & set(existing):
        raise UserError(
            f"The table {table.fullname!r} has no column {next(iter(prediction_columns))!r}, so it contains "
            "other data, which would be lost. Specify another --out-table."
        )
    if missing_columns := [
        name for name, is_generated in existing.items() if not (is_generated or name in new_names)
    ]:
        raise UserError(
            f"The table {table.fullname!r} has the columns {format_list(map(repr, missing_columns), 10)}, "
            "which this output lacks, so their values would be lost. Pass the options that produced them, "
            "drop the columns, or specify another --out-table."
        )
    quoted_name = connection.dialect.identifier_preparer.format_table(table)
    if connection.dialect.name == "postgresql":
        # Without the lock, two concurrent runs would both insert their rows. It does not block readers.
        connection.exec_driver_sql(f"LOCK TABLE {quoted_name} IN EXCLUSIVE MODE")
    for column in table.columns:
        if column.name not in existing:
            definition = CreateColumn(column).compile(connection)
            connection.exec_driver_sql(f"ALTER TABLE {quoted_name} ADD {definition}")
    connection.execute(table.delete())


def _convert_zoned_columns(
    connection: Connection, table: Table, rows: pd.DataFrame, timezone: str
) -> pd.DataFrame:
    """Convert local times to UTC, the session's zone, for the columns of `table` that have a time zone."""
    with connection.execute(table.select().where(sqlalchemy.false())) as result:
        types = dict(zip(rows.columns, (str(field[1]) for field in result.cursor.description), strict=True))
    names = [name for name in rows.select_dtypes("datetime") if types[name] in _ZONED_TYPE_CODES]
    return rows.assign(**{name: convert_to_utc(rows[name].to_numpy(), timezone) for name in names})


def get_sql_type(column: pd.Series) -> TypeEngine:
    """Return the SQL type for the dtype of `column`; Unicode text if it has no other."""
    if isinstance(column.dtype, pd.DatetimeTZDtype):
        return sqlalchemy.DateTime(timezone=True)
    return _SQL_TYPES[column.dtype.kind]() if column.dtype.kind in _SQL_TYPES else _TEXT_TYPE


def _to_python_values(column: pd.Series) -> list[object]:
    """Convert `column` to Python scalars for the driver, with `None` for missing values."""
    cells = column.astype(object).where(column.notna(), None).tolist()
    if column.dtype.kind in _SQL_TYPES:
        return cells
    return [None if cell is None else to_string(cell) for cell in cells]
