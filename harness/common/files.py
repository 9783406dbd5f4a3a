"""Path predicates for partitioned logs, and file checksums."""

import hashlib
import re
from collections.abc import Iterable
from itertools import takewhile
from pathlib import Path

WILDCARD_PATTERN = re.compile(r"[*?]|\[.+\]")
#: Names that are never partitions: hidden files, Spark's metadata files and Excel's lock files.
HIDDEN_PREFIXES = (".", "_", "~$")


def is_partitioned(path: Path) -> bool:
    """Return whether `path` is a directory or a glob pattern. An existing file is never a pattern."""
    return path.is_dir() or (WILDCARD_PATTERN.search(str(path)) is not None and not path.exists())


def get_base_directory(path: Path) -> Path:
    """Return `path` if it is a directory, and otherwise its components before the first wildcard."""
    if path.is_dir():
        return path
    return Path(*takewhile(lambda component: not WILDCARD_PATTERN.search(component), path.parts))


def is_partition_path(path: Path, source: Path) -> bool:
    """Return whether a file at `path` would be read as a partition of `source`, a directory or glob."""
    directory, resolved_path = get_base_directory(source), path.resolve()
    if not is_partitioned(source) or not resolved_path.is_relative_to(directory.resolve()):
        return False
    relative_path = resolved_path.relative_to(directory.resolve())
    if any(component.startswith(HIDDEN_PREFIXES) for component in relative_path.parts):
        return False
    return source.is_dir() or relative_path.full_match(source.relative_to(directory))


def compute_file_digest(path: Path) -> str:
    """Compute the hexadecimal SHA-256 digest of the file at `path`."""
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def compute_checksums(directory: Path, *patterns: str) -> dict[str, str]:
    """Compute the digest of each file in `directory` that matches a glob pattern, by relative POSIX path."""
    paths = (path for pattern in patterns for path in directory.glob(pattern) if path.is_file())
    return {path.relative_to(directory).as_posix(): compute_file_digest(path) for path in paths}


def compute_metadata_digest(paths: Iterable[Path]) -> str:
    """Return a digest of the names, sizes and modification times of those `paths` that are files."""
    statuses = [(path, path.stat()) for path in sorted(paths) if path.is_file()]
    entries = [(str(path), status.st_size, status.st_mtime_ns) for path, status in statuses]
    return hashlib.sha256(repr(entries).encode()).hexdigest()
