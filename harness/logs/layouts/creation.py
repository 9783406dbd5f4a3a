"""Detection of the column with each case's creation time (`--created-at`)."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from harness.logs.leakage import split_words
from harness.logs.read_options import Reading
from harness.logs.schema_inference.date_formats import infer_related_format, is_date_column
from zoo.data.events import Array
from zoo.data.parsing.cells import to_timestamps
from zoo.data.parsing.column_names import resolve_column_name
from zoo.data.schema import Schema
from zoo.errors import UserError

_CASE_NOUN = r"(?:case|sys|system|issue|ticket|incident|bug|task|request|order|work item|fields?)"
_TIME_NOUN = r"(?:at|on|am|op|le|el|em|il|de|d|di|date|time|timestamp|ts|datetime|utc|datum|fecha|data)"
#: A regular expression for the words that name a creation time, as `split_words` returns them.
CREATION_WORDS = (
    r"(?:creat(?:ed?|ion|o)|open(?:ed|ing)?|submit(?:ted)?|reported|raised|erstell(?:t|ung)?s?|angelegt"
    r"|eroffn(?:et|ungs?)|creee?|ouvert(?:e|ure)?|cread[oa]|creacion|apertura|abiert[oa]|criad[oa]|criacao"
    r"|abert(?:[oa]|ura)|creazione|aangemaakt|geopend|received|logged|eingangs?)"
)
_CREATION_NAME_PATTERN = re.compile(
    rf"(?:{_CASE_NOUN} )*(?:{_TIME_NOUN} )*{CREATION_WORDS}(?: ?{_TIME_NOUN})*"
)
# The fraction of cases that may have an event more than a day before their creation, as after a migration.
_MAX_LATE_FRACTION = 0.05


def has_creation_name(column_name: str) -> bool:
    """Return whether `column_name` is a conventional name for a case's creation time."""
    return bool(_CREATION_NAME_PATTERN.fullmatch(split_words(column_name)))


def list_event_columns(table: pd.DataFrame, cases: Array) -> list[str]:
    """List the columns with a value that differs from the first row of its case. `cases` has their codes."""
    _, first_rows, case_indices = np.unique(cases, return_index=True, return_inverse=True)
    codes = {name: pd.factorize(table[name].array)[0] for name in table}
    return [
        name
        for name, column in codes.items()
        if (column != column[first_rows[case_indices]]).any(where=column >= 0)
        or (column < 0).any(where=column[first_rows[case_indices]] >= 0)
    ]


def find_creation_column(
    table: pd.DataFrame, cases: Array, times: Array, columns: list[str], date_format: str, option: str | None
) -> str | None:
    """Return the column `option`, or else the earliest of `columns` that is named like a creation time.

    Args:
        cases: The case code of each row of `table`.
        times: The datetime64 time of each row's event.
        date_format: The format of the events' timestamps, which resolves an ambiguous date order.
    """
    if option:
        return None if option == "none" else resolve_column_name(option, list(table.columns))
    first_times, mean_delays = pd.Series(times).groupby(cases).min(), {}
    for name in filter(has_creation_name, columns):
        try:
            created = to_timestamps(table[name], infer_related_format(table[name], date_format))
        except UserError:
            if is_date_column(table[name]):
                raise
            # A column such as `opened` can be a flag or a count.
            continue
        delays = (first_times - pd.Series(created).groupby(cases).min()).dropna() / pd.Timedelta(days=1)
        if len(delays) > len(first_times) / 2 and (delays < -1).mean() <= _MAX_LATE_FRACTION:
            mean_delays[name] = delays.mean()
    return max(mean_delays, key=mean_delays.__getitem__, default=None)


def add_creation_column(table: pd.DataFrame, schema: Schema, options: Reading) -> Schema:
    """Set how the cases of a table of events start. The layouts that create their own events are exempt."""
    if schema.layout and schema.layout.name in ("cases", "changelog"):
        return schema
    dates = [name for name, kind in schema.attributes.items() if kind == "date" and has_creation_name(name)]
    has_steps = bool(schema.start) and not schema.layout and options.created_at != "none"
    # A creation event has no participant or object, so such logs get one only on request.
    if not (options.created_at or ((dates or has_steps) and set(schema.roles) <= {"resource", "lifecycle"})):
        return schema
    cases, times = pd.factorize(table[schema.case].array)[0], schema.read_timestamps(table, schema.timestamp)
    event_columns = list_event_columns(table[list(schema.attributes)], cases)
    dates = [name for name in dates if name not in event_columns]
    column = find_creation_column(
        table, cases, times, dates, schema.formats[schema.timestamp], options.created_at
    )
    if column and schema.attributes.get(column) != "date":
        raise UserError(
            f"--created-at {column!r} must be a column of dates, other than the timestamp and not ignored. "
            "Name the column with each case's creation time."
        )
    if not (column or has_steps):
        return schema
    return replace(schema, created_at=column, event_columns=event_columns, starts_at_first_step=has_steps)
