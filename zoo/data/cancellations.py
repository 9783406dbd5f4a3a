"""Detection of the process instances that a workflow engine has cancelled."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from zoo.data.events import Events
from zoo.data.parsing.cells import is_blank, to_categories
from zoo.data.parsing.column_names import normalize_column_name

# The lifecycle transitions of XES that end a case, even if it has an activity in progress.
_ABORT_TRANSITIONS = {"pi_abort", "abort_case"}
# The states of a process instance or flow node in Camunda 7 and 8.
_CANCELLED_STATES = {"externally_terminated", "internally_terminated", "terminated", "canceled", "cancelled"}
_ENGINE_STATES = {*_CANCELLED_STATES, "active", "completed", "suspended"}
# The values that denote a cancellation, by normalised column name.
_VALUES_BY_COLUMN = {"actinststate": {"2"}} | {name: {"true", "1", "t"} for name in ("canceled", "cancelled")}
# In Flowable, Activiti and Camunda, every value of this column except `completed` is a cancellation.
_DELETE_REASON_COLUMN = "deletereason"


def find_cancellation_columns(table: pd.DataFrame, columns: Sequence[str], has_steps: bool) -> list[str]:
    """Return the `columns` in which an engine records cancellations.

    Generic names, such as `state`, count only if `has_steps`: the table has start and end times.
    """

    def is_match(column: str) -> bool:
        name = normalize_column_name(column)
        if has_steps and name in ("state", "processinstancestate"):
            return set(map(str.casefold, to_categories(table[column], True).names)) <= _ENGINE_STATES
        return name in ("actinststate", _DELETE_REASON_COLUMN) or (has_steps and name in _VALUES_BY_COLUMN)

    return list(filter(is_match, columns))


def find_cancelled_cases(
    table: pd.DataFrame,
    columns: Sequence[str],
    events: Events,
    pending_case_ids: Sequence[str],
    cutoff: int | None = None,
) -> list[str]:
    """Return the ids of the cases whose latest event is a cancellation in `columns`, at or before `cutoff`.

    An engine also cancels single activities, as with a boundary event. A case that has a later event, or is
    in `pending_case_ids`, has therefore continued.
    """
    is_cancelled = np.zeros(len(events.ids), dtype=bool)
    for column in (name for name in columns if name in table):
        values, name = to_categories(table[column], True)[events.source_row], normalize_column_name(column)
        is_latest = events.time == events.time[events.last_rows][events.sequence]
        is_pending = pd.Index(events.ids).isin(pending_case_ids)[events.sequence]
        cancellations = values.equals(*(text for text in values.names if _is_cancellation(name, text)))
        aborts = values.equals(*(text for text in values.names if text.casefold() in _ABORT_TRANSITIONS))
        is_cancelled[events.sequence[is_latest & (aborts | (cancellations & ~is_pending))]] = True
    if cutoff is not None:
        is_cancelled &= events.time[events.last_rows] <= cutoff
    return events.ids[is_cancelled].tolist()


def _is_cancellation(column_name: str, value: str) -> bool:
    if column_name == _DELETE_REASON_COLUMN:
        return not is_blank(value) and value.casefold() != "completed"
    states = _CANCELLED_STATES if column_name.endswith("state") else set()
    return value.casefold() in _VALUES_BY_COLUMN.get(column_name, states)
