"""Opening a store that is uninitialized, partially initialized, not a database, or unsupported."""

import socket
import sqlite3
from contextlib import closing

import pytest
from mlflow.store.db import utils as mlflow_database

from harness import api
from harness.store.connection import Store
from tests.support import simulate_order_table
from zoo.errors import UserError


def test_open_interrupted_leaves_no_database(tmp_path, monkeypatch):
    def raise_interrupt(engine):
        raise KeyboardInterrupt

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(mlflow_database, "_upgrade_db", raise_interrupt)
    with pytest.raises(KeyboardInterrupt):
        Store.open()
    assert {path.name for path in tmp_path.iterdir()} <= {"mlflow.db.lock"}


def test_open_recreates_partially_initialized_database(workdir):
    with closing(sqlite3.connect("mlflow.db")) as database:
        database.executescript(
            "DELETE FROM experiments; DROP TABLE logged_models;"
            "UPDATE alembic_version SET version_num = '451aebb31d03'"
        )
    with pytest.raises(UserError, match="There is no store"):
        Store.open(create=False)
    (workdir / ".partial-killed").mkdir()
    (workdir / ".partial-killed/mlflow.db").touch()
    store = Store.open()
    assert not (workdir / ".partial-killed").exists()
    assert store.client.search_logged_models([store.experiment_id]) == []


def test_open_rejects_non_database_file_without_modifying_it(workdir):
    (workdir / "mlflow.db").write_text("my notes, " * 100)
    with pytest.raises(UserError, match="Cannot open the MLflow store: file is not a database"):
        Store.open()
    assert (workdir / "mlflow.db").read_text() == "my notes, " * 100


@pytest.mark.parametrize("registry", ["databricks-uc", "uc:{url}"])
def test_benchmark_rejects_unity_catalog_before_fitting(registry, workdir, monkeypatch):
    with socket.socket() as unused_socket:
        unused_socket.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused_socket.getsockname()[1]}"
        monkeypatch.setenv("DATABRICKS_HOST", url)
        monkeypatch.setenv("MLFLOW_REGISTRY_URI", registry.format(url=url))
        with pytest.raises(UserError, match=r"Unity Catalog.*Set MLFLOW_REGISTRY_URI"):
            api.benchmark(simulate_order_table(60), task="next-activity", model="markov")
    assert not (workdir / ".ppm-zoo").exists()
