"""Reader for lists of holidays: text, CSV, workbooks and iCalendar files.

Every line after the header must have a date. Skipping one would shift deadlines without notice.
"""

import re
from collections.abc import Iterable, Iterator
from datetime import date, timedelta
from pathlib import Path
from typing import NamedTuple

import numpy as np

from harness.logs.readers.option_file import read_option_file
from zoo.data.parsing.timestamps import DAY_FIRST, MONTH_FIRST, parse_timestamps
from zoo.errors import UserError
from zoo.inference.deadlines.holiday_dates import RANGE_SEPARATOR
from zoo.limits import check_limit

_MAX_FILE_BYTES = 1_000_000
_MONTH, _DAY = r"[^\W\d_]{3,10}\.?", r"\d\d?(?:st|nd|rd|th)?"
_DATE_PATTERN = re.compile(
    r"(?<![\w/])(?<!\d\.)(?P<date>\d{4}[./-]\d\d?[./-]\d\d?|\d\d?[./-] ?\d\d?[./-] ?(?:\d{4}|\d\d)"
    rf"|(?:19|20)\d{{6}}|(?:{_DAY}\.? ?{_MONTH},? |\b{_MONTH} {_DAY},? )\d{{4}}"
    rf"|\d\d?[/-]{_MONTH}[/-](?:\d{{4}}|\d\d))"
    r"(?:[T ]\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[AP]M)?(?:Z|[+-]\d\d:?\d\d)?)?(?!\w)"
)
_RANGE_WORDS = r"(?:[-\u2013\u2014/]|\.\.+|to|until|till|through|bis|au|tot)"
_RANGE_PATTERN = re.compile(rf"\s*{_RANGE_WORDS}\s*(?:[^\W\d_]+[.,]?\s+)?", re.IGNORECASE)
_START_WORDS = {"from", "start", "begin", "first", "von", "du", "van"}
_END_WORDS = {"to", "end", "until", "last", "bis", "au", "tot"}
# A title may have a year such as 2025 or 2025/26. Any other digit may belong to a mistyped date.
_HEADING_PATTERN = re.compile(r"(?:\D|\b20\d\d(?:/\d\d)?\b)*")
# Finds what remains of a partial date, as in `24-26 December 2025`. A NUL stands for each complete date.
_FRAGMENT_PATTERN = re.compile(
    rf"\d[./-]\d|(?<![\w:]){_DAY}\.?(?: {_MONTH})?\s*(?:{_RANGE_WORDS}|and|&)\s*\0"
    rf"|\0\s*(?:{_RANGE_WORDS}|and|&)\s*(?:{_MONTH} )?\d\d?(?!\w)",
    re.IGNORECASE,
)


class _Line(NamedTuple):
    path: Path
    number: int
    text: str

    def make_error(self, cause: str) -> UserError:
        """Build the error that quotes this line. `cause` continues the sentence."""
        return UserError(f"Line {self.number} of {self.path} (--holidays), {self.text[:80]!r}, {cause}")


def read_holidays(items: Iterable[str | Path | date]) -> list[str]:
    """Convert the option `holidays` to the items of `Holidays.from_items`, reading those that are files."""
    results = []
    for item in items:
        if isinstance(item, date):
            results.append(f"{item:%Y-%m-%d}")
        elif re.search(r"\.[A-Za-z]\w*$", str(item)) or isinstance(item, Path) or Path(item).is_file():
            results += read_holiday_file(Path(item).expanduser())
        else:
            results += str(item).split(",")
    return results


def read_holiday_file(path: Path) -> list[str]:
    """Return the ISO dates and ranges of dates in the file `path`."""
    if not path.is_file():
        raise UserError(
            f"--holidays must be a date, a country code or an existing file, not {path.absolute()}."
        )
    check_limit(path.stat().st_size, _MAX_FILE_BYTES, f"The byte count of {path} is", "List only holidays.")
    texts = (
        re.sub(r"[ \u00a0]+", " ", text).replace(" ,", ",").strip()
        for text in read_option_file(path, "--holidays")
    )
    lines = [_Line(path, number, text) for number, text in enumerate(texts, 1)]
    lines = [line for line in lines if re.search(r"\w", line.text) and not line.text.startswith(("#", '"#'))]
    is_calendar = bool(lines) and lines[0].text.upper() == "BEGIN:VCALENDAR"
    if not (items := list(_parse_calendar(lines) if is_calendar else _parse_list(lines))):
        raise UserError(f"{path} (--holidays) has no dates. List one on each line, as in 2025-12-25.")
    return items


