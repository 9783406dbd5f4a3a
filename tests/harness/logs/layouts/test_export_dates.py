"""Tests of mistyped dates and time zones in ticket exports."""

import pandas as pd
import pytest

from harness.logs.log import open_log
from harness.logs.read_options import Reading
from tests.harness.logs.layouts.test_status_layouts import (
    EXPORT_TIME,
    assert_same_events,
    simulate_changes,
    to_intervals,
    to_snapshots,
)
from zoo.data.coverage.detection import format_dates


@pytest.mark.parametrize(
    ("delay_days", "row_count", "export_time"), [(59, 1, None), (2, 2, None), (59, 8, "2025-02-10")]
)
def test_open_log_intervals_with_mistyped_end(delay_days, row_count, export_time):
    changes = simulate_changes(0)
    table = to_intervals(changes).fillna({"until": EXPORT_TIME})
    rows = table.index[table["until"] == EXPORT_TIME][:row_count]
    table.loc[rows, "until"] += pd.Timedelta(days=delay_days)
    log = open_log(table, Reading(export_time=export_time))
    assert_same_events(log, changes, "Done")
    assert f"In data row {rows[0] + 1}" in " ".join(log.diagnostics.warnings)


@pytest.mark.parametrize(("delay_days", "export_time"), [(59, None), (2, None), (59, "2025-02-10")])
def test_open_log_snapshots_with_mistyped_date(delay_days, export_time):
    changes = simulate_changes(0)
    table = to_snapshots(changes)
    is_unchanged = table.groupby("ticket")["status"].shift() == table["status"]
    row = table.index[is_unchanged & (table["status"] != "Done") & (table["day"] == EXPORT_TIME)][0]
    table.loc[row, "day"] += pd.Timedelta(days=delay_days)
    log = open_log(table, Reading(export_time=export_time))
    assert_same_events(log, changes, "Done")
    assert f"In data row {row + 1}," in " ".join(log.diagnostics.warnings)


def test_open_log_export_time_confirms_small_snapshot():
    table = to_snapshots(simulate_changes(0))
    table.loc[len(table)] = table.iloc[-1].to_dict() | {"day": pd.Timestamp("2025-02-11"), "status": "Done"}
    assert not open_log(table, Reading(export_time="2025-02-11")).case_status.is_open.any()


@pytest.mark.parametrize("timezone", [None, "Europe/Berlin", "America/New_York"])
def test_open_log_creation_date_covers_local_day(timezone):
    table = simulate_changes(0).set_axis(["case", "activity", "timestamp"], axis="columns")
    table["created"] = table.groupby("case")["timestamp"].transform("min").astype(str)
    table.loc[table["case"] == "T00", "created"] = "2024-12-30"
    table["timestamp"] = (table["timestamp"] + pd.Timedelta(hours=23)).astype(str)
    events = open_log(table, Reading(timezone=timezone)).events
    assert events.ids[events.sequence[events.activity.equals("Created")]].tolist() == ["T00"]


def test_format_dates_in_timezone():
    assert format_dates(pd.Timestamp("2025-01-01 23:30").value // 1000, "Europe/Berlin") == "2025-01-02"
