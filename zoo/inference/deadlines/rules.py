"""Parses the deadline options, and computes each case's due time and the SLA time that it has used."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from zoo.data.events import DAY, Array, Categories
from zoo.data.parsing.cells import to_categories
from zoo.data.parsing.timestamps import ISO, parse_timestamps
from zoo.errors import UserError, format_list
from zoo.inference.deadlines.calendar import BusinessCalendar, Clock, ElapsedClock
from zoo.inference.deadlines.columns import CaseColumns, parse_due_cells
from zoo.inference.deadlines.statuses import find_paused_rows, validate_pause_statuses
from zoo.inference.deadlines.timeline import Deadlines, Timeline
from zoo.inference.durations import DURATION_PATTERN, parse_duration, parse_unit

_WORKING_TIME_PATTERN = re.compile(r"\b(?:working|business)\s+|\bwork(?=day)", re.IGNORECASE)
_WILDCARD = "*"


@dataclass(frozen=True)
class DeadlineOptions:
    """The options that state an SLA. `holidays` are ISO dates, ranges of them or country codes."""

    deadline: str | None = None
    working_hours: str | None = None
    holidays: Sequence[str] = ()
    pause_statuses: Sequence[str] = ()

    def check_deadline_present(self) -> None:
        """Raise a `UserError` if an option that qualifies the deadline is set, and `deadline` is not."""
        if (self.working_hours or self.holidays or self.pause_statuses) and not self.deadline:
            raise UserError(
                "--working-hours, --holidays and --pause-status require --deadline. Add it, or remove them."
            )


@dataclass(frozen=True)
class Vocabulary:
    """The names of the training log, which a rule may use although they do not occur in its input."""

    activities: Sequence[str] = ()
    #: The values of the attributes that have few.
    values_by_column: Mapping[str, Sequence[str]] = field(default_factory=dict)
    #: Whether the input is a request, whose few cases need not show all the values of a column.
    is_request: bool = False


def compute_deadlines(
    options: DeadlineOptions,
    columns: CaseColumns,
    unit: str,
    as_of: Array | int | None = None,
    vocabulary: Vocabulary | None = None,
) -> Deadlines:
    """Apply an SLA to each sequence of `columns.events`.

    Args:
        options: `deadline` is a duration from the start of the case, a date, a column of due dates, or
            `column:value=duration,...`.
        columns: The events. A column's value is that of the sequence's last row.
        unit: The unit of a duration that has none.
        as_of: The time in microseconds, for all sequences or for each, at which the clock is read. Pauses
            after it are ignored. The default is each sequence's last event.
        vocabulary: Further valid statuses and labels.
    """
    events, text, vocabulary = columns.events, (options.deadline or "").strip(), vocabulary or Vocabulary()
    as_of = events.time[events.last_rows] if as_of is None else np.broadcast_to(as_of, len(events.ids))
    calendar = BusinessCalendar.from_text(options.working_hours or "", options.holidays)
    if (due_times := _parse_due_dates(options, columns, calendar.timezone)) is not None:
        return Deadlines.from_due_times(due_times, events, as_of)
    validate_pause_statuses(options.pause_statuses, [*events.activity.names, *vocabulary.activities])
    durations, indices, notes = _select_durations(text, columns, vocabulary)
    if (options.working_hours or options.holidays) and not any(map(_WORKING_TIME_PATTERN.search, durations)):
        raise UserError(
            f"--working-hours and --holidays have no effect on --deadline {text!r}, which counts all time. "
            "State it in working time, as in '8 working hours', or remove them."
        )
    timeline = Timeline.from_events(events, find_paused_rows(events, options.pause_statuses), as_of)
    if timeline.has_dates_only:
        calendar = replace(calendar, timezone=None)
    elif calendar.timezone:
        calendar = replace(calendar, has_local_times=columns.has_local_times)
    else:
        calendar = replace(calendar, timezone=columns.schema.timezone)
    limits = [_parse_limit(duration, unit, calendar) for duration in durations]
    return replace(timeline.apply_limits(limits, indices), pause_statuses=options.pause_statuses, notes=notes)


def _parse_due_dates(options: DeadlineOptions, columns: CaseColumns, named_zone: str | None) -> Array | None:
    """Return each sequence's due time if the deadline is a date or a column of dates, and else `None`."""
    text, timezone = (options.deadline or "").strip(), columns.schema.timezone
    name = columns.find_column(text)
    if not name and ("=" in text or np.isnat(parse_timestamps([text], ISO)).any()):
        return None
    # Working hours have one effect on a date: their zone determines when the day ends.
    named_zone = named_zone if named_zone and not columns.has_local_times else None
    if options.pause_statuses or options.holidays or (options.working_hours and not named_zone):
        raise UserError(
            f"--working-hours, --holidays and --pause-status have no effect on --deadline {text!r}, which "
            "states the due date. Remove them, or use a duration such as '16 working hours'."
        )
    if name:
        return columns.parse_due_times(name, named_zone or timezone)
    due_time = parse_due_cells(pd.Series([text]), ISO, timezone, named_zone or timezone)
    return due_time.repeat(len(columns.events.ids))


