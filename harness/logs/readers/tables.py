"""Reading, normalising and concatenating typed tables: DataFrames, Parquet files and JSON records."""

from collections.abc import Sequence
from typing import Any, BinaryIO

import numpy as np
import pandas as pd
import pyarrow.compute
import pyarrow.parquet
from pandas.api.types import union_categoricals

from harness.logs.diagnostics.record import ReadDiagnostics
from harness.logs.readers.size_limits import check_uncompressed_size
from zoo import limits
from zoo.data.parsing.cells import is_text_column, to_string
from zoo.data.parsing.column_names import deduplicate_names
from zoo.data.parsing.timestamps import to_naive_utc
from zoo.data.totals import drop_totals_rows
from zoo.errors import UserError

NESTED_VALUES_REASON = "it holds lists or records"
# Non-text bytes up to this length are treated as an id, and longer values as a binary document or image.
_MAX_ID_BYTES = 32
_DELTA_ENCODINGS = frozenset({"DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"})


def read_parquet(stream: BinaryIO, name: str, diagnostics: ReadDiagnostics) -> pd.DataFrame:
    """Read the Parquet file `name` from `stream`, flattening struct columns."""
    metadata = pyarrow.parquet.read_metadata(stream)
    limits.check_table_size(metadata.num_rows, metadata.num_columns, name)
    row_groups = list(map(metadata.row_group, range(metadata.num_row_groups)))
    check_uncompressed_size(sum(group.total_byte_size for group in row_groups), name)
    indices = _list_dictionary_columns(metadata.schema, row_groups)
    # With the default unit, nanoseconds, the year 9999 in an INT96 column overflows to 1816.
    file = pyarrow.parquet.ParquetFile(stream, read_dictionary=indices, coerce_int96_timestamp_unit="us")
    table = file.read().flatten()
    if len(set(table.column_names)) < table.num_columns:
        table = table.rename_columns(deduplicate_names(table.column_names))
    for index, field in enumerate(table.schema):
        if pyarrow.types.is_dictionary(field.type):
            values = compact_dictionary_array(table[index].combine_chunks())
            table = table.set_column(index, field.name, values)
    return normalize_table(table.to_pandas(split_blocks=True), diagnostics)


def _list_dictionary_columns(
    schema: pyarrow.parquet.ParquetSchema, row_groups: Sequence[pyarrow.parquet.RowGroupMetaData]
) -> list[int]:
    """List the indices of the string columns that pyarrow can read as dictionaries.

    It cannot for a delta encoding, nor for a field of a list, map or struct with several row groups.
    """
    return [
        index
        for index, column in enumerate(schema)
        if column.logical_type.type == "STRING"
        and (column.path, column.max_repetition_level) == (column.name, 0)
        and all(_DELTA_ENCODINGS.isdisjoint(group.column(index).encodings) for group in row_groups)
    ]


def compact_dictionary_array(values: pyarrow.DictionaryArray) -> pyarrow.Array:
    """Decode `values` if over half of them are distinct, and otherwise sort their dictionary.

    pandas sorts and groups a categorical column by the order of its categories, which must be that of text.
    """
    if 2 * len(values.dictionary) > len(values):
        return values.dictionary_decode()
    order = pyarrow.compute.sort_indices(values.dictionary)
    new_codes = pyarrow.compute.sort_indices(order).cast(values.indices.type)
    return pyarrow.DictionaryArray.from_arrays(new_codes.take(values.indices), values.dictionary.take(order))


def read_json_records(document: Any, name: str, diagnostics: ReadDiagnostics) -> pd.DataFrame:
    """Convert a JSON array of events, or an object with exactly one array, to a table.

    Nested objects are flattened to columns with dotted names.
    """
    if isinstance(document, dict):
        arrays = [value for value in document.values() if isinstance(value, list)]
        document = arrays[0] if len(arrays) == 1 else None
    if not isinstance(document, list) or not all(isinstance(record, dict) for record in document):
        raise UserError(f"{name} is not an OCEL file or a JSON array of event objects. Export it as CSV.")
    # The object dtype prevents a long integer id from becoming a float when one record lacks it.
    return normalize_table(pd.DataFrame(list(map(_flatten_record, document)), dtype=object), diagnostics)


