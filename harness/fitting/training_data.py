"""Build the argument of `Model.fit`: the visible events, their labels, and the validation loss."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from harness.problems.problem import Problem
from harness.problems.protocols.protocol import Split
from harness.problems.workload import WorkloadFold
from harness.scoring.metrics import get_metric
from zoo.data.events import Array, Categories, Events
from zoo.inference.heads.base import GroundTruth, LabelledRows, LabelValues, OutputHead, Prefixes
from zoo.inference.typical_values import fit_typical_values
from zoo.model import Examples, Kind, Labels, Training, Waits
from zoo.models.baseline import compute_best_constant

# The maximum size of one output array, so that memory does not grow with rows times classes.
_MAX_OUTPUT_VALUES = 4_000_000


def compute_max_rows(head: OutputHead) -> int:
    """Compute the number of rows per prediction batch that keeps the output within `_MAX_OUTPUT_VALUES`."""
    return _MAX_OUTPUT_VALUES // math.prod(head.row_shape)


@dataclass(frozen=True, eq=False)
class ValidationScorer:
    """One task's validation set, and the metric that scores a model's output for it."""

    head: OutputHead
    metric: str
    prefixes: Prefixes
    ground_truth: GroundTruth
    samples: Examples
    #: Whether `metric` only substitutes for the task's metric in the loss, so that there is no score.
    is_proxy: bool = False

    def compute_score(self, output: Array) -> float:
        """Compute the task's weighted metric of `output`, which has one row per entry of `prefixes`."""
        return math.nan if self.is_proxy else self._compute_metric(output)

    def _compute_metric(self, output: Array) -> float:
        metric = get_metric(self.metric)
        inputs = self.head.build_metric_inputs(self.prefixes, self.ground_truth, output, metric.needs)
        columns = {
            name: column.codes if isinstance(column, Categories) else column
            for name, column in inputs.items()
        }
        events, rows = self.prefixes.events, self.prefixes.rows
        keys = {"sequence": events.sequence[rows], "position": events.position[rows] + 1}
        return metric.compute_score(columns | keys | {"weight": self.samples.weights})

    def compute_loss(self, output: Array) -> float:
        """Compute the metric as an error (lower is better), plus the head's tie-breaking term."""
        error = get_metric(self.metric).to_error(self._compute_metric(output))
        return error + self.head.compute_tie_break_loss(output, self.samples)


@dataclass(frozen=True, eq=False)
class TaskFoldData:
    """One task's labels and split in a job. It has no events, so that a worker receives those only once."""

    task: str
    head_type: type[OutputHead]
    metric: str
    unit: str
    log_unit: str
    parameters: Mapping[str, str]
    ground_truth: LabelValues
    split: Split
    known_at_end: bool
    is_time_to_event: bool
    is_workload: bool
    #: For a test fold of the task `workload`, the log at its origin and the counts that followed.
    workload_fold: WorkloadFold | None

    @classmethod
    def from_problem(cls, problem: Problem, split: Split) -> Self:
        """Extract the fields of `problem` that a fit on `split` needs."""
        return cls(
            problem.task.name,
            problem.head_type,
            problem.benchmark_key.metric,
            problem.unit,
            problem.log.unit,
            problem.label.parameters,
            problem.y_true,
            split,
            problem.task.known_at_end,
            bool(problem.task.awaits),
            problem.task.is_workload,
            problem.workload.get(split.as_of or 0) if split.test.any() else None,
        )

    @property
    def use_recency_weights(self) -> bool:
        """Whether training may weight recent rows more.

        It is false for labels known only at the end of a case: the recent completed cases are the short ones.
        """
        return self.split.is_chronological and not self.known_at_end

    def build_labels(
        self, visible_events: Events, excluded_mask: Array, class_weighting: str = "auto"
    ) -> tuple[Labels, ValidationScorer]:
        """Build the task's training and validation samples, and its scorer.

        `Labels.loss` is normalised so that the best constant prediction has loss 1.

        Args:
            visible_events: The events selected by `split.visible`.
            excluded_mask: Shape (n_events,), over all events: the rows that must not be trained on.
            class_weighting: `balanced`, `none`, or `auto` for the class weights that the metric implies.
        """
        visible_mask = self.split.visible
        rows = LabelledRows(
            self.task,
            visible_events,
            self.ground_truth[visible_mask],
            (self.split.train & ~excluded_mask)[visible_mask],
            self.split.valid[visible_mask],
            self.split.weights[visible_mask],
            self.unit,
            self.log_unit,
            self.parameters,
            get_metric(self.metric).balanced,
            self.known_at_end,
            self.is_time_to_event,
            self.split.as_of,
            self.split.coverage and self.split.coverage[visible_mask],
        )
        head, samples = self.head_type.from_labelled_rows(rows)
        if head.kind is Kind.CLASS and class_weighting != "auto":
            weights = _compute_balanced_weights(samples[rows.train_mask], len(head.target.classes))
            target = replace(head.target, class_weights=weights if class_weighting == "balanced" else ())
            head = head.model_copy(update={"target": target})
        train = samples[rows.train_mask].apply_class_weights(head.target)
        valid, unused_valid = samples[rows.valid_mask], None
        if head.kind is Kind.CLASS and len(valid.rows) > compute_max_rows(head):
            # With many classes, validate on a random subsample.
            is_sampled = np.random.default_rng(0).permutation(len(valid.rows)) < compute_max_rows(head)
            valid, unused_valid = valid[is_sampled], valid[~is_sampled]
        eval_samples, prefixes, y_true = head.build_evaluation_set(rows, valid)
        # Validation cases give no workload forecast, so its model is tuned as for `remaining-time`.
        metric = "mae" if self.is_workload else self.metric
        head = head.model_copy(update={"typical_values": fit_typical_values(prefixes)})
        scorer = ValidationScorer(head, metric, prefixes, y_true, eval_samples, is_proxy=self.is_workload)

        constant = compute_best_constant(head.target, train)
        constant_loss = scorer.compute_loss(np.repeat(constant[np.newaxis], len(eval_samples.rows), axis=0))

        def compute_loss(output: Array) -> float:
            return scorer.compute_loss(output) / (constant_loss or 1.0)

        landmarks = eval_samples if isinstance(eval_samples, Waits) else None
        labels = Labels(
            head.target, train, valid, compute_loss, head, self.use_recency_weights, landmarks, unused_valid
        )
        return labels, scorer


