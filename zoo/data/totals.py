"""Removal of the totals row that spreadsheets and reporting tools append to a table."""

import re

import numpy as np
import pandas as pd

from zoo.data.parsing.cells import factorize_strings, is_blank, to_string
from zoo.data.parsing.numbers import parse_numbers

_LABEL_PATTERN = re.compile(
    r"(?:(?:grand |sub-?)?totals?|sum|count|average|(?:gesamt|end)?(?:summe|ergebnis)|(?:ins)?gesamt|anzahl"
    r"|(?:eind)?totaal|totale|totalt|somme|suma|soma|summa|razem|celkem|toplam|итого|всего|合計|合计|总计|합계)"
    r"(?:[\s:(].*)?|\(?[\d.,]+ (?:rows?|records?|tickets|issues|items)\b.*",
    re.IGNORECASE,
)
# An aggregate may have a currency sign or a unit, or be a duration such as 903:25.
_AGGREGATE_PATTERN = re.compile(r"\W{0,2}\d[\d.,:' \u00a0\u202f]*[^\d/]{0,10}")
_MAX_FOOTER_ROWS = 5


def drop_totals_rows(table: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Return `table` without its trailing totals rows and the footer lines below them, and any warning."""
    row_count = len(table)
    for row in range(len(table) - 1, max(len(table) - 1 - _MAX_FOOTER_ROWS, 0), -1):
        cells = _get_filled_cells(table, row)
        if _is_totals_row(table, row, cells):
            row_count = row
        elif len(cells) > 1:
            break
    if row_count == len(table):
        return table, []
    rows = f"row {len(table)}" if row_count + 1 == len(table) else f"rows {row_count + 1} to {len(table)}"
    return table.iloc[:row_count].infer_objects(), [f"Left out data {rows}: a totals row is not an event."]


def _get_filled_cells(table: pd.DataFrame, row: int) -> dict[int, str]:
    """Return the non-blank cells of `row` as strings, by column index."""
    cells = table.iloc[row]
    texts = {index: to_string(cell).strip() for index, cell in enumerate(cells.tolist())}
    return {index: text for index, text in texts.items() if not is_blank(text)}


def _is_totals_row(table: pd.DataFrame, row: int, cells: dict[int, str]) -> bool:
    """Return whether `cells` are aggregates after a label, or column sums without one."""
    if not cells or len(cells) == table.shape[1]:
        return False
    labels = [column for column, text in cells.items() if _LABEL_PATTERN.fullmatch(text)]
    first_column, *other_columns = cells
    if len(labels) == 1 and labels != [first_column]:
        # After a number, the label could be the activity of the case with that id.
        return all(_is_column_sum(table.iloc[: row + 1, column]) for column in cells if column not in labels)
    if not all(_AGGREGATE_PATTERN.fullmatch(cells[column]) for column in other_columns):
        return False
    if first_column in labels:
        # A label that also occurs in earlier rows is a case id or an activity.
        return cells[first_column] not in factorize_strings(table.iloc[:row, first_column])[1]
    # The first column usually has the case id, which may equal the sum of the other ids by coincidence.
    return (
        row > 1
        and first_column > 0
        and all(_is_column_sum(table.iloc[: row + 1, column]) for column in cells)
    )


def _is_column_sum(column: pd.Series) -> bool:
    """Return whether the last value of `column` is the sum of the others."""
    codes, texts = factorize_strings(column)
    for decimal_mark in ".,":
        numbers = np.append(parse_numbers(texts, decimal_mark), np.nan)[codes]
        if np.isclose(np.nansum(numbers[:-1]), numbers[-1], rtol=1e-4):
            return True
    return False
