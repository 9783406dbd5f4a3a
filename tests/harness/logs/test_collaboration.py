"""Tests of the mapping to OCEL 2.0, its consistency checks, and the files that `convert` writes."""

import json
import re
import sqlite3
from contextlib import closing
from dataclasses import replace

import jsonschema
import pandas as pd
import pytest

from harness import api
from harness.logs.collaboration.checks import CHECKS, find_failed_checks
from harness.logs.collaboration.keys import SOURCE_KEYS
from harness.logs.collaboration.mapping import link_unreferenced_participants, to_ocel
from harness.logs.collaboration.source import CollaborativeLog
from harness.logs.log import open_log
from harness.logs.read_options import Reading
from harness.logs.readers.ocel.read import parse_ocel_json, parse_ocel_sqlite
from harness.logs.sources import read_table_and_schema
from tests.support import get_sample_file, open_public_log
from zoo.errors import UserError

TABLE = pd.DataFrame(
    [
        ("k:1", "Order ", "2024-01-01T10:00:00+01:00", " Org line A2 ", "SendTask", None, "shop", "x"),
        ("k:1", "Take", "2024-01-01T09:00:00Z", "shop", "ReceiveTask", "Org line A2", None, None),
        ("k:1", "Tell", "2024-01-01T12:00:00Z", "shop", "SendTask", None, "3rd party", None),
        ("2", "object", "2024-01-02T12:00:00Z", "Shop", "SendTask", None, " ", "=1+1"),
        *(
            ("2", f"Work {number}", "2024-01-02T13:00:00Z", "Message", "task", None, None, None)
            for number in range(10)
        ),
    ],
    columns=[*SOURCE_KEYS.values(), "note"],
).assign(__private="hidden")


SOURCE = CollaborativeLog.from_table(*read_table_and_schema(TABLE, Reading()))
OCEL = to_ocel(SOURCE)


def to_row_set(table):
    return set(table.astype(str).itertuples(index=False, name=None))


def test_to_ocel_assigns_zero_padded_event_ids():
    assert OCEL.events["event"].tolist() == [
        "e::k:1::0",
        "e::k:1::1",
        "e::k:1::2",
        *(f"e::2::{index:02}" for index in range(11)),
    ]


def test_to_ocel_preserves_whitespace_in_activity():
    assert OCEL.events["activity"][0] == "Order "


def test_to_ocel_assigns_unique_participant_types():
    types = dict(to_row_set(OCEL.objects))
    assert {key: object_type for key, object_type in types.items() if key.startswith("part::")} == {
        "part::Org line A2": "OrgLineA2",
        "part::shop": "Shop",
        "part::3rd party": "P3rdParty",
        "part::Shop": "Shop2",
        "part::Message": "Message2",
    }


def test_to_ocel_links_event_to_its_objects():
    assert {row[1:] for row in to_row_set(OCEL.event_links) if row[0] == "e::k:1::1"} == {
        ("cc::k:1", "in_collaboration"),
        (r"oc::k\:1::shop", "in_orchestration"),
        ("part::shop", "in_participant"),
        ("msg::e::k:1::1", "receive"),
    }


def test_to_ocel_infers_only_local_message_endpoint():
    assert {row[1:] for row in to_row_set(OCEL.object_links) if row[0] == "msg::e::2::00"} == {
        ("part::Shop", "from"),
        ("cc::2", "exchanged_in"),
    }


def test_to_ocel_stores_roles_as_event_attributes():
    assert OCEL.pivot_event_attributes().loc["e::k:1::0"].to_dict() == {
        "participant": "Org line A2",
        "elemType": "SendTask",
        "fromParticipant": "Org line A2",
        "toParticipant": "shop",
        "note": "x",
    }


def test_link_unreferenced_participants_links_first_message_event():
    assert to_row_set(link_unreferenced_participants(OCEL).event_links) - to_row_set(OCEL.event_links) == {
        ("e::k:1::2", "part::3rd party", "to")
    }


