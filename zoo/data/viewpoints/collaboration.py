"""The collaboration viewpoint: cases in which several participants perform tasks and exchange messages."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from zoo.data.events import Array, Categories, Column, Events
from zoo.data.parsing.timestamps import NAT
from zoo.errors import UserError

_ELEMENT_TYPES = TASK_ELEMENT, SEND_ELEMENT, RECEIVE_ELEMENT = "task", "SendTask", "ReceiveTask"
COLLABORATION_ROLES = ("participant", "element", "sender", "receiver")
# The roles that describe a synthesised event itself, and are not copied from the next event.
_UNMASKED_ROLES = ("participant", "element", "sender", "synthesized", "name", "spoken", "event", "type")


def normalize_roles(events: Events) -> dict[str, Categories]:
    """Return the `COLLABORATION_ROLES` columns, stripped, with one vocabulary for all participant names.

    A missing sender of a send, or receiver of a receive, defaults to the row's participant. The counterpart
    is never inferred.
    """
    if not {"participant", "element"} <= set(events.roles):
        raise UserError("a collaborative log needs the columns collab:participant and collab:elemType")
    empty_column = Categories.of(np.full(len(events), -1), [])
    participant, element, sender, receiver = (
        events.roles.get(role, empty_column).strip_whitespace() for role in COLLABORATION_ROLES
    )
    names = sorted({*participant.names, *sender.names, *receiver.names})
    participant_codes = participant.codes_among(names)
    roles = {"participant": Categories.of(participant_codes, names), "element": element}
    is_send, is_receive = element.equals(SEND_ELEMENT), element.equals(RECEIVE_ELEMENT)
    for role, column, is_local in (("sender", sender, is_send), ("receiver", receiver, is_receive)):
        codes = column.codes_among(names)
        codes = np.where(is_local & (codes < 0), participant_codes, codes)
        roles[role] = Categories.of(np.where(is_send | is_receive, codes, -1), names)
    return roles


def group_by_collaboration(events: Events) -> Events:
    """Validate the collaboration roles, and add the role `step`: `<activity> by <participant> as <type>`."""
    roles = normalize_roles(events)
    participant, element = roles["participant"], roles["element"]
    mask_by_error = {
        "has no participant": participant.codes < 0,
        f"has an element type other than {', '.join(_ELEMENT_TYPES)}": ~element.equals(*_ELEMENT_TYPES),
    }
    for error, mask in mask_by_error.items():
        if mask.any():
            raise UserError(f"data row {events.source_row[mask].min() + 1} {error}; correct that row")
    activity = events.roles.get("name", events.activity)
    roles["step"] = activity.joined(participant, " by ").joined(element, " as ")
    return replace(events, activity=activity, roles={**events.roles, **roles}, viewpoint="collaboration")


def mask_copied_values(events: Events, role_columns: Mapping[str, str]) -> Events:
    """Set the values that synthesised events copied from the next event to missing.

    A log without messages is converted to a collaboration by inserting a send before each handover. The
    send is a copy of the next event, so it would leak who receives the case.

    Args:
        events: The log. It is returned unchanged if it has no `synthesized` role.
        role_columns: The column name of each role.
    """
    if "synthesized" not in events.roles:
        return events
    is_synthesized = events.roles["synthesized"].equals("true", "True", "TRUE", "1")
    attributes, roles = dict(events.attributes), dict(events.roles)
    for name in attributes.keys() - {role_columns.get(role) for role in _UNMASKED_ROLES}:
        attributes[name] = _mask_column(attributes[name], is_synthesized)
    for role in roles.keys() - set(_UNMASKED_ROLES):
        roles[role] = _mask_categories(roles[role], is_synthesized)
    return replace(events, attributes=attributes, roles=roles)


def _mask_categories(column: Categories, mask: Array) -> Categories:
    return Categories(np.where(mask, -1, column.codes), column.names)


def _mask_column(column: Column, mask: Array) -> Column:
    if isinstance(column, Categories):
        return _mask_categories(column, mask)
    return np.where(mask, NAT if column.dtype.kind == "M" else np.nan, column)
