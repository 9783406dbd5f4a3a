"""Describes a model's performance for non-specialists, and derives quality warnings from its diagnostics."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from harness.leaderboard.diagnostics import (
    TOP_RISK_FRACTION,
    BinaryDiagnostics,
    ClassificationDiagnostics,
    RegressionDiagnostics,
)
from harness.leaderboard.ranking import Ranking
from harness.reporting.formatting import (
    format_frequency,
    format_percent,
    format_quantity,
    get_metric_unit,
    get_positive_class_label,
)
from harness.reporting.tables.cells import format_score
from harness.scoring.metrics import append_unit
from harness.scoring.model_results import ModelResults
from zoo.inference.heads.regression import INTERVAL_COVERAGE

# (warning, critical) thresholds, listed in docs/reference/report.md.
_MIN_COVERAGE = 0.8, 0.6
_MAX_ONE_SIDED_RATE = 0.75, 0.9
MAX_CALIBRATION_ERROR = 0.1, 0.25
_MIN_CASE_COUNT = 30, 10
# The threshold for a workload forecast's absolute error, relative to the naive rule's.
_MAX_NAIVE_RATIO = 1.1
# Thresholds for the absolute median residual, the MAE and the interval width, relative to the mean target.
_MIN_RELATIVE_BIAS, _MAX_RELATIVE_ERROR, _MAX_RELATIVE_WIDTH = 0.1, 1 / 3, 1.5
# The threshold for the interval width as a fraction of the horizon, at which intervals are truncated.
_MAX_HORIZON_WIDTH = 0.5
# A classifier that predicts one class for at least this fraction of rows may be near-constant.
_NEAR_CONSTANT_RATE = 0.9
_BINARY_FIGURES = ("recall", "precision", "top_risk_recall", "prevalence", "mean_risk")


class QualityWarning(NamedTuple):
    """One weakness of a model, as a sentence."""

    text: str
    #: Whether this warning alone makes the model's grade `UNRELIABLE`.
    is_critical: bool = False


@dataclass(frozen=True)
class PerformanceSummary:
    """A model's test performance as display text, with its quality warnings, the critical ones first."""

    #: A short phrase, such as `Off by 12 minutes on average`.
    headline: str
    #: Sentences that give context for `headline`.
    details: list[str]
    warnings: list[QualityWarning]
    #: The scores that the texts cite, by column heading, with the primary metric first.
    figures: dict[str, float]
    #: Whether there are enough test cases for the scores to be shown.
    has_enough_cases: bool = True
    #: The text to append to a duration if durations were truncated at a horizon, or empty.
    horizon_suffix: str = ""

    @classmethod
    def from_ranking(cls, ranking: Ranking, results: ModelResults) -> Self:
        """Summarise `results` in the terms that suit its target: regression, binary, multiclass or suffix."""
        diagnostics, unit = ranking.diagnostics_by_model.get(results.model), get_duration_unit(ranking)
        score, scores = results.get_assessed_scores().mean, dict(diagnostics.scores if diagnostics else {})
        figures = {ranking.primary_metric: score}
        if diagnostics and ranking.benchmark_key.is_workload:
            headline, *details = _describe_workload(scores)
            return cls(headline, details, list(_check_workload(scores)), figures | scores)
        sample_warnings = list(_check_case_count(diagnostics.sequence_count)) if diagnostics else []
        if any(warning.is_critical for warning in sample_warnings):
            return cls("Too few test cases to assess", [], sample_warnings, figures, has_enough_cases=False)
        regression = diagnostics.regression if diagnostics else None
        classification = diagnostics.classification if diagnostics else None
        sentences = [f"{ranking.primary_metric} {format_score(score)}"]
        if not (classification and classification.binary):
            figures = figures | {append_unit(name, unit): value for name, value in scores.items()} | figures
        if np.isfinite(horizon := results.get_mean_score(f"horizon_{unit}")):
            scores["horizon"] = horizon
        warnings: list[QualityWarning] = []
        if regression:
            figures[f"mean_truth_{unit}".rstrip("_")] = regression.mean_target
            sentences = list(_describe_regression(regression, scores, unit))
            warnings += _check_regression(regression, scores, unit)
        elif classification and (binary := classification.binary):
            figures |= {name: getattr(binary, name) for name in _BINARY_FIGURES}
            sentences = list(_describe_binary(binary, get_positive_class_label(ranking.benchmark_key.task)))
            warnings += _check_binary(binary)
        elif classification:
            sentences = [f"Correct {format_percent(scores['accuracy'])} of the time"]
            if "top3_accuracy" in scores:
                top3_accuracy = format_percent(scores["top3_accuracy"])
                sentences.append(f"One of its top three predictions is correct {top3_accuracy} of the time.")
            warnings += _check_multiclass(classification)
        elif "dl_similarity" in scores:
            sentences = [f"Predicts {format_percent(scores['dl_similarity'])} of the remaining activities"]
            if scores["dl_similarity"] < 0.5:
                warnings.append(QualityWarning("Most predicted activities are incorrect or out of order."))
        warnings = sorted(warnings + sample_warnings, key=lambda warning: not warning.is_critical)
        suffix = _format_horizon_suffix(scores, unit) if regression else ""
        return cls(sentences[0], sentences[1:], warnings, figures, horizon_suffix=suffix)


