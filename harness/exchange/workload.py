"""The splits and the external predictions of the task `workload`."""

import numpy as np
import pandas as pd

from harness.exchange.row_keys import match_keys
from harness.problems.problem import Problem
from harness.problems.workload import FORECAST_COLUMNS
from harness.scoring.metrics import get_metric
from harness.scoring.workload_metrics import QUANTILE_LEVELS
from zoo.data.parsing.cells import to_categories, to_numbers
from zoo.errors import UserError, format_list
from zoo.inference.heads.base import parse_numeric_column
from zoo.models.counts.base import SERIES_NAMES

_KEY_COLUMNS = ["sequence", "position"]


def build_count_table(problem: Problem) -> pd.DataFrame:
    """Build every origin's weekly counts: its history as `part` `train`, and its future as `part` `test`.

    `position` counts the weeks after the origin, so the last week of the history has position 0.
    """
    tables = []
    for index, fold in enumerate(problem.workload.values()):
        columns = [*_KEY_COLUMNS, "as_of", "series"]
        test_rows, past_count = fold.test_rows[columns], fold.history.shape[1]
        history = test_rows[test_rows["position"] == 1].iloc[np.arange(len(SERIES_NAMES)).repeat(past_count)]
        positions = np.tile(np.arange(1 - past_count, 1), len(SERIES_NAMES))
        tables += [
            history.assign(position=positions, fold=index, part="train", label=fold.history.ravel()),
            test_rows.assign(fold=index, part="test", label=fold.test_rows["truth"]),
        ]
    return pd.concat(tables, ignore_index=True)


def align_external_forecasts(table: pd.DataFrame, problem: Problem, file_name: str) -> pd.DataFrame:
    """Convert `table` to the harness's prediction table. The quantiles are optional unless they are ranked.

    Raise `UserError` for a missing column, an invalid number, or missing, extra or duplicate rows.
    """
    has_quantiles = get_metric(problem.task.metric).needs != "truth" or bool(QUANTILE_LEVELS.keys() & table)
    value_columns = FORECAST_COLUMNS if has_quantiles else ["prediction"]
    if missing_columns := [name for name in [*_KEY_COLUMNS, *value_columns] if name not in table]:
        raise UserError(
            f"{file_name} lacks the column {format_list(missing_columns)}. It needs sequence, position, "
            f"prediction and, except with --metric error_ratio, {format_list(QUANTILE_LEVELS)}."
        )
    test_rows = pd.concat([fold.test_rows for fold in problem.workload.values()])
    actual_keys = pd.MultiIndex.from_arrays(
        [to_categories(table["sequence"]).text(), to_numbers(table["position"])]
    )
    expected_keys = pd.MultiIndex.from_arrays([test_rows["sequence"], test_rows["position"] * 1.0])
    indices = match_keys(actual_keys, expected_keys, file_name).reshape(len(problem.workload), -1)
    values = {name: parse_numeric_column(table[name]) for name in value_columns}
    return problem.concat_folds(
        fold.build_prediction_table({name: column[rows] for name, column in values.items()})
        for fold, rows in zip(problem.workload.values(), indices, strict=True)
    )
