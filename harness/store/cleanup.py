"""Free disk space by removing cached fits, and unused runs and models."""

import shutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pandas as pd
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository
from rich.filesize import decimal

from harness.common import directories
from harness.store import runs
from harness.store.aliases import get_version_uri
from harness.store.connection import Store, translate_store_errors
from harness.store.locks import acquire_exclusive_lock
from harness.store.permissions import translate_permission_errors
from harness.store.relocation import to_local_path
from harness.store.unused import UnusedModel, UnusedRun, find_unused

COLUMNS = ["kind", "name", "reason", "bytes"]


@dataclass(frozen=True)
class _RemovableItem:
    kind: str
    name: str
    reason: str
    #: The size of its local files.
    bytes: int
    remove: Callable[[], None]


def clean_store(remove: bool) -> pd.DataFrame:
    """Return a table of `COLUMNS` with one row per unused item. Delete the items if `remove` is true."""
    store = Store.open(create=False)
    with translate_store_errors(), translate_permission_errors("MANAGE" if remove else "READ"):
        if not remove:
            return _build_table([*_list_cached_fits(), *_list_unused_items(store)])
        store.require_writable()
        with acquire_exclusive_lock(store):
            # Remove the fits first: the database needs free disk space even to record a deletion.
            fits = _remove_items(_list_cached_fits())
            runs.close_stale_runs(store)
            return _build_table(fits + _remove_items(_list_unused_items(store)))


def format_cleanup_report(table: pd.DataFrame, is_removed: bool) -> str:
    """Format the table from `clean_store`, as a dry run unless `is_removed` is true."""
    if table.empty:
        return "There is nothing to remove."
    lines = [
        f"  {row.kind} {row.name} ({row.reason}, {decimal(row.bytes)})"
        for row in table.itertuples(index=False)
    ]
    total = decimal(int(table["bytes"].sum()))
    if is_removed:
        return "\n".join(["Removed:", *lines, f"That freed {total} of local disk space."])
    return "\n".join(["Would remove:", *lines, f"To free {total} of local disk space, add --yes."])


def _build_table(items: list[_RemovableItem]) -> pd.DataFrame:
    return pd.DataFrame([[getattr(item, column) for column in COLUMNS] for item in items], columns=COLUMNS)


def _remove_items(items: list[_RemovableItem]) -> list[_RemovableItem]:
    for item in items:
        item.remove()
    return items


def _list_cached_fits() -> list[_RemovableItem]:
    """Return one item for all cached fits and one for all studies, each only if there are any."""
    items = []
    for kind, root, purpose in (
        ("fits", directories.get_fit_directory(), "resuming"),
        ("studies", directories.get_study_directory(), "a higher --trials"),
    ):
        if paths := [path for path in root.glob("*") if path.is_dir()]:
            reason, remove = f"{len(paths):,} cached for {purpose}", partial(_remove_cache_entries, paths)
            items.append(_RemovableItem(kind, str(root), reason, _get_directory_size(root), remove))
    return items


def _remove_cache_entries(paths: list[Path]) -> None:
    for directory in paths:
        # Delete the record and the journal first, so that a partially removed entry is not loaded.
        for path in filter(Path.is_file, directory.iterdir()):
            path.unlink()
        shutil.rmtree(directory)


def _list_unused_items(store: Store) -> list[_RemovableItem]:
    """List the unused models before the unused runs, so that an interrupted `clean` can be resumed."""
    unused_runs, unused_models = find_unused(store)
    items = []
    for unused_model in unused_models:
        name = ", ".join(map(get_version_uri, unused_model.versions)) or unused_model.model.model_uri
        size = _get_directory_size(_get_owned_directory(store, unused_model.model.artifact_location))
        remove = partial(_remove_model, store, unused_model)
        items.append(_RemovableItem("model", name, unused_model.reason, size, remove))
    for unused_run in unused_runs:
        info, remove = unused_run.run.info, partial(_remove_run, store, unused_run)
        size = _get_directory_size(_get_owned_directory(store, info.artifact_uri))
        name = f"{info.run_id[:8]} {info.run_name}"
        items.append(_RemovableItem("run", name, unused_run.reason, size, remove))
    return items


def _remove_model(store: Store, unused: UnusedModel) -> None:
    for version in unused.versions:
        store.client.delete_model_version(version.name, version.version)
    _remove_files(store, unused.model.artifact_location)
    store.client.delete_logged_model(unused.model.model_id)


def _remove_run(store: Store, unused: UnusedRun) -> None:
    info = unused.run.info
    # MLflow can restore a deleted run but not its artifacts. Deleting the `key` tag prevents its reuse.
    if "key" in unused.run.data.tags:
        store.client.delete_tag(info.run_id, "key")
    _remove_files(store, info.artifact_uri)
    for run in [*unused.trials, unused.run]:
        store.client.delete_run(run.info.run_id)


def _remove_files(store: Store, location: str) -> None:
    if directory := _get_owned_directory(store, location):
        if directory.exists():
            shutil.rmtree(directory)
        with suppress(OSError):
            directory.parent.rmdir()
    elif store.database is None:
        get_artifact_repository(location, tracking_uri=store.uri).delete_artifacts()


def _get_owned_directory(store: Store, location: str) -> Path | None:
    """Return the local directory of `location`, or `None` if it is remote or may be shared.

    A SQLite store owns only its artifact directory. Copies of the store may refer to any other path.
    """
    directory = to_local_path(location)
    if directory and store.database and not directory.is_relative_to(store.database.artifact_directory):
        return None
    return directory


def _get_directory_size(directory: Path | None) -> int:
    return sum(path.stat().st_size for path in directory.rglob("*") if path.is_file()) if directory else 0
