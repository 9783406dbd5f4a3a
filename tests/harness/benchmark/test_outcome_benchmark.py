"""A benchmark and external predictions under the protocol `outcome-holdout`, through a real store."""

from dataclasses import replace
from types import SimpleNamespace

import pandas as pd
import pytest
from mlflow import MlflowClient

from harness import api
from harness.reporting.tables.builders import build_ranking_table
from harness.scoring.model_results import ModelResults
from tests.support import simulate_order_table

TASK, PROTOCOL = "outcome:occurs=Rework", "outcome-holdout"


@pytest.fixture(scope="module")
def outputs(tmp_path_factory, empty_store):
    directory, table = tmp_path_factory.mktemp("outcome"), simulate_order_table(150)
    (directory / "mlflow.db").write_bytes(empty_store)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(directory)
        summary = api.benchmark(table, task=TASK, model="baseline", protocol=PROTOCOL)
        report = (directory / "results/report.html").read_text()
        rows = pd.read_parquet(next(directory.rglob("baseline-seed0.parquet")))
        # The risk is 0.4 after one event, and from then on 0.2 or 0.6, on the correct side.
        is_positive = (rows["truth"] == "yes") & (rows["position"] > 1)
        probability = (0.8 - 0.2 * is_positive).where(rows["position"] > 1, 0.6)
        predictions = rows.assign(
            prediction=is_positive.map({True: "yes", False: "no"}), probability=probability
        )
        predictions[["sequence", "position", "prediction", "probability"]].to_csv("oracle.csv", index=False)
        scored = api.score(table, "oracle.csv", TASK, PROTOCOL)
        return SimpleNamespace(
            summary=summary,
            report=report,
            rows=rows,
            ranking=scored.leaderboard.rankings[0],
            external_scores=scored.scores.query("model != 'baseline'").set_index("metric")["value"],
            markdown=(directory / "results/leaderboard.md").read_text(),
            client=MlflowClient(f"sqlite:///{directory}/mlflow.db"),
        )


def test_benchmark_ranks_by_default_metric_of_protocol(outputs):
    assert outputs.summary.standings["metric"].tolist() == ["auc_by_length"]


def test_benchmark_registers_no_champion(outputs):
    assert [model.aliases for model in outputs.client.search_registered_models()] == [{}]


def test_benchmark_logs_temporal_stability_to_mlflow(outputs):
    (run,) = outputs.client.search_runs(["1"], "params.model = 'baseline'")
    assert run.data.metrics["temporal_stability"] == pytest.approx(1)


@pytest.mark.parametrize("text", ["labels from the test period", "first reaches 0.8", "successive risks"])
def test_report_has_warning_and_definitions(outputs, text):
    assert text in outputs.report


def test_score_computes_earliness_and_stability_of_external_predictions(outputs):
    lengths = outputs.rows.groupby("sequence", observed=True).size()
    expected = {"earliness": 2, "temporal_stability": 1 - (0.2 / (lengths[lengths > 1] - 1)).mean()}
    assert outputs.external_scores[list(expected)].to_dict() == pytest.approx(expected)


def test_leaderboard_marks_earliness_that_is_not_reached(outputs):
    (line,) = (line for line in outputs.markdown.splitlines() if line.startswith("| baseline"))
    assert "not reached" in line


def test_build_ranking_table_leaves_earliness_of_older_result_empty(outputs):
    external, baseline = outputs.ranking.model_results
    (result,) = baseline.seed_results
    older_result = replace(result, scores=[score for score in result.scores if "auc" in score.metric])
    table = build_ranking_table(
        replace(outputs.ranking, model_results=[external, ModelResults([older_result])])
    )
    assert [row[table.header.index("earliness")].text for row in table.rows[:2]] == ["2", ""]
