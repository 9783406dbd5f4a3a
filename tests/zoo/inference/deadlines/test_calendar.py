"""The calendar and the pauses, compared with a minute-by-minute count on random weeks."""

import numpy as np
import pandas as pd
import pytest

from zoo.data.events import UNITS
from zoo.data.schema import Schema
from zoo.inference.deadlines.columns import CaseColumns
from zoo.inference.deadlines.rules import DeadlineOptions, compute_deadlines

WEEKDAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]
MINUTES_PER_DAY, CASE_COUNT, EVENTS_PER_CASE = 1440, 30, 4
# Each period starts a few days before a clock change, if its zone has one.
PERIODS = [
    ("Europe/Berlin", "2025-03-24"),
    ("Europe/Berlin", "2025-10-20"),
    ("America/New_York", "2025-10-28"),
    ("Australia/Sydney", "2025-09-30"),
    ("Asia/Kolkata", "2025-12-22"),
]


def draw_shifts(rng):
    """Draw (weekday, start, end) in minutes of the day. They include breaks, night shifts and free days."""
    boundaries = np.unique(rng.integers(0, 7 * 96, 60)) * 15
    # A boundary within the hour that a clock change repeats would denote two instants.
    boundaries = boundaries[(boundaries % MINUTES_PER_DAY >= 180) | (boundaries % 60 == 0)]
    boundaries = (boundaries + MINUTES_PER_DAY * rng.integers(7)).tolist()
    shifts = [
        (*divmod(start, MINUTES_PER_DAY), end - start)
        for start, end in zip(boundaries[::2], boundaries[1::2], strict=False)
    ]
    free_day = rng.integers(10)
    return [
        (day % 7, start, start + length)
        for day, start, length in shifts
        if length < MINUTES_PER_DAY and day % 7 != free_day
    ]


def format_minutes(minutes):
    return f"{minutes // 60 % 24:02}:{minutes % 60:02}"


def mark_working_minutes(local_times, shifts, holidays):
    """Decide from the wall clock alone whether each minute is in a shift of its day or the previous one."""
    is_working = np.zeros(len(local_times), dtype=bool)
    for days_back in (0, 1):
        days = local_times.normalize() - pd.Timedelta(days=days_back)
        minutes = ((local_times - days) / pd.Timedelta(minutes=1)).to_numpy()
        weekdays, is_holiday = days.day_of_week.to_numpy(), days.isin(holidays)
        for weekday, start, end in shifts:
            is_working |= (weekdays == weekday) & (start <= minutes) & (minutes < end) & ~is_holiday
    return is_working


@pytest.mark.parametrize("seed", range(25))
def test_compute_deadlines_matches_minute_by_minute_count(seed):
    rng, (zone, first_day) = np.random.default_rng(seed), PERIODS[seed % len(PERIODS)]
    times = pd.date_range(first_day, periods=60 * MINUTES_PER_DAY, freq="min", tz="UTC", unit="us")
    shifts, holidays = (
        draw_shifts(rng),
        pd.Timestamp(first_day) + pd.to_timedelta(rng.integers(0, 14, 3), "D"),
    )
    is_working = mark_working_minutes(times.tz_convert(zone).tz_localize(None), shifts, holidays)
    # The last column is `as_of`.
    minutes = np.sort(rng.integers(0, 10 * MINUTES_PER_DAY, (CASE_COUNT, EVENTS_PER_CASE + 1)))
    statuses, limit = rng.choice(["Active", "Waiting"], (CASE_COUNT, EVENTS_PER_CASE)), rng.integers(1, 3000)

    expected_due_times, expected_used_minutes = [], []
    for case_minutes, case_statuses in zip(minutes, statuses, strict=True):
        is_counted = is_working & (np.arange(len(times)) >= case_minutes[0])
        for index in np.flatnonzero(case_statuses == "Waiting"):
            is_counted[case_minutes[index] : case_minutes[index + 1]] = False
        expected_due_times.append(times.asi8[np.flatnonzero(is_counted)[limit - 1] + 1])
        expected_used_minutes.append(is_counted[: case_minutes[-1]].sum())

    case_ids = np.repeat([f"{index:02}" for index in range(CASE_COUNT)], EVENTS_PER_CASE)
    table = pd.DataFrame(
        {"case": case_ids, "status": statuses.ravel(), "time": times[minutes[:, :-1].ravel()]}
    )
    schema = Schema("case", "status", "time", timezone=zone)
    hours = ", ".join(
        f"{WEEKDAYS[day]} {format_minutes(start)}-{format_minutes(end)}" for day, start, end in shifts
    )
    options = DeadlineOptions(f"{limit} working minutes", hours, list(holidays.strftime("%F")), ["Waiting"])
    columns = CaseColumns(schema.read_events(table), table, schema)
    deadlines = compute_deadlines(options, columns, "days", times.asi8[minutes[:, -1]])
    assert deadlines.due_times.view(np.int64).tolist() == expected_due_times
    assert (deadlines.used_times / UNITS["minutes"]).tolist() == expected_used_minutes
