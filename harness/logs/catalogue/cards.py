"""Dataset cards: their YAML schema, and loading them from `datasets/`, plug-ins or a user's file."""

from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import PrivateAttr, field_validator, model_validator

from harness.common import directories
from harness.common.urls import has_password, is_url
from harness.common.yamlfile import YamlRecord
from harness.io.database.location import Database
from harness.logs.read_options import REPEATABLE_OPTIONS, Reading
from zoo import plugins

CARD_SUFFIXES = (".yaml", ".yml")


class FileSource(YamlRecord):
    """The `source` section of a card: a file, with an optional download URL and checksum."""

    file: str
    url: str | None = None
    checksum: str | None = None

    @field_validator("file")
    @classmethod
    def _validate_file(cls, file: str) -> str:
        if is_url(file):
            raise ValueError("expected a path; name a database under `database`, or a download under `url`")
        return file


class DatabaseSource(YamlRecord):
    """The `database` section of a card: a URL without a password, and a table or a query."""

    url: str
    #: The environment variable that contains the password.
    password_variable: str | None = None
    table: str | None = None
    query: str | None = None

    @field_validator("url")
    @classmethod
    def _validate_url(cls, url: str) -> str:
        if not is_url(url):
            raise ValueError("expected a URL such as postgresql://user@host/database")
        if has_password(url):
            raise ValueError("a card holds no password. Name its environment variable in password_variable")
        return url


class Simulation(YamlRecord):
    """The `simulation` section of a card: the simulator's name, the case count and the random seed."""

    process: str
    cases: int
    seed: int = 0


class ExpectedCounts(YamlRecord):
    """The `counts` section of a card, which is checked against the log to detect a different file version."""

    cases: int
    events: int
    activities: int


class Card(YamlRecord):
    """A dataset card: the source, read options, excluded columns and attribution of one event log."""

    description: str = ""
    source: FileSource | None = None
    database: DatabaseSource | None = None
    simulation: Simulation | None = None
    #: The key in `DERIVATIONS` of the function that is applied to the source table.
    derivation: str | None = None
    credit: str = ""
    doi: str = ""
    licence: str = ""
    #: Logs of the same family count as one when models are compared across datasets.
    family: str | None = None
    unit: Literal["seconds", "minutes", "hours", "days"] = "days"
    columns: Reading = Reading()
    #: Maps each column to exclude, or a glob pattern such as `*_[0-9]`, to the reason.
    excluded: dict[str, str] = {}  # noqa: RUF012
    #: Whether to parse values as the published benchmarks did: XES global defaults fill missing values, and
    #: markers such as `?` are not null.
    literal: bool = False
    #: Whether to run leakage detection. By default it runs only for cards outside the catalogue.
    audit: bool | None = None
    #: Whether a bundled card describes a raw export, which is read like a user's file: with layout and
    #: leakage detection, and with open cases.
    raw_export: bool = False
    #: The prefix lengths of the protocol `resource-prefix`.
    resource_lengths: tuple[int, ...] = ()
    #: Display names of activities, used in stories.
    activity_names: dict[str, str] = {}  # noqa: RUF012
    #: The parameters of the task `outcome`.
    outcome: dict[str, str] = {}  # noqa: RUF012
    counts: ExpectedCounts | None = None
    #: The base directory of relative paths, or `None` for a catalogue card.
    _directory: Path | None = PrivateAttr(None)

    @property
    def in_catalogue(self) -> bool:
        """Whether the card is bundled with ppm-zoo, and its log is read as in published benchmarks."""
        return self._directory is None and not self.raw_export

    @property
    def checks_leakage(self) -> bool:
        """Whether leakage detection runs on this log."""
        return not self.in_catalogue if self.audit is None else self.audit

    @property
    def read_options(self) -> Reading:
        """The card's read options, with the case table and query file resolved against its directory."""
        options = self.columns
        if self.database:
            options = Reading(table=self.database.table, query=self.database.query).over(options)
        if self._directory and options.case_table:
            case_table_path = self._directory / Path(options.case_table).expanduser()
            options = replace(options, case_table=str(case_table_path))
        if self._directory and options.query_file:
            options = replace(options, query=str(self._directory / options.query_file))
        return options

    @property
    def resolved_database(self) -> Database | None:
        """The card's database, with a SQLite path resolved against the card's directory."""
        if self.database is None:
            return None
        return Database.from_url(self.database.url, self.database.password_variable, self._directory)

    @property
    def local_path(self) -> Path | None:
        """The path of the source file, or `None` for a catalogue card or a source with a download URL."""
        if self._directory and self.source and not self.source.url:
            return self._directory / Path(self.source.file).expanduser()
        return None

    @field_validator("columns", mode="before")
    @classmethod
    def _wrap_strings_in_lists(cls, options: Any) -> Any:
        if not isinstance(options, dict):
            return options
        keys = [key for key in REPEATABLE_OPTIONS if isinstance(options.get(key), str)]
        return options | {key: [options[key]] for key in keys}

    @model_validator(mode="after")
    def _validate_single_source(self) -> Self:
        if [self.source, self.database, self.simulation].count(None) != 2:
            raise ValueError("set exactly one of `source`, `database` and `simulation`")
        return self


def _find_catalogue_paths() -> dict[str, Path]:
    return {path.stem: path for path in directories.get_bundled_path("datasets").glob("*.yaml")}


def list_card_names() -> list[str]:
    """List the names of the catalogue cards and of the cards that plug-ins register, sorted."""
    return sorted({*_find_catalogue_paths(), *plugins.find_entry_points("datasets")})


def load_card(name: str) -> Card:
    """Load the catalogue card `name`, or else the plug-in card of that name."""
    if path := _find_catalogue_paths().get(name):
        return Card.from_yaml(path)
    return load_card_file(plugins.load_entry_point(plugins.find_entry_points("datasets")[name], Path))


def load_card_file(path: Path) -> Card:
    """Load a card from outside the catalogue. Its relative paths are resolved against its directory."""
    card = Card.from_yaml(path)
    card._directory = path.absolute().parent
    return card


def is_user_dataset(card: Card | None) -> bool:
    """Return whether a log with `card`, or without a card, is outside the catalogue."""
    return card is None or not card.in_catalogue
