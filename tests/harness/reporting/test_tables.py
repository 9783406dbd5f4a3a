import pytest

from harness.leaderboard.cross_dataset import compare_across_datasets
from harness.leaderboard.leaderboard import Section
from harness.reporting.tables.builders import build_overview_table, build_ranking_table
from harness.reporting.tables.cells import Cell, Table
from harness.reporting.tables.headings import format_heading
from harness.reporting.tables.published import build_published_table
from harness.reporting.tables.renderers import render_latex
from tests.harness.leaderboard.rankings import simulate_ranking


def get_texts(table):
    """Return the cell texts of `table` as {first cell of the row: {heading: text}}."""
    return {
        row[0].text: dict(zip(table.header, (cell.text for cell in row), strict=True)) for row in table.rows
    }


def build_overview(rankings):
    return build_overview_table(Section(rankings, compare_across_datasets(rankings)))


@pytest.fixture(scope="module")
def sepsis_ranking():
    return simulate_ranking({"model": 0.7}, "sepsis", matches_published=True)


@pytest.fixture(scope="module")
def rankings():
    accuracies = {"a": 0.8, "b": 0.8, "c": 0.6}
    return [simulate_ranking(accuracies, name, naive_score=score) for name, score in [("x", 0.2), ("y", 0.6)]]


def test_build_ranking_table_labels_published_scores(sepsis_ranking):
    row = build_ranking_table(sepsis_ranking).rows[1]
    assert [cell.text for cell in row[:2]] == ["TACO (published)", "0.6559"]


def test_build_ranking_table_includes_best_naive_rule(rankings):
    texts = get_texts(build_ranking_table(rankings[0]))
    assert texts["a lookup by the current activity (best naive rule)"]["accuracy"] == "0.2000"


def test_build_ranking_table_shows_tuning_budget(rankings):
    assert get_texts(build_ranking_table(rankings[0]))["b"]["effort"] == "20 trials"


def test_build_ranking_table_notes_hardware(rankings):
    assert "Timed on test hardware, with ppm-zoo 0.3.0." in build_ranking_table(rankings[0]).notes


def test_build_published_table_with_published_folds(sepsis_ranking):
    row = get_texts(build_published_table(sepsis_ranking))["TACO"]
    assert (row["outcome"], row["folds won-tied-lost"], len(row["by fold"].split())) == ("win", "5-0-0", 5)


def test_build_published_table_without_published_folds(sepsis_ranking):
    row = get_texts(build_published_table(sepsis_ranking))["SNAP-B"]
    assert (row["outcome"], row["folds won-tied-lost"], row["by fold"]) == ("win", "", "")


def test_build_published_table_small_gain_is_tie():
    ranking = simulate_ranking({"model": 0.656}, "sepsis", matches_published=True)
    row = get_texts(build_published_table(ranking))["TACO"]
    assert (row["difference (95% interval)"][0], row["outcome"]) == ("+", "tie")


def test_build_published_table_ignores_user_log_with_catalogue_name():
    assert build_published_table(simulate_ranking({"model": 0.7}, "sepsis")) is None


def test_build_overview_table_notes_too_few_datasets(rankings):
    assert "too few datasets" in build_overview(rankings).notes[0]


def test_build_overview_table_with_missing_result():
    complete = simulate_ranking({"a": 0.8, "b": 0.6, "c": 0.9}, "x")
    texts = get_texts(build_overview([complete, simulate_ranking({"a": 0.8, "b": 0.6}, "y")]))
    mean_ranks = [(model, row["mean rank"]) for model, row in texts.items()]
    assert mean_ranks == [("a", "1.00"), ("b", "2.00"), ("c", "")]
    assert texts["c"]["y"] == "not run"


def test_build_overview_table_shows_win_rate_with_interval(rankings):
    assert get_texts(build_overview(rankings))["a"]["win rate"] == "75% (75%, 75%)"


def test_build_overview_table_includes_best_naive_rule(rankings):
    table = build_overview(rankings)
    assert get_texts(table)["best naive rule"]["y"] == "0.6000"
    assert "error of the best naive rule" in " ".join(table.notes)


def test_build_overview_table_notes_tuning_budgets():
    rankings = [simulate_ranking({"a": 0.8, "b": 0.6}, name) for name in "xy"]
    notes = build_overview_table(Section(rankings, None)).notes
    assert "Tuning budget: defaults (a); 20 trials (b)." in notes


@pytest.fixture(scope="module")
def wide_latex_table():
    header = ["model", *(f"column {index} " * 3 for index in range(7))]
    row = [Cell("lightgbm:preset=kurowski,encoding=s2gr"), *[Cell("1")] * 7]
    return render_latex([Table("wide", header, [row], optional_columns=header[2:])])


def test_render_latex_wraps_long_cells(wide_latex_table):
    assert r"\parbox[t]{14em}{\raggedright lightgbm:\allowbreak{}preset=\allowbreak{}" in wide_latex_table


def test_render_latex_drops_optional_columns_of_wide_table(wide_latex_table):
    assert "Column 3" in wide_latex_table
    assert "Column 4" not in wide_latex_table


@pytest.mark.parametrize(
    ("name", "expected"), [("mae_days", "MAE (days)"), ("f1_weighted", "Weighted F1"), ("fit (s)", "Fit (s)")]
)
def test_format_heading_expands_metric_names(name, expected):
    assert format_heading(name) == expected
