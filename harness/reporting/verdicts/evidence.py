"""Builds the table of the scores that a verdict cites, all on the assessed rows."""

from harness.leaderboard.ranking import Ranking
from harness.reporting.formatting import NAIVE_RULE_LABELS
from harness.reporting.tables.cells import Cell, Table, format_score
from harness.reporting.verdicts.deadlines import build_deadline_tables
from harness.reporting.verdicts.recommendations import assess_model


def build_verdict_tables(ranking: Ranking) -> list[Table]:
    """Build the tables that support the verdict of `ranking`, beyond its ranking table."""
    return [*filter(None, [build_evidence_table(ranking)]), *build_deadline_tables(ranking)]


def build_evidence_table(ranking: Ranking) -> Table | None:
    """Tabulate the selected model's figures beside the best naive rule's score.

    Returns `None` without a verdict, or if it covers all test rows, as the ranking table does.
    """
    if (assessment := assess_model(ranking)) is None or not assessment.rows_suffix:
        return None
    figures, comparison = assessment.performance.figures, assessment.naive_comparison
    rows = [
        [
            Cell(ranking.get_display_name(assessment.results.model)),
            *(Cell(format_score(value)) for value in figures.values()),
        ]
    ]
    if comparison:
        label = f"{NAIVE_RULE_LABELS[comparison.naive_rule.kind]} (best naive rule)"
        rows.append(
            [Cell(label), Cell(format_score(comparison.naive_score)), *[Cell("")] * (len(figures) - 1)]
        )
    note = f"Scored{assessment.rows_suffix}"
    if diagnostics := ranking.selected_diagnostics:
        sequences = f"{diagnostics.sequence_count:,} {ranking.benchmark_key.sequence_label}"
        note += f": {diagnostics.row_count:,} rows of {sequences}"
    title = f"{ranking.title}: {ranking.benchmark_key.task}, the figures of the verdict"
    return Table(title, ["model", *figures], rows, [f"{note}. The ranking covers all test rows."])
