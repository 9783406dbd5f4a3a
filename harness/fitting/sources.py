"""Find the files that a model's predictions depend on: its source code, and files named by its settings."""

import ast
import inspect
import os
import sys
from collections.abc import Iterable
from functools import cache
from importlib.metadata import packages_distributions
from itertools import chain
from pathlib import Path

import zoo
from zoo.model import Model
from zoo.settings import Fixed, Space

_ZOO_DIRECTORY = Path(zoo.__file__).parent
# The output heads calibrate every model's output, so all models depend on them.
_HEADS_MODULE_PATH = _ZOO_DIRECTORY / "inference" / "heads" / "__init__.py"
_get_package_distributions = cache(packages_distributions)


def find_plugin_paths(model_class: type[Model]) -> list[Path]:
    """Find a plugin model's top-level package or module, and the siblings that it imports transitively.

    Return an empty list for a built-in model.
    """
    plugin_name = model_class.__module__.partition(".")[0]
    if plugin_name == zoo.__name__:
        return []
    module = sys.modules[plugin_name]
    path = Path(next(iter(getattr(module, "__path__", [])), None) or inspect.getfile(module))
    siblings = _find_imported_siblings(
        [file.read_bytes() for file in _list_files(path)], plugin_name, path.parent
    )
    return list(dict.fromkeys([path, *siblings]))


def read_imported_siblings(source: bytes, directory: Path) -> dict[str, bytes]:
    """Read the Python files in `directory` that `source` imports transitively, by relative path."""
    files = [file for path in _find_imported_siblings([source], "", directory) for file in _list_files(path)]
    return {file.relative_to(directory).as_posix(): file.read_bytes() for file in files}


def _find_imported_siblings(sources: list[bytes], plugin_name: str, directory: Path) -> list[Path]:
    """Find the modules and packages in `directory` that `sources` import, directly or transitively."""
    paths: list[Path] = []
    # Breadth-first search: `sources` grows during the iteration.
    for source in sources:
        for name in sorted({name.partition(".")[0] for name in _parse_imports(source)} - {"zoo", "harness"}):
            if (sibling := _find_sibling_module(name, plugin_name, directory)) and sibling not in paths:
                paths.append(sibling)
                sources += [file.read_bytes() for file in _list_files(sibling)]
    return paths


def _find_sibling_module(name: str, plugin_name: str, directory: Path) -> Path | None:
    """Find the module or package `name` in `directory`, unless another distribution installed it."""
    path = directory / name if (directory / name / "__init__.py").is_file() else directory / f"{name}.py"
    if not path.exists():
        return None
    if directory.name in ("site-packages", "dist-packages"):
        distributions = _get_package_distributions()
        return path if set(distributions.get(name, [])) & set(distributions.get(plugin_name, [])) else None
    return path


def list_plugin_files(model_classes: Iterable[type[Model]]) -> list[Path]:
    """List the source and data files of the plugin models among `model_classes`."""
    files = []
    for path in dict.fromkeys(chain.from_iterable(map(find_plugin_paths, model_classes))):
        # A package that contains the working directory also contains the store and the results.
        contains_outputs = Path.cwd().resolve().is_relative_to(path.resolve())
        files += _list_files(path, "**/*.py" if contains_outputs else "**/*")
    return files


def list_imported_zoo_files(model_classes: Iterable[type[Model]]) -> list[Path]:
    """List the source files of `zoo` that `model_classes` import, directly or transitively."""
    pending_files = [_HEADS_MODULE_PATH]
    for model_class in model_classes:
        plugin_files = [file for path in find_plugin_paths(model_class) for file in _list_files(path)]
        pending_files += plugin_files or [Path(inspect.getfile(model_class))]
    visited_files = set()
    while pending_files:
        if (file := pending_files.pop()) not in visited_files:
            visited_files.add(file)
            pending_files += filter(None, map(_find_zoo_module, _parse_imports(file.read_bytes())))
    return sorted(file for file in visited_files if file.is_relative_to(_ZOO_DIRECTORY))


def list_setting_files(space: Space, model_class: type[Model]) -> list[Path]:
    """List the files that setting values name, and the files directly in the directories that they name.

    A value of an enumerated setting is never a path. A directory name without a separator is a path only if
    the directory has a pretrained model's `config.json`, or the setting is a plugin's free-text setting.
    """
    files = []
    for name, setting in space.items():
        declaration = model_class.space.get(name)
        if declaration is None or (isinstance(declaration, Fixed) and declaration.allowed):
            continue
        allow_bare_name = isinstance(declaration, Fixed) and not model_class.__module__.startswith("zoo.")
        for value in getattr(setting, "options", [setting.default]):
            if isinstance(value, str) and value and _is_path(value, allow_bare_name):
                files += _list_files(Path(value), "*")
    return files


def _is_path(text: str, allow_bare_name: bool) -> bool:
    path = Path(text)
    try:
        if path.is_dir():
            return allow_bare_name or "/" in text or os.sep in text or (path / "config.json").is_file()
        return path.is_file()
    except OSError:
        # For example, `text` exceeds the maximum length of a file name.
        return False


def _list_files(path: Path, pattern: str = "**/*.py") -> list[Path]:
    """List `path` if it is a file, or else its files that match `pattern`, except hidden and cache files."""
    if path.is_file():
        return [path]
    return [
        file
        for file in sorted(filter(Path.is_file, path.glob(pattern)))
        if not any(part.startswith((".", "__pycache__")) for part in file.relative_to(path).parts)
    ]


@cache
def _find_zoo_module(name: str) -> Path | None:
    """Resolve a dotted name to its source file, or to `None` if it is not a module of `zoo`."""
    package_name, *submodule_names = name.split(".")
    path = _ZOO_DIRECTORY.joinpath(*submodule_names)
    candidates = [path / "__init__.py", path.with_suffix(".py")] if package_name == zoo.__name__ else []
    return next(filter(Path.is_file, candidates), None)


@cache
def _parse_imports(source: bytes) -> frozenset[str]:
    """Return the absolutely imported names that may be modules. `from a import b` gives `a` and `a.b`."""
    try:
        tree = ast.parse(source)
    except SyntaxError, ValueError:
        return frozenset()
    names = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            names |= {node.module, *(f"{node.module}.{alias.name}" for alias in node.names)}
    return frozenset(names)
