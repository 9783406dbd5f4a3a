"""Writes a worklist or forecast to a file, stream or database table, with predictions rounded."""

from contextlib import nullcontext
from dataclasses import dataclass
from typing import TextIO

import numpy as np
import pandas as pd

from harness.io.database.location import Database
from harness.io.spreadsheets import encode_lists_as_json, write_table
from harness.io.writer import OutputFile

_COLUMN_DESCRIPTIONS = {
    "state": "The latest activity.",
    "age": "The time since the case started.",
    "silence": "The idle time: the time since the case's latest event.",
    "note": "'may have ended' marks a case that has been idle for so long that it may be complete. "
    "'stuck' marks an idle time longer than any gap between two events of a case in the log, "
    "and 'long idle' one longer than 99% of them. 'age unknown' marks a case whose start is not in the log. "
    "'clock paused' marks a case in a status that stops the deadline's clock.",
    "as_of": "The timestamp from which predicted times are measured.",
    "timezone": "The time zone of all dates and times.",
    "deadline": "When the case is due. With pause statuses, it assumes that the clock runs from as_of on.",
    "risk": "The probability of missing the deadline, or of the outcome. It is 100% once that has happened.",
    "expected": "The median predicted date: an earlier date is as likely as a later one.",
    "earliest": "The 5% quantile of the predicted date.",
    "latest": "The 95% quantile of the predicted date.",
    "prediction": "The predicted value. For a time, the {unit} from as_of to the expected date.",
    "lower": "The lower bound of the 90% prediction interval.",
    "upper": "The upper bound of the 90% prediction interval.",
    "probability": "The probability of the predicted class.",
    "reasons": "The features with the largest effect, regardless of the deadline. They need not be causes.",
    "closing": "The cases expected to close in the period. Low and high bound a 90% interval.",
    "backlog": "The cases expected to be open at the period's end. Low and high bound a 90% interval.",
    "closing_open": "The expected closings among the cases that are open now.",
    "backlog_open": "The expected backlog among the cases that are open now.",
    "arriving": "The new cases expected in the period. Low and high bound a 90% interval.",
    "handed_in": "The expected hand-overs from other groups.",
    "handed_out": "The expected hand-overs to other groups.",
    "closing_error": "The mean absolute error of closings at this lead time, in a backtest on this log.",
    "closing_naive_error": "The same error if closings stay at the mean of the last eight weeks.",
    "backlog_error": "The mean absolute error of the backlog at this lead time, in a backtest on this log.",
    "backlog_naive_error": "The same error if the backlog stays as it is.",
    "is_partial": "Whether the period is shorter than a day or week. Only the first can be.",
    "done": "The batch's cases completed by the period's end: expected, or at least, at a confidence in %.",
    "probability_all_done": "The probability that the whole batch is completed by the period's end.",
    "all": "The time by which the whole batch is completed, at a confidence in %. Empty beyond 3 years.",
    "closing_new": "The expected closings among future arrivals.",
    "backlog_new": "The expected backlog among future arrivals.",
}
_PROBABILITY_KINDS = ("risk", "probability", "probability_all_done")
# Every worklist, demand or forecast has a column of one of these kinds.
_PREDICTION_KINDS = ("prediction", "expected", "backlog")


@dataclass(frozen=True)
class DatabaseTable:
    """An output destination: the table `name` in `database`."""

    database: Database
    name: str


def write_output_table(table: pd.DataFrame, destination: OutputFile | DatabaseTable | TextIO) -> None:
    """Round `table` and write it to `destination`. A workbook also gets column descriptions and notes.

    The columns in `table.attrs["shown"]` are copied from the user's log, and are not rounded.
    """
    attrs = table.attrs
    kinds = {name: _get_column_kind(name) for name in table.columns if name not in attrs.get("shown", ())}
    float_names = [name for name in kinds if table[name].dtype.kind == "f"]
    table = table.assign(**{name: _round_column(table[name], kinds[name]) for name in float_names})
    if isinstance(destination, DatabaseTable):
        from harness.io.database.write import replace_rows

        prediction_columns = [name for kind in _PREDICTION_KINDS for name in kinds if kinds[name] == kind]
        rows, timezone = encode_lists_as_json(table), attrs.get("timezone")
        replace_rows(destination.database, destination.name, rows, prediction_columns, timezone)
        return
    unit = attrs.get("unit") or "time"
    templates = {name: _COLUMN_DESCRIPTIONS.get(kind) for name, kind in kinds.items()}
    descriptions = {name: template.format(unit=unit) for name, template in templates.items() if template}
    descriptions |= {f"Note {number}": note for number, note in enumerate(attrs.get("notes", ()), 1)}
    percent_columns = [name for name in float_names if kinds[name] in _PROBABILITY_KINDS]
    with destination.write() if isinstance(destination, OutputFile) else nullcontext(destination) as output:
        write_table(table, output, descriptions, percent_columns)


def _get_column_kind(name: str) -> str:
    """Return the key of `_COLUMN_DESCRIPTIONS` for `name`: `expected` for `remaining-time expected_end`."""
    base_name = name.rpartition(" ")[2]
    return base_name if base_name in _COLUMN_DESCRIPTIONS else base_name.partition("_")[0]


def _round_column(column: pd.Series, kind: str) -> pd.Series:
    """Round probabilities to 3 decimals, counts to 1, and other values to about 3 digits of their median."""
    if kind in _PROBABILITY_KINDS:
        # Rounding must not produce 0 or 1, which are reserved for outcomes that are already known.
        return column.round(3).where((column == 1) | (column == 0), column.round(3).clip(0.001, 0.999))
    if kind.startswith(("closing", "backlog", "arriving", "handed", "done")):
        return column.round(1)
    median = column[column > 0].median()
    return column.round(int(np.clip(2 - np.floor(np.log10(median)), 1, 6)) if median > 0 else 1)
