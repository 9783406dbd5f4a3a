"""Warnings about the columns and rows of a model's input."""

import numpy as np
import pandas as pd
import pytest

from harness import api
from harness.logs.simulators.traces import build_trace_table
from zoo.inference.responses import predict_request

# `team` is filled from the second step on. The open cases are all at the first step.
TRAINING_LOG = build_trace_table(["ABCDE"] * 60)
TRAINING_LOG["team"] = np.where(TRAINING_LOG["activity"] == "A", None, np.resize(list("xxxxxyyyyy"), 300))
FIRST_STEPS = TRAINING_LOG[TRAINING_LOG["activity"] == "A"]
THIRD_STEPS = TRAINING_LOG[TRAINING_LOG["activity"] <= "C"]


@pytest.fixture(scope="module")
def model():
    return api.fit(TRAINING_LOG, "next-activity", "lightgbm:rounds=5")


@pytest.mark.parametrize(("table", "expected"), [(FIRST_STEPS, False), (THIRD_STEPS, True)])
def test_predict_warns_of_blank_column_only_after_its_step(model, table, expected):
    assert ("'team' is blank" in str(model.predict(table.assign(team=None)).attrs["notes"])) == expected


@pytest.mark.parametrize(("table", "expected"), [(FIRST_STEPS, False), (THIRD_STEPS, True)])
def test_predict_request_warns_of_absent_column_only_after_its_step(model, table, expected):
    assert (
        "lacks 'team'" in predict_request(model._predictor, table.drop(columns="team"))["warning"][0]
    ) == expected


def test_predict_request_echoes_as_of_for_class_model(model):
    assert (
        predict_request(model._predictor, FIRST_STEPS, as_of="2030-01-02 03:04")["as_of"][0]
        == "2030-01-02T03:04:00"
    )


@pytest.fixture(scope="module")
def ticket_rows_model():
    """A model of a table with one row for each ticket."""
    created = pd.date_range("2025-01-01 09:00", periods=80, freq="13h")
    resolved = created + pd.to_timedelta(np.resize([30, 55, 90], 80), "h")
    table = pd.DataFrame({"ticket_id": np.arange(80), "created": created, "resolved": resolved})
    return api.fit(table, "remaining-time", "markov")


def test_predict_request_reads_new_due_date_column_of_converted_table(ticket_rows_model):
    table = pd.DataFrame(
        [{"ticket_id": 1, "created": "2025-03-01 09:00", "resolved": None, "due": "2025-03-05"}]
    )
    response = predict_request(ticket_rows_model._predictor, table, deadline="due", as_of="2025-03-02")
    assert response["deadline"].tolist() == ["2025-03-05T23:59:59"]


def test_predict_request_reports_conversion_warning(ticket_rows_model):
    table = pd.DataFrame([{"ticket_id": 1, "created": "2025-03-01 09:00", "resolved": "2025-02-01 09:00"}])
    (warning,) = predict_request(ticket_rows_model._predictor, table)["warning"]
    assert "In data row 1, a date precedes the creation" in warning
