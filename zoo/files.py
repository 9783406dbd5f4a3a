"""Atomic file writes, and detection of full-disk errors."""

import errno
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_DISK_FULL_MESSAGES = (os.strerror(errno.ENOSPC), os.strerror(errno.EDQUOT), "database or disk is full")
_PARTIAL_PREFIX = ".partial-"
_PROBE_BYTES = 65536


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path with the name of `path`, which replaces `path` if the block succeeds.

    A symbolic link stays, and its target is replaced. The permissions of an existing file are kept; until
    then only the owner can read the temporary file. A device or pipe is written directly.
    """
    if path.exists() and not path.is_file():
        yield path
        return
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=_PARTIAL_PREFIX, dir=target.parent) as directory:
        temporary_path = Path(directory, path.name)
        if target.exists():
            temporary_path.touch(0o600)
        with detect_full_disk(target.parent):
            yield temporary_path
        if target.exists():
            _copy_permissions(target, temporary_path)
        temporary_path.replace(target)


def _copy_permissions(source: Path, destination: Path) -> None:
    """Copy the mode and access control list, and the group and owner where this process may set them."""
    source_stat, destination_stat = source.stat(), destination.stat()
    # A file system without permissions, such as FAT or an SMB mount, refuses these calls.
    with suppress(PermissionError):
        shutil.copystat(source, destination)
        os.utime(destination)
    with suppress(OSError):
        if source_stat.st_gid != destination_stat.st_gid:
            os.chown(destination, -1, source_stat.st_gid)
        if source_stat.st_uid != destination_stat.st_uid:
            os.chown(destination, source_stat.st_uid, -1)


def remove_partial_writes(path: Path) -> None:
    """Remove the temporary files of interrupted writes to `path`. No other process may be writing it."""
    for directory in path.resolve().parent.glob(f"{_PARTIAL_PREFIX}*"):
        if os.path.exists(directory / path.name):  # noqa: PTH110  (`Path.exists` raises without permission)
            shutil.rmtree(directory)


@contextmanager
def detect_full_disk(directory: Path) -> Iterator[None]:
    """If the block raises, attempt a write to `directory`, so that a full disk raises its own `OSError`.

    LightGBM, XGBoost and PyTorch report a failed write without its cause.
    """
    try:
        yield
    except Exception:
        with tempfile.TemporaryFile(dir=directory) as probe_file:
            probe_file.write(bytes(_PROBE_BYTES))
        raise


def is_disk_full(error: BaseException | None) -> bool:
    """Return whether a full disk or quota caused `error`, judging by the messages in its exception chain."""
    # Most libraries propagate only the operating system's message, not its error number.
    while error is not None:
        if any(message in str(error) for message in _DISK_FULL_MESSAGES):
            return True
        error = error.__cause__ or error.__context__
    return False
