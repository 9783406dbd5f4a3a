"""Compares models across the datasets of one task and protocol."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from itertools import combinations, product

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from harness.leaderboard.ranking import Ranking
from harness.scoring.comparison import ALPHA, compare_scores
from harness.scoring.model_results import ModelResults
from harness.scoring.statistics import (
    IntervalEstimate,
    PValues,
    bootstrap_mean,
    compute_friedman_p_value,
    compute_pairwise_p_values,
)
from zoo.data.events import Array

# As in the forecasting benchmark fev, error ratios are clipped so that no single dataset dominates the mean.
_MAX_ERROR_RATIO = 100.0


@dataclass(frozen=True)
class CrossDatasetComparison:
    """Statistics over datasets, on a complete block: every model in it is ranked on every dataset in it."""

    #: The number of dataset families.
    dataset_count: int
    #: Each model's mean rank, in ascending order.
    mean_ranks: dict[str, float]
    friedman_p_value: float | None
    #: The Holm-corrected Wilcoxon p-value of each pair of models.
    p_values: PValues
    #: 1 - the geometric mean of a model's error divided by the best naive rule's. Empty without a rule.
    skill_scores: dict[str, IntervalEstimate] = field(default_factory=dict)
    #: For each ranking, whether it has naive rule scores. If not, skill is relative to the model `baseline`.
    has_naive_rules: list[bool] = field(default_factory=list)
    #: The fraction of its pairwise comparisons that a model wins. A tie counts half.
    win_rates: dict[str, IntervalEstimate] = field(default_factory=dict)
    #: The geometric mean fit time of the models that were timed on every dataset.
    fit_seconds: dict[str, float] = field(default_factory=dict)
    #: The rankings outside the block, by title, each with the block's models that are not ranked in it. The
    #: list is empty if only the refit policy differs.
    omitted_datasets: dict[str, list[str]] = field(default_factory=dict)
    #: The ranked models outside the block, each with the block's datasets on which it is not ranked.
    omitted_models: dict[str, list[str]] = field(default_factory=dict)
    display_names: Mapping[str, str] = field(default_factory=dict)

    def get_display_name(self, model: str) -> str:
        """Return the name of `model` in tables and charts."""
        return self.display_names.get(model, model)

    def is_significant(self, first: str, second: str) -> bool:
        """Return whether two models differ, by the Friedman test (if applicable) and the pairwise test."""
        any_difference = self.friedman_p_value is None or self.friedman_p_value < ALPHA
        return any_difference and self.p_values[first, second] < ALPHA

    def find_cliques(self) -> list[list[str]]:
        """Find the maximal groups of models with adjacent mean ranks in which no pair differs."""
        models, cliques, previous_stop = list(self.mean_ranks), [], 0
        for start in range(len(models)):
            stop = start + 1
            while stop < len(models) and not any(
                self.is_significant(model, models[stop]) for model in models[start:stop]
            ):
                stop += 1
            if stop > max(previous_stop, start + 1):
                cliques.append(models[start:stop])
                previous_stop = stop
        return cliques


def _get_ranked_models(ranking: Ranking) -> frozenset[str]:
    return frozenset(item.model for item in ranking.ranked_results if not np.isnan(item.primary_score))


def find_complete_block(rankings: list[Ranking]) -> list[Ranking]:
    """Find the rankings of the largest complete block of models by dataset families, under one refit policy.

    A block needs two models and two families; without one, the list is empty. Its size is the product of the
    two counts, and ties go to more families. Scores have no influence.
    """
    ranked_models = list(map(_get_ranked_models, rankings))
    # The models of a maximal block are the intersection of some rankings' models.
    model_sets: set[frozenset[str]] = set()
    for models in ranked_models:
        model_sets |= {models, *(models & other for other in model_sets)}
    policies = dict.fromkeys(ranking.refit_policy for ranking in rankings)
    best_size = 0, 0
    best_block: list[Ranking] = []
    for models, policy in product(sorted(model_sets, key=sorted), policies):
        block = [
            ranking
            for ranking, available in zip(rankings, ranked_models, strict=True)
            if models <= available and ranking.refit_policy == policy
        ]
        family_count = len({ranking.dataset.family for ranking in block})
        size = len(models) * family_count, family_count
        if min(len(models), family_count) >= 2 and size > best_size:
            best_size, best_block = size, block
    return best_block


def compare_across_datasets(all_rankings: list[Ranking]) -> CrossDatasetComparison | None:
    """Compute mean ranks, significance tests, skill scores and win rates on the largest complete block.

    Rankings of superseded data are ignored, and the datasets of one family are averaged first. Returns `None`
    if `find_complete_block` finds no block.
    """
    all_rankings = [ranking for ranking in all_rankings if ranking.ranked_results and ranking.is_current]
    if not (rankings := find_complete_block(all_rankings)):
        return None
    families = [ranking.dataset.family for ranking in rankings]
    rows = [{item.model: item.primary_score for item in ranking.ranked_results} for ranking in rankings]
    scores = pd.DataFrame(rows, index=families).dropna(axis="columns")
    if not rankings[0].benchmark_key.higher_is_better:
        # Errors are normalised per dataset. Otherwise the log with the longest cases would dominate.
        scores = -scores.div(scores.mean(axis="columns").replace(0, 1), axis="index")
    scores = scores.groupby(level=0).mean()
    ranks = rankdata(-scores.to_numpy(), axis=1).mean(axis=0)
    mean_ranks = {scores.columns[index]: float(ranks[index]) for index in np.argsort(ranks, kind="stable")}

    def average_by_family(compute: Callable[[Ranking, list[ModelResults]], dict[str, float]]) -> pd.DataFrame:
        """Apply `compute` to each ranking, and drop the models that lack a value on any dataset."""
        values = [
            compute(ranking, [results for results in ranking.ranked_results if results.model in mean_ranks])
            for ranking in rankings
        ]
        return pd.DataFrame(values, index=families).dropna(axis="columns").groupby(level=0).mean()

    log_ratios, win_rates = average_by_family(_compute_log_ratios), average_by_family(_compute_win_rates)
    log_seconds = average_by_family(
        lambda _, items: {item.model: np.log(item.get_mean_cost("fit_seconds")) for item in items}
    )
    block_titles = [ranking.title for ranking in rankings]
    omitted_datasets = {
        ranking.title: sorted(mean_ranks.keys() - _get_ranked_models(ranking))
        for ranking in all_rankings
        if ranking.title not in block_titles
    }
    omitted_models = {
        model: [ranking.title for ranking in rankings if model not in _get_ranked_models(ranking)]
        for model in sorted(frozenset().union(*map(_get_ranked_models, all_rankings)) - mean_ranks.keys())
    }
    return CrossDatasetComparison(
        len(scores),
        mean_ranks,
        compute_friedman_p_value(scores.to_numpy()),
        compute_pairwise_p_values({model: scores[model].to_numpy() for model in scores}),
        {model: _estimate_skill(log_ratios[model].to_numpy()) for model in log_ratios},
        [any(result.naive_rule_scores for result in ranking.seed_results) for ranking in rankings],
        {model: bootstrap_mean(win_rates[model].to_numpy()) for model in win_rates},
        np.exp(log_seconds.mean()).to_dict(),
        omitted_datasets,
        omitted_models,
        rankings[0].display_names,
    )


def _compute_log_ratios(ranking: Ranking, model_results: list[ModelResults]) -> dict[str, float]:
    """Compute log(model error / naive rule error) per model. If higher is better, the error is 1 - score."""
    log_ratios = {}
    for results in model_results:
        if comparison := ranking.compare_with_naive_rule(results):
            scores = np.array([results.holdout_score, comparison.naive_score])
            errors = np.maximum(1 - scores if ranking.benchmark_key.higher_is_better else scores, 1e-12)
            ratio = np.clip(errors[0] / errors[1], 1 / _MAX_ERROR_RATIO, _MAX_ERROR_RATIO)
            log_ratios[results.model] = float(np.log(ratio))
    return log_ratios


def _estimate_skill(log_ratios: Array) -> IntervalEstimate:
    """Estimate 1 - exp(mean of `log_ratios`). The function is decreasing, so the interval's ends swap."""
    value, high, low = (1 - float(np.exp(log_ratio)) for log_ratio in bootstrap_mean(log_ratios))
    return IntervalEstimate(value, low, high)


def _compute_win_rates(ranking: Ranking, model_results: list[ModelResults]) -> dict[str, float]:
    """Compute each model's fraction of pairwise wins on one dataset. A tie counts half."""
    scores = {results.model: results.get_scores(ranking.primary_metric) for results in model_results}
    win_counts = dict.fromkeys(scores, 0.0)
    for first, second in combinations(scores, 2):
        comparison = compare_scores(scores[first], scores[second], ranking.benchmark_key.higher_is_better)
        points = {"win": 1.0, "loss": 0.0}.get(comparison.outcome, 0.5)
        win_counts[first] += points
        win_counts[second] += 1 - points
    return {model: count / (len(scores) - 1) for model, count in win_counts.items()}
