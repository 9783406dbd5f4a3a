"""Validate a table of external predictions, and join it with a problem's ground truth."""

import numpy as np
import pandas as pd

from harness.exchange.row_keys import match_keys
from harness.exchange.workload import align_external_forecasts
from harness.problems.problem import Problem
from harness.scoring.metrics import get_metric
from harness.scoring.predictions import CLASS_PREFIX, build_prediction_table, list_class_columns
from zoo.data.events import UNITS, Array, Categories
from zoo.data.parsing.cells import to_categories, to_numbers
from zoo.errors import UserError, format_list
from zoo.inference.heads.base import Columns, GroundTruth, Prefixes, RestrictedDurations, parse_numeric_column
from zoo.inference.heads.binary import BINARY_CLASSES
from zoo.inference.heads.classification import ClassificationHead, MulticlassHead, require_categories
from zoo.model import Kind, Target

# Rounded probabilities may sum to 1 plus or minus this value.
_PROBABILITY_SUM_TOLERANCE = 0.01
# These are always recomputed from the problem, never copied from the external table.
_RECOMPUTED_COLUMNS = ["sequence", "position", "time", "as_of", "fold", "block", "weight"]


def align_external_predictions(
    table: pd.DataFrame, problem: Problem, file_name: str, keep_metric_inputs: bool = False
) -> pd.DataFrame:
    """Convert `table` to the harness's prediction table, with the problem's row order, labels and weights.

    Args:
        file_name: The name of the table in error messages.
        keep_metric_inputs: For a table exported by ppm-zoo: also keep the per-row metric inputs, such as
            `squared_error`, that cannot be recomputed without the model.
    """
    if problem.task.is_workload:
        return align_external_forecasts(table, problem, file_name)
    fold_tables, fold_indices = [], _match_test_rows(table, problem, file_name)
    for split, indices in zip(problem.splits, fold_indices, strict=True):
        prefixes, y_true = split.get_test_samples(problem.events, problem.y_true, problem.unit)
        fold_table = table.iloc[indices]
        if keep_metric_inputs:
            columns = _import_exported_table(problem, prefixes, y_true, fold_table)
        elif list_class_columns(table):
            columns = _import_probabilities(problem, prefixes, y_true, fold_table)
        else:
            columns = problem.head_type.import_predictions(problem.events, y_true, fold_table)
        if (required_column := get_metric(problem.task.metric).needs) not in columns:
            requirement = _describe_required_columns(problem, required_column)
            raise UserError(f"The metric {problem.task.metric} needs {requirement}.")
        fold_tables.append(build_prediction_table(prefixes, columns))
    return problem.concat_folds(fold_tables)


def _describe_required_columns(problem: Problem, required_column: str) -> str:
    if not issubclass(problem.head_type, ClassificationHead):
        return f"the column {required_column}, which cannot be read from a file. Choose another --metric"
    class_columns = f"a column {CLASS_PREFIX}NAME for each class"
    if required_column == "probability":
        return f"the column probability, that of the predicted class, or {class_columns}"
    return class_columns


def _import_exported_table(
    problem: Problem, prefixes: Prefixes, y_true: GroundTruth, table: pd.DataFrame
) -> Columns:
    """Recompute the metric inputs that derive from the predictions, and copy the other numeric columns."""
    numeric_table = table.select_dtypes(["number", "bool"]).drop(columns=_RECOMPUTED_COLUMNS, errors="ignore")
    columns: Columns = {name: numeric_table[name].to_numpy() for name in numeric_table}
    if problem.label.deadline is None:
        return columns | problem.head_type.import_predictions(problem.events, y_true, table)
    # A deadline task predicts a class, but its ground truth is a duration.
    assert isinstance(y_true, RestrictedDurations)
    time_to_deadline = (problem.label.deadline[prefixes.rows] - prefixes.as_of) / UNITS[problem.unit]
    is_late = Categories.of((y_true.values > time_to_deadline).astype(int), list(BINARY_CLASSES))
    return columns | MulticlassHead.import_predictions(problem.events, is_late, table)


def _import_probabilities(
    problem: Problem, prefixes: Prefixes, y_true: GroundTruth, table: pd.DataFrame
) -> Columns:
    """Compute metric inputs from the `probability:NAME` columns.

    A class without a column has probability 0. Without a `prediction` column, the argmax is the prediction.
    """
    if not issubclass(problem.head_type, ClassificationHead):
        raise UserError(f"Task {problem.task.name} has no classes. Remove the columns {CLASS_PREFIX}NAME.")
    classes = sorted(name.removeprefix(CLASS_PREFIX) for name in list_class_columns(table))
    valid_classes = require_categories(y_true).names.tolist()
    if unknown_classes := [name for name in classes if name not in valid_classes]:
        raise UserError(
            f"The column {CLASS_PREFIX}{unknown_classes[0]} refers to an unknown class. "
            f"The classes are: {format_list(valid_classes)}."
        )
    probabilities = np.column_stack([parse_numeric_column(table[CLASS_PREFIX + name]) for name in classes])
    row_sums = probabilities.sum(axis=1, keepdims=True)
    if probabilities.min() < 0 or np.abs(row_sums - 1).max() > _PROBABILITY_SUM_TOLERANCE:
        raise UserError(
            f"The columns {CLASS_PREFIX}NAME must be non-negative and sum to 1 in each row, but the minimum "
            f"is {probabilities.min():g} and the sums range from {row_sums.min():g} to {row_sums.max():g}."
        )
    probabilities = probabilities / row_sums
    head = MulticlassHead(target=Target(problem.task.name, Kind.CLASS, tuple(classes)))
    columns = head.build_metric_inputs(prefixes, y_true, probabilities)
    for name, column in zip(classes, probabilities.T, strict=True):
        columns[CLASS_PREFIX + name] = column.astype(np.float32)
    if "prediction" not in table:
        return columns
    codes = to_categories(table["prediction"]).codes_among(classes)
    table = table.assign(probability=np.where(codes >= 0, probabilities[np.arange(len(codes)), codes], 0))
    return columns | problem.head_type.import_predictions(problem.events, y_true, table)


def _match_test_rows(table: pd.DataFrame, problem: Problem, file_name: str) -> list[Array]:
    """Return, per fold, the index in `table` of each test row.

    Raise `UserError` for a missing column, or for missing, extra or duplicate rows.
    """
    # An open case can be tested at several cutoffs, so `fold` is then part of the key.
    keys = ["sequence", "position", *(["fold"] if problem.protocol.evaluates_open_cases else [])]
    required_columns = keys if list_class_columns(table) else [*keys, "prediction"]
    if missing_columns := format_list([name for name in required_columns if name not in table]):
        raise UserError(
            f"{file_name} lacks the column {missing_columns}. It needs {format_list(keys)} and prediction."
        )
    events = problem.events
    folds, rows = np.nonzero([split.test for split in problem.splits])
    actual_keys = pd.MultiIndex.from_arrays(
        [to_categories(table["sequence"]).text(), *(to_numbers(table[name]) for name in keys[1:])]
    )
    key_columns = [events.ids[events.sequence[rows]], events.position[rows] + 1.0, folds * 1.0]
    expected_keys = pd.MultiIndex.from_arrays(key_columns[: len(keys)])
    indices = match_keys(actual_keys, expected_keys, file_name)
    return [indices[folds == fold] for fold in range(len(problem.splits))]
