"""Splits a wide table into column groups that each fit the width of an A4 page."""

from harness.reporting.tables.cells import Cell, Table

# Widths are in characters. A column with a cell wider than `_MAX_NUMBER_WIDTH` is text, which wraps.
_PAGE_WIDTH, _MAX_NUMBER_WIDTH, _TEXT_WIDTH, _PADDING = 124, 28, 22, 2


def is_text_column(table: Table, column: int) -> bool:
    """Return whether the column at index `column` is left-aligned and wraps."""
    has_caveat = any(get_caveat(table, row, column) for row in table.rows)
    return column == 0 or has_caveat or _get_max_length(table, column) > _MAX_NUMBER_WIDTH


def split_columns(table: Table) -> list[list[int]]:
    """Split the column indices into groups of about equal width, each of which starts with the key columns.

    The caveat column is in no group, because its text is rendered inside the outcome's cell.
    """
    keys = list(range(table.key_column_count))
    columns = [index for index in range(len(keys), len(table.header)) if index != _find_caveat_column(table)]
    widths = [_estimate_width(table, column) for column in columns]
    available_width = _PAGE_WIDTH - sum(_estimate_width(table, column) for column in keys)
    target_width = sum(widths) / max(-(-sum(widths) // available_width), 1)
    groups, used_width = [[*keys]], 0
    for column, width in zip(columns, widths, strict=True):
        if used_width and (used_width + width > available_width or used_width >= target_width):
            groups.append([*keys])
            used_width = 0
        groups[-1].append(column)
        used_width += width
    return groups


def has_text(table: Table, row: list[Cell], columns: list[int]) -> bool:
    """Return whether `row` has a non-empty cell in any of `columns` after the key columns."""
    return any(row[column].text for column in columns[table.key_column_count :])


def get_caveat(table: Table, row: list[Cell], column: int) -> str:
    """Return the caveat of `row` if `column` is the outcome that it qualifies, or else an empty string."""
    caveat_column = _find_caveat_column(table)
    return row[caveat_column].text if caveat_column and table.header[column] == "outcome" else ""


def _find_caveat_column(table: Table) -> int | None:
    return table.header.index("caveat") if {"outcome", "caveat"} <= set(table.header) else None


def _get_max_length(table: Table, column: int) -> int:
    return max((len(row[column].text) for row in table.rows), default=0)


def _estimate_width(table: Table, column: int) -> int:
    if is_text_column(table, column):
        return _TEXT_WIDTH + _PADDING
    heading_width = max(map(len, table.header[column].split()), default=0)
    return max(_get_max_length(table, column), min(heading_width, _TEXT_WIDTH)) + _PADDING
