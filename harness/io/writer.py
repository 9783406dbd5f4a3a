"""The writer of every output. It never replaces an input, nor a user's file in an output directory."""

import hashlib
import logging
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from harness.common.files import compute_file_digest, is_partition_path
from harness.common.urls import is_url
from harness.io.legacy_outputs import is_legacy_output
from zoo.errors import UserError
from zoo.files import write_atomically

logger = logging.getLogger("ppm_zoo")

MANIFEST_PATH = Path(".ppm-zoo-outputs", "manifest")
BACKUP_DIRECTORY = Path(".ppm-zoo-outputs", "backup")


def _check_not_input(path: Path, inputs: Iterable[Path]) -> None:
    """Raise `UserError` if `path` is one of `inputs`, or would be read as a partition of one."""
    for source in inputs:
        if path.exists() and source.exists() and path.samefile(source):
            raise UserError(
                f"The output {path} is also an input ({source}), which would be lost. Choose another --out."
            )
        if is_partition_path(path, source):
            raise UserError(
                f"The output {path} would be read as a partition of the log {source}. Choose another --out."
            )


@dataclass(frozen=True)
class OutputFile:
    """A file that the user named explicitly. It is replaced unless it is an input."""

    path: Path

    @classmethod
    def prepare(cls, out: str | Path, inputs: Iterable[Path] = ()) -> Self:
        """Validate the path `out`. Raise `UserError` if it is a directory or one of `inputs`."""
        path = Path(out).expanduser()
        if path.is_dir():
            raise UserError(f"The output {path} is a directory. Specify a file.")
        _check_not_input(path, inputs)
        return cls(path)

    @property
    def is_html(self) -> bool:
        """Whether the file's suffix is that of an HTML page."""
        return self.path.suffix.lower() in (".html", ".htm")

    @contextmanager
    def write(self) -> Iterator[Path]:
        """Yield a temporary path, which replaces the file if the block succeeds."""
        with write_atomically(self.path) as temporary_path:
            yield temporary_path


@dataclass(frozen=True)
class OutputDirectory:
    """A directory whose file names ppm-zoo chooses. Only a file that ppm-zoo wrote is replaced.

    The manifest lists the SHA-256 and relative path of every version written. It is append-only, and a line
    is added before its file is renamed into place, so it stays valid under interrupted and concurrent runs.
    """

    path: Path
    inputs: Sequence[Path] = ()

    @classmethod
    def prepare(cls, out: str | Path, names: Iterable[str], inputs: Sequence[Path] = ()) -> Self:
        """Create the directory, or raise `UserError` if one of the files `names` cannot be replaced."""
        if is_url(out):
            raise UserError("This command writes to a directory, not to a database. Choose another --out.")
        directory = cls(Path(out).expanduser().absolute(), inputs)
        for name in names:
            directory.check_replaceable(name)
        try:
            directory.path.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise UserError(
                f"Cannot create the directory {directory.path}: {error.strerror}. Choose another --out."
            ) from None
        return directory

    def check_replaceable(self, name: str) -> str | None:
        """Raise `UserError` if the file `name` is an input or the user's.

        Returns:
            The file's digest if it is an output from before manifests, and otherwise `None`.
        """
        path = self.path / name
        _check_not_input(path, self.inputs)
        if not path.exists():
            return None
        reason = "was not written by ppm-zoo"
        if path.is_file():
            # Hash before reading the manifest, which by then lists any version that a concurrent run wrote.
            with path.open("rb") as stream:
                digest = hashlib.file_digest(stream, "sha256").hexdigest()
                manifest = self._read_manifest()
                if f"{digest} {name}\n" in manifest:
                    return None
                if f" {name}\n" in manifest:
                    reason = "has changed since ppm-zoo wrote it"
                elif is_legacy_output(self.path, name, stream):
                    return digest
        raise UserError(f"{path} {reason}, and would be lost. Move or delete it, or choose another --out.")

    @contextmanager
    def write(self, name: str) -> Iterator[Path]:
        """Yield a temporary path, which replaces the file `name` (a relative POSIX path) on success."""
        path = self.path / name
        with OutputFile(path).write() as temporary_path:
            yield temporary_path
            digest = compute_file_digest(temporary_path)
            # Identical content loses nothing, as when `score` reads a file from `predictions/`.
            is_unchanged = path.is_file() and compute_file_digest(path) == digest
            if not is_unchanged and (legacy_digest := self.check_replaceable(name)):
                self._back_up_file(name)
                self._record_digest(name, legacy_digest)
            self._record_digest(name, digest)

    def list_written_files(self) -> set[Path]:
        """Return the paths of all files that the manifest lists, including those deleted since."""
        return {self.path / line.partition(" ")[2] for line in self._read_manifest().splitlines()}

    def _back_up_file(self, name: str) -> None:
        """Keep a copy of a file that is recognised only by its format, since the user may have edited it."""
        backup_path = self.path / BACKUP_DIRECTORY / name
        if not backup_path.exists():
            with write_atomically(backup_path) as temporary_path:
                shutil.copy2(self.path / name, temporary_path)
            logger.info("Copied %s, which an earlier release wrote, to %s.", name, backup_path)

    def _read_manifest(self) -> str:
        path = self.path / MANIFEST_PATH
        return path.read_text(encoding="utf-8", errors="replace") if path.exists() else ""

    def _record_digest(self, name: str, digest: str) -> None:
        """Append the `digest` of the file `name` to the manifest, unless it is already listed."""
        if (line := f"{digest} {name}\n") not in self._read_manifest():
            (self.path / MANIFEST_PATH).parent.mkdir(exist_ok=True)
            with (self.path / MANIFEST_PATH).open("a", encoding="utf-8") as stream:
                stream.write(line)
