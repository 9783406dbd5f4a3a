"""Parsing of timestamps in ISO, localised and numeric formats.

A string is split into a date, a time of day and a time zone, and is invalid unless all of it matches. A
lenient parser would read the end of the time `09-05-07` as an offset, and silently return a wrong result.
"""

from contextlib import suppress
from zoneinfo import ZoneInfoNotFoundError

import numpy as np
import pandas as pd
import pyarrow
import pyarrow.compute as arrow

from zoo.data.events import SECOND, UNITS, Array
from zoo.data.parsing.numbers import parse_numbers

ISO, DAY_FIRST, MONTH_FIRST, YEAR_FIRST = "iso", "day-first", "month-first", "year-first"
#: For each numeric format: the microseconds per unit, and the value of the Unix epoch.
NUMERIC_DATE_FORMATS = {
    "epoch-s": (1_000_000, 0),
    "epoch-ms": (1_000, 0),
    "epoch-us": (1, 0),
    "epoch-ns": (0.001, 0),
    "excel": (86_400_000_000, 25_569),
}
NAT = np.datetime64("NaT", "us")

# The character class of all Unicode letters compiles 100 times more slowly.
_LETTER = "[A-Za-zäéû]"
_WEEKDAY, _SEPARATOR, _ORDINAL = rf"(?:{_LETTER}+\.?,? )?", r"[./-] ?", r"(?:st|nd|rd|th)?"
_YEAR, _TRAILING_TEXT = r"(?P<year>\d{4}|\d\d)", r"(?P<rest>\D.*|)$"
_MONTH = rf"(?P<month>{_LETTER}{{3,}})"
_UNAMBIGUOUS_DATE_PATTERNS = (
    rf"^{_WEEKDAY}(?P<year>\d{{4}})[./年년-] ?(?P<month>\d\d?|{_LETTER}{{3}})"
    rf"[./月월-] ?(?P<day>\d\d?)[日일.]?{_TRAILING_TEXT}",
    r"^(?P<year>(?:19|20|99)\d\d)(?P<month>\d\d)(?P<day>\d\d)(?P<rest>(?:\d{4}|\d{6,12})?(?:\D.*)?)$",
    rf"^{_WEEKDAY}(?P<day>\d\d?){_ORDINAL}[ ./-]*{_MONTH}[ .,/-]*{_YEAR}{_TRAILING_TEXT}",
    # Java and the `date` command put the year last.
    rf"^{_WEEKDAY}{_MONTH} +(?P<day>\d\d?)(?P<rest> \d\d:.*) (?P<year>\d{{4}})$",
    rf"^{_WEEKDAY}{_MONTH}[ ./-]+(?P<day>\d\d?){_ORDINAL}[ ,/-]+{_YEAR}{_TRAILING_TEXT}",
)
_PATTERN_BY_DATE_ORDER = {
    DAY_FIRST: rf"^{_WEEKDAY}(?P<day>\d\d?){_SEPARATOR}(?P<month>\d\d?){_SEPARATOR}{_YEAR}{_TRAILING_TEXT}",
    MONTH_FIRST: rf"^{_WEEKDAY}(?P<month>\d\d?){_SEPARATOR}(?P<day>\d\d?){_SEPARATOR}{_YEAR}{_TRAILING_TEXT}",
    YEAR_FIRST: rf"^(?P<year>\d\d){_SEPARATOR}(?P<month>\d\d){_SEPARATOR}(?P<day>\d\d){_TRAILING_TEXT}",
}
DATE_ORDERS = tuple(_PATTERN_BY_DATE_ORDER)
# Regex substitutions that rewrite other time-of-day formats as HH:MM:SS.
_TIME_SUBSTITUTIONS = (
    (r"^(\d\d?)[.-](\d\d)[.-](\d\d)", r"\1:\2:\3"),
    (r"^(\d\d?)[.h-](\d\d)(\D|$)", r"\1:\2\3"),
    (r"^(\d\d)(\d\d)(\d\d)(\d{3}|\d{6})(\D|$)", r"\1:\2:\3.\4\5"),
    (r"^(\d\d)(\d\d)(\d\d)(\D|$)", r"\1:\2:\3\4"),
    (r"^(\d\d)(\d\d)(\D|$)", r"\1:\2\3"),
)
_TIME_PATTERN = (
    r"^(?:(?P<hour>\d\d?)(?::(?P<minute>\d\d?)(?::(?P<second>\d\d?)(?:[.,:](?P<fraction>\d+))?)?)?"
    r" ?(?P<meridiem>(?i:[ap]\.? ?m\.?))?(?: Uhr)?"
    r" ?(?P<zone>[A-Za-z]{1,4})? ?(?:(?P<sign>[+-])(?P<zone_hours>\d\d?):?(?P<zone_minutes>\d\d)?)?"
    r"(?: [A-Z]{3,4}| \(.*\))? ?\[?(?P<region>[A-Z]\w+/[\w/+-]+|UTC)?\]?)?$"
)
# Month name prefixes in English, German, French, Spanish, Italian, Portuguese and Dutch.
_MONTH_PREFIXES = (
    "jan ene gen", "feb fév fev", "mar mär mrz maa mrt", "apr avr abr", "may mai mag mei", "jun juin giu",
    "jul juil lug", "aug aoû ago", "sep set", "oct okt ott out", "nov", "dec dez déc dic",
)  # fmt: skip
_MONTH_BY_PREFIX = {name: month for month, names in enumerate(_MONTH_PREFIXES, 1) for name in names.split()}
# Ambiguous time zone abbreviations have the same offsets as in Java.
UTC_OFFSET_HOURS = {
    "": 0, "Z": 0, "UT": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2, "MEZ": 1,
    "MESZ": 2, "EET": 2, "EEST": 3, "MSK": 3, "SAST": 2, "IST": 5.5, "SGT": 8, "HKT": 8, "AWST": 8, "JST": 9,
    "KST": 9, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13, "BRT": -3, "EST": -5, "EDT": -4, "CST": -6,
    "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7,
}  # fmt: skip


