"""`mlflow models serve`, started in a directory outside the checkout."""

import contextlib
import json

import mlflow
import pandas as pd
import pytest
import requests

from harness import api
from harness.logs.sources import read_raw_table
from tests.support import open_public_log, simulate_order_table, start_model_server

EVENTS = pd.DataFrame(
    [
        ("007", "Receive order", "2025-02-03T09:00:00+01:00", "Sales 1", "phone", 900.5, None),
        ("NA", "Receive order", "2025-02-03T23:30:00-05:00", None, "web", None, None),
        ("007", "Check credit", "2025-02-03T08:30:00Z", "Credit 2", "phone", 900.5, 420),
        ("7", "Never seen", "2025-02-04 10:00", "Stranger", "NA", 12, None),
    ],
    columns=["case", "activity", "timestamp", "resource", "channel", "amount", "credit_score"],
)


@contextlib.contextmanager
def serve_champion(tmp_path_factory, source, **options):
    """Run a benchmark and serve its champion. Yield the endpoint URL, and the in-process pyfunc."""
    with contextlib.chdir(tmp_path_factory.mktemp("benchmark")):
        summary = api.benchmark(source, **options)
        (uri,) = summary.champions
        model = mlflow.pyfunc.load_model(uri)
    with start_model_server(uri, summary.store.uri, tmp_path_factory.mktemp("elsewhere")) as url:
        yield f"{url}/invocations", model


@pytest.fixture(scope="module")
def order_server(tmp_path_factory):
    with serve_champion(
        tmp_path_factory, simulate_order_table(400), task="next-activity", model="lightgbm"
    ) as server:
        yield server


def post_table(url, table, body_format):
    if body_format == "csv":
        return requests.post(url, table.to_csv(index=False).encode(), headers={"Content-Type": "text/csv"})
    return requests.post(
        url, json={f"dataframe_{body_format}": json.loads(table.to_json(orient=body_format, index=False))}
    )


def assert_http_matches_pyfunc(server, table, body_format):
    url, model = server
    response = post_table(url, table, body_format)
    assert response.status_code == 200, response.text
    predictions = pd.DataFrame(response.json()["predictions"])
    pd.testing.assert_frame_equal(predictions, model.predict(table), check_dtype=False)
    return predictions


def test_invocations_returns_reasons_with_explain(order_server):
    request = {"dataframe_records": json.loads(EVENTS.to_json(orient="records")), "params": {"explain": True}}
    row = requests.post(order_server[0], json=request).json()["predictions"][0]
    assert row["prediction"] == "Reject order"
    assert "credit_score: 420" in row["reasons"]


def test_invocations_returns_suffixes_as_lists(tmp_path_factory):
    with serve_champion(tmp_path_factory, simulate_order_table(150), task="suffix", model="auto") as server:
        predictions = assert_http_matches_pyfunc(server, EVENTS, "records")
    assert predictions["prediction"][1][-1] == "Receive payment"


@pytest.mark.parametrize("body_format", ["records", "split", "csv"])
def test_invocations_matches_pyfunc(order_server, body_format):
    assert_http_matches_pyfunc(order_server, EVENTS, body_format)


@pytest.fixture(scope="module")
def order_predictions(order_server):
    return assert_http_matches_pyfunc(order_server, EVENTS, "csv")


def test_invocations_preserves_string_ids_in_input_order(order_predictions):
    assert order_predictions["case"].tolist() == ["007", "NA", "7"]


def test_invocations_sorts_events_by_utc_time(order_predictions):
    # In UTC, the event with the low credit score is the last one of case 007.
    assert order_predictions["prediction"][0] == "Reject order"


def test_invocations_sorts_classes_by_probability(order_predictions):
    assert (order_predictions["probability"] >= order_predictions["probability_2"]).all()


def test_invocations_accepts_integer_id_with_missing_and_extra_columns(order_server):
    table = pd.DataFrame({"case": [7], "activity": "Approve order", "timestamp": "2025-01-01", "extra": 1})
    predictions = assert_http_matches_pyfunc(order_server, table, "records")
    assert predictions.loc[0, ["case", "prediction"]].tolist() == ["7", "Pick items"]


@pytest.mark.parametrize("body_format", ["records", "csv"])
@pytest.mark.parametrize(
    ("table", "message"),
    [
        (EVENTS.drop(columns="activity"), "lack the column 'activity'"),
        (EVENTS.assign(timestamp="yesterday"), "'timestamp' holds 'yesterday' in data row 1"),
        (EVENTS.assign(timestamp=1738573200000), "not a date such as"),
        (EVENTS.assign(amount="lots"), "'amount' holds 'lots'"),
        (EVENTS.assign(case=["a", None, "a", "b"]), "'case' is empty in data row 2"),
    ],
)
def test_invocations_returns_400_for_invalid_table(order_server, table, message, body_format):
    response = post_table(order_server[0], table, body_format)
    assert response.status_code == 400
    assert message in response.json()["message"]


def test_invocations_predicts_all_sepsis_cases(tmp_path_factory):
    open_public_log("sepsis")
    table = read_raw_table("sepsis")
    with serve_champion(tmp_path_factory, "sepsis", task="next-activity", model="lstm:epochs=2") as server:
        for body_format in ("split", "csv"):
            predictions = assert_http_matches_pyfunc(server, table, body_format)
            assert len(predictions) == 1050
            assert "NA" in predictions["case:concept:name"].tolist()
