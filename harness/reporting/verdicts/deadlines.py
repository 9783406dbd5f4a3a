"""Formats the verdict and the tables of deadline scores."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from harness.leaderboard.ranking import Ranking
from harness.reporting.formatting import format_days, format_percent
from harness.reporting.tables.cells import Cell, Table
from harness.reporting.verdicts.performance import MAX_CALIBRATION_ERROR, QualityWarning
from harness.scoring.deadline_results import (
    MIN_LATE_CASES,
    ORDER_METRICS,
    DeadlineScores,
    OrderScores,
    SpreadsheetRule,
)

RULE_LABELS = {
    SpreadsheetRule.OLDEST_FIRST: "oldest first",
    SpreadsheetRule.SLA_FRACTION: "fraction of the SLA used",
    SpreadsheetRule.SLA_FRACTION_PAUSED_LAST: "fraction of the SLA used, paused cases last",
}
_LEAD_PHRASES = {"win": "significantly earlier than", "loss": "significantly later than"}
# Bounds on the risk bias that are closer than this are not mentioned.
_MIN_REPORTED_BIAS_RANGE = 0.02


class DeadlineVerdict(NamedTuple):
    """The assessment of a model's deadline scores: its weaknesses, and sentences on the other findings."""

    warnings: list[QualityWarning]
    details: list[str]

    @property
    def text(self) -> str:
        return " ".join([*(warning.text for warning in self.warnings), *self.details])


def assess_deadline_scores(scores: DeadlineScores) -> DeadlineVerdict:
    """Compare the model's order with the rules, and check its calibration. Only a win is no warning."""
    verdict, prefix = DeadlineVerdict([], []), f"At the deadline “{scores.deadline}”"
    if scores.late_case_count < MIN_LATE_CASES:
        text = f"{prefix}, {scores.late_case_count} of {scores.case_count:,} cases were late"
        verdict.warnings.append(QualityWarning(f"{text}, too few to compare it with a spreadsheet rule."))
    else:
        rule, outcome = scores.compare_with_rules("recall_at_k")
        relation = {"win": "beats the best", "loss": "does worse than a"}.get(outcome, "only ties a")
        recall, rule_recall = (
            order["recall_at_k"].mean for order in (scores.model_scores, scores.rule_scores[rule])
        )
        text = (
            f"{prefix}, it {relation} spreadsheet rule, “{RULE_LABELS[rule]}”: picking "
            f"{scores.daily_budget:,} per worklist finds {recall:.1%} of the late cases in time, against "
            f"{rule_recall:.1%}."
        )
        if outcome == "win":
            verdict.details.append(text)
        else:
            verdict.warnings.append(QualityWarning(text))
        verdict.details.extend(_describe_order(scores, rule))

    bias, risk = scores.risk_bias.mean, format_percent(scores.late_rate + scores.risk_bias.mean)
    rates = f"{risk} on average, against {format_percent(scores.late_rate)} observed."
    if is_miscalibrated(scores):
        text = f"Its deadline risks are too {'high' if bias > 0 else 'low'}: {rates}"
        verdict.warnings.append(QualityWarning(text, abs(bias) > MAX_CALIBRATION_ERROR[1]))
    else:
        verdict.details.append(f"Its deadline risks are {rates}")
    if (bounds := scores.risk_bias_bounds)[1] - bounds[0] >= _MIN_REPORTED_BIAS_RANGE:
        verdict.details.append(
            f"With the outcomes that are still unknown, its bias is {100 * bounds[0]:+.0f} to "
            f"{100 * bounds[1]:+.0f} points."
        )
    return verdict


def is_miscalibrated(scores: DeadlineScores) -> bool:
    """Return whether the risk bias is significant and exceeds the warning threshold."""
    return abs(scores.risk_bias.mean) > MAX_CALIBRATION_ERROR[0] and scores.is_biased


