"""A readers-writer file lock: any number of benchmarks may use a directory at once, or one `clean`.

Each benchmark holds its own lock file, which the operating system releases even if the process is killed.
"""

import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from harness.common import directories
from harness.store.connection import Store
from zoo.errors import UserError


@contextmanager
def acquire_shared_lock(store: Store) -> Iterator[None]:
    """Hold the shared lock during the block. Wait while a `clean` holds the exclusive lock."""
    with ExitStack() as stack:
        for directory in _create_lock_directories(store):
            lock_file = directory / f"{uuid.uuid4().hex}.run"
            stack.callback(lock_file.unlink, missing_ok=True)
            with FileLock(directory / "clean.lock"):
                stack.enter_context(FileLock(lock_file))
        yield


@contextmanager
def acquire_exclusive_lock(store: Store) -> Iterator[None]:
    """Hold the exclusive lock during the block. Raise `UserError` if a benchmark holds the shared lock."""
    with ExitStack() as stack:
        for directory in _create_lock_directories(store):
            stack.enter_context(FileLock(directory / "clean.lock"))
            for lock_file in directory.glob("*.run"):
                try:
                    with FileLock(lock_file, blocking=False):
                        pass
                except Timeout:
                    raise UserError(
                        f"A benchmark is running in {directory.parents[1]}. Run `clean` after it ends."
                    ) from None
                lock_file.unlink(missing_ok=True)
        yield


def _create_lock_directories(store: Store) -> list[Path]:
    """Create and return the lock directories of the fit cache and of a SQLite store, which often coincide."""
    roots = {Path.cwd(), store.database.path.parent} if store.database else {Path.cwd()}
    lock_directories = [directories.get_lock_directory(root) for root in sorted(roots)]
    for directory in lock_directories:
        directory.mkdir(parents=True, exist_ok=True)
    return lock_directories
