"""Locating a card's file in `PPM_ZOO_DATA` or the download cache, and downloading and verifying it."""

import gzip
import hashlib
import os
import zlib
from pathlib import Path

from filelock import FileLock

from harness.common.directories import get_cache_directory
from harness.common.urls import mask_password
from harness.logs.catalogue.cards import FileSource
from zoo.errors import UserError

_TIMEOUT_SECONDS = 30


class DatasetUnavailableError(UserError):
    """Raised if a card's file is neither local nor downloadable. A suite reports the error and continues."""


def _matches_checksum(path: Path, checksum: str | None, decompress: bool = False) -> bool:
    """Return whether `path` matches `checksum`, given as `ALGORITHM:DIGEST` or as a SHA-256 digest.

    With `decompress`, the checksum is that of the content of the gzip file `path`.
    """
    if checksum is None:
        return True
    algorithm, _, expected = checksum.lower().rpartition(":")
    if algorithm and algorithm not in hashlib.algorithms_available:
        raise UserError(f"source.checksum has the unknown algorithm {algorithm!r}. Use sha256:... or md5:...")
    try:
        with gzip.open(path) if decompress else path.open("rb") as stream:
            return hashlib.file_digest(stream, algorithm or "sha256").hexdigest() == expected
    except gzip.BadGzipFile, EOFError, zlib.error:
        return False


def verify_file(path: Path, source: FileSource) -> Path:
    """Return `path` if the file exists and matches `source.checksum`, else raise `UserError`."""
    if not path.is_file():
        raise UserError(f"There is no file {path}. Correct `source.file` in the card.")
    if not _matches_checksum(path, source.checksum, decompress=path.name == f"{Path(source.file).name}.gz"):
        raise UserError(
            f"{path} does not have the checksum {source.checksum}: it is corrupt or a different "
            f"version. Remove it, or replace it with {mask_password(source.url or 'the original')}."
        )
    return path


def _list_user_paths(source: FileSource) -> list[Path]:
    """List the paths of `source` and of a gzip copy of it in `PPM_ZOO_DATA`, if that is set."""
    directory = os.environ.get("PPM_ZOO_DATA")
    names = [source.file, f"{source.file}.gz"]
    return [Path(directory).expanduser() / name for name in names] if directory else []


def list_local_paths(source: FileSource) -> list[Path]:
    """List the paths that `fetch_file` checks before it downloads the file."""
    return [*_list_user_paths(source), get_cache_directory() / "downloads" / source.file]


def fetch_file(source: FileSource) -> Path:
    """Return the verified local path of `source`: in `PPM_ZOO_DATA`, else in the download cache.

    A missing or corrupt cached file is downloaded again. A file that the user supplied is never overwritten.
    """
    if user_path := next(filter(Path.is_file, _list_user_paths(source)), None):
        return verify_file(user_path, source)
    directory = get_cache_directory() / "downloads"
    if (cached_path := directory / source.file).is_file():
        if source.url is None:
            return verify_file(cached_path, source)
        if _matches_checksum(cached_path, source.checksum):
            return cached_path
    location = os.environ.get("PPM_ZOO_DATA") or f"{directory} (or set PPM_ZOO_DATA to its directory)"
    remedy = f"Put the file {source.file!r} in {location}."
    if source.url is None:
        raise DatasetUnavailableError(f"{source.file} has no download URL. {remedy}")
    # These imports are deferred, because they take as long as reading a small log.
    import pooch
    import requests

    directory.mkdir(parents=True, exist_ok=True)
    pooch.get_logger().setLevel("WARNING")
    downloader = pooch.HTTPDownloader(timeout=_TIMEOUT_SECONDS)
    try:
        with FileLock(directory / f"{source.file}.lock"):
            path = pooch.retrieve(source.url, source.checksum, source.file, directory, downloader=downloader)
        return Path(path)
    except requests.HTTPError as error:
        cause = f"HTTP status {error.response.status_code}"
    except requests.RequestException as error:
        cause = f"request failed: {type(error).__name__}"
    except ValueError:
        cause = "checksum mismatch"
    raise DatasetUnavailableError(f"Could not download {mask_password(source.url)} ({cause}). {remedy}")
