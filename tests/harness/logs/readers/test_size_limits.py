"""Size limits of each file format, and the dictionary encoding that keeps text columns small."""

import pandas as pd
import pytest

from harness.logs.log import open_log
from harness.logs.read_options import Reading
from harness.logs.readers.files import read_table
from harness.logs.sources import read_raw_table
from zoo import limits
from zoo.errors import UserError

TABLE = pd.DataFrame(
    {
        "case": list("aaaabbbb"),
        "activity": list("XYXYXYXZ"),
        "timestamp": [f"2024-03-0{day}T10:00:00+02:00" for day in "12341234"],
        "amount": ["1.5", "n/a", None, "1.5"] * 2,
        "note": list("stuvwxyz"),
    }
)
WRITERS = {"csv": "to_csv", "parquet": "to_parquet", "xlsx": "to_excel"}


def write_table(directory, suffix):
    path = directory / f"log.{suffix}"
    if suffix == "json":
        TABLE.to_json(path, orient="records")
    else:
        getattr(TABLE, WRITERS[suffix])(path, index=False)
    return path


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_read_table_rejects_cell_count_above_limit(suffix, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CELLS", TABLE.size - 1)
    with pytest.raises(UserError, match=r"\(8 events, 5 columns\) is 40, and the limit is 39"):
        read_table(write_table(tmp_path, suffix))


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_read_table_accepts_cell_count_at_limit(suffix, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CELLS", TABLE.size)
    assert read_table(write_table(tmp_path, suffix)).shape == TABLE.shape


def test_open_log_rejects_dataframe_above_cell_limit(monkeypatch):
    monkeypatch.setattr(limits, "MAX_CELLS", TABLE.size - 1)
    with pytest.raises(UserError, match="number of cells"):
        open_log(TABLE)


def test_read_table_checks_uncompressed_size_of_parquet(tmp_path, monkeypatch):
    TABLE.assign(note="x" * 100_000).to_parquet(path := tmp_path / "log.parquet", compression="zstd")
    monkeypatch.setattr(limits, "MAX_UNCOMPRESSED_BYTES", path.stat().st_size)
    with pytest.raises(UserError, match="uncompressed size"):
        read_table(path)


@pytest.mark.parametrize("suffix", ["json", "xlsx"])
def test_read_table_rejects_document_above_size_limit(suffix, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_DOCUMENT_BYTES", 100)
    with pytest.raises(UserError, match=r"limit is 100\. Convert it to CSV or Parquet"):
        read_table(write_table(tmp_path, suffix))


def test_read_table_encodes_only_repetitive_parquet_text(tmp_path):
    table = read_table(write_table(tmp_path, "parquet"))
    assert table.select_dtypes("category").columns.tolist() == ["case", "activity", "timestamp", "amount"]


@pytest.mark.parametrize("options", [Reading(), Reading(ignore="amount"), Reading(timezone="Asia/Tokyo")])
def test_open_log_encoded_text_matches_strings(options, tmp_path):
    actual, expected = open_log(write_table(tmp_path, "parquet"), options), open_log(TABLE, options)
    assert (actual.fingerprint, actual.schema) == (expected.fingerprint, expected.schema)


def test_read_raw_table_keeps_partitions_encoded(tmp_path):
    for index, rows in enumerate([TABLE[:4], TABLE[4:]]):
        rows.to_parquet(tmp_path / f"part-{index}.parquet", index=False)
    activities = read_raw_table(tmp_path)["activity"]
    assert (activities.dtype, activities.tolist()) == ("category", TABLE["activity"].tolist())
