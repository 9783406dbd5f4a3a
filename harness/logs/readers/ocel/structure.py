"""The in-memory representation of an OCEL 2.0 log, and its conversion to a flat table."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import pandas as pd

from zoo.data.parsing.cells import to_timestamps
from zoo.data.viewpoints.objects import OBJECT_ATTRIBUTE_PREFIX
from zoo.errors import UserError

#: The timestamp that OCEL gives to the initial value of an object attribute.
UNIX_EPOCH = "1970-01-01T00:00:00Z"
TABLE_COLUMNS = {
    "events": ["event", "activity", "time"],
    "event_values": ["event", "name", "value"],
    "objects": ["object", "type"],
    "object_values": ["object", "name", "value", "time"],
    "event_links": ["event", "object", "qualifier"],
    "object_links": ["source", "target", "qualifier"],
}
#: The standard column names of a flat OCEL table.
OBJECT_ID, OBJECT_TYPE, EVENT_ID = "ocel:oid", "ocel:type", "ocel:eid"
EVENT_COLUMNS = [EVENT_ID, "ocel:activity", "ocel:timestamp"]


@dataclass(frozen=True, eq=False)
class Ocel:
    """An OCEL 2.0 log as six tables, with the columns listed in `TABLE_COLUMNS`.

    `time` columns are UTC timestamps, `value` columns have any type, and all other columns are strings.
    """

    events: pd.DataFrame
    event_values: pd.DataFrame
    objects: pd.DataFrame
    object_values: pd.DataFrame
    event_links: pd.DataFrame
    object_links: pd.DataFrame

    @classmethod
    def from_rows(cls, **rows_by_table: Iterable[tuple[object, ...]] | pd.DataFrame) -> Self:
        """Build a log from the rows of each table, parsing timestamps and dropping null attribute values."""
        tables = {}
        for table_name, columns in TABLE_COLUMNS.items():
            rows = rows_by_table.get(table_name, [])
            if isinstance(rows, pd.DataFrame):
                table = rows.set_axis(columns, axis="columns")
            else:
                table = pd.DataFrame(list(rows), columns=columns, dtype=object)
            table = table.astype({name: "str" for name in columns if name not in ("time", "value")})
            table = table.assign(time=to_timestamps(table["time"])) if "time" in table else table
            table = table.dropna(subset="value") if "value" in table else table
            tables[table_name] = table.reset_index(drop=True)
        return cls(**tables)

    def get_event_links(self, qualifier: str) -> pd.DataFrame:
        """Return the `event` and `object` ids of the event-to-object relations with `qualifier`."""
        return self.event_links.loc[self.event_links["qualifier"] == qualifier, ["event", "object"]]

    def get_object_links(self, qualifier: str) -> pd.DataFrame:
        """Return the `source` and `target` ids of the object-to-object relations with `qualifier`."""
        return self.object_links.loc[self.object_links["qualifier"] == qualifier, ["source", "target"]]

    def get_initial_values(self, attribute: str) -> pd.Series:
        """Return the first listed value of the object attribute `attribute`, indexed by object id."""
        values = self.object_values[self.object_values["name"] == attribute]
        return values.drop_duplicates("object").set_index("object")["value"]

    def pivot_event_attributes(self) -> pd.DataFrame:
        """Return a table with one column per event attribute, indexed by event id."""
        values = self.event_values.drop_duplicates(["event", "name"])
        return values.pivot(index="event", columns="name", values="value").rename_axis(columns=None)

    def check_unique_ids(self, name: str) -> None:
        """Raise `UserError` if an event id or an object id occurs twice."""
        for entity, ids in (("event", self.events["event"]), ("object", self.objects["object"])):
            if duplicate_ids := ids[ids.duplicated()].tolist():
                raise UserError(f"{name} has the duplicate {entity} id {duplicate_ids[0]!r}. Make it unique.")

    def to_event_object_table(self) -> pd.DataFrame:
        """Return a table with one row per (event, object) pair, in the order of `events`.

        Object attributes have their value as of the event. Relations to undeclared objects, which occur in
        public logs, are dropped because those objects have no type.
        """
        columns = [OBJECT_ID, OBJECT_TYPE, *EVENT_COLUMNS]
        attributes = self.pivot_event_attributes().drop(columns=columns, errors="ignore")
        pairs = self.event_links[["event", "object"]].drop_duplicates()
        rows = self.events.merge(pairs, on="event").merge(self.objects, on="object")
        table = rows[["object", "type", "event", "activity", "time"]].set_axis(columns, axis="columns")
        table = table.join(attributes, on=EVENT_ID)
        sorted_rows = rows[["object", "time"]].dropna().sort_values("time", kind="stable")
        for name, values in self.object_values.dropna(subset="time").groupby("name"):
            history = values[["object", "time", "value"]].sort_values("time", kind="stable")
            current_values = pd.merge_asof(sorted_rows, history, on="time", by="object")["value"]
            table[OBJECT_ATTRIBUTE_PREFIX + name] = current_values.set_axis(sorted_rows.index)
        return table.assign(**{EVENT_COLUMNS[-1]: rows["time"].dt.tz_localize("UTC")})
