from datetime import date

import numpy as np
import pandas as pd
import pytest

from zoo.data.events import UNITS
from zoo.data.schema import Schema
from zoo.errors import UserError
from zoo.inference.deadlines.columns import CaseColumns
from zoo.inference.deadlines.rules import DeadlineOptions, Vocabulary, compute_deadlines

FRIDAY_AFTERNOON = "2024-03-29 16:00"
SATURDAY_HOURS = "Mon-Fri 09:00-17:00, Sat 09:00-13:00"
# Monday 2025-07-07. The clock runs for 4 working hours, stops for three days, and then runs again.
PAUSED_CASE = [
    ("New", "2025-07-07 09:00"),
    ("Waiting", "2025-07-07 13:00"),
    ("Comment", "2025-07-08 10:00"),
    ("In Progress", "2025-07-10 13:00"),
]


def apply_rule(events, *options, as_of=None, timezone=None, vocabulary=None, **columns):
    """Compute the deadlines of `events`, (activity, timestamp) pairs. `columns` may include `case`."""
    table = pd.DataFrame(events, columns=["activity", "timestamp"]).assign(**{"case": "A"} | columns)
    schema = Schema("case", "activity", "timestamp", timezone=timezone, infers_timezone=True)
    as_of = as_of and pd.Timestamp(as_of).value // 1000
    case_columns = CaseColumns(schema.read_events(table), table, schema)
    return compute_deadlines(DeadlineOptions(*options), case_columns, "days", as_of, vocabulary)


def compute_due_time(start_time, *options, **keywords):
    return pd.Timestamp(apply_rule([("New", start_time)], *options, **keywords).due_times[0])


@pytest.mark.parametrize(
    ("text", "hours", "holidays", "expected"),
    [
        ("2", "", (), "2024-03-31 16:00"),
        ("36h", "", (), "2024-03-31 04:00"),
        ("1 Week", "", (), "2024-04-05 16:00"),
        ("2024-04-02", "", (), "2024-04-02 23:59:59"),
        ("2024-04-02T00:00", "", (), "2024-04-02 00:00"),
        ("0 working hours", "Mon 9-17", (), FRIDAY_AFTERNOON),
        ("1 working hour", "", (), "2024-03-29 17:00"),
        ("1 working day", "", (), "2024-04-01 16:00"),
        ("2 business days", "", ("2024-04-01",), "2024-04-03 16:00"),
        ("1 working week", "", (), "2024-04-05 16:00"),
        ("3 workdays", "Sun-Thu 8-12", (), "2024-04-02 12:00"),
        ("1 working day", SATURDAY_HOURS, (), "2024-03-30 12:30"),
        ("1 working week", SATURDAY_HOURS, (), "2024-04-05 16:00"),
        ("3 working hours", "Monday, Wed, Fri 8:30am-5pm", (), "2024-04-01 10:30"),
        ("30 working hours", "24/7", ("2024-03-30",), "2024-03-31 22:00"),
        # Good Friday and Easter Monday are holidays in Germany. Only the first is one in Scotland.
        ("1 working hour", "", ("DE",), "2024-04-02 10:00"),
        ("1 working hour", "", ("gb-sct",), "2024-04-01 10:00"),
        ("2 working hours", "", ("2024-04-01..2024-04-03",), "2024-04-04 10:00"),
    ],
)
def test_compute_deadlines_from_friday_afternoon(text, hours, holidays, expected):
    assert compute_due_time(FRIDAY_AFTERNOON, text, hours, holidays) == pd.Timestamp(expected)


def test_compute_deadlines_converts_utc_to_calendar_zone():
    # 16:00 UTC is closing time in Berlin, where daylight saving time starts on the Sunday.
    due_time = compute_due_time("2024-03-29T16:00Z", "90 working minutes", "09:00-17:00 Europe/Berlin")
    assert due_time == pd.Timestamp("2024-04-01 08:30")


def test_compute_deadlines_applies_clock_change_to_naive_times():
    due_time = compute_due_time("2025-10-25 22:00", "8 working hours", "24/7 Europe/Berlin")
    assert due_time == pd.Timestamp("2025-10-26 05:00")


