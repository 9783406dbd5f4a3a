"""Parsers for OCEL 1.0: the standard's JSON and XML, and the SQLite layout that pm4py writes."""

from typing import Any
from xml.etree.ElementTree import Element

import pandas as pd

from harness.logs.readers.ocel.structure import EVENT_COLUMNS, OBJECT_ID, OBJECT_TYPE, UNIX_EPOCH, Ocel


def parse_json(document: dict[str, Any]) -> Ocel:
    """Parse a decoded OCEL 1.0 JSON document. Object attributes are static, and qualifiers are empty."""
    events, objects = document["ocel:events"].items(), document["ocel:objects"].items()
    object_values = ((key, *item) for key, record in objects for item in record.get("ocel:ovmap", {}).items())
    return Ocel.from_rows(
        events=((key, event["ocel:activity"], event["ocel:timestamp"]) for key, event in events),
        event_values=((key, *item) for key, event in events for item in event.get("ocel:vmap", {}).items()),
        objects=((key, record["ocel:type"]) for key, record in objects),
        object_values=((*row, UNIX_EPOCH) for row in object_values),
        event_links=((key, object_id, "") for key, event in events for object_id in event["ocel:omap"]),
    )


def parse_xml(root: Element) -> Ocel:
    """Parse the root element of an OCEL 1.0 XML document, by converting it to the JSON structure."""

    def parse_element(element: Element) -> tuple[str, dict[str, Any]]:
        record: dict[str, Any] = {}
        for child in element:
            key = "ocel:" + child.attrib["key"].removeprefix("ocel:")
            if key == "ocel:omap":
                record[key] = [item.attrib["value"] for item in child]
            elif child.tag == "list":
                record[key] = {item.attrib["key"]: item.get("value") for item in child}
            else:
                record[key] = child.get("value")
        return record["ocel:id"], record

    events, objects = (dict(map(parse_element, root.iterfind(path))) for path in ("events/*", "objects/*"))
    return parse_json({"ocel:events": events, "ocel:objects": objects})


def parse_tables(events: pd.DataFrame, objects: pd.DataFrame, relations: pd.DataFrame) -> Ocel:
    """Build a log from the three tables of pm4py's OCEL 1.0 SQLite layout."""
    event_id, melt_options = EVENT_COLUMNS[0], {"var_name": "ocel:name", "value_name": "ocel:value"}
    object_values = objects.drop(columns=OBJECT_TYPE).melt(OBJECT_ID, **melt_options)
    return Ocel.from_rows(
        events=events[EVENT_COLUMNS],
        event_values=events.drop(columns=EVENT_COLUMNS[1:]).melt(event_id, **melt_options),
        objects=objects[[OBJECT_ID, OBJECT_TYPE]],
        object_values=object_values.assign(time=UNIX_EPOCH),
        event_links=relations[[event_id, OBJECT_ID]].assign(qualifier=""),
    )
