"""Complete blocks, pairwise p-values, published comparisons and colors."""

from dataclasses import replace

import pytest

from harness.leaderboard.cross_dataset import compare_across_datasets, find_complete_block
from harness.leaderboard.leaderboard import Section
from harness.reporting.charts import plot_cross_dataset, plot_ranking
from harness.reporting.tables.builders import build_overview_table
from harness.reporting.tables.pairwise import build_p_value_table
from harness.reporting.tables.published import build_published_tables
from harness.reporting.vega import assign_model_colors
from tests.harness.leaderboard.rankings import simulate_ranking

ACCURACIES = {"auto": 0.8, "mine": 0.795, "markov": 0.6}


@pytest.fixture(scope="module")
def rankings():
    return [simulate_ranking(ACCURACIES, name, matches_published=True) for name in ("sepsis", "x", "y")]


def get_overview_notes(rankings):
    return " ".join(build_overview_table(Section(rankings, compare_across_datasets(rankings))).notes)


@pytest.mark.parametrize("accuracies", [{"markov": 0.9}, {"markov": 0.9, "auto": 0.5}])
def test_compare_across_datasets_ignores_exploratory_run(rankings, accuracies):
    comparison = compare_across_datasets([*rankings, simulate_ranking(accuracies, "fourth")])
    assert comparison.mean_ranks == compare_across_datasets(rankings).mean_ranks


def test_build_overview_table_names_omitted_dataset_and_model(rankings):
    extended = [
        simulate_ranking(ACCURACIES | {"lstm": 0.7}, "z"),
        simulate_ranking({"markov": 0.9}, "fourth"),
    ]
    notes = get_overview_notes(rankings + extended)
    assert "fourth, which has no ranked result of auto, mine." in notes
    assert "lstm, which is not ranked on sepsis, x, y." in notes


def test_find_complete_block_has_one_refit_policy(rankings):
    mixed = [replace(item, refit_policy=item.title != "x") for item in rankings]
    assert [ranking.title for ranking in find_complete_block(mixed)] == ["sepsis", "y"]
    assert "x, which has another refit policy" in get_overview_notes(mixed)


def test_build_p_value_table_is_symmetric_and_agrees_with_ranking(rankings):
    matrix = [[cell.text for cell in row[1:]] for row in build_p_value_table(rankings[0]).rows]
    second = rankings[0].differences[rankings[0].ranked_results[1].model]
    assert matrix == [list(column) for column in zip(*matrix, strict=True)]
    assert matrix[0] == ["", f"{second.p:.3f}", "<0.001"]


def test_build_published_tables_compares_requested_model(rankings):
    (table,) = build_published_tables(replace(rankings[0], published_models=["markov"]))
    assert table.header[3] == "markov"
    assert float(table.rows[0][3].text) == pytest.approx(0.6, abs=0.02)


def test_assign_model_colors_is_independent_of_other_models(rankings):
    colors = assign_model_colors([simulate_ranking({"aardvark": 0.5, "markov": 0.6, "mine": 0.7})])
    expected = assign_model_colors(rankings)
    assert [colors["markov"], colors["mine"]] == [expected["markov"], expected["mine"]]
    assert len(set(colors.values())) == 3


def test_plot_ranking_shows_display_name_in_model_color(rankings):
    renamed = [replace(ranking, display_names={"mine": "Ours"}) for ranking in rankings]
    colors = assign_model_colors(renamed)
    charts = plot_ranking(renamed[0], colors) + plot_cross_dataset(compare_across_datasets(renamed), colors)
    assert {chart.legend["Ours"] for chart in charts} == {colors["mine"]}
    assert not any("mine" in str(chart.spec) for chart in charts)
