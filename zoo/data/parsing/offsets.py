"""Detection of the UTC offsets in a column of timestamps, and of the time zone that they imply."""

import re
from contextlib import suppress
from datetime import timedelta, timezone

import numpy as np
import pandas as pd

from zoo.data.events import Array
from zoo.data.parsing.cells import is_text_column, to_timestamps
from zoo.data.parsing.timestamps import UTC_OFFSET_HOURS, parse_timestamps
from zoo.data.timezones import convert_to_local, convert_to_utc, parse_timezone
from zoo.errors import UserError

_TIME = r"(?:\d:\d\d|T\d{4}|\d[ T]\d\d?\.\d\d)[\d:.,]*(?: ?[AaPp]\.? ?[Mm]\.?| Uhr)?"
_ZONE = rf" ?(?:[+-]\d|(?i:{'|'.join(filter(None, UTC_OFFSET_HOURS))})\b|\[?[A-Z]\w+/)"
# Captures the time of day before the zone, and the year that Java writes after it.
_ZONED_TIME_PATTERN = re.compile(rf"({_TIME}){_ZONE}.*?( \d{{4}})?$")
# One zone for each common combination of a standard offset and daylight saving rules.
_REPRESENTATIVE_ZONES = (
    *(f"Europe/{city}" for city in ("Berlin", "London", "Athens", "Moscow")),
    *(f"America/{city}" for city in ("New_York", "Chicago", "Denver", "Los_Angeles", "Anchorage", "Halifax")),
    *(f"America/{city}" for city in ("St_Johns", "Mexico_City", "Santiago", "Sao_Paulo")),
    *("Australia/Sydney", "Australia/Adelaide", "Pacific/Auckland", "Asia/Jerusalem", "Africa/Cairo"),
)
_SAMPLE_SIZE = 2_000


def has_offset(column: pd.Series, date_format: str) -> Array:
    """Return a mask of the cells that denote an instant: with an offset or zone, or in epoch units."""
    if column.dtype.kind == "M":
        return np.full(len(column), column.dt.tz is not None)
    if date_format.startswith("epoch") or "%z" in date_format.lower():
        return np.ones(len(column), dtype=bool)
    # A categorical column matches each distinct value only once.
    texts = column if is_text_column(column) else column.astype("str")
    return texts.str.contains(_TIME + _ZONE, na=False).to_numpy(dtype=bool)


def to_utc_timestamps(column: pd.Series, date_format: str, zone: str | None) -> Array:
    """Convert `column` to datetime64[us] in UTC. A timestamp without an offset is in `zone`."""
    times = to_timestamps(column, date_format)
    return _localize_naive_times(times, has_offset(column, date_format), zone) if zone else times


def _localize_naive_times(times: Array, is_instant: Array, zone: str) -> Array:
    """Convert the `times` outside the mask `is_instant` from `zone` to UTC."""
    return times if is_instant.all() else np.where(is_instant, times, convert_to_utc(times, zone))


def to_zoned_column(column: pd.Series, date_format: str, zone: str | None) -> pd.DatetimeIndex:
    """Parse `column` so that it can be read again in `zone`: as UTC if it has offsets, and else as naive."""
    times = to_timestamps(column, date_format)
    if zone and (is_instant := has_offset(column, date_format)).any():
        return pd.DatetimeIndex(_localize_naive_times(times, is_instant, zone), tz="UTC")
    return pd.DatetimeIndex(times)


def detect_timezone(column: pd.Series, date_format: str) -> str | None:
    """Return the zone of a sample of `column`, `UTC` if no one zone has its offsets, or `None` if naive.

    A constant offset gives a name such as `UTC+02:00`, because it does not imply daylight saving rules.
    """
    if column.dtype.kind == "M":
        with suppress(UserError):
            return None if column.dt.tz is None else str(parse_timezone(str(column.dt.tz)))
    cells = map(str, column.array[:: len(column) // _SAMPLE_SIZE + 1].tolist())
    if not (texts := [cell.strip() for cell in cells if _ZONED_TIME_PATTERN.search(cell)]):
        return None
    local_times = parse_timestamps([_ZONED_TIME_PATTERN.sub(r"\1\2", text) for text in texts], date_format)
    times = parse_timestamps(texts, date_format)
    is_valid = (
        ~np.isnat(local_times - times) & (times > np.datetime64("1971")) & (times < np.datetime64("2099"))
    )
    times, local_times = times[is_valid], local_times[is_valid]
    if len(offsets := np.unique(local_times - times)) == 1:
        return str(timezone(timedelta(microseconds=int(offsets.view(np.int64)[0]))))
    zones = (zone for zone in _REPRESENTATIVE_ZONES if (convert_to_local(times, zone) == local_times).all())
    return next(zones, "UTC") if len(offsets) else "UTC"
