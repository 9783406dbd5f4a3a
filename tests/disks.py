"""Size-limited and read-only file systems. Tests that need a mount are skipped without that privilege."""

import os
import shutil
import subprocess
from contextlib import contextmanager

import pytest


@contextmanager
def _mount_file_system(directory, *arguments):
    command = ["mount", *map(str, arguments), str(directory)]
    if not shutil.which("mount") or subprocess.run(command, capture_output=True).returncode:
        pytest.skip("this account cannot mount a file system")
    try:
        yield directory
    finally:
        # Unmount lazily, because MLflow keeps its database open.
        subprocess.run(["umount", "--lazy", directory], check=True)


def mount_small_disk(directory, megabytes):
    directory.mkdir()
    return _mount_file_system(directory, "-t", "tmpfs", "-o", f"size={megabytes}m", "tmpfs")


@contextmanager
def fill_disk(disk, free_kilobytes):
    """Fill `disk` for the duration of the block, leaving `free_kilobytes` free."""
    filler_file = disk / "filler"
    filler_file.write_bytes(bytes(max(shutil.disk_usage(disk).free - 1024 * free_kilobytes, 0)))
    try:
        yield
    finally:
        filler_file.unlink()


@contextmanager
def make_read_only(directory):
    """Make `directory` read-only during the block. Change into it only inside the block, as it may be
    remounted.
    """
    if os.geteuid() == 0:  # Root bypasses file permissions.
        with _mount_file_system(directory, "-o", "bind,ro", directory):
            yield
        return
    subprocess.run(["chmod", "-R", "a-w", directory], check=True)
    try:
        yield
    finally:
        subprocess.run(["chmod", "-R", "u+w", directory], check=True)


def read_file_contents(directory):
    return {path.relative_to(directory): path.read_bytes() for path in directory.rglob("*") if path.is_file()}
