"""The order of the report's sections, and the splitting of wide tables."""

import re
from dataclasses import replace

import pytest

from harness.reporting.html import render_report_html
from harness.reporting.html.table_splitting import split_columns
from harness.reporting.tables.published import build_published_table
from tests.harness.leaderboard.rankings import build_leaderboard, simulate_ranking


@pytest.fixture(scope="module")
def catalogue_ranking():
    return simulate_ranking({"a": 0.8, "b": 0.6}, "sepsis", matches_published=True)


@pytest.fixture(scope="module")
def catalogue_html(catalogue_ranking):
    return render_report_html(build_leaderboard([catalogue_ranking]))


def list_sections(html):
    return re.findall(r'<section id="(.+?)"', html)


def test_render_report_html_catalogue_log_begins_with_leaderboard(catalogue_html):
    assert list_sections(catalogue_html) == ["research", "log-1"]


@pytest.mark.parametrize(("is_suite", "expected"), [(True, "research"), (False, "log-1")])
def test_render_report_html_user_log_begins_with_leaderboard_only_for_suite(is_suite, expected):
    leaderboard = replace(build_leaderboard([simulate_ranking({"a": 0.8}, "tickets")]), is_suite=is_suite)
    assert list_sections(render_report_html(leaderboard))[0] == expected


def test_render_report_html_puts_caveat_in_outcome_cell(catalogue_ranking, catalogue_html):
    table = build_published_table(catalogue_ranking)
    rows = [{name: cell.text for name, cell in zip(table.header, row, strict=True)} for row in table.rows]
    expected = [(row["outcome"], row["caveat"]) for row in rows if row["caveat"]]
    assert expected
    assert re.findall(r">(win|tie|loss) <small>(.+?)</small>", catalogue_html) == expected


def test_split_columns_repeats_metric_column(catalogue_ranking):
    table = build_published_table(catalogue_ranking)
    headings = [[table.header[column] for column in group[:2]] for group in split_columns(table)]
    assert headings == [["approach", "metric"]] * 2
