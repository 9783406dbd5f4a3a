"""XES reader. It streams the file, and stores two integers per attribute and each batch's distinct values."""

import codecs
import re
from collections import defaultdict
from typing import BinaryIO

import numpy as np
import pandas as pd
import pyarrow

from harness.logs.diagnostics.record import ReadDiagnostics
from harness.logs.read_options import Reading
from harness.logs.readers.tables import NESTED_VALUES_REASON, compact_dictionary_array
from harness.logs.readers.xes_elements import ElementBatch, iter_element_batches
from zoo.data.events import Array
from zoo.data.parsing.cells import NULL_MARKERS
from zoo.errors import UserError, format_list
from zoo.limits import check_table_size

_CASE_KEY, _ACTIVITY_KEY, _TIMESTAMP_KEY = "case:concept:name", "concept:name", "time:timestamp"
#: The temporary column with the 1-based number of each event's trace.
TRACE_NUMBER_COLUMN = "case:ppm-zoo:trace"
_SCALAR_TAGS, _NESTED_TAGS = ("string", "date", "int", "float", "boolean", "id"), ("list", "container")
_ENCODING_DECLARATION_PATTERN = re.compile(rb"""<\?xml[^>]*encoding\s*=\s*["']([\w.-]+)""")


def read_xes(
    stream: BinaryIO, name: str, options: Reading, diagnostics: ReadDiagnostics, use_defaults: bool
) -> pd.DataFrame:
    """Read the XES file `name` from `stream`, as a table of text columns with one row per event.

    If `use_defaults` is true, missing values are filled from the file's `<global>` elements.
    """
    diagnostics.encoding = encoding = options.encoding or _detect_xml_encoding(stream)
    builder = _TableBuilder()
    try:
        for batch in iter_element_batches(stream, encoding, name):
            builder.add_batch(batch)
            check_table_size(builder.event_count, builder.column_count, f"the first part of {name}")
    except UnicodeError, LookupError:
        raise UserError(f"Cannot decode {name} as {encoding}. Set --encoding, such as cp1252.") from None
    if builder.log_count > 1:
        raise UserError(f"{name} contains {builder.log_count:,} logs. Save each <log> in its own file.")
    if not builder.event_count:
        raise UserError(f"{name} contains no events inside a <trace>.")
    if builder.stray_event_count:
        diagnostics.warnings.append(f"Left out {builder.stray_event_count:,} events that are in no trace.")
    diagnostics.unusable_columns |= dict.fromkeys(sorted(builder.nested_columns), NESTED_VALUES_REASON)
    table = builder.build_table(set(diagnostics.unusable_columns), use_defaults)
    return resolve_traces(table, name, options, diagnostics)


