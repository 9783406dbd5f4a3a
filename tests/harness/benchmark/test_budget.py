"""The tuning budget of a result, and which result is active after a rerun."""

import contextlib
import sys
from dataclasses import replace
from io import StringIO
from pathlib import Path
from types import SimpleNamespace

import pytest

from harness import api
from harness.common.version import VERSION
from harness.scoring.active_results import select_active_result
from harness.store import runs
from tests.support import simulate_order_table
from zoo import registry

PLUGIN_SOURCE = """
from plugin_zoo import helper
from zoo.models.markov import Markov

class Plugin(Markov):
    def predict(self, events, rows, target):
        return helper.adjust(super().predict(events, rows, target))
"""


def run_benchmark(model="markov", **options):
    return api.benchmark(simulate_order_table(60), task="next-activity", model=model, name="shop", **options)


def get_model_results(summary, model="markov"):
    return summary.leaderboard.rankings[0].find_model_results(model)


def capture_benchmark(**options):
    """Run a benchmark, and return its summary with the output and registry state directly after it."""
    with contextlib.redirect_stderr(StringIO()) as stderr:
        summary = run_benchmark(**options)
    return SimpleNamespace(
        summary=summary,
        stderr=stderr.getvalue(),
        results=get_model_results(summary).seed_results,
        aliases=summary.store.client.get_registered_model("shop-next-activity").aliases,
        markdown=(summary.output_directory / "leaderboard.md").read_text(),
    )


@pytest.fixture(scope="module")
def runs_after_tuning(tmp_path_factory, empty_store):
    """A tuned run, followed by three runs with other budgets or seeds on the same store."""
    with contextlib.chdir(tmp_path_factory.mktemp("tuned")):
        Path("mlflow.db").write_bytes(empty_store)
        return SimpleNamespace(
            tuned=capture_benchmark(trials=3, time_budget=60),
            smaller=capture_benchmark(trials=2),
            untuned_seed=capture_benchmark(seed=1),
            tuned_seed=capture_benchmark(seed=1, trials=3, time_budget=60),
        )


@pytest.fixture(scope="module")
def runs_after_defaults(tmp_path_factory, empty_store):
    """An untuned run, a tuned run, the deletion of the tuned result, and the tuned run again."""
    with contextlib.chdir(tmp_path_factory.mktemp("defaults")):
        Path("mlflow.db").write_bytes(empty_store)
        untuned, tuned = capture_benchmark(), capture_benchmark(trials=2)
        store = tuned.summary.store
        store.client.delete_run(runs.find_finished_run_id(store, tuned.results[0].key))
        return SimpleNamespace(
            untuned=untuned,
            tuned=tuned,
            results_after_deletion=get_model_results(api.leaderboard()).seed_results,
            repeated=capture_benchmark(trials=2),
        )


def test_benchmark_reports_budget_and_hardware_in_leaderboard(runs_after_tuning):
    row = runs_after_tuning.tuned.summary.standings.set_index("model").loc["markov"]
    assert (row["trials"], row["time_budget"], row["version"]) == (3, 60, VERSION)
    assert "1 thread, device cpu" in row["hardware"]


def test_benchmark_reports_budget_and_hardware_in_markdown(runs_after_tuning):
    assert "3 trials, 60 s budget" in runs_after_tuning.tuned.markdown
    assert "Timed on" in runs_after_tuning.tuned.markdown


def test_benchmark_logs_budget_as_run_parameter(runs_after_tuning):
    tuned = runs_after_tuning.tuned
    (run,) = runs.search_runs(tuned.summary.store, key=tuned.results[0].key)
    assert run.data.params["effort"].startswith("3 trials, 60 s budget")


def test_benchmark_with_smaller_budget_keeps_earlier_result_active(runs_after_tuning):
    assert "the earlier result stays active" in runs_after_tuning.smaller.stderr
    assert runs_after_tuning.smaller.results == runs_after_tuning.tuned.results


