"""Export of splits, and scoring of external predictions made from them."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss, top_k_accuracy_score

from harness import api
from tests.support import simulate_order_table
from zoo.errors import UserError

pytestmark = pytest.mark.usefixtures("workdir")


def export_splits(task, protocol="cv5"):
    api.splits(simulate_order_table(100), task, protocol)
    return pd.read_parquet("splits/splits.parquet")


def score_file(path, *arguments, **options):
    return api.score(simulate_order_table(100), path, *arguments, **options)


def test_splits_assigns_each_case_to_one_part_per_fold():
    splits, events = export_splits("next-activity"), pd.read_parquet("splits/events.parquet")
    assert splits.groupby("fold").size().tolist() == [len(events)] * 5
    assert splits.groupby(["fold", "sequence"], observed=True)["part"].nunique().max() == 1


def test_splits_labels_match_exported_events():
    splits, events = export_splits("next-activity"), pd.read_parquet("splits/events.parquet")
    next_events = splits.assign(position=splits["position"] + 1).merge(events, on=["sequence", "position"])
    assert (next_events["label"] == next_events["activity"]).all()
    assert "attribute:channel" in events


@pytest.mark.parametrize("task", ["next-activity", "remaining-time", "suffix", "outcome:occurs=Rework"])
def test_score_reproduces_benchmark_score_without_changing_champion(task, workdir):
    api.benchmark(simulate_order_table(100), task=task, model="markov", protocol="cv5")
    (predictions_path,) = workdir.rglob("markov-seed0.parquet")
    table = pd.read_parquet(predictions_path).filter(["sequence", "position", "prediction", "probability"])
    table.sample(frac=1, random_state=0).to_csv("copy.csv", index=False)
    leaderboard = score_file("copy.csv", task, "cv5").standings.set_index("model")
    assert leaderboard.loc["copy (external)", "score"] == pytest.approx(leaderboard.loc["markov", "score"])
    assert (leaderboard["champion"].sum(), leaderboard.loc["copy (external)", "champion"]) == (1, False)


def test_score_reads_suffixes_from_parquet_lists():
    rows = export_splits("suffix", "temporal").query("part == 'test'")
    rows.assign(prediction=rows["label"]).to_parquet("oracle.parquet")
    assert score_file("oracle.parquet", "suffix").standings["score"].tolist() == [1.0]


def test_score_supersedes_earlier_result_with_json_suffixes_from_csv():
    rows = export_splits("suffix", "temporal").query("part == 'test'")
    rows.assign(prediction=rows["label"]).to_parquet("oracle.parquet")
    score_file("oracle.parquet", "suffix")
    rows[["sequence", "position"]].assign(prediction=json.dumps(["Unseen activity"])).to_csv("oracle.csv")
    assert score_file("oracle.csv", "suffix").standings["score"].tolist() == [0.0]


@pytest.mark.parametrize("has_prediction_column", [False, True])
def test_score_with_class_probabilities_matches_sklearn(has_prediction_column):
    rows = export_splits("next-activity", "temporal").query("part == 'test'")
    classes = sorted(set(rows["label"]))
    probabilities = np.random.default_rng(0).dirichlet(np.ones(len(classes)), len(rows))
    columns = {f"probability:{name}": column for name, column in zip(classes, probabilities.T, strict=True)}
    expected = {
        "log_loss": log_loss(rows["label"], probabilities),
        "top3_accuracy": top_k_accuracy_score(rows["label"], probabilities, k=3),
        "accuracy": top_k_accuracy_score(rows["label"], probabilities, k=1),
    }
    if has_prediction_column:
        columns["prediction"] = classes[0]
        expected["accuracy"] = (rows["label"] == classes[0]).mean()
    rows[["sequence", "position"]].assign(**columns).to_csv("probabilities.csv", index=False)
    scores = score_file("probabilities.csv", metric="log_loss").scores.set_index("metric")["value"]
    assert scores[list(expected)].to_dict() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda rows: rows.iloc[1:], "1 missing rows, such as 'order-"),
        (lambda rows: pd.concat([rows, rows.head(2)]), "2 duplicate rows"),
        (lambda rows: pd.concat([rows, rows.head(1).assign(position=99)]), "1 non-test rows"),
        (lambda rows: rows.assign(prediction="END"), "'END' is not a class"),
        (lambda rows: rows.assign(probability=2), "between 0 and 1"),
        (lambda rows: rows.drop(columns="position"), "lacks the column position"),
        (lambda rows: rows.assign(**{"probability:Rework": 0.5}), "sum to 1"),
        (lambda rows: rows.assign(**{"probability:END": 1}), "probability:END refers to an unknown class"),
    ],
)
def test_score_rejects_invalid_predictions(corrupt, message):
    rows = export_splits("next-activity").query("part == 'test'").assign(prediction="Rework")
    corrupt(rows).to_parquet("invalid.parquet")
    with pytest.raises(UserError, match=message):
        score_file("invalid.parquet", protocol="cv5")
