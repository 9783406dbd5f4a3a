"""Writes CSV and xlsx files in which no text cell can be evaluated as a formula."""

import json
import math
from collections.abc import Mapping, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any, TextIO

import pandas as pd

from zoo.data.parsing.cells import to_string
from zoo.errors import UserError
from zoo.files import write_atomically

# Matches the start of a cell that a spreadsheet would evaluate as a formula, except a plain signed number.
_FORMULA_PATTERN = r"^(?![+-]?\d*\.?\d+$)(?=[=+\-@\t\r])"
_MAX_SHEET_ROWS, _WIDTH_SAMPLE_ROWS, _MAX_COLUMN_WIDTH = 2**20, 200, 70
_EXCEL_DIGITS = 15
# `datetime` is a subclass of `date`, so it comes first.
_NUMBER_FORMATS = {datetime: "yyyy-mm-dd hh:mm", date: "yyyy-mm-dd", time: "hh:mm:ss", timedelta: "[h]:mm:ss"}


def write_table(
    table: pd.DataFrame,
    destination: Path | TextIO,
    legend: Mapping[str, str] | None = None,
    percent_columns: Sequence[str] = (),
) -> None:
    """Write `table` as xlsx if `destination` has that suffix, and else as CSV.

    Lists are written as JSON, and timestamps with a time zone in UTC.

    Args:
        table: The rows to write.
        destination: A text stream, or a file, which is replaced atomically.
        legend: For xlsx, the names and descriptions to list on a second sheet.
        percent_columns: For xlsx, the columns to format as percentages.
    """
    table = encode_lists_as_json(table)
    table = table.assign(**{name: _normalize_times(table[name]) for name in table})
    if not isinstance(destination, Path):
        _write_csv(table, destination)
        return
    if destination.suffix.lower() not in (".xlsx", ".csv", ".txt", ".gz", ""):
        raise UserError(f"Cannot write a {destination.suffix} file. Specify a .csv or .xlsx file.")
    with write_atomically(destination) as temporary_path:
        if destination.suffix.lower() == ".xlsx":
            _write_workbook(table, temporary_path, legend or {}, percent_columns)
        else:
            _write_csv(table, temporary_path)


def encode_lists_as_json(table: pd.DataFrame) -> pd.DataFrame:
    """Return `table` with each column that contains lists encoded as JSON strings."""
    names = [name for name in table if table[name].dtype == object and list in set(map(type, table[name]))]
    encoded = {name: [json.dumps(cell, ensure_ascii=False) for cell in table[name]] for name in names}
    return table.assign(**encoded)


def _normalize_times(column: pd.Series) -> pd.Series:
    """Convert zoned timestamps to naive UTC, like the other time columns. Excel has no time zones."""
    kind = pd.api.types.infer_dtype(column)
    if kind in ("datetime", "datetime64"):
        return pd.to_datetime(column, utc=True).dt.tz_convert(None)
    return pd.to_timedelta(column) if kind == "timedelta" else column


def _write_csv(table: pd.DataFrame, destination: Path | TextIO) -> None:
    header = _escape_formulas(pd.Series(table.columns, dtype="str")).tolist()
    (table.apply(_escape_formulas) if len(table) else table).to_csv(destination, index=False, header=header)


def _write_workbook(
    table: pd.DataFrame, path: Path, legend: Mapping[str, str], percent_columns: Sequence[str]
) -> None:
    """Write `table` with a frozen header, filters and print settings, and `legend` on the sheet About."""
    import xlsxwriter

    if len(table) >= _MAX_SHEET_ROWS:
        raise UserError(f"{len(table):,} rows exceed the xlsx limit of {_MAX_SHEET_ROWS - 1:,}. Use .csv.")
    with xlsxwriter.Workbook(path) as workbook:
        formats = {kind: workbook.add_format({"num_format": code}) for kind, code in _NUMBER_FORMATS.items()}
        sheet = workbook.add_worksheet()
        header_format = workbook.add_format({"bold": True, "bg_color": "#E8ECF2", "bottom": 1})
        percent_format = workbook.add_format({"num_format": "0%"})
        for index, name in enumerate(table.columns):
            cells = table[name].astype(object).where(table[name].notna(), None).tolist()
            sheet.write_string(0, index, name, header_format)
            for row, cell in enumerate(cells, 1):
                if cell is None or cell == "":
                    continue
                if _is_excel_value(cell):
                    cell_format = next((formats[kind] for kind in formats if isinstance(cell, kind)), None)
                    sheet.write(row, index, cell, cell_format)
                else:
                    # `write` would turn some text into a formula or a link.
                    sheet.write_string(row, index, to_string(cell))
            # The header needs 3 extra characters for its filter button.
            width = max([len(name) + 3, *(len(to_string(cell)) for cell in cells[:_WIDTH_SAMPLE_ROWS])])
            column_format = percent_format if name in percent_columns else None
            sheet.set_column(index, index, min(width + 1, _MAX_COLUMN_WIDTH), column_format)
            if name in percent_columns and name.endswith("risk"):
                scale = {"min_type": "num", "max_type": "num", "min_value": 0, "max_value": 1}
                colors = {"type": "2_color_scale", "min_color": "#FFFFFF", "max_color": "#F4978E"}
                sheet.conditional_format(1, index, max(len(table), 1), index, scale | colors)
        sheet.freeze_panes(1, 1)
        sheet.autofilter(0, 0, len(table), len(table.columns) - 1)
        sheet.set_landscape()
        sheet.fit_to_pages(1, 0)
        sheet.repeat_rows(0)
        if legend:
            legend_sheet = workbook.add_worksheet("About")
            for row, (name, description) in enumerate(legend.items()):
                legend_sheet.write_string(row, 0, name)
                legend_sheet.write_string(row, 1, description)
            legend_sheet.autofit()


def _is_excel_value(cell: Any) -> bool:
    """Whether Excel can store and display `cell` as a boolean, number, date, time or duration."""
    match cell:
        case float():
            return math.isfinite(cell)
        case int() | Decimal():
            return abs(cell) < 10**_EXCEL_DIGITS and Decimal(f"{cell:.{_EXCEL_DIGITS}g}") == cell
        case date():
            # Excel's calendar starts in 1900 and miscounts that year. The end of 9999 would round up.
            return 1900 < cell.year < 9999
        case time():
            return cell.tzinfo is None
        case timedelta():
            return cell >= timedelta(0)
    return False


def _escape_formulas(cells: pd.Series) -> pd.Series:
    """Prefix an apostrophe to each text cell that a spreadsheet would evaluate as a formula."""
    if pd.api.types.is_numeric_dtype(cells) or pd.api.types.is_datetime64_any_dtype(cells):
        return cells
    if cells.dtype != "str":
        texts = [to_string(cell) if isinstance(cell, bytes | Decimal) else cell for cell in cells]
        cells = pd.Series(texts, cells.index, dtype=object).astype("str")
    return cells.astype(object).str.replace(_FORMULA_PATTERN, "'", regex=True)
