"""Worklists for simulated tickets that wait for the customer."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from harness import api
from harness.mlproject import build_argv
from zoo.errors import UserError
from zoo.inference.responses import predict_request

CASE_COUNT, LIMIT_DAYS = 2_000, 6
STATUSES, MEAN_DAYS = ["New", "Waiting", "Active", "Done"], [3, 10, 3]
RNG = np.random.default_rng(0)
STAYS = RNG.exponential(MEAN_DAYS, (CASE_COUNT, 3))
DAYS = np.column_stack([RNG.uniform(0, 120, CASE_COUNT), STAYS]).cumsum(axis=1)
FULL_LOG = pd.DataFrame(
    {
        "case": np.arange(CASE_COUNT).repeat(4).astype(str),
        "activity": STATUSES * CASE_COUNT,
        "timestamp": pd.Timestamp("2025-01-01") + pd.to_timedelta(DAYS.ravel(), "D").round("s"),
    }
)
AS_OF = pd.Timestamp("2025-04-25")
EXPORT = FULL_LOG[FULL_LOG["timestamp"] <= AS_OF]
OPTIONS = {"as_of": str(AS_OF), "deadline": f"{LIMIT_DAYS} days", "pause_status": "Waiting"}


@pytest.fixture(scope="module")
def model():
    return api.fit(EXPORT, "remaining-time", "markov")


@pytest.fixture(scope="module")
def worklist(model):
    return model.predict(EXPORT, **OPTIONS).set_index("case")


@pytest.mark.parametrize("status", STATUSES[:3])
def test_predict_risk_with_pauses_is_near_true_probability(worklist, status):
    rows = worklist[(worklist["state"] == status) & (worklist["deadline"] > AS_OF)]
    days_left = (rows["deadline"] - AS_OF) / pd.Timedelta(days=1)
    # The clock has one exponential stay ahead or, for a new ticket, two.
    expected = np.exp(-days_left / 3) * (1 + days_left / 3 * (status == "New"))
    assert len(rows) > 20
    assert (rows["risk"] - expected).abs().mean() < 0.07


def test_predict_risk_is_one_once_sla_time_is_used_up(worklist):
    assert set(worklist.loc[worklist["deadline"] < AS_OF, "risk"]) == {1}


def test_predict_notes_paused_clock(worklist):
    expected = (worklist["state"] == "Waiting") & (worklist["deadline"] > AS_OF)
    assert worklist["note"].str.startswith("clock paused").equals(expected)


def test_predict_request_for_one_case_matches_worklist(model, worklist):
    for case, row in worklist.groupby("state").tail(1).iterrows():
        response = predict_request(model._predictor, EXPORT[EXPORT["case"] == case], **OPTIONS).iloc[0]
        assert (pd.Timestamp(response["deadline"]), response["risk"]) == (
            row["deadline"],
            pytest.approx(row["risk"]),
        )


def test_predict_notes_pause_status_that_training_lacked(model):
    table = model.predict(EXPORT.replace("Waiting", "Hold"), **OPTIONS | {"pause_status": "Hold"})
    assert "lacks the status 'Hold'" in str(table.attrs["notes"])


def test_predict_rejects_pause_status_without_status_history(model):
    predictor = replace(model._predictor, metadata=replace(model._predictor.metadata, status_history=None))
    with pytest.raises(UserError, match="Fit the model again"):
        api.predict(predictor, EXPORT, **OPTIONS)


def test_build_argv_repeats_pause_status():
    arguments = build_argv("predict", ["--model-uri", "m", "--log", "l", "--pause_status", "Waiting,On hold"])
    assert arguments == ["predict", "m", "l", "--pause-status=Waiting", "--pause-status=On hold"]
