"""Registers a model that is given as a class or as `path.py[:Class][:settings]`, under its class name."""

import inspect
import re
import sys
import traceback
from pathlib import Path

from harness.fitting.user_models.class_source import build_module_source, is_importable
from harness.fitting.user_models.snapshot import CodeSnapshot
from zoo.errors import UserError, format_list, make_unknown_name_error
from zoo.model import Model
from zoo.registry import register_model_class

#: A registered name or the path of a Python file, either with optional settings, or a model class.
type ModelArgument = str | Path | type[Model]

_FILE_PATTERN = re.compile(r"(?P<path>(?:[A-Za-z]:)?[^:]+\.py)(?::(?P<name>\w+))?(?P<settings>:.*)?")


def resolve_model_argument(model: ModelArgument) -> str:
    """Return `model` as `name:settings`. A class or a file is imported and registered for this process."""
    if isinstance(model, type) and issubclass(model, Model):
        return register_model_class(model if is_importable(model) else _import_copy(model))
    if not isinstance(model, str | Path):
        raise UserError(f"model must be a name, a .py file or a subclass of zoo.model.Model, not {model!r}.")
    if not (match := _FILE_PATTERN.fullmatch(str(model))):
        return str(model)
    if not (path := Path(match["path"]).expanduser()).is_file():
        raise UserError(f"There is no file {path.absolute()}. --model must be a model name or a .py file.")
    snapshot = CodeSnapshot.from_source(path.stem, path.read_bytes(), path.parent)
    return register_model_class(_select_class(snapshot, match["name"], str(path))) + (match["settings"] or "")


def resolve_model_path(model: str, directory: Path) -> str:
    """Return `model` with the path of its file, if it has one, resolved relative to `directory`."""
    match = _FILE_PATTERN.fullmatch(model)
    return f"{directory / Path(match['path']).expanduser()}{model[match.end('path') :]}" if match else model


def _import_copy(model_class: type[Model]) -> type[Model]:
    """Import a snapshot of a class that was defined in a script, a notebook or a function."""
    name, source = model_class.__name__, build_module_source(model_class)
    directory = Path(getattr(sys.modules[model_class.__module__], "__file__", None) or "notebook").parent
    return _select_class(CodeSnapshot.from_source(name.lower(), source.encode(), directory), name, name)


def _select_class(snapshot: CodeSnapshot, name: str | None, label: str) -> type[Model]:
    """Import `snapshot`, and return its model class `name`, or else its only one. Errors refer to `label`."""
    try:
        module = snapshot.import_module()
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if Path(frame.filename).stem == snapshot.module_name]
        location = f" at line {lines[-1]}" if lines else ""
        raise UserError(f"{label} cannot be imported{location}: {type(error).__name__}: {error}") from error
    classes = {
        key: value
        for key, value in inspect.getmembers(module, inspect.isclass)
        if issubclass(value, Model) and (value.__module__, value.__name__) == (module.__name__, key)
    }
    if name and name not in classes:
        raise make_unknown_name_error(f"model class in {label} called", name, classes)
    if not classes:
        raise UserError(f"{label} defines no subclass of zoo.model.Model.")
    names = (
        [name] if name else [key for key in classes if not inspect.isabstract(classes[key])] or list(classes)
    )
    if len(names) > 1:
        raise UserError(f"{label} defines the models {format_list(names)}. Choose one: {label}:{names[0]}.")
    if missing_methods := sorted(classes[names[0]].__abstractmethods__):
        raise UserError(f"The model {names[0]} must define the methods {format_list(missing_methods)}.")
    return classes[names[0]]
