"""The normalised form of a collaborative log, which the OCEL mapping and its checks consume."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from harness.logs.collaboration.keys import EVENT_ATTRIBUTES
from zoo.data.parsing.cells import to_categories
from zoo.data.schema import Schema
from zoo.data.viewpoints import collaboration
from zoo.errors import UserError


@dataclass(frozen=True, eq=False)
class CollaborativeLog:
    """A collaborative log with cases in file order, and each case's events in timestamp order."""

    #: The columns `event` (id), `case`, `activity`, `time` and the four normalised roles.
    events: pd.DataFrame
    #: All other columns as text, aligned with `events`.
    extra_columns: pd.DataFrame

    @classmethod
    def from_table(cls, table: pd.DataFrame, schema: Schema) -> Self:
        """Normalise `table` and assign event ids. Raise `UserError` for missing or reserved columns."""
        roles = {
            role: schema.roles[role] for role in schema.roles if role in collaboration.COLLABORATION_ROLES
        }
        events = replace(schema, roles=roles, attributes={}).read_events(table)
        try:
            columns = {role: column.text() for role, column in collaboration.normalize_roles(events).items()}
        except UserError as error:
            raise UserError(f"Cannot convert this log to OCEL: {error}.") from None
        case_ids = events.ids[events.sequence]
        # Only the event id preserves the order, so positions are zero-padded to sort lexicographically.
        widths = np.char.str_len((events.lengths - 1).astype(str))[events.sequence]
        positions = np.char.zfill(events.position.astype(str), widths).astype(object)
        event_ids = "e::" + case_ids + "::" + positions
        columns = {"event": event_ids, "case": case_ids, "activity": events.activity.text(), **columns}
        event_table = pd.DataFrame(columns, dtype="str").assign(time=events.time.view("datetime64[us]"))

        mapped_names = {schema.case, schema.activity, schema.timestamp, *roles.values()}
        names = [name for name in table.columns if name not in mapped_names and not name.startswith("__")]
        if reserved := set(names) & set(EVENT_ATTRIBUTES.values()):
            raise UserError(f"The OCEL attribute name {reserved.pop()!r} is reserved. Rename that column.")
        categories = {name: to_categories(table[name], schema.strip_whitespace) for name in names}
        extra_columns = {name: column[events.source_row].text() for name, column in categories.items()}
        extra_table = pd.DataFrame(extra_columns, event_table.index, dtype="str")
        first_source_rows = np.minimum.reduceat(events.source_row, events.first_rows)[events.sequence]
        order = np.argsort(first_source_rows, kind="stable")
        return cls(*(frame.iloc[order].reset_index(drop=True) for frame in (event_table, extra_table)))

    @property
    def messages(self) -> pd.DataFrame:
        """The rows of `events` that send or receive a message."""
        message_types = [collaboration.SEND_ELEMENT, collaboration.RECEIVE_ELEMENT]
        return self.events[self.events["element"].isin(message_types)]

    def get_attribute_values(self) -> pd.DataFrame:
        """Return all non-missing event attributes in long format: `event`, `name`, `value` (rule M8)."""
        role_columns = self.events[list(EVENT_ATTRIBUTES)].rename(columns=EVENT_ATTRIBUTES)
        table = pd.concat([role_columns, self.extra_columns], axis="columns").set_axis(self.events["event"])
        return table.stack().dropna().rename_axis(["event", "name"]).reset_index(name="value")
