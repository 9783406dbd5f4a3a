"""An immutable copy of a model's source code, which any process can import.

The module's name contains the digest of the code. An edited file is therefore a new module: it is fitted
again, and neither a long-lived worker nor a saved model ever gets another version of it.
"""

import hashlib
import importlib
import re
import sys
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Self

from harness.common.directories import get_cache_directory
from harness.common.naming import compute_digest
from harness.fitting.sources import read_imported_siblings
from zoo.files import write_atomically

_IMPORTED_SNAPSHOTS: dict[str, CodeSnapshot] = {}


@dataclass(frozen=True)
class CodeSnapshot:
    """The source of the module `module_name`, and of the sibling modules and packages that it imports."""

    module_name: str
    source: bytes
    #: The contents of the sibling files, by relative path.
    siblings: dict[str, bytes]

    @classmethod
    def from_source(cls, name: str, source: bytes, directory: Path) -> Self:
        """Snapshot `source` and its imports from `directory`. The module's name starts with `name`."""
        siblings = read_imported_siblings(source, directory)
        digests = {
            path: hashlib.sha256(content).hexdigest() for path, content in (siblings | {"": source}).items()
        }
        stem = re.sub(r"\W|^(?=\d)", "_", name, flags=re.ASCII)
        return cls(f"{stem}_{compute_digest(digests)[:12]}", source, siblings)

    def import_module(self) -> ModuleType:
        """Write the files to the cache directory, and import the module unless it is already imported.

        The siblings are visible only during the import, so that they shadow no module of the process.
        """
        directory = get_cache_directory() / "model-code" / self.module_name
        for name, content in (self.siblings | {f"{self.module_name}.py": self.source}).items():
            if not (path := directory / name).is_file() or path.read_bytes() != content:
                with write_atomically(path) as temporary_path:
                    temporary_path.write_bytes(content)
        shadowed_modules = self._unload_siblings()
        sys.path.insert(0, str(directory))
        try:
            importlib.invalidate_caches()
            module = importlib.import_module(self.module_name)
        finally:
            sys.path.remove(str(directory))
            self._unload_siblings()
            sys.modules.update(shadowed_modules)
        _IMPORTED_SNAPSHOTS[self.module_name] = self
        return module

    def _unload_siblings(self) -> dict[str, ModuleType]:
        packages = {path.partition("/")[0].removesuffix(".py") for path in self.siblings}
        return {
            name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] in packages
        }


def find_snapshot(model_class: type) -> CodeSnapshot | None:
    """Return the snapshot that defines `model_class`, or `None` if an ordinary module does."""
    return _IMPORTED_SNAPSHOTS.get(model_class.__module__)


def create_after_import[T](object_type: type[T], snapshot: CodeSnapshot | None) -> T:
    """Import `snapshot`, and return an empty `object_type`, whose pickled state may refer to that code."""
    if snapshot:
        snapshot.import_module()
    return object.__new__(object_type)
