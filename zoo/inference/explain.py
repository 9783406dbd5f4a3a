"""Attributes predictions to interpretable features, and formats the attributions as reasons."""

from dataclasses import replace

import numpy as np
import pandas as pd

from zoo.data.events import SECOND, Array
from zoo.features.interpretable import UNKNOWN_LABEL, InterpretableFeature
from zoo.inference.counterfactuals import build_counterfactuals
from zoo.inference.heads.base import OutputHead, Prefixes
from zoo.inference.heads.duration import DurationHead
from zoo.inference.typical_values import (
    ACTIVITY_KEYS,
    AGE_KEY,
    ATTRIBUTE_PREFIX,
    GAP_KEY,
    IDLE_TIME_KEY,
    compute_feature_values,
    fit_typical_values,
    get_typical_values,
)
from zoo.model import Contributions, Kind, Model, find_input_attributes

MAX_REASONS, _MAX_FEATURES = 3, 10
# A feature is listed as a reason only if its effect exceeds this fraction of the row's largest effect.
_MIN_RELATIVE_EFFECT = 0.2
# The smallest material effect: relative to a duration or a number, and absolute for a probability.
_MIN_NUMBER_EFFECT, _MIN_PROBABILITY_EFFECT = 0.1, 0.02
# From this deadline risk on, only the reasons for a later end are listed.
_LATE_RISK = 0.5


def compute_contributions(model: Model, prefixes: Prefixes, head: OutputHead) -> Contributions:
    """Compute each feature's effect on each prediction, of shape (n_sequences, n_features).

    `prefixes` must be the last row of each sequence. The effects are the model's native attributions if it
    has any. Otherwise each is the difference in `head.get_explained_value` from the same case with a value
    that is typical of its current activity. `_combine_differences` reduces several such differences to one.
    """
    return _compute_contributions(model, prefixes, head)[0]


def _compute_contributions(model: Model, prefixes: Prefixes, head: OutputHead) -> tuple[Contributions, Array]:
    """Return the contributions, and for each sequence the smallest effect that is material."""
    is_survival = head.kind is Kind.TIME
    if not is_survival and (native := model.contributions(prefixes.events, prefixes.rows, head.target)):
        return native, np.full(len(prefixes.rows), 1e-6)
    if (input_names := find_input_attributes(model)) is not None:
        attributes = {
            name: column for name, column in prefixes.events.attributes.items() if name in input_names
        }
        prefixes = replace(prefixes, events=replace(prefixes.events, attributes=attributes))
    output, values = head.predict_output(model, prefixes), compute_feature_values(prefixes)
    explained_values = head.get_explained_value(output, output)
    # A model of formats 1 to 3 stores no typical values, so its cases are compared with each other.
    typical_values = head.typical_values or fit_typical_values(prefixes)
    excluded_keys = () if is_survival else (AGE_KEY, IDLE_TIME_KEY)
    keys = [key for key in values if key in typical_values and key not in excluded_keys]
    effects = np.zeros((len(prefixes.rows), len(keys)))
    for index, key in enumerate(keys):
        references = get_typical_values(typical_values[key], values[ACTIVITY_KEYS[0]], values[key].dtype)
        is_different, source_columns = _find_distinct_references(key, values, references)
        differences = np.zeros(references.shape)
        if len(sequences := is_different.nonzero()[0]):
            counterfactuals = build_counterfactuals(prefixes, sequences, key, references[is_different])
            new_values = head.get_explained_value(
                head.predict_output(model, counterfactuals), output[sequences]
            )
            differences[is_different] = explained_values[sequences] - new_values
        effects[:, index] = _combine_differences(np.take_along_axis(differences, source_columns, axis=1))

    if isinstance(head, DurationHead):
        # Once the target event has occurred, the prediction does not depend on the model.
        effects[head.has_event_occurred(prefixes)] = 0
    values[AGE_KEY] = prefixes.age / SECOND
    contributions = Contributions(
        [key.removeprefix(ATTRIBUTE_PREFIX) for key in keys],
        effects,
        lambda index: _format_values(prefixes, keys[index], values[keys[index]]),
        lambda index: values[keys[index]] if values[keys[index]].dtype.kind == "f" else None,
    )
    if head.has_direction:
        return contributions, _MIN_NUMBER_EFFECT * np.abs(explained_values)
    return contributions, np.full(len(effects), _MIN_PROBABILITY_EFFECT)


