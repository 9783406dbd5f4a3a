"""Export of the object relations by `splits`."""

from dataclasses import replace

import pandas as pd
import pytest

from harness import api
from tests.object_logs import ORDER_OPTIONS, simulate_object_table

pytestmark = pytest.mark.usefixtures("workdir")

TABLE = simulate_object_table(60)


def export_tables(options=ORDER_OPTIONS):
    return [pd.read_parquet(path) for path in api.splits(TABLE, protocol="cv5", reading=options)]


def test_splits_exports_every_event_object_pair_in_order():
    events, _, objects = export_tables()
    assert objects["event"].unique().tolist() == TABLE["ocel:eid"].unique().tolist()
    assert sorted(objects["event"] + objects["object"]) == sorted(TABLE["ocel:eid"] + TABLE["ocel:oid"])
    assert len(
        events.merge(objects, left_on=["event_rank", "sequence"], right_on=["event_rank", "object"])
    ) == len(events)


def test_splits_omits_ignored_column_from_object_relations():
    objects = export_tables(replace(ORDER_OPTIONS, ignore="cost", keep="object:weight"))[2]
    assert list(objects.filter(like="attribute:")) == ["attribute:object:weight"]
