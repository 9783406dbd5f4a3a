"""Digests of a SQLite store, which tell whether it has changed without a query for each benchmark."""

from harness.common.files import compute_metadata_digest
from harness.common.naming import compute_digest
from harness.store.database import Database

_RANKING_INPUT_QUERIES = (
    "SELECT run_uuid, lifecycle_stage, status, value FROM runs JOIN tags USING (run_uuid) "
    "WHERE key = 'asked' ORDER BY run_uuid",
    "SELECT name, version, current_stage FROM model_versions ORDER BY name, version",
    "SELECT name, alias, version FROM registered_model_aliases ORDER BY name, alias",
)


def compute_store_digest(database: Database) -> str:
    """Return a digest that every write to `database`, or to a run's artifact file, changes."""
    files = [database.path, database.path.with_name(f"{database.path.name}-wal")]
    files += database.artifact_directory.glob("*/artifacts/*")
    # The rows are included for file systems with coarse modification times.
    return compute_digest(compute_ranking_input_digest(database), compute_metadata_digest(files))


def compute_ranking_input_digest(database: Database) -> str:
    """Return a digest of the result runs, model versions and aliases, which publishing does not change."""
    with database.begin_transaction() as connection:
        return compute_digest([connection.execute(query).fetchall() for query in _RANKING_INPUT_QUERIES])
