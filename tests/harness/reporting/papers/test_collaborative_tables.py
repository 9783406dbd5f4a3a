"""The collaborative paper's tables."""

import numpy as np

from harness.reporting.papers import collaborative
from harness.reporting.papers.scores import PaperScores, ScoreRecord


def build_record(task, score, model="xgboost:preset=calegari", dataset="collab-healthcare"):
    metric = "mae_seconds" if task.startswith("NV") else "f1_macro"
    fold_scores = {metric: np.full(5, score)}
    return ScoreRecord(dataset, task, "collab-cv5", model, metric, fold_scores, {}, 2.0, 512.0)


def get_row(table, name):
    (row,) = (row for row in table.rows if row[0].text == name)
    return dict(zip(table.header, (cell.text for cell in row), strict=True))


def test_build_score_table_shows_only_presets_beside_published_scores():
    scores = PaperScores([build_record("NE-NEPr", 0.7), build_record("NE-NEPr", 0.9, "lstm")])
    row = get_row(collaborative.build_score_table(scores, "collab-healthcare"), "NE-NEPr")
    columns = ["xgboost", "xgboost (paper)", "lstm", "lstm (paper)", "baseline (paper)"]
    assert [row[name] for name in columns] == ["0.7000", "0.6895", "", "0.6744", "0.0069"]


def test_build_tables_includes_user_log():
    tables = collaborative.build_tables(PaperScores([build_record("OB-P", 0.7, dataset="clinic")]))
    (row,) = (get_row(table, "OB-P") for table in tables if table.title.startswith("clinic"))
    assert (row["xgboost"], row["xgboost (paper)"]) == ("0.7000", "")


def test_build_agreement_table_excludes_constant_targets():
    scores = PaperScores(
        [build_record("NE-NEPr", 0.7), build_record("NV-PrT", 30.1454), build_record("OB-M", 1)]
    )
    row = get_row(collaborative.build_agreement_table(scores), "xgboost")
    assert list(row.values()) == ["xgboost", "2", "1", "+0.010", "+100.0%"]


def test_build_cost_table_requires_all_tasks():
    records = [build_record(task, 1.0) for task in collaborative.list_tasks()]
    tables = [collaborative.build_cost_table(PaperScores(items)) for items in (records, records[1:])]
    assert [get_row(table, "xgboost")["collab-healthcare"] for table in tables] == ["28 (0.5)", ""]