def _describe_order(scores: DeadlineScores, rule: SpreadsheetRule) -> Iterator[str]:
    """Yield a sentence on the days of warning against `rule`, and one on the AUC against the best rule."""
    days, rule_days = (
        order["warning_days"].mean for order in (scores.model_scores, scores.rule_scores[rule])
    )
    if np.isfinite([days, rule_days]).all():
        phrase = _LEAD_PHRASES.get(
            scores.compare_with_rule(rule, "warning_days"), "not significantly different from"
        )
        text = f"It typically warns {format_days(days)} before a deadline is missed"
        yield f"{text}, {phrase} the spreadsheet rule's {format_days(rule_days)}."
    rule, outcome = scores.compare_with_rules("auc")
    auc, rule_auc = scores.model_scores["auc"].mean, scores.rule_scores[rule]["auc"].mean
    if np.isfinite(auc):
        relation = {"win": "beats", "loss": "is worse than"}.get(outcome, "only ties")
        text = f"Over whole worklists, its order {relation} “{RULE_LABELS[rule]}”"
        yield f"{text}: AUC {auc:.3f} against {rule_auc:.3f}."


def build_deadline_tables(ranking: Ranking) -> list[Table]:
    """For each deadline of `ranking`, build the table of scores and the reliability table of one model.

    That model is the selected one or, if it has no scores at this deadline, the best ranked one.
    """
    groups: dict[str, dict[str, DeadlineScores]] = {}
    for results in sorted(ranking.model_results, key=lambda item: item.model != ranking.selected_model):
        for result in results.seed_results:
            if scores := result.deadline_scores:
                label = result.model + (f" (seed {result.seed})" if len(results.seed_results) > 1 else "")
                groups.setdefault(scores.config_digest, {})[label] = scores
    title = f"{ranking.title}: {ranking.benchmark_key.task}"
    tables: list[Table] = []
    for scores_by_model in groups.values():
        model, scores = next(iter(scores_by_model.items()))
        tables += _build_score_table(title, scores_by_model), _build_reliability_table(title, model, scores)
    return tables


def _build_score_table(title: str, scores_by_model: dict[str, DeadlineScores]) -> Table:
    """Build one row for each model, then one for each rule. All are scored on the same rows."""
    scores, rows = next(iter(scores_by_model.values())), []
    for model, model_scores in scores_by_model.items():
        outcome = model_scores.compare_with_rules("recall_at_k")[1]
        calibration = f"{model_scores.risk_bias.mean:+.3f}", f"{model_scores.brier:.3f}"
        rows.append([model, *_format_order_scores(model_scores.model_scores), *calibration, outcome])
    for rule, order_scores in scores.rule_scores.items():
        rows.append([f"{RULE_LABELS[rule]} (rule)", *_format_order_scores(order_scores), "", "", ""])
    summary = (
        f"{scores.worklist_count:,} daily worklists from {scores.first_date} to {scores.last_date}, after "
        f"the later cutoffs: {scores.row_count:,} rows of {scores.case_count:,} cases not yet late, of which "
        f"{scores.late_case_count:,} became late. Each day picks the first k = {scores.daily_budget:,} cases "
        f"not picked before. A constant risk equal to the late rate, {scores.late_rate:.3f}, has brier "
        f"{scores.late_rate * (1 - scores.late_rate):.3f}."
    )
    header = ["model", *ORDER_METRICS, "risk_bias", "brier", "against rules"]
    cells, title = [list(map(Cell, row)) for row in rows], f"{title}, deadline “{scores.deadline}”"
    return Table(title, header, cells, [summary, *scores.notes], ["auc", "precision_at_k"])


def _format_order_scores(scores: OrderScores) -> list[str]:
    values = {name: scores[name].mean for name in ORDER_METRICS}
    return [
        f"{value:.{2 if name == 'warning_days' else 3}f}" if np.isfinite(value) else ""
        for name, value in values.items()
    ]


def _build_reliability_table(title: str, model: str, scores: DeadlineScores) -> Table:
    rows = [
        [
            f"{item.lower:.0%} to {item.upper:.0%}",
            f"{item.row_count:,}",
            f"{item.mean_risk:.3f}",
            f"{item.late_rate:.3f}",
        ]
        for item in scores.reliability
    ]
    header = ["risk", "rows", "mean risk", "late rate"]
    return Table(f"{title}, reliability of {model}", header, [list(map(Cell, row)) for row in rows])
