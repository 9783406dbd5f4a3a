"""Which logs may share a registered model."""

import contextlib
import shutil
from pathlib import Path

import pandas as pd
import pytest

from harness import api
from harness.cli import main
from harness.logs.log import open_log
from harness.store import runs
from harness.store.collisions import LINEAGE_TAG, resolve_lineage
from harness.store.connection import Store
from tests.support import build_problem, simulate_order_table, truncate_log
from zoo.errors import UserError

FULL_LOG = simulate_order_table(400).astype({"case": str, "activity": str})
CASE_STARTS = FULL_LOG.groupby("case")["timestamp"].transform("min")
CASE_ENDS = FULL_LOG.groupby("case")["timestamp"].transform("max")
NORTH_LOG, CUTOFF = truncate_log(FULL_LOG, 0.4)[0], truncate_log(FULL_LOG, 0.4)[0]["timestamp"].max()
OTHER_LOG = simulate_order_table(200, seed=1).astype({"case": str, "activity": str})
SOUTH_LOG = OTHER_LOG.assign(case="south-" + OTHER_LOG["case"])


def shift_times(table, offset):
    return table.assign(timestamp=table["timestamp"] + pd.Timedelta(offset))


def run_benchmark(table, **options):
    return api.benchmark(table, **{"name": "export", "task": "next-activity", "model": "baseline"} | options)


def get_lineage(store, table, task="next-activity", protocol="temporal"):
    return resolve_lineage(store, build_problem(open_log(table, name="export"), task, protocol), False)


def remove_lineage_tags(store):
    """Delete the lineage tags, so that the result runs match those that 0.3.0 wrote."""
    for run in runs.search_runs(store, kind="result"):
        store.client.delete_tag(run.info.run_id, LINEAGE_TAG)


@pytest.fixture(scope="module")
def north_directory(tmp_path_factory, empty_store):
    directory = tmp_path_factory.mktemp("north")
    (directory / "mlflow.db").write_bytes(empty_store)
    with contextlib.chdir(directory):
        run_benchmark(NORTH_LOG, task=["next-activity", "remaining-time"])
        remove_lineage_tags(Store.open())
    return directory


@pytest.fixture
def store(north_directory, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(north_directory, tmp_path / "copy"))
    return Store.open()


parametrize_tasks = pytest.mark.parametrize(
    "task", [("next-activity", "temporal"), ("remaining-time", "live")], ids=str
)
SAME_PROCESS_LOGS = {
    "grown": FULL_LOG,
    "earlier": truncate_log(FULL_LOG, 0.2)[0],
    "window_by_start": FULL_LOG[CASE_STARTS > CUTOFF],
    "window_by_end": FULL_LOG[CASE_ENDS > CUTOFF],
    "window_by_event": FULL_LOG[FULL_LOG["timestamp"] > CUTOFF],
    "window_after_gap": FULL_LOG[CASE_STARTS.quantile(0.6) < CASE_STARTS],
    "other_time_zone": shift_times(FULL_LOG, "2h"),
}
OTHER_PROCESS_LOGS = {
    "same_period": SOUTH_LOG,
    "earlier_period": shift_times(SOUTH_LOG, "-900D"),
    "same_ids": OTHER_LOG,
    "same_ids_later": shift_times(OTHER_LOG[OTHER_LOG["case"].isin(OTHER_LOG["case"].unique()[:90])], "900D"),
    "other_activities_later": shift_times(SOUTH_LOG, "900D").assign(activity="step " + SOUTH_LOG["activity"]),
}


@parametrize_tasks
@pytest.mark.parametrize("log_name", SAME_PROCESS_LOGS)
def test_resolve_lineage_accepts_log_of_same_process(store, log_name, task):
    assert get_lineage(store, SAME_PROCESS_LOGS[log_name], *task) == get_lineage(store, NORTH_LOG, *task)


@parametrize_tasks
@pytest.mark.parametrize("log_name", OTHER_PROCESS_LOGS)
def test_resolve_lineage_refuses_other_process(store, log_name, task):
    with pytest.raises(UserError, match=r"belongs to another log.*--name.*--reuse-name"):
        get_lineage(store, OTHER_PROCESS_LOGS[log_name], *task)


def test_benchmark_refuses_file_of_same_name_before_fitting(store):
    Path("south").mkdir()
    SOUTH_LOG.to_csv("south/export.csv", index=False)
    fits = set(Path().glob(".ppm-zoo/fits/*"))
    with pytest.raises(SystemExit, match="2"):
        main(["benchmark", "--log=south/export.csv", "--task=next-activity", "--model=baseline"])
    assert set(Path().glob(".ppm-zoo/fits/*")) == fits


def test_benchmark_refuses_name_of_other_log_and_task(workdir):
    run_benchmark(NORTH_LOG, name="orders-resource")
    with pytest.raises(UserError, match=r"for next-activity on the log 'orders-resource'.*--name"):
        run_benchmark(NORTH_LOG, name="orders", task="resource-next-activity")


def test_benchmark_refuses_name_collision_within_run(workdir):
    with pytest.raises(UserError, match=r"both be registered as 'orders-resource-next-activity'.*--name"):
        api.benchmark(
            {"orders": NORTH_LOG, "orders-resource": SOUTH_LOG},
            task=["next-activity", "resource-next-activity"],
        )
    assert not list(Path().glob(".ppm-zoo/fits/*"))


@pytest.mark.parametrize("has_lineage_tags", [True, False])
def test_clean_keeps_models_of_other_log_under_same_name(store, has_lineage_tags):
    SOUTH_LOG.to_csv("export.csv", index=False)
    with pytest.raises(SystemExit, match=r"[03]"):
        main(["benchmark", "--log=export.csv", "--task=next-activity", "--model=baseline", "--reuse-name"])
    client, name = store.client, "export-next-activity"
    for alias in client.get_registered_model(name).aliases:
        client.set_registered_model_alias(name, alias, 4)
    client.set_registered_model_alias(name, "baseline", 3)
    if not has_lineage_tags:
        client.delete_tag(client.get_model_version(name, 3).run_id, LINEAGE_TAG)
    api.clean(remove=True)
    assert len(client.search_model_versions(f"name = '{name}'")) == 4
