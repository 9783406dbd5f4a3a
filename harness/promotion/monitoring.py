"""Score a model on the events after its training period, detect drift, and decide whether to retrain."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from harness.common.durations import format_duration
from harness.fitting.model_spec import ModelSpec
from harness.fitting.naive_rules import LOOKUP_MODEL
from harness.fitting.options import RunOptions
from harness.fitting.results import compute_fold_scores
from harness.logs.diagnostics.drift import find_blank_columns
from harness.logs.inference_log import InferenceLog, read_inference_log
from harness.logs.read_options import Reading
from harness.logs.sources import LogSource
from harness.problems.deadline_config import DeadlineConfig
from harness.problems.tasks.task import Task, UnsuitableError, find_task
from harness.promotion.backtest import Backtest, FitError, format_timestamp
from harness.promotion.deadlines.evaluation import (
    check_deadline_model,
    iter_deadline_reasons,
    score_later_worklists,
    summarize_deadline_scores,
)
from harness.promotion.deadlines.history import CaseHistory
from harness.promotion.deadlines.issued import list_worklist_paths, read_worklists, score_issued_worklists
from harness.reporting.formatting import NAIVE_RULE_LABELS
from harness.reporting.tables.cells import format_score
from harness.scoring.comparison import ALPHA, Scores, compare_scores
from harness.scoring.deadline_results import DeadlineScores
from harness.scoring.metrics import find_metric, get_metric
from harness.scoring.predictions import to_metric_inputs
from harness.scoring.resampling import score_with_blocks
from harness.scoring.results import NaiveRule
from harness.scoring.selection import BASELINE_MODEL
from harness.store import runs
from harness.store.connection import ReadOnlyStoreError, Store, translate_store_errors
from harness.store.loading import load_predictor
from zoo.data.events import DAY
from zoo.data.timezones import format_local_time
from zoo.errors import UserError, format_list
from zoo.inference.predictor import ModelMetadata, ReferenceScore

# Retraining is advised if the error exceeds that of the reference score by this fraction,
_MAX_ERROR_INCREASE = 0.25
# or if more than this fraction of the later events have an activity unseen in training.
_MAX_UNSEEN_ACTIVITY_FRACTION = 0.05
# Errors are comparable with the reference score once the backtest covers this fraction of its horizon.
_MIN_HORIZON_FRACTION = 0.75


def evaluate_model(
    model_uri: str, source: LogSource, read_options: Reading, deadline: DeadlineConfig | None = None
) -> dict[str, Any]:
    """Backtest a model on the events of `source` after its training, and log an evaluation run.

    Returns:
        The output of `ppm-zoo evaluate`: `retrain` with its reasons in `because`, a `comparison` with the
        reference score and the naive rules, all `scores`, the `drift`, `notes` and, if
        requested, the `deadline` scores.
    """
    predictor = load_predictor(model_uri)
    metadata, summary = predictor.metadata, predictor.metadata.training_summary
    task = _resolve_task(metadata)
    if deadline:
        check_deadline_model(metadata, task)
    # A label may depend on a column that the model does not read, so all are parsed.
    input_metadata = predictor.select_input_metadata()
    inference_log = read_inference_log(metadata, source, read_options, input_schema=input_metadata.schema)
    log, reference = inference_log.log, metadata.reference_score
    cutoff = format_timestamp(summary.end_time, log.schema.timezone)
    horizon = reference.horizon if reference and not task.live else summary.horizon
    try:
        backtest = Backtest.from_cutoff(log, task, metadata.head.kind, summary.end_time, horizon)
    except UnsuitableError as error:
        raise UserError(f"Cannot score {model_uri}, trained on events up to {cutoff}: {error}.") from None

    notes = [*inference_log.drift_warnings, *backtest.problem.splits[0].notes]
    predictions = backtest.predict_test_rows(predictor)
    rule_predictions = _predict_naive_rules(backtest, task, notes)
    scores = _compute_mean_scores(backtest, predictions)
    if reference and not (reference.metric in scores and find_metric(reference.metric)):
        reference = None
    if reference and backtest.problem.protocol.evaluates_open_cases and summary.horizon is None:
        notes.append("The reference score was measured at each event, so it does not apply to open cases.")
        reference = None
    if reference and backtest.problem.splits[0].horizon < _MIN_HORIZON_FRACTION * (summary.horizon or 0):
        duration = format_duration(summary.horizon or 0)
        notes.append(
            f"It is too early to compare with the reference score, whose horizon is {duration}. "
            "Current errors are capped at a shorter horizon, so they are smaller. Compare with the baseline."
        )
    metric = reference.metric if reference else backtest.problem.benchmark_key.metric
    rule_scores = {
        rule: _compute_mean_scores(backtest, table).get(metric) for rule, table in rule_predictions.items()
    }
    comparison = {
        "metric": metric,
        "today": scores.get(metric),
        "baseline_today": rule_scores.get(NaiveRule.BASELINE),
        "lookup_today": rule_scores.get(NaiveRule.ACTIVITY_LOOKUP),
        "promised": reference and reference.score,
        "baseline_then": reference and reference.baseline,
    }
    drift = _compute_drift(input_metadata, inference_log)
    reasons = list(_iter_score_reasons(metric, predictions, rule_predictions, reference))
    reasons += _iter_drift_reasons(drift)
    deadline_scores = None
    if deadline:
        history = CaseHistory(backtest.problem, inference_log.open_cases.source_table, deadline.options)
        try:
            deadline_scores = score_later_worklists(history, predictor, deadline)
        except UnsuitableError as error:
            notes.append(f"The deadline cannot be scored: {error}.")
        else:
            reasons += iter_deadline_reasons(deadline_scores)

    report: dict[str, Any] = {"model": model_uri, "dataset": log.name, "task": metadata.task}
    report |= {"after": cutoff, "prefixes": len(predictions)}
    params = report | comparison | {"fingerprint": log.fingerprint, "retrain": bool(reasons)}
    run_id = _log_evaluation_run(f"{model_uri} on {log.name}", params, scores, deadline_scores)
    report |= {"run": run_id, "retrain": bool(reasons), "because": reasons}
    if deadline:
        report["deadline"] = deadline_scores and summarize_deadline_scores(deadline_scores)
    return report | {"comparison": comparison, "scores": scores, "drift": drift, "notes": notes}


def evaluate_worklists(
    model_uri: str,
    source: LogSource,
    read_options: Reading,
    deadline: DeadlineConfig,
    items: Sequence[str | Path],
) -> dict[str, Any]:
    """Score the worklist files `items` against the outcomes in `source`, and log an evaluation run.

    The model supplies the schema, the task and the end statuses. It makes no prediction.
    """
    paths, metadata = list_worklist_paths(items), load_predictor(model_uri).metadata
    task, training_end = _resolve_task(metadata), metadata.training_summary.end_time
    check_deadline_model(metadata, task)
    issued, inference_log = (
        read_worklists(paths, metadata),
        read_inference_log(metadata, source, read_options),
    )
    log, times = inference_log.log, issued["as_of"].to_numpy().view(np.int64)
    try:
        problem = Backtest.from_cutoff(
            log, task, metadata.head.kind, int(times.min()) - 1, None, True
        ).problem
    except UnsuitableError:
        raise UserError(
            f"The log has no open case after the first worklist, as of "
            f"{format_local_time(int(times.min()), log.schema.timezone)}. Pass a later export."
        ) from None
    history = CaseHistory(problem, inference_log.open_cases.source_table, deadline.options)
    scores, notes = score_issued_worklists(history, issued, deadline), list(inference_log.drift_warnings)
    if earlier_count := len(np.unique(times[times < training_end - DAY])):
        notes.append(
            f"{earlier_count:,} of the worklists precede the end of this model's training data. Their "
            "scores are valid only if an earlier model issued them, and not this one with a past --as-of."
        )
    reasons = list(iter_deadline_reasons(scores))
    report: dict[str, Any] = {
        "model": model_uri,
        "dataset": log.name,
        "task": metadata.task,
        "files": len(paths),
    }
    params = report | {"fingerprint": log.fingerprint, "retrain": bool(reasons)}
    report["run"] = _log_evaluation_run(f"Issued worklists on {log.name}", params, {}, scores)
    report |= {"retrain": bool(reasons), "because": reasons}
    return report | {"deadline": summarize_deadline_scores(scores), "notes": notes}


def _resolve_task(metadata: ModelMetadata) -> Task:
    """Return the model's task, with the parameters that were derived from its training log."""
    task = find_task(metadata.task)
    return replace(task, settings={**task.settings, **metadata.training_summary.parameters})


