"""A benchmark that repeats the latest one reuses its leaderboard, unless an input or an output changed."""

import os
import pickle
import shutil

import pytest

from harness import api
from harness.benchmark import run_cache
from harness.common.directories import get_run_cache_path
from harness.leaderboard.leaderboard import Leaderboard
from harness.store import runs
from tests.support import simulate_order_table
from zoo.errors import UserError

ORDERS = simulate_order_table(40)


def run_benchmark(**options):
    return api.benchmark(ORDERS, **{"task": "next-activity", "model": "baseline"} | options)


def count_report_runs(summary):
    return len(runs.search_runs(summary.store, kind="report"))


@pytest.fixture(scope="module")
def directory(tmp_path_factory, empty_store):
    path = tmp_path_factory.mktemp("rerun")
    (path / "mlflow.db").write_bytes(empty_store)
    return path


@pytest.fixture
def summary(directory, monkeypatch):
    """The result of a benchmark that is cached. The tests share the store, because fitting takes seconds."""
    monkeypatch.chdir(directory)
    return run_benchmark()


def test_benchmark_rerun_neither_ranks_nor_writes(summary, directory, monkeypatch, capsys):
    paths = [directory / "mlflow.db", *summary.output_directory.rglob("*")]
    modification_times = [path.stat().st_mtime_ns for path in paths]
    monkeypatch.delattr(Leaderboard, "from_store")
    capsys.readouterr()

    rerun = run_benchmark()

    assert repr(rerun) == repr(summary)
    assert rerun.standings.equals(summary.standings)
    assert [path.stat().st_mtime_ns for path in paths] == modification_times
    assert "baseline on next-activity: reused from the store" in capsys.readouterr().err


def test_benchmark_rerun_restores_deleted_output(summary):
    shutil.rmtree(summary.output_directory / "predictions")
    assert list(run_benchmark().output_directory.glob("predictions/**/*.parquet"))


def test_benchmark_rerun_refuses_edited_output(summary):
    (path := summary.output_directory / "leaderboard.md").write_text("edited")
    with pytest.raises(UserError, match="has changed since"):
        run_benchmark()
    path.unlink()


def test_benchmark_rerun_publishes_after_upgrade(summary, monkeypatch):
    report_count = count_report_runs(summary)
    monkeypatch.setattr(run_cache, "VERSION", "99")
    assert count_report_runs(run_benchmark()) == report_count + 1


def test_benchmark_rerun_ignores_cache_file_from_elsewhere(summary, directory):
    class MakeDirectory:
        def __reduce__(self):
            return os.mkdir, (str(directory / "created"),)

    get_run_cache_path().write_bytes(pickle.dumps(MakeDirectory()))
    assert run_benchmark().standings.equals(summary.standings)
    assert not (directory / "created").exists()


def test_benchmark_rerun_replaces_deleted_run(summary):
    (run,) = runs.search_runs(summary.store, kind="result")
    summary.store.client.delete_run(run.info.run_id)
    assert runs.search_runs(run_benchmark().store, kind="result")


def test_benchmark_rerun_applies_changed_option(summary):
    assert set(run_benchmark(seed=1).scores["seed"]) == {0, 1}
