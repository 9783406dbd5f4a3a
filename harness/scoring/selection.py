"""Selects a benchmark's candidate for champion, and compares models with the naive rules."""

from collections.abc import Sequence
from dataclasses import dataclass

from harness.scoring.active_results import group_active_seeds
from harness.scoring.comparison import ComparisonOutcome, Scores, compare_scores
from harness.scoring.model_results import ModelResults
from harness.scoring.results import NaiveRule, NaiveRuleScore, Result, UnrankedReason

BASELINE_MODEL = "baseline"


def _is_significantly_worse(candidate: ModelResults, reference: ModelResults) -> bool:
    """Return whether `candidate` loses to `reference` on all test rows or on the holdout rows."""
    benchmark = candidate.benchmark_key
    pairs = [(candidate.get_scores(benchmark.metric), reference.get_scores(benchmark.metric))]
    if candidate.has_backtest and reference.has_backtest:
        pairs.append((candidate.get_holdout_scores(), reference.get_holdout_scores()))
    return any(compare_scores(*pair, benchmark.higher_is_better).outcome == "loss" for pair in pairs)


def sort_candidates(all_results: Sequence[Result]) -> list[ModelResults]:
    """Sort the models that can be served by selection score, best first, and then by fit time.

    External results and models with look-ahead features are excluded.
    """

    def get_sort_key(results: ModelResults) -> tuple[bool, float, float]:
        score_key = results.benchmark_key.to_sort_key(results.selection_score)
        return not results.has_backtest, score_key, results.seed_results[0].fit_seconds

    fitted_results = [result for result in all_results if result.validation_scores]
    eligible_results = [run for run in fitted_results if run.unranked_reason is not UnrankedReason.LOOKAHEAD]
    return sorted(map(ModelResults, group_active_seeds(eligible_results).values()), key=get_sort_key)


@dataclass(frozen=True)
class NaiveRuleComparison:
    """The comparison of a model with the best naive rule, on the holdout rows."""

    naive_rule: NaiveRuleScore
    naive_score: float
    #: `win` means that the model is significantly better than the rule.
    outcome: ComparisonOutcome


def compare_with_best_naive_rule(
    results: ModelResults, benchmark_results: Sequence[Result] = (), on_assessed_rows: bool = False
) -> NaiveRuleComparison | None:
    """Compare `results` with the naive rule that has the best holdout score, or return `None` without rules.

    If no result holds naive rule scores, the model `baseline` in `benchmark_results` is used as the rule.
    With `on_assessed_rows`, the prefixes of completed cases are not counted, as in a verdict.
    """
    metric, higher_is_better = results.benchmark_key.metric, results.benchmark_key.higher_is_better
    rule_lists = (result.naive_rule_scores for result in [*results.seed_results, *benchmark_results])
    rules = next(filter(None, rule_lists), None) or [
        NaiveRuleScore(NaiveRule.BASELINE, run.get_fold_scores(metric), run.block_scores, run.backtest)
        for run in benchmark_results
        if run.model == BASELINE_MODEL and run.status == "finished"
    ]
    model_scores = results.get_assessed_scores() if on_assessed_rows else results.get_holdout_scores()
    if on_assessed_rows and results.excludes_completed_cases:
        candidates = [
            (rule, Scores(rule.assessed.score, block_scores=rule.assessed.block_scores))
            for rule in rules
            if rule.assessed
        ]
    elif results.has_backtest:
        candidates = [
            (rule, Scores(rule.backtest.holdout_score, block_scores=rule.backtest.holdout_block_scores))
            for rule in rules
            if rule.backtest
        ]
    else:
        candidates = [(rule, Scores(rule.mean_score, block_scores=rule.block_scores)) for rule in rules]
    if not candidates:
        return None
    rule, scores = min(candidates, key=lambda pair: results.benchmark_key.to_sort_key(pair[1].mean))
    outcome = compare_scores(model_scores, scores, higher_is_better).outcome
    return NaiveRuleComparison(rule, scores.mean, outcome)


@dataclass(frozen=True)
class ModelSelection:
    """The result of `select_model`."""

    selected: ModelResults
    baseline: ModelResults | None
    #: The models with a better selection score than `selected` that test significantly worse than `baseline`.
    rejected_models: list[str]


def select_model(results: Sequence[Result]) -> ModelSelection | None:
    """Select the first of `sort_candidates` that is not significantly worse than the model `baseline`."""
    candidates = sort_candidates(results)
    baseline = next((candidate for candidate in candidates if candidate.model == BASELINE_MODEL), None)
    for index, candidate in enumerate(candidates):
        if baseline is None or not _is_significantly_worse(candidate, baseline):
            return ModelSelection(candidate, baseline, [rejected.model for rejected in candidates[:index]])
    return None
