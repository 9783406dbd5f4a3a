"""Build a scored `Result` from the fits or the test predictions of all folds."""

from collections.abc import Sequence
from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from harness.common.naming import compute_digest
from harness.common.version import VERSION
from harness.fitting.fits import Fit, Job
from harness.fitting.model_spec import ModelSpec
from harness.fitting.naive_rules import predict_naive_rules
from harness.logs.diagnostics.description import build_dataset_summary
from harness.problems.problem import Problem
from harness.scoring.assessed_rows import (
    COMPLETED_COLUMN,
    compute_fold_mean,
    find_holdout_rows,
    select_assessed_rows,
)
from harness.scoring.budget import TuningBudget
from harness.scoring.metric import MetricInputs
from harness.scoring.metrics import get_metric
from harness.scoring.predictions import concat_fold_tables
from harness.scoring.resampling import compute_block_scores, extract_inputs_and_hashes
from harness.scoring.results import (
    AssessedScores,
    BacktestScores,
    FoldScore,
    LengthScore,
    NaiveRuleScore,
    Result,
    UnrankedReason,
)
from zoo.data.events import Array

# The scores of the naive rules are the same for every model of a problem and refit policy.
_NAIVE_RULE_SCORE_CACHE: WeakKeyDictionary[Problem, dict[bool, list[NaiveRuleScore]]] = WeakKeyDictionary()


def create_unscored_result(
    problem: Problem, model: str, seed: int, key: str, has_lookahead: bool = False
) -> Result:
    """Create a result with the problem's metadata and notes, but no scores.

    It is marked as unranked if the model uses look-ahead features or the label is constant.
    """
    log = problem.log
    notes = list(dict.fromkeys(note for split in problem.splits for note in split.notes))
    suffix = " rule" if problem.task.reads_log else ""
    notes += [f"The {name}{suffix} is {value!r}." for name, value in problem.label.parameters.items()]
    notes += [f"Column {name!r} contains the label, so no model uses it." for name in problem.label.hidden]
    if excluded_count := len(log.events) - len(problem.events):
        notes.append(f"{excluded_count:,} events without a {problem.task.viewpoint} are left out.")
    reason = None
    if has_lookahead:
        reason = UnrankedReason.LOOKAHEAD
    elif problem.has_constant_label:
        reason = UnrankedReason.CONSTANT_TARGET
    dataset = log.events.remember(
        "dataset", log, lambda: replace(build_dataset_summary(log), warnings=log.diagnostics.warnings)
    )
    return Result(problem.benchmark_key, dataset, model, seed, key, unranked_reason=reason, notes=notes)


def compute_config_hash(spec: ModelSpec, problem: Problem) -> str:
    """Compute `Result.config_hash` for `spec`, the model's variant for the target type of `problem`."""
    columns, end_activities = problem.log.schema.columns, problem.training_summary.end_activities
    return compute_digest(spec.user_file_digests, columns, end_activities)


def get_tuning_budget(jobs: Sequence[Job], fits: Sequence[Fit]) -> TuningBudget:
    """Summarise the budget and hardware of the `jobs` of all folds. `fits` is empty for a failed result."""
    return TuningBudget(
        # A single trial runs the default settings, which is no tuning.
        trials=0 if jobs[0].max_trials == 1 else jobs[0].max_trials,
        time_budget=jobs[0].time_budget,
        refit=any(fit.is_refitted for fit in fits),
        version=VERSION,
        hardware="; ".join(dict.fromkeys(fit.hardware for fit in fits)),
    )


def compute_fold_scores(problem: Problem, columns: MetricInputs) -> dict[str, Array]:
    """Compute each metric of `problem` whose input is in `columns`, as an array of shape (n_folds,)."""
    names = [name for name in problem.metrics if get_metric(name).needs in columns]
    return {name: get_metric(name).score_folds(columns) for name in names}


def score_predictions(result: Result, problem: Problem, predictions: pd.DataFrame) -> Result:
    """Return `result` with scores by fold, prefix length, block and backtest half, and the naive rules'."""
    metric = get_metric(result.benchmark_key.metric)
    columns, hashes = extract_inputs_and_hashes(predictions)
    fold_scores, fold_sizes = compute_fold_scores(problem, columns), np.bincount(columns["fold"])
    scores = [
        FoldScore(fold, name, float(value), int(fold_sizes[fold]))
        for fold, stats in enumerate(problem.split_stats)
        for name, value in ({name: values[fold] for name, values in fold_scores.items()} | stats).items()
    ]
    lengths, groups, counts = np.unique(columns["position"], return_inverse=True, return_counts=True)
    length_scores = metric.by_group(columns, groups).tolist()
    backtest_scores = _compute_backtest_scores(problem, predictions)
    return replace(
        result,
        scores=scores,
        length_scores=list(map(LengthScore, lengths.tolist(), length_scores, counts.tolist(), strict=True)),
        block_scores=compute_block_scores(metric, columns, hashes).tolist(),
        backtest=backtest_scores,
        assessed=_compute_assessed_scores(problem, predictions, backtest_scores is not None),
        naive_rule_scores=compute_naive_rule_scores(problem, result.refit_policy is not False),
    )


