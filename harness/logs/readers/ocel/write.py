"""Writers for OCEL 2.0 JSON and SQLite. Every attribute is a string, and object attributes are static."""

import json
import re
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from harness.logs.readers.ocel.structure import Ocel
from zoo.errors import UserError


def get_ocel_writer(path: Path) -> Callable[[Ocel, Path], None]:
    """Return the function that writes an OCEL in the format of the suffix of `path`."""
    writers = {".json": _write_json, ".jsonocel": _write_json, ".sqlite": _write_sqlite}
    if path.suffix.lower() not in writers:
        raise UserError(f"Cannot write {path.name}: its suffix must be one of {', '.join(writers)}.")
    return writers[path.suffix.lower()]


def make_unique_identifiers(names: Iterable[str], reserved: Iterable[str], prefix: str) -> dict[str, str]:
    """Map each name to a unique alphanumeric identifier: `Org line A2` becomes `OrgLineA2`.

    Args:
        names: The names to convert. Case-insensitive collisions get the suffixes 2, 3, and so on.
        reserved: Identifiers that must not be returned.
        prefix: Prepended to an identifier that does not start with a letter.
    """
    used_identifiers, identifiers = {name.lower() for name in reserved}, {}
    for name in dict.fromkeys(names):
        stem = "".join(token[:1].upper() + token[1:] for token in re.split(r"[^A-Za-z0-9]+", name))
        stem = candidate = stem if stem[:1].isalpha() else prefix + stem
        counter = 1
        while candidate.lower() in used_identifiers:
            counter += 1
            candidate = f"{stem}{counter}"
        used_identifiers.add(candidate.lower())
        identifiers[name] = candidate
    return identifiers


def _format_timestamps(timestamps: pd.Series) -> list[str]:
    return [f"{text}+00:00" for text in np.datetime_as_string(timestamps.to_numpy(), unit="us")]


def _group_records(table: pd.DataFrame) -> dict[str, list[dict[str, Any]]]:
    """Group the rows of `table` by its first column, as dicts of the other columns."""
    groups, field_names = defaultdict(list), table.columns[1:].tolist()
    for key, *values in zip(*(column.tolist() for _, column in table.items()), strict=True):
        groups[key].append(dict(zip(field_names, values, strict=True)))
    return groups


def _build_type_declarations(entities: pd.DataFrame, values: pd.DataFrame) -> list[dict[str, Any]]:
    """Build `eventTypes` or `objectTypes`. The first two columns of `entities` are the id and the type."""
    id_column, type_column = entities.columns[:2]
    attributes = entities.merge(values, on=id_column).groupby(type_column)["name"].unique()
    return [
        {"name": name, "attributes": [{"name": key, "type": "string"} for key in attributes.get(name, [])]}
        for name in entities[type_column].unique()
    ]


def _build_records(entities: pd.DataFrame, values: pd.DataFrame, links: pd.DataFrame) -> list[dict[str, Any]]:
    """Build the JSON array `events` or `objects`, nesting each entity's attributes and relationships."""
    attributes = _group_records(values)
    relationships = _group_records(links.set_axis(["id", "objectId", "qualifier"], axis="columns"))
    entities = entities.rename(columns={"event": "id", "object": "id", "activity": "type"})
    return [
        record | {"attributes": attributes[record["id"]], "relationships": relationships[record["id"]]}
        for record in entities.to_dict("records")
    ]


def _write_json(ocel: Ocel, path: Path) -> None:
    events = ocel.events.assign(time=_format_timestamps(ocel.events["time"]))
    object_values = ocel.object_values.assign(time=_format_timestamps(ocel.object_values["time"]))
    document = {
        "eventTypes": _build_type_declarations(ocel.events, ocel.event_values),
        "objectTypes": _build_type_declarations(ocel.objects, ocel.object_values),
        "events": _build_records(events, ocel.event_values, ocel.event_links),
        "objects": _build_records(ocel.objects, object_values, ocel.object_links),
    }
    path.write_text(json.dumps(document, ensure_ascii=False), encoding="utf-8")


