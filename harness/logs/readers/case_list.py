"""Reader for a list of case ids: one id on each line, or a table with the case column."""

import csv
from collections.abc import Iterable
from pathlib import Path

from harness.logs.readers.option_file import read_option_file
from zoo.data.parsing.cells import to_string
from zoo.data.parsing.column_names import is_same_column_name
from zoo.errors import UserError, format_list
from zoo.limits import check_limit

_MAX_FILE_BYTES = 5_000_000
_DELIMITERS = "\t;,|"


def read_case_ids(
    source: str | Path | Iterable[object], case_column: str, known_ids: Iterable[str]
) -> list[str]:
    """Return the ids in the text file or workbook `source`, or convert the items of `source` to ids.

    A table needs the column `case_column`, unless it has only one column. The first line is then a header
    if it has no digit and is not in `known_ids`.
    """
    if not isinstance(source, str | Path):
        return _to_ids(source)
    if not (path := Path(source).expanduser()).is_file():
        raise UserError(f"--cases must be a file of case ids, and {path.absolute()} is not a file.")
    check_limit(
        path.stat().st_size, _MAX_FILE_BYTES, f"The byte count of {path} (--cases) is", "List only the ids."
    )
    lines = [
        line for line in read_option_file(path, "--cases", max_sheets=1) if line.strip(f" {_DELIMITERS}")
    ]
    if not lines or lines[0].strip().strip('"') in set(known_ids):
        return _to_ids(line.strip().strip('"') for line in lines)
    try:
        header, *rows = csv.reader(lines, delimiter=max(_DELIMITERS, key=lines[0].count))
    except csv.Error as error:
        raise UserError(f"Cannot read {path} (--cases): {error}. List one id on each line.") from None
    if indices := [index for index, name in enumerate(header) if is_same_column_name(name, case_column)]:
        return _to_ids(row[indices[0]] for row in rows if len(row) > indices[0])
    if len(header) > 1:
        raise UserError(
            f"{path} (--cases) lacks the case column {case_column!r}. Its columns are "
            f"{format_list([name[:40] for name in header], 10)}. Rename one, or list one id on each line."
        )
    return _to_ids(row[0] for row in ([header, *rows] if any(map(str.isdigit, header[0])) else rows))


def _to_ids(cells: Iterable[object]) -> list[str]:
    return [case_id for cell in cells if (case_id := to_string(cell).strip())]
