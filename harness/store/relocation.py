"""Rewrite the artifact paths of a SQLite store whose directory was moved, renamed or copied.

MLflow stores every artifact location as an absolute path. Paths under the previous default artifact root
are rewritten to the `mlruns` next to the database. Custom artifact locations are not changed.
"""

import atexit
import re
import shutil
import sqlite3
import tempfile
from collections import defaultdict
from collections.abc import Container
from dataclasses import replace
from pathlib import Path

from mlflow.utils.file_utils import local_file_uri_to_path

from harness.store.database import ARTIFACT_DIRECTORY_NAME, Database
from zoo.errors import UserError

_LOCATION_COLUMNS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "storage_location"),
    ("model_versions", "source"),
)
# ppm-zoo's experiments store artifacts in `mlruns`, and those that MLflow creates in `mlruns/<id>`.
_EXPERIMENT_LOCATION = re.compile(rf"(?P<root>.*/{ARTIFACT_DIRECTORY_NAME})(?P<id>/\d+)?")
_DEFAULT_EXPERIMENT_ID = 0


def relocate_artifact_paths(database: Database) -> None:
    """Rewrite the artifact paths of a writable `database` to its current artifact directory."""
    current_root = database.artifact_directory
    with database.begin_transaction() as connection:
        _replace_roots(connection, _find_previous_roots(connection, current_root), current_root)


def get_relocated_copy(database: Database) -> Database:
    """Return a temporary copy of a read-only `database` with rewritten paths, or `database` if it has not
    moved.
    """
    with database.begin_transaction() as connection:
        roots = _find_previous_roots(connection, database.artifact_directory)
        if not roots:
            return database
        directory = tempfile.mkdtemp(prefix="ppm-zoo-")
        atexit.register(shutil.rmtree, directory, ignore_errors=True)
        database_copy = replace(database, path=Path(directory, database.path.name))
        with database_copy.begin_transaction() as copy_connection:
            connection.backup(copy_connection)
            _replace_roots(copy_connection, roots, database.artifact_directory)
    return database_copy


def to_local_path(location: str) -> Path | None:
    """Convert an MLflow artifact location to a local path. Return `None` for a remote location."""
    return Path(local_file_uri_to_path(location)) if location.startswith(("file:", "/")) else None


def _find_previous_roots(connection: sqlite3.Connection, current_root: Path) -> set[str]:
    """Return the previous default artifact roots, as the strings that the database stores."""
    if not connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'experiments'").fetchone():
        return set()
    experiments_by_root: dict[Path, dict[int, re.Match[str]]] = defaultdict(dict)
    rows = connection.execute("SELECT experiment_id, artifact_location FROM experiments")
    for experiment_id, location in rows:
        match = _EXPERIMENT_LOCATION.fullmatch(location or "")
        if match and (root := to_local_path(match["root"])) and root != current_root:
            experiments_by_root[root][experiment_id] = match
    return {
        match["root"]
        for root, experiments in experiments_by_root.items()
        if _was_default_root(connection, root, experiments, current_root)
        for match in experiments.values()
    }


def _was_default_root(
    connection: sqlite3.Connection, root: Path, experiments: dict[int, re.Match[str]], current_root: Path
) -> bool:
    """Return whether `root` was the `mlruns` next to the database, rather than a custom location.

    Raises:
        UserError: It was, and the run artifacts were not moved with the database.
    """
    run_directories = _list_run_directories(connection, experiments, root)
    # Run directories have random names, so one that exists under `current_root` was moved with the database.
    if any((current_root / directory).exists() for directory in run_directories):
        return True
    # No artifacts were moved. A default root holds both MLflow's default experiment and a ppm-zoo
    # experiment. Any other root is a custom location.
    has_ppm_zoo_experiment = any(not match["id"] for match in experiments.values())
    if not (has_ppm_zoo_experiment and _DEFAULT_EXPERIMENT_ID in experiments):
        return False
    if any((root / directory).exists() for directory in run_directories):
        raise UserError(f"The store was relocated without its files. Copy {root} to {current_root.parent}.")
    return True


def _list_run_directories(
    connection: sqlite3.Connection, experiment_ids: Container[int], root: Path
) -> list[Path]:
    """Return the artifact directories of the experiments' runs under `root`, relative to `root`."""
    rows = connection.execute("SELECT experiment_id, artifact_uri FROM runs")
    paths = [to_local_path(uri or "") for experiment_id, uri in rows if experiment_id in experiment_ids]
    return [path.relative_to(root) for path in paths if path and path.is_relative_to(root)]


def _replace_roots(connection: sqlite3.Connection, roots: set[str], current_root: Path) -> None:
    for root in roots:
        for table, column in _LOCATION_COLUMNS:
            connection.execute(
                f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                f"WHERE substr({column} || '/', 1, length(:old) + 1) = :old || '/'",
                {"old": root, "new": current_root.as_uri()},
            )
