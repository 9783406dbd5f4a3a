"""Decide whether a run's selected model, the candidate, replaces the current champion."""

from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from mlflow.entities.model_registry import ModelVersion

from harness.common.durations import format_duration
from harness.fitting.model_spec import ModelSpec
from harness.fitting.options import RunOptions
from harness.logs.inference_log import read_inference_log
from harness.logs.read_options import Reading
from harness.problems.problem import Problem
from harness.problems.tasks.task import UnsuitableError
from harness.promotion.backtest import Backtest, FitError, format_timestamp
from harness.reporting.tables.cells import format_score
from harness.scoring.comparison import compare_scores
from harness.scoring.metrics import get_metric
from harness.scoring.resampling import score_with_blocks
from harness.store.aliases import format_version, get_version_uri, is_from_benchmark
from harness.store.loading import load_predictor
from zoo.data.events import DAY, Events
from zoo.data.viewpoints.registry import VIEWPOINTS
from zoo.errors import UserError, format_list
from zoo.inference.predictor import Predictor
from zoo.model import Kind

_MIN_TEST_CASES = 20
# A time-to-event comparison needs a test period of a week, or this fraction of the horizon if that is less.
_MIN_HORIZON_FRACTION = 0.25
# A candidate also loses at this weaker significance level, if its error is this multiple of the champion's.
_WEAK_ALPHA, _MAX_ERROR_RATIO = 0.2, 1.05
# Of the cases that are open for either model, at most this fraction may be completed for the other.
_MAX_MISMATCH_FRACTION = 0.5


class PromotionDecision(NamedTuple):
    """Whether to promote the candidate, and a sentence that gives the reason."""

    should_promote: bool
    reason: str


class _Comparison(NamedTuple):
    candidate_score: float
    champion_score: float
    is_loss: bool
    is_win: bool


def decide_promotion(
    problem: Problem, spec: ModelSpec, options: RunOptions, champion: ModelVersion | None
) -> PromotionDecision:
    """Decide whether the candidate `spec`, with its tuned settings fixed, replaces `champion`.

    It does if there is no champion, if both come from the same benchmark, or if it is not worse in a
    backtest. It does not if the two cannot be compared.
    """
    if champion is None:
        return PromotionDecision(True, "There was no champion.")
    if is_from_benchmark(champion, problem.benchmark_key):
        return PromotionDecision(True, "It was selected in the same benchmark as the previous champion.")
    try:
        return _decide_by_backtest(problem, spec, options, champion)
    except (UnsuitableError, UserError, FitError) as error:
        cause = f"{format_version(champion)}: {str(error).rstrip('.')}"
        return PromotionDecision(False, f"It cannot be compared with the champion, {cause}.")


def _decide_by_backtest(
    problem: Problem, spec: ModelSpec, options: RunOptions, version: ModelVersion
) -> PromotionDecision:
    """Compare the candidate with the champion `version` on events that neither was trained on.

    The registered candidate was trained on the whole log, so it is fitted again up to the backtest's cutoff.
    """
    champion = load_predictor(get_version_uri(version))
    backtest = _build_backtest(problem, champion)
    champion_table = backtest.predict_test_rows(champion, _read_champion_events(champion, backtest.problem))
    candidate = backtest.fit_at_cutoff(problem.task, problem.protocol.evaluates_open_cases, spec, options)
    candidate_table, metric = backtest.predict_test_rows(candidate), problem.benchmark_key.metric

    comparison = _compare_predictions(metric, candidate_table, champion_table)
    # Most medians exceed a short horizon, so only the predicted probabilities distinguish the models.
    has_probabilities = "chance_soon" in candidate_table and "chance_soon" in champion_table
    brier = _compare_predictions("brier", candidate_table, champion_table) if has_probabilities else None
    scores = f"{format_score(comparison.candidate_score)} against {format_score(comparison.champion_score)}"
    prefix = f"On {candidate_table['sequence'].nunique():,} later {problem.benchmark_key.sequence_label}"
    suffix = f"the champion, {format_version(version)}: {metric} {scores}."
    if comparison.is_loss:
        return PromotionDecision(False, f"{prefix} it scores worse than {suffix}")
    if brier and brier.is_loss:
        return PromotionDecision(False, f"{prefix} it has a worse Brier score than {suffix}")
    if candidate.model.trivial and not champion.model.trivial and not comparison.is_win:
        return PromotionDecision(False, f"{prefix} it, the baseline, has no significant win over {suffix}")
    return PromotionDecision(True, f"{prefix} it is not significantly worse than {suffix}")


