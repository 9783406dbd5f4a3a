"""Benchmark runs through the Python API, on a real store."""

import contextlib
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest

from harness import api
from harness.cli import main
from harness.fitting import fits
from harness.store import runs
from tests.support import simulate_order_table
from zoo import registry
from zoo.errors import UserError
from zoo.models.markov import Markov

ALL_CASES_OPEN = api.Reading(end_activity=("none",))


def run_benchmark(table=None, **options):
    options = {"task": "next-activity", "model": ["baseline", "markov"], "name": "shop"} | options
    return api.benchmark(simulate_order_table(100) if table is None else table, **options)


def get_alias_version(summary, alias):
    return summary.store.client.get_model_version_by_alias("shop-next-activity", alias)


@pytest.fixture
def fitted_models(workdir, monkeypatch):
    """The model name of each fit that is computed instead of loaded from the cache, in order."""
    names, compute_fit = [], fits._compute_fit
    monkeypatch.setattr(fits, "_compute_fit", lambda job: names.append(job.spec.name) or compute_fit(job))
    return names


@pytest.fixture(scope="module")
def cv_summary(tmp_path_factory, empty_store):
    """The summary of a 5-fold benchmark with 3 trials per fold."""
    with contextlib.chdir(tmp_path_factory.mktemp("cv")):
        Path("mlflow.db").write_bytes(empty_store)
        return run_benchmark(protocol="cv5", trials=3, out=Path("results").absolute())


@pytest.fixture(scope="module")
def markov_run(cv_summary):
    result_runs = runs.search_runs(cv_summary.store, kind="result")
    (run,) = [run for run in result_runs if run.data.params["model"] == "markov"]
    return run


@pytest.fixture(scope="module")
def markov_accuracy(cv_summary):
    """The rows of `results.csv` with the Markov model's accuracy, one per fold."""
    scores = pd.read_csv(cv_summary.output_directory / "results.csv")
    return scores.query("model == 'markov' and metric == 'accuracy'")


def test_benchmark_writes_documented_score_columns(markov_accuracy):
    expected = ["dataset", "task", "protocol", "model", "seed", "fold", "metric", "value", "n"]
    assert list(markov_accuracy) == expected


def test_benchmark_logs_mean_metrics(markov_run, markov_accuracy):
    metrics = markov_run.data.metrics
    assert metrics["accuracy"] == pytest.approx(markov_accuracy["value"].mean())
    assert {"fit_seconds", "validation_accuracy", "example_leakage", "accuracy_limit"} < set(metrics)


def test_benchmark_logs_fingerprint_and_settings(markov_run):
    assert markov_run.data.params["fingerprint"] == api.inspect(simulate_order_table(100))["fingerprint"]
    assert markov_run.data.params["setting.examples"] == "all"


def test_benchmark_logs_best_settings_of_each_fold(cv_summary, markov_run):
    (result,) = cv_summary.leaderboard.rankings[0].find_model_results("markov").seed_results
    params = markov_run.data.params
    logged = [params.get(f"fold{fold}.setting.smoothing") or params["setting.smoothing"] for fold in range(5)]
    assert logged == [str(settings["smoothing"]) for settings in result.settings]


def test_benchmark_logs_fold_scores_as_metric_steps(cv_summary, markov_run, markov_accuracy):
    history = cv_summary.store.client.get_metric_history(markov_run.info.run_id, "fold/accuracy")
    expected = dict(enumerate(markov_accuracy["value"]))
    assert {point.step: point.value for point in history} == pytest.approx(expected)


def test_benchmark_logs_trials_as_child_runs(cv_summary, markov_run):
    trials = runs.search_runs(cv_summary.store, kind="trial")
    assert [trial.data.tags["mlflow.parentRunId"] for trial in trials] == [markov_run.info.run_id] * 15


def test_benchmark_writes_predictions_that_reproduce_scores(cv_summary, markov_accuracy):
    path = cv_summary.output_directory / "predictions/shop/next-activity/cv5/markov-seed0.parquet"
    predictions = pd.read_parquet(path)
    is_correct = predictions["truth"].astype(str) == predictions["prediction"].astype(str)
    np.testing.assert_allclose(is_correct.groupby(predictions["fold"]).mean(), markov_accuracy["value"])
    assert len(predictions) == markov_accuracy["n"].sum() == len(simulate_order_table(100))


def test_benchmark_sets_family_alias_to_result_run(cv_summary, markov_run):
    assert get_alias_version(cv_summary, "markov").run_id == markov_run.info.run_id


def test_benchmark_registers_champion_as_separate_version(cv_summary):
    champion = get_alias_version(cv_summary, "champion")
    assert champion.tags["model"] == "markov"
    assert champion.version != get_alias_version(cv_summary, "markov").version


