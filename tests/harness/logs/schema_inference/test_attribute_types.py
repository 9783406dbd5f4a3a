"""Attribute types, decimal marks and null markers."""

import pandas as pd
import pytest

from harness.logs.log import open_log
from harness.logs.read_options import Reading
from harness.logs.simulators.traces import build_trace_table
from tests.support import simulate_order_table
from zoo.errors import UserError

TABLE = build_trace_table(["ABC"] * 4)
AMBIGUOUS_AMOUNT_TABLE = TABLE.assign(amount=["1.234", "950"] * 6)
NULL_MARKERS = ["?", "NULL", "n/a", "\\N", "nan"]


@pytest.mark.parametrize("marker", NULL_MARKERS)
def test_open_log_treats_null_marker_as_missing_value(marker):
    table = TABLE.assign(
        score=["5", "17", None] * 4, team=["x", None, "NA"] * 4, due=[None, "2024-05-01", None] * 4
    )
    assert open_log(table.fillna(marker)).fingerprint == open_log(table).fingerprint


@pytest.mark.parametrize("marker", NULL_MARKERS)
def test_open_log_skips_row_with_null_marker_as_case_id(marker):
    log = open_log(TABLE.assign(case=TABLE["case"].mask(TABLE.index == 1, marker)))
    assert (len(log.events.ids), len(log.events)) == (4, 11)
    assert "data row 2: the case id is" in log.diagnostics.warnings[0]


def test_infer_attribute_types_takes_decimal_mark_from_other_column():
    assert open_log(AMBIGUOUS_AMOUNT_TABLE.assign(weight="0,5")).events.attributes["amount"][0] == 1234


def test_infer_attribute_types_defaults_to_decimal_point_with_warning():
    log = open_log(AMBIGUOUS_AMOUNT_TABLE)
    assert log.events.attributes["amount"][0] == 1.234
    assert "decimal mark of column 'amount' is ambiguous" in log.diagnostics.warnings[0]


def test_infer_attribute_types_distinguishes_serial_dates_from_amounts():
    serial_dates = (TABLE["timestamp"] - pd.Timestamp("1899-12-30")) / pd.Timedelta(days=1)
    log = open_log(TABLE.assign(timestamp=serial_dates, due=serial_dates + 7, price=45_000.0))
    assert log.schema.attributes == {"due": "date", "price": "number"}


@pytest.fixture
def invalid_amount_table():
    table = simulate_order_table(30).astype({"amount": str})
    table.loc[3, "amount"] = "about 12"
    return table


def test_infer_attribute_types_rejects_text_in_decimal_column(invalid_amount_table):
    with pytest.raises(UserError, match="'amount' contains numbers, but also 'about 12'"):
        open_log(invalid_amount_table)


def test_open_log_accepts_invalid_value_in_ignored_column(invalid_amount_table):
    assert "amount" in open_log(invalid_amount_table, Reading(ignore=("Amount",))).excluded
