"""Detects target leakage: attributes whose values would not be available at prediction time.

Exported logs often contain backfilled columns. Training on one inflates test scores, whereas dropping a
valid predictor costs little, so a suspicious column is excluded and the reason is reported.
"""

import re

import numpy as np

from harness.logs.leakage import calendar_evidence, value_evidence
from harness.logs.leakage.association import MIN_CASES, MatchedPairPredictor, is_case_constant, to_floats
from harness.logs.leakage.case_outcomes import CaseOutcomes
from zoo.data.events import Array, Categories, Column, Events
from zoo.data.parsing.column_names import fold_text
from zoo.data.schema import Schema
from zoo.data.viewpoints.collaboration import SEND_ELEMENT
from zoo.features.text import has_long_texts

_MAX_SAMPLED_ROWS = 200_000
_CASE_NOUN = (
    r"(?:case|ticket|incident|issue|order|claim|request|application|process|workflow|current|overall)"
)
OUTCOME_NAME_PATTERN = re.compile(
    r"\b(?:clos(?:e|ed|er|ing|ure)|(?:re)?sol(?:ve|ved|ver|ving|ution)|outcome|verdict|disposition|won|lost"
    r"|final|finished|completed|completion|ended|cancell?(?:ed|ation)|rejected|rejection|reopen(?:s|ed|ings)?"
    r"|breach(?:ed)?|satisfaction|csat|abschluss\w*|erledigt\w*|geschlossen|ergebnis"
    r"|(?:sla|deadline) (?:met|missed|violated)|(?:made|met|missed) sla|root cause"
    r"|(?:cycle|throughput|turnaround) time|actual (?:end|duration|finish)"
    r"|(?:last|latest) (?:phase|step|stage|activity|status|state|update|updated|modified)"
    rf"|{_CASE_NOUN} (?:status|state|phase|stage|result|duration|end))\b"
    r"|^(?:case )?(?:status|result)$"
)
# A planned or estimated outcome is known in advance, so it does not leak.
PLANNED_NAME_PATTERN = re.compile(
    r"\b(?:plan\w*|due|expected|estimated?|target|forecast|promised|scheduled|requested|desired|goal|limit"
    r"|previous|prior|past|soll|geplant\w*)\b"
)


def detect_leaky_columns(events: Events, schema: Schema, is_open: Array) -> dict[str, str]:
    """Map each attribute that leaks the future, identifies a row or encodes the date to the reason.

    Args:
        events: The log, grouped by case.
        schema: The column roles. Structural columns, such as the activity, are never reported.
        is_open: Mask of the open cases, shape (n_cases,).
    """
    # Only a value that is constant from a case's first event can have been backfilled.
    attributes = events.attributes
    constants = {name: column for name, column in attributes.items() if is_case_constant(events, column)}
    # Tests run from the weakest to the strongest, so the strongest reason is reported.
    outcome_names = [name for name, column in constants.items() if _has_outcome_name(name, column)]
    reasons = dict.fromkeys(outcome_names, "probable leakage: constant per case, and named like an outcome")
    for name in find_outcome_proxies(events, is_open):
        reasons[name] = "leakage: it separates open from completed cases"
    reasons |= value_evidence.detect_backfilled_columns(events, constants, is_open)
    reasons |= _test_completed_cases(events.take(~is_open[events.sequence]), set(constants))

    # Role columns, such as participant and receiver, describe the event itself and are exempt.
    # An optional one that never changes within a case is an attribute, regardless of its name.
    structural = {column for role, column in schema.roles.items() if role != "resource"}
    for name, column in constants.items():
        is_missing = np.isnan(to_floats(column))
        if name not in schema.required_columns and (is_missing == is_missing[events.first]).all():
            structural.discard(name)
    reasons = {name: reason for name, reason in reasons.items() if name not in {*structural, schema.activity}}
    if {"element", "receiver"} <= set(events.roles):
        is_send = events.roles["element"].strip_whitespace().equals(SEND_ELEMENT)
        is_missing = events.roles["receiver"].strip_whitespace().codes[is_send] < 0
        if is_missing.any() and not is_missing.all():
            reasons[schema.roles["receiver"]] = "leakage: missing on some sends, so probably set on receipt"
    return reasons


def find_outcome_proxies(events: Events, outcome: Array) -> list[str]:
    """List the attributes whose first value in a case, or its missingness, predicts `outcome` (n_cases,)."""
    if not np.ptp(outcome.astype(int)):
        return []
    baseline, proxies = MatchedPairPredictor.from_strata(events.activity.codes[events.first_rows]), []
    for name, column in events.attributes.items():
        values = to_floats(column[events.first_rows])
        if any(baseline.condition_on(key).is_predictive_of(outcome) for key in (np.isnan(values), values)):
            proxies.append(name)
    return proxies


def split_words(name: str) -> str:
    """Convert a name in camel case or with any separators to lower-case words without accents or digits."""
    return " ".join(re.findall(r"[^\W\d_]+", fold_text(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))))


def _has_outcome_name(name: str, column: Column) -> bool:
    """Return whether `name` denotes a case outcome, and `column` has at least two distinct values."""
    text = split_words(name)
    is_match = bool(OUTCOME_NAME_PATTERN.search(text)) and not PLANNED_NAME_PATTERN.search(text)
    return is_match and len(np.unique(to_floats(column))) > 1


def _test_completed_cases(events: Events, constant_names: set[str]) -> dict[str, str]:
    """Run `_test_column` on each attribute of the completed cases `events`, subsampled if it is large."""
    if len(events) > _MAX_SAMPLED_ROWS:
        is_sampled = np.random.default_rng(0).random(len(events.ids)) < _MAX_SAMPLED_ROWS / len(events)
        events = events.take(is_sampled[events.sequence])
    if len(events.ids) < MIN_CASES:
        return {}
    cases, columns = CaseOutcomes(events, constant_names), events.attributes
    reasons = {name: _test_column(cases, column, name in constant_names) for name, column in columns.items()}
    return {name: reason for name, reason in reasons.items() if reason}


def _test_column(cases: CaseOutcomes, column: Column, is_constant: bool) -> str | None:
    """Run the tests for the type of `column`, and return the first reason to exclude it, if any."""
    events, values = cases.events, to_floats(column)
    initial_values = values[events.first_rows]
    # Short phrases are tested as categories, since they can be labels, such as that of the next step.
    if isinstance(column, Categories) and has_long_texts(column, np.arange(len(events))):
        return value_evidence.detect_outcome_dependence(cases, initial_values) if is_constant else None
    if isinstance(column, Categories):
        reason = calendar_evidence.detect_identifier(initial_values if is_constant else values)
        reason = reason or calendar_evidence.detect_calendar_period(events, values)
    elif column.dtype.kind == "M":
        reason = value_evidence.detect_future_date(cases, values, is_constant)
        return reason or calendar_evidence.detect_constant_date(cases, initial_values)
    else:
        reason = calendar_evidence.detect_serial_number(cases, values, is_constant)
        if is_constant:
            reason = reason or value_evidence.detect_outcome_correlation(cases, initial_values)
    if is_constant:
        reason = reason or value_evidence.detect_outcome_dependence(cases, initial_values)
        return reason or value_evidence.detect_final_value_dependence(cases, initial_values)
    return reason or value_evidence.detect_lookahead(cases, values, not isinstance(column, Categories))
