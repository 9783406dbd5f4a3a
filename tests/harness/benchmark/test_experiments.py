"""Seeds, refit policies, learning curves and leaderboard views, through one real store."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from harness import api
from harness.cli import main
from harness.mlproject import build_argv
from harness.store import runs
from tests.support import simulate_order_table
from zoo.errors import UserError

OPTIONS = {"task": "next-activity", "protocol": "temporal"}
SUITE = """
seeds: [1, 2]
refit: false
benchmarks:
  - {logs: [orders.csv], tasks: [next-activity], models: [markov], protocol: temporal}
"""


def get_rows(summary, protocol="temporal"):
    return summary.standings.query("protocol == @protocol").set_index("model")


@pytest.fixture(scope="module")
def experiments(tmp_path_factory, empty_store):
    """The summaries of a suite without refit, of two later runs with it, and of an external model."""
    directory = tmp_path_factory.mktemp("experiments")
    (directory / "mlflow.db").write_bytes(empty_store)
    (directory / "suite.yaml").write_text(SUITE)
    simulate_order_table(80).to_csv(directory / "orders.csv", index=False)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(directory)
        suite = api.benchmark(suite="suite.yaml")
        refitted = api.benchmark("orders.csv", model="markov:refit=false", **OPTIONS)
        curve = api.benchmark("orders.csv", model="baseline", train_fraction=[0.5, 1], out="curve", **OPTIONS)
        (path,) = directory.glob("results/predictions/orders/*/temporal/markov-seed1.parquet")
        api.score("orders.csv", path, name="copy", refit=False, out="scored", **OPTIONS)
        yield SimpleNamespace(directory=directory, suite=suite, refitted=refitted, curve=curve, path=path)


def test_benchmark_runs_every_seed_of_suite(experiments):
    assert sorted(experiments.suite.scores.query("model == 'markov'")["seed"].unique()) == [1, 2]
    assert get_rows(experiments.suite).loc["markov", ["seeds", "seed_std"]].tolist() == [2, 0]


def test_benchmark_command_passes_every_seed(monkeypatch):
    def raise_options(**options):
        raise LookupError(options["seed"], options["refit"])

    monkeypatch.setattr(api, "benchmark", raise_options)
    with pytest.raises(LookupError, match=r"\[1, 2\], False"):
        main(["benchmark", "--seed", "1", "--seed", "2", "--no-refit"])


def test_benchmark_applies_suite_policy_to_every_model(experiments):
    rows = get_rows(experiments.suite)
    assert rows["refit"].to_dict() == {"markov": False, "baseline": False}
    assert set(rows["status"]) == {"ranked"}


def test_benchmark_unranks_results_of_other_policy(experiments):
    expected = {"baseline": "ranked", "markov:refit=false": "ranked", "markov": "unranked"}
    assert get_rows(experiments.refitted)["status"].to_dict() == expected
    assert "Refitted with the validation rows: baseline. Not refitted: markov." in repr(experiments.refitted)


@pytest.mark.usefixtures("experiments")
def test_score_records_declared_policy():
    row = get_rows(api.leaderboard()).loc["copy (external)"]
    assert (row["refit"], row["status"]) == (False, "unranked")


@pytest.mark.usefixtures("experiments")
def test_splits_exports_recency_weights_for_refit():
    rows = pd.read_parquet(api.splits("orders.csv", **OPTIONS)[1]).sort_values("time")
    weights = rows.query("part != 'test'")["refit_weight"]
    assert rows.query("part == 'test'")["refit_weight"].isna().all()
    assert weights.is_monotonic_increasing
    assert (weights.mean(), weights.max() / weights.min()) == pytest.approx((1, 16), rel=0.1)


def test_benchmark_writes_every_class_probability(experiments):
    table = pd.read_parquet(experiments.path)
    probabilities = table.filter(like="probability:").rename(columns=lambda name: name.partition(":")[2])
    assert probabilities.idxmax(axis="columns").tolist() == table["prediction"].tolist()
    np.testing.assert_allclose(probabilities.sum(axis="columns"), 1, rtol=1e-5)


@pytest.mark.usefixtures("experiments")
def test_score_reproduces_log_loss_from_exported_probabilities():
    scores = api.leaderboard(model=["markov", "copy"]).scores.query("metric == 'log_loss'")
    by_model = scores.groupby("model")["value"].mean()
    assert by_model["copy (external)"] == pytest.approx(by_model["markov"], rel=1e-5)


def test_benchmark_reports_learning_curve(experiments):
    (curve,) = experiments.curve.leaderboard.learning_curves
    assert list(curve.rankings) == [0.5, 1]
    assert "by fraction of the training cases" in repr(experiments.curve)
    assert "Learning curves" in (experiments.directory / "curve/report.html").read_text()


def test_benchmark_promotes_no_model_of_partial_training_set(experiments):
    digest = experiments.curve.leaderboard.learning_curves[0].rankings[0.5].benchmark_key.digest
    kinds = [run.data.tags["kind"] for run in runs.search_runs(experiments.curve.store, contest=digest)]
    assert kinds == ["result"]


@pytest.mark.usefixtures("experiments")
def test_leaderboard_ranks_only_filtered_results():
    summary = api.leaderboard(log="orders", task="next-activity", model=["copy", "markov"])
    assert set(summary.standings["model"]) == {"markov", "markov:refit=false", "copy (external)"}
    assert set(summary.standings["status"]) == {"ranked"}


def test_leaderboard_filter_leaves_store_unchanged(experiments):
    def list_tags():
        return [run.data.tags for run in runs.search_runs(experiments.suite.store)]

    expected = list_tags()
    api.leaderboard(model="markov")
    assert list_tags() == expected


def test_leaderboard_command_prints_display_names_and_p_values(experiments, capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["leaderboard", "--display-name", "markov:refit=false=N-gram", "--out", "named"])
    matrix = capsys.readouterr().out.partition("pairwise p-values")[2]
    assert "1. N-gram" in matrix
    assert "N-gram" in (experiments.directory / "named/leaderboard.tex").read_text()


@pytest.mark.usefixtures("experiments")
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"log": "order"}, "orders"),
        ({"published": "lstm"}, "lstm"),
        ({"display_names": {"lstm": "LSTM"}}, "lstm"),
        ({"display_names": {"markov": "baseline"}}, "same display name"),
    ],
)
def test_leaderboard_rejects_invalid_view(options, message):
    with pytest.raises(UserError, match=message):
        api.leaderboard(**options)


@pytest.mark.usefixtures("experiments")
@pytest.mark.parametrize("options", [{"seed": [1, -1]}, {"train_fraction": 1.5}, {"train_fraction": 0.001}])
def test_benchmark_rejects_invalid_option(options):
    with pytest.raises(UserError, match=next(iter(options))):
        api.benchmark("orders.csv", **OPTIONS, **options)


@pytest.mark.parametrize(("refit", "expected"), [("", []), ("true", ["--refit"]), ("False", ["--no-refit"])])
def test_build_argv_converts_refit_and_splits_seeds(refit, expected):
    argv = build_argv("benchmark", ["--refit", refit, "--seed", "1,2"])
    assert argv == ["benchmark", *expected, "--seed=1", "--seed=2"]