def get_duration_unit(ranking: Ranking) -> str:
    """Return the time unit in the metric names of `ranking`, or an empty string if none has a unit."""
    return next(filter(None, map(get_metric_unit, ranking.metrics)), "")


def _check_case_count(count: int) -> Iterator[QualityWarning]:
    if count < _MIN_CASE_COUNT[0]:
        text = f"It was tested on only {count} case{'' if count == 1 else 's'}."
        yield QualityWarning(text, count < _MIN_CASE_COUNT[1])


def _format_horizon_suffix(scores: dict[str, float], unit: str) -> str:
    return f" (counted up to {format_quantity(scores['horizon'], unit)})" if "horizon" in scores else ""


def _check_coverage(scores: dict[str, float]) -> Iterator[QualityWarning]:
    if (coverage := scores.get("coverage", INTERVAL_COVERAGE)) < _MIN_COVERAGE[0]:
        text = f"Its {INTERVAL_COVERAGE:.0%} interval contained only {format_percent(coverage)}"
        yield QualityWarning(f"{text} of the true values.", coverage < _MIN_COVERAGE[1])


def _describe_workload(scores: dict[str, float]) -> Iterator[str]:
    """Yield a headline with the backlog's error ratio, then sentences on the other series and coverage."""
    yield f"Its backlog error is {scores['backlog_ratio']:.2f} times the naive rule's"
    closing_ratio, arriving_ratio = scores["closing_ratio"], scores["arriving_ratio"]
    yield f"That ratio is {closing_ratio:.2f} for closings, and {arriving_ratio:.2f} for arrivals."
    if scores["coverage"] >= _MIN_COVERAGE[0]:
        yield f"Its interval contained the true count {format_frequency(scores['coverage'])} times."


def _check_workload(scores: dict[str, float]) -> Iterator[QualityWarning]:
    """Yield warnings for low interval coverage, and for each series with a high error ratio."""
    yield from _check_coverage(scores)
    for series, label in {"arriving": "arrivals", "closing": "closings", "backlog": "the backlog"}.items():
        if (ratio := scores[f"{series}_ratio"]) > _MAX_NAIVE_RATIO:
            yield QualityWarning(f"For {label}, its error is {ratio:.2f} times that of the naive rule.")


def _describe_regression(stats: RegressionDiagnostics, scores: dict[str, float], unit: str) -> Iterator[str]:
    """Yield a headline with the MAE, then sentences on the mean target and the interval coverage."""
    yield f"Off by {format_quantity(scores['mae'], unit, subsecond_text='under a second')} on average"
    mean_target = format_quantity(stats.mean_target, unit) + _format_horizon_suffix(scores, unit)
    yield f"For comparison, the true {'time' if unit else 'value'} averaged {mean_target}."
    if scores.get("coverage", 0) >= _MIN_COVERAGE[0]:
        width, coverage = format_quantity(scores["width"], unit), format_frequency(scores["coverage"])
        yield f"Its interval, {width} wide on average, contained the true value {coverage} times."


def _check_regression(
    stats: RegressionDiagnostics, scores: dict[str, float], unit: str
) -> Iterator[QualityWarning]:
    """Yield warnings for low interval coverage, for bias, for a large MAE and for a wide interval."""
    yield from _check_coverage(scores)
    # A prediction is a median, so it should be too low as often as it is too high.
    rate, bias = max(stats.underprediction_rate, stats.overprediction_rate), abs(stats.median_residual)
    if rate >= _MAX_ONE_SIDED_RATE[0] and bias >= _MIN_RELATIVE_BIAS * stats.mean_target:
        low, high = ("early", "late") if unit else ("low", "high")
        direction = low if stats.underprediction_rate > stats.overprediction_rate else high
        text = f"Its predictions are too {direction} {format_frequency(rate)} times, typically by"
        yield QualityWarning(f"{text} {format_quantity(bias, unit)}.", rate >= _MAX_ONE_SIDED_RATE[1])
    if scores["mae"] > _MAX_RELATIVE_ERROR * stats.mean_target > 0:
        target = "time" if unit else "value"
        text = f"Its error is {scores['mae'] / stats.mean_target:.0%} of the mean true {target}"
        yield QualityWarning(f"{text}, too large for a single case.")
    width, horizon = scores.get("width", 0), scores.get("horizon", np.inf)
    text = f"Its {INTERVAL_COVERAGE:.0%} interval spans {format_quantity(width, unit)}"
    if width > _MAX_HORIZON_WIDTH * horizon:
        yield QualityWarning(
            f"{text} of the {format_quantity(horizon, unit)} counted, too wide to plan with."
        )
    elif width > _MAX_RELATIVE_WIDTH * stats.mean_target > 0:
        yield QualityWarning(
            f"{text}, {width / stats.mean_target:.1f} times the mean, too wide to plan with."
        )


