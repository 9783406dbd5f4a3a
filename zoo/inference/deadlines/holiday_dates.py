"""Parses the `holidays` option: ISO dates, ranges of them, and country codes."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from functools import lru_cache
from typing import Self

import numpy as np

from zoo.data.events import Array
from zoo.errors import UserError, format_list
from zoo.limits import check_limit

RANGE_SEPARATOR = ".."
REGION_PATTERN = re.compile(r"[A-Za-z]{2,3}(?:-[\w ]+)?")
_MAX_RANGE_DAYS = 366


@dataclass(frozen=True)
class Holidays:
    """Explicit non-working `dates`, and `regions` such as `DE` or `US-NY`, whose public holidays apply."""

    dates: tuple[date, ...] = ()
    regions: tuple[str, ...] = ()

    @classmethod
    def from_items(cls, items: Iterable[str]) -> Self:
        """Parse `items`, each an ISO date, an inclusive range `FIRST..LAST`, or an ISO 3166 code."""
        dates, regions = [], []
        for item in filter(None, map(str.strip, items)):
            if REGION_PATTERN.fullmatch(item):
                _list_public_holidays(item, date.today().year)
                regions.append(item)
            else:
                dates += _parse_date_range(item)
        return cls(tuple(dates), tuple(regions))

    def contains(self, days: Array) -> Array:
        """Return a mask of the holidays among the ascending datetime64[D] values `days`."""
        dates = list(self.dates)
        for region in self.regions:
            for year in range(days[0].item().year, days[-1].item().year + 1):
                dates += _list_public_holidays(region, year)
        return np.isin(days, np.array(dates, dtype="datetime64[D]"))


def _parse_date_range(text: str) -> list[date]:
    first_text, separator, last_text = text.partition(RANGE_SEPARATOR)
    try:
        first = date.fromisoformat(first_text.strip())
        last = date.fromisoformat(last_text.strip()) if separator else first
    except ValueError:
        raise UserError(
            "--holidays must be ISO dates such as 2025-12-25, ranges such as 2025-12-24..2025-12-26, or "
            f"country codes such as DE or US-NY, not {text[:80]!r}."
        ) from None
    if last < first:
        raise UserError(f"The range {text!r} of --holidays ends before it starts. Swap its dates.")
    label = f"The day count of the holiday range {text!r} is"
    check_limit((last - first).days + 1, _MAX_RANGE_DAYS, label, "Correct its dates.")
    return [date.fromordinal(ordinal) for ordinal in range(first.toordinal(), last.toordinal() + 1)]


@lru_cache(maxsize=1024)
def _list_public_holidays(region: str, year: int) -> tuple[date, ...]:
    """Return the public holidays of `region` in `year`, including the days on which they are observed."""
    # The import takes longer than a request, and few requests need it.
    import holidays

    country, _, subdivision = region.partition("-")
    try:
        calendar = holidays.country_holidays(country.upper(), years=year)
    except NotImplementedError:
        raise UserError(
            f"--holidays has the unknown country code {country!r}. Use an ISO 3166 code such as DE or US-NY."
        ) from None
    if not subdivision:
        return tuple(calendar)
    names = {name.casefold(): name for name in (*calendar.subdivisions, *calendar.subdivisions_aliases)}
    if subdivision.casefold() not in names:
        raise UserError(
            f"--holidays has the unknown subdivision {subdivision!r} of {country.upper()}. Omit it, or "
            f"choose from: {format_list(calendar.subdivisions, 60)}."
        )
    return tuple(holidays.country_holidays(country.upper(), names[subdivision.casefold()], years=year))
