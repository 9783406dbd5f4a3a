"""Date formats, time-of-day columns, placeholder dates and the order of tied events."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given

from harness.logs.log import open_log
from harness.logs.read_options import Reading
from harness.logs.simulators.traces import build_trace_table
from tests.support import TRACE_STRATEGY
from zoo.errors import UserError

TABLE = build_trace_table(["ABCD"] * 20)
TIMESTAMPS = TABLE["timestamp"]
# In the first ten cases, B and C have the same timestamp.
TIED_TABLE = TABLE.assign(
    timestamp=TIMESTAMPS.mask((TABLE["activity"] == "C") & (TABLE.index < 40), TIMESTAMPS.shift())
)
PLACEHOLDER_DATES = ["9999-12-31", "2050-12-31", "1970-01-01", "1900-01-01", "0001-01-01"]


def get_variants(events):
    return {"".join(trace) for trace in np.split(events.activity.text(), events.first_rows[1:])}


@pytest.mark.parametrize(
    ("formats", "options"),
    [
        ({"Date": "%d.%m.%Y", "Time": "%H:%M"}, Reading()),
        ({"End Date": "%Y-%m-%d 00:00:00", "End Time": "%I:%M %p"}, Reading()),
        ({"UDATE": "%Y%m%d", "UTIME": "%H%M%S"}, Reading()),
        ({"Tag": "%Y-%m-%d", "Um": "%H:%M:%S"}, Reading(timestamp="Tag, Um")),
    ],
)
def test_open_log_combines_date_and_time_of_day_columns(formats, options):
    columns = {name: TIMESTAMPS.dt.strftime(date_format) for name, date_format in formats.items()}
    table = TABLE.drop(columns="timestamp").assign(**columns)
    log = open_log(table.sample(frac=1, random_state=0), options)
    assert log.fingerprint == log.schema.read_events(table).fingerprint == open_log(TABLE).fingerprint


def test_find_time_of_day_column_ignores_duration_column():
    table = TABLE.assign(timestamp=TIMESTAMPS.dt.strftime("%Y-%m-%d"), **{"Time spent": "00:15:00"})
    assert open_log(table).schema.time_of_day_columns == {}


@pytest.mark.parametrize(
    ("date_format", "message"),
    [
        ("%y-%m-%d %H:%M", "--date-format day-first or --date-format year-first"),
        ("%Y week %W day %w %H", "not a date in a known format. Set --date-format"),
        ("%j", "--date-format epoch-s"),
    ],
)
def test_infer_timestamp_format_rejects_ambiguous_or_unknown_format(date_format, message):
    with pytest.raises(UserError, match=message):
        open_log(TABLE.assign(timestamp=TIMESTAMPS.dt.strftime(date_format)))


def test_open_log_reports_row_of_invalid_date():
    dates = TIMESTAMPS.dt.strftime("%d.%m.%Y").mask(TABLE.index == 2, "31.02.2024")
    with pytest.raises(UserError, match="2024' in data row 3"):
        open_log(TABLE.assign(timestamp=dates))


@given(TRACE_STRATEGY)
def test_open_log_reversed_rows_match_original(traces):
    table = build_trace_table(["AB", *traces])
    # All events of a case except its first have the same timestamp.
    offsets = pd.to_timedelta(table["case"].duplicated() * 1, "h")
    table["timestamp"] = table["timestamp"].dt.normalize() + offsets
    table["activity"] += table.groupby("case").cumcount().astype(str)
    assert open_log(table[::-1]).events.fingerprint == open_log(table).events.fingerprint


def test_open_log_keeps_tie_order_after_stable_descending_sort():
    table = TIED_TABLE.sort_values("timestamp", ascending=False, kind="stable")
    assert get_variants(open_log(table).events) == {"ABCD"}


def test_open_log_reverses_ties_in_reversed_table():
    assert get_variants(open_log(TIED_TABLE[::-1]).events) == {"ABCD"}


def test_open_log_keeps_row_order_with_sort_by_none():
    assert get_variants(open_log(TIED_TABLE[::-1], Reading(sort_by="none")).events) == {"ABCD", "ACBD"}


@pytest.mark.parametrize(("column", "options"), [("_SORTING", Reading()), ("Rang", Reading(sort_by="rang"))])
def test_open_log_breaks_ties_by_order_column(column, options):
    table = TABLE.assign(timestamp=TIMESTAMPS.dt.normalize(), **{column: (TABLE.index % 4 * 5).astype(str)})
    log = open_log(table.sample(frac=1, random_state=0), options)
    assert get_variants(log.events) == {"ABCD"}
    assert log.table["activity"].iloc[log.events.source_row].tolist() == list("ABCD" * 20)


@pytest.mark.parametrize("date", PLACEHOLDER_DATES)
def test_open_log_skips_row_with_placeholder_timestamp(date):
    log = open_log(TABLE.assign(timestamp=TIMESTAMPS.astype(str).mask(TABLE.index == 79, date)))
    assert (len(log.events), log.events.ids[log.case_status.is_open].tolist()) == (79, ["c19"])
    assert f"data row 80: the date {date} is a placeholder" in log.diagnostics.warnings[0]


@pytest.mark.parametrize("date", PLACEHOLDER_DATES)
def test_open_log_treats_placeholder_attribute_as_missing(date):
    dates = TIMESTAMPS.astype(str)
    table = TABLE.assign(timestamp=dates.mask(TABLE.index == 79, date), due=dates.mask(TABLE.index > 3, date))
    assert (~np.isnat(open_log(table, Reading(keep="due")).events.attributes["due"])).sum() == 4


def test_open_log_keeps_outlier_timestamp_with_warning():
    log = open_log(TABLE.assign(timestamp=TIMESTAMPS.mask(TABLE.index == 3, pd.Timestamp("2042-03-04"))))
    assert (len(log.events), log.case_status.is_open.any()) == (80, False)
    assert "data row 4 (such as 2042-03-04 00:00) lies after the export time" in log.diagnostics.warnings[0]


def test_find_placeholder_dates_keeps_unix_epoch_in_log_from_1970():
    assert len(open_log(TABLE.assign(timestamp=TIMESTAMPS - TIMESTAMPS[0] + pd.Timestamp(0))).events) == 80


@pytest.fixture
def interval_table():
    """Return a table with start and end times, in which rows 3 and 80 have no end time."""
    table = build_trace_table([*["ABCD"] * 20, "A"]).rename(columns={"timestamp": "startTime"})
    return table.assign(endTime=(table["startTime"] + pd.Timedelta("5min")).mask(table.index.isin([3, 80])))


def test_open_log_marks_case_open_when_end_time_is_missing(interval_table):
    log = open_log(interval_table)
    assert (len(log.events), log.events.ids[log.case_status.is_open].tolist()) == (100, ["c0", "c20"])


def test_open_log_rejects_row_without_start_and_end_time(interval_table):
    interval_table.loc[3, "startTime"] = pd.NaT
    with pytest.raises(UserError, match="'endTime' is empty in data row 4"):
        open_log(interval_table)
