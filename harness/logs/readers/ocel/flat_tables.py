"""The CSV layouts of pm4py and ocpa: one row per event, and one column of id lists per object type."""

import re

import pandas as pd

from harness.logs.readers.ocel.structure import EVENT_COLUMNS, EVENT_ID, OBJECT_ID, OBJECT_TYPE

_TYPE_PREFIX, _OCPA_EVENT_PREFIX = "ocel:type:", "event_"
_OCPA_EVENT_COLUMNS = dict(zip(["event_id", "event_activity", "event_timestamp"], EVENT_COLUMNS, strict=True))
# Matches the columns in which ocpa's files have a pandas row index.
_OCPA_INDEX_PATTERN = re.compile(r"event_(None|Unnamed: \d+)")
# Match the `repr` of a Python list or set, and one item in it, quoted or not.
_LIST_PATTERN = r"\[.*\]|\{.*\}|set\(\)|"
_LIST_ITEM_PATTERN = re.compile(r"""'([^']*)'|"([^"]*)"|([^\s,\[\]{}][^,\[\]{}]*)""")


def explode_flat_table(table: pd.DataFrame) -> pd.DataFrame:
    """Convert either layout to one row per (event, object) pair. Return any other `table` unchanged."""
    events = _convert_ocpa_layout(table) if _has_ocpa_layout(table) else table
    type_columns = [column for column in events.columns if column.startswith(_TYPE_PREFIX)]
    if not (type_columns and set(EVENT_COLUMNS) <= set(events)):
        return table
    tables = []
    for column in type_columns:
        cells = events[column].dropna().astype("str")
        ids_by_cell = pd.Series({cell: _parse_object_ids(cell) for cell in cells.unique()}, dtype=object)
        object_ids = cells.map(ids_by_cell).explode().dropna()
        tables.append(pd.DataFrame({OBJECT_ID: object_ids, OBJECT_TYPE: column.removeprefix(_TYPE_PREFIX)}))
    objects = pd.concat(tables).sort_index(kind="stable").astype("str")
    return objects.join(events.drop(columns=type_columns)).reset_index(drop=True)


def _parse_object_ids(cell: str) -> list[str]:
    items = [] if cell == "set()" else _LIST_ITEM_PATTERN.findall(cell)
    return list(dict.fromkeys("".join(groups).strip() for groups in items))


def _list_ocpa_type_columns(table: pd.DataFrame) -> list[str]:
    return [column for column in table.columns if not column.startswith(_OCPA_EVENT_PREFIX)]


def _has_ocpa_layout(table: pd.DataFrame) -> bool:
    """Return whether `table` has ocpa's event columns, and lists in every column without their prefix."""
    if not {"event_activity", "event_timestamp"} <= set(table):
        return False
    columns = [table[name].dropna().astype("str") for name in _list_ocpa_type_columns(table)]
    return any(map(len, columns)) and all(column.str.fullmatch(_LIST_PATTERN).all() for column in columns)


def _convert_ocpa_layout(table: pd.DataFrame) -> pd.DataFrame:
    """Rename ocpa's columns to pm4py's. Without `event_id`, the row number identifies an event."""
    names = {name: name.removeprefix(_OCPA_EVENT_PREFIX) for name in table.columns}
    names |= {name: _TYPE_PREFIX + name for name in _list_ocpa_type_columns(table)} | _OCPA_EVENT_COLUMNS
    events = table.drop(columns=list(filter(_OCPA_INDEX_PATTERN.fullmatch, table.columns))).rename(
        columns=names
    )
    return events if EVENT_ID in events else events.assign(**{EVENT_ID: range(len(events))})
