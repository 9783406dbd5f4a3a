"""Inspect and create the SQLite database of a local store."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from sqlalchemy.engine import URL, make_url

from zoo.files import remove_partial_writes, write_atomically

ARTIFACT_DIRECTORY_NAME = "mlruns"
# MLflow populates these tables during initialization. All others stay empty until it has completed.
_SETUP_TABLES = {"alembic_version", "workspaces"}
_BUSY_TIMEOUT_SECONDS = 20


@dataclass(frozen=True)
class Database:
    """The SQLite file of a store, with its absolute `path`."""

    path: Path
    #: The original URL, including any query options.
    url: URL

    @classmethod
    def from_uri(cls, uri: str) -> Self:
        """Parse a `sqlite:///` URI, resolving a relative path against the working directory."""
        url = make_url(uri)
        return cls(Path(url.database or "").resolve(), url)

    @property
    def uri(self) -> str:
        """The SQLAlchemy URI, with an absolute path."""
        # The colon of a Windows drive needs no escape, and cmd reads % as the start of a variable.
        return self.url.set(database=self.path.as_posix()).render_as_string().replace("%3A", ":")

    @property
    def artifact_directory(self) -> Path:
        """The root directory of the run and model artifacts."""
        return self.path.with_name(ARTIFACT_DIRECTORY_NAME)

    @property
    def is_read_only(self) -> bool:
        # SQLite writes a journal next to the file, so the directory must be writable too.
        return any(path.exists() and not os.access(path, os.W_OK) for path in (self.path, self.path.parent))

    @contextmanager
    def begin_transaction(self) -> Iterator[sqlite3.Connection]:
        """Yield a new connection that commits if the block succeeds, and is closed afterwards."""
        with closing(sqlite3.connect(self.path, timeout=_BUSY_TIMEOUT_SECONDS)) as connection, connection:
            yield connection

    def is_uninitialized(self) -> bool:
        """Return whether the file is missing, or has no data because its initialization was interrupted."""
        if not self.path.exists():
            return True
        with self.begin_transaction() as connection:
            rows = connection.execute("SELECT name FROM sqlite_master WHERE type='table'")
            tables = {name for (name,) in rows}
            if tables and tables.isdisjoint({"experiments", "alembic_version"}):
                return False  # The database belongs to another application.
            return not any(_has_rows(connection, table) for table in tables - _SETUP_TABLES)

    def create(self) -> None:
        """Initialize the MLflow schema in a temporary file, and rename that to `path` atomically.

        MLflow initializes a database in many steps, and cannot resume after an interruption.
        """
        from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

        remove_partial_writes(self.path)
        with write_atomically(self.path) as temporary_path:
            temporary_uri = Database(temporary_path, self.url).uri
            SqlAlchemyStore(temporary_uri, self.artifact_directory.as_uri()).engine.dispose()
            # SQLite would apply the journal of an earlier file to the new one.
            Path(f"{self.path}-journal").unlink(missing_ok=True)


def _has_rows(connection: sqlite3.Connection, table: str) -> bool:
    escaped_name = table.replace('"', '""')
    return connection.execute(f'SELECT 1 FROM "{escaped_name}" LIMIT 1').fetchone() is not None
