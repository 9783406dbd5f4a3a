"""Builds rankings from simulated test predictions, without a store."""

import numpy as np
import pandas as pd

from harness.leaderboard.cross_dataset import compare_across_datasets
from harness.leaderboard.leaderboard import Leaderboard, Section
from harness.leaderboard.ranking import build_ranking
from harness.scoring.budget import TuningBudget
from harness.scoring.dataset_summary import DatasetSummary
from harness.scoring.metrics import get_metric
from harness.scoring.resampling import compute_block_scores, extract_inputs_and_hashes
from harness.scoring.results import BenchmarkKey, FoldScore, LengthScore, NaiveRule, NaiveRuleScore, Result
from harness.store.runs import ResultRecord

#: The number of rows in each prediction column that `build_records` receives.
ROW_COUNT = 1000
_UNIFORM = np.random.default_rng(0).random((9, 4000))


def _build_dataset(case_count, family, matches_published=False):
    dates = "2024-01-01", "2024-02-01"
    counts = case_count, case_count, 2
    return DatasetSummary("", *counts, {}, family, matches_published, *dates, 1.0, 0, [family], [], [])


def simulate_ranking(
    accuracies, name="log", family=None, matches_published=False, validation_scores=None, naive_score=None
):
    """Rank models with approximately the given `accuracies` on 4,000 one-row cases in five folds.

    The model at index i has 20 * i trials and a fit time of 10**i seconds. `naive_score` is the accuracy of
    the best naive rule; without it the results have no naive rule scores.
    """
    benchmark = BenchmarkKey(name, "next-activity", "cv5", "data", 1, 1, "accuracy", True)
    dataset = _build_dataset(4000, family or name, matches_published)
    rules = [
        NaiveRuleScore(NaiveRule.MAJORITY_CLASS, [0.1] * 5, []),
        NaiveRuleScore(NaiveRule.ACTIVITY_LOOKUP, [naive_score] * 5, []),
    ]
    records, predictions = [], {}
    for index, (model, accuracy) in enumerate(accuracies.items()):
        is_correct = _UNIFORM[index] < accuracy
        columns = {"sequence": range(4000), "truth": "y", "prediction": np.where(is_correct, "y", "n")}
        table = pd.DataFrame(columns).astype(str).astype("category")
        predictions[model] = table.assign(fold=np.arange(4000) % 5, time=pd.Timestamp("2024-01-01"))
        result = Result(
            benchmark,
            dataset,
            model,
            seed=0,
            key=model,
            scores=[FoldScore(fold, "accuracy", is_correct[fold::5].mean(), 800) for fold in range(5)],
            length_scores=[LengthScore(1, is_correct.mean(), 4000)],
            validation_scores=[(validation_scores or accuracies)[model]],
            naive_rule_scores=rules if naive_score else [],
            budget=TuningBudget(20 * index, None, False, "0.3.0", "test hardware"),
            fit_seconds=10.0**index,
        )
        records.append(ResultRecord(result, model, 0))
    return build_ranking(name, records, predictions, {}, {})


def build_leaderboard(rankings):
    """Build a leaderboard with `rankings` as its only section."""
    view_urls = {ranking.benchmark_key: "" for ranking in rankings}
    return Leaderboard([Section(rankings, compare_across_datasets(rankings))], view_urls)


def build_records(metric, model_columns, baseline_columns, task="task", secondary_metrics=()):
    """Score the prediction columns of `model` and `baseline`, and return their records and tables.

    `model` always has the better validation score.
    """
    benchmark = BenchmarkKey("log", task, "cv5", "data", 1, 1, metric, get_metric(metric).higher_is_better)
    sequences = pd.Categorical(map(str, range(ROW_COUNT)))
    records, tables = [], {}
    for index, (model, columns) in enumerate({"model": model_columns, "baseline": baseline_columns}.items()):
        tables[model] = pd.DataFrame(
            {"sequence": sequences, "time": pd.Timestamp("2024"), "fold": 0} | columns
        )
        inputs, hashes = extract_inputs_and_hashes(tables[model])
        names = [metric, *secondary_metrics]
        result = Result(
            benchmark,
            _build_dataset(ROW_COUNT, "log"),
            model,
            seed=0,
            key=model,
            scores=[FoldScore(0, name, get_metric(name).compute_score(inputs), ROW_COUNT) for name in names],
            block_scores=compute_block_scores(get_metric(metric), inputs, hashes).tolist(),
            validation_scores=[benchmark.to_sort_key(index + 1)],
        )
        records.append(ResultRecord(result, model, 0))
    return records, tables


def rank_records(records, tables):
    """Rank `records`, with no feature importance and no aliases."""
    return build_ranking("log", records, tables, {}, {})