def compute_naive_rule_scores(problem: Problem, refit: bool = True) -> list[NaiveRuleScore]:
    """Score each naive rule with the problem's primary metric. The list is cached per problem and `refit`."""
    scores_by_policy = _NAIVE_RULE_SCORE_CACHE.setdefault(problem, {})
    if refit not in scores_by_policy:
        metric, rule_scores = get_metric(problem.benchmark_key.metric), []
        for rule, predictions in predict_naive_rules(problem, refit).items():
            columns, hashes = extract_inputs_and_hashes(predictions)
            fold_scores = metric.by_group(columns, columns["fold"]).tolist()
            block_scores = compute_block_scores(metric, columns, hashes).tolist()
            backtest_scores = _compute_backtest_scores(problem, predictions)
            assessed = _compute_assessed_scores(problem, predictions, backtest_scores is not None)
            rule_scores.append(NaiveRuleScore(rule, fold_scores, block_scores, backtest_scores, assessed))
        scores_by_policy[refit] = rule_scores
    return scores_by_policy[refit]


def _compute_backtest_scores(problem: Problem, predictions: pd.DataFrame) -> BacktestScores | None:
    """Score the earlier (selection) and the later (holdout) half of a backtest.

    The halves are split by fold or, with a single fold, at the median event time. Return `None` if the
    protocol is not a backtest or a half has no finite score.
    """
    metric, fold_count = get_metric(problem.benchmark_key.metric), len(problem.splits)
    if not problem.is_backtest or (fold_count == 1 and problem.protocol.evaluates_open_cases):
        return None
    is_holdout = find_holdout_rows(predictions)
    if is_holdout.all() or not is_holdout.any():
        return None
    selection, _ = extract_inputs_and_hashes(predictions[~is_holdout])
    holdout, hashes = extract_inputs_and_hashes(predictions[is_holdout])
    selection_score, holdout_score = (compute_fold_mean(metric, window) for window in (selection, holdout))
    if not np.isfinite([selection_score, holdout_score]).all():
        return None
    block_scores = compute_block_scores(metric, holdout, hashes).tolist()
    return BacktestScores(selection_score, holdout_score, block_scores)


def _compute_assessed_scores(
    problem: Problem, predictions: pd.DataFrame, has_backtest: bool
) -> AssessedScores | None:
    """Score the assessed rows, or return `None` if no test row is the prefix of a completed case."""
    if not problem.is_completed_test_row.any():
        return None
    metric, predictions = get_metric(problem.benchmark_key.metric), _mark_completed_rows(problem, predictions)
    inputs, hashes = extract_inputs_and_hashes(select_assessed_rows(predictions, has_backtest))
    return AssessedScores(
        compute_fold_mean(metric, inputs), compute_block_scores(metric, inputs, hashes).tolist()
    )


def _mark_completed_rows(problem: Problem, predictions: pd.DataFrame) -> pd.DataFrame:
    """Add `COMPLETED_COLUMN` to the `predictions` of all folds, if it is true for any row."""
    is_completed = problem.is_completed_test_row
    return predictions.assign(**{COMPLETED_COLUMN: is_completed}) if is_completed.any() else predictions


def score_fits(result: Result, problem: Problem, fits: list[Fit]) -> tuple[Result, pd.DataFrame]:
    """Return `result` with the scores and costs of `fits` (one per fold), and their test predictions."""
    task = problem.task.name
    tables = [fit.read_predictions(task).assign(fold=fold) for fold, fit in enumerate(fits)]
    predictions = concat_fold_tables(tables)
    if "weight" in predictions:
        predictions["weight"] = predictions["weight"].fillna(1.0)
    result = replace(
        score_predictions(result, problem, predictions),
        validation_scores=[fit.validation_scores[task] for fit in fits],
        settings=[fit.study.best_trial.settings for fit in fits],
        studies=[fit.study for fit in fits] if any(len(fit.study.trials) > 1 for fit in fits) else [],
        fitted_tasks=list(fits[0].heads),
        trial_count=sum(len(fit.study.trials) for fit in fits),
        fit_seconds=float(np.mean([fit.fit_seconds for fit in fits])),
        latency_ms=float(np.median([fit.latency_ms[task] for fit in fits])),
        peak_megabytes=max(fit.peak_megabytes for fit in fits),
    )
    return result, _mark_completed_rows(problem, predictions)
