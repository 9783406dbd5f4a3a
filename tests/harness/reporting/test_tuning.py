"""What a tuned benchmark records and displays: its MLflow runs, output files, report and champion."""

import contextlib
from pathlib import Path
from types import SimpleNamespace

import optuna
import pandas as pd
import pytest
from optuna.storages import JournalStorage
from optuna.storages.journal import JournalFileBackend

from harness import api
from harness.reporting.tuning.charts import plot_budgets, plot_studies
from harness.store import runs
from tests.support import simulate_order_table

TUNING_DIRECTORY = Path("results/tuning/shop/remaining-time/temporal/markov-seed0")


def run_benchmark(model="markov", **options):
    table = simulate_order_table(80)
    return api.benchmark(
        table, task="remaining-time", protocol="temporal", model=model, name="shop", **options
    )


@pytest.fixture(scope="module")
def tuned(tmp_path_factory, empty_store):
    """A benchmark with 3 trials, then one with 5, the defaults and the exported first ensemble."""
    with contextlib.chdir(directory := tmp_path_factory.mktemp("tuning")):
        Path("mlflow.db").write_bytes(empty_store)
        first_ranking = run_benchmark(trials=3).leaderboard.rankings[0]
        champion = api.load("models:/shop-remaining-time@champion")
        Path("mine.yaml").write_bytes((TUNING_DIRECTORY / "best_settings.yaml").read_bytes())
        models = ["markov", "markov:trials=0", "markov:preset=fold0-ensemble"]
        summary = run_benchmark(models, trials=5, presets="mine.yaml")
    ranking, store = summary.leaderboard.rankings[0], summary.store
    (result,) = ranking.find_model_results("markov").seed_results
    return SimpleNamespace(
        first_results=first_ranking.find_model_results("markov"),
        champion=champion,
        champion_run=runs.search_runs(store, kind="champion")[-1],
        directory=directory,
        ranking=ranking,
        store=store,
        result=result,
        study=result.studies[0],
        run=runs.search_runs(store, key=result.key)[0],
    )


def test_benchmark_with_more_trials_continues_study(tuned):
    first_trials = tuned.first_results.seed_results[0].studies[0].trials
    assert len(tuned.study.trials) == 5
    assert [trial.seconds for trial in tuned.study.trials[:3]] == [trial.seconds for trial in first_trials]


def test_benchmark_with_exported_preset_reproduces_tuned_score(tuned):
    reused = tuned.ranking.find_model_results("markov:preset=fold0-ensemble")
    assert reused.primary_score == pytest.approx(tuned.first_results.primary_score)


def test_benchmark_writes_journal_that_optuna_loads(tuned):
    storage = JournalStorage(JournalFileBackend(str(tuned.directory / TUNING_DIRECTORY / "studies.journal")))
    assert optuna.load_study(study_name="fold0", storage=storage).best_trial.number == tuned.study.best_number


def test_benchmark_marks_best_trial_in_csv(tuned):
    table = pd.read_csv(tuned.directory / TUNING_DIRECTORY / "trials.csv")
    assert table.loc[table["best"], "trial"].tolist() == [table["loss"].idxmin()]


def test_benchmark_logs_tuning_artifacts(tuned):
    paths = {
        Path(item.path).name for item in tuned.store.client.list_artifacts(tuned.run.info.run_id, "tuning")
    }
    assert paths == {"trials.csv", "best_settings.yaml", "studies.journal", "tuning.html"}


def test_benchmark_logs_best_trial_and_history(tuned):
    assert tuned.run.data.params["fold0.best_trial"] == str(tuned.study.best_number)
    assert tuned.run.data.metrics["tuning/fold0_best_loss"] == pytest.approx(tuned.study.best_trial.loss)


def test_benchmark_logs_members_of_champion(tuned):
    members = tuned.first_results.seed_results[0].studies[0].members
    logged_values = [float(tuned.champion_run.data.params[f"member{i}.setting.smoothing"]) for i in range(3)]
    assert logged_values == [member.settings["smoothing"] for member in members]


def test_save_writes_ensemble_champion_that_explains_predictions(tuned, tmp_path):
    table, reading = simulate_order_table(80).head(3), api.Reading(end_activity=("none",))
    model = api.load(tuned.champion.save(tmp_path / "model"))
    predictions = model.predict(table, reading, explain=True)
    pd.testing.assert_frame_equal(predictions, tuned.champion.predict(table, reading, explain=True))
    assert "TrialEnsemble" in repr(model)
    assert predictions["reasons"].str.contains("activity").all()


def test_report_shows_trials_and_charts(tuned):
    html = (tuned.directory / "results/report.html").read_text()
    for text in (f"{tuned.study.best_number} (best)", "Optimisation history", "Parameter importances"):
        assert text in html


def test_leaderboard_tests_tuned_against_defaults(tuned):
    table = (tuned.directory / "results/leaderboard.md").read_text().partition("tuned against default")[2]
    for model in ("markov", "markov:trials=0"):
        assert f"{tuned.ranking.find_model_results(model).primary_score:.4g}" in table


def test_plot_studies_draws_running_minimum(tuned):
    rows = plot_studies(tuned.result)[0].spec["data"]["values"]
    expected = [tuned.study.trials[0].loss, tuned.study.best_trial.loss]
    assert [rows[0]["best"], rows[-1]["best"]] == pytest.approx(expected)


def test_plot_budgets_has_point_for_each_budget(tuned):
    chart = plot_budgets(tuned.ranking, {results.model: "red" for results in tuned.ranking.model_results})
    assert [row["trials"] for row in chart.spec["data"]["values"]] == [1, 5]
