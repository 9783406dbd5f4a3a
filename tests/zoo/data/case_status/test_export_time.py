"""Tests of the estimated and the specified export time."""

import pandas as pd
import pytest

from harness import api
from harness.logs.log import open_log
from harness.logs.simulators.traces import build_trace_table
from tests.support import get_sample_file
from zoo.errors import UserError

TABLE = build_trace_table([*["ABC"] * 199, "AB"])
LAST_TIMESTAMP = TABLE["timestamp"].max()


def shift_row(row_index, day_count):
    timestamp = LAST_TIMESTAMP + pd.Timedelta(days=day_count)
    return TABLE.assign(timestamp=TABLE["timestamp"].mask(TABLE.index == row_index, timestamp))


def get_export_time(log):
    return pd.Timestamp(log.case_status.export_time, unit="us")


@pytest.fixture(scope="module")
def model():
    return api.fit(TABLE, "remaining-time", "markov")


@pytest.mark.parametrize("row_index", [4, 5])
def test_open_log_names_mistyped_row_and_keeps_its_case_completed(row_index):
    log = open_log(shift_row(row_index, 20))
    assert get_export_time(log) == LAST_TIMESTAMP
    assert log.events.time.max() == log.case_status.export_time
    assert log.events.ids[log.case_status.is_open].tolist() == ["c199"]
    assert f"data row {row_index + 1} " in log.diagnostics.warnings[0]


def test_open_log_accepts_gap_as_long_as_earlier_one():
    table = shift_row(5, 20)
    table = table[~table.index.isin(range(300, 345))]
    assert get_export_time(open_log(table)) == table["timestamp"].max()


def test_open_log_includes_last_day_in_export_date():
    log = open_log(TABLE, api.Reading(export_time=str(LAST_TIMESTAMP.date())))
    assert get_export_time(log) == LAST_TIMESTAMP


@pytest.mark.parametrize(
    ("export_time", "message"),
    [("2024-04-01", "events are later"), ("yesterday", "must be an ISO timestamp")],
)
def test_open_log_rejects_invalid_export_time(export_time, message):
    with pytest.raises(UserError, match=f"--export-time.*{message}"):
        open_log(TABLE, api.Reading(export_time=export_time))


def test_predict_uses_specified_export_time(model):
    export_time = LAST_TIMESTAMP + pd.Timedelta(days=30)
    worklist = model.predict(shift_row(5, 20), api.Reading(export_time=export_time.isoformat()))
    assert worklist["as_of"].tolist() == [export_time]
    assert not any("data row" in note for note in worklist.attrs["notes"])


def test_predict_ignores_mistyped_date_of_sample_export():
    model = api.fit(get_sample_file("failing/tickets", "train.csv"), "remaining-time", "markov")
    worklist = model.predict(get_sample_file("failing/tickets", "mistyped_date.csv"), deadline="10 days")
    assert set(worklist["as_of"]) == {pd.Timestamp("2025-06-30 17:06")}
    assert (len(worklist), (worklist["deadline"] < worklist["as_of"]).sum()) == (25, 10)
    assert any("data row" in note for note in worklist.attrs["notes"])