def test_benchmark_logs_report_artifact(cv_summary):
    (report_run,) = runs.search_runs(cv_summary.store, kind="report")
    artifacts = cv_summary.store.client.list_artifacts(report_run.info.run_id)
    assert "report.html" in [artifact.path for artifact in artifacts]


@pytest.mark.parametrize("task", ["next-activity", "remaining-time"])
def test_predict_with_registered_model_matches_test_predictions(workdir, task):
    run_benchmark(task=task, model="lightgbm", protocol="temporal")
    expected = pd.read_parquet(f"results/predictions/shop/{task}/temporal/lightgbm-seed0.parquet")
    expected = expected.query("position == 3").astype({"sequence": str}).set_index("sequence")
    prefixes = simulate_order_table(100).groupby("case", observed=True).head(3)
    actual = api.predict(f"models:/shop-{task}@lightgbm", prefixes, ALL_CASES_OPEN, as_of="latest")
    actual = actual.set_index("case").loc[expected.index]
    assert len(actual) > 10
    if task == "remaining-time":
        scores = pd.read_csv("results/results.csv").set_index("metric")["value"]
        actual = actual[["prediction", "lower", "upper"]].clip(upper=scores["horizon_days"].max())
        assert actual["prediction"].nunique() > 1
    for column in {"prediction", "probability", "lower", "upper"} & set(actual):
        assert actual[column].tolist() == pytest.approx(expected[column].tolist())


def test_benchmark_rerun_reuses_all_results(fitted_models):
    first_summary = run_benchmark()
    assert fitted_models == ["baseline", "markov", "markov"]
    second_summary = run_benchmark()
    assert len(fitted_models) == 3
    pd.testing.assert_frame_equal(first_summary.standings, second_summary.standings)
    pd.testing.assert_frame_equal(first_summary.standings, api.leaderboard("rebuilt").standings)
    assert len(second_summary.store.client.search_model_versions()) == 3


def test_benchmark_fits_only_missing_folds_after_interruption(fitted_models, monkeypatch):
    def interrupt_fourth_fit(self, data, original_fit=Markov.fit):
        if fitted_models.count("markov") == 4:
            raise KeyboardInterrupt
        original_fit(self, data)

    monkeypatch.setattr(Markov, "fit", interrupt_fourth_fit)
    with pytest.raises(KeyboardInterrupt):
        run_benchmark(model="markov", protocol="cv5")
    assert run_benchmark(model="markov", protocol="cv5").scores["fold"].nunique() == 5
    # Three finished folds, the interrupted fold, the last two folds, and the champion's refit.
    assert fitted_models.count("markov") == 7


def test_benchmark_invalidates_cache_when_any_input_changes(fitted_models, monkeypatch):
    run_benchmark(model="markov")
    new_data = {"table": simulate_order_table(100, seed=1), "reuse_name": True}
    for changed_options in ({"model": "markov:order=1"}, {"seed": 1}, {"trials": 2}, new_data):
        fitted_models.clear()
        run_benchmark(**{"model": "markov"} | changed_options)
        assert fitted_models, changed_options
    monkeypatch.setattr(Markov, "version", 99)
    fitted_models.clear()
    run_benchmark(model="markov", **new_data)
    assert fitted_models


def test_benchmark_ranks_new_model_with_stored_results(workdir):
    run_benchmark(model="markov")
    summary = run_benchmark(model="baseline")
    assert summary.standings["model"].tolist() == ["markov", "baseline"]
    assert get_alias_version(summary, "champion").tags["model"] == "markov"


def test_benchmark_starts_separate_ranking_for_new_data(workdir):
    run_benchmark(model="markov")
    summary = run_benchmark(simulate_order_table(100, seed=1), model="baseline", reuse_name=True)
    assert summary.standings["model"].tolist() == ["baseline"]
    assert get_alias_version(summary, "champion").tags["model"] == "markov"
    assert get_alias_version(summary, "challenger").tags["model"] == "baseline"
    row_counts = api.leaderboard().standings.groupby("dataset").size()
    assert (row_counts["shop"], len(row_counts)) == (1, 2)


