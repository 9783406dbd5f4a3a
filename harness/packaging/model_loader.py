"""Load a packaged model with its bundled code, independently of the modules that are already imported.

Every model contains a copy of this file, which MLflow imports as `LOADER_MODULE_NAME`, so it may use only
the standard library. A process imports it once for all models: change that name if the model layout
changes.
"""

import importlib
import importlib.util
import sys
import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

LOADER_MODULE_NAME = "ppm_zoo_loader"
#: MLflow permanently prepends a model's `code` directory to `sys.path`. The packages are in this
#: subdirectory of it, so that they do not shadow installed packages.
BUNDLE_DIRECTORY_NAME = "bundle"

_import_lock = threading.RLock()


def _load_pyfunc(data_path: str) -> Any:
    """Load the model at `data_path` (`data/predictor`). This is MLflow's loader module entry point."""
    bundle = Path(data_path).absolute().parents[1] / "code" / BUNDLE_DIRECTORY_NAME
    with _import_lock:
        # Fallback for environments in which ppm-zoo is not installed.
        sys.path.append(str(bundle))
        packages = find_packages(bundle)
        if all(_matches_importable_package(name, bundled_path) for name, bundled_path in packages.items()):
            return importlib.import_module("zoo.serving")._load_pyfunc(data_path)
        with isolate_imports(bundle, packages):
            return importlib.import_module("zoo.serving")._load_pyfunc(data_path)


def find_packages(bundle: Path) -> dict[str, Path]:
    """Return the paths of the top-level packages and modules in `bundle`, by import name."""
    return {path.stem: path for path in bundle.glob("*") if path.name != "__pycache__"}


@contextmanager
def isolate_imports(bundle: Path, packages: Collection[str]) -> Iterator[None]:
    """Import `packages` from `bundle` during the block, and restore `sys.modules` afterwards.

    Objects created in the block keep their references to the bundled modules.
    """
    with _import_lock:
        previous_modules = unload_modules(packages)
        sys.path.insert(0, str(bundle))
        try:
            yield
        finally:
            sys.path.remove(str(bundle))
            unload_modules(packages)
            sys.modules.update(previous_modules)


def unload_modules(packages: Collection[str]) -> dict[str, ModuleType]:
    """Remove `packages` and their submodules from `sys.modules`, and return the removed modules."""
    names = [name for name in list(sys.modules) if name.partition(".")[0] in packages]
    return {name: sys.modules.pop(name) for name in names}


def _matches_importable_package(name: str, bundled_path: Path) -> bool:
    """Return whether `import name` resolves to `bundled_path`, or to identical source code."""
    spec = importlib.util.find_spec(name)
    if spec is None:
        return False
    import_path = Path(next(iter(spec.submodule_search_locations or []), spec.origin or ""))
    return import_path == bundled_path or _read_sources(import_path) == _read_sources(bundled_path)


def _read_sources(package: Path) -> dict[Path, bytes]:
    files = [package] if package.is_file() else package.rglob("*.py")
    return {file.relative_to(package): file.read_bytes() for file in files}
