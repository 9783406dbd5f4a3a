"""Reading the file of `forecast --cases`."""

import pandas as pd
import pytest

from harness.logs.readers.case_list import read_case_ids
from zoo.errors import UserError

KNOWN_IDS = ["007", "T2", "alpha"]


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("ids.txt", "007\r\n\r\n T2 \r\n", ["007", "T2"]),
        ("ids.txt", "alpha\nT2", ["alpha", "T2"]),
        ("ids.txt", "T99\nT2", ["T99", "T2"]),
        ("ids.csv", '\ufeffIssue key\n"007"\n', ["007"]),
        ("ids.csv", "risk;Ticket\n0.5;007\n0.1;T2\n", ["007", "T2"]),
        ("ids.csv", "", []),
    ],
)
def test_read_case_ids_text_file(tmp_path, name, text, expected):
    (tmp_path / name).write_text(text, encoding="utf-8")
    assert read_case_ids(tmp_path / name, "ticket", KNOWN_IDS) == expected


def test_read_case_ids_workbook_without_header(tmp_path):
    pd.Series(["alpha", "T2"]).to_excel(tmp_path / "ids.xlsx", header=False, index=False)
    assert read_case_ids(tmp_path / "ids.xlsx", "ticket", KNOWN_IDS) == ["alpha", "T2"]


def test_read_case_ids_converts_numbers():
    assert read_case_ids(pd.Series([7.0, 12.0]), "ticket", []) == ["7", "12"]


def test_read_case_ids_rejects_table_without_case_column(tmp_path):
    (tmp_path / "ids.csv").write_text("key,risk\nT2,0.5\n")
    with pytest.raises(UserError, match="lacks the case column 'ticket'"):
        read_case_ids(tmp_path / "ids.csv", "ticket", KNOWN_IDS)
