"""The tables and figures that a suite's paper adds to the outputs."""

from dataclasses import replace

import pandas as pd
import pytest

from harness import api
from harness.benchmark.suites import list_suite_names, read_suite
from harness.io.writer import OutputDirectory
from harness.reporting.papers import collaborative
from harness.reporting.papers.files import check_reproduction_writable, write_reproduction_files
from harness.reporting.papers.paper import Paper
from harness.reporting.papers.registry import PAPER_NAMES, load_paper
from harness.reporting.papers.scores import PaperScores
from harness.reporting.vega import Chart, build_spec, encode_quantitative
from tests.harness.leaderboard.rankings import build_leaderboard, simulate_ranking
from zoo.errors import UserError


@pytest.fixture(scope="module")
def leaderboard():
    return replace(build_leaderboard([simulate_ranking({"lstm:width=8": 0.8})]), paper="collaborative")


@pytest.mark.parametrize("name", PAPER_NAMES)
def test_build_tables_without_results_has_rectangular_tables(name):
    tables = load_paper(name).build_tables(PaperScores([]))
    assert {len(row) - len(table.header) for table in tables for row in table.rows} == {0}


def test_read_suite_bundled_suites_name_exactly_the_registered_papers():
    assert {read_suite(name)[0].paper for name in list_suite_names()} == {None, *PAPER_NAMES}


def test_from_leaderboard_extracts_scores_and_settings(leaderboard):
    record = PaperScores.from_leaderboard(leaderboard).find_record(dataset="log", family="lstm")
    expected_score = leaderboard.rankings[0].model_results[0].primary_score
    assert (record.get_mean(), record.settings) == (expected_score, {"width": "8"})


def test_from_leaderboard_omits_other_data_with_catalogue_name():
    ranking = simulate_ranking({"lstm": 0.8}, "helpdesk", matches_published=False)
    assert PaperScores.from_leaderboard(build_leaderboard([ranking])).records == []


def test_write_reproduction_files_writes_figures_as_pdf(leaderboard, tmp_path, monkeypatch):
    spec = build_spec(
        pd.DataFrame({"score": [1]}), mark="point", encoding={"x": encode_quantitative("score")}
    )
    paper = Paper("Title", lambda _: [], lambda _: [Chart("Figure 3", "", spec)])
    monkeypatch.setattr(collaborative, "PAPER", paper)
    write_reproduction_files(leaderboard, OutputDirectory(tmp_path))
    assert (tmp_path / "reproduction/collaborative/figures/figure-3.pdf").read_bytes().startswith(b"%PDF")


def test_check_reproduction_writable_rejects_edited_table(leaderboard, tmp_path):
    write_reproduction_files(leaderboard, OutputDirectory(tmp_path))
    (tmp_path / "reproduction/collaborative/tables/execution-cost.tex").write_text("edited")
    with pytest.raises(UserError, match=r"execution-cost\.tex has changed"):
        check_reproduction_writable(OutputDirectory(tmp_path), "collaborative")


def test_benchmark_rejects_unknown_paper(tmp_path):
    (tmp_path / "suite.yaml").write_text("paper: colaborative\nbenchmarks: [{logs: [simulated-orders]}]")
    with pytest.raises(UserError, match=r"colaborative.*collaborative"):
        api.benchmark(suite=tmp_path / "suite.yaml", model="baseline", out=tmp_path / "results")