def _describe_binary(stats: BinaryDiagnostics, positive_label: str) -> Iterator[str]:
    """Yield a headline with the recall, then sentences on the precision and the prevalence."""
    if not stats.prevalence:
        yield "The outcome never occurred in the test"
    elif not _is_near_constant(stats):
        yield f"Detects {format_frequency(stats.recall)} {positive_label}"
    elif _has_lift(stats):
        recall = format_frequency(stats.top_risk_recall)
        yield f"Detects {recall} {positive_label} among the riskiest {TOP_RISK_FRACTION:.0%}"
    else:
        yield f"Nearly always predicts {'yes' if stats.predicted_positive_rate > 0.5 else 'no'}"
    if stats.predicted_positive_rate:
        yield f"When it predicts yes, it is correct {format_frequency(stats.precision)} times."
    yield f"The outcome occurred {format_percent(stats.prevalence)} of the time."


def _is_near_constant(stats: BinaryDiagnostics) -> bool:
    """Return whether one class is predicted for at most 10% of rows, and for under half its prevalence."""
    rate, prevalence = stats.predicted_positive_rate, stats.prevalence
    if rate > 0.5:
        rate, prevalence = 1 - rate, 1 - prevalence
    return rate <= 1 - _NEAR_CONSTANT_RATE and rate < prevalence / 2


def _has_lift(stats: BinaryDiagnostics) -> bool:
    """Return whether the highest-risk rows contain at least twice the positives of a random sample."""
    return stats.top_risk_recall >= 2 * TOP_RISK_FRACTION


def _check_binary(stats: BinaryDiagnostics) -> Iterator[QualityWarning]:
    """Yield warnings for near-constant predictions, for recall or precision below 0.5, and for bias."""
    if _is_near_constant(stats):
        rate = stats.predicted_positive_rate
        text = f"It predicts {'yes' if rate > 0.5 else 'no'} {format_percent(max(rate, 1 - rate))}"
        if _has_lift(stats):
            yield QualityWarning(f"{text} of the time, so use its risks instead of its yes or no.")
        else:
            yield QualityWarning(f"{text} of the time, so it barely distinguishes cases.", is_critical=True)
    elif stats.recall < 0.5:
        yield QualityWarning("It misses most of the cases that have the outcome.")
    elif stats.precision < 0.5:
        yield QualityWarning("Most of its yes predictions are false positives.")
    if (error := abs(stats.mean_risk - stats.prevalence)) > MAX_CALIBRATION_ERROR[0]:
        text = f"Its risks are too {'high' if stats.mean_risk > stats.prevalence else 'low'}"
        rates = f"{format_percent(stats.mean_risk)} on average, against {format_percent(stats.prevalence)}"
        yield QualityWarning(f"{text}: {rates} observed.", error > MAX_CALIBRATION_ERROR[1])


def _check_multiclass(stats: ClassificationDiagnostics) -> Iterator[QualityWarning]:
    """Yield warnings for near-constant predictions, for accuracy below 0.5, and for overconfidence."""
    rate = stats.modal_prediction_rate
    if rate >= _NEAR_CONSTANT_RATE and 1 - rate < (1 - stats.modal_prediction_prevalence) / 2:
        text = f"It predicts “{stats.modal_prediction}” {format_percent(rate)} of the time"
        yield QualityWarning(f"{text}, so it barely distinguishes cases.", is_critical=True)
    elif stats.accuracy < 0.5:
        yield QualityWarning("Its top prediction is incorrect more than half of the time.")
    if (error := stats.mean_confidence - stats.accuracy) > MAX_CALIBRATION_ERROR[0]:
        confidence, accuracy = format_percent(stats.mean_confidence), format_percent(stats.accuracy)
        text = f"It is overconfident: its mean probability is {confidence}, but {accuracy} were correct."
        yield QualityWarning(text, error > MAX_CALIBRATION_ERROR[1])
