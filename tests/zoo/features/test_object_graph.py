"""The graph of events and object states, and ocpa's features, against direct computations on the table."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from harness.logs.log import open_log
from tests.object_logs import ORDER_OPTIONS, simulate_object_table
from zoo.data.events import SECOND
from zoo.features.object_graph import HISTORY_LENGTH, MAX_OBJECTS_PER_TYPE, ObjectGraph
from zoo.features.ocpa_objects import OcpaObjectFeatures

TABLE, OBJECT_TYPES = simulate_object_table(40), ["order", "item", "employee"]


@pytest.fixture(scope="module")
def log():
    return open_log(TABLE, ORDER_OPTIONS)


def iter_prefix_tables(events):
    """Yield each row's index, its order, and the rows of `TABLE` up to and including its event."""
    for row, event_id in enumerate(events.roles["event"].text()):
        last_index = TABLE.index[TABLE["ocel:eid"] == event_id].max()
        yield row, events.ids[events.sequence[row]], TABLE.loc[:last_index]


def select_related_rows(table, order):
    return table[table["ocel:eid"].isin(table.loc[table["ocel:oid"] == order, "ocel:eid"])]


def test_sample_subgraph_first_hop_has_latest_state_of_each_related_object(log):
    graph, event_ids = ObjectGraph(log.events, OBJECT_TYPES), log.events.roles["event"].names
    for row, order, table in iter_prefix_tables(log.events):
        related_ids = set(select_related_rows(table, order)["ocel:oid"]) - {order}
        expected = table[table["ocel:oid"].isin(related_ids)].groupby("ocel:oid")["ocel:eid"].last()
        ((states, _),) = graph.sample_subgraph(np.array([row]), 1)
        object_ids = graph.states.objects.ids[graph.states.object_codes[states]]
        assert dict(zip(object_ids, event_ids[graph.states.event_codes[states]], strict=True)) == dict(
            expected
        )


def test_sample_subgraph_degree_is_bounded_for_hub_object():
    table = TABLE.assign(**{"ocel:eid": TABLE["ocel:eid"].mask(TABLE["ocel:activity"] == "place", "place")})
    table.loc[table["ocel:eid"] == "place", "ocel:timestamp"] = table["ocel:timestamp"].min()
    events = open_log(table.drop_duplicates(["ocel:eid", "ocel:oid"]), ORDER_OPTIONS).events
    hops = list(ObjectGraph(events, OBJECT_TYPES).sample_subgraph(events.row_indices, 3))
    degrees = [max(Counter(zip(edges.targets, edges.types, strict=True)).values()) for _, edges in hops]
    assert degrees == [MAX_OBJECTS_PER_TYPE, 1, MAX_OBJECTS_PER_TYPE]
    assert np.bincount(hops[1][1].targets).max() == HISTORY_LENGTH


def test_take_removes_later_events_of_all_objects(log):
    cutoff = np.sort(log.events.time)[50]
    objects = log.events.take(log.events.time <= cutoff).all_objects
    assert len(objects) == (TABLE["ocel:timestamp"] <= np.datetime64(int(cutoff), "us")).sum()


def test_take_keeps_the_event_of_a_row_with_an_earlier_timestamp(log):
    events = replace(
        log.events, time=np.minimum(log.events.time, np.median(log.events.time).astype(np.int64))
    )
    assert len(events.take(events.row_indices >= 0).all_objects) == len(TABLE)


def test_build_state_table_does_not_encode_the_date_for_hub_object(log):
    table = ObjectGraph(log.events, OBJECT_TYPES).build_state_table()
    assert table.attributes["recent events"].max() == 16
    assert (
        table.attributes["seconds since the first recent event"].max() < np.ptp(log.events.time) / SECOND / 3
    )


def test_fingerprint_depends_on_events_of_related_objects(log):
    table = TABLE.assign(cost=TABLE["cost"] + (TABLE["ocel:activity"] == "approve"))
    assert log.schema.read_events(table).fingerprint != log.schema.read_events(TABLE).fingerprint


def test_ocpa_object_features_count_objects_and_direct_predecessors(log):
    activities = sorted(set(TABLE["ocel:activity"]))
    features = OcpaObjectFeatures(OBJECT_TYPES, activities).compute_features(log.events)
    matrix = np.column_stack([feature.values for feature in features])
    for row, order, table in list(iter_prefix_tables(log.events))[::5]:
        object_counts = select_related_rows(table, order).groupby("ocel:type")["ocel:oid"].nunique()
        previous = table.groupby("ocel:oid")[["ocel:eid", "ocel:activity"]].shift()
        previous = previous[table["ocel:eid"] == table["ocel:eid"].iloc[-1]].drop_duplicates()
        predecessor_counts = Counter(previous["ocel:activity"])
        expected = [*object_counts[OBJECT_TYPES], *(predecessor_counts[name] for name in activities)]
        assert matrix[row, 1:].tolist() == expected
