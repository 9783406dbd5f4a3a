"""The `Paper` type, of which each paper's module defines one instance."""

from collections.abc import Callable
from dataclasses import dataclass

from harness.reporting.papers.scores import PaperScores
from harness.reporting.tables.cells import Table
from harness.reporting.vega import Chart


@dataclass(frozen=True)
class Paper:
    """A published paper, with the functions that build its tables and figures from our scores.

    Both functions accept any subset of the suite's results, including none, and ignore other results.
    """

    #: The heading of the paper's section in the report.
    title: str
    build_tables: Callable[[PaperScores], list[Table]]
    plot_figures: Callable[[PaperScores], list[Chart]] = lambda _: []
