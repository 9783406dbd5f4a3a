"""Normalises the arguments that several API functions have in common."""

from io import IOBase
from typing import TYPE_CHECKING, Any

import pandas as pd

from harness.logs.readers.pm4py_objects import is_pm4py_log

if TYPE_CHECKING:
    from harness.problems.tasks.task import Task

SINGLE_NAME_MESSAGE = "--name requires exactly one --log. Specify one log, or omit --name."


def apply_ranking_metric(task: Task, metric: str | None) -> Task:
    """Return `task` ranked by `metric`, or unchanged if `metric` is `None`."""
    return task.with_metric(metric) if metric else task


def to_list(value: Any) -> list[Any]:
    """Return the items of a collection, or `[value]` for one item. A table, file or pm4py log is one item."""
    is_single = hasattr(type(value), "columns") or isinstance(value, IOBase) or is_pm4py_log(value)
    return [value] if is_single or not pd.api.types.is_list_like(value) else list(value)
