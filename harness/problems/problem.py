"""Combines a log, a task and a protocol into labelled, split data."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import sha256
from typing import Any, Self

import numpy as np
import pandas as pd

from harness.common.naming import compute_digest
from harness.logs.catalogue.cards import is_user_dataset
from harness.logs.log import Log
from harness.problems.protocols.protocol import Protocol, Split
from harness.problems.protocols.train_fraction import subsample_training_rows
from harness.problems.tasks.cases import find_completed_prefixes, get_last_row, has_next
from harness.problems.tasks.task import CENSORED_TIMESTAMP, Label, Task, UnsuitableError
from harness.problems.workload import WorkloadFold, build_workload_folds
from harness.scoring.leakage import compute_leakage_metrics
from harness.scoring.metrics import append_unit, get_metric, list_applicable_metrics
from harness.scoring.results import BenchmarkKey
from zoo.data.coverage.truncation import list_non_start_activities
from zoo.data.events import UNITS, Array, Categories, Events
from zoo.data.scans import compute_prefix_ids
from zoo.data.viewpoints.registry import VIEWPOINTS
from zoo.errors import UserError, format_list, make_unknown_name_error
from zoo.inference.heads import HEAD_CLASSES
from zoo.inference.heads.base import OutputHead
from zoo.inference.predictor import TrainingSummary


@dataclass(frozen=True, eq=False)
class Problem:
    """One task on one log under one protocol. `events` is in the task's viewpoint, without hidden columns."""

    log: Log
    events: Events
    task: Task
    protocol: Protocol
    label: Label
    splits: list[Split]

    @classmethod
    def from_task(cls, log: Log, task: Task, protocol: Protocol) -> Self:
        """Compute the labels and splits. Raise `UnsuitableError` if `task` or `protocol` does not apply."""
        if task.answer not in HEAD_CLASSES:
            raise make_unknown_name_error(f"answer type (task {task.name})", task.answer, HEAD_CLASSES)
        if task.viewpoint not in VIEWPOINTS:
            raise make_unknown_name_error(f"viewpoint (task {task.name})", task.viewpoint, VIEWPOINTS)
        if protocol.evaluates_open_cases:
            if task.live is None:
                raise UnsuitableError(f"{protocol.name} requires a time task, such as remaining-time")
            task = task.live
        elif task.is_workload:
            raise UnsuitableError(f"it requires the protocol live, not {protocol.name}")
        group_events = VIEWPOINTS[task.viewpoint].group_events
        try:
            events = log.events.remember("view", task.viewpoint, lambda: group_events(log.events))
        except UserError as error:
            raise UnsuitableError(str(error)) from None
        label = task.compute_label(events, log)
        if label.hidden:
            hidden_roles = {role for role, name in log.schema.roles.items() if name in label.hidden}
            roles = {role: column for role, column in events.roles.items() if role not in hidden_roles}
            visible = {name: column for name, column in events.attributes.items() if name not in label.hidden}
            events = replace(events, attributes=visible, roles=roles)
        is_open = log.case_status.is_open
        if task.viewpoint == "resource":
            # A resource's sequence never completes, so the time to an event after its last one is censored.
            is_open = np.full(len(events.ids), task.is_time_to_event and not task.known_at_end)
        if is_open.any():
            label = _censor_open_sequences(is_open, events, task, label, protocol.has_horizon)
        splits = protocol.build_checked_splits(log, events, task, label)
        if protocol.train_fraction < 1:
            splits = subsample_training_rows(splits, events, task, protocol.train_fraction)
        problem = cls(log, events, task, protocol, label, splits)
        if problem.benchmark_key.metric not in problem.metrics:
            raise UnsuitableError(f"the metric {task.metric} is not one of {format_list(problem.metrics)}")
        return problem

    @classmethod
    def from_task_or_fail(cls, log: Log, task: Task, protocol: Protocol) -> Self:
        """Call `from_task`, raising `UserError` instead of `UnsuitableError`."""
        try:
            return cls.from_task(log, task, protocol)
        except UnsuitableError as error:
            raise UserError(f"{task.name} cannot run on {log.name}: {error}.") from None

    def truncate_to_scored_lengths(self) -> Problem:
        """Return this problem without the events after the label of its longest scored prefix.

        No partition has a row among them, so they cannot affect a model without look-ahead features.
        """
        return self._truncated if self.splits[0].prefix_lengths else self

    @cached_property
    def _truncated(self) -> Problem:
        max_length = max(self.splits[0].prefix_lengths)
        row_mask = self.events.position <= max_length
        events = self.events.remember("truncated", max_length, lambda: self.events.take(row_mask))
        splits = [_select_rows(split, row_mask) for split in self.splits]
        return replace(self, events=events, label=_select_rows(self.label, row_mask), splits=splits)

    @property
    def unit(self) -> str:
        """The time unit of the labels, or an empty string if they are not durations."""
        return (self.task.unit or self.log.unit) if self.task.duration else ""

    @cached_property
    def y_true(self) -> Categories | Array:
        """The label of each row, with durations converted to `unit`."""
        values = self.label.values
        return values if isinstance(values, Categories) else values / UNITS.get(self.unit, 1)

    @property
    def metrics(self) -> list[str]:
        """The names of the metrics that apply to these labels."""
        class_count = len(self.label.values.names) if isinstance(self.label.values, Categories) else 0
        class_count = class_count if self.label.deadline is None else 2
        return list_applicable_metrics(self.task.answer, self.unit, class_count)

    @property
    def is_backtest(self) -> bool:
        """Whether this is a user dataset with chronological splits, which mirror a champion's deployment.

        The task `workload` is always a backtest, because validation cases give no score for a forecast.
        """
        return self.task.is_workload or (is_user_dataset(self.log.card) and self.splits[0].is_chronological)

    @property
    def head_type(self) -> type[OutputHead]:
        """The output head class of the task."""
        return HEAD_CLASSES[self.task.answer]

    @cached_property
    def workload(self) -> dict[int, WorkloadFold]:
        """For the task `workload`, the counts before and after each origin. Otherwise it is empty."""
        splits = [split for split in self.splits if self.task.is_workload and split.test.any()]
        return build_workload_folds(self.log, self.label, splits, self.training_summary) if splits else {}

    def describe_target(self) -> str:
        """Describe the target with the task's parameters, including those derived from the log."""
        parameters = ", ".join(f"{name}={value}" for name, value in self.label.parameters.items())
        return self.label.description or self.task.summary + (f" ({parameters})" if parameters else "")

    def get_test_weights(self, split: Split) -> Array:
        """Return the weight of each row of the test predictions of `split`."""
        fold = self.workload.get(split.as_of or 0)
        return np.ones(len(fold.test_rows)) if fold else split.weights[split.test]

    def concat_folds(self, tables: Iterable[pd.DataFrame]) -> pd.DataFrame:
        """Concatenate one table of test predictions per split, adding the columns `fold` and `weight`."""
        folds = [
            table.assign(fold=fold, weight=self.get_test_weights(split))
            for fold, (table, split) in enumerate(zip(tables, self.splits, strict=True))
        ]
        return pd.concat(folds, ignore_index=True).astype({"sequence": "category"})

    def can_share_fit_with(self, other: Problem) -> bool:
        """Return whether one multi-head fit can serve both: equal columns, protocol and validation rows."""
        protocol, task = self.protocol, self.task
        return (
            (task.viewpoint, self.label.hidden) == (other.task.viewpoint, other.label.hidden)
            and (not protocol.has_task_specific_validation or task.known_at_end == other.task.known_at_end)
            and protocol == other.protocol
            # Each survival task samples its own landmarks.
            and not protocol.evaluates_open_cases
            and np.array_equal(self.splits[0].visible, other.splits[0].visible)
        )

    @property
    def training_summary(self) -> TrainingSummary:
        """The properties of the training log that are saved with a model."""
        case_status, activities = self.log.case_status, self.events.activity.names.tolist()
        return TrainingSummary(
            activities,
            case_status.end_activities,
            list(case_status.specified_end_activities),
            case_status.export_time,
            self.log.unit,
            dict(self.label.parameters),
            self.task.awaits,
            (self.splits[0].horizon or None) if self.protocol.evaluates_open_cases else None,
            non_start_activities=list_non_start_activities(self.log.events, self.log.coverage.lacks_start),
            status_rules=case_status.rules,
        )

    @cached_property
    def benchmark_key(self) -> BenchmarkKey:
        """The key of the ranking to which results on this problem belong."""
        fingerprint, values = self.log.fingerprint, self.label.values
        if self.task.reads_log and isinstance(values, Categories):
            # The log's fingerprint omits the card and hidden columns, on which these labels can depend.
            label_digest = sha256(np.where(self.label.defined, values.codes, -1).tobytes()).hexdigest()
            fingerprint = compute_digest(fingerprint, label_digest)[:16]
        return BenchmarkKey(
            dataset=self.log.name,
            fingerprint=fingerprint,
            task=self.task.name,
            task_version=self.task.version,
            protocol=self.protocol.name,
            protocol_version=self.protocol.version,
            metric=append_unit(self.task.metric, self.unit),
            higher_is_better=get_metric(self.task.metric).higher_is_better,
        )

    @cached_property
    def split_stats(self) -> list[dict[str, float]]:
        """The model-independent statistics of each fold, such as example leakage."""
        fold_stats = [dict(split.stats) for split in self.splits]
        problem = self.truncate_to_scored_lengths()
        events, values = problem.events, problem.label.values
        if isinstance(values, Categories) and self.task.measures_leakage:
            prefix_ids = events.remember("prefixes", None, lambda: compute_prefix_ids(events))
            for stats, split in zip(fold_stats, problem.splits, strict=True):
                stats |= compute_leakage_metrics(
                    prefix_ids, values.codes, split.train | split.valid, split.test
                )
        return fold_stats

    @cached_property
    def is_completed_test_row(self) -> Array:
        """For the test rows of all folds, whether the case is completed, so that `END_LABEL` is certain."""
        is_completed = find_completed_prefixes(self.events, self.label, self.log.case_status.rules)
        return np.concatenate([is_completed[split.test] for split in self.splits])

    @cached_property
    def has_constant_label(self) -> bool:
        """Whether all labelled rows have the same label."""
        values = self.label.values.codes if isinstance(self.label.values, Categories) else self.label.values
        return len(np.unique(values[self.label.defined])) < 2


