"""The order of simultaneous events in an object-centric table."""

import numpy as np
import pandas as pd
import pytest

from zoo.data.schema import Schema
from zoo.features.object_graph import ObjectGraph

COLUMNS = ["activity", "time", "object", "type"]
SCHEMA = Schema(
    "object", "activity", "time", {"event": "event", "type": "type"}, object_types=["order", "item"]
)
# The rows are sorted by object, so the item's row of `ship` precedes the order's row of `review`.
ROWS = [
    ("place", "2024-01-01", "i1", "item"),
    ("ship", "2024-01-02", "i1", "item"),
    ("place", "2024-01-01", "o1", "order"),
    ("review", "2024-01-02", "o1", "order"),
    ("ship", "2024-01-02", "o1", "order"),
]


@pytest.fixture(scope="module")
def events():
    table = pd.DataFrame(ROWS, columns=COLUMNS)
    return SCHEMA.read_events(table.assign(event=table["activity"]))


def test_read_events_keeps_row_order_of_the_case(events):
    assert events.source_row.tolist() == [2, 3, 4]


def test_read_events_hides_next_event_from_related_object_features(events):
    assert list(events.attributes["item: latest activity"].text()[1:]) == ["place", "place"]


def test_sample_subgraph_excludes_simultaneous_next_event(events):
    graph = ObjectGraph(events, SCHEMA.object_types)
    _, (event_codes, _) = graph.sample_subgraph(np.array([1]), 2)
    assert events.roles["event"].names[event_codes].tolist() == ["place"]
