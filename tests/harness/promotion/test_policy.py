"""Selection of the candidate, and its promotion to champion."""

import contextlib
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import mlflow
import numpy as np
import pytest

from harness import api
from harness.cli import main
from harness.logs.simulators.tickets import simulate_tickets
from harness.logs.simulators.traces import build_trace_table
from harness.scoring.results import BacktestScores, BenchmarkKey, FoldScore, Result
from harness.scoring.selection import select_model
from harness.store import runs
from harness.store.aliases import Aliases
from harness.store.connection import Store
from tests.support import simulate_order_table, truncate_log
from zoo.errors import UserError

MODEL_NAME = "shop-next-activity"
FULL_TABLE = simulate_order_table(700).astype({"case": str, "activity": str})
OLD_TABLE, NEW_TABLE = (truncate_log(FULL_TABLE, fraction)[0] for fraction in (0.6, 0.9))


def run_benchmark(table, model="markov", **options):
    return api.benchmark(table, **{"name": "shop", "task": "next-activity", "model": model} | options)


def get_alias_versions(name=MODEL_NAME):
    versions = Aliases.from_registry(Store.open(), name).versions
    return {alias: int(version.version) for alias, version in versions.items()}


def run_cli(*arguments):
    with pytest.raises(SystemExit) as exit_info:
        main(list(arguments))
    return exit_info.value.code


def select_cases(case_slice):
    return NEW_TABLE[NEW_TABLE["case"].isin(NEW_TABLE["case"].unique()[case_slice])]


def build_result(model, selection_score, holdout_score, validation_score):
    block_scores = (holdout_score + np.random.default_rng(len(model)).normal(0, 0.01, 20)).tolist()
    benchmark_key = BenchmarkKey("log", "task", "temporal", "data", 1, 1, "accuracy", True)
    return replace(
        Result(benchmark_key, None, model, 0, model),
        scores=[FoldScore(0, "accuracy", (selection_score + holdout_score) / 2, 1)],
        block_scores=block_scores,
        backtest=BacktestScores(selection_score, holdout_score, block_scores),
        validation_scores=[validation_score],
    )


BASELINE_RESULT = build_result("baseline", 0.5, 0.5, 0.5)
OVERFITTED_RESULT = build_result("overfitted", 0.8, 0.4, 0.99)
RESULTS = [BASELINE_RESULT, build_result("stable", 0.7, 0.6, 0.6), build_result("noisy", 0.6, 0.9, 0.9)]


def test_select_model_uses_selection_score_and_reports_holdout_score():
    selection = select_model(RESULTS)
    assert (selection.selected.model, selection.selected.holdout_score) == ("stable", 0.6)
    assert selection.rejected_models == []


def test_select_model_without_backtest_uses_validation_score():
    assert select_model([replace(result, backtest=None) for result in RESULTS]).selected.model == "noisy"


def test_select_model_rejects_model_with_holdout_score_below_baseline():
    selection = select_model([*RESULTS, OVERFITTED_RESULT])
    assert (selection.selected.model, selection.rejected_models) == ("stable", ["overfitted"])


def test_select_model_falls_back_to_baseline_when_all_models_are_rejected():
    assert select_model([BASELINE_RESULT, OVERFITTED_RESULT]).selected.model == "baseline"


@pytest.fixture(scope="module")
def history(tmp_path_factory, empty_store):
    """The state after each step: a benchmark, a retraining, a rollback, a rerun and a manual promotion."""
    with contextlib.chdir(tmp_path_factory.mktemp("history")):
        Path("mlflow.db").write_bytes(empty_store)
        run_benchmark(OLD_TABLE)
        state = SimpleNamespace(directory=Path.cwd(), old_version=get_alias_versions()["champion"])
        state.retraining_summary, state.retraining_aliases = run_benchmark(NEW_TABLE), get_alias_versions()
        state.new_version = state.retraining_aliases["champion"]
        state.rollback_status, state.rollback_aliases = run_cli("rollback", MODEL_NAME), get_alias_versions()
        state.rerun_summary, state.rerun_aliases = run_benchmark(NEW_TABLE), get_alias_versions()
        state.rerun_text = repr(state.rerun_summary)
        with pytest.raises(UserError) as state.second_rollback_error:
            api.rollback(MODEL_NAME)
        state.promotion_status = run_cli("promote", f"models:/{MODEL_NAME}@champion")
        state.promotion_aliases = get_alias_versions()
        return state


def test_benchmark_promotes_model_retrained_on_newer_log(history):
    assert not history.retraining_summary.held_back
    assert history.retraining_aliases == {"champion": history.new_version, "previous": history.old_version}


def test_rollback_command_restores_previous_champion(history):
    assert history.rollback_status == 0
    assert history.rollback_aliases == {"champion": history.old_version, "challenger": history.new_version}


def test_benchmark_rerun_does_not_undo_rollback(history):
    assert history.rerun_aliases["champion"] == history.old_version
    assert not history.rerun_summary.standings["champion"].any()
    assert f"ppm-zoo promote {MODEL_NAME}" in history.rerun_text


def test_rollback_without_previous_champion_raises(history):
    assert "no earlier champion" in str(history.second_rollback_error.value)


def test_promote_command_makes_challenger_champion(history):
    assert history.promotion_status == 0
    assert history.promotion_aliases == {"champion": history.new_version, "previous": history.old_version}


