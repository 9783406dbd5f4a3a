"""Predictions and reasons on simulated tickets with known effects, of which a fifth never close."""

import numpy as np
import pandas as pd
import pytest

from harness import api
from harness.fitting.training_data import build_first_fold_data
from harness.logs.log import open_log
from harness.problems.problem import Problem
from harness.problems.protocols.final import OpenCaseFinalFit
from harness.problems.resolution import find_task
from zoo.features.landmarks import sample_landmarks

READING = api.Reading(end_activity="Done")
START, AS_OF = pd.Timestamp("2024-01-01"), pd.Timestamp("2024-10-07 06:00")
OFFICE_HOURS = pd.date_range(START, periods=9000, freq="bh")
# The mean duration by team, in office hours. The priority has no effect.
MEAN_HOURS = {"fast": 15, "medium": 60, "slow": 240}


def simulate_tickets(count=4000):
    rng = np.random.default_rng(0)
    teams = rng.choice(list(MEAN_HOURS), count)
    start_hours = rng.integers(OFFICE_HOURS.searchsorted(AS_OF), size=count)
    end_hours = start_hours + 1 + rng.exponential(pd.Series(teams).map(MEAN_HOURS)).astype(int)
    end_times = (OFFICE_HOURS[end_hours] + pd.to_timedelta(rng.integers(3600, size=count), "s")).to_series()
    columns = {"team": teams, "priority": rng.choice(["high", "normal", "low"], count)}
    columns |= {"Open": OFFICE_HOURS[start_hours], "Done": end_times.mask(rng.random(count) < 0.2).array}
    return pd.DataFrame(columns, pd.Index([f"T{index}" for index in range(count)], name="case"))


TICKETS = simulate_tickets()
EXPORT = TICKETS.reset_index().melt(["case", "team", "priority"], None, "activity", "timestamp")
EXPORT = EXPORT[EXPORT["timestamp"] < AS_OF]


@pytest.fixture(scope="module")
def worklist():
    model = api.fit(EXPORT, "remaining-time", "auto", reading=READING)
    table = model.predict(EXPORT, as_of=AS_OF, deadline="30 days", explain=True)
    return table.join(TICKETS, on="case")


def test_sample_landmarks_does_not_favor_cases_about_to_end():
    """Exponential durations have no memory, so the time left at a landmark has the mean of a duration."""
    start_times = START + pd.to_timedelta(np.arange(3000), "h")
    end_times = start_times + pd.to_timedelta(np.random.default_rng(0).exponential(size=3000), "D")
    table = pd.DataFrame({"case": np.arange(3000), "Open": start_times, "Done": end_times})
    log = open_log(table.melt("case", None, "activity", "timestamp"), READING)
    data, _ = build_first_fold_data(Problem.from_task(log, find_task("remaining-time"), OpenCaseFinalFit()))
    landmarks = sample_landmarks(data.events, data.only.train, 20_000, np.random.default_rng(0))
    days_per_unit = pd.Timedelta(1, data.only.target.unit) / pd.Timedelta(days=1)
    assert landmarks.values.mean() * days_per_unit == pytest.approx(1, abs=0.07)


def test_predict_risk_is_unbiased(worklist):
    pending = worklist[worklist["deadline"] > AS_OF]
    is_late = ~(pending["Done"] <= pending["deadline"])
    assert pending["risk"].mean() == pytest.approx(is_late.mean(), abs=0.07)


def test_predict_sets_exceeds_horizon_for_abandoned_cases(worklist):
    assert worklist.query("team == 'fast' and age_days > 60")["exceeds_horizon"].mean() > 0.95
    assert not worklist.query("team == 'fast' and age_days < 4")["exceeds_horizon"].any()


def test_predict_caps_date_at_longest_observed_duration(worklist):
    assert worklist["expected_end"].max() <= AS_OF + (AS_OF - START)


def test_predict_expects_ends_in_office_hours(worklist):
    ends = worklist.query("not exceeds_horizon")["expected_end"].dt
    assert (ends.hour.between(9, 16) & (ends.weekday < 5)).mean() > 0.9


def test_predict_reasons_name_slow_team_for_new_cases(worklist):
    reasons = worklist.query("team == 'slow' and age_days < 4")["reasons"]
    assert reasons.str.contains("team: slow (later)", regex=False).mean() > 0.8


def test_predict_reasons_omit_column_without_effect(worklist):
    assert worklist["reasons"].str.contains("priority").mean() < 0.05


def test_predict_reasons_of_late_cases_are_delays(worklist):
    reasons = worklist.query("risk >= 0.5")["reasons"]
    assert reasons.str.contains("later").any()
    assert not reasons.str.contains("sooner").any()
