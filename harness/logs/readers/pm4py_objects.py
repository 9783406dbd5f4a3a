"""Conversion of pm4py's `EventLog`, `EventStream` and `OCEL` objects to the same tables as their files."""

import sys
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from typing import Any

import pandas as pd

from harness.logs.diagnostics.record import ReadDiagnostics
from harness.logs.read_options import Reading
from harness.logs.readers.files import flatten_ocel
from harness.logs.readers.ocel.structure import UNIX_EPOCH, Ocel
from harness.logs.readers.tables import normalize_table
from harness.logs.readers.xes import TRACE_NUMBER_COLUMN, resolve_traces
from zoo.errors import UserError


def is_pm4py_log(value: object) -> bool:
    """Return whether `value` is an `EventLog`, `EventStream` or `OCEL`, without loading pm4py."""
    if "pm4py" not in sys.modules:
        return False
    from pm4py.objects.log.obj import EventStream
    from pm4py.objects.ocel.obj import OCEL

    return isinstance(value, EventStream | OCEL)


def read_pm4py_log(log: Any, options: Reading, diagnostics: ReadDiagnostics) -> pd.DataFrame:
    """Return one row per event or, for an `OCEL`, per pair of an event and an object. `log` is unchanged."""
    from pm4py.objects.log.obj import EventLog
    from pm4py.objects.ocel.obj import OCEL

    name = f"the {type(log).__name__}"
    if isinstance(log, OCEL):
        return flatten_ocel(_convert_ocel(log, name), options, diagnostics)
    if not isinstance(log, EventLog):
        return _build_table(log, name, diagnostics)
    return resolve_traces(_build_table(_iter_events(log), name, diagnostics), name, options, diagnostics)


def _iter_events(log: Any) -> Iterator[dict[str, Any]]:
    """Yield each event's attributes with those of its trace, which get the prefix `case:`."""
    for trace_number, trace in enumerate(log, start=1):
        attributes = {f"case:{key}": value for key, value in trace.attributes.items()}
        yield from ({**event, **attributes, TRACE_NUMBER_COLUMN: trace_number} for event in trace)


def _build_table(
    events: Iterable[Mapping[str, Any]], name: str, diagnostics: ReadDiagnostics
) -> pd.DataFrame:
    """Build a table of text columns in alphabetical order, as `read_xes` does."""
    table = pd.DataFrame([{str(key): _format_value(event[key]) for key in event} for event in events])
    if table.empty:
        raise UserError(f"There are no events in {name}.")
    return normalize_table(table.sort_index(axis="columns"), diagnostics)


def _format_value(value: object) -> object:
    """Format an attribute value as XES does. Lists and containers are returned unchanged."""
    match value:
        case {"value": scalar, "children": _} if scalar is not None:
            return _format_value(scalar)
        case dict() | list() | tuple() | set():
            return value
        case _ if pd.isna(value) is True:
            return None
        case bool():
            return str(value).lower()
        case datetime():
            return value.isoformat()
    return str(value)


def _convert_ocel(log: Any, name: str) -> Ocel:
    """Convert an `OCEL`. Its `objects` table has the initial values, and `object_changes` the later ones."""
    event_id, object_id, timestamp = log.event_id_column, log.object_id_column, log.event_timestamp
    event_columns = [event_id, log.event_activity, timestamp]
    object_columns = [object_id, log.object_type_column]
    if log.events.empty:
        raise UserError(f"There are no events in {name}.")
    try:
        initial_values = [(*row, UNIX_EPOCH) for row in _iter_attributes(log.objects, object_columns)]
        changed_values = [
            (row[object_id], row[log.changed_field], row.get(row[log.changed_field]), row[timestamp])
            for row in log.object_changes.to_dict("records")
        ]
        ocel = Ocel.from_rows(
            events=log.events[event_columns],
            event_values=_iter_attributes(log.events, event_columns),
            objects=log.objects[object_columns],
            object_values=initial_values + changed_values,
            event_links=log.relations[[event_id, object_id, log.qualifier]],
            object_links=log.o2o[[object_id, f"{object_id}_2", log.qualifier]],
        )
    except KeyError as error:
        raise UserError(f"A table of {name} lacks a required column: {error}. Add that column.") from None
    ocel.check_unique_ids(name)
    return ocel


def _iter_attributes(table: pd.DataFrame, key_columns: list[str]) -> Iterator[tuple[object, ...]]:
    """Yield (id, name, value) for each non-null cell outside `key_columns`, of which the first is the id."""
    for name, column in table.set_index(key_columns[0]).drop(columns=key_columns[1:]).items():
        yield from ((row_id, name, value) for row_id, value in column.dropna().items())
