from datetime import date

import pandas as pd
import pytest

from harness.logs.readers.holiday_file import read_holidays
from zoo.errors import UserError
from zoo.inference.deadlines.holiday_dates import Holidays

CHRISTMAS = [date(2025, 12, day) for day in (24, 25, 26)]
CALENDAR = "BEGIN:VCALENDAR\nBEGIN:VEVENT\nDTSTAMP:20200101T120000Z\n{}\nEND:VEVENT\nEND:VCALENDAR"


def read_dates(*items):
    return sorted(set(Holidays.from_items(read_holidays(items)).dates))


@pytest.mark.parametrize(
    "content",
    [
        "2025-12-24\n\n# Closed\n2025-12-25 Christmas Day\n2025-12-26 - 2nd day of Christmas",
        "2025-12-24,2025-12-25,2025-12-26",
        "December 24 ,  2025\nThursday, Dec 25th 2025\n26 December 2025",
        "name,date\nEve,2025-12-24\nDay,2025-12-25 00:00:00\nBoxing Day,20251226",
        "from,to,name\n2025-12-24,2025-12-26,Christmas",
        "name,start_date,end_date\nEve,2025-12-24,\nChristmas,2025-12-25,2025-12-26",
        "EndDate,StartDate\n2025-12-26,2025-12-24",
        "date,observed\n2025-12-24,2025-12-26\n2025-12-25,2025-12-25",
        "Feiertage 2025\n;;\nNr;Tag;Name\n1;24.12.2025;\n2;25.12.25;1. Feiertag\n3;26. Dezember 2025;",
        "12/24/2025 - 12/26/2025",
        "Wed 24-Dec-25 to Fri 26-Dec-25",
        '[\n  "2025-12-24",\n  "2025-12-25",\n  "2025-12-26"\n]',
        CALENDAR.format("DTSTART;VALUE=DATE:20251224\nDTEND;VALUE=DATE:20251227"),
        CALENDAR.format("DTSTART;VALUE=DATE:20251224\nDURATION:P3D"),
    ],
)
def test_read_holidays_parses_layout(tmp_path, content):
    (path := tmp_path / "holidays.txt").write_text(content, encoding="utf-16")
    assert read_dates(str(path)) == CHRISTMAS


def test_read_holidays_parses_workbook(tmp_path):
    pd.DataFrame({"name": "Closed", "date": CHRISTMAS}).to_excel(tmp_path / "holidays.xlsx", index=False)
    assert read_dates(tmp_path / "holidays.xlsx") == CHRISTMAS


def test_read_holidays_accepts_dates_and_lists():
    assert read_dates(pd.Timestamp("2025-12-24"), "2025-12-25,2025-12-26") == CHRISTMAS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("2025-12-24\nChristmas Day", "Line 2 .* 'Christmas Day', has no date"),
        ("December 24\n2025-12-25", "Line 1 .* has no date"),
        ("Dcember 24, 2025\n2025-12-25", "Line 1 .* invalid date"),
        ("date\n2025-12-24\n2025-12-32", "Line 3 .* invalid date '2025-12-32'"),
        ("24-26 December 2025", "incomplete"),
        ("24.-26.12.2025", "incomplete"),
        ("2025-12-24 to 26", "incomplete"),
        ("from,to\n2025-12-24,26 Dec", "incomplete"),
        ("01/05/2025\n03/10/2025", "day or the month first"),
        ("2025-12-24,2025-12-31,Christmas", "a range or separate days"),
        ("name,date", "has no dates"),
        (CALENDAR.format("DTSTART;VALUE=DATE:20251224\nRRULE:FREQ=YEARLY"), "repeats an event"),
        (CALENDAR.format("DTSTART:20251224T130000"), "all-day event"),
    ],
)
def test_read_holidays_rejects_unparsable_line(tmp_path, content, message):
    (path := tmp_path / "holidays.csv").write_text(content)
    with pytest.raises(UserError, match=message):
        read_holidays([path])


def test_read_holidays_rejects_missing_file():
    with pytest.raises(UserError, match="or an existing file"):
        read_holidays(["absent.csv"])


def test_read_holidays_accepts_list_longer_than_a_file_name():
    assert read_dates(",".join(["2025-12-24..2025-12-26"] * 300)) == CHRISTMAS
