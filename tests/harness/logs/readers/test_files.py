"""File formats, encodings, archives and invalid files."""

import gzip
import json
import zipfile
from xml.sax.saxutils import quoteattr

import numpy as np
import pandas as pd
import pytest

from harness import api
from harness.logs.log import open_log
from harness.logs.read_options import Reading
from harness.logs.simulators.traces import build_trace_table
from tests.support import get_sample_file, open_public_log, simulate_order_table
from zoo.errors import UserError

ROWS = [
    ("007", "Prüfen", "2024-03-13T09:00:00+01:00", "12.5", "True"),
    ("007", 'Send; "now", & <b>', "2024-03-13T08:30:00Z", "", "False"),
    ("NA", "Prüfen", "2024-03-14T10:00:00+00:00", "1000", "True"),
]
COLUMNS = ["case:concept:name", "concept:name", "time:timestamp", "cost", "urgent"]
TABLE = pd.DataFrame(ROWS, columns=COLUMNS)
GERMAN_LOCALE_TABLE = TABLE.assign(
    cost=["12,5", "", "1000"],
    **{"time:timestamp": ["13.03.2024 08:00", "13.03.2024 08:30", "14.03.2024 10:00"]},
)
TRACE_TABLE = build_trace_table(["AB", "AC"])
TRACE_CSV = TRACE_TABLE.to_csv(index=False)
TRACE_RECORDS = TRACE_TABLE.astype(str).to_dict("records")


def encode_xes(encoding="UTF-8"):
    text = f'<?xml version="1.0" encoding="{encoding}"?>\n<log>\n'
    for case_id, events in TABLE.groupby(COLUMNS[0]):
        text += f'<trace><string key="concept:name" value="{case_id}"/>\n'
        for row in events.itertuples(index=False):
            cells = zip(("string", "date", "float", "boolean"), COLUMNS[1:], row[1:], strict=True)
            tags = "".join(
                f'<{tag} key="{key}" value={quoteattr(value)}></{tag}>' for tag, key, value in cells if value
            )
            text += f"<event>{tags}</event>\n"
        text += "</trace>\n"
    return (text + "</log>\n").encode(encoding)


def encode_csv(table=TABLE, encoding="utf-8", **options):
    return table.to_csv(index=False, **options).encode(encoding)


EQUIVALENT_FILES = {
    "log.xes": encode_xes(),
    "log.xes.gz": gzip.compress(encode_xes()),
    "latin.XES": encode_xes("ISO-8859-1"),
    "log.csv": encode_csv(),
    "log.csv.gz": gzip.compress(encode_csv()),
    "log.parquet": TABLE.to_parquet(),
    "indexed.parquet": TABLE.set_index(COLUMNS[0]).to_parquet(),
    "excel.csv": encode_csv(GERMAN_LOCALE_TABLE, "cp1252", sep=";", lineterminator="\r\n"),
    "bom.csv": encode_csv(encoding="utf-8-sig"),
    "unicode.txt": encode_csv(encoding="utf-16", sep="\t"),
    "mac.csv": encode_csv(lineterminator="\r"),
    "titled.csv": b"Orders, March\n\n" + encode_csv() + b",,,,\n\n",
    "padded.csv": encode_csv(TABLE.map(lambda cell: f" {cell} ")),
}


@pytest.mark.parametrize("name", EQUIVALENT_FILES)
def test_open_log_file_format_matches_dataframe(name, write_file):
    events = open_log(write_file(name, EQUIVALENT_FILES[name])).events
    assert events.ids.tolist() == ["007", "NA"]
    assert events.activity.text().tolist() == TABLE["concept:name"].tolist()
    assert events.time[1] - events.time[0] == 1800e6
    np.testing.assert_array_equal(events.attributes["cost"], [12.5, np.nan, 1000])
    np.testing.assert_array_equal(events.attributes["urgent"], [1, 0, 1])
    assert events.fingerprint == open_log(TABLE).events.fingerprint


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("spaces.csv", TRACE_CSV.replace("\nc1,A", "\n , ,\u00a0\n   \nc1,A")),
        ("joined.csv", TRACE_CSV.replace("\nc1,A", "\ncase,activity,timestamp\nc1,A")),
        ("excel.csv", "sep=;\n" + TRACE_CSV.replace(",", ";")),
        ("list.json", json.dumps(TRACE_RECORDS)),
        ("response.json", json.dumps({"total": 4, "result": TRACE_RECORDS})),
        ("lines.jsonl", "\n".join(map(json.dumps, TRACE_RECORDS))),
    ],
    ids=lambda value: value[:12],
)
def test_open_log_csv_or_json_variant_matches_dataframe(name, text, write_file):
    assert open_log(write_file(name, text)).fingerprint == open_log(TRACE_TABLE).fingerprint


