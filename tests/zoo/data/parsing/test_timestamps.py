"""Tests of timestamp parsing."""

from datetime import datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies

from zoo.data.parsing.timestamps import parse_timestamps

TEXTS_BY_FORMAT = {
    "iso": [
        "13/Mar/24 09:05:07 AM",
        "20240313090507",
        "20240313090507000",
        "20240313 090507",
        "20240313T100507+0100",
        "13-MAR-24 09.05.07.000000000 AM",
        "13-MAR-24 10.05.07.000000 AM +01:00",
        "2024-03-13-09.05.07.000000",
        "13MAR2024:09:05:07",
        "Wed Mar 13 10:05:07 CET 2024",
        "Wed Mar 13 2024 10:05:07 GMT+0100 (Central European Standard Time)",
        "Wed, 13 Mar 2024 09:05:07 GMT",
        "Wednesday, March 13th, 2024 at 9:05:07\u202fAM",
        "Mar 13 2024  9:05:07:000AM",
        "2024-03-13 04:05:07 EST",
        "2024-03-13 10:05:07 +0100 CET",
        "2024-03-13T10:05:07+01:00[Europe/Berlin]",
        "2024-03-13 10:05:07 Europe/Berlin",
        "2024-03-13 09:05:07,000",
        "2024-03-13 09-05-07",
        "2024年03月13日 09:05:07",
        "13. März 2024 09:05:07",
    ],
    "day-first": ["13.03.2024 09.05.07", "13/3/24, 9:05:07 a.m.", "Wed 13/03/2024 09:05:07"],
    "month-first": ["03.13.2024 09-05-07", "3/13/2024 4:05:07 AM -05:00"],
    "year-first": ["24-03-13 09:05:07"],
    "epoch-ms": ["/Date(1710320707000)/"],
    "epoch-us": ["1710320707000000"],
    "epoch-ns": ["1710320707000000000"],
}
EXPECTED_TIME = np.datetime64("2024-03-13T09:05:07")


@pytest.mark.parametrize(("date_format", "texts"), TEXTS_BY_FORMAT.items())
def test_parse_timestamps_parses_mixed_formats_in_one_column(date_format, texts):
    actual = dict(zip(texts, parse_timestamps(texts, date_format), strict=True))
    assert actual == dict.fromkeys(texts, EXPECTED_TIME)


@pytest.mark.parametrize(("date_format", "texts"), TEXTS_BY_FORMAT.items())
def test_parse_timestamps_parses_each_format_separately(date_format, texts):
    actual = {text: parse_timestamps([text], date_format)[0] for text in texts}
    assert actual == dict.fromkeys(texts, EXPECTED_TIME)


@pytest.mark.parametrize(
    "time_of_day",
    ["09:05 XYZ", "25:00", "09:61", "13:05 PM", "09:05:07 and later", "09:05 Mars/Base", "09:05+99"],
)
def test_parse_timestamps_returns_nat_for_invalid_time(time_of_day):
    assert np.isnat(parse_timestamps([f"2024-03-13 {time_of_day}"], "day-first")[0])


@pytest.mark.parametrize("text", ["2024-02-30", "13 Foo 2024", "March 2024", "1710320707"])
def test_parse_timestamps_returns_nat_for_invalid_date(text):
    assert np.isnat(parse_timestamps([text], "day-first")[0])


def test_parse_timestamps_does_not_parse_hyphenated_minutes_as_offset():
    assert parse_timestamps(["2024-03-13 09-05"], "iso")[0] == np.datetime64("2024-03-13T09:05")


@given(
    strategies.datetimes(datetime(1970, 1, 1), datetime(2068, 1, 1)),
    strategies.sampled_from(["%d.%m.%Y", "%d/%m/%y", "%Y/%m/%d", "%d-%b-%y", "%B %d, %Y", "%Y%m%d"]),
    strategies.sampled_from(["%H:%M:%S.%f", "%I:%M:%S.%f %p", "%H.%M.%S,%f", "%H:%M:%S.%f +00:00"]),
)
def test_parse_timestamps_inverts_strftime(timestamp, date_pattern, time_pattern):
    text = timestamp.strftime(f"{date_pattern} {time_pattern}")
    assert parse_timestamps([text], "day-first")[0] == np.datetime64(timestamp)


@pytest.mark.parametrize(
    "last_text", ["2024-03-31T14:05:00.250-03:30", "2024-03-31 14:05", "2024-03-31T14:05:00.123456789Z"]
)
def test_parse_timestamps_parses_rows_independently(last_text):
    texts = [*pd.date_range("2024-01-01", periods=3, freq="h").strftime("%Y-%m-%dT%H:%M:%S+02:00"), last_text]
    expected = [parse_timestamps([text], "iso")[0] for text in texts[-2:]]
    assert list(parse_timestamps(texts, "iso")[-2:]) == expected