def test_find_failed_checks_accepts_valid_ocel():
    assert find_failed_checks(SOURCE, link_unreferenced_participants(OCEL)) == {}


def replace_value(table, old, new):
    return lambda ocel: replace(ocel, **{table: getattr(ocel, table).replace(old, new)})


def drop_link(table, qualifier):
    def drop_first_link(ocel):
        links = getattr(ocel, table)
        return replace(ocel, **{table: links.drop(links.index[links["qualifier"] == qualifier][0])})

    return drop_first_link


def add_object(key, object_type):
    new_object = pd.DataFrame({"object": [key], "type": [object_type]})
    return lambda ocel: replace(ocel, objects=pd.concat([ocel.objects, new_object]))


def remove_id_padding(ocel):
    tables = ("events", "event_values", "event_links")
    return replace(
        ocel,
        **{name: getattr(ocel, name).replace(r"^e::2::0(\d)", r"e::2::\1", regex=True) for name in tables},
    )


CORRUPTIONS = [
    ("P1.1", replace_value("events", "Take", "Took")),
    ("P1.1", replace_value("event_values", "x", "y")),
    (
        "P1.1",
        lambda ocel: replace(ocel, events=ocel.events.assign(time=ocel.events["time"] + pd.Timedelta("1h"))),
    ),
    ("P1.2", replace_value("event_links", "cc::2", "cc::k:1")),
    ("P1.2", replace_value("object_values", "2", "3")),
    ("P1.2b", remove_id_padding),
    ("P1.3", replace_value("event_links", "receive", "send")),
    ("P1.3", drop_link("object_links", "to")),
    ("P1.3", drop_link("object_links", "exchanged_in")),
    ("P1.3", add_object("msg::spare", "Message")),
    ("P1.4", drop_link("object_links", "part_of")),
    ("P1.4", replace_value("objects", "OrgLineA2", "Shop")),
    ("P1.5", add_object("part::Nobody", "Nobody")),
    ("P1.5", replace_value("object_links", "cc::2", "cc::gone")),
    ("P1.6", replace_value("event_links", "part::shop", "part::Shop")),
    ("P1.6", drop_link("event_links", "in_participant")),
    ("P1.7", drop_link("event_links", "to")),
]


@pytest.mark.parametrize(("check", "corrupt"), CORRUPTIONS)
def test_find_failed_checks_detects_corruption(check, corrupt):
    assert check in find_failed_checks(SOURCE, corrupt(link_unreferenced_participants(OCEL)))


def test_corruptions_cover_all_checks():
    assert {check for check, _ in CORRUPTIONS} == set(CHECKS)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (TABLE.replace("task", None), "P1.1: events whose element type is not in"),
        (TABLE.replace("Message", " "), "P1.1: events without a participant"),
        (
            TABLE.assign(**{"collab:fromParticipant": "someone else"}),
            "P1.3: messages whose sender or receiver differs",
        ),
        (TABLE.drop(columns="collab:elemType"), "Cannot convert this log to OCEL: .*collab:elemType"),
        (TABLE.assign(elemType="x"), "attribute name 'elemType'"),
    ],
)
def test_convert_writes_no_file_for_invalid_log(table, message, tmp_path):
    with pytest.raises(UserError, match=message):
        api.convert(table, tmp_path / "log.json")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("suffix", [".json", ".sqlite"])
def test_convert_round_trips_through_ocel_reader(suffix, tmp_path):
    path, expected = tmp_path / f"log{suffix}", link_unreferenced_participants(OCEL)
    api.convert(TABLE, path)
    content = path.read_bytes()
    parsed = parse_ocel_json(json.loads(content), "") if suffix == ".json" else parse_ocel_sqlite(content, "")
    assert {name: to_row_set(table) for name, table in vars(parsed).items()} == {
        name: to_row_set(table) for name, table in vars(expected).items()
    }


