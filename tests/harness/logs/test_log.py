"""Case ids, excluded columns, duplicate events and size limits in `open_log`."""

import gzip

import numpy as np
import pandas as pd
import pytest

from harness.logs.diagnostics.description import build_dataset_summary
from harness.logs.log import open_log
from harness.logs.read_options import Reading
from harness.logs.simulators.traces import build_trace_table
from tests.support import simulate_order_table
from zoo import limits
from zoo.errors import UserError

TABLE = build_trace_table(["ABC"] * 4)
DUPLICATE_COLUMN_TABLE = TABLE.assign(a="red", b="blue").rename(columns={"a": "Labels", "b": "Labels"})


@pytest.mark.parametrize("case_id", ["4.50001E+12", "4,5E+15", 4.5e17])
def test_open_log_rejects_rounded_case_ids(case_id):
    with pytest.raises(UserError, match="rounded"):
        open_log(TABLE.assign(case=case_id))


def test_open_log_warns_about_case_ids_with_trailing_zeros():
    log = open_log(TABLE.assign(case="45000100000000" + TABLE["case"].str[1:] + "000"))
    (warning,) = log.diagnostics.warnings
    assert "only zeros after its 15th digit" in warning


def test_open_log_numbers_duplicate_column_names():
    assert list(open_log(DUPLICATE_COLUMN_TABLE).schema.attributes) == ["Labels", "Labels (2)"]


def test_open_log_ignores_all_duplicates_of_column_name():
    assert open_log(DUPLICATE_COLUMN_TABLE, Reading(ignore="labels")).schema.attributes == {}


def test_open_log_removes_ignored_resource_from_attributes_and_roles():
    log = open_log(TABLE.assign(resource=list("aba") * 4), Reading(ignore=("Resource",)))
    assert "resource" not in {*log.events.attributes, *log.events.roles, *log.schema.columns}
    assert log.excluded == {"resource": "left out by --ignore"}


def test_build_dataset_summary_accepts_log_without_completed_cases():
    log = open_log(build_trace_table([["Closed", "Reopened", "Waiting"]] * 3), Reading(end_activity="Closed"))
    assert log.case_status.is_open.all()
    assert build_dataset_summary(log).median_duration_days == pytest.approx(2 / 24)


@pytest.fixture(scope="module")
def repeatable_schema():
    """Return the schema of a training log with a duplicate event of activity A."""
    table = build_trace_table(["ABCD"] * 20)
    return open_log(pd.concat([table, table.head(1)])).schema


def test_read_events_keeps_duplicates_only_of_repeatable_activities(repeatable_schema):
    events = repeatable_schema.read_events(pd.concat([TABLE.head(2)] * 2))
    assert events.activity.text().tolist() == list("AAB")


def test_read_events_keeps_rows_that_differ_in_extra_column(repeatable_schema):
    events = repeatable_schema.read_events(pd.concat([TABLE.head(2)] * 2).assign(message=range(4)))
    assert events.activity.text().tolist() == list("AABB")


def test_open_log_rejects_id_column_as_activity():
    table = simulate_order_table(400)
    with pytest.raises(UserError, match=r"activities in column 'id' is .*2,000.*--activity"):
        open_log(table.assign(id=np.arange(len(table))), Reading(activity="id"))


@pytest.mark.parametrize(
    ("limit_name", "limit", "message"),
    [
        ("MAX_EVENTS", 1000, "shorter period"),
        ("MAX_CASE_EVENTS", 1000, "--case"),
        ("MAX_UNCOMPRESSED_BYTES", 20_000, "uncompressed size"),
    ],
)
def test_open_log_rejects_input_above_limit(limit_name, limit, message, tmp_path, monkeypatch):
    path = tmp_path / "log.csv.gz"
    path.write_bytes(gzip.compress(build_trace_table(["A" * 1001]).to_csv().encode()))
    monkeypatch.setattr(limits, limit_name, limit)
    with pytest.raises(UserError, match=message):
        open_log(path)