@pytest.mark.parametrize("alias", ["markov", "champion"])
def test_benchmark_with_smaller_budget_keeps_alias(alias, runs_after_tuning):
    assert runs_after_tuning.smaller.aliases[alias] == runs_after_tuning.tuned.aliases[alias]


def test_benchmark_averages_only_seeds_with_equal_budget(runs_after_tuning):
    assert [result.seed for result in runs_after_tuning.untuned_seed.results] == [0]
    assert [result.seed for result in runs_after_tuning.tuned_seed.results] == [0, 1]


def test_benchmark_reports_only_reused_results(runs_after_defaults):
    assert "reused" not in runs_after_defaults.untuned.stderr
    assert "baseline on next-activity: reused from the store" in runs_after_defaults.tuned.stderr
    assert "markov on next-activity: reused" not in runs_after_defaults.tuned.stderr


def test_benchmark_ranks_defaults_beside_tuned_result(runs_after_defaults):
    defaults = get_model_results(runs_after_defaults.tuned.summary, "markov:trials=0")
    assert defaults.seed_results[0].scores == runs_after_defaults.untuned.results[0].scores


def test_benchmark_with_larger_budget_supersedes_earlier_result(runs_after_defaults):
    assert runs_after_defaults.tuned.results[0].budget.trials == 2


def test_leaderboard_uses_earlier_result_after_run_is_deleted(runs_after_defaults):
    assert runs_after_defaults.results_after_deletion == runs_after_defaults.untuned.results


def test_benchmark_rebuilds_deleted_result_from_cached_fit(runs_after_defaults):
    assert runs_after_defaults.repeated.results[0].budget.trials == 2
    assert "1 of 1 fits reused" in runs_after_defaults.repeated.stderr


@pytest.mark.parametrize(("model", "stays_active"), [("markov", True), ("plugin", False)])
def test_select_active_result_without_config_hash_requires_built_in_model(
    model, stays_active, runs_after_defaults
):
    latest_result = replace(runs_after_defaults.untuned.results[0], model=model)
    tuned_result = replace(latest_result, trial_count=9, config_hash="")
    assert (select_active_result([latest_result, tuned_result]) is tuned_result) == stays_active


def test_benchmark_refits_plugin_after_imported_module_changes(workdir, monkeypatch):
    package = workdir / "code" / "plugin_zoo"
    package.mkdir(parents=True)
    (package / "__init__.py").touch()
    (package / "model.py").write_text(PLUGIN_SOURCE)
    monkeypatch.syspath_prepend(package.parent)
    monkeypatch.setitem(registry.BUILT_IN, "plugin", ("plugin_zoo.model:Plugin", ""))

    def compute_accuracy(expression):
        (package / "helper.py").write_text(f"def adjust(output):\n    return {expression}\n")
        try:
            return get_model_results(run_benchmark("plugin"), "plugin").get_mean_score("accuracy")
        finally:
            for name in [name for name in sys.modules if name.startswith("plugin_zoo")]:
                del sys.modules[name]

    assert compute_accuracy("output") > 0.5 > compute_accuracy("0 * output + 1 / output.shape[1]")


def test_leaderboard_does_not_mark_tuned_result_as_champion_after_rollback(workdir):
    run_benchmark(trials=2)
    assert run_benchmark(trials=3).leaderboard.rankings[0].champion == "markov"
    api.rollback("shop-next-activity")
    (ranking,) = api.leaderboard().leaderboard.rankings
    assert (ranking.selected_model, ranking.champion) == ("markov", None)


def test_leaderboard_marks_last_requested_read_options_as_current(workdir):
    for ignored_columns in ("amount", (), "amount"):
        summary = run_benchmark(reading=api.Reading(ignore=ignored_columns))
    titles = {ranking.benchmark_key: ranking.title for ranking in api.leaderboard().leaderboard.rankings}
    assert titles.pop(summary.leaderboard.rankings[0].benchmark_key) == "shop"
    assert ["older" in title for title in titles.values()] == [True]
