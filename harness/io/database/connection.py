"""Opens a database transaction, and translates driver errors into a one-line `UserError`."""

import os
import sqlite3
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import sqlalchemy
from sqlalchemy import URL, Connection, Engine, NullPool, exc

from harness.common.urls import redact_secrets, split_password
from harness.io.database.location import Database
from harness.io.database.postgres import register_date_parsers
from zoo.errors import UserError

# Timeouts keep an unattended job from blocking on an unreachable server or an unreleased lock.
_CONNECT_TIMEOUT_SECONDS, _LOCK_TIMEOUT_SECONDS = 30, 60
_EXAMPLE_URLS = "postgresql://user@host/database or sqlite:///file.db"
_DRIVER_PACKAGES = {"psycopg2": "psycopg2-binary", "psycopg": "'psycopg[binary]'", "MySQLdb": "mysqlclient"}


@contextmanager
def open_transaction(database: Database, *, write: bool, remedy: str) -> Iterator[Connection]:
    """Yield a connection to `database`. Commit only if `write` is true and the block succeeds.

    If a statement fails, raise `UserError` with secrets redacted and `remedy` as its last sentence.
    """
    password = _get_password(database)
    engine = _create_engine(database, password, write)
    prefix = f"Cannot connect to {database}"
    hint = "Check the URL and the password, and that the server is running."
    try:
        with engine.connect() as connection, warnings.catch_warnings():
            # SQLAlchemy warns of column types that it does not know, and nothing here depends on them.
            warnings.simplefilter("ignore", exc.SAWarning)
            prefix, hint = f"Cannot {'write to' if write else 'read from'} {database}", remedy
            _configure_transaction(connection, write)
            yield connection
            if write:
                connection.commit()
    except UserError:
        raise
    # Drivers raise the last three for an option or a value that they cannot convert.
    except (exc.SQLAlchemyError, ValueError, TypeError, OverflowError) as error:
        cause = redact_secrets(_format_cause(error), database.url, password)
        raise UserError(f"{prefix}: {cause}. {hint}") from None
    finally:
        engine.dispose()


def _get_password(database: Database) -> str | None:
    """Return the password from the environment variable `database.password_variable`, or from the URL."""
    if not database.password_variable:
        return split_password(database.url)[1]
    if password := os.environ.get(database.password_variable):
        return password
    # A name that is not upper case may be the password itself, so it is not printed.
    name = database.password_variable if database.password_variable.isupper() else "in password_variable"
    raise UserError(f"The environment variable {name} is not set. Set it to the password for {database}.")


def _create_engine(database: Database, password: str | None, write: bool) -> Engine:
    """Create an unpooled engine. Raise `UserError` for an invalid URL or a missing driver."""
    if database.file and database.url.startswith("sqlite"):
        return _create_sqlite_engine(database.file, write)
    missing_driver = f"The driver for {database} is not installed."
    try:
        url = _apply_url_defaults(sqlalchemy.make_url(split_password(database.url)[0]).set(password=password))
        if url.get_backend_name() == "sqlite":
            raise exc.ArgumentError("a SQLite URL requires three slashes before the path")
        if url.get_dialect().is_async:
            raise UserError(f"The driver of {database} is asynchronous. Omit it, as in {_EXAMPLE_URLS}.")
        if database.file:
            # In read-only mode DuckDB does not create a missing file.
            url = url.set(database=str(database.file))
            return sqlalchemy.create_engine(url, poolclass=NullPool, connect_args={"read_only": not write})
        return sqlalchemy.create_engine(url, poolclass=NullPool)
    except UserError:
        raise
    except exc.NoSuchModuleError:
        if url.drivername == "duckdb":
            raise UserError(f"{missing_driver} Run: pip install duckdb-engine") from None
        raise UserError(
            f"{database} has an unknown SQLAlchemy dialect. Install the dialect, or use a URL such as "
            f"{_EXAMPLE_URLS}. A remote file must be downloaded first."
        ) from None
    except ImportError as error:
        module = (error.name or "").partition(".")[0]
        remedy = f"Run: pip install {_DRIVER_PACKAGES.get(module, module)}" if module else "Reinstall it."
        raise UserError(f"{missing_driver} {remedy}") from None
    except exc.ArgumentError, ValueError:
        # The message or the unparsed URL may contain part of the password, so neither is printed.
        raise UserError(f"Cannot parse the database URL. Use the form {_EXAMPLE_URLS}.") from None


def _apply_url_defaults(url: URL) -> URL:
    """Select an installed PostgreSQL driver and set a connect timeout, unless `url` specifies them."""
    # SQLAlchemy's default PostgreSQL driver depends on its version, not on which driver is installed.
    if url.drivername in ("postgresql", "postgres"):
        url = url.set(drivername="postgresql+psycopg" if find_spec("psycopg") else "postgresql+psycopg2")
    if url.drivername.startswith("postgresql+psycopg") and "connect_timeout" not in url.query:
        timeout = os.environ.get("PGCONNECT_TIMEOUT", str(_CONNECT_TIMEOUT_SECONDS))
        url = url.update_query_dict({"connect_timeout": timeout})
    return url


def _create_sqlite_engine(file: Path, write: bool) -> Engine:
    """Create an engine for the existing SQLite `file`, read-only unless `write`. It never creates a file."""
    if not file.is_file():
        remedy = "Correct the path, or create an empty file there." if write else "Correct the path."
        raise UserError(f"There is no SQLite file {file}. {remedy} Absolute paths need sqlite:////.")
    uri = f"{file.as_uri()}?mode={'rw' if write else 'ro'}"
    connect = partial(sqlite3.connect, uri, uri=True, timeout=_LOCK_TIMEOUT_SECONDS)
    return sqlalchemy.create_engine("sqlite://", creator=connect, poolclass=NullPool)


def _configure_transaction(connection: Connection, write: bool) -> None:
    """Set the dialect's time zone, lock timeout and access mode for the current transaction."""
    if connection.dialect.name == "postgresql":
        # The values for a timestamptz column are naive UTC.
        connection.exec_driver_sql("SET LOCAL TIME ZONE 'UTC'" if write else "SET TRANSACTION READ ONLY")
        connection.exec_driver_sql(f"SET LOCAL lock_timeout = '{_LOCK_TIMEOUT_SECONDS}s'")
        register_date_parsers(connection)
    elif connection.dialect.name == "duckdb" and write:
        connection.exec_driver_sql("SET TIME ZONE 'UTC'")
    elif connection.dialect.name == "sqlite" and write:
        # sqlite3 would otherwise begin the transaction at the first INSERT, after CREATE or ALTER.
        connection.exec_driver_sql("BEGIN IMMEDIATE")


def _format_cause(error: Exception) -> str:
    """Return the first line of the driver's message. Later lines can contain the statement or user data."""
    message = str(getattr(error, "orig", None) or error).strip()
    return " ".join(message.partition("\n")[0].split()).rstrip(".") or type(error).__name__
