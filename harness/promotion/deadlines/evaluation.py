"""Builds the deadline part of the output of `evaluate`."""

import math
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from harness.problems.deadline_config import NO_DEADLINE_TASK_MESSAGE, DeadlineConfig, supports_sla
from harness.problems.tasks.task import Task
from harness.promotion.deadlines.history import CaseHistory
from harness.promotion.deadlines.replay import iter_worklists, list_worklist_times, score_worklists
from harness.reporting.verdicts.deadlines import RULE_LABELS, assess_deadline_scores, is_miscalibrated
from harness.scoring.deadline_results import DeadlineScores, OrderScores
from zoo.errors import UserError
from zoo.inference.heads.base import NO_DISTRIBUTION_MESSAGE
from zoo.inference.predictor import ModelMetadata, Predictor

#: `evaluate` replays the worklists of at most this many days, the latest ones.
MAX_REPLAYED_DAYS = 180


def check_deadline_model(metadata: ModelMetadata, task: Task) -> None:
    """Raise `UserError` unless the model predicts the distribution of the time until a case ends."""
    if not metadata.supports_deadline:
        raise UserError(f"The model for {metadata.task} {NO_DISTRIBUTION_MESSAGE}")
    if not supports_sla(task):
        raise UserError(f"{NO_DEADLINE_TASK_MESSAGE}, not {metadata.task}. Use a model for that task.")


def score_later_worklists(
    history: CaseHistory, predictor: Predictor, config: DeadlineConfig
) -> DeadlineScores:
    """Replay and score one worklist a day, from the end of the training data to the end of the log."""
    start_time = predictor.metadata.training_summary.end_time + (history.problem.events.resolution or 1)
    times = list_worklist_times(start_time, history.end_time)[-MAX_REPLAYED_DAYS:]
    return score_worklists(history, list(iter_worklists(history, {"model": predictor}, times)), config)[
        "model"
    ]


def iter_deadline_reasons(scores: DeadlineScores) -> Iterator[str]:
    """Yield a reason to retrain for a significant loss against a spreadsheet rule, and for biased risks."""
    rule, outcome = scores.compare_with_rules("recall_at_k")
    if outcome == "loss":
        yield f"The recall_at_k is significantly below that of the rule “{RULE_LABELS[rule]}”."
    if is_miscalibrated(scores):
        bias = scores.risk_bias.mean
        yield f"The deadline risks are {100 * abs(bias):.0f} points too {'high' if bias > 0 else 'low'}."


def summarize_deadline_scores(scores: DeadlineScores) -> dict[str, Any]:
    """Convert `scores` to the entry `deadline` of the output, without block scores. NaN becomes `None`."""
    return {
        "rule": scores.deadline,
        "verdict": assess_deadline_scores(scores).text,
        "against_rules": scores.compare_with_rules("recall_at_k")[1],
        "daily_budget": scores.daily_budget,
        "worklists": scores.worklist_count,
        "from": scores.first_date,
        "until": scores.last_date,
        "rows": scores.row_count,
        "cases": scores.case_count,
        "late_cases": scores.late_case_count,
        "late_rate": _round_score(scores.late_rate),
        "model": {name: _round_score(value) for name, value in scores.list_metrics().items()},
        "risk_bias_bounds": list(map(_round_score, scores.risk_bias_bounds)),
        **{str(rule): _summarize_order(order) for rule, order in scores.rule_scores.items()},
        "reliability": [
            {name: _round_score(value) for name, value in asdict(item).items()} for item in scores.reliability
        ],
        "notes": scores.notes,
    }


def _summarize_order(order: OrderScores) -> dict[str, float | None]:
    return {name: _round_score(scores.mean) for name, scores in order.items()}


def _round_score(value: float) -> float | None:
    return round(value, 4) if math.isfinite(value) else None
