"""Tests for identifiers and for proxies of the date. Each returns the reason for exclusion, or `None`."""

import numpy as np
import pandas as pd

from harness.logs.leakage.association import (
    MIN_CASES,
    is_correlated,
)
from harness.logs.leakage.case_outcomes import CaseOutcomes
from zoo.data.events import Array, Events

# A value in a larger fraction of the rows is a default, not a calendar period.
_MAX_PERIOD_FRACTION = 0.9


def detect_identifier(values: Array) -> str | None:
    """Test whether at least 98% of the non-NaN `values` are distinct."""
    values = values[~np.isnan(values)]
    is_unique = len(values) >= MIN_CASES and len(np.unique(values)) >= 0.98 * len(values)
    return "an identifier: nearly all values are distinct" if is_unique else None


def detect_calendar_period(events: Events, values: Array) -> str | None:
    """Test whether the category codes `values` cover disjoint time ranges, as month names do."""
    rows = pd.DataFrame({"value": values, "time": events.time, "case": events.sequence}).dropna()
    rows = rows.drop_duplicates(["value", "case"])
    groups = rows.groupby("value")["time"]
    sizes = groups.size()
    if len(sizes) < 2 or sizes.median() < MIN_CASES / 2 or sizes.max() > _MAX_PERIOD_FRACTION * len(rows):
        return None
    ranges = groups.agg(["min", "max"]).sort_values("min")
    overlap = (ranges["max"].cummax().shift() - ranges["min"]).clip(lower=0).sum()
    spans_log = np.ptp(rows["time"]) > 0.9 * np.ptp(events.time[events.first_rows])
    is_period = spans_log and overlap <= 0.02 * np.ptp(events.time)
    return "date proxy: its values cover disjoint time ranges" if is_period else None


def detect_serial_number(cases: CaseOutcomes, values: Array, is_constant: bool) -> str | None:
    """Test whether the numbers `values` (n_events,) are monotonic in time, or dense unique integers."""
    events = cases.events
    if is_constant:
        values = values[events.first_rows]
    elif is_correlated(values, events.time):
        return "date proxy: it correlates with the event's timestamp"
    if is_correlated(values, cases.start_times if is_constant else cases.start_times[events.sequence]):
        return "date proxy: it correlates with the case's start time"
    values = values[~np.isnan(values)]
    is_dense_integer = len(values) and (values % 1 == 0).all() and np.ptp(values) < 2 * len(values)
    return detect_identifier(values) if is_dense_integer else None


def detect_constant_date(cases: CaseOutcomes, initial_dates: Array) -> str | None:
    """Test whether `initial_dates` (n_cases,) is nearly constant across cases, as an export date is."""
    is_proxy = is_correlated(initial_dates - cases.start_times, cases.start_times)
    return "date proxy: its offset from the event depends only on the date" if is_proxy else None
