"""Prints the summary of a run to the terminal."""

from collections.abc import Iterator
from pathlib import Path
from textwrap import indent

from rich.console import Console
from rich.text import Text

from harness.leaderboard.leaderboard import Leaderboard
from harness.reporting.papers.registry import get_reproduction_directory
from harness.reporting.tables.builders import LEGEND, build_overview_table, build_ranking_table
from harness.reporting.tables.cells import Table
from harness.reporting.tables.learning_curves import build_learning_curve_table
from harness.reporting.tables.pairwise import build_cross_dataset_p_table, build_p_value_table
from harness.reporting.tables.published import build_published_tables
from harness.reporting.tables.renderers import render_terminal_table
from harness.reporting.tuning.files import TUNING_DIRECTORY
from harness.reporting.tuning.tables import build_gain_table
from harness.reporting.verdicts.evidence import build_verdict_tables
from harness.reporting.verdicts.recommendations import format_verdict

# With more rankings than this, only the overview tables are printed. The report has all tables.
_MAX_PRINTED_RANKINGS = 6
_SELECTION_NOTE = "Models are selected on validation rows or, for your own log, on the backtest's first half."


def print_leaderboard(
    console: Console,
    leaderboard: Leaderboard,
    failures: list[str],
    report_path: Path,
    commands: list[str],
    show_comparisons: bool = False,
) -> None:
    """Print the tables, verdicts and `failures`, then the report and UI links, and the serving `commands`.

    With `show_comparisons`, also print the matrices of pairwise p-values.
    """

    def print_line(text: str, style: str = "") -> None:
        console.print(Text(text, style), soft_wrap=True)

    show_details = len(leaderboard.rankings) <= _MAX_PRINTED_RANKINGS
    for table in filter(None, _iter_tables(leaderboard, show_details, show_comparisons)):
        print_line(f"\n{table.title}", "bold")
        console.print(render_terminal_table(table, console.width))
        for note in table.notes:
            console.print(Text(note, "dim"))
    console.print(Text(f"\n{LEGEND} {_SELECTION_NOTE}\n", "dim"))

    for ranking in leaderboard.rankings:
        show_verdict = show_details or ranking.champion != ranking.selected_model
        if show_verdict and ranking.train_fraction == 1 and (verdict := format_verdict(ranking)):
            print_line(f"{ranking.title} {ranking.benchmark_key.task}: {verdict}")
    for reason in leaderboard.skip_reasons:
        print_line(f"Not run: {reason}", "yellow")
    for reason in failures:
        print_line(f"Failed: {reason}", "red")
    print_line(f"Report: {report_path}")
    if leaderboard.paper:
        print_line(
            f"The paper's tables: {report_path.parent / get_reproduction_directory(leaderboard.paper)}"
        )
    if any(result.is_tuned for ranking in leaderboard.rankings for result in ranking.seed_results):
        print_line(f"Trials, best settings and Optuna studies: {report_path.parent / TUNING_DIRECTORY}")
    if command := leaderboard.ui_command:
        print_line(f"Start the MLflow UI:\n{indent(command, '  ')}")
    print_line("Leaderboard in the MLflow UI:")
    for ranking in leaderboard.rankings[:_MAX_PRINTED_RANKINGS]:
        key, fraction = ranking.benchmark_key, ranking.train_fraction
        suffix = f" (train_fraction {fraction:g})" if fraction < 1 else ""
        print_line(f"  {ranking.title} {key.task}{suffix}: {leaderboard.view_urls[key]}")
    if commands:
        print_line("Serve a champion:")
    for serve_command in commands[:_MAX_PRINTED_RANKINGS]:
        print_line(indent(serve_command, "  "))
    if not show_details:
        suffix = " Champions are models:/<dataset>-<task>@champion." if commands else ""
        print_line(f"All leaderboards are in the report.{suffix}")


def _iter_tables(
    leaderboard: Leaderboard, show_details: bool, show_comparisons: bool
) -> Iterator[Table | None]:
    """Yield the tables to print. A learning curve replaces its rankings at training fractions below 1."""
    curves = leaderboard.learning_curves
    curve_keys = {item.benchmark_key for curve in curves for item in curve.rankings.values()}
    for section in leaderboard.sections:
        for ranking in section.rankings:
            is_curve_point = ranking.train_fraction < 1 and ranking.benchmark_key in curve_keys
            if (show_details or len(section.rankings) == 1) and not is_curve_point:
                yield from (build_ranking_table(ranking), *build_verdict_tables(ranking))
                yield build_gain_table(ranking)
                yield build_p_value_table(ranking) if show_comparisons else None
            if ranking.published_models:
                yield from build_published_tables(ranking)
        yield build_overview_table(section)
        yield build_cross_dataset_p_table(section) if show_comparisons else None
    yield from map(build_learning_curve_table, curves)
