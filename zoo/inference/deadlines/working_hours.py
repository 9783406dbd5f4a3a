"""Parses the `working_hours` option into the shifts of a week."""

import re
from itertools import pairwise
from typing import NamedTuple

from zoo.data.events import DAY, UNITS, WEEK
from zoo.data.timezones import parse_timezone
from zoo.errors import UserError

DEFAULT_WORKING_HOURS = "Mon-Fri 09:00-17:00"
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_DAY = rf"(?a:{'|'.join(f'{name}|{name[:3]}' for name in _WEEKDAYS)})\b"
_TIME, _DASH = r"[0-9]{1,2}(?::[0-5][0-9])?(?:\s*(?a:[ap]m))?", r"\s*[-\u2013]\s*"
_TOKEN_PATTERN = re.compile(
    rf"[\s,;]*(?:(?P<first_day>{_DAY})(?:{_DASH}(?P<last_day>{_DAY}))?:?"
    rf"|(?P<start>{_TIME}){_DASH}(?P<end>{_TIME})(?![^\s,;]))",
    re.IGNORECASE,
)


class Shift(NamedTuple):
    """A weekly interval of working time. It belongs to the `weekday` (0 is Monday) on which it starts."""

    weekday: int
    #: Microseconds after that day's local midnight. The `end` of a night shift exceeds one day.
    start: int
    end: int


def parse_working_hours(text: str) -> tuple[list[Shift], str | None]:
    """Parse `text`, such as `Mon-Fri 09:00-12:00,13:00-17:00, Sat 09:00-13:00 Europe/Berlin`.

    Returns:
        The shifts in chronological order, and the time zone if `text` names one.
    """
    remainder = re.sub(r"^24/7\b", "Mon-Sun 00:00-24:00", text.strip())
    shifts: list[Shift] = []
    weekdays, has_hours = [0, 1, 2, 3, 4], True
    while token := _TOKEN_PATTERN.match(remainder):
        remainder = remainder[token.end() :]
        if token["first_day"]:
            weekdays = [*([] if has_hours else weekdays), *_list_weekdays(*token.group(1, 2))]
        else:
            start, end = _parse_interval(token["start"], token["end"])
            shifts += [Shift(weekday, start, end) for weekday in weekdays]
        has_hours = not token["first_day"]
    zone_names = remainder.strip(" ,;").split()
    if not (shifts and has_hours) or len(zone_names) > 1:
        raise UserError(
            f"--working-hours must have the form '{DEFAULT_WORKING_HOURS}' or 'Mon-Fri 09:00-12:00,13:00-"
            f"17:00, Sat 09:00-13:00', not {text[:200]!r}. Append a time zone such as Europe/Berlin if it "
            "is not that of the log."
        )
    _check_no_overlap(shifts := sorted(shifts), text)
    return shifts, str(parse_timezone(zone_names[0])) if zone_names else None


def _list_weekdays(first_name: str, last_name: str | None) -> list[int]:
    prefixes = [name[:3] for name in _WEEKDAYS]
    first, last = (prefixes.index(name[:3].lower()) for name in (first_name, last_name or first_name))
    return [(first + offset) % 7 for offset in range((last - first) % 7 + 1)]


def _parse_interval(start_text: str, end_text: str) -> tuple[int, int]:
    """Return the microseconds after midnight of both times. An end before the start is on the next day."""
    start, end = _parse_time_of_day(start_text), _parse_time_of_day(end_text)
    # `9-5` and `1-5pm` omit a `pm`. Taken literally, they would be shifts of 20 and 16 hours.
    has_meridiem = [text.lower().endswith("m") for text in (start_text, end_text)]
    lacks_pm = 0 < end < start <= DAY // 2 and not end_text.startswith("0") and not has_meridiem[1]
    if start == end or start >= DAY or end > DAY or lacks_pm or has_meridiem[0] != has_meridiem[1]:
        raise UserError(
            f"--working-hours has the invalid or ambiguous interval '{start_text}-{end_text}'. Use the "
            "24-hour clock, as in 09:00-17:00, 22:00-06:00 for a night shift, or 00:00-24:00."
        )
    return start, end if start < end else end + DAY


def _parse_time_of_day(text: str) -> int:
    hours, minutes = map(int, [*re.findall(r"\d+", text), 0][:2])
    if text.lower().endswith("m") and hours <= 12:
        hours = hours % 12 + 12 * text.lower().endswith("pm")
    return hours * UNITS["hours"] + minutes * UNITS["minutes"]


def _check_no_overlap(shifts: list[Shift], text: str) -> None:
    next_week_shift = shifts[0]._replace(start=shifts[0].start + WEEK)
    for earlier, later in pairwise([*shifts, next_week_shift]):
        if earlier.weekday * DAY + earlier.end > later.weekday * DAY + later.start:
            raise UserError(
                f"--working-hours {text[:200]!r} has overlapping intervals on "
                f"{_WEEKDAYS[later.weekday].title()}. State each day's hours once, as in "
                "'Mon-Thu 09:00-17:00, Fri 09:00-13:00'."
            )
