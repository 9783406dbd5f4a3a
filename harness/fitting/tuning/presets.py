"""Reads and writes presets: named settings, grids and ensembles, by model family. Reads portfolios."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Annotated, NamedTuple, Self

import yaml
from pydantic import Field, TypeAdapter, ValidationError

from harness.common import directories
from harness.common.yamlfile import YamlRecord, load_yaml
from zoo.errors import UserError, make_unknown_name_error
from zoo.model import Model
from zoo.settings import Settings, SettingValue

_BUNDLED_FILE = "benchmarks/presets.yaml"
# Inside the package, because a cluster's workers receive only the packages.
PORTFOLIO_FILE = Path(__file__).with_name("portfolios.yaml")


class _MemberEntry(YamlRecord):
    weight: Annotated[float, Field(gt=0, allow_inf_nan=False)]
    settings: dict[str, SettingValue] = {}  # noqa: RUF012


_Grid = Annotated[list[SettingValue], Field(min_length=1)]
_Entry = dict[str, SettingValue | _Grid] | Annotated[list[_MemberEntry], Field(min_length=1)]
_Document = dict[str, dict[str, _Entry]]


class Preset(NamedTuple):
    """The unparsed setting values of one model, or of each member of an ensemble with its weight."""

    overrides: dict[str, str]
    members: list[tuple[dict[str, str], float]]


@dataclass(frozen=True)
class Presets:
    """The presets of the user's file, by name and model family. They take precedence over bundled ones."""

    document: _Document = field(default_factory=dict)

    @classmethod
    def from_file(cls, path: str | Path | None) -> Self:
        """Read and validate the YAML file at `path`. With `None`, only the bundled presets exist."""
        if path is None:
            return cls()
        if not (path := Path(path).expanduser()).is_file():
            raise UserError(f"There is no file {path}. --presets must be a YAML file.")
        return cls(_read_document(path))

    def has_preset(self, name: str, family: str) -> bool:
        """Return whether the user's file defines the preset `name` for `family`."""
        return family in self.document.get(name, {})

    def load_preset(self, name: str, family: str) -> Preset:
        """Return the preset `name` of the model `family`. A list of values becomes `a|b`."""
        documents = (_read_document(directories.get_bundled_path(_BUNDLED_FILE)), self.document)
        entries = {key: item[family] for items in documents for key, item in items.items() if family in item}
        if name not in entries:
            error = make_unknown_name_error(f"{family} preset", name, entries)
            raise UserError(f"{error} Give a file of your own presets with --presets.")
        if isinstance(entry := entries[name], dict):
            return Preset(_format_values(entry), [])
        return Preset({}, [(_format_values(member.settings), member.weight) for member in entry])


def _read_document(path: Path) -> _Document:
    try:
        return TypeAdapter(_Document).validate_python(load_yaml(path))
    except ValidationError as error:
        location = ".".join(map(str, error.errors()[0]["loc"][:2])) or "the top level"
        raise UserError(
            f"{path} is not a valid presets file, at {location}. Expected `PRESET: {{MODEL: {{SETTING: "
            "VALUE or [VALUES]}}`, or for an ensemble `PRESET: {MODEL: [{weight: NUMBER, settings: {...}}]}`."
        ) from None


def _format_values(settings: Mapping[str, SettingValue | list[SettingValue]]) -> dict[str, str]:
    return {
        name.replace("-", "_"): "|".join(map(str, value if isinstance(value, list) else [value]))
        for name, value in settings.items()
    }


def format_presets(document: Mapping[str, object]) -> str:
    """Serialise `document`, a mapping from preset name to model family to entry, as a presets file."""
    return yaml.safe_dump(document, sort_keys=False, allow_unicode=True)


def get_portfolio_key(model_class: type[Model]) -> str:
    """Return the key of `model_class` in `PORTFOLIO_FILE`. A subclass has its own, as its defaults differ."""
    return f"{model_class.__module__}:{model_class.__qualname__}"


def load_portfolio(model_class: type[Model]) -> list[Settings]:
    """Return the portfolio of `model_class`, which is empty unless `PORTFOLIO_FILE` lists that class."""
    return _read_portfolios().get(get_portfolio_key(model_class), [])


@cache
def _read_portfolios() -> dict[str, list[Settings]]:
    document = load_yaml(PORTFOLIO_FILE)
    return TypeAdapter(dict[str, list[Settings]]).validate_python(document)
