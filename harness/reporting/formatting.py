"""Formats tasks, durations, fractions and dates as display text."""

from collections import Counter
from collections.abc import Iterable

import pandas as pd

from harness.common.durations import format_duration, format_rounded
from harness.common.naming import split_settings
from harness.leaderboard.cross_dataset import CrossDatasetComparison
from harness.leaderboard.ranking import Ranking
from harness.problems.tasks.outcome_rules import describe_rule
from harness.problems.tasks.task import TASKS
from harness.scoring.comparison import TIE_MARGIN, ComparisonOutcome
from harness.scoring.dataset_summary import PeriodComparison, WaitingTime
from harness.scoring.metrics import strip_unit
from harness.scoring.results import NaiveRule, UnrankedReason
from zoo.data.events import DAY, UNITS

#: Title templates, keyed by task name or by `name:parameters`. The fields are the parameters' values.
_TASK_QUESTIONS = {
    "next-activity": "What happens next in a case?",
    "remaining-time": "When will a case end?",
    "remaining-time:until": "When will a case reach “{}”?",
    "next-time": "When will a case have its next event?",
    "workload": "How many cases will arrive, close and be open each week?",
    "suffix": "Which activities remain in a case?",
    "outcome": "Will a case have the outcome?",
    "outcome:occurs": "Will “{}” happen?",
    "outcome:ends": "Will a case end with “{}”?",
    "outcome:outlasts": "Will a case take longer than {}?",
    "outcome:column,value": "Will {} be “{}”?",
    "resource-next-activity": "What will a resource do next?",
    "resource-next-time": "When will a resource next be active?",
}
#: The values of the output column `trivial_rule`. Each completes the sentence "The model beats ...".
NAIVE_RULE_LABELS = {
    NaiveRule.MAJORITY_CLASS: "always giving the commonest answer",
    NaiveRule.MEDIAN: "always answering the median",
    NaiveRule.KAPLAN_MEIER: "a table by the time waited",
    NaiveRule.ZERO: "always answering zero",
    NaiveRule.PERSISTENCE: "answering the same as now",
    NaiveRule.ACTIVITY_LOOKUP: "a lookup by the current activity",
    NaiveRule.RECENT_COUNTS: "repeating the recent weeks",
    NaiveRule.BASELINE: "the baseline",
}
UNRANKED_LABELS = {
    UnrankedReason.LOOKAHEAD: "its settings enable look-ahead features",
    UnrankedReason.CONSTANT_TARGET: "the target is constant",
    UnrankedReason.REFIT_POLICY: "it has the other refit policy",
}
PUBLISHED_TEST_NOTE = (
    "Against a published score, a win or a loss is a difference whose 95% interval excludes zero. It is "
    "Student's interval of the paired folds where fold values are published, and otherwise that of our own "
    "score (over folds or, with one fold, over blocks of test cases). It is widened by the published "
    f"rounding, and extends at least {TIE_MARGIN} (for errors, {TIE_MARGIN:.2%}) to each side."
)
FOLD_TEST_NOTE = (
    "The one-sided p is that of the Wilcoxon signed-rank test on paired folds, for the alternative that our "
    "score is better than the published one. With five folds it is below 0.05 only if all five are won "
    "(0.0312), and a large p does not show a loss. It is not corrected for multiple comparisons."
)


def format_outcome_counts(outcomes: Iterable[ComparisonOutcome]) -> str:
    """Return a text such as "4 wins, 1 tie and 0 losses"."""
    counts = Counter(outcomes)
    plurals: dict[ComparisonOutcome, str] = {"win": "wins", "tie": "ties", "loss": "losses"}
    parts = [f"{counts[name]} {name if counts[name] == 1 else plural}" for name, plural in plurals.items()]
    if counts["untested"]:
        parts.append(f"{counts['untested']} untested")
    return f"{', '.join(parts[:-1])} and {parts[-1]}"


