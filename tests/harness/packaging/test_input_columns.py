"""The columns that a model reads, and its sample request."""

import json
from dataclasses import replace

import numpy as np
import pytest

from harness import api
from harness.logs.simulators.traces import build_trace_table
from harness.packaging.input_columns import build_sample_request, find_ignored_columns
from zoo.models.baseline import Baseline

RANDOM = np.random.default_rng(0)
TABLE = build_trace_table([["A", "B", "Closed"], ["A", "C", "Closed"]] * 30).assign(
    resource=RANDOM.choice(["ann", "bob", "eve"], 180),
    team=RANDOM.choice(["x" * 100, "y" * 100], 180),
    amount=RANDOM.integers(4, size=180),
)
EXAMPLE = TABLE.head(3).astype(str)


@pytest.fixture(scope="module")
def predictor():
    return api.fit(TABLE, "next-activity", "baseline")._predictor


@pytest.mark.parametrize(
    ("read_columns", "expected"),
    [
        (lambda events: None, {"resource", "team", "amount"}),
        (lambda events: events.attributes["team"], {"resource", "amount"}),
        (lambda events: events.roles.get("resource"), {"team", "amount"}),
        (lambda events: events.attributes.copy(), set()),
    ],
)
def test_find_ignored_columns_traces_any_model(predictor, read_columns, expected):
    class PluginModel(Baseline):
        def predict(self, events, rows, target):
            read_columns(events)

    assert find_ignored_columns(replace(predictor, model=PluginModel()), EXAMPLE) == expected


@pytest.mark.parametrize(("max_length", "expected_shape"), [(1500, (2, 6)), (350, (1, 6)), (200, (2, 3))])
def test_build_sample_request_drops_rows_before_columns(predictor, max_length, expected_shape):
    content = json.loads(build_sample_request(predictor, EXAMPLE, max_length))["dataframe_split"]
    assert (len(content["data"]), len(content["columns"])) == expected_shape


def test_build_sample_request_avoids_ended_case(predictor):
    example = EXAMPLE.head(2).assign(activity=["A", "Closed"])
    content = json.loads(build_sample_request(predictor, example, 1500))["dataframe_split"]
    assert len(content["data"]) == 1
