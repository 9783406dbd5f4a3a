"""CSV reading with delimiter and header detection. All cells are read as strings."""

import codecs
import csv
import io
import re
from collections import Counter
from itertools import islice

import numpy as np
import pandas as pd
import pyarrow
import pyarrow.compute
import pyarrow.csv

from zoo.data.events import Array
from zoo.data.parsing.column_names import deduplicate_names
from zoo.errors import UserError
from zoo.limits import MAX_COLUMNS, check_limit, check_table_size

_DELIMITERS = ",;\t|"
_SAMPLE_BYTES, _SAMPLE_ROWS = 1 << 18, 200
# Excel declares the delimiter in this optional line before the header.
_DELIMITER_DECLARATION = re.compile(rb'\A"?sep=."?[,;\t]*(?:\r\n?|\n)')


def read_delimited(content: bytes, source_name: str) -> pd.DataFrame:
    """Parse the UTF-8 CSV `content` into string columns. Error messages refer to it as `source_name`."""
    content = content.removeprefix(codecs.BOM_UTF8)
    if declaration := _DELIMITER_DECLARATION.match(content):
        content = content[declaration.end() :]
    sample = content[:_SAMPLE_BYTES].decode(errors="ignore")
    delimiter = max(_DELIMITERS, key=lambda candidate: _detect_layout(sample, candidate)[0])
    _, width, header_line = _detect_layout(sample, delimiter)
    if width < 2:
        raise UserError(
            f"{source_name} is not a table with several columns. "
            "Use a header row, and commas, semicolons or tabs as delimiters."
        )
    check_limit(width, MAX_COLUMNS, f"The column count of {source_name} is", "Export fewer columns.")
    row_errors: list[str] = []

    def handle_invalid_row(row: pyarrow.csv.InvalidRow) -> str:
        if not row.text.strip(delimiter + " \t"):
            return "skip"
        row_errors.append(f"row {row.number} has {row.actual_columns} cells, not {width} ({row.text[:80]!r})")
        return "error"

    names, message = [str(index) for index in range(width)], f"{source_name} is cut off or malformed"
    try:
        reader = pyarrow.csv.open_csv(
            pyarrow.BufferReader(content),
            pyarrow.csv.ReadOptions(skip_rows=header_line, column_names=names, use_threads=False),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter, newlines_in_values=True, invalid_row_handler=handle_invalid_row
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pyarrow.large_string())),
        )
        batches, row_count = [], -1
        for batch in reader:
            batches.append(batch)
            row_count += len(batch)
            check_table_size(row_count, width, f"the first part of {source_name}")
    except pyarrow.ArrowInvalid as error:
        cause = row_errors[0] if row_errors else error
        raise UserError(f"{message}: {cause}. Correct the file or export it again.") from None
    table = pyarrow.Table.from_batches(batches)
    # After an unterminated quote, the rest of the file is parsed into the last cell.
    last_cell = table.column(width - 1)[-1].as_py()
    if last_cell and content.endswith(b'"' + last_cell.replace('"', '""').encode()):
        raise UserError(f"{message}: a quote in data row {len(table) - 1} never closes. Correct that row.")
    return promote_header_row(table)


def _detect_layout(sample: str, delimiter: str) -> tuple[int, int, int]:
    """Return the cell count of the rows that match the header's width, that width, and the header's line."""
    reader = csv.reader(io.StringIO(sample[: csv.field_size_limit()], newline=""), delimiter=delimiter)
    rows, line = [], 0
    for cells in islice(reader, _SAMPLE_ROWS):
        rows.append((line, len(cells), sum(bool(cell.strip()) for cell in cells)))
        line = reader.line_num
    # Title rows above the header have one or two non-empty cells.
    min_value_count = 3 if any(value_count >= 3 for *_, value_count in rows) else 2
    table_rows = [(line, width) for line, width, value_count in rows if value_count >= min_value_count]
    if not table_rows:
        return 0, 0, 0
    header_line, width = table_rows[0]
    return Counter(width for _, width in table_rows)[width] * width, width, header_line


def promote_header_row(table: pyarrow.Table) -> pd.DataFrame:
    """Convert a table of strings to a DataFrame, with its first row as the header.

    Blank rows, unnamed columns and repeated header rows (from concatenated exports) are dropped.
    """
    header = [column[0].as_py().strip() for column in table.columns]
    # The first column excludes nearly all rows, so the other columns are compared only for the candidates.
    first_column = pyarrow.compute.utf8_trim_whitespace(table.column(0))
    is_candidate = pyarrow.compute.is_in(first_column, pyarrow.array(["", header[0]])).to_numpy()
    candidates, data_rows = np.flatnonzero(is_candidate), table.slice(1)
    if len(candidates) > 1:
        keep_mask = np.ones(len(table), dtype=bool)
        keep_mask[_find_matching_rows(table, candidates, header)] = False
        keep_mask[_find_matching_rows(table, candidates, [""] * len(header))] = False
        data_rows = table.filter(keep_mask)
    columns = [pd.array(column, dtype="str") for name, column in zip(header, data_rows, strict=True) if name]
    names = deduplicate_names([name for name in header if name])
    return pd.DataFrame(dict(zip(names, columns, strict=True)), copy=False)


def _find_matching_rows(table: pyarrow.Table, rows: Array, texts: list[str]) -> Array:
    """Return the indices in `rows` whose cells equal `texts`, ignoring outer whitespace."""
    for column, text in zip(table.columns, texts, strict=True):
        cells = pyarrow.compute.utf8_trim_whitespace(column.take(rows))
        rows = rows[pyarrow.compute.equal(cells, text).to_numpy()]
    return rows
