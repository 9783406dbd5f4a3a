"""Which runs, models and cached fits `clean_store` removes, and which it retains."""

import contextlib
import shutil
from pathlib import Path

import pandas as pd
import pytest
from mlflow.cli import _gc_tracking_resources

from harness import api
from harness.benchmark import runner
from harness.store import runs
from harness.store.cleanup import clean_store, format_cleanup_report
from harness.store.connection import Store
from harness.store.locks import acquire_shared_lock
from harness.store.relocation import to_local_path
from tests.disks import fill_disk, mount_small_disk, read_file_contents
from tests.support import simulate_order_table
from zoo.errors import UserError

MODEL_NAME = "log-next-activity"
EVENTS = simulate_order_table(5, seed=1).groupby("case", observed=True).head(2)
NEWER_LOG = pd.concat(
    [
        simulate_order_table(60),
        simulate_order_table(10).assign(case=lambda table: "new-" + table["case"].astype(str)),
    ]
)


@pytest.fixture(scope="module")
def history_directory(original_directory, tmp_path_factory):
    """A store with eight model versions, of which only 6 to 8 have aliases.

    Version 1 is the baseline, 2 a superseded result, 3 its refit, 4 and 5 a tuned result and its refit,
    and 6 to 8 a benchmark on newer data.
    """
    directory = shutil.copytree(original_directory, tmp_path_factory.mktemp("history") / "store")
    with contextlib.chdir(directory), pytest.MonkeyPatch.context() as patch:
        # `markov:trials=0` would be a ninth version.
        patch.setattr(
            runner, "add_default_specs", lambda specs, problems, *_: [(spec, problems) for spec in specs]
        )
        api.benchmark(simulate_order_table(60), task="next-activity", model="markov", trials=2)
        client = api.benchmark(NEWER_LOG, task="next-activity", model="markov").store.client
        for alias in client.get_registered_model(MODEL_NAME).aliases:
            client.delete_registered_model_alias(MODEL_NAME, alias)
        client.set_registered_model_alias(MODEL_NAME, "baseline", 6)
        client.set_registered_model_alias(MODEL_NAME, "markov", 7)
        client.set_registered_model_alias(MODEL_NAME, "champion", 8)
    return directory


@pytest.fixture
def store(history_directory, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(history_directory, tmp_path / "copy"))
    return Store.open()


def list_version_numbers(store):
    return sorted(
        int(version.version) for version in store.client.search_model_versions(f"name = '{MODEL_NAME}'")
    )


def count_model_directories():
    return len(list(Path("mlruns/models").iterdir()))


def test_clean_store_dry_run_removes_nothing(store):
    files = read_file_contents(Path())
    clean_store(remove=False)
    assert files.keys() <= read_file_contents(Path()).keys()
    assert list_version_numbers(store) == [1, 2, 3, 4, 5, 6, 7, 8]


def test_clean_store_dry_run_reports_reasons(store):
    planned = clean_store(remove=False)
    report = format_cleanup_report(planned, is_removed=False)
    assert f"model models:/{MODEL_NAME}/4 (trained on older data" in report
    assert {"superseded result", "former champion", "earlier report"} <= set(planned["reason"])


def test_clean_store_removes_items_of_dry_run(store):
    planned = clean_store(remove=False)
    assert clean_store(remove=True).equals(planned)
    assert (list_version_numbers(store), count_model_directories()) == ([6, 7, 8], 3)
    assert not [*Path(".ppm-zoo/fits").iterdir(), *Path(".ppm-zoo/studies").iterdir()]
    assert format_cleanup_report(clean_store(remove=False), is_removed=False) == "There is nothing to remove."


def test_clean_store_preserves_active_results(store):
    scores = api.leaderboard().scores
    clean_store(remove=True)
    assert api.leaderboard().scores.equals(scores)
    api.benchmark(NEWER_LOG, task="next-activity", model="markov")
    assert list_version_numbers(store) == [6, 7, 8]


def test_clean_store_in_copy_does_not_modify_original(store, history_directory):
    original_files = read_file_contents(history_directory)
    clean_store(remove=True)
    assert read_file_contents(history_directory) == original_files


def test_clean_store_retains_aliased_and_user_created_models(store):
    client = store.client
    client.set_registered_model_alias(MODEL_NAME, "previous", 3)
    client.copy_model_version(f"models:/{MODEL_NAME}/4", "mine")
    user_run_id = client.create_run(store.experiment_id, tags={"kind": "superseded"}).info.run_id
    user_model = client.create_logged_model(store.experiment_id, "markov", user_run_id)
    clean_store(remove=True)
    # Version 2 belongs to the result that selected `@previous`.
    assert list_version_numbers(store) == [2, 3, 4, 6, 7, 8]
    for uri in (f"models:/{MODEL_NAME}@previous", "models:/mine/1"):
        assert len(api.predict(uri, EVENTS)) == 5
    retained_run_ids = [
        user_run_id,
        *(client.get_model_version(MODEL_NAME, number).run_id for number in (2, 3)),
    ]
    assert {client.get_run(run_id).info.lifecycle_stage for run_id in retained_run_ids} == {"active"}
    assert client.get_logged_model(user_model.model_id).name == "markov"


def test_clean_store_retains_models_of_champion_data(store):
    store.client.set_registered_model_alias(MODEL_NAME, "champion", 5)
    clean_store(remove=True)
    assert list_version_numbers(store) == [1, 4, 5, 6, 7, 8]


def test_clean_store_removes_models_orphaned_by_mlflow_gc(copied_directory):
    store = Store.open()
    client = store.client
    for number in (1, 2):
        client.delete_run(client.get_model_version(MODEL_NAME, number).run_id)
    client.delete_registered_model(MODEL_NAME)
    _gc_tracking_resources(client._tracking_client.store, None, None, None, None, 0, False, False)
    assert count_model_directories() == 3
    assert {"of a deleted run"} <= set(clean_store(remove=True)["reason"])
    assert count_model_directories() == 0


def test_find_finished_run_id_ignores_restored_run(store):
    (superseded,) = runs.search_runs(store, kind="superseded")
    clean_store(remove=True)
    assert not to_local_path(superseded.info.artifact_uri).exists()
    store.client.restore_run(superseded.info.run_id)
    assert runs.find_finished_run_id(store, superseded.data.tags["key"]) is None


def test_clean_store_fails_while_shared_lock_is_held(store):
    with acquire_shared_lock(store), pytest.raises(UserError, match="A benchmark is running"):
        clean_store(remove=True)
    assert count_model_directories() == 8
    assert not clean_store(remove=True).empty


def test_clean_store_succeeds_on_full_disk(history_directory, tmp_path):
    with mount_small_disk(tmp_path / "disk", 32) as disk, contextlib.chdir(disk):
        shutil.copytree(history_directory, disk, dirs_exist_ok=True)
        Store.open()
        with fill_disk(disk, 0):
            clean_store(remove=True)
        assert count_model_directories() == 3