def _compute_balanced_weights(train: Examples, class_count: int) -> tuple[float, ...]:
    """Compute the weight `n_samples / (class_count * count)` of each class, as scikit-learn does."""
    counts = np.bincount(train.values[train.values >= 0], minlength=class_count)
    return tuple((counts.sum() / (class_count * counts.clip(min=1))).tolist())


def build_training_data(
    events: Events,
    task_data: Sequence[TaskFoldData],
    scored_lengths_only: bool = False,
    max_examples: int = 0,
    class_weighting: str = "auto",
) -> tuple[Training, list[ValidationScorer]]:
    """Build the training data of tasks that share a fit, and one validation scorer per task.

    No task trains on the validation rows of any task.

    Args:
        scored_lengths_only: Train only on the prefix lengths that the protocol scores.
        max_examples: If above 0, the maximum number of training rows, and of validation rows, of each task.
        class_weighting: As for `TaskFoldData.build_labels`.
    """
    split = task_data[0].split
    visible_events = events.remember("visible", split.visible.tobytes(), lambda: events.take(split.visible))
    excluded_mask = np.logical_or.reduce([data.split.valid for data in task_data])
    if scored_lengths_only and split.prefix_lengths:
        excluded_mask = excluded_mask | ~np.isin(events.position + 1, split.prefix_lengths)
    if max_examples:
        task_data = [_sample_partitions(data, excluded_mask, max_examples) for data in task_data]
    pairs = [data.build_labels(visible_events, excluded_mask, class_weighting) for data in task_data]
    labels, scorers = zip(*pairs, strict=True)
    return Training(visible_events, labels), list(scorers)


def _sample_partitions(data: TaskFoldData, excluded_mask: Array, max_rows: int) -> TaskFoldData:
    """Restrict the training and the validation rows of `data` to uniform samples of `max_rows` each.

    The samples do not depend on the model or on the run's seed.
    """
    order = np.random.default_rng(0).permutation(len(excluded_mask))

    def sample_rows(row_mask: Array) -> Array:
        is_sampled = np.zeros_like(row_mask)
        is_sampled[order[row_mask[order]][:max_rows]] = True
        return is_sampled

    train, valid = sample_rows(data.split.train & ~excluded_mask), sample_rows(data.split.valid)
    return replace(data, split=replace(data.split, train=train, valid=valid))


def build_first_fold_data(*problems: Problem) -> tuple[Training, list[ValidationScorer]]:
    """Build the training data and validation scorers for fold 0 of `problems` that can share a fit."""
    task_data = [TaskFoldData.from_problem(problem, problem.splits[0]) for problem in problems]
    return build_training_data(problems[0].events, task_data)