class _TableBuilder:
    """Collects the attributes of traces and events. A *value index* is an index into all batches' values."""

    def __init__(self) -> None:
        self.log_count = self.trace_count = self.event_count = self.stray_event_count = 0
        self.nested_columns: set[str] = set()
        self._values: list[pyarrow.Array] = []
        self._value_count = 0
        # The index of each event's trace, by batch.
        self._trace_indices: list[Array] = []
        # By column and scope, one array of shape (2, n) per batch: trace or event indices, and value indices.
        self._cells: dict[str, dict[str, list[Array]]] = defaultdict(lambda: defaultdict(list))
        # The value index of each column's `<global>` default.
        self._defaults: dict[str, int] = {}

    @property
    def column_count(self) -> int:
        return len(self._cells)

    def add_batch(self, batch: ElementBatch) -> None:
        """Add the traces, events and defaults of `batch`. Attributes of other elements are ignored."""
        depths, has_event_name = batch.depths, batch.has_name("event")
        is_new = np.arange(len(depths)) >= batch.repeated_count
        is_trace = batch.has_name("trace") & (depths == 1)
        is_trace_child = (depths == 2) & is_trace[_find_ancestors(depths, 1)]
        is_event = has_event_name & is_trace_child
        is_event_child = (depths == 3) & is_event[_find_ancestors(depths, 2)]
        trace_indices = self.trace_count - 1 + (is_trace & is_new).cumsum(dtype=np.int32)
        event_indices = self.event_count - 1 + (is_event & is_new).cumsum(dtype=np.int32)

        has_key = batch.keys.is_valid().to_numpy(zero_copy_only=False)[batch.codes]
        is_attribute = is_new & has_key & batch.has_name(*_SCALAR_TAGS, *_NESTED_TAGS)
        self._add_cells(batch, "trace", np.flatnonzero(is_attribute & is_trace_child), trace_indices)
        self._add_cells(batch, "event", np.flatnonzero(is_attribute & is_event_child), event_indices)
        self._add_defaults(batch, is_attribute)
        self._trace_indices.append(trace_indices[is_event & is_new])
        self._values.append(batch.values)
        self._value_count += len(batch.values)
        self.trace_count, self.event_count = int(trace_indices[-1]) + 1, int(event_indices[-1]) + 1
        self.stray_event_count += np.count_nonzero(has_event_name & is_new & ~is_event)
        self.log_count += np.count_nonzero(is_new & (depths == 0))

    def _add_cells(self, batch: ElementBatch, scope: str, elements: Array, owner_indices: Array) -> None:
        """Add the attributes `elements`. `owner_indices` has each element's index of its trace or event."""
        key_codes = batch.keys.indices.fill_null(0).to_numpy()[batch.codes[elements]]
        keys, is_nested = batch.keys.dictionary.to_pylist(), batch.has_name(*_NESTED_TAGS)[elements]
        self.nested_columns |= {
            _get_column_name(scope, keys[code]) for code in np.unique(key_codes[is_nested])
        }
        # NumPy sorts integers of up to 16 bits by radix sort.
        elements = elements[np.argsort(key_codes.astype(np.min_scalar_type(len(keys))), kind="stable")]
        cells = np.array([owner_indices[elements], self._value_count + batch.codes[elements]], dtype=np.int32)
        counts = np.bincount(key_codes)
        ends = counts.cumsum()
        for code in np.flatnonzero(counts):
            key_cells = cells[:, ends[code] - counts[code] : ends[code]].copy()
            self._cells[_get_column_name(scope, keys[code])][scope].append(key_cells)

    def _add_defaults(self, batch: ElementBatch, is_attribute: Array) -> None:
        if not (is_global := batch.has_name("global")).any():
            return
        parents = _find_ancestors(batch.depths, 1)
        for element in np.flatnonzero(is_attribute & (batch.depths == 2) & is_global[parents]):
            scope, key = batch.keys.take(batch.codes[[parents[element], element]]).to_pylist()
            self._defaults.setdefault(_get_column_name(scope, key), self._value_count + batch.codes[element])

    def build_table(self, excluded_columns: set[str], use_defaults: bool) -> pd.DataFrame:
        """Build the table, with its columns in alphabetical order. This consumes the collected attributes."""
        trace_indices, values = np.concatenate(self._trace_indices), pyarrow.concat_arrays(self._values)
        self._values.clear()
        columns = {}
        for name in sorted(self._cells.keys() - excluded_columns):
            cells = self._cells.pop(name)
            indices = np.full(
                self.event_count, self._defaults.get(name, -1) if use_defaults else -1, np.int32
            )
            _assign_cells(indices, cells["event"])
            if cells["trace"]:
                trace_values = np.full(self.trace_count, -1, np.int32)
                _assign_cells(trace_values, cells["trace"])
                trace_values = trace_values[trace_indices]
                indices = np.where(trace_values >= 0, trace_values, indices)
            # Batches repeat values, so the column's value indices are reduced to codes of distinct values.
            used = pyarrow.array(indices, mask=indices < 0).dictionary_encode()
            columns[name] = compact_dictionary_array(
                values.take(used.dictionary).dictionary_encode().take(used.indices)
            )
        return pyarrow.table(columns | {TRACE_NUMBER_COLUMN: trace_indices + 1}).to_pandas()