@pytest.mark.parametrize("name", ["log.xes", "log.xes.gz", "log.csv.gz", "log.parquet"])
def test_open_log_rejects_file_truncated_at_any_offset(name, write_file):
    for size in range(0, len(EQUIVALENT_FILES[name].rstrip()), 7):
        with pytest.raises(UserError):
            open_log(write_file(name, EQUIVALENT_FILES[name][:size]))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("truncated.csv", encode_csv()[:-20], "row 4 has 3 cells, not 5"),
        (
            "quote.csv",
            b'case,time,activity\n1,2024-01-01,"A\n1,2024-01-02,B\n',
            "quote in data row 1 never closes",
        ),
        ("extra.csv", b"case,time,activity\n1,2024-01-01,A,B\n", "row 2 has 4 cells"),
        ("twice.csv", b"case,time,activity,time\n1,2024-01-01,A,2024-01-02\n", "could be 'time', 'time .2.'"),
        ("header.csv", b"case,time,activity\n", "contains no events"),
        ("empty.csv", b"", "not a table"),
        ("binary.csv", bytes(range(256)) * 3, "Cannot decode|not a table|malformed"),
        ("nesting.xes", encode_xes().replace(b"</trace>", b"", 1), "mismatched tag: line"),
        ("date.xes", encode_xes().replace(b"2024-03-14T10", b"junk"), "holds 'junk"),
        ("empty.xes", b"<log></log>", "contains no events"),
        ("order.csv", b"case,time,activity\n1,03/04/2024,A\n", "--date-format day-first"),
        ("names.csv", b"x,time,activity\n1,2024-01-01,A\n", "Set --case"),
        ("both.csv", b"Case ID,case_key,time,activity\n1,2,2024-01-01,A\n", "could be 'Case ID', 'case_key'"),
        ("log.pdf", b"", "supported formats are .xes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_open_log_rejects_invalid_file_without_stderr_output(name, content, message, write_file, capfd):
    with pytest.raises(UserError, match=message):
        open_log(write_file(name, content))
    assert capfd.readouterr().err == ""


@pytest.fixture
def cp1250_path(write_file):
    return write_file("log.csv", TRACE_CSV.replace(",B,", ",Uzavření,"), "cp1250")


def test_inspect_reports_assumed_encoding(cp1250_path):
    description = api.inspect(cp1250_path)
    assert description["encoding"] == "cp1252"
    assert "--encoding" in description["notes"][0]


def test_open_log_uses_encoding_option(cp1250_path):
    assert "Uzavření" in open_log(cp1250_path, Reading(encoding="windows-1250")).events.activity.names


@pytest.mark.parametrize(
    ("encoding", "message"),
    [("utf-8", "Cannot decode log.csv as utf-8"), ("klingon", "--encoding 'klingon'")],
)
def test_open_log_rejects_wrong_or_unknown_encoding(encoding, message, cp1250_path):
    with pytest.raises(UserError, match=message):
        open_log(cp1250_path, Reading(encoding=encoding))


def test_open_log_prefers_utf8_over_cp1252(write_file):
    activity = "册兼感肪册兼感肪册兼"
    records = [TRACE_RECORDS[0] | {"activity": activity}, *TRACE_RECORDS[1:]]
    path = write_file("log.json", json.dumps(records, ensure_ascii=False))
    assert activity in open_log(path).events.activity.names


def test_open_log_zip_archive_matches_dataframe(tmp_path):
    table = simulate_order_table(30)
    with zipfile.ZipFile(tmp_path / "shop.zip", "w") as archive:
        archive.writestr("export/events.csv", table.to_csv(index=False))
        archive.writestr("__MACOSX/._events.csv", "x")
    log = open_log(tmp_path / "shop.zip")
    assert (log.name, log.fingerprint) == ("shop", open_log(table).fingerprint)


@pytest.fixture
def two_member_zip(tmp_path):
    with zipfile.ZipFile(tmp_path / "two.zip", "w") as archive:
        for name in ("May.csv", "June.csv"):
            archive.writestr(name, "a,b,c")
    return tmp_path / "two.zip"


def test_open_log_rejects_zip_archive_with_two_files(two_member_zip):
    with pytest.raises(UserError, match=r"May.csv, June.csv"):
        open_log(two_member_zip)


def test_open_log_rejects_truncated_zip_archive(two_member_zip, write_file):
    with pytest.raises(UserError, match="truncated or corrupt"):
        open_log(write_file("truncated.zip", two_member_zip.read_bytes()[:200]))


def test_open_log_normalizes_spreadsheet_cell_formats(tmp_path):
    table = simulate_order_table(30).astype({"activity": str}).replace("Pick items", "Pick café items")
    table.to_csv(tmp_path / "expected.csv", index=False)
    denormalized_activities = table["activity"].str.normalize("NFD").str.replace(" ", "\u00a0")
    table.assign(
        activity=table["activity"].mask(table.index % 2 == 0, denormalized_activities),
        timestamp=((table["timestamp"] - pd.Timestamp("1899-12-30")) / pd.Timedelta(days=1)).round(10),
        amount="€ " + table["amount"].astype(str),
        credit_score=table["credit_score"].astype(object).fillna("#DIV/0!"),
    ).to_csv(tmp_path / "formatted.csv", index=False)
    assert open_log(tmp_path / "formatted.csv").fingerprint == open_log(tmp_path / "expected.csv").fingerprint


@pytest.mark.parametrize(
    ("name", "case_count", "event_count"),
    [
        ("ExampleLog.csv", 3885, 11287),
        ("PurchasingExample.csv", 608, 9727),
        ("Pizza_Event.csv", 1826, 15809),
        ("Pizza_Event.xlsx", 1826, 15809),
        ("Helpdesk_disco.csv", 4580, 21334),  # Without the 14 events that follow Closed.
        ("receipt.csv", 1434, 8577),
        ("running_example_semicolon.csv", 6, 42),
        ("running-example.xes", 6, 42),
        ("repairExample.xes.gz", 1104, 11855),
    ],
)
def test_open_log_reads_public_file_without_options(name, case_count, event_count):
    log = open_log(get_sample_file("ordinary", name))
    assert (len(log.events.ids), len(log.events)) == (case_count, event_count)


def get_required_values(log, resolution_microseconds):
    events = log.events
    return (
        events.ids.tolist(),
        events.activity.text().tolist(),
        (events.time // resolution_microseconds).tolist(),
    )


def test_open_log_public_workbook_matches_csv():
    csv_log = open_log(get_sample_file("ordinary", "Pizza_Event.csv"))
    workbook_log = open_log(get_sample_file("ordinary", "Pizza_Event.xlsx"))
    assert get_required_values(csv_log, 60_000_000) == get_required_values(workbook_log, 60_000_000)


def test_open_log_public_csv_matches_catalogue_log():
    csv_log = open_log(get_sample_file("ordinary", "receipt.csv"))
    assert get_required_values(csv_log, 1) == get_required_values(open_public_log("env-permit"), 1)


@pytest.mark.parametrize(
    "name",
    [
        "celonis_sorting_column_ignored.csv",
        "newest_first_export_with_ties.csv",
        "date_and_time_in_two_columns.csv",
        "clock_with_dashes_read_as_offset.csv",
        "parquet_text_stored_as_binary.parquet",
        "workbook_with_export_info_sheet.xlsx",
        "xes_nan_lifecycle_doubles_activities.xes",
        "xes_container_becomes_debug_text.xes",
    ],
)
def test_inspect_vendor_specific_file_has_expected_counts(name):
    description = api.inspect(get_sample_file("failing", name))
    expected = {"cases": 3, "events": 12, "activities": 4, "end_activities": ["Close claim"]}
    assert {key: description[key] for key in expected} == expected
