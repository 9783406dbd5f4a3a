"""Parses database URLs, without loading a driver or connecting."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from harness.common.urls import mask_password, split_password, unmask_url

_SQLITE_URL_PATTERN = re.compile(r"sqlite(?:\+pysqlite)?:///([^?]*)")
# `:memory:` and `md:name` are not files.
_DUCKDB_URL_PATTERN = re.compile(r"duckdb:///(?!:memory:|md:|motherduck:)([^?]+)")


@dataclass(frozen=True)
class Database:
    """The location of a database. `str()` gives its URL with the password masked."""

    url: str = field(repr=False)
    #: The environment variable that holds the password.
    password_variable: str | None = None
    #: The file of a SQLite or DuckDB database.
    file: Path | None = None

    @classmethod
    def from_url(
        cls, url: str, password_variable: str | None = None, base_directory: Path | None = None
    ) -> Self:
        """Parse a SQLAlchemy `url`. A relative SQLite or DuckDB path is resolved against `base_directory`."""
        url = unmask_url(url).strip()
        if match := _SQLITE_URL_PATTERN.match(url):
            return cls.from_sqlite_file((base_directory or Path()) / Path(match[1]).expanduser())
        if match := _DUCKDB_URL_PATTERN.match(url):
            return cls(url, file=((base_directory or Path()) / Path(match[1]).expanduser()).absolute())
        return cls(url, password_variable)

    @classmethod
    def from_sqlite_file(cls, path: Path) -> Self:
        """Return the location of the SQLite file `path`."""
        return cls(f"sqlite:///{path}", file=path.absolute())

    def __str__(self) -> str:
        return mask_password(self.url)

    @property
    def name(self) -> str:
        """The stem of `file`, or else the database name in the URL (`log` if it has none)."""
        if self.file:
            return self.file.stem
        location = re.split(r"[?;]", split_password(self.url)[0].partition("//")[2])[0]
        return location.partition("/")[2] or "log"
