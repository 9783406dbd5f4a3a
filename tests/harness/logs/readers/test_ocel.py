"""Reading object-centric logs from the viewpoint of one object type."""

import json

import numpy as np
import pandas as pd
import pytest

from harness import api
from harness.logs.log import open_log
from harness.logs.read_options import Reading
from harness.logs.readers.ocel.read import parse_ocel_json, parse_ocel_sqlite, parse_ocel_xml
from harness.logs.simulators.traces import build_trace_table
from harness.logs.sources import read_raw_table
from harness.problems.tasks.task import UnsuitableError
from tests.support import build_problem, get_sample_file
from zoo.data.events import Categories
from zoo.errors import UserError

ITEM_OPTIONS = Reading(object_type="item")


def build_shop_document(order_count=40, connect_orders=False):
    """Build OCEL 2.0 JSON with two items and one parcel per order. `connect_orders` links all orders."""
    events, objects = [], []
    for index in range(order_count):
        order, parcel, items = f"o{index}", f"p{index}", [f"i{index}a", f"i{index}b"]
        start = pd.Timestamp("2024-01-01") + pd.Timedelta(days=index)
        times = [(start + pd.Timedelta(hours=hour)).isoformat() for hour in range(4)]
        shipped_ids = [parcel, *items, "i0a"] if connect_orders else [parcel, *items]
        ids_by_activity = {"place": [order, *items], "pay": [order], "pick": items[:1], "ship": shipped_ids}
        for time, (activity, object_ids) in zip(times, ids_by_activity.items(), strict=True):
            links = [{"objectId": object_id, "qualifier": ""} for object_id in object_ids]
            events.append(
                {"id": f"{activity}{index}", "type": activity, "time": time, "relationships": links}
            )
        prices = [
            {"name": "price", "value": 5 + index % 3, "time": times[0]},
            {"name": "price", "value": 99, "time": times[3]},
        ]
        item_links = [{"objectId": parcel, "qualifier": "goes in"}]
        objects += [{"id": order, "type": "order"}, {"id": parcel, "type": "parcel"}]
        objects += [
            {"id": item, "type": "item", "attributes": prices, "relationships": item_links} for item in items
        ]
    return {"events": events, "objects": objects}


def write_document(directory, document):
    (directory / "shop.json").write_text(json.dumps(document))
    return directory / "shop.json"


def build_attribute_table(events):
    """Return the attributes of `events`, indexed by object id and activity."""
    columns = {
        name: column.text() if isinstance(column, Categories) else column
        for name, column in events.attributes.items()
    }
    index = pd.MultiIndex.from_arrays([events.ids[events.sequence], events.activity.text()])
    return pd.DataFrame(columns, index=index)


@pytest.fixture(scope="module")
def item_log(tmp_path_factory):
    return open_log(write_document(tmp_path_factory.mktemp("ocel"), build_shop_document(3)), ITEM_OPTIONS)


def test_open_log_adds_related_objects_from_first_shared_event(item_log):
    item = build_attribute_table(item_log.events).loc["i0a"]
    assert item.index.tolist() == ["place", "pick", "ship"]
    assert item["order: latest activity"].fillna("").tolist() == ["", "pay", "pay"]
    assert item["parcel: which"].fillna("").tolist() == ["", "", "p0"]
    assert item["item in the event"].tolist() == [2, 1, 2]


def test_open_log_uses_object_attribute_value_as_of_event(item_log):
    assert build_attribute_table(item_log.events).loc["i0a"]["object:price"].tolist() == [5, 5, 99]


def test_read_events_object_attributes_do_not_depend_on_later_events(item_log):
    expected = build_attribute_table(item_log.events).astype(object).fillna("")
    timestamps = item_log.table["ocel:timestamp"]
    for cutoff in timestamps.unique():
        actual = build_attribute_table(item_log.schema.read_events(item_log.table[timestamps <= cutoff]))
        pd.testing.assert_frame_equal(actual.astype(object).fillna(""), expected.loc[actual.index])


def test_build_problem_assigns_objects_with_shared_event_to_same_fold(tmp_path):
    problem = build_problem(open_log(write_document(tmp_path, build_shop_document()), ITEM_OPTIONS))
    event_codes = problem.events.roles["event"].codes
    for split in problem.splits:
        subsets = [set(event_codes[rows]) for rows in (split.train, split.valid, split.test)]
        assert sum(map(len, subsets)) == len(set(event_codes))


def test_build_problem_requires_temporal_protocol_when_all_objects_are_connected(tmp_path):
    log = open_log(write_document(tmp_path, build_shop_document(connect_orders=True)), ITEM_OPTIONS)
    with pytest.raises(UnsuitableError, match="temporal"):
        build_problem(log)
    assert build_problem(log, protocol="temporal").splits[0].test.any()


