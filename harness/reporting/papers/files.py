"""Writes a paper's tables as Markdown and LaTeX, and its figures as PDF."""

from harness.io.writer import OutputDirectory
from harness.leaderboard.leaderboard import Leaderboard
from harness.reporting.papers.registry import build_reproduction, get_reproduction_directory, load_paper
from harness.reporting.tables.renderers import render_markdown
from harness.reporting.typesetting import resize_chart, write_latex_tables, write_pdf_figures


def check_reproduction_writable(output: OutputDirectory, name: str) -> None:
    """Raise `UserError` if the paper `name` is unknown, or if a file that it may replace is the user's."""
    load_paper(name)
    for pattern in ("tables.md", "tables/*.tex", "figures/*.pdf"):
        for path in output.path.glob(f"{get_reproduction_directory(name)}/{pattern}"):
            output.check_replaceable(path.relative_to(output.path).as_posix())


def write_reproduction_files(leaderboard: Leaderboard, output: OutputDirectory) -> None:
    """Write `tables.md`, `tables/*.tex` and `figures/*.pdf` for `leaderboard.paper`, if that is set."""
    if not (leaderboard.paper and (reproduction := build_reproduction(leaderboard))):
        return
    directory = get_reproduction_directory(leaderboard.paper)
    with output.write(f"{directory}/tables.md") as path:
        path.write_text(render_markdown(reproduction.tables), encoding="utf-8")
    write_latex_tables(reproduction.tables, output, directory)
    figures = [(chart.title, resize_chart(chart)) for chart in reproduction.figures]
    write_pdf_figures(figures, output, directory)