def format_skill_reference(comparison: CrossDatasetComparison) -> str:
    """Return the name of the reference whose error defines a skill of zero."""
    if not any(comparison.has_naive_rules):
        return NAIVE_RULE_LABELS[NaiveRule.BASELINE]
    caveat = "" if all(comparison.has_naive_rules) else " (for older results, the baseline)"
    return f"the best naive rule{caveat}"


def format_ranking_name(ranking: Ranking) -> str:
    """Format the dataset, task and protocol of `ranking`, for the labels and files of tables and figures."""
    return f"{ranking.title} {ranking.benchmark_key.task} {ranking.benchmark_key.protocol}"


def format_task_question(task: str, unit: str = "") -> str:
    """Phrase `task` as a question. `unit` is appended to an `outlasts` value that is a plain number."""
    name, settings = split_settings(task)
    keys = sorted(settings)
    if template := _TASK_QUESTIONS.get(f"{name}:{','.join(keys)}".rstrip(":")):
        values = [settings[key].replace("|", "” or “") for key in keys]
        if keys == ["outlasts"] and values[0].replace(".", "").isdigit():
            values = [f"{values[0]} {unit}".strip()]
        return template.format(*values)
    if name == "outcome":
        return f"Predicting {describe_rule(settings)}"
    return f"Predicting {TASKS[name].summary} ({task})" if name in TASKS else f"Predicting {task}"


def get_positive_class_label(task: str) -> str:
    """Return the plural noun for the cases in the positive class of the outcome task `task`."""
    return "late cases" if "outlasts" in split_settings(task)[1] else "cases with the outcome"


def get_metric_unit(metric: str) -> str:
    """Return the unit suffix of the metric name, such as `days` for `mae_days`, or an empty string."""
    return metric.removeprefix(strip_unit(metric)).lstrip("_")


def format_quantity(value: float, unit: str = "", subsecond_text: str = "no time") -> str:
    """Format a number or, with `unit`, a duration as `format_duration` does."""
    return format_duration(value * UNITS[unit], subsecond_text) if unit else format_rounded(value)


def format_days(value: float) -> str:
    """Format a duration of `value` days as `format_duration` does."""
    return format_duration(round(value * DAY))


def format_successor(waiting_time: WaitingTime) -> str:
    """Name the most frequent next activity with its fraction. Only a majority is called `mostly`."""
    fraction, name = waiting_time.successor_fraction, waiting_time.modal_successor
    label = "mostly until" if fraction and fraction > 0.5 else "most frequent next step:"
    return f"{label} {name}" + (f" ({format_percent(fraction)})" if fraction else "")


def format_period_change(comparison: PeriodComparison) -> str:
    """State whether new cases close faster or more slowly than in the previous period, at the 5% level."""
    previous, current = (
        comparison.previous.closed_in_time_fraction,
        comparison.current.closed_in_time_fraction,
    )
    change = "New cases close faster" if current > previous else "New cases close more slowly"
    return (
        f"{change if comparison.p_value < 0.05 else 'No clear change in speed'}: {format_percent(current)} "
        f"closed within {format_days(comparison.threshold_days)}, against {format_percent(previous)} before."
    )


def format_percent(fraction: float) -> str:
    """Format `fraction` as a whole percentage. Only exactly 0 and 1 become 0% and 100%."""
    if 0 < fraction < 0.005:
        return "under 1%"
    return "over 99%" if 0.995 <= fraction < 1 else f"{fraction:.0%}"


def format_frequency(fraction: float) -> str:
    """Format `fraction` as `7 of 10` or, if it is within 0.1 of 0 or 1, as `97 of 100`."""
    if 0.1 <= fraction <= 0.9 or fraction in (0, 1):
        return f"{round(10 * fraction)} of 10"
    return f"{min(max(round(100 * fraction), 1), 99)} of 100"


def format_date(time: str | pd.Timestamp, with_time: bool = False) -> str:
    """Format `time` as `3 Feb 2024` or, if `with_time`, as `3 Feb 2024, 14:30`."""
    timestamp = pd.Timestamp(time)
    return f"{timestamp.day} {timestamp:%b %Y}" + (f", {timestamp:%H:%M}" if with_time else "")
