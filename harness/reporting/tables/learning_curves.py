"""Builds the table of scores by model and fraction of the training cases."""

from harness.leaderboard.learning_curves import LearningCurve
from harness.leaderboard.ranking import Ranking
from harness.reporting.tables.cells import Cell, Table, format_score


def format_curve_name(curve: LearningCurve) -> str:
    """Return the name from which the file names of the table and the figure of `curve` are derived."""
    key = curve.benchmark_key
    return f"{key.dataset} {key.task} {key.protocol} learning curve"


def build_learning_curve_table(curve: LearningCurve) -> Table:
    """Build a table with one row per model and one column per training fraction."""
    key = curve.benchmark_key
    rows = [
        [Cell(label), *(_build_cell(ranking, model) for ranking in curve.rankings.values())]
        for model, label in curve.display_names.items()
    ]
    header = ["model", *(f"{100 * fraction:g}%" for fraction in curve.rankings)]
    title = f"{key.dataset}: {key.task} ({key.protocol}), {key.metric} by fraction of the training cases"
    note = "Each sample of cases contains the smaller ones, and all are tested on the same rows."
    return Table(title, header, rows, [note], name=format_curve_name(curve))


def _build_cell(ranking: Ranking, model: str) -> Cell:
    results = ranking.find_model_results(model)
    if results is None or results.unranked_reason:
        return Cell("unranked" if results else "not run", "missing")
    score = results.primary_score
    return Cell(format_score(score), ranking.get_mark(model), format_score(results.compute_std(), score))
