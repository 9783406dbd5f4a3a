"""The report snapshot that a benchmark saves, and the report built from it."""

import contextlib
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import pytest

from harness import api
from harness.promotion import snapshot
from tests.support import simulate_order_table, truncate_log


@pytest.fixture(scope="module")
def history(tmp_path_factory, empty_store):
    """The state after each step: a run whose forecast fails, a rerun, and a run with other read options."""
    state = SimpleNamespace()
    with contextlib.chdir(tmp_path_factory.mktemp("snapshot")):
        Path("mlflow.db").write_bytes(empty_store)
        truncate_log(simulate_order_table(120), 0.9)[0].to_csv("shop.csv", index=False)
        with mock.patch.object(snapshot, "build_forecast_table", side_effect=RuntimeError("injected error")):
            state.first_summary = api.benchmark("shop.csv", model="baseline", task="remaining-time")
        state.first_report = Path("results/report.html").read_text()
        state.rerun_summary = api.benchmark("shop.csv", model="baseline", task="remaining-time")
        api.benchmark(
            "shop.csv", model="baseline", task="next-activity", reading=api.Reading(ignore="amount")
        )
        state.final_report = (api.leaderboard().output_directory / "report.html").read_text()
    return state


def test_benchmark_keeps_champion_and_worklist_when_forecast_fails(history):
    summary = history.first_summary
    (report_snapshot,) = summary.leaderboard.snapshots.values()
    assert (summary.failures, len(summary.champions), report_snapshot.forecast) == ([], 1, [])
    assert len(report_snapshot.worklist.rows.ids) == report_snapshot.worklist.open_case_count > 0


def test_report_shows_forecast_error(history):
    assert "Cannot compute the forecast. RuntimeError: injected error" in history.first_report


def test_benchmark_rerun_retries_failed_forecast(history):
    (report_snapshot,) = history.rerun_summary.leaderboard.snapshots.values()
    assert (report_snapshot.failures, len(report_snapshot.forecast)) == ([], 8)


def test_report_shows_excluded_columns_per_run(history):
    newer_section, older_section = history.final_report.split("shop (an earlier run)</h2>")
    assert "<b>amount</b> is left out" in newer_section
    assert "No column is left out" not in newer_section
    assert "No column is left out" in older_section