@pytest.mark.parametrize(
    ("object_type", "message"),
    [(None, "--object-type: item, order, parcel"), ("items", "Did you mean 'item'")],
)
def test_open_log_rejects_missing_or_unknown_object_type(object_type, message, tmp_path):
    with pytest.raises(UserError, match=message):
        open_log(write_document(tmp_path, build_shop_document(2)), Reading(object_type=object_type))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (json.dumps(build_shop_document(2))[:-30], "truncated"),
        (
            json.dumps(build_shop_document(2) | {"objects": build_shop_document(1)["objects"] * 2}),
            "duplicate object id 'o0'",
        ),
        ("[1, 2]", "not an OCEL file"),
    ],
    ids=["truncated", "duplicate id", "array"],
)
def test_open_log_rejects_invalid_ocel_json(content, message, tmp_path):
    (tmp_path / "shop.json").write_text(content)
    with pytest.raises(UserError, match=message):
        open_log(tmp_path / "shop.json", ITEM_OPTIONS)


def test_predict_returns_remaining_time_per_object(workdir):
    path = write_document(workdir, build_shop_document())
    summary = api.benchmark(
        path, task="remaining-time", model="lightgbm:min_leaf=5", protocol="temporal", reading=ITEM_OPTIONS
    )
    document = build_shop_document(2)
    document["events"] = document["events"][:7]
    predictions = api.predict(summary.champions[0], write_document(workdir, document)).set_index("ocel:oid")
    assert predictions.loc[["i1a", "i1b"], "prediction"].tolist() == pytest.approx([1 / 24, 1 / 24], rel=0.2)


@pytest.mark.parametrize(
    ("name", "expected_counts"),
    [
        ("ocel20_example.jsonocel", (13, 9)),
        ("ocel20_example.xmlocel", (13, 9)),
        ("ocel20_example.sqlite", (13, 9)),
        ("logistics.sqlite", (8727, 970)),
        ("p2p-normal.jsonocel", (720, 781)),
    ],
)
def test_parse_ocel_public_log_has_expected_counts(name, expected_counts):
    path = get_sample_file("ocel", name)
    parsers = {".sqlite": parse_ocel_sqlite, ".xmlocel": parse_ocel_xml, ".jsonocel": parse_ocel_json}
    content = json.loads(path.read_bytes()) if path.suffix == ".jsonocel" else path.read_bytes()
    ocel = parsers[path.suffix](content, name)
    assert (len(ocel.events), len(ocel.objects)) == expected_counts


@pytest.mark.parametrize("suffix", ["xmlocel", "sqlite"])
def test_read_raw_table_ocel_2_format_matches_json(suffix):
    def read_example(file_suffix):
        table = read_raw_table(get_sample_file("ocel", f"ocel20_example.{file_suffix}"))
        table = table.drop(columns="ocel:timestamp").sort_values(["ocel:eid", "ocel:oid"])
        return table.astype(object).fillna("").to_numpy()

    np.testing.assert_array_equal(read_example(suffix), read_example("jsonocel"))


@pytest.fixture
def version_1_path(tmp_path):
    """Write OCEL 1.0 JSON with two claims of two events each, and one event without a claim."""
    rows = [
        (row.activity, row.timestamp, [row.case, "i1", "i2"], {"cost": row.Index + 0.5})
        for row in build_trace_table(["AB", "AC"]).astype(str).itertuples()
    ]
    rows.append(("Weigh", "2024-04-01 00:00:00", ["i1"], {}))
    keys = ("ocel:activity", "ocel:timestamp", "ocel:omap", "ocel:vmap")
    events = {f"e{index}": dict(zip(keys, row, strict=True)) for index, row in enumerate(rows)}
    object_types = {"c0": "claim", "c1": "claim", "i1": "item", "i2": "item"}
    objects = {key: {"ocel:type": object_type, "ocel:ovmap": {}} for key, object_type in object_types.items()}
    headers = {f"ocel:global-{scope}": {} for scope in ("log", "event", "object")}
    path = tmp_path / "log.jsonocel"
    path.write_text(json.dumps({**headers, "ocel:events": events, "ocel:objects": objects}))
    return path


def test_inspect_ocel_1_counts_only_events_of_object_type(version_1_path):
    description = api.inspect(version_1_path, Reading(object_type="claim"))
    assert (description["events"], description["activities"]) == (4, 3)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("suffix", [".xmlocel", ".sqlite", ".csv"])
def test_open_log_ocel_1_format_matches_json(suffix, version_1_path):
    import pm4py

    path, options = str(version_1_path.with_suffix(suffix)), Reading(object_type="claim")
    pm4py.write_ocel(pm4py.read_ocel(str(version_1_path)), path)
    assert open_log(path, options).fingerprint == open_log(version_1_path, options).fingerprint