def _log_evaluation_run(
    run_name: str, params: dict[str, Any], scores: dict[str, float], deadline_scores: DeadlineScores | None
) -> str | None:
    """Log an MLflow run and return its id, or `None` if the store is read-only."""
    if deadline_scores:
        params, scores = (
            params | {"deadline": deadline_scores.deadline},
            scores | deadline_scores.list_run_metrics(),
        )
    with suppress(ReadOnlyStoreError), translate_store_errors():
        store = Store.open()
        with runs.start_run(store, run_name, {"kind": "evaluation"}) as run_id:
            runs.log_values(store, run_id, params, [(key, value, 0) for key, value in scores.items()])
        return run_id
    return None


def _compute_mean_scores(backtest: Backtest, predictions: pd.DataFrame) -> dict[str, float]:
    """Average each metric over the folds, ignoring NaN. A metric that is NaN in all folds is omitted."""
    scores = compute_fold_scores(backtest.problem, to_metric_inputs(predictions))
    return {name: float(np.nanmean(values)) for name, values in scores.items() if not np.isnan(values).all()}


def _predict_naive_rules(backtest: Backtest, task: Task, notes: list[str]) -> dict[NaiveRule, pd.DataFrame]:
    """Fit the baseline and the activity lookup on the events up to the cutoff, and predict the test rows.

    If they cannot be fitted, append the reason to `notes` and return an empty dict.
    """
    for_open_cases, predictions = backtest.problem.protocol.evaluates_open_cases, {}
    try:
        for rule, model in ((NaiveRule.BASELINE, BASELINE_MODEL), (NaiveRule.ACTIVITY_LOOKUP, LOOKUP_MODEL)):
            predictor = backtest.fit_at_cutoff(task, for_open_cases, ModelSpec.from_text(model), RunOptions())
            predictions[rule] = backtest.predict_test_rows(predictor)
    except (UnsuitableError, FitError) as error:
        notes.append(f"Cannot fit the baseline: {error}. Include the earlier cases in the log.")
        return {}
    return predictions


