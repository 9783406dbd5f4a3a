"""Describe, as text for the report, the direction in which each feature changes a model's predictions."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from harness.problems.problem import Problem
from harness.problems.tasks.cases import get_next_row
from zoo.data.events import Array
from zoo.inference.explain import compute_contributions
from zoo.inference.heads.base import Prefixes
from zoo.inference.heads.classification import ClassificationHead
from zoo.inference.predictor import Predictor
from zoo.model import Kind

_MAX_SAMPLE_ROWS, _MIN_ROWS_PER_CATEGORY = 300, 5
# The absolute Spearman correlation between a feature and its contribution that counts as a trend.
_MIN_CORRELATION = 0.3


def describe_feature_effects(
    predictor: Predictor, problem: Problem, features: Collection[str]
) -> dict[str, str]:
    """Describe the effect of each of `features`, from its contributions on a sample of prefixes.

    Returns:
        A phrase such as "longer when it is high" by feature name; `""` if no effect can be estimated.
    """
    head = predictor.metadata.head
    if not features or not (head.has_direction or isinstance(head, ClassificationHead)):
        return {}
    prefixes = _sample_prefixes(problem, head.kind is Kind.TIME)
    names, contributions, format_values, get_values = compute_contributions(predictor.model, prefixes, head)
    increase_text, decrease_text = ("longer", "shorter") if head.target.unit else ("higher", "lower")
    predicted_classes = None
    if isinstance(head, ClassificationHead):
        # Each contribution refers to the predicted class of its row.
        classes, class_indices = head.target.classes, predictor.predict_output(prefixes).argmax(axis=1)
        if len(classes) == 2:
            contributions = contributions * np.where(class_indices == 1, 1, -1)[:, np.newaxis]
            increase_text, decrease_text = (f"more often “{name}”" for name in reversed(classes))
        else:
            predicted_classes = np.array(classes)[class_indices]

    descriptions = {}
    for index, name in enumerate(names):
        if name not in features:
            continue
        effects, labels = pd.Series(contributions[:, index]), pd.Series(format_values(index), dtype="str")
        values = pd.Series(get_values(index), dtype=float)
        is_numeric = values.nunique() > 2
        if predicted_classes is not None:
            groups = _split_at_median(values) if is_numeric else "“" + labels + "”"
            descriptions[name] = _describe_class_effect(groups, effects, predicted_classes)
        elif is_numeric:
            descriptions[name] = _describe_trend(values, effects, increase_text, decrease_text)
        else:
            descriptions[name] = _describe_categories(labels, effects, increase_text, decrease_text)
    return descriptions


def _sample_prefixes(problem: Problem, with_idle_time: bool) -> Prefixes:
    """Sample labelled prefixes. `with_idle_time` observes each at a uniform time before its next event."""
    events, rng = problem.events, np.random.default_rng(0)
    rows = np.flatnonzero(problem.label.defined)
    prefixes = Prefixes.from_rows(events, rows)
    if with_idle_time:
        time_to_next_event = (events.time[get_next_row(events)] - events.time)[rows]
        prefixes = Prefixes(events, rows, (time_to_next_event * rng.random(len(rows))).astype(np.int64))
    return prefixes.isolate_prefixes(rng.permutation(len(rows))[:_MAX_SAMPLE_ROWS])


def _describe_trend(values: pd.Series, effects: pd.Series, increase_text: str, decrease_text: str) -> str:
    """Describe the sign of the Spearman correlation between a numeric feature and its contributions."""
    is_present = values.notna()
    if effects[is_present].nunique() < 2:
        return ""
    correlation = values[is_present].corr(effects[is_present], method="spearman")
    if abs(correlation) < _MIN_CORRELATION:
        return "no consistent direction"
    return f"{increase_text if correlation > 0 else decrease_text} when it is high"


def _describe_categories(
    labels: pd.Series, effects: pd.Series, increase_text: str, decrease_text: str
) -> str:
    """Name the categories with the highest and the lowest mean contribution."""
    groups = effects.groupby(labels)
    means = groups.mean()[groups.size() >= _MIN_ROWS_PER_CATEGORY]
    if means.nunique() < 2:
        return ""
    return f"{increase_text} with “{means.idxmax()}”, {decrease_text} with “{means.idxmin()}”"


def _split_at_median(values: pd.Series) -> pd.Series:
    return (values > values.median()).map({True: "a high value", False: "a low value"}).where(values.notna())


def _describe_class_effect(groups: pd.Series, effects: pd.Series, predicted_classes: Array) -> str:
    """Name the pair of feature value and predicted class with the largest positive total contribution."""
    totals = effects.groupby([groups, predicted_classes]).sum()
    if totals.empty or totals.max() <= 0:
        return ""
    value, class_name = totals.idxmax()
    return f"{value} points to “{class_name}”"
