"""The fourteen collaborative tasks of Calegari, Delgado, Peña and Rubio.

A case of n events has n - 1 prefixes, and "later" means a later position in the collaboration case. Times
are in seconds. A message event is a send or a receive, and is identified by its activity.
"""

from functools import partial

import numpy as np

from harness.problems.tasks.cases import get_last_row, has_next, label_next_time
from harness.problems.tasks.task import Label, UnsuitableError, register_task, to_survival_task
from zoo.data.events import Array, Categories, Events
from zoo.data.scans import compute_cumsum, find_latest_row
from zoo.data.viewpoints.collaboration import RECEIVE_ELEMENT, SEND_ELEMENT
from zoo.errors import UserError, make_unknown_name_error

_DIRECTIONS = {"send": (SEND_ELEMENT, "sender"), "receive": (RECEIVE_ELEMENT, "receiver")}
_register_task = partial(register_task, viewpoint="collaboration")
_register_class_task = partial(_register_task, answer="class", metric="f1_macro")
_register_count_task = partial(_register_task, answer="number", metric="mae")
_register_time_task = partial(_register_count_task, duration=True, unit="seconds")


def _is_message(events: Events) -> Array:
    return events.roles["element"].equals(SEND_ELEMENT, RECEIVE_ELEMENT)


def _resolve_parameter(
    events: Events, parameter: str, column: Categories, row_mask: Array, value: str | None
) -> str:
    """Validate `value` against `column[row_mask]`. The default is the mode; file order breaks ties."""
    codes = column.codes[row_mask][np.argsort(events.source_row[row_mask], kind="stable")]
    if not len(codes):
        raise UnsuitableError("the log has no message events")
    if value is None:
        return str(column.names[codes[np.bincount(codes)[codes].argmax()]])
    if value not in (names := column.names[np.unique(codes)].tolist()):
        raise make_unknown_name_error(parameter, value, names)
    return value


def _select_participant(events: Events, participant: str | None) -> tuple[Array, str]:
    """Return the row mask and the name of `participant`, which defaults to the most frequent one."""
    column = events.roles["participant"]
    # A name that occurs only as a sender or receiver is valid, and selects no rows.
    if participant not in column.names:
        participant = _resolve_parameter(events, "participant", column, column.codes >= 0, participant)
    return column.equals(str(participant)), str(participant)


def _select_direction(events: Events, direction: str) -> tuple[Array, Categories]:
    """Return the mask of the message events in `direction`, and the sender or receiver column for it."""
    if direction not in _DIRECTIONS:
        raise UserError(f"The parameter direction must be 'send' or 'receive', not {direction!r}.")
    element, endpoint = _DIRECTIONS[direction]
    return events.roles["element"].equals(element), events.roles[endpoint]


def _find_next_row(events: Events, row_mask: Array) -> tuple[Array, Array]:
    """Return each row's next row in `row_mask` within its sequence (else itself), and whether one exists."""
    rows = np.arange(len(events))
    candidates = np.minimum.accumulate(np.where(row_mask, rows, len(rows))[::-1])[::-1]
    next_rows = np.append(candidates[1:], len(rows))
    exists = next_rows <= get_last_row(events)
    return np.where(exists, next_rows, rows), exists


def _label_next_value(events: Events, values: Categories, row_mask: Array, **parameters: str) -> Label:
    """Label each row with `values` at the next row of its sequence in `row_mask`."""
    next_rows, exists = _find_next_row(events, row_mask)
    latest_rows = find_latest_row(events, row_mask)
    current = Categories(np.where(latest_rows >= 0, values.codes[latest_rows], -1), values.names)
    return Label(values[next_rows], exists, events.time[next_rows], parameters, current=current)


def _label_time_to_next(events: Events, row_mask: Array, **parameters: str) -> Label:
    """Label each row with the microseconds until the next row of its sequence in `row_mask`."""
    next_rows, exists = _find_next_row(events, row_mask)
    return Label(events.time[next_rows] - events.time, exists, events.time[next_rows], parameters)


def _label_at_end(events: Events, values: Categories | Array, **parameters: str) -> Label:
    """Label all but the last row of each sequence with `values`, known when the sequence ends."""
    return Label(values, has_next(events), events.time[get_last_row(events)], parameters)


def _count_later_rows(events: Events, row_mask: Array) -> Array:
    """Count for each row the later rows of its sequence that are in `row_mask`."""
    cumulative = compute_cumsum(events, row_mask)
    return cumulative[get_last_row(events)] - cumulative