def _combine_differences(differences: Array) -> Array:
    """Reduce each row of `differences` to its mean if no two signs conflict, and else to its median.

    Slow cases stay open longer, so they are often the majority of open cases. The median alone would give
    their value no effect, because it equals most of the references.
    """
    has_conflict = (differences > 0).any(axis=1) & (differences < 0).any(axis=1)
    return np.where(has_conflict, np.median(differences, axis=1), differences.mean(axis=1))


def _find_distinct_references(key: str, values: dict[str, Array], references: Array) -> tuple[Array, Array]:
    """Find the `references` that need a prediction: those that differ from the case and from earlier ones.

    Returns:
        That mask, and for each reference the column of its first occurrence. Both have its shape.
    """
    candidates = np.column_stack([references, values[key]])
    codes = pd.factorize(candidates.ravel())[0].reshape(candidates.shape)
    source_columns = (codes[:, :-1, np.newaxis] == codes[:, np.newaxis, :-1]).argmax(axis=2)
    is_different = (codes[:, :-1] != codes[:, -1:]) & (source_columns == np.arange(references.shape[1]))
    if not key.startswith(ATTRIBUTE_PREFIX):
        # An event cannot be added or removed, and a history of no duration cannot be stretched.
        exists = values[key] > 0 if key == AGE_KEY else pd.notna(values[key])
        is_different &= exists[:, np.newaxis] & (codes[:, :-1] >= 0)
    return is_different, source_columns


def _format_values(prefixes: Prefixes, key: str, values: Array) -> Array:
    if values.dtype.kind != "f":
        return np.where(pd.isna(values), UNKNOWN_LABEL, values)
    if key in (GAP_KEY, AGE_KEY, IDLE_TIME_KEY):
        return InterpretableFeature("gap").format_values(values)
    if prefixes.events.attributes[key.removeprefix(ATTRIBUTE_PREFIX)].dtype.kind == "M":  # type: ignore[union-attr]
        return InterpretableFeature("date").format_values(values - prefixes.idle_time / SECOND)
    return InterpretableFeature("number").format_values(values)


def format_reasons(model: Model, prefixes: Prefixes, head: OutputHead, risks: Array | None = None) -> Array:
    """Format each sequence's `MAX_REASONS` largest material contributions as `feature: value; ...`.

    For classes, only positive contributions are listed. For numbers and times, contributions are ranked by
    absolute value, and followed by their direction. Where one of the deadline `risks` is at least 0.5, only
    what delays the case is listed.
    """
    (names, effects, format_values, _), min_effects = _compute_contributions(model, prefixes, head)
    scores = np.abs(effects) if head.has_direction else effects
    if risks is not None:
        scores = np.where((risks >= _LATE_RISK)[:, np.newaxis], effects, scores)
    top_columns = np.argsort(-scores, axis=1, kind="stable")[:, :MAX_REASONS]
    thresholds = np.maximum(_MIN_RELATIVE_EFFECT * scores.max(axis=1), min_effects)
    formatted_values = {column: format_values(column) for column in np.unique(top_columns).tolist()}
    positive_label, negative_label = ("later", "sooner") if head.target.unit else ("raises it", "lowers it")

    def format_reason(row: int, column: int) -> str:
        text = f"{names[column]}: {formatted_values[column][row]}"
        direction = positive_label if effects[row, column] > 0 else negative_label
        return f"{text} ({direction})" if head.has_direction else text

    texts = [
        "; ".join(format_reason(row, column) for column in columns if scores[row, column] > thresholds[row])
        for row, columns in enumerate(top_columns)
    ]
    return np.array(texts, dtype=object)


def compute_feature_importance(model: Model, prefixes: Prefixes, head: OutputHead) -> dict[str, float]:
    """Return the top `_MAX_FEATURES` features, each with its fraction of the total absolute contribution."""
    names, effects, *_ = compute_contributions(model, prefixes, head)
    totals = np.abs(effects).sum(axis=0)
    top_columns = [column for column in np.argsort(-totals)[:_MAX_FEATURES] if totals[column] > 0]
    return {names[column]: float(totals[column] / totals.sum()) for column in top_columns}
