"""Ranks the models of one benchmark, and tests each against the best."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations

import numpy as np
import pandas as pd
from mlflow.entities.model_registry import ModelVersion

from harness.leaderboard.diagnostics import ModelDiagnostics
from harness.problems.protocols import get_protocol_class
from harness.problems.protocols.protocol import Protocol
from harness.problems.protocols.train_fraction import split_train_fraction
from harness.scoring.active_results import group_active_seeds, select_refit_policy
from harness.scoring.comparison import ALPHA, compare_scores
from harness.scoring.dataset_summary import DatasetSummary
from harness.scoring.metric import Metric
from harness.scoring.metrics import find_metric
from harness.scoring.model_results import ModelResults
from harness.scoring.resampling import (
    compute_block_scores,
    compute_bootstrap_scores,
    extract_inputs_and_hashes,
)
from harness.scoring.results import BenchmarkKey, NaiveRule, NaiveRuleScore, Result, UnrankedReason
from harness.scoring.selection import (
    ModelSelection,
    NaiveRuleComparison,
    compare_with_best_naive_rule,
    select_model,
)
from harness.scoring.statistics import PValues, adjust_holm
from harness.store.aliases import SELECTED_BY_TAG, is_from_benchmark
from harness.store.runs import ResultRecord
from harness.store.transitions import CHALLENGER, CHAMPION
from zoo.data.events import Array


@dataclass(frozen=True)
class ScoreDifference:
    """A model's score minus the best model's, with its 95% bootstrap interval and Holm-corrected p-value.

    The fields are columns of `leaderboard.csv`.
    """

    difference: float
    low: float
    high: float
    p: float


@dataclass(frozen=True)
class Ranking:
    """The models of one benchmark in score order, with significance tests, selection and diagnostics."""

    benchmark_key: BenchmarkKey
    #: The dataset's name, with a digest if the store holds newer data under that name.
    title: str
    dataset: DatasetSummary
    #: The ranked models by test score, best first, followed by the unranked models.
    model_results: list[ModelResults]
    #: The difference from the best model, for every further ranked model.
    differences: dict[str, ScoreDifference]
    #: The models that `compare_scores` ties with the best, after Holm's correction.
    tied_models: set[str]
    #: The Holm-corrected p-value of each pair of ranked models, keyed by both orders of names.
    p_values: PValues
    #: Failed and declined results.
    unfinished_results: list[Result]
    selection: ModelSelection | None
    #: The registered model's version for each alias that is set, such as `champion`.
    aliases: Mapping[str, ModelVersion]
    #: The diagnostics of the ranked models and the selected model, except for external results.
    diagnostics_by_model: Mapping[str, ModelDiagnostics]
    #: Whether the ranked models were refitted. `None` if no result has a run's policy, as in formats 1 to 3.
    refit_policy: bool | None = None
    #: The names to show in tables and charts, by model.
    display_names: Mapping[str, str] = field(default_factory=dict)
    #: The models to compare with published scores. If empty, the selected model is compared.
    published_models: Sequence[str] = ()

    def get_display_name(self, model: str) -> str:
        """Return the name of `model` in tables and charts."""
        return self.display_names.get(model, model)

    @property
    def primary_metric(self) -> str:
        return self.benchmark_key.metric

    @property
    def train_fraction(self) -> float:
        """The fraction of the training cases that the models got."""
        return split_train_fraction(self.benchmark_key.protocol)[1]

    @property
    def protocol_class(self) -> type[Protocol]:
        return get_protocol_class(self.benchmark_key.protocol)

    @property
    def is_current(self) -> bool:
        """Whether no newer data or version supersedes this benchmark."""
        return self.title == self.benchmark_key.dataset

    @property
    def seed_results(self) -> list[Result]:
        """The results of all seeds of all models."""
        return [result for results in self.model_results for result in results.seed_results]

    @property
    def selected_model(self) -> str | None:
        """The name of the candidate for champion, which need not have the best test score."""
        return self.selection.selected.model if self.selection else None

    @property
    def selected_diagnostics(self) -> ModelDiagnostics | None:
        return self.diagnostics_by_model.get(self.selected_model or "")

    def resolve_alias(self, alias: str) -> str | None:
        """Return the model that `alias` points to, or `None` if its result is not in this ranking."""
        version = self.aliases.get(alias)
        if not (version and is_from_benchmark(version, self.benchmark_key)):
            return None
        active_keys = [result.key for result in self.seed_results]
        is_superseded = SELECTED_BY_TAG in version.tags and version.tags[SELECTED_BY_TAG] not in active_keys
        return None if is_superseded else version.tags.get("model")

    def list_aliases(self, model: str) -> list[str]:
        """List which of `champion` and `challenger` point to `model`."""
        return [alias for alias in (CHAMPION, CHALLENGER) if self.resolve_alias(alias) == model]

    @property
    def champion(self) -> str | None:
        return self.resolve_alias(CHAMPION)

    @property
    def ranked_results(self) -> list[ModelResults]:
        return [results for results in self.model_results if not results.unranked_reason]

    @property
    def metrics(self) -> list[str]:
        """The names of all metrics that any model has a score for."""
        names = (score.metric for results in self.model_results for score in results.seed_results[0].scores)
        return list(dict.fromkeys(names))

    def find_model_results(self, model: str | None) -> ModelResults | None:
        """Return the results of `model`, or `None` if it has no finished result."""
        return next((results for results in self.model_results if results.model == model), None)

    def get_mark(self, model: str) -> str:
        """Return `best`, `tied` if `model` is not significantly worse than the best, or an empty string."""
        is_first = self.ranked_results and model == self.ranked_results[0].model
        if is_first or (model in self.differences and self.differences[model].difference == 0):
            return "best"
        return "tied" if model in self.tied_models else ""

    def compare_with_naive_rule(self, results: ModelResults) -> NaiveRuleComparison | None:
        """Compare `results` with this benchmark's best naive rule, or return `None` if there is none."""
        return compare_with_best_naive_rule(results, self.seed_results)

    def find_best_naive_rule(self) -> NaiveRuleScore | None:
        """Return the rule that the selected model is compared with, or `None` without naive rule scores."""
        if not self.ranked_results:
            return None
        results = self.find_model_results(self.selected_model) or self.ranked_results[0]
        best = self.compare_with_naive_rule(results)
        return best.naive_rule if best and best.naive_rule.kind is not NaiveRule.BASELINE else None