def _compute_drift(metadata: ModelMetadata, inference_log: InferenceLog) -> dict[str, Any]:
    """Compare the activities after the training period, and the columns, with those of the training log."""
    events, log, summary = inference_log.events, inference_log.log, metadata.training_summary
    activities = events.activity[events.time > summary.end_time]
    blank_columns = find_blank_columns(
        metadata.schema, log.table, log.events, log.case_status.is_open, metadata.column_profiles
    )
    new_activities = sorted(set(activities.text()) - set(summary.activities))
    return {
        "new_activities": new_activities,
        "share_of_events_with_them": round(float(activities.equals(*new_activities).mean()), 4),
        "activities_no_longer_seen": sorted(set(summary.activities) - set(activities.text())),
        "absent_columns": [name for name in metadata.schema.attributes if name not in log.table],
        "blank_columns": list(blank_columns),
    }


def _iter_score_reasons(
    metric_name: str,
    predictions: pd.DataFrame,
    rule_predictions: dict[NaiveRule, pd.DataFrame],
    reference: ReferenceScore | None,
) -> Iterator[str]:
    """Yield a reason to retrain for each significant loss against a naive rule or the reference score."""
    metric = get_metric(metric_name)
    scores = score_with_blocks(metric, predictions)
    compare_with = partial(compare_scores, scores, higher_is_better=metric.higher_is_better)
    for rule, table in rule_predictions.items():
        if compare_with(score_with_blocks(metric, table)).outcome == "loss":
            yield f"The model's {metric_name} is significantly worse than that of {NAIVE_RULE_LABELS[rule]}."
    if reference:
        # Only a decline matters, so the test is one-sided.
        expected, max_ratio = Scores(reference.score), 1 + _MAX_ERROR_INCREASE
        if compare_with(expected, test="t", alpha=2 * ALPHA, min_error_ratio=max_ratio).outcome == "loss":
            score_text = f"{metric_name} {format_score(reference.score)}"
            yield f"The error is over {_MAX_ERROR_INCREASE:.0%} above the reference score, {score_text}."


def _iter_drift_reasons(drift: dict[str, Any]) -> Iterator[str]:
    """Yield a reason to retrain for too many unseen activities, and for missing or blank columns."""
    if (fraction := drift["share_of_events_with_them"]) > _MAX_UNSEEN_ACTIVITY_FRACTION:
        yield f"{fraction:.0%} of the later events have an activity that is not in the training log."
    if columns := [*drift["absent_columns"], *drift["blank_columns"]]:
        yield f"Columns of the training log are absent or blank: {format_list(map(repr, columns), 10)}."
