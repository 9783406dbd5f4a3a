"""Worklists for milestones, next events, thresholds, logs of dates and regression models."""

from types import SimpleNamespace

import mlflow
import numpy as np
import pytest

from harness import api
from tests.harness.api.open_cases.simulation import (
    DAY,
    END_TIMES,
    EXPORT_TIME,
    FULL_LOG,
    OPEN_IDS,
    START_TIMES,
    TRUNCATED_LOG,
    compute_true_median,
)
from zoo.errors import UserError


@pytest.fixture(scope="module")
def milestone_worklist():
    return api.fit(TRUNCATED_LOG, "remaining-time:until=Resolved", "markov").predict(
        TRUNCATED_LOG, show="priority"
    )


def test_predict_omits_cases_past_milestone(milestone_worklist):
    assert set(milestone_worklist["state"]) == {"Opened"}


def test_predict_time_to_milestone_is_near_true_median(milestone_worklist):
    # A ticket closes exactly 5 days after it is resolved.
    expected = compute_true_median(milestone_worklist) - 5
    assert np.median(milestone_worklist["prediction"] / expected) == pytest.approx(1, abs=0.25)


def test_fit_rejects_unknown_milestone():
    with pytest.raises(UserError, match="Did you mean 'Resolved'"):
        api.fit(TRUNCATED_LOG, "remaining-time:until=Resolvd")


def test_predict_next_time_accounts_for_idle_time_of_fixed_delay():
    worklist = (
        api.fit(TRUNCATED_LOG, "next-time", "markov").predict(TRUNCATED_LOG).query("state == 'Resolved'")
    )
    np.testing.assert_allclose(worklist["prediction"] + worklist["silence_days"], 5, atol=0.4)


@pytest.fixture(scope="module")
def outlasts_run(enter_new_store):
    """The leaderboard, worklist and pyfunc model of `outcome:outlasts=10` under the default protocol."""
    with enter_new_store():
        summary = api.benchmark(TRUNCATED_LOG, task="outcome:outlasts=10", model=["baseline", "markov"])
        return SimpleNamespace(
            leaderboard=summary.standings,
            worklist=api.predict(summary.champions, TRUNCATED_LOG),
            pyfunc_model=mlflow.pyfunc.load_model(summary.champions[0]),
        )


def test_benchmark_ranks_outlasts_by_brier_score_under_live(outlasts_run):
    top_row = outlasts_run.leaderboard[["model", "protocol", "metric"]].iloc[0]
    assert top_row.tolist() == ["markov", "live", "brier"]


def test_predict_outlasts_risk_is_one_past_threshold(outlasts_run):
    assert (outlasts_run.worklist.query("age_days > 10")["risk"] == 1).all()


def test_predict_outlasts_risk_is_high_for_old_unresolved_cases(outlasts_run):
    assert outlasts_run.worklist.query("6 < age_days < 10 and state == 'Opened'")["risk"].min() > 0.9


def test_pyfunc_outlasts_risk_equals_outcome_for_completed_cases(outlasts_run):
    events = TRUNCATED_LOG[~TRUNCATED_LOG["case"].isin(OPEN_IDS)].head(300)
    response = outlasts_run.pyfunc_model.predict(events, {"as_of": str(EXPORT_TIME)}).set_index("case")
    assert (response["risk"] == ((END_TIMES - START_TIMES)[response.index] > 10 * DAY)).all()


@pytest.fixture(scope="module")
def date_only_run():
    """A log with dates only and no weekend arrivals, a cutoff date, and a model fitted up to that date."""
    table = FULL_LOG.assign(timestamp=FULL_LOG["timestamp"].dt.normalize())
    table, cutoff = table[table["case"].map(START_TIMES).dt.day_of_week < 5], EXPORT_TIME.normalize()
    return table, cutoff, api.fit(table[table["timestamp"] <= cutoff], "remaining-time", "markov")


def test_predict_as_of_is_end_of_day_for_date_only_log(date_only_run):
    table, cutoff, model = date_only_run
    worklist = model.predict(table, as_of=cutoff, deadline=str(cutoff.date()))
    assert (set(worklist["as_of"]), set(worklist["risk"])) == ({cutoff + DAY}, {1})


@pytest.fixture(scope="module")
def temporal_models(enter_new_store):
    """The champions of the protocol `temporal`, by task. They are not conditioned on the idle time."""
    tasks = ["remaining-time", "outcome:outlasts=10"]
    with enter_new_store():
        summary = api.benchmark(TRUNCATED_LOG, task=tasks, model="markov", protocol="temporal")
        return {task: api.load(summary.champion(task)) for task in tasks}


def test_predict_regression_subtracts_idle_time_and_clips_at_zero(temporal_models):
    worklist = temporal_models["remaining-time"].predict(TRUNCATED_LOG)
    assert (worklist["earliest_end"] >= EXPORT_TIME).all()
    assert (worklist["prediction"] == 0).any()


def test_predict_outlasts_classifier_risk_is_one_past_threshold(temporal_models):
    worklist = temporal_models["outcome:outlasts=10"].predict(TRUNCATED_LOG)
    assert (worklist.query("age_days > 10")["risk"] == 1).all()


def test_forecast_rejects_regression_model(temporal_models):
    with pytest.raises(UserError, match="predicts no distribution"):
        temporal_models["remaining-time"].forecast(TRUNCATED_LOG)
