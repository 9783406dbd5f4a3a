"""Writes tables as LaTeX files and figures as PDF, for inclusion in a manuscript."""

import re
from collections.abc import Iterator
from typing import Any

import vl_convert

from harness.io.writer import OutputDirectory
from harness.leaderboard.leaderboard import Leaderboard
from harness.reporting import charts
from harness.reporting.formatting import format_ranking_name
from harness.reporting.tables.builders import build_leaderboard_tables
from harness.reporting.tables.cells import Table
from harness.reporting.tables.learning_curves import format_curve_name
from harness.reporting.tables.renderers import make_unique_labels, render_latex_tables
from harness.reporting.tuning.charts import plot_budgets
from harness.reporting.vega import Chart, Spec, assign_model_colors

# Sizes are in points. With its legend, a figure is about as wide as the text of a page (6.5 in).
_PLOT_WIDTH, _PANEL_WIDTH = 260, 185
_FONT_SIZES = {"labelFontSize": 9, "titleFontSize": 9, "titleFontWeight": "normal"}
_VEGA_CONFIG = {
    "axis": _FONT_SIZES | {"gridColor": "#e4e7ec", "labelLimit": 220},
    "axisX": {"grid": False},
    "legend": _FONT_SIZES | {"labelLimit": 220, "symbolOpacity": 1, "symbolSize": 60},
    "text": {"fontSize": 9},
    "title": {"fontSize": 9, "fontWeight": "normal"},
    "view": {"stroke": None},
}


def write_paper_files(leaderboard: Leaderboard, output: OutputDirectory) -> None:
    """Write the leaderboard's tables and figures to the subdirectory `paper` of `output`."""
    write_latex_tables(build_leaderboard_tables(leaderboard), output, "paper")
    write_pdf_figures(list(_iter_figures(leaderboard)), output, "paper")


def write_latex_tables(tables: list[Table], output: OutputDirectory, directory: str) -> None:
    """Write each of `tables` to `<directory>/tables/<label>.tex` in `output`."""
    for label, text in render_latex_tables(tables).items():
        with output.write(f"{directory}/tables/{label}.tex") as path:
            path.write_text(text, encoding="utf-8")


def write_pdf_figures(
    figures: list[tuple[str, Spec | None]], output: OutputDirectory, directory: str
) -> None:
    """Write each (name, specification) of `figures` to `<directory>/figures/<label>.pdf`, skipping `None`."""
    for label, (_, spec) in zip(make_unique_labels(name for name, _ in figures), figures, strict=True):
        if spec:
            pdf = vl_convert.vegalite_to_pdf(_sanitize_text(spec), config=_VEGA_CONFIG, allowed_base_urls=[])
            with output.write(f"{directory}/figures/{label}.pdf") as path:
                path.write_bytes(pdf)


def _sanitize_text(value: Any) -> Any:
    """Replace the characters that XML forbids in every string. `vl_convert` aborts the process on them."""
    if isinstance(value, dict):
        return {key: _sanitize_text(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_sanitize_text, value))
    return re.sub("[\x00-\x1f\ud800-\udfff\ufffe\uffff]", " ", value) if isinstance(value, str) else value


def _iter_figures(leaderboard: Leaderboard) -> Iterator[tuple[str, Spec | None]]:
    """Yield each figure's name and specification, which is `None` if there is nothing to plot."""
    colors = assign_model_colors(leaderboard.rankings)
    for section in leaderboard.sections:
        if comparison := section.comparison:
            benchmark = section.rankings[0].benchmark_key
            name = f"{benchmark.task} {benchmark.protocol}"
            diagram = charts.plot_critical_difference(comparison, colors)
            yield f"{name} critical difference", resize_chart(diagram)
            yield f"{name} skill by fit time", resize_chart(charts.plot_skill(comparison, colors))
        for ranking in section.rankings:
            name = format_ranking_name(ranking)
            yield f"{name} by fit time", resize_chart(charts.plot_fit_times(ranking, colors))
            yield f"{name} by prefix length", resize_chart(charts.plot_prefix_lengths(ranking, colors))
            yield f"{name} by tuning budget", resize_chart(plot_budgets(ranking, colors))
            yield f"{name} encodings", _concat_panels(charts.plot_encodings(ranking, colors))
    for curve in leaderboard.learning_curves:
        yield format_curve_name(curve), resize_chart(charts.plot_learning_curve(curve, colors))


def resize_chart(chart: Chart | None) -> Spec | None:
    """Return the specification of `chart` at the size of a printed figure."""
    return chart.spec | {"width": _PLOT_WIDTH, "height": 0.75 * chart.spec["height"]} if chart else None


def _concat_panels(panels: list[Chart]) -> Spec | None:
    """Arrange `panels` in two columns, with a shared y scale and a legend under each."""
    size = {"width": _PANEL_WIDTH, "height": 150}
    spec = {
        "concat": [panel.spec | size | {"title": panel.title} for panel in panels],
        "columns": 2,
        "resolve": {"scale": {"y": "shared", "color": "independent", "shape": "independent"}},
        "config": {"legend": {"orient": "bottom", "columns": 3}},
    }
    return spec if panels else None
