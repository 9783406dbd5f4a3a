"""Opening a store has no side effect on its schema, its experiments or the caller's process."""

import logging
import os
import sqlite3
from contextlib import closing, suppress

import mlflow
import pytest
from mlflow import MlflowClient

from harness import api
from harness.store.connection import Store
from tests.support import simulate_order_table
from zoo.errors import UserError

OLDER_REVISION, NEWER_REVISION = "451aebb31d03", "ffffffffffff"


def set_schema_revision(path, revision):
    """Set the Alembic revision and drop a table, which makes MLflow migrate on connect. Return the file's
    bytes.
    """
    with closing(sqlite3.connect(path)) as database:
        database.executescript(
            f"DROP TABLE logged_model_tags; UPDATE alembic_version SET version_num = '{revision}'"
        )
    return path.read_bytes()


@pytest.mark.parametrize("create", [True, False])
@pytest.mark.parametrize(
    ("revision", "relative_version"), [(OLDER_REVISION, "an older"), (NEWER_REVISION, "a newer")]
)
def test_open_with_other_schema_names_version_and_changes_nothing(
    workdir, revision, relative_version, create
):
    content = set_schema_revision(workdir / "mlflow.db", revision)
    with pytest.raises(UserError, match=f"{relative_version} MLflow.*Install mlflow=={mlflow.__version__}"):
        Store.open(create)
    assert (workdir / "mlflow.db").read_bytes() == content


def test_open_with_older_registry_schema_changes_nothing(workdir, empty_store, monkeypatch):
    (workdir / "registry.db").write_bytes(empty_store)
    content = set_schema_revision(workdir / "registry.db", OLDER_REVISION)
    monkeypatch.setenv("MLFLOW_REGISTRY_URI", f"sqlite:///{workdir}/registry.db")
    with pytest.raises(UserError, match="an older MLflow"):
        Store.open()
    assert (workdir / "registry.db").read_bytes() == content


def test_save_does_not_migrate_configured_store(workdir, monkeypatch):
    content = set_schema_revision(workdir / "mlflow.db", OLDER_REVISION)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{workdir}/mlflow.db")
    api.fit(simulate_order_table(40), task="next-activity", model="markov").save(workdir / "model")
    assert (workdir / "mlflow.db").read_bytes() == content


def test_open_with_file_store_from_mlflow_run_names_version(workdir, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", (workdir / "mlruns").as_uri())
    monkeypatch.setenv("MLFLOW_RUN_ID", "0" * 32)
    with pytest.raises(UserError, match=f"file store.*Install mlflow=={mlflow.__version__}"):
        Store.open()


READ_COMMANDS = {
    "leaderboard": api.leaderboard,
    "export": lambda: api.export_results("results.zip"),
    "clean": api.clean,
    "load": lambda: api.load("models:/absent@champion"),
    "rollback": lambda: api.rollback("absent"),
}


@pytest.mark.parametrize("command", READ_COMMANDS.values(), ids=READ_COMMANDS)
def test_read_command_creates_no_experiment(workdir, command):
    with suppress(UserError):
        command()
    experiments = MlflowClient(f"sqlite:///{workdir}/mlflow.db").search_experiments()
    assert [experiment.name for experiment in experiments] == ["Default"]


@pytest.mark.parametrize("command", READ_COMMANDS.values(), ids=READ_COMMANDS)
def test_read_command_restores_mlflow_logging_and_environment(workdir, command, capsys):
    environment = dict(os.environ)
    with suppress(UserError):
        command()
    logging.getLogger("mlflow").warning("test warning")
    assert "test warning" in capsys.readouterr().err
    assert dict(os.environ) == environment
