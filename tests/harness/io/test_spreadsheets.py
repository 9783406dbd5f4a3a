"""Values of database and Parquet types, written to xlsx and CSV and read back."""

import csv
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from uuid import UUID

import pandas as pd
import pyarrow
import pyarrow.parquet
import pytest
from python_calamine import CalamineWorkbook

from harness import api
from harness.io.spreadsheets import write_table
from harness.logs.simulators.tickets import simulate_tickets

UUID_TEXT = "12345678-1234-5678-1234-567812345678"
UTC_TIME = datetime(2024, 6, 1, 7, 30)


def read_workbook(path):
    return CalamineWorkbook.from_path(path).get_sheet_by_index(0, load_merged_cells=False).to_python()


@pytest.mark.parametrize("dtype", [None, object])
@pytest.mark.parametrize(
    ("value", "expected_xlsx", "expected_csv"),
    [
        (UUID(UUID_TEXT), UUID_TEXT, UUID_TEXT),
        (b"\xff\x00", "ff00", "ff00"),
        (b"=1+1", "=1+1", "'=1+1"),
        (timedelta(days=3, minutes=5), timedelta(days=3, minutes=5), "3 days 00:05:00"),
        (timedelta(hours=-1), "-1 days +23:00:00", "'-1 days +23:00:00"),
        (Decimal("-1.25"), -1.25, "-1.25"),
        (Decimal("1E+3"), 1000, "1000"),
        (Decimal("0.12345678901234567"), "0.12345678901234567", "0.12345678901234567"),
        (9007199254740993, "9007199254740993", "9007199254740993"),
        (float("inf"), "inf", "inf"),
        (True, True, "True"),
        (time(9, 30, 5), time(9, 30, 5), "09:30:05"),
        (time(9, 30, tzinfo=UTC), "09:30:00+00:00", "09:30:00+00:00"),
        (date(2024, 6, 1), date(2024, 6, 1), "2024-06-01"),
        (date(1, 1, 1), "0001-01-01", "0001-01-01"),
        (datetime(2024, 6, 1, 9, 30, tzinfo=timezone(timedelta(hours=2))), UTC_TIME, "2024-06-01 07:30:00"),
    ],
)
def test_write_table_keeps_typed_value(tmp_path, dtype, value, expected_xlsx, expected_csv):
    column = pd.array([value, None], dtype=dtype)
    table = pd.DataFrame({"case": ["a", "b"], "value": column})
    write_table(table, tmp_path / "out.xlsx")
    write_table(table, tmp_path / "out.csv")
    assert [row[1] for row in read_workbook(tmp_path / "out.xlsx")[1:]] == [expected_xlsx, ""]
    rows = csv.DictReader((tmp_path / "out.csv").read_text().splitlines())
    assert [row["value"] for row in rows] == [expected_csv, ""]


def test_predict_writes_parquet_types_to_xlsx(tmp_path):
    events = simulate_tickets(80, days=60).query("timestamp < '2024-03-01'")
    table = pyarrow.Table.from_pandas(events, preserve_index=False)
    values = {"customer": UUID(UUID_TEXT), "digest": b"\xff\x00", "allowance": timedelta(days=3)}
    for name, value in values.items():
        table = table.append_column(name, pyarrow.array([value] * len(events)))
    pyarrow.parquet.write_table(table, tmp_path / "log.parquet")
    api.fit(events, "remaining-time", "baseline").save(tmp_path / "model")
    api.predict(tmp_path / "model", tmp_path / "log.parquet", show=list(values), out=tmp_path / "out.xlsx")
    row = dict(zip(*read_workbook(tmp_path / "out.xlsx")[:2], strict=True))
    assert [row[name] for name in values] == [UUID_TEXT, "ff00", timedelta(days=3)]
