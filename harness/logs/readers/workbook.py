"""Reader for Excel and OpenDocument workbooks. Every cell is converted to a string, as in a CSV file."""

import zipfile
from datetime import date, timedelta
from typing import Any, BinaryIO

import pandas as pd
import pyarrow
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from harness.logs.diagnostics.record import ReadDiagnostics
from harness.logs.read_options import Reading
from harness.logs.readers.size_limits import check_document_size
from harness.logs.schema_inference.column_names import match_required_columns
from zoo.data.parsing.cells import to_string
from zoo.data.parsing.delimited import promote_header_row
from zoo.errors import UserError, format_list, make_unknown_name_error

Rows = list[list[Any]]

# A sheet is treated as notes if the longest sheet has at least this many times as many rows.
_MAX_ROW_COUNT_RATIO = 10


def read_workbook(
    stream: BinaryIO, name: str, options: Reading, diagnostics: ReadDiagnostics
) -> pd.DataFrame:
    """Read the sheet `options.sheet`, or else the one visible sheet that contains an event table."""
    if zipfile.is_zipfile(stream):
        check_document_size(sum(member.file_size for member in zipfile.ZipFile(stream).infolist()), name)
    stream.seek(0)
    try:
        workbook = CalamineWorkbook.from_filelike(stream)
        sheets = {
            title: _skip_title_rows(workbook.get_sheet_by_name(title, load_merged_cells=False).to_python())
            for title in _list_sheet_titles(workbook, options.sheet)
        }
    except CalamineError as error:
        raise UserError(f"Cannot read {name} as a workbook ({error}). Save it again.") from None
    tables = {title: rows for title, rows in sheets.items() if len(rows) > 1}
    if not tables:
        raise UserError(
            f"{name} has no table on the sheet {format_list(map(repr, sheets))}. Add a header row above the "
            "events, or select a hidden sheet with --sheet."
        )
    candidates = _find_event_sheets(tables, options)
    if len(candidates) > 1:
        titles = format_list(map(repr, candidates))
        raise UserError(f"{name} has a table on each of the sheets {titles}. Select one with --sheet.")
    diagnostics.sheet = sheet = candidates[0]
    if titles := format_list(repr(title) for title in tables if title != sheet):
        diagnostics.warnings.append(f"Read sheet {sheet!r} and skipped {titles}. Set --sheet to override.")
    columns = [list(map(_format_cell, cells)) for cells in zip(*tables[sheet], strict=True)]
    return promote_header_row(pyarrow.table({str(index): cells for index, cells in enumerate(columns)}))


def _format_cell(cell: object) -> str:
    return to_string(cell.total_seconds() if isinstance(cell, timedelta) else cell)


def _list_sheet_titles(workbook: CalamineWorkbook, requested: str | None) -> list[str]:
    """List the titles that match `requested` case-insensitively, or all visible titles if it is unset."""
    if not requested:
        return [sheet.name for sheet in workbook.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
    key = requested.strip().casefold()
    if titles := [title for title in workbook.sheet_names if title.strip().casefold() == key]:
        return titles
    raise make_unknown_name_error("sheet", requested, workbook.sheet_names)


def _find_event_sheets(tables: dict[str, Rows], options: Reading) -> list[str]:
    """Return the sheets whose header has all required columns, or else long sheets, preferably with dates."""
    headers = {title: list(map(str, rows[0])) for title, rows in tables.items()}
    if titles := [title for title, header in headers.items() if all(match_required_columns(header, options))]:
        return titles
    max_row_count = max(map(len, tables.values()))
    titles = [title for title, rows in tables.items() if len(rows) * _MAX_ROW_COUNT_RATIO > max_row_count]
    return [title for title in titles if any(isinstance(cell, date) for cell in tables[title][1])] or titles


def _skip_title_rows(rows: Rows) -> Rows:
    """Return `rows` starting at the header. Title rows above it have at most two non-empty cells."""
    cell_counts = [sum(bool(str(cell).strip()) for cell in row) for row in rows[:1000]]
    min_cell_count = max(min(max(cell_counts, default=0), 3), 2)
    return next((rows[index:] for index, count in enumerate(cell_counts) if count >= min_cell_count), [])
