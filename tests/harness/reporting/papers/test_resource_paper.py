"""Tables IV and V and figure 2 of the resource-centric paper."""

import numpy as np
import vl_convert

from harness.benchmark.suites import read_suite
from harness.reporting.papers import resource
from harness.reporting.papers.scores import PaperScores, ScoreRecord


def build_record(model, *accuracies):
    length_scores, fold_scores = dict(zip((100, 200), accuracies, strict=True)), {"accuracy": np.zeros(5)}
    return ScoreRecord(
        "bpic17", resource.TASK, resource.PROTOCOL, model, "accuracy", fold_scores, length_scores
    )


SCORES = PaperScores(
    [
        build_record("lightgbm:preset=kurowski,encoding=seq-only", 0.5, 0.7),
        build_record("lightgbm:preset=kurowski,encoding=s2g", 0.6, 1.0),
        build_record("lstm:preset=kurowski,encoding=s2g", 0.4, 0.4),
        build_record("random-forest:encoding=s2g", 0.3, 0.3),
        build_record(resource.REFERENCE_MODEL, 0.9, 0.9),
    ]
)


def get_cells(table_index, heading):
    """Return our cell and the paper's on bpic17."""
    table = resource.build_tables(SCORES)[table_index]
    return [row[table.header.index(heading)].text for row in table.rows if row[0].text == "bpic17"]


def test_build_tables_pairs_gains_by_prefix_length():
    assert get_cells(0, "S2g LightGBM") == ["+0.200 ± 0.100", "+0.165 ± 0.105"]


def test_build_tables_has_no_gain_without_seq_only():
    assert get_cells(0, "S2g LSTM") == ["", "+0.018 ± 0.058"]


def test_build_tables_averages_accuracy_over_prefix_lengths():
    assert get_cells(1, "LightGBM S2g") == ["0.800 ± 0.200", "0.63 ± 0.07"]


def test_build_tables_ignores_model_without_preset():
    assert get_cells(1, "Random Forest S2g") == ["", "0.64 ± 0.07"]


def test_plot_figures_has_one_panel_per_family_with_results():
    titles = [chart.title for chart in resource.plot_figures(SCORES)]
    assert titles == ["bpic17, LightGBM (figure 2)", "bpic17, LSTM (figure 2)"]


def test_plot_figures_draws_our_lines_and_published_means():
    svg = vl_convert.vegalite_to_svg(resource.plot_figures(SCORES)[0].spec)
    assert (svg.count('"line mark"'), svg.count('"rule mark"')) == (3, 3)


def test_read_suite_resource_runs_reference_model():
    assert resource.REFERENCE_MODEL in read_suite("resource")[1][0].models