def _flatten_record(record: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    cells: dict[str, Any] = {}
    for key, value in record.items():
        name = prefix + key
        cells |= _flatten_record(value, f"{name}.") if isinstance(value, dict) else {name: value}
    return cells


def concat_tables(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Concatenate the rows of `tables`, preserving values if a column is missing or differs in dtype."""
    columns = {}
    for name in dict.fromkeys(name for table in tables for name in table.columns):
        chunks, offset = [], 0
        for table in tables:
            # An all-null chunk must not influence the column's dtype.
            if name in table and table[name].notna().any():
                chunks.append(table[name].set_axis(pd.RangeIndex(offset, offset + len(table))))
            offset += len(table)
        columns[name] = _concat_chunks(chunks).reindex(pd.RangeIndex(offset))
    return pd.DataFrame(columns, copy=False)


def _concat_chunks(chunks: list[pd.Series]) -> pd.Series:
    """Concatenate the chunks of one column into a nullable dtype that represents all their values."""
    if not chunks:
        return pd.Series(dtype="str")
    if all(chunk.dtype.kind == "M" for chunk in chunks):
        times = pd.concat([pd.Series(to_naive_utc(pd.DatetimeIndex(chunk)), chunk.index) for chunk in chunks])
        zone = next(filter(None, (chunk.dt.tz for chunk in chunks)), None)
        return times.dt.tz_localize("UTC").dt.tz_convert(zone) if zone else times
    if all(map(is_text_column, chunks)) and any(chunk.dtype == "category" for chunk in chunks):
        values = union_categoricals([chunk.astype("category").cat.as_unordered() for chunk in chunks])
        return pd.Series(values, np.concatenate([chunk.index for chunk in chunks]))
    # Nullable integers avoid the conversion to float, which would round long ids.
    chunks = [chunk.convert_dtypes() if chunk.dtype.kind in "iub" else chunk for chunk in chunks]
    if all(chunk.dtype == chunks[0].dtype for chunk in chunks):
        return pd.concat(chunks)
    return pd.concat([chunk.astype(object) for chunk in chunks])


def normalize_table(table: pd.DataFrame, diagnostics: ReadDiagnostics) -> pd.DataFrame:
    """Move index levels to columns, deduplicate names, and drop empty rows, totals and unusable columns.

    Unusable columns are recorded in `diagnostics.unusable_columns`.
    """
    limits.check_limit(table.shape[1], limits.MAX_COLUMNS, "The column count is", "Export fewer columns.")
    index_levels = [name for name in table.index.names if name is not None and name not in table]
    table = table.reset_index(index_levels) if index_levels else table
    table = table.set_axis(deduplicate_names([str(name) for name in table.columns]), axis="columns")
    for name, column in table.items():
        if isinstance(column.dtype, pd.ArrowDtype) and column.dtype.kind in "OVS":
            table[name] = column = column.astype(object)
        if column.dtype == object and (reason := _get_unusable_reason(column)):
            diagnostics.unusable_columns[str(name)] = reason
        elif column.dtype.kind == "c":
            diagnostics.unusable_columns[str(name)] = "it holds complex numbers"
    table = table.drop(columns=[name for name in diagnostics.unusable_columns if name in table])
    if table.shape[1] and table.iloc[:, 0].hasnans:
        table = table.dropna(how="all")
    table, warnings = drop_totals_rows(table)
    diagnostics.warnings += warnings
    return table.reset_index(drop=True)


def _get_unusable_reason(column: pd.Series) -> str | None:
    """Return the reason to drop an object column with binary or nested values, or `None` if it is usable."""
    inferred_type = pd.api.types.infer_dtype(column, skipna=True)
    if inferred_type == "bytes":
        long_cells = (cell for cell in column.dropna() if len(cell) > _MAX_ID_BYTES)
        return "it holds binary data" if any(to_string(cell) == cell.hex() for cell in long_cells) else None
    nested_types = list | tuple | set | dict | np.ndarray | bytearray
    is_nested = inferred_type.startswith("mixed") and any(isinstance(cell, nested_types) for cell in column)
    return NESTED_VALUES_REASON if is_nested else None
