"""Parsers for OCEL files in JSON, XML and SQLite. OCEL 1.0 is detected here and passed to `version_1`."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing
from typing import Any
from xml.etree import ElementTree

import pandas as pd

from harness.logs.readers.ocel import version_1
from harness.logs.readers.ocel.structure import UNIX_EPOCH, Ocel
from harness.logs.readers.size_limits import check_xml_depth
from zoo.errors import UserError, format_list


def is_ocel_json(document: Any) -> bool:
    """Return whether a decoded JSON document has a top-level key of OCEL 1.0 or 2.0."""
    return isinstance(document, dict) and bool({"ocel:events", "objects", "objectTypes"} & set(document))


def parse_ocel_json(document: dict[str, Any], name: str) -> Ocel:
    """Parse a decoded OCEL 1.0 or 2.0 JSON document. `name` identifies the file in error messages."""
    if "ocel:events" in document:
        return _parse_and_validate(lambda: version_1.parse_json(document), name)
    return _parse_and_validate(lambda: _parse_version_2(document["events"], document["objects"]), name)


def parse_ocel_xml(content: bytes, name: str) -> Ocel:
    """Parse an OCEL 1.0 or 2.0 XML document. `name` identifies the file in error messages."""
    check_xml_depth(content.replace(b"\0", b""), name)
    return _parse_and_validate(lambda: _parse_xml(content, name), name)


def parse_ocel_sqlite(content: bytes, name: str) -> Ocel:
    """Parse an OCEL 1.0 or 2.0 SQLite file from its bytes. `name` identifies the file in error messages."""
    return _parse_and_validate(lambda: _parse_sqlite(content, name), name)


def _parse_and_validate(parser: Callable[[], Ocel], name: str) -> Ocel:
    """Call `parser`, convert its exceptions to `UserError`, and check that all ids are unique."""
    try:
        ocel = parser()
    except UserError:
        raise
    except KeyError as error:
        raise UserError(f"{name} is not valid OCEL: the required key {error} is missing. Add it.") from None
    except (TypeError, AttributeError) as error:
        raise UserError(f"{name} is not valid OCEL: a value has the wrong type ({error}). Fix it.") from None
    except (ValueError, ElementTree.ParseError, sqlite3.Error, pd.errors.DatabaseError) as error:
        raise UserError(f"{name} is truncated or not an OCEL file ({error}). Export it again.") from None
    ocel.check_unique_ids(name)
    return ocel


def _parse_version_2(events: list[dict[str, Any]], objects: list[dict[str, Any]]) -> Ocel:
    """Build a log from the `events` and `objects` arrays of OCEL 2.0 JSON."""

    def iter_rows(records: list[dict[str, Any]], key: str, *fields: str, **defaults: Any) -> Iterator[tuple]:
        """Yield (record id, required `fields`, optional fields) for each item in a record's array `key`."""
        for record in records:
            for item in record.get(key) or []:
                optional_values = (item.get(field, default) for field, default in defaults.items())
                yield record["id"], *(item[field] for field in fields), *optional_values

    return Ocel.from_rows(
        events=((event["id"], event["type"], event["time"]) for event in events),
        event_values=iter_rows(events, "attributes", "name", "value"),
        objects=((record["id"], record["type"]) for record in objects),
        object_values=iter_rows(objects, "attributes", "name", "value", time=UNIX_EPOCH),
        event_links=iter_rows(events, "relationships", "objectId", qualifier=None),
        object_links=iter_rows(objects, "relationships", "objectId", qualifier=None),
    )


def _parse_xml(content: bytes, name: str) -> Ocel:
    def to_record(element: ElementTree.Element) -> dict[str, Any]:
        attributes = [{**child.attrib, "value": child.text} for child in element.iterfind("attributes/*")]
        link_elements = element.iterfind("objects/*")
        links = [link.attrib | {"objectId": link.attrib["object-id"]} for link in link_elements]
        return {**element.attrib, "attributes": attributes, "relationships": links}

    root = ElementTree.fromstring(content)
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    if root.find("events") is None:
        raise UserError(f"{name} is neither XES nor OCEL: it has no <trace> and no <events>. Save it as CSV.")
    if root.find("events/event/*[@key]") is not None:
        return version_1.parse_xml(root)
    events, objects = (list(map(to_record, root.iterfind(path))) for path in ("events/*", "objects/*"))
    return _parse_version_2(events, objects)


def _parse_sqlite(content: bytes, name: str) -> Ocel:
    with closing(sqlite3.connect(":memory:")) as connection:
        # Header bytes 18 and 19 can enable write-ahead logging, which in-memory databases do not support.
        connection.deserialize(content[:18] + b"\x01\x01" + content[20:])

        def read_table(table_name: str) -> pd.DataFrame:
            escaped_name = table_name.replace('"', '""')
            return pd.read_sql_query(f'SELECT * FROM "{escaped_name}"', connection, dtype=object)

        def read_type_tables(entity: str) -> list[pd.DataFrame]:
            suffixes = read_table(f"{entity}_map_type")["ocel_type_map"]
            return [read_table(f"{entity}_{suffix}") for suffix in suffixes]

        table_names = set(read_table("sqlite_master").query("type == 'table'")["name"].str.lower())
        if {"events", "objects", "relations"} <= table_names:
            return version_1.parse_tables(*map(read_table, ("events", "objects", "relations")))
        if "event_map_type" not in table_names:
            raise UserError(
                f"{name} is a SQLite database without the OCEL schema: its tables are "
                f"{format_list(sorted(table_names)) or 'none'}. Select the events with --table or --query."
            )
        event_tables = read_type_tables("event")
        timestamps = pd.concat([table[["ocel_id", "ocel_time"]] for table in event_tables])
        return Ocel.from_rows(
            events=read_table("event")[["ocel_id", "ocel_type"]].merge(timestamps, how="left"),
            event_values=pd.concat(map(_melt_attributes, event_tables)).drop(columns="ocel_time"),
            objects=read_table("object")[["ocel_id", "ocel_type"]],
            object_values=pd.concat(map(_melt_attributes, read_type_tables("object"))),
            event_links=read_table("event_object")[["ocel_event_id", "ocel_object_id", "ocel_qualifier"]],
            object_links=read_table("object_object")[["ocel_source_id", "ocel_target_id", "ocel_qualifier"]],
        )


def _melt_attributes(table: pd.DataFrame) -> pd.DataFrame:
    """Unpivot a type table to (id, name, value, time) rows.

    A row with an `ocel_changed_field` sets only that attribute.
    """
    id_columns = ["ocel_id", "ocel_time", "ocel_changed_field"]
    table = table.reindex(columns=table.columns.union(id_columns, sort=False)).astype(object)
    values = table.melt(id_columns, var_name="ocel_name", value_name="ocel_value")
    changed_field = values["ocel_changed_field"].fillna("")
    values = values[(changed_field == "") | (changed_field == values["ocel_name"])]
    return values[["ocel_id", "ocel_name", "ocel_value", "ocel_time"]].fillna({"ocel_time": UNIX_EPOCH})
