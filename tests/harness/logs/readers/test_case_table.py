"""Joining case attributes from a second file."""

import pandas as pd
import pytest

from harness.logs.log import open_log
from harness.logs.read_options import Reading
from tests.support import simulate_order_table
from zoo.errors import UserError

TABLE = simulate_order_table(30)
EVENTS = TABLE.drop(columns="channel")
CASES = TABLE.groupby("case", observed=True)[["channel"]].first().rename_axis("_CASE_KEY")


def test_join_case_table_matches_joined_dataframe(write_file):
    path = write_file("cases.csv", CASES.iloc[::-1].to_csv(sep=";"))
    assert open_log(EVENTS, Reading(case_table=str(path))).fingerprint == open_log(TABLE).fingerprint


def test_join_case_table_finds_key_with_other_name_and_type(write_file):
    numbers = {case: number for number, case in enumerate(CASES.index, 11_887)}
    path = write_file("cases.csv", CASES.set_axis(map(float, numbers.values())).rename_axis("nr").to_csv())
    events = EVENTS.assign(case=EVENTS["case"].map(numbers))
    expected = open_log(TABLE.assign(case=events["case"])).fingerprint
    assert open_log(events, Reading(case_table=str(path))).fingerprint == expected


def test_join_case_table_with_composite_key(write_file):
    path = write_file(
        "cases.csv", pd.concat({1: CASES}, names=["version"]).rename_axis(["version", "case"]).to_csv()
    )
    log = open_log(EVENTS.assign(version=1), Reading(case="case,version", case_table=str(path)))
    assert log.table["channel"].tolist() == TABLE["channel"].tolist()


@pytest.mark.parametrize(
    ("cases", "message"),
    [
        (pd.concat([CASES, CASES.head(1)]), "several rows"),
        (CASES.rename(index=str.upper), "is a case id"),
        (CASES.rename(index=str.upper).rename_axis("nr"), "Cannot identify the case id column"),
    ],
)
def test_join_case_table_rejects_invalid_case_ids(cases, message, write_file):
    path = write_file("cases.csv", cases.to_csv())
    with pytest.raises(UserError, match=message):
        open_log(EVENTS, Reading(case_table=str(path)))