def build_ranking(
    title: str,
    records: list[ResultRecord],
    predictions: Mapping[str, pd.DataFrame],
    feature_importance: dict[str, float],
    aliases: Mapping[str, ModelVersion],
) -> Ranking:
    """Rank the results of one benchmark by their primary metric.

    Args:
        records: The benchmark's active results, newest first.
        predictions: The test predictions of each finished record, by run id.
        feature_importance: The feature importance of the selected model.
        aliases: The registered model's versions, by alias.
    """
    all_results = [record.result for record in records]
    key, dataset = all_results[0].benchmark_key, all_results[0].dataset
    metric = find_metric(key.metric)
    finished_records = [record for record in records if record.result.status == "finished"]
    tables = {record.result.key: predictions[record.run_id] for record in finished_records}

    def add_block_scores(result: Result) -> Result:
        if result.block_scores or not metric:
            return result
        block_scores = compute_block_scores(metric, *extract_inputs_and_hashes(tables[result.key]))
        return replace(result, block_scores=block_scores.tolist())

    policy = select_refit_policy(all_results)
    finished_results = (_apply_refit_policy(record.result, policy) for record in finished_records)
    seeds_by_model = group_active_seeds(map(add_block_scores, finished_results))
    model_results = [ModelResults(seeds_by_model[model]) for model in sorted(seeds_by_model)]
    model_results.sort(key=lambda item: (bool(item.unranked_reason), key.to_sort_key(item.primary_score)))
    tests = _compare_with_best(model_results, metric, tables) if metric else ({}, set(), {})

    selection, diagnostics = select_model(all_results), {}
    for results in model_results:
        is_selected = selection is not None and results.model == selection.selected.model
        # External predictions have no model to assess.
        if metric and not results.is_external and (is_selected or results.has_valid_scores):
            seed_tables = [tables[result.key] for result in results.seed_results]
            diagnostics[results.model] = ModelDiagnostics.from_predictions(
                seed_tables, metric, feature_importance if is_selected else {}, results.has_backtest
            )
    unfinished_results = [result for result in reversed(all_results) if result.status != "finished"]
    return Ranking(
        key,
        title,
        dataset,
        model_results,
        *tests,
        unfinished_results,
        selection,
        aliases,
        diagnostics,
        policy,
    )


def _apply_refit_policy(result: Result, policy: bool | None) -> Result:
    """Mark `result` as unranked if it follows the opposite of the ranking's `policy`."""
    if policy is None or result.refit_policy in (None, policy) or result.unranked_reason:
        return result
    return replace(result, unranked_reason=UnrankedReason.REFIT_POLICY)


def _compare_with_best(
    model_results: list[ModelResults], metric: Metric, predictions: Mapping[str, pd.DataFrame]
) -> tuple[dict[str, ScoreDifference], set[str], PValues]:
    """Return each ranked model's difference from the first, the models tied with that, and all p-values.

    `predictions` are keyed by `Result.key`. Holm's correction covers all pairs of models, because the best
    model was identified by its test score.
    """
    if len(ranked_results := [results for results in model_results if not results.unranked_reason]) < 2:
        return {}, set(), {}

    def bootstrap_scores(results: ModelResults) -> Array:
        samples = (extract_inputs_and_hashes(predictions[result.key]) for result in results.seed_results)
        return np.mean([compute_bootstrap_scores(metric, *sample) for sample in samples], axis=0)

    # The pairs with the best model come first, in the order of `ranked_results`.
    pairs = combinations([results.get_scores(results.benchmark_key.metric) for results in ranked_results], 2)
    comparisons = [compare_scores(worse, better, metric.higher_is_better) for better, worse in pairs]
    p_values = adjust_holm(np.array([comparison.p_value for comparison in comparisons])).tolist()
    best_resamples, differences, tied_models = bootstrap_scores(ranked_results[0]), {}, set()
    for results, comparison, p_value in zip(ranked_results[1:], comparisons, p_values, strict=False):
        low, high = np.nanquantile(bootstrap_scores(results) - best_resamples, [ALPHA / 2, 1 - ALPHA / 2])
        differences[results.model] = ScoreDifference(comparison.difference, float(low), float(high), p_value)
        if replace(comparison, p_value=p_value).outcome != "loss":
            tied_models.add(results.model)
    pairs_of_names = combinations([results.model for results in ranked_results], 2)
    by_pair = dict(zip(pairs_of_names, p_values, strict=True))
    return differences, tied_models, by_pair | {(second, first): p for (first, second), p in by_pair.items()}
