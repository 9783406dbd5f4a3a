"""Grades models against the best naive rule, and formats the verdict of a ranking."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum

from harness.leaderboard.ranking import Ranking
from harness.reporting.formatting import NAIVE_RULE_LABELS, format_percent, format_quantity, get_metric_unit
from harness.reporting.tables.cells import format_score
from harness.reporting.verdicts.deadlines import DeadlineVerdict, assess_deadline_scores
from harness.reporting.verdicts.performance import PerformanceSummary, QualityWarning
from harness.scoring.metrics import strip_unit
from harness.scoring.model_results import ModelResults
from harness.scoring.selection import BASELINE_MODEL, NaiveRuleComparison, compare_with_best_naive_rule
from harness.store.aliases import format_version
from harness.store.transitions import CHALLENGER, CHAMPION, DECISION_TAG
from zoo.errors import format_list

_HOLDOUT_SUFFIX = " on the later half of the backtest, which selection did not use"
_COMPLETED_SUFFIX = "without the rows at which a case has already ended"
_NO_RULE_TEXT = "No naive rule was scored for comparison. Add --model baseline."
_FUTURE_LABELS_TEXT = (
    "It was trained on labels from the test period, so this score serves only for comparison with published "
    "ones. Assess it for production with --protocol temporal."
)
# A model that reduces the best naive rule's error by less than this fraction gets a warning.
_MIN_SKILL = 0.05


class Grade(StrEnum):
    """A model's reliability. The values are display text, and the lower-case names are CSS classes."""

    RELIABLE = "Rely on it"
    HAS_WARNINGS = "Use with care"
    NO_SIGNIFICANT_GAIN = "Not shown to beat a naive rule"
    UNRELIABLE = "Do not rely on it"
    UNKNOWN = "Not assessed"


@dataclass(frozen=True)
class Assessment:
    """One model's grade, with the performance summary and the naive rule comparison that determine it."""

    ranking: Ranking
    results: ModelResults
    grade: Grade
    performance: PerformanceSummary
    naive_comparison: NaiveRuleComparison | None
    #: The quality warnings, with the critical ones first.
    warnings: list[QualityWarning]
    #: The findings at the user's deadline that are not warnings, as sentences.
    deadline_details: list[str]

    @property
    def comparison_text(self) -> str:
        """The comparison with the best naive rule, as a sentence without statistical terms."""
        comparison, metric = self.naive_comparison, self.ranking.primary_metric
        if comparison is None:
            return _NO_RULE_TEXT
        if self._is_selected_baseline:
            return f"{self._baseline_reason}, so a naive rule makes the predictions."
        label = NAIVE_RULE_LABELS[comparison.naive_rule.kind]
        if strip_unit(metric) == "mae":
            label += f", which is off by {format_quantity(comparison.naive_score, get_metric_unit(metric))}"
        elif metric == "accuracy":
            label += f", which is correct {format_percent(comparison.naive_score)} of the time"
        if comparison.outcome == "win":
            return f"It beats the best naive rule: {label}."
        if comparison.outcome == "loss":
            return f"A naive rule does better: {label}."
        return f"Its difference from the best naive rule could be random. That rule is {label}."

    @property
    def technical_text(self) -> str:
        """The verdict with metric names and scores, for the terminal, model card and research section."""
        # Without diagnostics, the headline would only repeat the score.
        has_diagnostics = self.results.model in self.ranking.diagnostics_by_model
        headline = f"{self.performance.headline}{self.performance.horizon_suffix}."
        details = [headline] if has_diagnostics else []
        details += [warning.text for warning in self.warnings if not warning.is_critical]
        details += self.deadline_details
        if self.grade is Grade.UNRELIABLE:
            advice = f"Do not rely on the {self._role}, {self.results.model}."
            return " ".join([advice, *self._critical_texts, self._format_scores("It"), *details])
        subject = f"The {self._role}, {self.results.model},"
        if self.grade in (Grade.RELIABLE, Grade.HAS_WARNINGS):
            subject += " can be relied on. It" if self.grade is Grade.RELIABLE else " needs care. It"
        return " ".join([self._format_scores(subject), *details])

    @property
    def summary_text(self) -> str:
        """The grade, the critical warnings and `comparison_text`."""
        return " ".join([f"{self.grade}.", *self._critical_texts, self.comparison_text])

    @property
    def rows_suffix(self) -> str:
        """The phrase that names the assessed rows, or an empty string if they are all test rows."""
        suffix = _HOLDOUT_SUFFIX if self.results.has_backtest else ""
        if self.results.excludes_completed_cases:
            return f"{suffix or ' on the test rows'}, {_COMPLETED_SUFFIX}"
        return suffix

    @property
    def _critical_texts(self) -> list[str]:
        return [warning.text for warning in self.warnings if warning.is_critical]

    @property
    def _role(self) -> str:
        if self.results.model == self.ranking.champion:
            return "champion"
        return "selected model" if self.results.model == self.ranking.selected_model else "model"

    @property
    def _is_selected_baseline(self) -> bool:
        """Whether this model is `baseline`, was selected, and does not lose to a naive rule."""
        is_loss = self.naive_comparison and self.naive_comparison.outcome == "loss"
        return (
            self.results.model == self.ranking.selected_model
            and _is_naive_model(self.results)
            and not is_loss
        )

    @property
    def _baseline_reason(self) -> str:
        is_only_model = len(self.ranking.ranked_results) == 1
        return "Only the baseline was run" if is_only_model else "No model was selected over the baseline"

    def _format_scores(self, subject: str) -> str:
        """Format the scores of the model and the best naive rule as a sentence about `subject`."""
        score = f"{self.ranking.primary_metric} {format_score(self.results.get_assessed_scores().mean)}"
        suffix = self.rows_suffix
        if self._is_selected_baseline:
            return f"{self._baseline_reason}, so it is the {self._role}: {score}{suffix}."
        if (comparison := self.naive_comparison) is None:
            return f"{subject} has {score}{suffix}. {_NO_RULE_TEXT}"
        label = NAIVE_RULE_LABELS[comparison.naive_rule.kind]
        scores = f"{label}: {score} against {format_score(comparison.naive_score)}{suffix}."
        if comparison.outcome in ("win", "loss"):
            return f"{subject} {'beats' if comparison.outcome == 'win' else 'does worse than'} {scores}"
        reason = "The difference is too small, or the test cases are too few, for statistical significance."
        return f"{subject} is not shown to beat {scores} {reason}"