def _label_occurrence(events: Events, row_mask: Array, **parameters: str) -> Label:
    """Label each row with whether a later row of its sequence is in `row_mask`."""
    codes = (_count_later_rows(events, row_mask) > 0).astype(int)
    return _label_at_end(events, Categories.of(codes, ["false", "true"]), **parameters)


def _select_all(events: Events) -> Array:
    return np.ones(len(events), dtype=bool)


@_register_class_task("NE-NEPr")
def label_next_event(events: Events) -> Label:
    """the next event's activity"""
    return _label_next_value(events, events.activity, _select_all(events))


@_register_class_task("NE-NPaA")
def label_next_participant(events: Events) -> Label:
    """the next event's participant"""
    return _label_next_value(events, events.roles["participant"], _select_all(events))


@_register_class_task("NE-NEPa")
def label_next_event_and_participant(events: Events) -> Label:
    """the next event's activity and participant"""
    values = events.activity.joined(events.roles["participant"], " | ")
    return _label_next_value(events, values, _select_all(events))


@_register_class_task("NE-NPaM", parameters=("direction",))
def label_next_message_participant(events: Events, direction: str = "send") -> Label:
    """the sender of the next send, or the receiver of the next receive"""
    messages, endpoint = _select_direction(events, direction)
    return _label_next_value(events, endpoint, messages, direction=direction)


@_register_class_task("NE-NMPa", parameters=("participant",))
def label_participant_next_message(events: Events, participant: str | None = None) -> Label:
    """a participant's next message event"""
    row_mask, participant = _select_participant(events, participant)
    return _label_next_value(events, events.activity, row_mask & _is_message(events), participant=participant)


@_register_class_task("NE-NMPr")
def label_next_message(events: Events) -> Label:
    """the next message event of any participant"""
    return _label_next_value(events, events.activity, _is_message(events))


@_register_time_task("NV-PrT", awaits="end", for_open_cases=to_survival_task, known_at_end=True)
def label_remaining_time(events: Events) -> Label:
    """the time to the collaboration's last event"""
    return _label_at_end(events, events.time[get_last_row(events)] - events.time)


@_register_time_task("NV-PaT", awaits="end", known_at_end=True, parameters=("participant",))
def label_participant_remaining_time(events: Events, participant: str | None = None) -> Label:
    """the time to a participant's last event"""
    row_mask, participant = _select_participant(events, participant)
    rows = np.arange(len(events))
    last_rows = np.maximum.reduceat(np.where(row_mask, rows, 0), events.first_rows)[events.sequence]
    remaining = events.time[np.maximum(last_rows, rows)] - events.time
    return _label_at_end(events, remaining, participant=participant)


@_register_time_task("NV-TNE", awaits="next_event", for_open_cases=to_survival_task)
def label_time_to_next_event(events: Events) -> Label:
    """the time to the next event"""
    return label_next_time(events)


@_register_time_task("NV-TNM", awaits="next_message", parameters=("direction",))
def label_time_to_next_message(events: Events, direction: str = "send") -> Label:
    """the time to the next send, or the next receive"""
    return _label_time_to_next(events, _select_direction(events, direction)[0], direction=direction)


@_register_count_task("NV-NMPr", known_at_end=True)
def label_remaining_messages(events: Events) -> Label:
    """the number of later message events"""
    return _label_at_end(events, _count_later_rows(events, _is_message(events)))


@_register_count_task("NV-NMPa", known_at_end=True, parameters=("participant",))
def label_participant_remaining_messages(events: Events, participant: str | None = None) -> Label:
    """the number of a participant's later message events"""
    row_mask, participant = _select_participant(events, participant)
    counts = _count_later_rows(events, row_mask & _is_message(events))
    return _label_at_end(events, counts, participant=participant)


@_register_class_task("OB-P", known_at_end=True, parameters=("participant",))
def label_participant_occurrence(events: Events, participant: str | None = None) -> Label:
    """whether a participant has a later event"""
    row_mask, participant = _select_participant(events, participant)
    return _label_occurrence(events, row_mask, participant=participant)


@_register_class_task("OB-M", known_at_end=True, parameters=("message",))
def label_message_occurrence(events: Events, message: str | None = None) -> Label:
    """whether a given message event comes later"""
    message = _resolve_parameter(events, "message", events.activity, _is_message(events), message)
    return _label_occurrence(events, _is_message(events) & events.activity.equals(message), message=message)
