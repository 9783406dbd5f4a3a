"""The tables of the SNAP paper. Our scores here are synthetic."""

import numpy as np
import pytest

from harness.benchmark.plans import build_plans
from harness.benchmark.suites import filter_benchmarks, read_suite
from harness.leaderboard.published import load_published_scores
from harness.reporting.papers import snap
from harness.reporting.papers.scores import PaperScores, ScoreRecord
from tests.harness.reporting.test_tables import get_texts


def build_record(dataset, model, score):
    fold_scores = {"accuracy": np.full(5, score), "f1_weighted": np.full(5, score - 0.1)}
    return ScoreRecord(dataset, "next-activity", "cv5", model, "accuracy", fold_scores)


def build_texts(name, *results):
    """Return the texts of each table called `name`, for `results` of the form (dataset, model, score)."""
    tables = snap.build_tables(PaperScores([build_record(*result) for result in results]))
    return [get_texts(table) for table in tables if table.name == name]


@pytest.mark.parametrize("table_id", ["3", "4"])
def test_load_paper_table_agrees_with_published_scores(table_id):
    """The paper differs from its source by up to a unit of its last digit."""
    aliases = {"Theis": "Theis_no_resource", "Rama-Maneiro": "TACO"}
    for (approach, metric), texts in snap.load_paper_table(table_id).iterrows():
        for dataset, text in texts[texts != ""].items():
            scores = load_published_scores("cv5")[dataset, "next-activity"]
            means = {score.approach: score.mean for score in scores if score.metric == metric}
            assert float(text.rstrip("*")) == pytest.approx(means[aliases.get(approach, approach)], abs=1e-3)


def test_build_tables_marks_only_significant_gains():
    results = [("sepsis", "snap", 0.9), ("nasa", "snap", 0.5), ("mip", "snap", 0.9)]
    (texts,) = build_texts("Accuracy", *results, ("env-permit", "snap:style=list", 0.9))
    datasets = ["sepsis", "nasa", "mip", "env-permit"]
    assert [texts["ours: snap"][name] for name in datasets] == ["0.9000*", "0.5000", "0.9000", ""]
    assert [texts["one-sided p"][name] for name in datasets] == ["0.0312", "1.000", "", ""]


def test_build_tables_pairs_ablation_with_same_backbone():
    results = [("mip", "snap:backbone=hub/a", 0.4), ("mip", "snap:backbone=hub/b", 0.5)]
    results += [("mip", "snap:utterances=false,backbone=hub/b", 0.3), ("mip", "lightgbm", 0.9)]
    (texts,) = build_texts("ablation utterances=false", *results)
    expected = ["mip", "0.5000", "0.437", "0.4000", "0.428", "0.3000", "0.373", "0.2000", "0.358"]
    assert [list(row.values()) for row in texts.values()] == [expected]


def test_build_tables_compares_log_counts():
    (texts,) = build_texts("logs")
    assert (texts["sepsis"]["cases"], texts["sepsis"]["cases (paper)"]) == ("1050", "1049")


@pytest.mark.parametrize("suite", ["snap", "snap-ablations"])
def test_read_suite_fills_every_cell(suite):
    plans = build_plans(filter_benchmarks(read_suite(suite)[1], "models", ["snap"]))
    records = [build_record(plan.name, spec.name, 0.5) for plan in plans for spec in plan.specs]
    ablation_tables = snap.build_tables(PaperScores(records))[3:]
    assert len(ablation_tables) == 3
    assert all(cell.text for table in ablation_tables for row in table.rows for cell in row)
