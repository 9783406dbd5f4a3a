"""Applies an SLA to a model's input, and computes the risk of a breach from the model's output."""

from dataclasses import replace

import numpy as np

from zoo.data.events import UNITS, Array
from zoo.errors import UserError
from zoo.inference.deadlines.columns import CaseColumns
from zoo.inference.deadlines.pauses import compute_risk_with_pauses
from zoo.inference.deadlines.rules import DeadlineOptions, Vocabulary, compute_deadlines
from zoo.inference.deadlines.statuses import match_pause_statuses
from zoo.inference.deadlines.timeline import Deadlines
from zoo.inference.heads.base import Prefixes
from zoo.inference.heads.duration import DurationHead
from zoo.inference.open_cases import OpenCases
from zoo.inference.predictor import ModelMetadata


def compute_case_deadlines(
    metadata: ModelMetadata,
    cases: OpenCases,
    prefixes: Prefixes,
    options: DeadlineOptions,
    is_request: bool = False,
) -> Deadlines | None:
    """Apply `options` to `prefixes`, a subset of `cases`. Return `None` if no deadline applies."""
    if not (options.deadline and metadata.supports_deadline):
        return None
    summary, events, profiles = metadata.training_summary, prefixes.events, metadata.column_profiles
    values = {name: profile.values for name, profile in profiles.items() if profile.values is not None}
    vocabulary = Vocabulary([*summary.activities, *cases.case_events.activity.names], values, is_request)
    # The clock of a completed case stopped at its last event.
    is_completed = np.False_ if prefixes.is_completed is None else prefixes.is_completed
    as_of = np.where(is_completed, events.time[prefixes.rows], prefixes.as_of)
    columns = CaseColumns(events, cases.source_table, cases.schema)
    deadlines = compute_deadlines(options, columns, summary.unit, as_of, vocabulary)
    if deadlines.timeline is None:
        return deadlines
    for status in options.pause_statuses:
        if not match_pause_statuses(summary.activities, [status]).any():
            note = f"The training log lacks the status {status!r}, so risk does not anticipate such pauses."
            deadlines = replace(deadlines, notes=[*deadlines.notes, note])
    # Without the start, a due time is only an upper bound, which is informative once it has passed.
    is_unknown = cases.get_coverage(events).lacks_start & ~deadlines.is_breached
    return replace(deadlines, due_times=np.where(is_unknown, np.datetime64("NaT", "us"), deadlines.due_times))


def compute_deadline_risk(
    metadata: ModelMetadata, prefixes: Prefixes, output: Array, deadlines: Deadlines
) -> Array:
    """Compute each prefix's probability of a breach, allowing for future pauses. NaN means no deadline."""
    head, history = metadata.head, metadata.status_history
    assert isinstance(head, DurationHead)
    risk = head.compute_deadline_risk(prefixes, output, deadlines.due_times)
    if not deadlines.pause_statuses:
        return risk
    if history is None:
        raise UserError(
            "--pause-status needs the training cases' statuses, which a model of ppm-zoo 0.3.0 or earlier "
            "does not store. Fit the model again."
        )
    curves, unit = head.build_curves(output, prefixes), UNITS[head.target.unit]
    is_decided = head.has_event_occurred(prefixes) | np.isnan(risk)
    return np.where(is_decided, risk, compute_risk_with_pauses(history, deadlines, curves, unit))