@pytest.mark.parametrize(
    ("name", "message"), [(MODEL_NAME, "has no @challenger"), ("shop-next-activty", "Did you mean")]
)
def test_promote_without_challenger_or_with_unknown_name_raises(name, message, history, monkeypatch):
    monkeypatch.chdir(history.directory)
    with pytest.raises(UserError, match=message):
        api.promote(name)


@pytest.mark.parametrize(
    ("table", "options", "reason", "exit_status"),
    [
        (NEW_TABLE, ["--model=baseline"], "scores worse than the champion", 3),
        (select_cases(slice(92)), ["--model=markov"], "is not after the champion's", 3),
        (select_cases(slice(-92, None)), ["--model=markov"], "cannot be compared", 3),
        (NEW_TABLE.drop(columns="channel"), ["--model=markov"], "lacks the champion's columns 'channel'", 3),
        (NEW_TABLE.assign(activity=NEW_TABLE["activity"].str.upper()), ["--model=markov"], "cover 0%", 3),
        (OLD_TABLE, ["--model=markov", "--protocol=cv5"], "is not after the champion's", 0),
    ],
)
def test_benchmark_makes_worse_or_incomparable_candidate_challenger(
    table, options, reason, exit_status, workdir, capsys
):
    run_benchmark(OLD_TABLE)
    champion_version = get_alias_versions()["champion"]
    table.to_csv("shop.csv", index=False)
    assert run_cli("benchmark", "--log=shop.csv", "--task=next-activity", *options) == exit_status
    aliases = get_alias_versions()
    assert (aliases["champion"], "challenger" in aliases) == (champion_version, True)
    assert reason in capsys.readouterr().out
    champion_rows = api.leaderboard().standings.query("champion == True")
    assert champion_rows[["model", "protocol"]].to_numpy().tolist() == [["markov", "temporal"]]


def test_benchmark_compares_live_candidate_with_per_event_champion(workdir):
    tickets = simulate_tickets(2500)
    run_benchmark(truncate_log(tickets, 0.5)[0], task="remaining-time", protocol="temporal")
    run_benchmark(truncate_log(tickets, 0.9)[0], task="remaining-time")
    champion = Aliases.from_registry(Store.open(), "shop-remaining-time").versions["champion"]
    assert champion.tags["protocol"] == "live"
    assert "is not significantly worse than" in champion.tags["decision"]


def test_benchmark_keeps_time_champion_when_new_log_is_incomparable(workdir):
    tickets = simulate_tickets(2500)
    run_benchmark(truncate_log(tickets, 0.5)[0], task="remaining-time")
    champion_version = get_alias_versions("shop-remaining-time")["champion"]
    for table, model, reason in (
        (truncate_log(tickets, 0.502)[0], "baseline", "of later events; the minimum is"),
        (truncate_log(tickets, 0.7)[0].query("activity != 'Closed'"), "markov", "end activities are Closed"),
    ):
        assert reason in repr(run_benchmark(table, model, task="remaining-time"))
        assert get_alias_versions("shop-remaining-time")["champion"] == champion_version


@pytest.fixture(scope="module")
def deletions(tmp_path_factory, empty_store):
    """The state after each step: deleting the champion's result run, deleting its version, and a rerun."""
    with contextlib.chdir(tmp_path_factory.mktemp("deletions")):
        Path("mlflow.db").write_bytes(empty_store)
        store, state = run_benchmark(OLD_TABLE).store, SimpleNamespace()
        (run,) = [
            run for run in runs.search_runs(store, kind="result") if run.data.params["model"] == "markov"
        ]
        store.client.delete_run(run.info.run_id)
        state.without_run = api.leaderboard()
        store.client.delete_model_version(MODEL_NAME, "3")
        state.without_version = api.leaderboard()
        state.rerun_predictions = api.predict(run_benchmark(OLD_TABLE).champions, OLD_TABLE)
        return state


def test_leaderboard_names_champion_version_after_its_run_is_deleted(deletions):
    assert not deletions.without_run.standings["champion"].any()
    assert f"{MODEL_NAME}@champion serves version 3 (markov)" in repr(deletions.without_run)


def test_leaderboard_has_no_champion_after_its_version_is_deleted(deletions):
    assert deletions.without_version.champions == []
    assert "mlflow models serve" not in repr(deletions.without_version)


def test_benchmark_restores_champion_after_its_version_is_deleted(deletions):
    assert len(deletions.rerun_predictions)


@pytest.fixture(scope="module")
def time_champion(tmp_path_factory, empty_store):
    """A remaining-time champion, loaded as a pyfunc model."""
    with contextlib.chdir(tmp_path_factory.mktemp("champion")):
        Path("mlflow.db").write_bytes(empty_store)
        summary = run_benchmark(truncate_log(simulate_tickets(400))[0], task="remaining-time")
        return mlflow.pyfunc.load_model(summary.champions[0])


def test_pyfunc_predict_warns_only_for_completed_case(time_champion):
    request = build_trace_table([["Opened", "Resolved", "Closed"], ["Opened"]]).assign(Priority="Low")
    parameters = {"deadline": "1 hour", "as_of": "latest"}
    completed_row, open_row = time_champion.predict(request, parameters).itertuples()
    assert completed_row.warning == "This case has ended."
    assert (completed_row.prediction, completed_row.upper, completed_row.risk) == (0, 0, 1)
    assert (open_row.warning, open_row.prediction > 5) == ("", True)


def test_pyfunc_predict_does_not_warn_about_unread_column(time_champion):
    request = build_trace_table([["Opened", "Resolved", "Closed"], ["Opened"]])
    assert time_champion.predict(request)["warning"][1] == ""