def parse_timestamps(texts: list[str], date_format: str) -> Array:
    """Parse `texts` to datetime64[us] in UTC, with NaT for invalid strings.

    Args:
        texts: Dates, each with an optional time of day and time zone.
        date_format: `ISO`, a key of `NUMERIC_DATE_FORMATS`, one of `DATE_ORDERS`, or a `strptime` pattern.
            Unambiguous dates are parsed under every format.
    """
    strings = pyarrow.array(texts, pyarrow.string())
    if (iso_times := parse_strict_iso(strings, date_format)) is not None:
        return iso_times
    times = np.full(len(texts), NAT)
    if "%" in date_format:
        times = to_naive_utc(pd.to_datetime(texts, format=date_format, utc=True, errors="coerce")).copy()
    elif date_format in NUMERIC_DATE_FORMATS:
        microseconds = parse_numeric_timestamps(texts, date_format)
        is_valid = np.abs(microseconds) < 2**62
        times[is_valid] = microseconds[is_valid].astype(np.int64).view("datetime64[us]")
    order_patterns = [_PATTERN_BY_DATE_ORDER[date_format]] if date_format in DATE_ORDERS else []
    for pattern in (*order_patterns, *_UNAMBIGUOUS_DATE_PATTERNS):
        if not len(unparsed := np.flatnonzero(np.isnat(times))):
            break
        matches = arrow.extract_regex(strings.take(unparsed), pattern)
        if matches.null_count < len(matches):
            times[unparsed[_to_mask(matches.is_valid())]] = _assemble_timestamps(matches.drop_null())
    return times


def parse_time_of_day(texts: list[str]) -> Array:
    """Parse times of day to microseconds since midnight UTC, with NaN for invalid strings."""
    strings = pyarrow.array(texts, pyarrow.string())
    # Spreadsheets drop the leading zero of 090507, and prefix a time without a date with their epoch date.
    strings = arrow.replace_substring_regex(strings, r"^(\d{5})$", r"0\1")
    strings = arrow.replace_substring_regex(strings, r"^(?:1899-12-3[01]|19[07]0-01-01)[ T]", "")
    microseconds, regions = _parse_time_and_zone(strings)
    is_valid = (regions == "") & _to_mask(arrow.match_substring_regex(strings, r"^\d.{3}"))
    return np.where(is_valid, microseconds, np.nan)


def parse_numeric_timestamps(texts: list[str], date_format: str) -> Array:
    """Parse `texts` in one of `NUMERIC_DATE_FORMATS` to float microseconds since the Unix epoch, or NaN."""
    unit, origin = NUMERIC_DATE_FORMATS[date_format]
    # OData writes epoch milliseconds as /Date(1710320707000)/.
    texts = [text.removeprefix("/Date(").removesuffix(")/") for text in texts]
    numbers = parse_numbers(texts, ".", try_other_decimal_mark=True)
    # Excel's fractional days have millisecond precision.
    return np.round((numbers - origin) * unit, -3 if origin else 0)


def to_naive_utc(times: pd.DatetimeIndex) -> Array:
    """Convert `times` to datetime64[us] in UTC. Times without a time zone are treated as UTC."""
    return (times if times.tz is None else times.tz_convert(None)).as_unit("us").to_numpy()


def parse_strict_iso(strings: pyarrow.Array, date_format: str) -> Array | None:
    """Parse ISO 8601 `strings` to datetime64[us] in UTC with Arrow's cast, which is the fast path.

    Return `None` if `date_format` is a `strptime` pattern, a string is invalid, or only some have offsets.
    """
    for zone in () if "%" in date_format else (None, "UTC"):
        with suppress(pyarrow.ArrowInvalid):
            # Cast one string first, because a failing cast still processes the whole array.
            strings[:1].cast(pyarrow.timestamp("us", zone))
            if zone and b"-" in arrow.binary_slice(strings.cast("large_binary"), 13, 14).unique().to_pylist():
                return None  # Arrow would parse the time 09-05 as 09:00 with the offset -05:00.
            return strings.cast(pyarrow.timestamp("us", zone)).to_numpy(zero_copy_only=False).copy()
    return None