def _write_sqlite(ocel: Ocel, path: Path) -> None:
    """Write the relational schema of OCEL 2.0, with the primary and foreign keys that it specifies."""
    events = ocel.events.set_axis(["ocel_id", "ocel_type", "ocel_time"], axis="columns")
    events = events.assign(ocel_time=_format_timestamps(events["ocel_time"]))
    objects = ocel.objects.set_axis(["ocel_id", "ocel_type"], axis="columns")
    objects = objects.assign(ocel_time="1970-01-01T00:00:00+00:00", ocel_changed_field=None)
    object_attributes = ocel.object_values.pivot(index="object", columns="name", values="value")
    entity_tables = {"event": (events, ocel.pivot_event_attributes()), "object": (objects, object_attributes)}
    for entities, attributes in entity_tables.values():
        columns = pd.Index([*entities.columns, *attributes.columns])
        if duplicates := columns[columns.str.lower().duplicated()].tolist():
            raise UserError(
                f"SQLite column names are case-insensitive, so {duplicates[0]!r} collides with another "
                "column. Rename it, or write JSON."
            )
    link_tables = {
        "event": (ocel.event_links, "ocel_event_id", "ocel_object_id"),
        "object": (ocel.object_links, "ocel_source_id", "ocel_target_id"),
    }
    with closing(sqlite3.connect(path)) as connection, connection:
        for entity, (links, source, target) in link_tables.items():
            links = links.set_axis([source, target, "ocel_qualifier"], axis="columns")
            foreign_keys = {source: f"{entity} (ocel_id)", target: "object (ocel_id)"}
            _create_table(connection, f"{entity}_object", links, ", ".join(links.columns), foreign_keys)
        for entity, (entities, attributes) in entity_tables.items():
            _create_entity_tables(connection, entity, entities, attributes)


def _create_entity_tables(
    connection: sqlite3.Connection, entity: str, entities: pd.DataFrame, attributes: pd.DataFrame
) -> None:
    """Create the id table, the type map and one attribute table per type, for `event` or `object`."""
    suffixes = make_unique_identifiers(entities["ocel_type"], ["object"], "T")
    type_map = pd.DataFrame(suffixes.items(), columns=["ocel_type", "ocel_type_map"])
    foreign_keys = {"ocel_type": f"{entity}_map_type (ocel_type)"}
    _create_table(connection, entity, entities[["ocel_id", "ocel_type"]], "ocel_id", foreign_keys)
    _create_table(connection, f"{entity}_map_type", type_map, "ocel_type", {})
    primary_key, foreign_keys = "ocel_id" if entity == "event" else None, {"ocel_id": f"{entity} (ocel_id)"}
    for type_name, rows in entities.groupby("ocel_type"):
        type_attributes = attributes.reindex(rows["ocel_id"]).dropna(axis="columns", how="all")
        table = rows.drop(columns="ocel_type").join(type_attributes, on="ocel_id")
        _create_table(connection, f"{entity}_{suffixes[type_name]}", table, primary_key, foreign_keys)


def _create_table(
    connection: sqlite3.Connection, name: str, table: pd.DataFrame, primary_key: str | None, references: dict
) -> None:
    """Create the table `name` and insert `table`. `references` maps foreign key columns to their targets."""
    columns = [column.replace('"', '""') for column in table.columns]
    definitions = [f'"{column}" {"TIMESTAMP" if column == "ocel_time" else "TEXT"}' for column in columns]
    definitions += [f"PRIMARY KEY ({primary_key})"] if primary_key else []
    definitions += [f"FOREIGN KEY ({column}) REFERENCES {target}" for column, target in references.items()]
    connection.execute(f'CREATE TABLE "{name}" ({", ".join(definitions)})')
    table.to_sql(name, connection, index=False, if_exists="append")
