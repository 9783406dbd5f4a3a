"""The report files, the charts and the paper export, from simulated rankings."""

import numpy as np
import pandas as pd
import pytest

from harness.io.writer import OutputDirectory
from harness.leaderboard.cross_dataset import compare_across_datasets
from harness.reporting.charts import plot_fit_times, plot_skill
from harness.reporting.export import build_leaderboard_frame, write_report_files
from harness.reporting.typesetting import write_paper_files
from harness.reporting.vega import assign_model_colors
from tests.harness.leaderboard.rankings import build_leaderboard, simulate_ranking

LATEX_MODEL_NAME = "$b_$"
TABLE_LABELS = ["log-next-activity-cv5", "log-next-activity-cv5-2", "overview-next-activity-cv5"]


@pytest.fixture(scope="module")
def rankings():
    """Two rankings whose dataset names differ only in case."""
    accuracies = {"a": 0.8, LATEX_MODEL_NAME: 0.6}
    return [simulate_ranking(accuracies, name, naive_score=0.5) for name in ("Log", "log")]


def test_build_leaderboard_frame_includes_budget_and_naive_score(rankings):
    frame = build_leaderboard_frame(build_leaderboard(rankings)).set_index(["dataset", "model"])
    row = frame.loc["log", LATEX_MODEL_NAME][["trials", "hardware", "version", "trivial_score"]]
    assert row.tolist() == [20, "test hardware", "0.3.0", 0.5]


def test_plot_fit_times_has_point_per_model(rankings):
    spec = plot_fit_times(rankings[0], assign_model_colors(rankings)).spec
    points = pd.DataFrame(spec["data"]["values"])[["seconds", "score"]].to_numpy()
    assert points == pytest.approx(np.array([[1, 0.8], [10, 0.6]]), abs=0.02)


def test_plot_fit_times_has_naive_rule_line(rankings):
    spec = plot_fit_times(rankings[0], assign_model_colors(rankings)).spec
    assert spec["layer"][-1]["data"]["values"] == [{"reference": "best naive rule", "score": 0.5}]


def test_plot_skill_is_relative_to_best_naive_rule(rankings):
    spec = plot_skill(compare_across_datasets(rankings), assign_model_colors(rankings)).spec
    row = pd.DataFrame(spec["data"]["values"]).set_index("model").loc[LATEX_MODEL_NAME]
    assert row[["seconds", "skill"]].tolist() == pytest.approx([10, 0.2], abs=0.03)


@pytest.fixture(scope="module")
def paper_directory(rankings, tmp_path_factory):
    directory = tmp_path_factory.mktemp("output")
    write_paper_files(build_leaderboard(rankings), OutputDirectory(directory))
    return directory / "paper"


def test_write_paper_files_labels_tables_uniquely(paper_directory):
    texts = {path.stem: path.read_text() for path in (paper_directory / "tables").iterdir()}
    assert {label for label in texts if "p-values" not in label} == set(TABLE_LABELS)
    assert all(rf"\label{{tab:{label}}}" in text for label, text in texts.items())


@pytest.mark.parametrize("label", TABLE_LABELS)
def test_write_paper_files_shows_standard_deviation(label, rankings, paper_directory):
    scores = rankings[0].find_model_results("a").get_fold_scores("accuracy")
    expected = rf"\textbf{{{scores.mean():.4f}}} $\pm$ {scores.std(ddof=1):.4f}"
    assert expected in (paper_directory / f"tables/{label}.tex").read_text()


def test_write_paper_files_preserves_case_of_dataset_names(paper_directory):
    text = (paper_directory / "tables/overview-next-activity-cv5.tex").read_text()
    assert r"Model & Log & log & Mean rank & Skill & Win rate \\" in text


def test_write_paper_files_writes_figures_as_pdf(paper_directory):
    signatures = {path.name: path.read_bytes()[:5] for path in (paper_directory / "figures").iterdir()}
    assert (len(signatures), set(signatures.values())) == (6, {b"%PDF-"})
    assert "next-activity-cv5-critical-difference.pdf" in signatures


def test_write_paper_files_accepts_control_character_in_model_name(tmp_path):
    write_paper_files(build_leaderboard([simulate_ranking({"bell\x07": 0.8})]), OutputDirectory(tmp_path))
    assert [path.read_bytes()[:5] for path in (tmp_path / "paper/figures").iterdir()] == [b"%PDF-"]


@pytest.fixture(scope="module")
def markup_directory(tmp_path_factory):
    """The report files of a model and a dataset whose name has formula, HTML and LaTeX syntax."""
    markup, directory = "=1+1 <script> a_b & $c$|", tmp_path_factory.mktemp("markup")
    rankings = [simulate_ranking({markup: 0.8, "b": 0.6}, name) for name in (markup, "other")]
    write_report_files(build_leaderboard(rankings), OutputDirectory(directory))
    return directory


@pytest.mark.parametrize(
    ("file_name", "expected", "forbidden"),
    [
        ("report.html", "=1+1 &lt;script&gt; a_b &amp; $c$|", "<script>"),
        ("leaderboard.tex", r"=1+1 \textless{}script\textgreater{} a\_b \& \$c\$\textbar{}", "a_b"),
        ("leaderboard.md", r"=1+1 \<script\> a_b \& \$c\$\|", "<script>"),
        ("leaderboard.csv", "'=1+1 <script>", "\n=1+1"),
        ("results.csv", "'=1+1 <script>", ",=1+1"),
    ],
)
def test_write_report_files_escapes_user_text(file_name, expected, forbidden, markup_directory):
    text = (markup_directory / file_name).read_text()
    assert expected in text
    assert forbidden not in text
