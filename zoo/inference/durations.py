"""Parses the durations and timestamps in options and task parameters."""

import re

import numpy as np
import pandas as pd

from zoo.data.events import DAY, UNITS
from zoo.data.parsing.offsets import to_utc_timestamps
from zoo.data.parsing.timestamps import ISO, parse_timestamps
from zoo.data.timezones import convert_to_local
from zoo.errors import UserError

_UNIT_MICROSECONDS = UNITS | {"weeks": 7 * UNITS["days"]}
_UNIT_ABBREVIATIONS = {
    "s": "second",
    "sec": "second",
    "min": "minute",
    "h": "hour",
    "hr": "hour",
    "d": "day",
    "w": "week",
}
#: Captures a non-negative number, and the unit text after it.
DURATION_PATTERN = re.compile(r"\s*(\d+\.?\d*|\.\d+)\s*(.*?)\s*")
_MAX_DURATION_YEARS = 200


def parse_unit(text: str) -> str | None:
    """Return the unit name for `text`, such as `hours` for `h` or `Hour`, or `None` if it is unknown."""
    singular = text.lower().removesuffix("s") or text.lower()
    unit = f"{_UNIT_ABBREVIATIONS.get(singular, singular)}s"
    return unit if unit in _UNIT_MICROSECONDS else None


def parse_duration(text: str, default_unit: str, option_name: str) -> float:
    """Convert `text`, such as `30` or `36 hours`, to microseconds. Errors name `option_name`."""
    match = DURATION_PATTERN.fullmatch(text)
    unit = match and (parse_unit(match[2]) if match[2] else default_unit)
    if not match or not unit:
        raise UserError(f"{option_name} must be a duration such as 30 or '36 hours', not {text!r}.")
    if (duration := float(match[1]) * _UNIT_MICROSECONDS[unit]) > _MAX_DURATION_YEARS * 365 * UNITS["days"]:
        raise UserError(f"{option_name} must be at most {_MAX_DURATION_YEARS} years, not {text!r}.")
    return duration


def parse_timestamp(text: str, option_name: str, timezone: str | None = None) -> int:
    """Convert ISO 8601 `text`, in `timezone` unless it has an offset, to microseconds since 1970."""
    (timestamp,) = parse_timestamps([text.strip()], ISO)
    if np.isnat(timestamp):
        examples = "2025-03-31 or 2025-03-31T08:00:00+02:00"
        raise UserError(f"{option_name} must be an ISO timestamp such as {examples}, not {text[:80]!r}.")
    if timezone:
        (timestamp,) = to_utc_timestamps(pd.Series([text]), ISO, timezone)
    return int(timestamp.astype(np.int64))


def parse_max_time(export_time: str | None, timezone: str | None = None) -> int | None:
    """Return the latest timestamp that the option `export_time` allows. Midnight includes that day."""
    if not export_time:
        return None
    time = parse_timestamp(str(export_time), "export_time (--export-time)", timezone)
    return time if convert_to_local(np.array([time]), timezone)[0] % DAY else time + DAY - 1
