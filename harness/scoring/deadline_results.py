"""The stored scores of a model's deadline risks, and their comparison with the spreadsheet rules."""

from dataclasses import dataclass, field
from enum import StrEnum, auto

from harness.scoring.comparison import ComparisonOutcome, Scores, compare_scores

#: With fewer late cases, the order of the worklists is not compared with the rules.
MIN_LATE_CASES = 10
#: The metrics of a worklist's order. Higher is better for all of them.
ORDER_METRICS = ("recall_at_k", "precision_at_k", "warning_days", "auc")
#: Each of `ORDER_METRICS`, overall and on each block of cases. A score is NaN where it is undefined.
type OrderScores = dict[str, Scores]


class SpreadsheetRule(StrEnum):
    """An order of the open cases that needs no model. The values are stored."""

    OLDEST_FIRST = auto()
    #: The largest fraction of the SLA time used comes first.
    SLA_FRACTION = auto()
    #: The same with the paused cases last. It is scored only if a case is paused.
    SLA_FRACTION_PAUSED_LAST = auto()


@dataclass(frozen=True)
class ReliabilityBin:
    """The scored rows whose risk is in the interval from `lower` to `upper`."""

    lower: float
    upper: float
    row_count: int
    mean_risk: float
    late_rate: float


@dataclass(frozen=True)
class DeadlineScores:
    """One model's scores on a series of worklists. A row is a case that is not yet late on one worklist."""

    #: The SLA as display text, and the hash of all options.
    deadline: str
    config_digest: str
    daily_budget: int
    worklist_count: int
    #: The local dates of the first and the last worklist.
    first_date: str
    last_date: str
    #: The rows with a known outcome, their distinct cases, and those of the cases that became late.
    row_count: int
    case_count: int
    late_case_count: int
    late_rate: float
    brier: float
    #: The mean risk minus `late_rate`.
    risk_bias: Scores
    #: The bias with the censored rows included, if all of them are late and if none is.
    risk_bias_bounds: tuple[float, float]
    reliability: list[ReliabilityBin]
    model_scores: OrderScores
    rule_scores: dict[SpreadsheetRule, OrderScores]
    notes: list[str] = field(default_factory=list)

    def compare_with_rules(self, metric: str) -> tuple[SpreadsheetRule, ComparisonOutcome]:
        """Return the rule against which the model does worst by `metric`, and the outcome against it.

        The outcome is a win only if the model beats every rule. Among equal outcomes, the best rule is named.
        """
        outcomes = {rule: self.compare_with_rule(rule, metric) for rule in reversed(self.rule_scores)}
        severity = ["loss", "untested", "tie", "win"]
        rule = min(
            outcomes, key=lambda rule: (severity.index(outcomes[rule]), -self.rule_scores[rule][metric].mean)
        )
        return rule, outcomes[rule]

    def compare_with_rule(self, rule: SpreadsheetRule, metric: str) -> ComparisonOutcome:
        """Test the model against `rule` by `metric` on paired blocks of cases, if enough cases were late."""
        if self.late_case_count < MIN_LATE_CASES:
            return "untested"
        return compare_scores(self.model_scores[metric], self.rule_scores[rule][metric], True).outcome

    @property
    def is_biased(self) -> bool:
        """Whether `risk_bias` is significant (t-test over blocks), and has its sign at both of its bounds.

        The t-test underestimates the variance of rare outcomes, so it requires `MIN_LATE_CASES` late cases,
        observed or predicted.
        """
        predicted_late_count = (self.late_rate + self.risk_bias.mean) * self.case_count
        if max(self.late_case_count, predicted_late_count) < MIN_LATE_CASES:
            return False
        is_significant = compare_scores(self.risk_bias, Scores(0.0), True, test="t").outcome in (
            "win",
            "loss",
        )
        return is_significant and all(bound * self.risk_bias.mean > 0 for bound in self.risk_bias_bounds)

    def list_metrics(self) -> dict[str, float]:
        """Return the model's overall scores by metric name."""
        calibration = {"risk_bias": self.risk_bias.mean, "brier": self.brier}
        return {name: self.model_scores[name].mean for name in ORDER_METRICS} | calibration

    def list_run_metrics(self) -> dict[str, float]:
        """Return the metrics of an MLflow run: the model's scores and the budget, prefixed by `deadline/`."""
        metrics = self.list_metrics() | {"daily_budget": self.daily_budget}
        return {f"deadline/{name}": value for name, value in metrics.items()}
