"""Reading ocpa's CSV layout."""

from pathlib import Path

import pandas as pd
import pytest

from harness.logs.sources import read_raw_table

pytestmark = pytest.mark.usefixtures("workdir")

OCPA_CSV = """event_None,event_id,loan,event_activity,event_timestamp,offer,event_amount
0,7,['a'],Create,2016/01/01 10:00:00,set(),5
1,8,['a'],Offer,2016/01/02 10:00:00,"['x', 'y']",6
2,9,,Send,2016/01/03 10:00:00,{'y'},
"""


@pytest.fixture
def ocpa_table():
    Path("log.csv").write_text(OCPA_CSV)
    return pd.read_csv("log.csv")


def test_read_raw_table_ocpa_layout_has_one_row_per_event_and_object(ocpa_table):
    table = read_raw_table("log.csv")
    assert set(table) == {"ocel:oid", "ocel:type", "ocel:eid", "ocel:activity", "ocel:timestamp", "amount"}
    pairs = table["ocel:eid"].astype(str) + " " + table["ocel:type"] + " " + table["ocel:oid"]
    assert pairs.tolist() == ["7 loan a", "8 loan a", "8 offer x", "8 offer y", "9 offer y"]


def test_read_raw_table_ocpa_layout_without_event_id_numbers_the_events(ocpa_table):
    ocpa_table.drop(columns="event_id").to_csv("log.csv", index=False)
    assert read_raw_table("log.csv")["ocel:eid"].tolist() == [0, 1, 1, 1, 2]


def test_read_raw_table_with_case_column_is_not_ocpa_layout(ocpa_table):
    ocpa_table.assign(case="c1").to_csv("log.csv", index=False)
    assert list(read_raw_table("log.csv")) == [*ocpa_table, "case"]
