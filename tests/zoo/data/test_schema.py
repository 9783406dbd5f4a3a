"""Tests of the conversion of tables to events."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies

from harness.logs.simulators.traces import build_trace_table
from tests.support import TRACE_STRATEGY
from zoo.data.schema import Schema
from zoo.errors import UserError

SCHEMA = Schema("case", "activity", "timestamp")


def read_rows(*rows):
    return SCHEMA.read_events(pd.DataFrame(rows, columns=SCHEMA.required_columns))


def test_read_events_converts_timestamps_to_utc():
    events = read_rows(
        ("c", "A", "2024-01-01T12:00:00+02:00"),
        ("c", "B", "2024-01-01 10:30"),
        ("c", "C", "2024-01-01T05:15:00-05:00"),
        ("c", "D", "2024-01-01T10:45Z"),
    )
    assert events.activity.text().tolist() == list("ACBD")
    assert np.diff(events.time).tolist() == [900e6] * 3


def test_read_events_breaks_timestamp_ties_by_row_order():
    events = read_rows(*(("c", activity, "2024-01-01") for activity in "CAB"))
    assert events.activity.text().tolist() == list("CAB")


def test_read_events_parses_case_ids_as_strings():
    events = read_rows(*((case_id, "A", "2024-01-01") for case_id in ("007", "7", "NA", 7, 7.0)))
    assert events.ids.tolist() == ["007", "7", "NA"]


@given(TRACE_STRATEGY, strategies.integers(0, 100))
def test_fingerprint_is_independent_of_row_order(traces, seed):
    table = build_trace_table(traces)
    shuffled_table = table.sample(frac=1, random_state=seed)
    assert SCHEMA.read_events(shuffled_table).fingerprint == SCHEMA.read_events(table).fingerprint


def test_fingerprint_changes_with_each_required_column():
    table = build_trace_table(["AB", "AC"])
    tables = [
        table,
        table.assign(case=list("xxxy")),
        table.assign(activity=list("ABAB")),
        table.assign(timestamp=table["timestamp"] + pd.Timedelta("1ms")),
    ]
    assert len({SCHEMA.read_events(variant).fingerprint for variant in tables}) == 4


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ((None, "A", "2024-01-01"), "'case' is empty in data row 2"),
        (("c", "", "2024-01-01"), "'activity' is empty in data row 2"),
        (("c", "A", None), "'timestamp' is empty in data row 2"),
        *(
            (("c", "A", timestamp), f"holds '{timestamp}' in data row 2")
            for timestamp in ("now", "10:30", "2024", "2024-13-01", "3/4/2024")
        ),
    ],
)
def test_read_events_reports_invalid_row(row, message):
    with pytest.raises(UserError, match=message):
        read_rows(("c", "A", "2024-01-01"), row)
