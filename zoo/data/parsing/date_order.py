"""Detection of the order of day, month and year in a date column."""

import numpy as np
import pandas as pd

from zoo.data.events import Array
from zoo.data.parsing.timestamps import DATE_ORDERS, ISO, YEAR_FIRST, parse_timestamps

DATE_SAMPLE_SIZE = 200
AMBIGUOUS_DATE_PATTERN = r"(?:[^\d\s]+ )?(\d\d?)[./-] ?(\d\d?)[./-] ?\d\d"


def detect_date_formats(texts: list[str]) -> list[str]:
    """List the date formats that parse all of `texts`. Several formats mean that the order is ambiguous."""
    if not any(_can_parse_all(texts[:DATE_SAMPLE_SIZE], order) for order in DATE_ORDERS):
        return []
    column = pd.Series(texts, dtype="str")
    ambiguous_dates = column[column.str.match(AMBIGUOUS_DATE_PATTERN)]
    if ambiguous_dates.empty:
        return [ISO] if _can_parse_all(texts, ISO) else []
    # The date parts determine the order, and have far fewer unique values than the timestamps.
    dates = (
        ambiguous_dates.str.replace(rf"^({AMBIGUOUS_DATE_PATTERN}\d*).*", r"\1", regex=True).unique().tolist()
    )
    candidates = {order: parse_timestamps(dates, order) for order in DATE_ORDERS}
    candidates = {order: times for order, times in candidates.items() if not np.isnat(times).any()}
    if (
        YEAR_FIRST in candidates
        and len(candidates) > 1
        and not _is_year_first_plausible(candidates, dates[0])
    ):
        del candidates[YEAR_FIRST]
    return list(candidates) if candidates and _can_parse_all(texts, next(iter(candidates))) else []


def _can_parse_all(texts: list[str], date_format: str) -> bool:
    return not np.isnat(parse_timestamps(texts, date_format)).any()


def _is_year_first_plausible(times_by_order: dict[str, Array], example: str) -> bool:
    """Return whether year-first order gives the shortest time span; days parsed as years span decades."""
    spans = {order: np.ptp(times) for order, times in times_by_order.items()}
    year_first_span, min_span = spans.pop(YEAR_FIRST), min(spans.values())
    return bool(year_first_span < min_span or (year_first_span == min_span and "-" in example))
