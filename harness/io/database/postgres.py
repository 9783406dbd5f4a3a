"""Makes psycopg2 and psycopg 3 read and write the same values."""

from datetime import UTC, date, datetime
from typing import Any

from sqlalchemy import Connection
from sqlalchemy.types import UserDefinedType

_DATE_OID, _TIMESTAMP_OID, _TIMESTAMPTZ_OID = 1082, 1114, 1184


class UncastText(UserDefinedType[str]):
    """TEXT whose parameters have no cast, so the server converts them to an existing column's type.

    With psycopg 3, `Text` is sent as `$1::VARCHAR`, which a bigint or jsonb column rejects.
    """

    cache_ok = True

    def get_col_spec(self, **options: Any) -> str:
        return "TEXT"


def register_date_parsers(connection: Connection) -> None:
    """Register the parsers on this connection alone, so MLflow's connections are unaffected.

    The session's time zone stays as it is, because a user's query may depend on it.
    """
    connection.exec_driver_sql("SET LOCAL DateStyle = ISO")
    is_psycopg3 = connection.dialect.driver == "psycopg"
    register_parser = _register_psycopg_parser if is_psycopg3 else _register_psycopg2_parser
    for oid in (_DATE_OID, _TIMESTAMP_OID, _TIMESTAMPTZ_OID):
        register_parser(connection.connection.driver_connection, oid)


def _register_psycopg_parser(driver_connection: Any, oid: int) -> None:
    from psycopg.adapt import Loader

    class DateLoader(Loader):
        def load(self, data: Any) -> date:
            return parse_date(str(data, "ascii"), oid)

    driver_connection.adapters.register_loader(oid, DateLoader)


def _register_psycopg2_parser(driver_connection: Any, oid: int) -> None:
    from psycopg2.extensions import new_type, register_type

    caster = new_type((oid,), "DATE", lambda text, _cursor: text and parse_date(text, oid))
    register_type(caster, driver_connection)


def parse_date(text: str, oid: int = _TIMESTAMPTZ_OID) -> date:
    """Parse ISO `text` to a date, or to a datetime, which is in UTC for a `timestamptz` and else naive.

    Values outside the years 1 to 9999, and `infinity`, are clamped to 0001-01-01 or 9999-12-31.
    """
    try:
        value = datetime.fromisoformat(text)
        value = value.astimezone(UTC).replace(tzinfo=None) if value.tzinfo else value
    except ValueError, OverflowError:
        is_past = text.startswith(("-infinity", "0001")) or text.endswith("BC")
        value = datetime.min if is_past else datetime(9999, 12, 31)
    value = value.replace(tzinfo=UTC) if oid == _TIMESTAMPTZ_OID else value
    return value.date() if oid == _DATE_OID else value
