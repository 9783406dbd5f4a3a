"""Reads the small text file or workbook that an option names, such as a list of holidays or of cases."""

from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook

from harness.logs.diagnostics.record import ReadDiagnostics
from harness.logs.readers.files import convert_to_utf8
from zoo.data.parsing.cells import to_string
from zoo.errors import UserError

_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")


def read_option_file(path: Path, option: str, max_sheets: int | None = None) -> list[str]:
    """Return the lines of `path`. A row of a workbook's first `max_sheets` sheets is joined by semicolons."""
    try:
        if path.suffix.lower() not in _WORKBOOK_SUFFIXES:
            content = convert_to_utf8(path.read_bytes(), str(path), None, ReadDiagnostics())
            return content.decode("utf-8-sig").splitlines()
        workbook = CalamineWorkbook.from_path(path)
        sheets = [
            workbook.get_sheet_by_name(name, load_merged_cells=False)
            for name in workbook.sheet_names[:max_sheets]
        ]
        return [";".join(map(_format_cell, row)) for sheet in sheets for row in sheet.to_python()]
    except (OSError, CalamineError) as error:
        raise UserError(f"Cannot read {path} ({option}): {error}.") from None


def _format_cell(cell: object) -> str:
    text = to_string(cell)
    return '"{}"'.format(text.replace('"', '""')) if ";" in text else text
