"""The task `workload` through a real store: ranking, serving, export, import and external forecasts."""

import contextlib
from pathlib import Path

import pandas as pd
import pytest

from benchmarks.workload import build_metric_table
from harness import api
from harness.benchmark.plans import build_plans
from harness.benchmark.suites import BenchmarkConfig
from harness.logs.log import open_log
from harness.logs.simulators.tickets import simulate_tickets
from harness.problems.problem import Problem
from harness.problems.protocols import find_protocol
from harness.problems.tasks.task import find_task
from harness.scoring.workload_metrics import QUANTILE_LEVELS
from harness.store.collisions import resolve_lineage
from zoo import registry
from zoo.errors import UserError

TABLE = simulate_tickets(400)
PROTOCOL = "live:cutoffs=0.5|0.7"
READING = api.Reading(end_activity="Closed")
OPTIONS = {"task": "workload", "protocol": PROTOCOL, "reading": READING}


@pytest.fixture(scope="module")
def summary(tmp_path_factory, empty_store):
    with contextlib.chdir(tmp_path_factory.mktemp("workload")), pytest.MonkeyPatch.context() as patch:
        Path("mlflow.db").write_bytes(empty_store)
        patch.setitem(registry.COUNT_MODELS, "failing", ("tests.faulty_models:FailingCountModel", ""))
        summary = api.benchmark(
            TABLE, model=["monte-carlo", "failing"], out=Path.cwd() / "results", **OPTIONS
        )
        api.export_results(summary.output_directory / "all.zip")
        return summary


def read_predictions(summary, model):
    (path,) = summary.output_directory.glob(f"predictions/*/workload/*/{model}-seed0.parquet")
    return pd.read_parquet(path)


def test_benchmark_ranks_case_and_count_models_and_records_failure(summary):
    statuses = summary.standings.set_index("model")["status"].to_dict()
    assert statuses == {"baseline": "ranked", "monte-carlo": "ranked", "failing": "failed"}


def test_benchmark_scores_served_forecast(summary):
    rows = read_predictions(summary, "baseline").query("fold == 0")
    origin = rows["as_of"].iloc[0]
    with contextlib.chdir(summary.output_directory.parent):
        # The alias of a family points to its model of fold 0.
        uri, export = "models:/log-workload@baseline", TABLE[TABLE["timestamp"] < origin]
        served = api.forecast(uri, export, as_of=origin, period="week", periods=8)
    for series, scored in rows.groupby("series"):
        assert scored["prediction"].tolist() == pytest.approx(served[series].tolist())
    assert rows.query("series == 'backlog'")["upper"].tolist() == pytest.approx(served["backlog_high"], abs=1)


def test_report_describes_forecast_errors(summary):
    report = (summary.output_directory / "report.html").read_text()
    assert "Its backlog error is" in report
    assert "Score by week ahead" in report


def resolve_log_lineage(summary, table):
    problem = Problem.from_task(open_log(table, READING), find_task("workload"), find_protocol(PROTOCOL))
    return resolve_lineage(summary.store, problem, reuse_name=False)


def test_resolve_lineage_accepts_other_export_of_same_process(summary):
    lineage = resolve_log_lineage(summary, TABLE[TABLE["timestamp"] < "2024-12-01"])
    assert lineage == summary.leaderboard.rankings[0].benchmark_key.fingerprint


def test_resolve_lineage_rejects_log_with_other_arrivals(summary):
    with pytest.raises(UserError, match="different arrivals in the same weeks"):
        resolve_log_lineage(summary, simulate_tickets(400, seed=1))


def test_import_results_reproduces_scores(summary, workdir):
    imported = api.import_results(summary.output_directory / "all.zip", TABLE, reading=READING)
    assert imported.scores["value"].tolist() == pytest.approx(summary.scores["value"].tolist())


def test_score_gives_zero_loss_for_labels_of_splits(workdir):
    _, path = api.splits(TABLE, **OPTIONS)
    rows = pd.read_parquet(path).query("part == 'test'").sample(frac=1, random_state=0)
    rows.assign(**dict.fromkeys(["prediction", *QUANTILE_LEVELS], rows["label"])).to_csv("oracle.csv")
    assert api.score(TABLE, "oracle.csv", **OPTIONS).standings["score"].tolist() == [0]


def test_score_without_quantiles_names_missing_columns(summary, workdir):
    read_predictions(summary, "baseline")[["sequence", "position", "prediction"]].to_csv("points.csv")
    with pytest.raises(UserError, match="lacks the column quantile_05"):
        api.score(TABLE, "points.csv", **OPTIONS)


def test_build_plans_adds_count_models_to_default_models():
    (plan,) = build_plans([BenchmarkConfig(logs=["helpdesk"], tasks=["workload"])])
    assert {"auto", *registry.COUNT_MODELS} <= {spec.name for spec in plan.specs}


def test_build_metric_table_appends_geometric_mean():
    scores = pd.DataFrame({"dataset": ["a", "b"], "model": "auto", "metric": "pinball_loss", "value": [2, 8]})
    assert build_metric_table(scores, "pinball_loss")["auto"].tolist() == pytest.approx([2, 8, 4])
