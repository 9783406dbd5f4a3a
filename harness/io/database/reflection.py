"""Looks up tables and their columns.

DuckDB is queried with DESCRIBE: its dialect inherits catalogue queries that only PostgreSQL can run.
"""

from collections.abc import Sequence

import sqlalchemy
from sqlalchemy import Connection, Row


def resolve_table_name(connection: Connection, name: str) -> tuple[str | None, str]:
    """Split `name` into schema and table at the last dot, unless a table has exactly that name."""
    schema, dot, table = name.rpartition(".")
    if not dot or sqlalchemy.inspect(connection).has_table(name):
        return None, name
    return schema, table


def get_columns(connection: Connection, schema: str | None, table: str) -> dict[str, bool]:
    """Map each column's name to whether the database fills it (a default, identity or computed column)."""
    if connection.dialect.name == "duckdb":
        rows = _describe_table(connection, schema, table)
        return {row.column_name: row.default is not None for row in rows}
    return {
        column["name"]: any(map(column.get, ("default", "identity", "computed")))
        for column in sqlalchemy.inspect(connection).get_columns(table, schema)
    }


def get_sort_key(connection: Connection, schema: str | None, table: str) -> list[str]:
    """Return the primary key's columns if the last is an integer, and otherwise an empty list.

    A table has no row order, and events with equal timestamps must not be reordered by an UPDATE.
    """
    if connection.dialect.name == "duckdb":
        rows = [row for row in _describe_table(connection, schema, table) if row.key == "PRI"]
        is_integer = rows and rows[-1].column_type.endswith(("INT", "INTEGER"))
        return [row.column_name for row in rows] if is_integer else []
    inspector = sqlalchemy.inspect(connection)
    key = inspector.get_pk_constraint(table, schema)["constrained_columns"]
    types = {column["name"]: column["type"] for column in inspector.get_columns(table, schema)}
    return key if key and isinstance(types.get(key[-1]), sqlalchemy.Integer) else []


def _describe_table(connection: Connection, schema: str | None, table: str) -> Sequence[Row]:
    quoted_name = connection.dialect.identifier_preparer.format_table(sqlalchemy.table(table, schema=schema))
    return connection.exec_driver_sql(f"DESCRIBE {quoted_name}").all()
