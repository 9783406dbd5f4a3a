"""Lists the papers that a suite can name, and builds the tables and figures of a leaderboard's paper."""

from dataclasses import dataclass
from importlib import import_module

from harness.leaderboard.leaderboard import Leaderboard
from harness.reporting.papers.paper import Paper
from harness.reporting.papers.scores import PaperScores
from harness.reporting.tables.cells import Table
from harness.reporting.vega import Chart
from zoo.errors import make_unknown_name_error

#: The modules of this package that define `PAPER`.
PAPER_NAMES = ("collaborative", "snap", "resource")


@dataclass(frozen=True)
class Reproduction:
    """A paper's tables and figures, with our scores beside the published ones."""

    title: str
    tables: list[Table]
    figures: list[Chart]


def load_paper(name: str) -> Paper:
    """Return the paper `name`. Raise `UserError` if it is not in `PAPER_NAMES`."""
    if name not in PAPER_NAMES:
        raise make_unknown_name_error("paper", name, PAPER_NAMES)
    paper: Paper = import_module(f"{__package__}.{name}").PAPER
    return paper


def build_reproduction(leaderboard: Leaderboard) -> Reproduction | None:
    """Build the tables and figures of `leaderboard.paper`, or return `None` if it names no paper."""
    if leaderboard.paper is None:
        return None
    paper, scores = load_paper(leaderboard.paper), PaperScores.from_leaderboard(leaderboard)
    return Reproduction(paper.title, paper.build_tables(scores), paper.plot_figures(scores))


def get_reproduction_directory(name: str) -> str:
    """Return the directory of the files of the paper `name`, relative to the output directory."""
    return f"reproduction/{name}"
