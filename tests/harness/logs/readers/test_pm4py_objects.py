"""Logs passed as pm4py objects, and sources of unsupported types."""

import copy
import io
import json
import sys

import pandas as pd
import pm4py
import pyarrow
import pytest
from pm4py.objects.log.obj import EventLog, EventStream
from pm4py.objects.ocel.importer.jsonocel import importer
from pm4py.objects.ocel.obj import OCEL

from harness import api
from harness.logs.log import open_log
from harness.logs.read_options import Reading
from harness.logs.simulators.supply import simulate_supply
from tests.support import ROOT, run_command, simulate_order_table
from zoo.errors import UserError

pytestmark = pytest.mark.filterwarnings("ignore")
ALL_CASES_OPTIONS = Reading(end_activity="none")


def read_event_log(path):
    return pm4py.read_xes(str(path), variant="iterparse", return_legacy_log_object=True)


def assert_same_log(actual, expected):
    assert actual.fingerprint == expected.fingerprint
    assert actual.schema == expected.schema
    assert actual.excluded == expected.excluded


@pytest.fixture(scope="module")
def xes_path(tmp_path_factory):
    table = simulate_order_table(60).rename(
        columns={"case": "case:concept:name", "activity": "concept:name", "timestamp": "time:timestamp"}
    )
    table = table.astype(dict.fromkeys(table.select_dtypes("category"), "str"))
    table = table.assign(is_manual=table.index % 3 == 0, quantity=table.index % 7)
    # pm4py reads a timestamp without an offset as UTC, so the file states that zone.
    table["time:timestamp"] = pd.to_datetime(table["time:timestamp"], utc=True)
    path = tmp_path_factory.mktemp("xes") / "log.xes"
    pm4py.write_xes(pm4py.convert_to_event_log(table), str(path))
    return path


@pytest.fixture
def event_log(xes_path):
    return read_event_log(xes_path)


@pytest.fixture
def ocel_path(tmp_path):
    prices = [
        {"name": "price", "time": "1970-01-01T00:00:00Z", "value": 1.5},
        {"name": "price", "time": "2024-01-04T00:00:00Z", "value": 2.5},
    ]
    events = [
        {
            "id": f"e{index}",
            "type": ["Create", "Pack", "Ship"][index // 2],
            "time": f"2024-01-0{index + 1}T10:00:00Z",
            "attributes": [{"name": "cost", "value": index % 4 + 0.5}],
            "relationships": [{"objectId": name, "qualifier": "uses"} for name in (f"o{index % 2}", "i1")],
        }
        for index in range(6)
    ]
    objects = [{"id": name, "type": "order", "attributes": prices} for name in ("o0", "o1")]
    objects.append({"id": "i1", "type": "item"})
    types = {
        key: [{"name": name, "attributes": [{"name": attribute, "type": "float"}]} for name in names]
        for key, attribute, names in (
            ("eventTypes", "cost", ["Create", "Pack", "Ship"]),
            ("objectTypes", "price", ["order", "item"]),
        )
    }
    path = tmp_path / "log.json"
    path.write_text(json.dumps({**types, "events": events, "objects": objects}))
    return path


def test_open_log_event_log_matches_file(event_log, xes_path):
    assert_same_log(open_log(event_log), open_log(xes_path))


def test_open_log_event_stream_matches_file(event_log, xes_path):
    assert_same_log(open_log(pm4py.convert_to_event_stream(event_log)), open_log(xes_path))


def test_open_log_leaves_event_log_unchanged(event_log):
    expected = copy.deepcopy([[dict(event) for event in trace] for trace in event_log])
    open_log(event_log)
    assert [[dict(event) for event in trace] for trace in event_log] == expected


def test_open_log_separates_traces_with_duplicate_names(event_log):
    event_log[1].attributes["concept:name"] = event_log[0].attributes["concept:name"]
    assert len(open_log(event_log).events.ids) == len(event_log)


def test_open_log_excludes_list_attribute(event_log):
    event_log[0][0]["items"] = {"value": None, "children": [("item", 1)]}
    assert open_log(event_log).excluded["items"] == "it holds lists or records"


def test_open_log_rejects_event_without_timestamp(event_log):
    del event_log[0][0]["time:timestamp"]
    with pytest.raises(UserError, match="in the EventLog has no time:timestamp"):
        open_log(event_log)


def test_open_log_ocel_with_attribute_changes_matches_file(ocel_path):
    options = Reading(object_type="order")
    log = open_log(importer.apply(str(ocel_path), variant=importer.Variants.OCEL20_STANDARD), options)
    assert_same_log(log, open_log(ocel_path, options))
    assert set(log.table.filter(like="price").iloc[:, 0].dropna()) == {1.5, 2.5}


def test_open_log_collaborative_ocel_matches_file(tmp_path):
    api.convert(simulate_supply(12, 0), path := tmp_path / "log.json")
    assert_same_log(open_log(pm4py.read_ocel2_json(str(path))), open_log(path))


def test_open_log_rejects_ocel_without_required_column(ocel_path):
    ocel = pm4py.read_ocel2_json(str(ocel_path))
    del ocel.events["ocel:activity"]
    with pytest.raises(UserError, match=r"lacks a required column.*ocel:activity"):
        open_log(ocel)


@pytest.mark.parametrize("log_type", [EventLog, EventStream, OCEL])
def test_open_log_rejects_empty_object(log_type):
    with pytest.raises(UserError, match=f"no events in the {log_type.__name__}"):
        open_log(log_type())


def test_open_log_dataframe_does_not_import_pm4py():
    script = (
        "import sys; from harness import api; from harness.logs.simulators.orders import simulate_orders\n"
        "api.inspect(simulate_orders(20, 0).table); print('pm4py' in sys.modules)"
    )
    assert run_command(sys.executable, "-c", script, cwd=ROOT).stdout.strip() == "False"


@pytest.mark.parametrize("method", ["predict", "predict_proba"])
def test_fitted_model_event_log_matches_file(method, event_log, xes_path):
    actual = getattr(api.fit(event_log, model="markov"), method)(event_log, ALL_CASES_OPTIONS)
    expected = getattr(api.fit(xes_path, model="markov"), method)(xes_path, ALL_CASES_OPTIONS)
    pd.testing.assert_frame_equal(actual, expected)


@pytest.mark.parametrize(
    "wrap_log",
    [lambda log: log, lambda log: [log], lambda log: {"north": log}],
    ids=["single", "list", "dict"],
)
def test_benchmark_accepts_event_log(wrap_log, event_log, workdir):
    summary = api.benchmark(wrap_log(event_log), task="next-activity", model="baseline", jobs=1)
    assert len(api.predict(summary.champion("next-activity"), event_log, reading=ALL_CASES_OPTIONS)) == len(
        event_log
    )


@pytest.mark.parametrize("function", [api.inspect, api.fit, api.benchmark])
@pytest.mark.parametrize(
    ("source", "type_name"),
    [
        (7, "int"),
        (b"log.csv", "bytes"),
        (io.StringIO("a"), "StringIO"),
        (pyarrow.table({}), "Table"),
    ],
)
def test_api_rejects_unsupported_log_type(function, source, type_name, workdir):
    with pytest.raises(UserError, match=rf"unsupported type \S*{type_name}\."):
        function(source)


def test_reading_rejects_unsupported_case_table_type():
    with pytest.raises(UserError, match="case_table has the unsupported type EventLog"):
        Reading(case_table=EventLog())
