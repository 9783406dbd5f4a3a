"""A champion's time predictions, compared with the true distribution and with the later events."""

import numpy as np
import pandas as pd
import pytest

from harness import api
from harness.logs.simulators.tickets import simulate_tickets
from harness.store.connection import Store
from tests.harness.api.open_cases.simulation import (
    DAY,
    EXPORT_TIME,
    FULL_LOG,
    OPEN_IDS,
    REMAINING_DAYS,
    TRUNCATED_LOG,
    compute_mae,
    compute_true_median,
)

BASELINE_URI = "models:/tickets-remaining-time@baseline"


@pytest.fixture(scope="module")
def summary(enter_new_store):
    with enter_new_store():
        TRUNCATED_LOG.to_csv("tickets.csv", index=False)
        yield api.benchmark("tickets.csv", task="remaining-time", model=["baseline", "lightgbm:rounds=80"])


@pytest.fixture(scope="module")
def model(summary):
    return api.load(summary.champion("remaining-time"))


@pytest.fixture(scope="module")
def horizon(summary):
    return summary.scores.query("metric == 'horizon_days'")["value"].max()


def test_benchmark_defaults_to_live_protocol_for_time_task(summary):
    assert set(summary.standings["protocol"]) == {"live"}


def test_predict_lists_exactly_the_open_cases(worklist):
    assert set(worklist.index) == OPEN_IDS


def test_predict_mae_is_below_kaplan_meier_baseline(worklist, horizon):
    baseline = api.fit(TRUNCATED_LOG, "remaining-time", "baseline").predict(TRUNCATED_LOG).set_index("case")
    baseline_mae = compute_mae(baseline["prediction"][worklist.index], horizon)
    assert compute_mae(worklist["prediction"], horizon) < 0.9 * baseline_mae


def test_predict_mae_is_near_mae_of_true_median(worklist, horizon):
    optimal_mae = compute_mae(compute_true_median(worklist), horizon)
    assert compute_mae(worklist["prediction"], horizon) < 1.07 * optimal_mae


def test_predict_mae_matches_backtest_score(summary, worklist, horizon):
    score = summary.standings.set_index("model").loc["lightgbm:rounds=80", "score"]
    assert score == pytest.approx(compute_mae(worklist["prediction"], horizon), rel=1 / 3)


def test_predict_interval_coverage_is_near_90_percent(worklist):
    is_covered = REMAINING_DAYS[worklist.index].between(worklist["lower"], worklist["upper"])
    assert is_covered.mean() == pytest.approx(0.9, abs=0.06)


def test_predict_earliest_end_is_not_before_export_time(worklist):
    assert (worklist["earliest_end"] >= EXPORT_TIME).all()


def test_predict_expected_end_is_export_time_plus_prediction(worklist):
    np.testing.assert_allclose(
        (worklist["expected_end"] - EXPORT_TIME) / DAY, worklist["prediction"], atol=1e-4
    )


@pytest.mark.parametrize("prefix_length", [1, 2])
def test_predict_is_near_true_median_at_zero_idle_time(model, prefix_length):
    events = simulate_tickets(200, seed=1).groupby("case").head(prefix_length)
    worklist = model.predict(events, as_of="latest", show="priority")
    assert (worklist["silence_days"] == 0).all()
    assert np.abs(worklist["prediction"] / compute_true_median(worklist) - 1).mean() < 0.1


def test_predict_ignores_events_after_as_of(model):
    pd.testing.assert_frame_equal(model.predict(FULL_LOG, as_of=EXPORT_TIME), model.predict(TRUNCATED_LOG))


def test_evaluate_mae_matches_worklist_mae(summary, worklist, horizon):
    assert horizon > 30
    result = api.evaluate(summary.champions[0], FULL_LOG[FULL_LOG["timestamp"] <= EXPORT_TIME + 30 * DAY])
    assert result["prefixes"] == len(OPEN_IDS)
    assert result["scores"]["mae_days"] == pytest.approx(compute_mae(worklist["prediction"], 30), rel=0.01)


@pytest.mark.parametrize("function", [api.predict, api.forecast])
def test_predict_and_forecast_report_model_quality_warning(summary, function, caplog):
    warning = function(BASELINE_URI, "tickets.csv").attrs["notes"][0]
    assert warning.startswith(f"{BASELINE_URI}: Do not rely on it. ")
    assert warning in caplog.messages


def test_predict_omits_quality_warning_without_version_tag(summary):
    client = Store.open().client
    version = client.get_model_version_by_alias("tickets-remaining-time", "baseline")
    client.delete_model_version_tag(version.name, version.version, "warning")
    try:
        assert BASELINE_URI not in str(api.predict(BASELINE_URI, "tickets.csv").attrs["notes"])
    finally:
        client.set_model_version_tag(version.name, version.version, "warning", version.tags["warning"])