def assess_model(ranking: Ranking, model: str | None = None) -> Assessment | None:
    """Grade `model`, by default the selected model. Returns `None` if it has no result or is unranked."""
    results = ranking.find_model_results(model or ranking.selected_model)
    if not (results and results.has_valid_scores):
        return None
    performance = PerformanceSummary.from_ranking(ranking, results)
    comparison = compare_with_best_naive_rule(results, ranking.seed_results, on_assessed_rows=True)
    warnings = list(performance.warnings)
    if comparison and comparison.outcome == "win" and _compute_skill(results, comparison) < _MIN_SKILL:
        warnings.append(QualityWarning(f"It improves on the naive rule by less than {_MIN_SKILL:.0%}."))
    if ranking.protocol_class.has_future_labels:
        warnings.insert(0, QualityWarning(_FUTURE_LABELS_TEXT))
    deadline_verdict = DeadlineVerdict([], [])
    if deadline_scores := results.seed_results[0].deadline_scores:
        deadline_verdict = assess_deadline_scores(deadline_scores)
    warnings = sorted(warnings + deadline_verdict.warnings, key=lambda warning: not warning.is_critical)

    if (comparison and comparison.outcome == "loss") or any(warning.is_critical for warning in warnings):
        grade = Grade.UNRELIABLE
    elif _is_naive_model(results) or (comparison and comparison.outcome != "win"):
        grade = Grade.NO_SIGNIFICANT_GAIN
    elif comparison is None:
        grade = Grade.UNKNOWN
    else:
        grade = Grade.HAS_WARNINGS if warnings else Grade.RELIABLE
    return Assessment(ranking, results, grade, performance, comparison, warnings, deadline_verdict.details)


def _is_naive_model(results: ModelResults) -> bool:
    """Return whether `results` are of `baseline`. For `workload`, its forecast is not a naive rule."""
    return results.model == BASELINE_MODEL and not results.benchmark_key.is_workload


def _compute_skill(results: ModelResults, comparison: NaiveRuleComparison) -> float:
    """Compute 1 - model error / naive rule error, where an error is the distance from a perfect score."""
    perfect_score = 1 if results.benchmark_key.higher_is_better else 0
    naive_error = comparison.naive_score - perfect_score
    return 1 - (results.get_assessed_scores().mean - perfect_score) / naive_error if naive_error else 1


def format_verdict(ranking: Ranking) -> str:
    """Format the selected model's assessment, the reasons for its selection, and the state of the aliases."""
    sentences = [assessment.technical_text] if (assessment := assess_model(ranking)) else []
    return " ".join([*sentences, *explain_selection(ranking), *_describe_aliases(ranking)])


def explain_selection(ranking: Ranking) -> Iterator[str]:
    """Yield sentences on the rejected models, and on why the best test score was not selected."""
    if (selection := ranking.selection) is None:
        return
    if rejected_models := selection.rejected_models:
        yield f"Rejected as significantly worse than the baseline: {format_list(rejected_models)}."
    best, selected = next(iter(ranking.ranked_results), None), selection.selected
    if best is None or best.model in rejected_models or ranking.get_mark(selected.model) == "best":
        return
    if best.is_external:
        is_count_model = ranking.benchmark_key.is_workload
        reason = "only its forecasts are stored" if is_count_model else "its predictions are external"
        yield f"{best.model} scores best, but {reason}, so there is no model to serve."
    else:
        subset = "the earlier half of the backtest" if selected.has_backtest else "validation rows"
        yield f"{best.model} scores best on all test rows, but {selected.model} was selected on {subset}."
        yield "Selecting by the test score would bias that score optimistically."


def _describe_aliases(ranking: Ranking) -> Iterator[str]:
    """Yield sentences on which model is served, unless the selected model is the champion."""
    name, champion = ranking.benchmark_key.registered_name, ranking.aliases.get(CHAMPION)
    if ranking.selected_model in (None, ranking.champion):
        return
    if not ranking.protocol_class.allows_champion:
        yield f"A run under {ranking.benchmark_key.protocol} never changes @{CHAMPION}."
    elif champion is None:
        yield f"{name} has no @{CHAMPION}. Run its benchmark again to register one."
    elif ranking.resolve_alias(CHALLENGER) != ranking.selected_model:
        protocol = champion.tags.get("protocol")
        yield f"{name}@{CHAMPION} serves {format_version(champion)}, trained under {protocol}."
    else:
        yield f"{ranking.selected_model} is @{CHALLENGER}, and @{CHAMPION} is unchanged."
        yield ranking.aliases[CHALLENGER].tags.get(DECISION_TAG, "")
        yield f"To serve it anyway: ppm-zoo promote {shlex.quote(name)}"
