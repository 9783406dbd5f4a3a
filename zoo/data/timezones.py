"""Conversion between UTC, in which events are stored, and the local time of a log."""

import re
from datetime import UTC, timedelta, timezone, tzinfo
from functools import cache
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from zoo.errors import UserError

_FIXED_OFFSET_PATTERN = re.compile(r"(?:UTC|GMT)?([+-])(0?\d|1[0-4])(?::?([0-5]\d))?", re.IGNORECASE)
# Timestamps outside this range are not shifted, so that placeholders such as 1970-01-01 keep their date.
_MIN_TIME, _MAX_TIME = np.array(["1971-01-01", "2099-01-01"], dtype="datetime64[us]")


@cache
def parse_timezone(name: str) -> tzinfo:
    """Parse an IANA name such as `Europe/Berlin` in any letter case, or an offset such as `UTC+02:00`."""
    if name.upper() == "UTC":
        return UTC
    if match := _FIXED_OFFSET_PATTERN.fullmatch(name):
        return timezone(int(f"{match[1]}1") * timedelta(hours=int(match[2]), minutes=int(match[3] or 0)))
    try:
        return ZoneInfo(name)
    except ZoneInfoNotFoundError, ValueError, OSError:
        if key := next((key for key in available_timezones() if key.casefold() == name.casefold()), None):
            return ZoneInfo(key)
        raise UserError(
            f"Unknown time zone {name[:80]!r}. Use an IANA name such as Europe/Berlin, or an offset such as "
            "UTC+02:00."
        ) from None


def convert_to_local(times: NDArray, zone: str | None) -> NDArray:
    """Convert `times`, as datetime64 or integer microseconds, from UTC to naive local time in `zone`."""
    return _shift_times(times, zone, is_utc=True)


def convert_to_utc(times: NDArray, zone: str | None) -> NDArray:
    """Convert naive local `times` in `zone` to UTC. An hour that occurs twice is taken as daylight time."""
    return _shift_times(times, zone, is_utc=False)


def format_local_time(microseconds: int, zone: str | None) -> str:
    """Format a UTC timestamp for a message: to the minute, in `zone`, and followed by its name."""
    local_time = pd.Timestamp(convert_to_local(np.array([microseconds]), zone)[0], unit="us")
    return f"{local_time:%Y-%m-%d %H:%M} {zone or ''}".strip()


def _shift_times(times: NDArray, zone: str | None, is_utc: bool) -> NDArray:
    if zone is None or zone == "UTC":
        return times
    shifted = times.astype("datetime64[us]")
    is_in_range = (shifted >= _MIN_TIME) & (shifted < _MAX_TIME)
    index = pd.DatetimeIndex(shifted[is_in_range], tz=UTC if is_utc else None)
    if is_utc:
        index = index.tz_convert(parse_timezone(zone)).tz_localize(None)
    else:
        is_dst = np.ones(len(index), dtype=bool)
        index = index.tz_localize(parse_timezone(zone), is_dst, nonexistent="shift_forward").tz_convert(None)
    shifted[is_in_range] = index.to_numpy()
    return shifted.astype(times.dtype)
