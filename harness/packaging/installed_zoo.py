"""Prevent the `zoo` package of an old saved model from shadowing the installed one.

A model saved by ppm-zoo 0.2.0 or earlier has its own `zoo` in the directory that MLflow prepends to
`sys.path`. After such a model is loaded, `import zoo` would resolve to that copy.
"""

import sys
from pathlib import Path

from harness.packaging.model_loader import find_packages, unload_modules


def use_installed_zoo() -> None:
    """Make `import zoo` resolve to the installed package. Loaded models continue to use their own code."""
    for entry in [entry for entry in sys.path if _is_legacy_code_directory(Path(entry))]:
        sys.path.remove(entry)
        sys.path.append(entry)
        unload_modules([name for name in find_packages(Path(entry)) if _was_imported_from(Path(entry), name)])
    # After this import, submodules resolve through `zoo.__path__`, regardless of later `sys.path` changes.
    import zoo  # noqa: F401


def _is_legacy_code_directory(path: Path) -> bool:
    return path.name == "code" and (path / "zoo").is_dir() and path.with_name("MLmodel").exists()


def _was_imported_from(directory: Path, name: str) -> bool:
    file = getattr(sys.modules.get(name), "__file__", None)
    return file is not None and Path(file).is_relative_to(directory.absolute())