def _assemble_timestamps(matches: pyarrow.StructArray) -> Array:
    """Build timestamps from the regex groups `year`, `month`, `day` and `rest`, with NaT if invalid."""
    year, day = _extract_integers(matches, "year"), _extract_integers(matches, "day")
    # Two-digit years follow POSIX: 69 to 99 are in the 1900s.
    has_two_digits = arrow.utf8_length(matches.field("year")).to_numpy() == 2
    year = np.where(has_two_digits, year + np.where(year >= 69, 1900, 2000), year)
    names = matches.field("month").dictionary_encode()
    month = np.array([_parse_month(name) for name in names.dictionary.to_pylist()])[names.indices.to_numpy()]
    months = ((year - 1970) * 12 + month - 1).view("datetime64[M]")
    dates = months.astype("datetime64[D]") + (day - 1).view("timedelta64[D]")
    is_valid = (year > 0) & (month >= 1) & (month <= 12) & (dates.astype("datetime64[M]") == months)

    time_strings = arrow.replace_substring_regex(matches.field("rest"), r"^[ T_:,.@-]*(?:at |um )?", "")
    encoded = time_strings.dictionary_encode()
    codes = encoded.indices.to_numpy()
    microseconds, regions = (values[codes] for values in _parse_time_and_zone(encoded.dictionary))
    times = dates + np.nan_to_num(microseconds).astype(np.int64).view("timedelta64[us]")
    times[~is_valid | np.isnan(microseconds)] = NAT
    for region in set(regions) - {""}:
        times[regions == region] = _convert_local_to_utc(times[regions == region], region)
    return times


def _parse_time_and_zone(strings: pyarrow.Array) -> tuple[Array, Array]:
    """Parse times of day with optional time zones.

    Returns:
        The microseconds since midnight minus the UTC offset (NaN if invalid), and the IANA time zone whose
        offset the caller must still apply (`""` if none).
    """
    if not arrow.all(arrow.match_substring_regex(strings, r"^(?:\d\d?:[ -~]*)?$")).as_py():
        strings = arrow.replace_substring_regex(strings, "[\u00a0\u202f]", " ")
        for pattern, replacement in _TIME_SUBSTITUTIONS:
            strings = arrow.replace_substring_regex(strings, pattern, replacement)
    matches = arrow.extract_regex(strings, _TIME_PATTERN)
    hour, minute, second = (_extract_integers(matches, group) for group in ("hour", "minute", "second"))
    meridiems, zones, signs, regions, fractions = (
        matches.field(group).to_pylist() for group in ("meridiem", "zone", "sign", "region", "fraction")
    )
    is_12_hour = np.array([bool(meridiem) for meridiem in meridiems], dtype=bool)
    is_pm = np.array([meridiem.startswith(("p", "P")) for meridiem in meridiems], dtype=bool)
    is_valid = _to_mask(matches.is_valid()) & (minute < 60) & (second <= 60) & ~(is_12_hour & (hour > 12))
    hour = np.where(is_12_hour, hour % 12 + 12 * is_pm, hour)
    subseconds = np.array([int(digits[:6].ljust(6, "0")) for digits in fractions])
    microseconds = (hour * 3600 + minute * 60 + second) * SECOND + subseconds

    zone_hours, zone_minutes = (_extract_integers(matches, group) for group in ("zone_hours", "zone_minutes"))
    zone_offsets = np.array([UTC_OFFSET_HOURS.get(zone.upper(), np.nan) for zone in zones])
    offset_signs = np.array([{"+": 1, "-": -1, "": 0}[sign] for sign in signs])
    offset_hours = np.where(offset_signs == 0, zone_offsets, offset_signs * (zone_hours + zone_minutes / 60))
    is_valid &= (microseconds <= UNITS["days"]) & (np.abs(offset_hours) <= 18) & ~np.isnan(zone_offsets)
    has_offset = (offset_signs != 0) | np.array([bool(zone) for zone in zones], dtype=bool)
    utc_microseconds = np.where(is_valid, microseconds - np.round(offset_hours * UNITS["hours"]), np.nan)
    return utc_microseconds, np.where(has_offset, "", np.array(regions, dtype=object))


def _convert_local_to_utc(times: Array, region: str) -> Array:
    """Convert `times` from the IANA zone `region` to UTC. An ambiguous time is taken as daylight time."""
    try:
        is_dst = np.ones(len(times), dtype=bool)
        return to_naive_utc(pd.DatetimeIndex(times).tz_localize(region, is_dst, nonexistent="shift_forward"))
    except ZoneInfoNotFoundError, ValueError:
        return np.full(len(times), NAT)


def _parse_month(name: str) -> int:
    if name.isdigit():
        return int(name)
    return _MONTH_BY_PREFIX.get(name.lower()[:4]) or _MONTH_BY_PREFIX.get(name.lower()[:3], 0)


def _extract_integers(matches: pyarrow.StructArray, group: str) -> Array:
    """Convert the regex group `group` to int64, with 0 where it is empty."""
    return arrow.utf8_lpad(matches.field(group), 1, "0").cast(pyarrow.int64()).to_numpy()


def _to_mask(booleans: pyarrow.Array) -> Array:
    return booleans.to_numpy(zero_copy_only=False)
