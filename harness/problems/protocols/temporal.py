"""The `temporal` protocol: train on the events before a cutoff, and test on those after it."""

from dataclasses import replace
from typing import ClassVar

import numpy as np

from harness.common.durations import format_duration
from harness.logs.log import Log
from harness.problems.protocols.protocol import ChronologicalProtocol, Cutoff, Fraction, Split
from harness.problems.protocols.sampling import get_case_end_times, sample_sequence_rows
from harness.problems.protocols.window import EvaluationWindow, compute_truncation_weight
from harness.problems.tasks.task import CENSORED_TIMESTAMP, Label, Task, UnsuitableError
from zoo.data.events import UNITS, Array, Categories, Events
from zoo.data.timezones import format_local_time
from zoo.stats.censoring import MIN_COVERED_FRACTION, compute_censoring_weights


class Temporal(ChronologicalProtocol):
    """chronological split: trains on the events before a cutoff, and tests on those after it"""

    version: ClassVar[int] = 3
    empty_partition_hint: ClassVar[str] = "; the log is too short for its cases, so use --protocol cv5"
    has_task_specific_validation: ClassVar[bool] = True
    #: The fraction of the cases that start in the test period.
    test_share: Fraction = 0.2
    valid_share: Fraction = 0.2

    @property
    def has_horizon(self) -> bool:
        # An explicit cutoff tests up to the end of the log, where open cases have no label yet.
        return self.cutoff is None

    def build_splits(self, log: Log, events: Events, task: Task, label: Label) -> list[Split]:
        if self.cutoff:
            return [_split_at_cutoff(log, events, task, label, self.cutoff)]
        window = EvaluationWindow.from_log(log, task, self.test_share)
        visible, is_label_observed = (
            events.time < window.start,
            label.defined & (label.known_at < window.start),
        )
        test = label.defined & ~visible & (events.time <= window.end)
        if not window.horizon:
            # Without a cap, a censored duration has no value.
            test &= label.known_at < CENSORED_TIMESTAMP
        # The latest completed cases are biased towards short durations, so case-level labels are sampled.
        select_rows = sample_sequence_rows if task.known_at_end else _select_latest_rows
        valid = select_rows(events, is_label_observed, self.valid_share)
        weights, horizon = np.ones(len(events)), window.horizon if task.duration else 0
        split = Split(
            visible, is_label_observed & ~valid, valid, test, weights, is_chronological=True, horizon=horizon
        )
        if window.horizon and test.any():
            split = _apply_horizon(split, log, events, task, label, window)
        return [_apply_ipcw(split, log, events, task, window) if task.known_at_end else split]


def _select_latest_rows(events: Events, row_mask: Array, fraction: float) -> Array:
    """Restrict `row_mask` to its latest `fraction` of rows by timestamp."""
    rows = np.flatnonzero(row_mask)
    sorted_rows = rows[np.argsort(events.time[rows], kind="stable")]
    is_selected = np.zeros(len(events), dtype=bool)
    is_selected[sorted_rows[int((1 - fraction) * len(rows)) :]] = True
    return is_selected


def _apply_horizon(
    split: Split, log: Log, events: Events, task: Task, label: Label, window: EvaluationWindow
) -> Split:
    """Add the horizon's notes and statistics, and correct the test weights for right truncation."""
    unit, is_truncated = task.unit or log.unit, not log.case_status.is_open.any()
    horizon, duration, stats = window.horizon / UNITS[unit], format_duration(window.horizon), {}
    notes = [f"Events of the log's last {duration} are not tested, as short cases would dominate."]
    if split.horizon and not isinstance(label.values, Categories):
        is_capped = split.test & (label.values >= window.horizon)
        if task.known_at_end and is_truncated:
            weight = compute_truncation_weight(log, events, split.test, is_capped)
            split = replace(split, weights=np.where(is_capped, weight, 1.0))
        fraction = float(np.average(is_capped[split.test], weights=split.weights[split.test]))
        stats = {f"horizon_{unit}": horizon, "beyond_horizon": fraction}
        notes.append(f"Durations are capped at that horizon, which {fraction:.0%} of them reach.")
    if window.is_horizon_truncated and is_truncated:
        notes.append("Many cases exceed that horizon, so long cases may be under-represented in the test.")
    return replace(split, stats=stats, notes=tuple(notes))


def _apply_ipcw(split: Split, log: Log, events: Events, task: Task, window: EvaluationWindow) -> Split:
    """Apply inverse-probability-of-censoring weights, for labels that are known only at a case's end."""
    starts, ends = events.time[events.first_rows], get_case_end_times(log, events)
    ipcw = compute_censoring_weights(starts, ends, window.start).cap_total_weight()
    notes = [
        f"{ipcw.censored_fraction:.0%} of the cases started before the test period were still open at its "
        "start. Completed cases are reweighted to correct for this censoring."
    ]
    if ipcw.covered_fraction < MIN_COVERED_FRACTION:
        notes.append(
            f"This log is too short for its cases: about {1 - ipcw.covered_fraction:.0%} of them exceed "
            "the longest duration observable in training, so predicted times are biased low."
        )
    weights = np.where(split.visible, ipcw.weights[events.sequence], split.weights)
    # A duration capped at the horizon is known even for an open case. Other labels are censored.
    if log.case_status.is_open.any() and not task.is_time_to_event:
        in_window = ~split.visible & (events.time <= window.end)
        weights[in_window], weighting_messages = _compute_test_weights(log, events, task, in_window)
        notes += weighting_messages
    stats = {"unfinished_share": ipcw.censored_fraction, "accounted_share": ipcw.covered_fraction}
    return replace(split, weights=weights, stats=split.stats | stats, notes=(*split.notes, *notes))


def _compute_test_weights(log: Log, events: Events, task: Task, row_mask: Array) -> tuple[Array, list[str]]:
    """Compute censoring weights for the test rows `row_mask`, and a note if they cover too few events."""
    if not (task.known_at_end and log.case_status.is_open.any()):
        return np.ones(row_mask.sum()), []
    ends = get_case_end_times(log, events)[events.sequence[row_mask]]
    ipcw = compute_censoring_weights(events.time[row_mask], ends, log.case_status.export_time + 1)
    note = f"About {1 - ipcw.covered_fraction:.0%} of test events are unscored: their cases outlast the log."
    return ipcw.weights, [note] if ipcw.covered_fraction < MIN_COVERED_FRACTION else []


def _split_at_cutoff(log: Log, events: Events, task: Task, label: Label, cutoff: Cutoff) -> Split:
    """Test on every labelled event after `cutoff.time`. The training and validation masks are empty."""
    is_later, weights = events.time > cutoff.time, np.ones(len(events))
    if not (test := is_later & label.defined).any():
        timestamp = format_local_time(cutoff.time, events.timezone)
        raise UnsuitableError(f"the log has no later event with a {task.name} label after {timestamp}")
    weights[is_later], notes = _compute_test_weights(log, events, task, is_later)
    no_rows = np.zeros_like(test)
    return Split(~is_later, no_rows, no_rows, test, weights, notes=tuple(notes), horizon=cutoff.horizon)
