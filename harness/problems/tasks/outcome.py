"""The binary `outcome` task, defined by a rule from the task's parameters or the dataset card."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from harness.logs.leakage import find_outcome_proxies
from harness.logs.log import Log
from harness.problems.tasks.cases import get_last_row, has_next, label_remaining_time
from harness.problems.tasks.outcome_rules import PARAMETER_NAMES, RULE_SYNTAX, OutcomeRule, describe_rule
from harness.problems.tasks.task import Label, Task, UnsuitableError, register_task
from zoo.data.events import Array, Categories, Events
from zoo.data.parsing.cells import to_categories
from zoo.data.parsing.column_names import resolve_column_name
from zoo.data.parsing.numbers import parse_numbers
from zoo.data.scans import compute_cumsum, compute_run_length
from zoo.errors import UserError, make_unknown_name_error
from zoo.features.attributes import forward_fill_codes
from zoo.inference.durations import parse_duration
from zoo.inference.heads.binary import BINARY_CLASSES, find_deciding_events


def _label_deadline(events: Events, log: Log, outlasts: str) -> Label:
    """whether the case will exceed its deadline"""
    deadline = events.time[events.first] + int(parse_duration(outlasts, log.unit, "outlasts"))
    rule = {"outlasts": outlasts}
    description = describe_rule(rule, log.unit)
    return replace(label_remaining_time(events), parameters=rule, deadline=deadline, description=description)


def _to_deadline_task(task: Task) -> Task | None:
    """Convert an `outlasts` rule to a survival task on the remaining time. Return `None` for other rules."""
    deadline_task = replace(task, function=_label_deadline, answer="deadline", metric="brier", duration=True)
    return deadline_task if set(task.settings) == {"outlasts"} else None


_register_outcome_task = partial(register_task, answer="outcome", metric="auc", known_at_end=True)


@_register_outcome_task(
    "outcome", reads_log=True, for_open_cases=_to_deadline_task, parameters=PARAMETER_NAMES
)
def label_outcome(events: Events, log: Log, **parameters: str) -> Label:
    """whether the case meets a rule: occurs=, ends=, outlasts=, or column= with value="""
    parameters = parameters or (log.card.outcome if log.card else {})
    if not parameters:
        raise UnsuitableError(f"the task needs a rule: {RULE_SYNTAX}")
    rule, hidden = OutcomeRule.from_parameters(parameters, events), []
    if not (has_label := rule.apply_filters(events)).any():
        raise UnsuitableError("no case passes the task's filters")
    if "column" in parameters:
        column = resolve_column_name(parameters["column"], list(log.table.columns))
        if column in log.schema.required_columns:
            raise UserError(f"column={column!r} is a required column, not an outcome. Use occurs= or ends=.")
        is_deciding, is_positive, has_value = _match_final_value(
            events, log.table[column], parameters["value"].split("|")
        )
        has_label &= has_value
        hidden = [column, *find_outcome_proxies(events, is_positive[events.first_rows])]
    else:
        is_deciding, implies_yes = find_deciding_events(events, rule.parameters, log.unit)
        is_positive = (
            rule.match_ending(events, "ends") if "ends" in parameters else events.sequences_with(implies_yes)
        )

    undecided = has_label & (compute_cumsum(events, is_deciding) == 0)
    return Label(
        Categories.of(is_positive.astype(np.int64), list(BINARY_CLASSES)),
        undecided & has_next(events),
        events.time[get_last_row(events)],
        rule.parameters,
        tuple(dict.fromkeys(hidden)),
        description=describe_rule(parameters, log.unit),
        undecided=undecided,
    )


def _match_final_value(
    events: Events, cells: pd.Series, positive_values: list[str]
) -> tuple[Array, Array, Array]:
    """Evaluate a `column=,value=` rule on each case's last non-missing value of `cells`.

    Returns:
        Three row masks: the event that sets the final value, the positive cases, and the cases with a value.
        A value that is final from the first event was backfilled, so that case has no deciding event.
    """
    column, last_rows = to_categories(cells, strip_whitespace=True)[events.source_row], get_last_row(events)
    # Values match as text or as numbers, so that `true` finds `True` and `1`.
    numbers, positive_names = parse_numbers(column.names.tolist(), "."), []
    for value, number in zip(positive_values, parse_numbers(positive_values, "."), strict=True):
        if not (matches := column.names[(column.names == value) | (numbers == number)].tolist()):
            raise make_unknown_name_error(f"value of {cells.name!r} called", value, column.names)
        positive_names += matches
    codes = forward_fill_codes(events, column)
    final_run_starts = last_rows - compute_run_length(events, codes)[last_rows] + 1
    is_deciding = (np.arange(len(events)) == final_run_starts) & (events.position > 0)
    final_values = Categories(codes[last_rows], column.names)
    return is_deciding, final_values.equals(*positive_names), final_values.codes >= 0
