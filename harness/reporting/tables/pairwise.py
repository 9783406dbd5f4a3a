"""Builds the matrices of pairwise p-values, within a ranking and across datasets."""

from harness.leaderboard.leaderboard import Section
from harness.leaderboard.ranking import Ranking
from harness.reporting.formatting import format_ranking_name
from harness.reporting.tables.cells import Cell, Table
from harness.scoring.statistics import PValues


def format_p_value(p_value: float) -> str:
    """Format `p_value` with three decimals, or as `<0.001`."""
    return "<0.001" if p_value < 0.001 else f"{p_value:.3f}"


def build_p_value_table(ranking: Ranking) -> Table | None:
    """Build the matrix for the ranked models, or return `None` if no pair was tested."""
    if not ranking.p_values:
        return None
    labels = {results.model: ranking.get_display_name(results.model) for results in ranking.ranked_results}
    title = f"{ranking.title}: {ranking.benchmark_key.task}, pairwise p-values"
    note = "Wilcoxon signed-rank tests on 20 blocks of test sequences"
    return _build_matrix(title, f"{format_ranking_name(ranking)} p-values", labels, ranking.p_values, note)


def build_cross_dataset_p_table(section: Section) -> Table | None:
    """Build the matrix for the models of the complete block, or return `None` if there is no block."""
    if (comparison := section.comparison) is None:
        return None
    labels = {model: comparison.get_display_name(model) for model in comparison.mean_ranks}
    task, protocol = section.rankings[0].benchmark_key.task, section.rankings[0].benchmark_key.protocol
    title = f"{task} ({protocol}): pairwise p-values across datasets"
    note = f"Wilcoxon signed-rank tests on {comparison.dataset_count} datasets"
    return _build_matrix(title, f"overview {task} {protocol} p-values", labels, comparison.p_values, note)


def _build_matrix(title: str, name: str, labels: dict[str, str], p_values: PValues, test: str) -> Table:
    """Tabulate `p_values` in the order of `labels`. Columns are numbered, as model names can be long."""
    rows = [
        [
            Cell(f"{number}. {label}"),
            *(Cell("" if other == model else format_p_value(p_values[model, other])) for other in labels),
        ]
        for number, (model, label) in enumerate(labels.items(), 1)
    ]
    header = ["model", *map(str, range(1, len(labels) + 1))]
    note = f"{test}, two-sided and Holm-corrected over all pairs. Models are numbered from the best."
    return Table(title, header, rows, [note], name=name)
