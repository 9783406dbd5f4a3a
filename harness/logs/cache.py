"""Conversion of raw table columns to their schema types, and a Parquet cache of the converted tables."""

import json
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

import pandas as pd
import pyarrow.parquet
from filelock import FileLock

from harness.common.directories import get_cache_directory
from harness.common.files import compute_file_digest
from harness.logs.diagnostics.record import ReadDiagnostics
from zoo.data.events import Categories
from zoo.data.parsing.cells import normalize_text, to_categories
from zoo.data.parsing.offsets import to_zoned_column
from zoo.data.parsing.timestamps import ISO
from zoo.data.row_numbers import INPUT_ROW_INDEX
from zoo.data.schema import Schema
from zoo.files import write_atomically
from zoo.storage import from_json

# Increment this when a reader's table or schema changes for the same input file. It invalidates the cache.
READER_VERSION = 6

ParsedTable = tuple[pd.DataFrame, Schema, ReadDiagnostics]


def parse_columns(table: pd.DataFrame, schema: Schema) -> pd.DataFrame:
    """Convert the columns of `schema` to categoricals, floats and timestamps, and drop all others."""
    columns: dict[str, object] = {}
    for name in table.columns:
        if name == schema.timestamp or schema.attributes.get(name) == "date":
            columns[name] = to_zoned_column(table[name], schema.formats.get(name, ISO), schema.timezone)
        elif name in schema.attributes:
            columns[name] = schema.read_attribute(table, name)
        elif name in schema.columns:
            columns[name] = to_categories(table[name], schema.strip_whitespace)
        if isinstance(column := columns.get(name), Categories):
            columns[name] = pd.Categorical.from_codes(column.codes, pd.Index(column.names, dtype="str"))
    return pd.DataFrame(columns, table.index, copy=False)


def is_trimmed(table: pd.DataFrame) -> bool:
    """Return whether `normalize_text` leaves every category of `table` unchanged."""
    categories = (column.cat.categories.tolist() for _, column in table.items() if column.dtype == "category")
    return all(names == list(map(normalize_text, names)) for names in categories)


def get_or_parse_table(key: str, parse_table: Callable[[], ParsedTable]) -> ParsedTable:
    """Load the table cached under `key`, or call `parse_table` and cache its result.

    A checksum mismatch counts as a cache miss, because a corrupt Parquet file can load with wrong values.
    """
    path = get_cache_directory() / "parsed" / f"{key}-{READER_VERSION}.parquet"
    checksum_path = path.with_suffix(".sha256")
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        is_cached = path.exists() and checksum_path.exists()
        if not is_cached or checksum_path.read_bytes() != compute_file_digest(path).encode():
            parsed_table = parse_table()
            _write_table(path, *parsed_table)
            checksum_path.write_text(compute_file_digest(path))
            return parsed_table
        arrow_table = pyarrow.parquet.ParquetFile(path).read()
    schema, diagnostics = json.loads(arrow_table.schema.metadata[b"ppm-zoo"])
    table = arrow_table.to_pandas()
    table = table.set_index(INPUT_ROW_INDEX) if INPUT_ROW_INDEX in table else table
    return table, from_json(schema, Schema), ReadDiagnostics(**diagnostics)


def _write_table(path: Path, table: pd.DataFrame, schema: Schema, diagnostics: ReadDiagnostics) -> None:
    metadata = {"ppm-zoo": json.dumps([asdict(schema), asdict(diagnostics)])}
    arrow_table = pyarrow.Table.from_pandas(table).replace_schema_metadata(metadata)
    categories = [name for name, column in table.items() if column.dtype == "category"]
    with write_atomically(path) as temp_path:
        pyarrow.parquet.write_table(arrow_table, temp_path, use_dictionary=categories, write_statistics=False)