def _parse_list(lines: list[_Line]) -> Iterator[str]:
    """Yield the dates and ranges of `lines`. Titles and a header may precede them."""
    is_heading = [bool(_HEADING_PATTERN.fullmatch(line.text)) for line in lines]
    heading_count = next((index for index, value in enumerate(is_heading) if not value), len(lines))
    headings = {line.text for line in lines[:heading_count]}
    header = lines[heading_count - 1].text if heading_count else ""
    words = [
        word.lower().removesuffix("date") for word in re.findall(r"[A-Z]+(?![a-z])|[A-Za-z][a-z]*", header)
    ]
    # For each column of a range, in order: whether it is the end.
    is_end = [word in _END_WORDS for word in words if word in _START_WORDS | _END_WORDS]
    has_range_columns = len(set(is_end)) == 2
    has_date_columns = "observed" in words
    lines = [line for line in lines if line.text not in headings]
    date_by_text = _parse_dates(lines)
    for line in lines:
        matches = list(_DATE_PATTERN.finditer(line.text))
        dates, remainder = (
            [date_by_text[match["date"]] for match in matches],
            _DATE_PATTERN.sub("\0", line.text),
        )
        lacks_end = has_range_columns and len(dates) == 1 and re.search(r"\0\"?[,;\t][^,;\t]*\d", remainder)
        if not dates or lacks_end or _FRAGMENT_PATTERN.search(remainder):
            raise line.make_error(
                "has no date or an incomplete one. Write each date in full, as in 2025-12-25 or "
                "2025-12-24..2025-12-26, or start the line with # to skip it."
            )
        gaps = remainder.split("\0")[1:-1]
        if len(dates) == 2 and (has_range_columns or _RANGE_PATTERN.fullmatch(gaps[0])):
            yield RANGE_SEPARATOR.join(map(str, dates[::-1] if has_range_columns and is_end[0] else dates))
        elif (
            has_date_columns
            or (max(dates) - min(dates)).days <= 1
            or (len(dates) > 2 and not re.search(r"\w|\.\.|-", remainder))
        ):
            yield from map(str, dates)
        else:
            raise line.make_error(
                "has several dates, which may be a range or separate days. Add the header from,to for "
                "ranges, or put each date on its own line."
            )


def _parse_dates(lines: list[_Line]) -> dict[str, date]:
    """Parse every date of `lines`, in the one order of day and month that fits them all."""
    line_by_text = {match["date"]: line for line in lines for match in _DATE_PATTERN.finditer(line.text)}
    if not (texts := list(line_by_text)):
        return {}
    # Dates with dots are day-first in every locale.
    orders = (
        [DAY_FIRST] if any(re.match(r"\d\d?\. ?\d", text) for text in texts) else [DAY_FIRST, MONTH_FIRST]
    )
    candidates = sorted(
        (parse_timestamps(texts, order) for order in orders), key=lambda days: np.isnat(days).sum()
    )
    if (is_invalid := np.isnat(candidates[0])).any():
        text = texts[is_invalid.argmax()]
        raise line_by_text[text].make_error(f"has the invalid date {text!r}. Correct it, as in 2025-12-25.")
    if not np.isnat(candidates[-1]).any() and (is_ambiguous := candidates[0] != candidates[-1]).any():
        raise line_by_text[texts[is_ambiguous.argmax()]].make_error(
            "may have the day or the month first. Use ISO dates such as 2025-12-25."
        )
    return dict(zip(texts, candidates[0].astype("datetime64[D]").tolist(), strict=True))


def _parse_calendar(lines: list[_Line]) -> Iterator[str]:
    """Yield the range of each all-day event of an iCalendar file (RFC 5545), whose `DTEND` is exclusive."""
    event: dict[str, _Line] = {}
    for line in lines:
        if line.text.upper() == "BEGIN:VEVENT":
            event = {"DTSTART": line}
        elif line.text.upper() != "END:VEVENT":
            event[re.split("[;:]", line.text)[0].upper()] = line
        elif repetition := event.get("RRULE") or event.get("RDATE"):
            raise repetition.make_error("repeats an event. Export each occurrence, or use a country code.")
        else:
            first = last = _parse_calendar_date(event.get("DTSTART", line))
            if "DTEND" in event:
                last = max(first, _parse_calendar_date(event["DTEND"]) - timedelta(days=1))
            elif "DURATION" in event:
                if not (match := re.fullmatch(r"DURATION:P([1-9]\d?\d?)D", event["DURATION"].text)):
                    raise event["DURATION"].make_error("is not a number of days. Use DTEND instead.")
                last += timedelta(days=int(match[1]) - 1)
            yield f"{first}{RANGE_SEPARATOR}{last}"


def _parse_calendar_date(line: _Line) -> date:
    try:
        return date.fromisoformat(line.text.rpartition(":")[2].removesuffix("T000000"))
    except ValueError:
        raise line.make_error("is not the date of an all-day event. Remove that event.") from None