def test_benchmark_command_continues_after_failed_models(workdir, monkeypatch, capsys):
    for name in ("LookaheadModel", "FitErrorModel", "ClassificationOnlyModel"):
        monkeypatch.setitem(registry.BUILT_IN, name.lower(), (f"tests.faulty_models:{name}", ""))
    simulate_order_table(100).to_csv("shop.csv", index=False)
    model_options = [
        f"--model={name}" for name in ("fiterrormodel", "lookaheadmodel", "classificationonlymodel", "markov")
    ]
    with pytest.raises(SystemExit, match="1"):
        main(["benchmark", "--log", "shop.csv", "--protocol=temporal", *model_options])
    stdout = capsys.readouterr().out
    assert "RuntimeError: simulated fit failure" in stdout
    assert "the model is not causal" in stdout

    statuses = pd.read_csv("results/leaderboard.csv").pivot(index="model", columns="task", values="status")
    assert statuses.T.to_dict("list") == {
        "baseline": ["ranked", "ranked"],
        "classificationonlymodel": ["ranked", "declined"],
        "fiterrormodel": ["failed", "failed"],
        "markov": ["ranked", "ranked"],
        "lookaheadmodel": ["failed", "declined"],
    }


def test_benchmark_parallel_scores_equal_serial_scores(workdir, monkeypatch):
    expected = run_benchmark(model="lightgbm", protocol="cv5").scores
    (workdir / "parallel").mkdir()
    monkeypatch.chdir(workdir / "parallel")
    pd.testing.assert_frame_equal(run_benchmark(model="lightgbm", protocol="cv5", jobs=2).scores, expected)


@pytest.fixture(scope="module")
def champion_directory(tmp_path_factory, empty_store):
    """A downloaded LightGBM champion."""
    with contextlib.chdir(tmp_path_factory.mktemp("champion")):
        Path("mlflow.db").write_bytes(empty_store)
        model_uri = run_benchmark(model="lightgbm").champions[0]
        return Path(mlflow.artifacts.download_artifacts(model_uri, dst_path="model")).absolute()


def test_benchmark_champion_requires_only_its_family_dependencies(champion_directory):
    requirements = (champion_directory / "requirements.txt").read_text().split()
    names = {requirement.partition("==")[0] for requirement in requirements}
    base_names = {"holidays", "mlflow", "numpy", "pandas", "pyarrow", "pydantic", "safetensors"}
    assert names == base_names | {"lightgbm", "scipy"}


def test_benchmark_champion_output_matches_signature(champion_directory):
    model = mlflow.pyfunc.load_model(str(champion_directory))
    output = model.predict(model.input_example, {"explain": True})
    # The optional columns appear only for requests with a known zone, or with the parameter `as_of`.
    assert [*output, "timezone", "as_of"] == model.metadata.get_output_schema().input_names()


def test_benchmark_rejects_log_with_too_few_cases(workdir):
    with pytest.raises(UserError, match="6 sequences are too few"):
        run_benchmark(simulate_order_table(6))


def test_benchmark_failed_rerun_keeps_result_and_champion(workdir, monkeypatch):
    first_summary = run_benchmark(trials=2)
    monkeypatch.setattr(Markov, "fit", None)
    second_summary = run_benchmark(trials=3)
    assert len(second_summary.failures) == 1
    pd.testing.assert_series_equal(first_summary.standings["score"], second_summary.standings["score"])
    assert get_alias_version(second_summary, "champion").tags["model"] == "markov"


def test_benchmark_registers_cached_fits_after_column_rename(fitted_models):
    renamed_table = simulate_order_table(100).rename(columns={"case": "Case ID"})
    run_benchmark()
    assert len(api.predict(run_benchmark(renamed_table).champions[0], renamed_table, ALL_CASES_OPEN)) == 100
    assert len(fitted_models) == 3


def test_benchmark_registers_cached_fits_after_model_deletion(fitted_models):
    run_benchmark().store.client.delete_registered_model("shop-next-activity")
    assert len(api.predict(run_benchmark().champions[0], simulate_order_table(100), ALL_CASES_OPEN)) == 100
    assert len(fitted_models) == 3


def test_benchmark_recomputes_corrupt_cached_fits(workdir):
    table = simulate_order_table(100)
    summary = run_benchmark(model="lightgbm:rounds=20")
    expected = api.predict(summary.champions, table, ALL_CASES_OPEN)
    for path in Path().glob(".ppm-zoo/fits/*/model/booster.txt"):
        path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    summary.store.client.delete_registered_model("shop-next-activity")
    champions = run_benchmark(model="lightgbm:rounds=20").champions
    pd.testing.assert_frame_equal(api.predict(champions, table, ALL_CASES_OPEN), expected)


def test_benchmark_does_not_register_model_that_fails_after_loading(workdir, monkeypatch):
    monkeypatch.setitem(registry.BUILT_IN, "empty-save", ("tests.faulty_models:EmptySaveModel", ""))
    summary = run_benchmark(model="empty-save")
    assert "its saved model fails to predict" in summary.failures[0]
    assert {version.tags["model"] for version in summary.store.client.search_model_versions()} == {"baseline"}
