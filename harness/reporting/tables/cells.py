"""The format-independent `Table` and `Cell` types, and the formatting of scores."""

from dataclasses import dataclass, field

import numpy as np


@dataclass(frozen=True)
class Cell:
    """The unescaped text of a table cell, and its style."""

    text: str
    #: The style: `best`, `tied`, `published`, `missing` or empty.
    mark: str = ""
    #: The standard deviation of a score, which only LaTeX tables show.
    standard_deviation: str = ""


@dataclass(frozen=True)
class Table:
    """A titled table of text with footnotes. Every row has one cell per entry of `header`."""

    title: str
    header: list[str]
    rows: list[list[Cell]]
    notes: list[str] = field(default_factory=list)
    #: The headings of the columns that are dropped, last first, if the table is too wide.
    optional_columns: list[str] = field(default_factory=list)
    #: A short name, from which the LaTeX label and the file name are derived.
    name: str = ""
    #: The headings that are names of logs, models or settings, which LaTeX tables print unchanged.
    verbatim_columns: list[str] = field(default_factory=list)
    #: The number of leading columns that are repeated in each part of a table that is split.
    key_column_count: int = 1
    #: Whether the marks `best` and `tied` come from the leaderboard's tests. If not, a note explains them.
    has_leaderboard_marks: bool = True


def format_score(value: float, reference: float | None = None, sign: str = "") -> str:
    """Format `value` with the decimals that give `reference` (by default `value`) four significant digits.

    There are at most 4 decimals, or 6 for a `reference` up to 0.001. `sign="+"` forces a sign. NaN gives "".
    """
    if np.isnan(value):
        return ""
    magnitude = abs(value if reference is None else reference)
    decimals = int(np.clip(3 - np.floor(np.log10(magnitude or 1)), 0, 4 if magnitude > 1e-3 else 6))
    return f"{value:{sign}.{decimals}f}"
