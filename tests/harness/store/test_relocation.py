"""Opening a store whose directory was moved, copied or made read-only."""

import shutil
from pathlib import Path
from urllib.parse import quote

import mlflow
import pytest
from mlflow import MlflowClient

from harness import api
from harness.store import runs
from harness.store.connection import ReadOnlyStoreError, Store
from harness.store.relocation import to_local_path
from tests.disks import make_read_only, read_file_contents
from tests.support import simulate_order_table
from zoo.errors import UserError

CHAMPION_URI = "models:/log-next-activity@champion"
EVENTS = simulate_order_table(5, seed=1).groupby("case", observed=True).head(2)


def test_benchmark_in_moved_copy_is_independent_of_original(
    original_directory, copied_directory, monkeypatch
):
    original_files = read_file_contents(original_directory)
    Store.open()
    moved_directory = copied_directory.rename(copied_directory.with_name("moved"))
    monkeypatch.chdir(moved_directory)
    summary = api.benchmark(simulate_order_table(60), task="next-activity", model="baseline")
    assert set(summary.standings["model"]) == {"markov", "baseline"}
    assert len(api.predict(CHAMPION_URI, EVENTS)) == 5
    assert not copied_directory.exists()
    assert read_file_contents(original_directory) == original_files


def test_open_rewrites_all_artifact_locations(copied_directory):
    store = Store.open(create=False)
    client, experiment_ids = MlflowClient(store.uri), [store.experiment_id]
    locations = [
        client.get_experiment(store.experiment_id).artifact_location,
        *(run.info.artifact_uri for run in client.search_runs(experiment_ids)),
        *(model.artifact_location for model in client.search_logged_models(experiment_ids)),
        client.get_model_version_download_uri("log-next-activity", 1),
    ]
    assert all(to_local_path(location).is_relative_to(copied_directory) for location in locations)
    assert Path(mlflow.artifacts.download_artifacts(CHAMPION_URI), "MLmodel").is_relative_to(copied_directory)


def test_open_preserves_custom_artifact_location(copied_directory, tmp_path):
    client, custom_location = Store.open().client, (tmp_path / "big disk" / "mlruns").as_uri()
    experiment_id = client.create_experiment("mine", custom_location)
    client.log_text(client.create_run(experiment_id).info.run_id, "text", "note.txt")
    assert Store.open().client.get_experiment(experiment_id).artifact_location == custom_location


def test_open_fails_until_artifacts_are_copied(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    store = Store.open()
    with runs.start_run(store, "one", {}) as run_id:
        store.client.log_text(run_id, "text", "note.txt")
    (tmp_path / "alone").mkdir()
    shutil.copy("mlflow.db", "alone")
    monkeypatch.chdir("alone")
    with pytest.raises(UserError, match="without its files"):
        Store.open()
    shutil.copytree(tmp_path / "mlruns", "mlruns")
    location = Store.open().client.get_run(run_id).info.artifact_uri
    assert to_local_path(location).is_relative_to(tmp_path / "alone")


@pytest.fixture(params=[False, True], ids=["unmoved", "moved"])
def read_only_store(request, copied_directory, tmp_path, monkeypatch):
    Store.open()
    directory = copied_directory.rename(tmp_path / "archive") if request.param else copied_directory
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{quote(str(directory))}/mlflow.db")
    with make_read_only(directory):
        yield


def test_predict_loads_from_read_only_store(read_only_store):
    assert len(api.predict(CHAMPION_URI, EVENTS)) == 5


def test_load_active_results_reads_read_only_store(read_only_store):
    records = runs.load_active_results(Store.open(create=False))
    assert sorted(record.result.model for record in records) == ["baseline", "markov"]


def test_benchmark_rejects_read_only_store(read_only_store):
    with pytest.raises(ReadOnlyStoreError, match="is read-only"):
        api.benchmark(simulate_order_table(60), task="next-activity", model="baseline")
