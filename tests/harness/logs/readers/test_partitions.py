"""Reading a log from a directory or a glob pattern."""

from pathlib import Path

import pandas as pd
import pytest

from harness import api
from harness.logs.log import open_log
from harness.logs.readers import partitions
from harness.logs.simulators.tickets import simulate_tickets
from harness.logs.sources import read_raw_table
from zoo import limits
from zoo.errors import UserError

TICKETS = simulate_tickets(12)


@pytest.fixture(autouse=True)
def partition_directory(tmp_path, monkeypatch):
    """Write `exports/` with twelve CSV partitions, an empty one and metadata files, and a card for it."""
    monkeypatch.chdir(tmp_path)
    Path("exports/_temporary").mkdir(parents=True)
    for index in range(12):
        TICKETS[3 * index : 3 * index + 3].to_csv(f"exports/tickets-{index}.csv", index=False)
    TICKETS.head(0).to_csv("exports/tickets-12.csv", index=False)
    for name in ("_SUCCESS", ".tickets-0.csv", "README.txt", "_temporary/tickets-0.csv"):
        Path("exports", name).write_text("no events")
    Path("support.yaml").write_text("source: {file: 'exports/*.csv'}")


@pytest.mark.parametrize(
    ("source", "expected_name"),
    [
        ("exports", "exports"),
        ("exports/**/*.csv", "exports"),
        ("exports/tickets-*.csv", "tickets"),
        ("support.yaml", "support"),
    ],
)
def test_open_log_partitions_match_single_file(source, expected_name):
    TICKETS.to_csv("single.csv", index=False)
    log = open_log(source)
    assert (log.name, log.fingerprint) == (expected_name, open_log("single.csv").fingerprint)


def test_read_raw_table_reads_partitions_in_natural_order():
    assert read_raw_table("exports")["case"].tolist() == TICKETS["case"].tolist()


def test_open_log_restores_hive_partition_column():
    TICKETS.to_parquet("dataset", partition_cols=["priority"])
    assert open_log("dataset").fingerprint == open_log(TICKETS).fingerprint


def test_open_log_preserves_values_when_partition_dtypes_differ():
    Path("dataset").mkdir()
    TICKETS[:3].assign(case=2**60 + 1, amount=1, resource=2**60 + 3).to_parquet("dataset/1.parquet")
    tokyo_times = TICKETS["timestamp"][3:6].dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")
    TICKETS[3:6].assign(case="007", amount=2.5, timestamp=tokyo_times).to_parquet("dataset/2.parquet")
    log = open_log("dataset")
    assert set(log.events.ids) == {str(2**60 + 1), "007"}
    assert log.events.roles["resource"].names.tolist() == [str(2**60 + 3)]
    assert log.table["amount"].tolist() == [1, 1, 1, 2.5, 2.5, 2.5]
    assert log.table["timestamp"].tolist() == TICKETS["timestamp"][:6].dt.tz_localize("UTC").tolist()


def test_open_log_aligns_renamed_and_reordered_partition_columns():
    partition = TICKETS[3:6].rename(columns=str.upper)
    partition[partition.columns[::-1]].to_csv("exports/tickets-1.csv", index=False, sep=";")
    assert len(open_log("exports").events) == len(TICKETS)


def test_open_log_fills_missing_partition_attribute_with_nulls():
    TICKETS[3:6].drop(columns="priority").to_csv("exports/tickets-1.csv", index=False)
    log = open_log("exports")
    assert pd.isna(log.table["priority"]).sum() == 3
    assert "Column 'priority' is missing from tickets-1.csv, and is null there." in log.diagnostics.warnings


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("tickets-5.csv", TICKETS[:3].to_csv(index=False, header=False), "header of tickets-5.csv differs"),
        ("tickets-5.csv", "case,activity,priority\n1,A,Low\n", "lacks the columns 'timestamp'"),
        ("tickets-5.csv", TICKETS[:3].to_csv(index=False)[:-15], "tickets-5.csv is cut off"),
        ("copy.parquet", "", "may be copies of each other"),
        ("_delta_log", "", "is a Delta table"),
    ],
    ids=["no header", "no timestamp", "truncated", "two formats", "delta"],
)
def test_open_log_rejects_invalid_partition(name, content, message):
    Path("exports", name).write_text(content)
    with pytest.raises(UserError, match=message):
        open_log("exports")


def test_open_log_rejects_pattern_without_matches():
    with pytest.raises(UserError, match=r"There is no .* file in .*exports/\*.parquet"):
        open_log("exports/*.parquet")


def test_open_log_checks_parquet_row_limit_before_reading(monkeypatch):
    TICKETS.to_parquet("dataset", partition_cols=["priority"])
    monkeypatch.setattr(limits, "MAX_EVENTS", 35)
    monkeypatch.setattr(partitions, "read_table", None)
    with pytest.raises(UserError, match=r"number of events in dataset is 36.*35"):
        open_log("dataset")


@pytest.mark.parametrize("source", ["exports", "exports/*.csv", "**/*.csv", "support.yaml"])
def test_predict_rejects_output_path_among_partitions(source):
    Path("support.yaml").write_text("source: {file: exports}")
    with pytest.raises(UserError, match="would be read as a partition"):
        api.predict("any-model", source, out="exports/worklist.csv")
