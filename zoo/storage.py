"""Serialisation of models as JSON, safetensors and each library's native format, with a format version."""

import functools
import json
from collections.abc import Callable
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np
from pydantic import TypeAdapter
from safetensors.numpy import load_file, save

from zoo.data.events import Array
from zoo.errors import UserError
from zoo.files import detect_full_disk, write_atomically
from zoo.migrations import MOVED_CLASSES, migrate_model_directory
from zoo.model import Model, Runtime

FORMAT_VERSION = 4
# Cached, because constructing an adapter takes milliseconds.
_get_adapter: Callable[[Any], TypeAdapter] = functools.cache(TypeAdapter)


class ModelCodeError(UserError):
    """The class of a saved model cannot be imported, or its version is incompatible."""


def write_json(path: Path, content: Any) -> None:
    """Write `content` to `path` as JSON, atomically."""
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(json.dumps(content), encoding="utf-8")


def read_json(path: Path) -> Any:
    """Parse the UTF-8 JSON file at `path`."""
    return json.loads(path.read_text(encoding="utf-8"))


def to_json(record: Any, record_type: Any = None) -> Any:
    """Convert a dataclass, or a container of type `record_type`, to JSON-serialisable values."""
    return _get_adapter(record_type or type(record)).dump_python(record)


def from_json[T](content: Any, record_type: type[T]) -> T:
    """Validate `content`, a result of `to_json`, and convert it to `record_type`."""
    return _get_adapter(record_type).validate_python(content)


def write_arrays(path: Path, arrays: dict[str, Array]) -> None:
    """Write the named `arrays` to `path` in safetensors format."""
    # safetensors ignores strides, and its `save_file` creates a file that only the owner can read.
    path.write_bytes(save({name: np.ascontiguousarray(array) for name, array in arrays.items()}))


def read_arrays(path: Path) -> dict[str, Array]:
    """Read the named arrays of the safetensors file at `path`."""
    return load_file(path)


def check_format_version(version: int, label: str) -> None:
    """Raise a `UserError` about the data named `label` if its format `version` is above `FORMAT_VERSION`."""
    if version > FORMAT_VERSION:
        raise UserError(f"{label} has format {version}; the maximum is {FORMAT_VERSION}. Upgrade ppm-zoo.")


def save_model(model: Model, directory: Path) -> None:
    """Save `model` to `directory`, with its class path, version and settings in `model.json`."""
    directory.mkdir(parents=True, exist_ok=True)
    with detect_full_disk(directory):
        model.save(directory)
    path = f"{type(model).__module__}:{type(model).__qualname__}"
    header = {"format": FORMAT_VERSION, "class": path, "version": model.version, "settings": model.settings}
    write_json(directory / "model.json", header)


def load_model(directory: Path, runtime: Runtime | None = None) -> Model:
    """Load the model that `save_model` wrote to `directory`, in the current or an earlier format."""
    header = read_json(directory / "model.json")
    check_format_version(header["format"], "The saved model")
    model_class = _import_saved_class(MOVED_CLASSES.get(header["class"], header["class"]), header["version"])
    model = model_class(header["settings"], runtime)
    with migrate_model_directory(directory, model_class) as migrated_directory:
        model.load(migrated_directory)
    return model


def _import_saved_class(path: str, saved_version: int) -> type[Model]:
    try:
        model_class = resolve_name(path)
    except (ImportError, AttributeError) as error:
        raise ModelCodeError(
            f"The saved model needs {path}, which cannot be imported: {error}. "
            "Install its package and dependencies, or fit the model again."
        ) from error
    version = model_class.version
    message = f"The model was saved by version {saved_version} of {path}, and this is version {version}."
    if saved_version > version:
        raise ModelCodeError(f"{message} Upgrade the package that provides the class.")
    # Built-in models reproduce the predictions of their earlier versions, which tests/released verifies.
    declaring_class = next(base for base in model_class.__mro__ if "version" in vars(base))
    if saved_version < version and not declaring_class.__module__.startswith("zoo."):
        raise ModelCodeError(f"{message} Its predictions could differ, so fit it again.")
    return model_class
