"""Predict the test rows of a split with a fitted model, and check that the predictions are causal."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from harness.fitting.training_data import TaskFoldData, compute_max_rows
from harness.scoring.predictions import add_class_columns, build_prediction_table
from zoo.data.events import Array, Events
from zoo.inference.heads.base import ContractError, OutputHead, Prefixes
from zoo.model import Model

_MAX_TRUNCATED_SEQUENCES = 64


def check_causality(model: Model, prefixes: Prefixes, output: Array, head: OutputHead) -> None:
    """Truncate sequences after a sample of `prefixes`, and raise `ContractError` if `output` changes.

    An object-centric log is also truncated at the median time of `prefixes`, for the objects of all types.
    """
    sampled_rows = np.random.default_rng(0).permutation(prefixes.rows)[:_MAX_TRUNCATED_SEQUENCES]
    check_truncation_invariance(model, prefixes, output, head, prefixes.events.cut_after(sampled_rows))
    if (events := prefixes.events).all_objects:
        is_earlier = events.time <= np.quantile(events.time[prefixes.rows], 0.5, method="lower")
        check_truncation_invariance(model, prefixes, output, head, is_earlier)


def check_truncation_invariance(
    model: Model, prefixes: Prefixes, output: Array, head: OutputHead, keep_mask: Array
) -> None:
    """Raise `ContractError` if removing the events outside `keep_mask` changes a remaining prediction.

    Args:
        output: The model's output for `prefixes` on the complete events.
        keep_mask: Boolean array of shape (n_events,).
    """
    events, prefix_mask = prefixes.events, keep_mask[prefixes.rows]
    truncated_output = head.predict_validated_output(model, prefixes.filter_events(keep_mask))
    is_changed = head.find_changed_rows(output[prefix_mask], truncated_output)
    if is_changed.any():
        row = prefixes.rows[prefix_mask][is_changed.argmax()]
        raise ContractError(
            f"the model is not causal: its {head.target.name} prediction after event "
            f"{events.position[row] + 1} of {events.ids[events.sequence[row]]!r} changes when later events "
            "are removed"
        )


def predict_test_rows(
    model: Model,
    events: Events,
    task_data: TaskFoldData,
    head: OutputHead,
    required_column: str | None = None,
    verify_causality: bool = True,
) -> pd.DataFrame:
    """Predict the test rows of `task_data.split`, in batches of sequences that bound the memory use.

    Args:
        required_column: The only metric input to compute, or `None` for all of them.
        verify_causality: Raise `ContractError` if a prediction depends on later events. If false, the
            events after the split's `as_of` are removed instead.

    Returns:
        One row per test prefix, with a `weight` column unless all weights are 1. Without
        `required_column`, a classifier's table also has every class's probability.
    """
    if task_data.workload_fold:
        return task_data.workload_fold.forecast_with_cases(model, head)
    test_mask, tables = task_data.split.test, []
    preceding_test_counts = (np.cumsum(test_mask) - test_mask)[events.first_rows]
    batch_by_row = (preceding_test_counts // compute_max_rows(head))[events.sequence]
    for batch in np.unique(batch_by_row[test_mask]):
        batch_mask = events.sequences_with(test_mask & (batch_by_row == batch))
        # Memoised, so that tasks and models share the features computed on these events.
        batch_events = events.remember("tested", batch_mask.tobytes(), partial(events.take, batch_mask))
        split = replace(task_data.split, test=test_mask[batch_mask])
        y_true = task_data.ground_truth[batch_mask]
        prefixes, y_true_test = split.get_test_samples(batch_events, y_true, task_data.unit)
        if split.as_of is not None and not verify_causality:
            prefixes = prefixes.filter_events(split.visible[batch_mask])
        output = head.predict_validated_output(model, prefixes)
        if verify_causality and not model.sees_future:
            if split.as_of is None:
                check_causality(model, prefixes, output, head)
            else:
                check_truncation_invariance(model, prefixes, output, head, split.visible[batch_mask])
        metric_inputs = head.build_metric_inputs(prefixes, y_true_test, output, required_column)
        table = build_prediction_table(prefixes, metric_inputs)
        if required_column is None and "truth_probability" in metric_inputs:
            table = add_class_columns(table, head.build_probability_table(prefixes, output))
        tables.append(table)
    table = pd.concat(tables, ignore_index=True).astype({"sequence": "category"})
    weights = task_data.split.weights[test_mask]
    return table.assign(weight=weights) if (weights != 1).any() else table
