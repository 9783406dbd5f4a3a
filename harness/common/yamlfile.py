"""Loading of YAML files into validated Pydantic models."""

from pathlib import Path
from typing import Self

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError

from zoo.errors import UserError


def load_yaml(path: Path) -> object:
    """Parse the file at `path`. Raise a `UserError` if it is not valid YAML."""
    try:
        return yaml.load(path.read_bytes(), yaml.CSafeLoader)
    except yaml.YAMLError as error:
        raise UserError(f"{path} is not valid YAML: {error}") from None


class YamlRecord(BaseModel):
    """Base class of immutable records that are loaded from YAML and reject unknown fields."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    @classmethod
    def from_yaml(cls, path: Path) -> Self:
        """Load and validate the file at `path`. Raise a `UserError` that lists the invalid fields."""
        try:
            return cls.model_validate(load_yaml(path))
        except ValidationError as error:
            errors = error.errors()
            details = (f"{'.'.join(map(str, item['loc'])) or 'top'}: {item['msg']}" for item in errors)
            raise UserError(f"{path} is not a valid {cls.__name__.lower()}. {'; '.join(details)}.") from None