@pytest.mark.parametrize("hours", ["Mon-Fri 9-17", SATURDAY_HOURS])
def test_compute_deadlines_matches_busday_offset_for_dates(hours):
    dates = np.arange("2025-10-13", "2025-11-03", dtype="datetime64[D]")
    events, options = [("New", str(day)) for day in dates], ("5 working days", hours, ["2025-10-31"])
    deadlines = apply_rule(events, *options, timezone="Europe/Berlin", case=dates.astype(str))
    local_times = pd.DatetimeIndex(deadlines.due_times, tz="UTC").tz_convert("Europe/Berlin")
    weekmask = "1111110" if "Sat" in hours else "1111100"
    expected = np.busday_offset(dates, 5, "backward", weekmask, ["2025-10-31"])
    assert local_times.strftime("%F %T").tolist() == [f"{day} 23:59:59" for day in expected]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["2025-07-09", "2025-07-09 00:00"], ["2025-07-10 03:59:59", "2025-07-09 04:00:00"]),
        (["13/07/2025", "09/07/2025 12:00 AM"], ["2025-07-14 03:59:59", "2025-07-09 04:00:00"]),
        (["2025-07-09T00:00:00Z", ""], ["2025-07-09 00:00:00", "NaT"]),
        ([date(2025, 7, 9), None], ["2025-07-10 03:59:59", "NaT"]),
        (pd.to_datetime(["2025-07-09", None]), ["2025-07-10 03:59:59", "NaT"]),
    ],
)
def test_compute_deadlines_reads_due_dates_cell_by_cell(cells, expected):
    events = [("New", "2025-07-07 09:00")] * 2
    deadlines = apply_rule(events, "due", timezone="America/New_York", case=["A", "B"], due=cells)
    assert list(map(str, pd.DatetimeIndex(deadlines.due_times))) == expected


@pytest.mark.parametrize(
    ("limit", "as_of", "due_time", "used_hours", "is_paused"),
    [
        (16, "2025-07-07 12:00", "2025-07-08 17:00", 3, False),
        (16, "2025-07-09 10:00", "2025-07-10 14:00", 4, True),
        (16, "2025-07-10 15:00", "2025-07-11 17:00", 6, False),
        (3, "2025-07-09 10:00", "2025-07-07 12:00", 4, True),
        (5, "2025-07-11 10:00", "2025-07-10 14:00", 9, False),
    ],
)
def test_compute_deadlines_stops_clock_in_pause_status(limit, as_of, due_time, used_hours, is_paused):
    deadlines = apply_rule(PAUSED_CASE, f"{limit} working hours", "", (), ["waiting"], as_of=as_of)
    assert deadlines.due_times[0] == pd.Timestamp(due_time)
    assert (deadlines.used_times[0] / UNITS["hours"], deadlines.is_paused[0]) == (used_hours, is_paused)
    assert deadlines.is_breached[0] == (used_hours > limit)


def test_compute_deadlines_pauses_for_whole_days_in_log_of_dates():
    events = [(activity, timestamp[:10]) for activity, timestamp in PAUSED_CASE]
    deadlines = apply_rule(events, "2 working days", "", (), ["Waiting"])
    assert deadlines.due_times[0] == pd.Timestamp("2025-07-14 23:59:59")


def test_compute_deadlines_names_unmatched_label_in_note():
    (note,) = apply_rule(PAUSED_CASE, "level:2=1 day,P3=2 days", level=2).notes
    assert note == "In --deadline, 'P3' matches no value of 'level', whose values are '2'."


def test_compute_deadlines_accepts_label_of_training_log():
    vocabulary = Vocabulary(values_by_column={"level": ["High", "Low"]})
    assert not apply_rule(PAUSED_CASE, "level:high=1,*=2", vocabulary=vocabulary, level="Low").notes


def test_compute_deadlines_only_notes_label_that_request_cannot_disprove():
    assert apply_rule(
        PAUSED_CASE, "level:High=1,*=2", vocabulary=Vocabulary(is_request=True), level="Low"
    ).notes


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["level:High=1 day,*=2 days"], "'High' matches no value of 'level', whose values are 'Low'"),
        (["2 working w"], "has no unit of working time"),
        (["2 working fortnights"], "must be a duration"),
        (["8 hours", "Mon-Fri 9-17"], "have no effect"),
        (["level:Low=8 hours", "", ["DE"]], "have no effect"),
        (["2025-08-01", "Mon-Fri 9-17"], "have no effect"),
        (["2025-08-01", "", (), ["Waiting"]], "have no effect"),
        (["8 hours", "", (), ["Wating"]], "Did you mean 'Waiting'"),
        (["1 workday", "Mon-Fri 9-5"], "ambiguous interval '9-5'"),
        (["1 workday", "Mon-Fri 9-25"], "invalid or ambiguous"),
        (["1 workday", "Mon-Fri 9-17, Sat"], "must have the form"),
        (["1 workday", "Mon-Fri 9-17, Fri 9-13"], "overlapping intervals on Friday"),
        (["1 workday", "Sun 22:00-06:00, Mon 05:00-13:00"], "overlapping intervals on Monday"),
        (["1 workday", "9-17 Europe/Berlim"], "Unknown time zone"),
        (["1 workday", "", ["XX"]], "unknown country code 'XX'"),
        (["1 workday", "", ["DE-XX"]], "unknown subdivision 'XX'"),
        (["1 workday", "", ["2025-12-26..2025-12-24"]], "ends before it starts"),
        (["9000 working hours", "Mon 09:00-09:01"], "more than 300 years away"),
    ],
)
def test_compute_deadlines_rejects_invalid_options(options, message):
    with pytest.raises(UserError, match=message):
        apply_rule(PAUSED_CASE, *options, level="Low")
