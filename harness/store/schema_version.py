"""Prevent the installed MLflow from migrating a database that another MLflow version created."""

import os

import mlflow
import sqlalchemy
from alembic.script import ScriptDirectory
from mlflow.store.db.db_types import DATABASE_ENGINES
from mlflow.store.db.utils import _get_alembic_config, _get_schema_version, _has_mlflow_tables
from mlflow.utils.uri import get_uri_scheme

from harness.common.shells import format_command
from zoo.errors import UserError


class MissingStoreError(UserError):
    """A read-only command was run where no MLflow store exists."""

    def __init__(self, location: str) -> None:
        super().__init__(f"There is no store at {location}. Run a benchmark, or set MLFLOW_TRACKING_URI.")


def check_schema_version(uri: str, allow_empty: bool) -> None:
    """Raise `UserError` unless the store at `uri` has the schema of the installed MLflow.

    Call this before constructing an `MlflowClient`, which migrates an older database in place and so locks
    out every older client. Nothing is written. A tracking server manages its own schema, and always passes.
    With `allow_empty`, a database without MLflow's tables passes too.
    """
    scheme = get_uri_scheme(uri)
    requirement = f"mlflow=={mlflow.__version__}"
    if scheme in ("", "file") and "MLFLOW_RUN_ID" in os.environ:
        raise UserError(
            f"`mlflow run` chose the file store {uri}, which MLflow {mlflow.__version__} does not support. "
            f"Install {requirement} where you run it, or set MLFLOW_TRACKING_URI to a database or a server."
        )
    if scheme not in DATABASE_ENGINES:
        return
    engine = sqlalchemy.create_engine(uri, poolclass=sqlalchemy.NullPool)
    display_uri = engine.url.render_as_string()
    if not _has_mlflow_tables(engine):
        if allow_empty:
            return
        raise MissingStoreError(display_uri)
    revision = _get_schema_version(engine)
    migrations = ScriptDirectory.from_config(_get_alembic_config(db_url=""))
    if revision == migrations.get_current_head():
        return
    if revision is None or revision in {script.revision for script in migrations.walk_revisions()}:
        upgrade_command = format_command(["mlflow", "db", "upgrade", display_uri])
        relative_version = "an older"
        remedy = f"back it up and run `{upgrade_command}`, which locks out older clients"
    else:
        relative_version = "a newer"
        remedy = "upgrade MLflow beside ppm-zoo (for `mlflow run`, add --env-manager local)"
    raise UserError(
        f"The store {display_uri} has the schema of {relative_version} MLflow (revision {revision}), and "
        f"ppm-zoo runs on MLflow {mlflow.__version__}. ppm-zoo has not changed it. Install {requirement} "
        "where you run `mlflow`, and set MLFLOW_TRACKING_URI to a new store or to a tracking server. "
        f"To keep this store, {remedy}."
    )