def _find_ancestors(depths: Array, depth: int) -> Array:
    """Return the index of the latest element at `depth`, which is the ancestor of a deeper element."""
    is_at_depth = depths == depth
    return np.append(0, np.flatnonzero(is_at_depth))[is_at_depth.cumsum()]


def _get_column_name(scope: str | None, key: str) -> str:
    return f"case:{key}" if scope == "trace" else key


def _assign_cells(value_indices: Array, cells: list[Array]) -> None:
    """Write `cells` into `value_indices` in reverse order, so that the first of duplicate keys is kept."""
    for owner_indices, batch_value_indices in reversed(cells):
        value_indices[owner_indices[::-1]] = batch_value_indices[::-1]


def resolve_traces(
    table: pd.DataFrame, name: str, options: Reading, diagnostics: ReadDiagnostics
) -> pd.DataFrame:
    """Replace `TRACE_NUMBER_COLUMN` by unique case ids, and reject events without activity or timestamp."""
    trace_numbers = table.pop(TRACE_NUMBER_COLUMN)
    if not options.case:
        table[_CASE_KEY] = _build_case_ids(table.get(_CASE_KEY), trace_numbers, diagnostics)
    for key, requested in ((_ACTIVITY_KEY, options.activity), (_TIMESTAMP_KEY, options.timestamp)):
        if key in table and requested in (None, key) and table[key].hasnans:
            raise _make_missing_attribute_error(table[table[key].isna()], trace_numbers, key, name)
    return table


def _detect_xml_encoding(stream: BinaryIO) -> str:
    """Return the encoding from the byte order mark, else from the XML declaration, else UTF-8."""
    header = stream.read(200)
    stream.seek(0)
    if header.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    match = _ENCODING_DECLARATION_PATTERN.match(header)
    return match[1].decode().lower() if match else "utf-8"


def _build_case_ids(
    names: pd.Series | None, trace_numbers: pd.Series, diagnostics: ReadDiagnostics
) -> pd.Series:
    """Return each event's case id: its trace name, plus the trace number if that is missing or duplicated."""
    if names is None:
        diagnostics.warnings.append("The traces have no concept:name, so cases are numbered in file order.")
        return trace_numbers.astype("str")
    is_first = trace_numbers != trace_numbers.shift()
    trace_names = names[is_first].astype("str")
    trace_names = trace_names.mask(trace_names.isin(NULL_MARKERS)).fillna("")
    ambiguous_names = trace_names[(trace_names == "") | trace_names.duplicated(keep=False)]
    if ambiguous_names.empty:
        return names
    examples = format_list(map(repr, ambiguous_names.unique()), 3)
    diagnostics.warnings.append(
        f"Traces with a missing or duplicate name: {len(ambiguous_names):,} ({examples}). Each is a separate "
        f"case, with its trace number appended. --case {_CASE_KEY} merges traces with the same name."
    )
    numbered_names = (trace_names + " #" + trace_numbers[is_first].astype("str")).str.strip()
    case_ids = trace_names.mask(trace_names.isin(ambiguous_names), numbered_names)
    return case_ids.iloc[is_first.cumsum() - 1].set_axis(names.index)


def _make_missing_attribute_error(
    events: pd.DataFrame, trace_numbers: pd.Series, key: str, name: str
) -> UserError:
    """Build the error for `events`, which lack the attribute `key`. It identifies the first of them."""
    activity, case_id = events.iloc[0].get(_ACTIVITY_KEY), events.iloc[0].get(_CASE_KEY)
    event = f"The event {activity!r}" if pd.notna(activity) else "An event"
    trace = repr(case_id) if pd.notna(case_id) else f"number {trace_numbers[events.index[0]]}"
    total = f" ({len(events):,} such events in total)" if len(events) > 1 else ""
    return UserError(f"{event} of trace {trace} in {name} has no {key}{total}. Add it, or remove the event.")
