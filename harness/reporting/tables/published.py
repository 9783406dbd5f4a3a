"""Builds the tables that compare a model with the scores in the literature."""

from collections import Counter

from harness.leaderboard.published import PublishedScore, find_published_scores
from harness.leaderboard.ranking import Ranking
from harness.reporting.formatting import FOLD_TEST_NOTE, PUBLISHED_TEST_NOTE, format_ranking_name
from harness.reporting.tables.cells import Cell, Table, format_score
from harness.scoring.comparison import compare_folds, compare_scores, compute_fold_p_value
from harness.scoring.metrics import get_metric
from harness.scoring.model_results import ModelResults

_MAX_PUBLISHED_ROWS = 3


def find_best_published(ranking: Ranking) -> list[PublishedScore]:
    """Find the best `_MAX_PUBLISHED_ROWS` published scores of the primary metric, best first."""
    scores = [score for score in find_published_scores(ranking) if score.metric == ranking.primary_metric]
    scores.sort(key=lambda score: ranking.benchmark_key.to_sort_key(score.mean))
    return scores[:_MAX_PUBLISHED_ROWS]


def build_published_tables(ranking: Ranking) -> list[Table]:
    """Build one table for each of `ranking.published_models`, or else for the selected model.

    That default is not the best model, because the selection did not depend on test scores.
    """
    tables = [build_published_table(ranking, model) for model in ranking.published_models]
    return list(filter(None, tables or [build_published_table(ranking)]))


def build_published_table(ranking: Ranking, model: str | None = None) -> Table | None:
    """Compare `model` (default: the selected) with published scores. Without either, return `None`."""
    results = ranking.find_model_results(model or ranking.selected_model)
    if results is None:
        return None
    scores = [score for score in find_published_scores(ranking) if results.has_metric(score.metric)]
    if not scores:
        return None

    def get_sort_key(score: PublishedScore) -> tuple[str, float]:
        return score.metric, -score.mean if get_metric(score.metric).higher_is_better else score.mean

    label = ranking.get_display_name(results.model)
    rows = [_build_published_row(results, score) for score in sorted(scores, key=get_sort_key)]
    header = ["approach", "metric", "published", label, "difference (95% interval)", "outcome"]
    header += ["folds won-tied-lost", "one-sided p", "by fold", "caveat"]
    sources = "; ".join(dict.fromkeys(score.source for score in scores))
    subject = label if model else "selected model"
    title = f"{ranking.title}: {ranking.benchmark_key.task}, {subject} against published scores"
    notes = [
        f"Published scores were not reproduced here. Source: {sources}.",
        f"{PUBLISHED_TEST_NOTE} The tuning budget of {label}: {results.budget.label}.",
    ]
    if any(score.fold_scores for score in scores):
        notes.append(FOLD_TEST_NOTE)
    name = f"{format_ranking_name(ranking)} published" + (f" {label}" if model else "")
    return Table(title, header, rows, notes, ["by fold"], name, [label], key_column_count=2)


def _build_published_row(results: ModelResults, published: PublishedScore) -> list[Cell]:
    scores = results.get_scores(published.metric)
    higher_is_better = get_metric(published.metric).higher_is_better
    comparison = compare_scores(scores, published.scores, higher_is_better, test="t")
    difference, low, high = (
        format_score(comparison.difference + offset, scores.mean, "+")
        for offset in (0, -comparison.half_width, comparison.half_width)
    )
    folds = compare_folds(scores, published.scores, higher_is_better)
    counts = Counter(fold.direction for fold in folds)
    texts = [
        *(published.approach, published.metric, format_score(published.mean), format_score(scores.mean)),
        f"{difference} ({low}, {high})" if low else difference,
        comparison.outcome,
        f"{counts['win']}-{counts['tie']}-{counts['loss']}" if folds else "",
        format_score(compute_fold_p_value(scores, published.scores, higher_is_better)),
        " ".join(format_score(fold.difference, scores.mean, "+") for fold in folds),
        published.caveat,
    ]
    return list(map(Cell, texts))