@pytest.mark.parametrize("suffix", [".json", ".sqlite"])
def test_convert_round_trips_through_pm4py(suffix, tmp_path):
    import pm4py

    path, expected = tmp_path / f"log{suffix}", link_unreferenced_participants(OCEL)
    api.convert(TABLE, path)
    pm4py_ocel = (pm4py.read_ocel2_json if suffix == ".json" else pm4py.read_ocel2_sqlite)(str(path))
    events = pm4py_ocel.events.assign(
        time=pd.to_datetime(pm4py_ocel.events["ocel:timestamp"], utc=True).dt.tz_localize(None)
    )
    assert to_row_set(events[["ocel:eid", "ocel:activity", "time"]]) == to_row_set(expected.events)
    assert to_row_set(pm4py_ocel.objects[["ocel:oid", "ocel:type"]]) == to_row_set(expected.objects)
    assert to_row_set(pm4py_ocel.relations[["ocel:eid", "ocel:oid", "ocel:qualifier"]]) == to_row_set(
        expected.event_links
    )
    assert to_row_set(pm4py_ocel.o2o[["ocel:oid", "ocel:oid_2", "ocel:qualifier"]]) == to_row_set(
        expected.object_links
    )
    for table, key, values in (
        (pm4py_ocel.events, "ocel:eid", expected.event_values),
        (pm4py_ocel.objects, "ocel:oid", expected.object_values),
    ):
        actual = table.melt(key, values["name"].unique().tolist(), value_name="attribute_value").dropna()
        assert to_row_set(actual) == to_row_set(values.iloc[:, :3])


def test_convert_satisfies_ocel_relational_constraints(tmp_path):
    from pm4py.objects.ocel.validation import ocel20_rel_validation

    api.convert(TABLE, path := tmp_path / "log.sqlite")
    satisfied, unsatisfied = ocel20_rel_validation.apply(str(path))
    assert (len(satisfied), unsatisfied) == (24, [])
    with closing(sqlite3.connect(path)) as database:
        assert database.execute("PRAGMA foreign_key_check").fetchall() == []


def test_convert_warns_about_list_column(tmp_path, caplog):
    api.convert(TABLE.assign(tags=[["a"]] * len(TABLE)), tmp_path / "log.json")
    assert re.search("column 'tags': .*lists or records", caplog.text)


def test_convert_refuses_to_overwrite_input(tmp_path):
    api.convert(TABLE, path := tmp_path / "log.json")
    expected = path.read_bytes()
    with pytest.raises(UserError, match="also an input"):
        api.convert(path, path)
    assert path.read_bytes() == expected


def test_convert_satisfies_ocel_json_schema(tmp_path):
    schema = json.loads(get_sample_file("ocel", "ocel20-schema.json").read_text())
    api.convert(TABLE, tmp_path / "log.json")
    jsonschema.validate(json.loads((tmp_path / "log.json").read_text()), schema)


def test_open_log_groups_by_orchestration_case(tmp_path):
    api.convert(TABLE, tmp_path / "log.sqlite")
    events = open_log(tmp_path / "log.sqlite", Reading(object_type="OrchestrationCase")).events
    assert dict(zip(events.ids, events.lengths, strict=True))[r"oc::k\:1::shop"] == 2
    # In the collaboration case, the shop's first event follows the customer's order.
    assert events.attributes["CollaborationCase: latest activity"].text()[events.activity.equals("Take")] == [
        "Order "
    ]


def test_open_log_matches_published_collab_bpic13_counts():
    table = open_public_log("collab-bpic13").table
    assert table["collab:elemType"].value_counts().to_dict() == {
        "task": 61482,
        "SendTask": 4051,
        "ReceiveTask": 4051,
    }
    assert table["collab:participant"].nunique() == 25
    assert len(table[["case:concept:name", "collab:participant"]].drop_duplicates()) == 9846
    assert table.groupby("case:concept:name", observed=True).size().max() == 135


def test_open_log_excludes_receiver_missing_on_some_sends():
    assert "collab:toParticipant" in open_log(TABLE).excluded
    assert "collab:toParticipant" not in open_log(TABLE.head(3)).excluded
