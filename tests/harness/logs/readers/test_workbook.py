"""Sheet and header selection in workbooks."""

import pandas as pd
import pytest

from harness import api
from harness.logs.log import open_log
from harness.logs.read_options import Reading
from harness.logs.simulators.traces import build_trace_table
from tests.support import simulate_order_table
from zoo.errors import UserError


@pytest.fixture
def hidden_sheet_path(tmp_path):
    table = build_trace_table(["AB", "AC"])
    with pd.ExcelWriter(path := tmp_path / "log.xlsx", engine="xlsxwriter") as writer:
        pd.DataFrame({"Setting": ["By", "On"], "Value": ["Ann", "Monday"]}).to_excel(
            writer, sheet_name="Info"
        )
        table.to_excel(writer, sheet_name="Events", index=False)
        table.head(2).to_excel(writer, sheet_name="Old", index=False)
        writer.sheets["Old"].hide()
    return path


@pytest.fixture
def two_table_path(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "two.xlsx") as writer:
        for title in ("May", "June"):
            simulate_order_table(5).to_excel(writer, sheet_name=title, index=False)
    return path


def test_read_workbook_skips_title_rows(tmp_path):
    table = simulate_order_table(30)
    with pd.ExcelWriter(tmp_path / "shop.xlsx") as writer:
        pd.DataFrame({"Exported on": ["Monday"]}).to_excel(writer, sheet_name="Notes", index=False)
        pd.DataFrame({"Order history": []}).to_excel(writer, sheet_name="Events", index=False)
        table.to_excel(writer, sheet_name="Events", index=False, startrow=2)
    log = open_log(tmp_path / "shop.xlsx")
    assert (log.name, log.fingerprint) == ("shop", open_log(table).fingerprint)


def test_read_workbook_skips_metadata_and_hidden_sheets(hidden_sheet_path):
    assert api.inspect(hidden_sheet_path)["events"] == 4


def test_read_workbook_reads_requested_hidden_sheet(hidden_sheet_path):
    assert api.inspect(hidden_sheet_path, Reading(sheet="old"))["events"] == 2


def test_read_workbook_rejects_unknown_sheet(hidden_sheet_path):
    with pytest.raises(UserError, match="Did you mean 'Events'"):
        open_log(hidden_sheet_path, Reading(sheet="Event"))


def test_read_workbook_rejects_two_event_sheets(two_table_path):
    with pytest.raises(UserError, match="'May', 'June'"):
        open_log(two_table_path)


def test_read_workbook_rejects_truncated_file(two_table_path, write_file):
    with pytest.raises(UserError, match="Save it again"):
        open_log(write_file("truncated.xlsx", two_table_path.read_bytes()[:200]))
