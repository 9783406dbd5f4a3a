"""Parquet column types."""

from datetime import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow.parquet
import pytest

from harness.logs.log import open_log
from harness.logs.read_options import Reading
from harness.logs.readers.files import read_table
from tests.support import simulate_order_table


@pytest.fixture(scope="module")
def parquet_path(tmp_path_factory):
    columns = {
        "case": [Decimal("7.000"), Decimal("70.000")],
        "activity": ["Prüfen".encode(), b"Close"],
        "timestamp": [datetime(2024, 3, 13), datetime(2024, 3, 14)],
        "valid_to": [datetime(9999, 12, 31), datetime(2024, 4, 1)],
        "duration": pd.to_timedelta(["90s", "1h"]),
        "tags": [["a"], []],
        "customer": [{"tier": "gold"}, None],
        "scan": [bytes(range(200)), None],
    }
    path = tmp_path_factory.mktemp("parquet") / "log.parquet"
    pyarrow.parquet.write_table(pyarrow.table(columns), path, use_deprecated_int96_timestamps=True)
    return path


@pytest.fixture(scope="module")
def events(parquet_path):
    return open_log(parquet_path, Reading(ignore="scan")).events


def test_read_parquet_converts_decimal_and_binary_values_to_strings(events):
    assert events.ids.tolist() == ["7", "70"]
    assert events.activity.text().tolist() == ["Prüfen", "Close"]


def test_read_parquet_treats_int96_year_9999_as_missing(events):
    assert np.isnat(events.attributes["valid_to"]).tolist() == [True, False]


def test_read_parquet_converts_durations_to_seconds(events):
    assert events.attributes["duration"].tolist() == [90, 3600]


def test_read_parquet_flattens_struct_column(events):
    assert events.attributes["customer.tier"].text().tolist() == ["gold", None]


def test_read_parquet_excludes_list_and_binary_columns(parquet_path):
    expected = {"tags": "it holds lists or records", "scan": "it holds binary data"}
    assert open_log(parquet_path).excluded == expected


@pytest.mark.parametrize("encoding", [None, "PLAIN", "DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"])
def test_read_parquet_keeps_strings_of_several_row_groups(encoding, tmp_path):
    statuses = ["open", "open", None, "closed"] * 3
    columns = {
        "status": statuses,
        "labels": [[status] for status in statuses],
        "fields": [{"status": status} for status in statuses],
    }
    options = {"use_dictionary": False, "column_encoding": {"status": encoding}} if encoding else {}
    pyarrow.parquet.write_table(pyarrow.table(columns), path := tmp_path / "log.parquet", 3, **options)

    expected = pd.DataFrame(dict.fromkeys(["status", "fields.status"], statuses), dtype="str").dropna()
    pd.testing.assert_frame_equal(read_table(path).astype("str"), expected.reset_index(drop=True))


@pytest.mark.parametrize("cell", [None, "", " 7 ", "2024-03-20", "2024-03-20T10:00:00+02:00", "20.03.2024"])
def test_read_parquet_categorical_column_is_parsed_like_strings(cell, tmp_path):
    table = simulate_order_table(20).astype("str")
    table["extra"] = pd.Series(cell, table.index, dtype="str").where(table.index % 2 == 0)
    table.to_parquet(path := tmp_path / "log.parquet")
    assert read_table(path)["extra"].dtype == "category"
    log, expected = open_log(path), open_log(table)
    assert (log.schema, log.fingerprint) == (expected.schema, expected.fingerprint)
