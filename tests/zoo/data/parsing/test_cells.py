"""Tests of the conversion of columns to numbers and timestamps."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies

from zoo.data.parsing.cells import to_numbers, to_time_of_day, to_timestamps


@pytest.mark.parametrize(
    ("text", "date_format"),
    [
        ("9.3.10 20:05", "day-first"),
        ("09/03/2010 20:05:00", "day-first"),
        ("3/9/2010 8:05 PM", "month-first"),
        ("2010/03/09 20:05:00.000", "iso"),
        ("2010-03-09T21:05:00+01:00", "day-first"),
        ("9 Mar 2010 20:05", "iso"),
        ("2010-03-09 22:05 GMT+2", "iso"),
        ("Tue Mar 09 2010 22:05:00 GMT+0200", "iso"),
        ("March 9, 2010 8:05 PM", "iso"),
        ("1268165100", "epoch-s"),
        ("20100309|2005", "%Y%m%d|%H%M"),
    ],
)
def test_to_timestamps_parses_supported_format(text, date_format):
    assert to_timestamps(pd.Series([text]), date_format)[0] == np.datetime64("2010-03-09T20:05")


def test_to_timestamps_returns_nat_for_zero_dates_and_null_markers():
    column = pd.Series(["0000-00-00 00:00:00", "00.00.0000", "00000000", "?", "\\N"])
    assert np.isnat(to_timestamps(column)).all()


def test_to_time_of_day_parses_supported_formats():
    column = pd.Series(["09:05:07", "9:05:07 AM", "090507", "90507", "1899-12-30 09:05:07"])
    assert set(to_time_of_day(column)) == {np.timedelta64(9 * 3600 + 5 * 60 + 7, "s")}


def test_to_numbers_parses_decimal_comma():
    column = pd.Series(["1.234,5", "-0,5", "", "NA"])
    np.testing.assert_array_equal(to_numbers(column, ","), [1234.5, -0.5, np.nan, np.nan])


def test_to_numbers_parses_decimal_point_exponent_and_booleans():
    column = pd.Series(["1,234.5", "1e3", "TRUE", False])
    np.testing.assert_array_equal(to_numbers(column), [1234.5, 1000, 1, 0])


def test_to_numbers_preserves_float_cell_with_decimal_comma():
    column = pd.Series([1.234, "1,5", None], dtype=object)
    np.testing.assert_array_equal(to_numbers(column, ","), [1.234, 1.5, np.nan])


def test_to_numbers_falls_back_to_other_decimal_mark():
    np.testing.assert_array_equal(to_numbers(pd.Series(["198.92", "1.234"]), ","), [198.92, 1234])


def test_to_numbers_parses_negative_formats():
    texts = ["1.128,50-", "(1.128,50)", "\u22121128,5", "-€1.128,50", "1.128,50- EUR", "-1128.5"]
    assert set(to_numbers(pd.Series(texts), ",")) == {-1128.5}


@given(
    strategies.lists(strategies.sampled_from(["1.234", "1,234", "198.92", "1,5", "7", "?"]), min_size=1),
    strategies.sampled_from(".,"),
)
def test_to_numbers_parses_rows_independently(texts, decimal_mark):
    expected = [to_numbers(pd.Series([text]), decimal_mark)[0] for text in texts]
    np.testing.assert_array_equal(to_numbers(pd.Series(texts), decimal_mark), expected)
