"""Renders tables for the terminal, as Markdown and as LaTeX, and escapes user text for each format."""

import re
from collections.abc import Iterable
from itertools import product

from rich import box
from rich.table import Table as RichTable
from rich.text import Text

from harness.reporting.tables.builders import LEGEND
from harness.reporting.tables.cells import Cell, Table
from harness.reporting.tables.headings import expand_metric_names, format_heading

_MARK_SYMBOLS = {"best": "*", "tied": "~"}
_MARK_STYLES = {"best": "bold green", "tied": "green", "published": "dim italic", "missing": "red"}
_LATEX_ESCAPES = {
    **{character: "\\" + character for character in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
    "\n": " ",
    "±": r"$\pm$",
}
_PREAMBLE_COMMENT = "% Needs \\usepackage{booktabs,graphicx}."
# Widths in characters. A wider cell wraps, and a wider table would be scaled down to an illegible size.
_MAX_LATEX_CELL_WIDTH, _MAX_LATEX_TABLE_WIDTH = 30, 170
_LATEX_LEGEND = LEGEND.replace("* best", "Bold: best").replace("~", "underlined:")


def _select_columns(table: Table, widths: dict[int, int], max_width: int) -> list[int]:
    """Return the column indices in `widths`, dropping optional columns, last first, until they fit."""
    widths = dict(widths)
    for name in reversed(table.optional_columns):
        if sum(widths.values()) > max_width:
            widths.pop(table.header.index(name), None)
    return list(widths)


def render_terminal_table(table: Table, width: int) -> RichTable:
    """Render `table` as a Rich table, dropping optional columns to fit `width` characters."""
    rows = [list(map(Cell, table.header)), *table.rows]
    widths = {index: max(len(row[index].text) for row in rows) + 3 for index in range(len(table.header))}
    columns = _select_columns(table, widths, width)

    output = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index in columns:
        output.add_column(Text(table.header[index]), justify="right" if index else "left", overflow="fold")
    for row in table.rows:
        texts = [
            Text(_MARK_SYMBOLS.get(cell.mark, "") + cell.text, _MARK_STYLES.get(cell.mark, ""))
            for cell in row
        ]
        output.add_row(*(texts[index] for index in columns))
    return output


def _escape_markdown(text: str) -> str:
    return re.sub(r"[\\`*\[\]|&<>~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text.replace("\n", " "))


def _needs_legend(table: Table) -> bool:
    cells = (cell for row in table.rows for cell in row)
    return table.has_leaderboard_marks and any(cell.mark in _MARK_SYMBOLS for cell in cells)


def render_markdown(tables: list[Table]) -> str:
    """Render `tables` as one Markdown document, with the best scores in bold and tied scores in italics."""
    legend = _escape_markdown(LEGEND.replace("* best", "Bold: best").replace("~", "italic:"))
    paragraphs = [legend] if any(map(_needs_legend, tables)) else []
    for table in tables:
        paragraphs += [f"## {_escape_markdown(table.title)}", render_markdown_table(table)]
    return "\n\n".join(paragraphs) + "\n"


def render_markdown_table(table: Table) -> str:
    """Render `table` and its notes as Markdown, without its title."""

    def render_cell(cell: Cell) -> str:
        emphasis = {"best": "**", "tied": "*"}.get(cell.mark, "")
        return emphasis + _escape_markdown(cell.text) + emphasis

    lines = [list(map(_escape_markdown, table.header)), [":--", *["--:"] * (len(table.header) - 1)]]
    lines += [list(map(render_cell, row)) for row in table.rows]
    body = "\n".join(f"| {' | '.join(line)} |" for line in lines)
    return "\n\n".join([body, *map(_escape_markdown, table.notes)])


def make_unique_labels(names: Iterable[str]) -> list[str]:
    """Convert `names` to unique lower-case slugs that are valid as LaTeX labels and as file names."""
    labels: dict[str, None] = {}
    for name in names:
        label = stem = re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")[:120]
        number = 1
        while label in labels:
            label = f"{stem}-{(number := number + 1)}"
        labels[label] = None
    return list(labels)


def render_latex(tables: list[Table]) -> str:
    """Render `tables` as consecutive LaTeX `table` environments."""
    return "\n".join(render_latex_tables(tables).values())


def render_latex_tables(tables: list[Table]) -> dict[str, str]:
    """Render each of `tables` as a LaTeX `table` environment, keyed by its unique label."""
    labels = make_unique_labels(table.name or table.title for table in tables)
    return {label: _render_latex_table(table, label) for label, table in zip(labels, tables, strict=True)}


def _escape_latex(text: str) -> str:
    return "".join(_LATEX_ESCAPES.get(character, character) for character in text)


def _render_latex_cell(cell: Cell) -> str:
    command = {"best": r"\textbf", "tied": r"\underline", "published": r"\textit"}.get(cell.mark)
    # A sign before a number is a minus, not a hyphen.
    text = re.sub(r"(?<![^ (])-(?=\d)", "$-$", _escape_latex(cell.text))
    if is_long := len(cell.text) > _MAX_LATEX_CELL_WIDTH:
        # A model name with settings contains no spaces, so allow line breaks after its separators.
        text = re.sub(r"[:,/=](?=\S)", r"\g<0>\\allowbreak{}", text)
    text = f"{command}{{{text}}}" if command and text else text
    if is_long:
        text = rf"\parbox[t]{{14em}}{{\raggedright {text}\strut}}"
    return rf"{text} $\pm$ {cell.standard_deviation}" if cell.standard_deviation else text


def _estimate_latex_width(cell: Cell) -> int:
    text = f"{cell.text} ± {cell.standard_deviation}" if cell.standard_deviation else cell.text
    return min(len(text), _MAX_LATEX_CELL_WIDTH) + 2


def _render_latex_table(table: Table, label: str) -> str:
    """Render `table` with booktabs rules, omitting empty columns and scaling it down to the line width."""
    verbatim = table.verbatim_columns
    headings = [Cell(name if name in verbatim else format_heading(name)) for name in table.header]
    rows = [list(row) for row in table.rows]
    for row, (index, name) in product(rows, enumerate(table.header)):
        if name == "metric":
            row[index] = Cell(expand_metric_names(row[index].text))
    widths = {
        index: max(_estimate_latex_width(row[index]) for row in [headings, *rows])
        for index in range(len(headings))
        if any(row[index].text for row in rows)
    }
    columns = _select_columns(table, widths, _MAX_LATEX_TABLE_WIDTH)
    header, *body = (
        " & ".join(_render_latex_cell(row[index]) for index in columns) + r" \\" for row in [headings, *rows]
    )
    notes, cells = list(table.notes), [cell for row in rows for cell in row]
    if _needs_legend(table):
        notes.insert(0, _LATEX_LEGEND)
    if any(cell.standard_deviation for cell in cells):
        notes.insert(0, "Mean ± standard deviation over folds or, with one fold, over seeds.")
    lines = [
        _PREAMBLE_COMMENT,
        r"\begin{table}",
        r"\centering",
        r"\setlength{\tabcolsep}{4pt}",
        rf"\caption{{{_escape_latex(expand_metric_names(table.title))}.}}",
        rf"\label{{tab:{label}}}",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{l{'r' * (len(columns) - 1)}}}",
        *(r"\toprule", header, r"\midrule", *body, r"\bottomrule"),
        r"\end{tabular}}",
        rf"\par\smallskip\parbox{{\linewidth}}{{\footnotesize {_escape_latex(' '.join(notes))}}}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"
