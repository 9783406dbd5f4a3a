"""Builds the tables of models by feature encodings, for any models and task."""

from collections import defaultdict

from harness.common.naming import split_settings
from harness.leaderboard.ranking import Ranking
from harness.reporting.formatting import format_ranking_name
from harness.reporting.tables.cells import Cell, Table
from harness.scoring.model_results import ModelResults
from zoo.data.events import Array

REFERENCE_ENCODING = "seq-only"


def group_by_encoding(ranking: Ranking) -> dict[str, dict[str, ModelResults]]:
    """Map each model that was run with several encodings to its results, keyed by encoding."""
    groups: dict[str, dict[str, ModelResults]] = defaultdict(dict)
    # The name of an external result is free text, so it is not parsed for settings.
    fitted_results = [results for results in ranking.ranked_results if not results.is_external]
    for results in sorted(fitted_results, key=lambda results: results.model):
        family, settings = split_settings(results.model)
        if encoding := settings.pop("encoding", None):
            remaining_settings = ",".join(f"{key}={value}" for key, value in settings.items())
            groups[f"{family}:{remaining_settings}".rstrip(":")][encoding] = results
    return {model: by_encoding for model, by_encoding in groups.items() if len(by_encoding) > 1}


def build_encoding_tables(ranking: Ranking) -> list[Table]:
    """Build the table of scores by model and encoding, and that of gains over `REFERENCE_ENCODING`.

    Cells are the mean and standard deviation over prefix lengths. A table without rows is omitted.
    """
    scores, gains = {}, {}
    for model, by_encoding in group_by_encoding(ranking).items():
        scores[model] = row = {encoding: results.length_scores for encoding, results in by_encoding.items()}
        if REFERENCE_ENCODING in row:
            gains[model] = {encoding: row[encoding] - row[REFERENCE_ENCODING] for encoding in row}
    encodings = sorted(set().union(*scores.values()), key=lambda name: (name != REFERENCE_ENCODING, name))

    def build_table(label: str, columns: list[str], values: dict[str, dict[str, Array]], sign: str) -> Table:
        rows = [
            [Cell(model), *(_build_mean_cell(by_encoding.get(name), sign) for name in columns)]
            for model, by_encoding in values.items()
        ]
        title = f"{ranking.title}: {label}, mean ± standard deviation over prefix lengths"
        name = f"{format_ranking_name(ranking)} encodings {label}"
        return Table(title, ["model", *columns], rows, name=name, verbatim_columns=columns)

    score_table = build_table(ranking.primary_metric, encodings, scores, "")
    gain_table = build_table(f"gain over {REFERENCE_ENCODING}", encodings[1:], gains, "+")
    return [table for table in (score_table, gain_table) if table.rows]


def _build_mean_cell(values: Array | None, sign: str) -> Cell:
    if values is None:
        return Cell("not run", "missing")
    return Cell(f"{values.mean():{sign}.3f} ± {values.std():.3f}")