def _build_backtest(problem: Problem, champion: Predictor) -> Backtest:
    """Build a backtest whose cutoff is the midpoint between the champion's training end and the log's end.

    Raise `UnsuitableError` if the targets are incompatible, or the test period has too little data.
    """
    log_end, training_end = problem.log.case_status.export_time, champion.metadata.training_summary.end_time
    kind, horizon, head = problem.head_type.kind, problem.splits[0].horizon, champion.metadata.head
    if log_end <= training_end:
        timezone = problem.log.schema.timezone
        raise UnsuitableError(
            f"the log ends at {format_timestamp(log_end, timezone)}, which is not after the champion's "
            f"training cutoff {format_timestamp(training_end, timezone)}"
        )
    if (kind is Kind.CLASS) != (head.kind is Kind.CLASS):
        raise UnsuitableError(f"the target type is {kind.value}, but the champion's is {head.kind.value}")
    if head.target.unit not in ("", problem.unit):
        raise UnsuitableError(f"the time unit is {problem.unit}, but the champion's is {head.target.unit}")
    resolution = problem.log.events.resolution or 1
    cutoff = training_end + (log_end - training_end) // 2 // resolution * resolution
    if log_end - cutoff < (min_period := min(_MIN_HORIZON_FRACTION * horizon, 7 * DAY)):
        raise UnsuitableError(
            f"the log has {format_duration(log_end - training_end)} of later events; "
            f"the minimum is {format_duration(2 * min_period)}"
        )
    backtest = Backtest.from_cutoff(
        problem.log, problem.task, kind, cutoff, horizon or None, extend_to_log_end=True
    )
    if (case_count := backtest.labelled_case_count) < _MIN_TEST_CASES:
        raise UnsuitableError(f"{case_count} later cases have a label; the minimum is {_MIN_TEST_CASES}")
    return backtest


def _compare_predictions(
    metric_name: str, candidate_table: pd.DataFrame, champion_table: pd.DataFrame
) -> _Comparison:
    """Compare two prediction tables with the Wilcoxon signed-rank test on paired blocks of cases."""
    metric = get_metric(metric_name)
    if metric.needs not in candidate_table or metric.needs not in champion_table:
        raise UnsuitableError(f"{metric_name} needs the column {metric.needs!r} from both models")
    candidate, champion = (score_with_blocks(metric, table) for table in (candidate_table, champion_table))
    if not np.isfinite([candidate.mean, champion.mean]).all():
        raise UnsuitableError(f"{metric_name} is not finite: {candidate.mean} against {champion.mean}")
    compare = partial(compare_scores, candidate, champion, metric.higher_is_better)
    outcome = compare().outcome
    weak_outcome = compare(alpha=_WEAK_ALPHA, min_error_ratio=_MAX_ERROR_RATIO).outcome
    return _Comparison(candidate.mean, champion.mean, "loss" in (outcome, weak_outcome), outcome == "win")


def _read_champion_events(champion: Predictor, problem: Problem) -> Events:
    """Read the problem's log with the champion's schema.

    Raise `UnsuitableError` if the events, columns, activities or case statuses are incompatible.
    """
    inference_log = read_inference_log(champion.metadata, problem.log.table, Reading())
    log, summary = inference_log.log, champion.metadata.training_summary
    # Both models are scored on the same rows, even if the champion's status rules drop other events.
    case_events = problem.log.case_status.trim_events(log.schema.read_events(log.table))
    events = VIEWPOINTS[champion.metadata.viewpoint].group_events(case_events)
    has_same_cases = np.array_equal(events.ids, problem.events.ids)
    if not (has_same_cases and np.array_equal(events.activity.text(), problem.events.activity.text())):
        raise UnsuitableError("the champion's schema gives different case ids or activities for this log")
    if columns := [repr(name) for name in champion.metadata.schema.attributes if name not in log.table]:
        raise UnsuitableError(f"the log lacks the champion's columns {format_list(columns, 10)}")
    if (fraction := problem.events.activity.equals(*set(summary.activities)).mean()) < 0.5:
        raise UnsuitableError(f"the champion's activities cover {fraction:.0%} of events, below 50%")
    is_open, champion_is_open = problem.log.case_status.is_open, log.case_status.is_open
    max_mismatches = max(_MAX_MISMATCH_FRACTION * (is_open | champion_is_open).sum(), _MIN_TEST_CASES)
    if (mismatch_count := (is_open != champion_is_open).sum()) > max_mismatches:
        raise UnsuitableError(
            f"{mismatch_count:,} cases are open for only one of the models; "
            f"the champion's end activities are {format_list(summary.end_activities, 8)}"
        )
    return events