def _select_durations(
    text: str, columns: CaseColumns, vocabulary: Vocabulary
) -> tuple[list[str], Array, list[str]]:
    """Return the durations in `text`, each sequence's index into them (-1 for none), and notes."""
    column, _, _ = text.partition("=")[0].rpartition(":")
    if "=" not in text and DURATION_PATTERN.fullmatch(text):
        return [text], np.zeros(len(columns.events.ids), dtype=int), []
    if "=" not in text or not (name := columns.find_column(column)):
        raise UserError(
            f"--deadline {text!r} is not a duration ('10 days', '16 working hours'), a date (2025-03-31), a "
            "column of due dates, or durations by column value ('priority:High=4 hours,Low=5 working days'). "
            f"The columns are {format_list(map(repr, columns.names))}."
        )
    entries = [entry.rpartition("=") for entry in text[len(column) + 1 :].split(",")]
    labels = [label.strip() for label, _, _ in entries]
    keys = [label.casefold() for label in labels]
    if "" in keys or len(set(keys)) < len(keys):
        raise UserError(
            f"--deadline must map each value of {name!r} to exactly one duration, as in "
            f"'High=4 hours,Low=5 days', not {text[len(column) + 1 :]!r}."
        )
    notes = _check_labels([label for label in labels if label != _WILDCARD], name, columns, vocabulary)
    values = to_categories(columns.get_values(name), strip_whitespace=True)
    default_index = keys.index(_WILDCARD) if _WILDCARD in keys else -1
    if default_index < 0 and (unknown := [value for value in values.names if value.casefold() not in keys]):
        raise UserError(
            f"--deadline has no duration for {name} = {format_list(map(repr, unknown), 10)}. Add them, or "
            "'*=DURATION' as a default."
        )
    folded_values = Categories.of(values.codes, [value.casefold() for value in values.names])
    indices = folded_values.codes_among(keys, default_index, default_index)
    return [duration for *_, duration in entries], indices, notes


def _check_labels(labels: list[str], name: str, columns: CaseColumns, vocabulary: Vocabulary) -> list[str]:
    """Return a note on the `labels` that match no value of the column `name`. Raise if none matches."""
    values = sorted({*columns.list_values(name), *vocabulary.values_by_column.get(name, ())})
    keys = {value.casefold() for value in values}
    if not (unmatched := [label for label in labels if label.casefold() not in keys]):
        return []
    message = (
        f"In --deadline, {format_list(map(repr, unmatched), 10)} match{'es' * (len(unmatched) == 1)} no "
        f"value of {name!r}, whose values are {format_list(map(repr, values), 10) or 'all blank'}."
    )
    # A request's own values disprove the labels only if one side is numbers and the other is not.
    has_same_type = not values or not set(map(str.isdigit, labels)).isdisjoint(map(str.isdigit, values))
    is_inconclusive = vocabulary.is_request and name not in vocabulary.values_by_column and has_same_type
    if len(unmatched) == len(labels) and not is_inconclusive:
        raise UserError(f"{message} Use those values as labels.")
    return [message]


def _parse_limit(text: str, default_unit: str, calendar: BusinessCalendar) -> tuple[Clock, float]:
    """Return the clock that the duration `text` is measured with, and its length on that clock."""
    duration_text, is_working_time = _WORKING_TIME_PATTERN.subn("", text)
    duration = parse_duration(duration_text, default_unit, "--deadline")
    if not is_working_time:
        return ElapsedClock(), duration
    unit_text = duration_text.strip().lstrip("0123456789. ").lower()
    unit = parse_unit(unit_text)
    if unit is None or (unit == "weeks" and not unit_text.startswith("week")):
        raise UserError(
            f"--deadline {text.strip()!r} has no unit of working time. Use working minutes, hours, days or "
            "weeks, as in '2 working weeks'."
        )
    if unit not in ("days", "weeks"):
        return calendar, duration
    day_count = duration / DAY * (np.count_nonzero(calendar.day_lengths) / 7 if unit == "weeks" else 1)
    return replace(calendar, counts_days=True), day_count * calendar.day_length
