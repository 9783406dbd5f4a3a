"""Generate `docs/reference/results.md` and the README's headline results from `results.csv`.

Usage: python -m benchmarks.results_page [FILE]...
Each FILE, which `ppm-zoo export` wrote, is first merged into `results.csv`.
"""

import re
import sys
from collections.abc import Collection
from functools import partial
from pathlib import Path

import pandas as pd
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from scipy.stats import gmean

from benchmarks import results_papers, results_table
from benchmarks.results_scores import TaskResults, format_names, format_provenance
from benchmarks.results_suites import SuiteResults
from harness.benchmark.suites import read_suite
from harness.logs.catalogue.cards import list_card_names, load_card
from harness.reporting.formatting import FOLD_TEST_NOTE, PUBLISHED_TEST_NOTE, format_outcome_counts
from harness.reporting.papers.registry import load_paper
from harness.reporting.tables.cells import format_score
from harness.reporting.tables.renderers import render_markdown_table
from harness.scoring.comparison import TIE_MARGIN
from zoo.errors import UserError

BENCHMARKS_DIRECTORY = Path(__file__).resolve().parent
PAGE_PATH = BENCHMARKS_DIRECTORY.parent / "docs/reference/results.md"
README_PATH = BENCHMARKS_DIRECTORY.parent / "README.md"
README_MARKERS = "<!-- results:start -->\n", "<!-- results:end -->"


def format_table(
    columns: pd.DataFrame | dict[str, pd.Series],
    index_label: str = "log",
    required_columns: tuple[str, ...] = (),
) -> str:
    """Format `columns` as a Markdown table, omitting empty columns that are not in `required_columns`.

    For a dict, the non-missing entries of the first column determine the rows.
    """
    frame = pd.DataFrame(columns).dropna(how="all")
    if isinstance(columns, dict):
        frame = frame.loc[next(iter(columns.values())).dropna().index]
    frame = frame[[name for name in frame if name in required_columns or frame[name].notna().any()]]
    lines = [[index_label, *frame.columns], [":--", *["--:"] * frame.shape[1]]]
    for name, row in frame.iterrows():
        lines.append([name, *(cell if isinstance(cell, str) else format_score(cell) for cell in row)])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def append_outcomes(scores: pd.Series, outcomes: pd.Series) -> pd.Series:
    """Format each score with its outcome, as in "0.8757 (win)"."""
    suffixes = {log: f" ({outcome})" for log, outcome in outcomes.items()}
    texts = [format_score(score) + suffixes.get(log, "") for log, score in scores.items()]
    return pd.Series(texts, scores.index, dtype="str")


def summarize_outcomes(outcomes: pd.Series, list_logs: bool = False, only_losses: bool = False) -> str:
    """Count the outcomes. `list_logs` lists the logs without a win, and `only_losses` those with a loss."""
    text = format_outcome_counts(outcomes)
    verbs = {"tie": "ties", "loss": "loses", "untested": "is untested"} if list_logs else {}
    if only_losses:
        verbs = {"loss": "loses"}
    clauses = [
        f"{verb} on {format_names(logs)}"
        for outcome, verb in verbs.items()
        if len(logs := outcomes.index[outcomes == outcome])
    ]
    return f"{text} (it {', and '.join(clauses)})" if clauses else text


def describe_selection_bias(logs: Collection[str], selection_logs: Collection[str]) -> str:
    """State which of `logs` are independent of `selection_logs`, on which the configuration was selected."""
    catalogue_logs = {*logs, *selection_logs}.intersection(list_card_names())
    families = {log: load_card(log).family or log for log in catalogue_logs}
    independent_logs = [log for log in logs if log not in selection_logs]
    if not independent_logs:
        return "All of these logs influenced the configuration."
    text = f"The configuration was not selected on {format_names(independent_logs)}."
    selection_families = {families.get(log) for log in selection_logs}
    if related_logs := [log for log in independent_logs if families.get(log) in selection_families]:
        subject = format_names(related_logs)
        if len(related_logs) > 1:
            subject = "Each of them" if related_logs == independent_logs else f"Each of {subject}"
        text += f" {subject} belongs to the family of a log that was used."
    return text


def render_page(results_path: Path = results_table.RESULTS_PATH) -> str:
    """Return the results page as Markdown, for the results table at `results_path`."""
    return _render_template("results.md.jinja", results_path)


def _render_template(name: str, results_path: Path) -> str:
    rows = results_table.read_results(results_path)
    loader = FileSystemLoader(BENCHMARKS_DIRECTORY)
    environment = Environment(loader=loader, trim_blocks=True, undefined=StrictUndefined)
    environment.keep_trailing_newline = True
    formatters = (format_table, format_names, format_provenance, format_score, append_outcomes)
    for function in (
        *formatters,
        summarize_outcomes,
        describe_selection_bias,
        gmean,
        load_paper,
        render_markdown_table,
    ):
        environment.globals[function.__name__] = function
    text = environment.get_template(name).render(
        rows=rows,
        published_test_note=PUBLISHED_TEST_NOTE,
        fold_test_note=FOLD_TEST_NOTE,
        tie_margin=TIE_MARGIN,
        papers=results_papers,
        paper_scores=results_table.build_paper_scores(rows),
        get_results=partial(TaskResults, rows),
        get_suite_results=partial(SuiteResults, rows),
        get_suite_logs=lambda suite: read_suite(suite)[1][0].logs,
        read_csv=lambda name: pd.read_csv(BENCHMARKS_DIRECTORY / name, index_col=0),
    )
    return re.sub(r"\n{3,}", "\n\n", text).rstrip() + "\n"


def render_readme() -> str:
    """Return the README with the current headline results between `README_MARKERS`."""
    start, end = README_MARKERS
    prefix, remainder = README_PATH.read_text(encoding="utf-8").split(start)
    headlines = _render_template("results_headlines.md.jinja", results_table.RESULTS_PATH)
    return prefix + start + headlines + remainder[remainder.index(end) :]


if __name__ == "__main__":
    try:
        results_table.merge_exports([Path(file) for file in sys.argv[1:]])
    except UserError as error:
        sys.exit(f"Error: {error}")
    PAGE_PATH.write_text(render_page(), encoding="utf-8")
    README_PATH.write_text(render_readme(), encoding="utf-8")