def _select_rows[Record: (Label, Split)](record: Record, row_mask: Array) -> Record:
    """Restrict each per-row field of `record` to `row_mask`."""
    columns: dict[str, Any] = {
        name: value[row_mask]
        for name, value in vars(record).items()
        if isinstance(value, np.ndarray | Categories)
    }
    return replace(record, **columns)


def _censor_open_sequences(
    is_open: Array, events: Events, task: Task, label: Label, has_horizon: bool
) -> Label:
    """Correct the labels that treat the latest event of a sequence that `is_open` as its end.

    Durations become infinite (right-censored) if the protocol caps them. Other labels become undefined.
    """
    # A collaborative label can scan several events ahead, and reach the last one without finding a message.
    last_times = events.time[get_last_row(events)]
    reaches_end = label.known_at >= last_times if task.viewpoint == "collaboration" else ~has_next(events)
    is_censored = is_open[events.sequence] & (task.known_at_end | reaches_end)
    if label.settled is not None:
        is_censored = is_censored & ~label.settled
    if not (has_horizon and task.is_time_to_event):
        return replace(label, defined=label.defined & ~is_censored)
    assert not isinstance(label.values, Categories)
    values = np.where(is_censored, np.inf, label.values)
    known_at = np.where(is_censored, CENSORED_TIMESTAMP, label.known_at)
    return replace(label, values=values, defined=label.defined | is_censored, known_at=known_at)
