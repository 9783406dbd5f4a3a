import numpy as np
import pytest

from zoo.stats.life_table import LifeTable, RiskIntervals

HISTORY_DAYS = 1000


def fit_table(start_times, durations, half_life=50):
    ages = np.minimum(durations, HISTORY_DAYS - start_times)
    intervals = RiskIntervals(np.zeros(len(ages)), ages, ages == durations, HISTORY_DAYS - start_times - ages)
    return LifeTable.fit(intervals, half_life)


def compute_survival(table, age, offset):
    return np.exp(-np.diff(table.compute_cumulative_hazard(np.array([age, age + offset])))[0])


@pytest.fixture
def start_times():
    return np.linspace(0, HISTORY_DAYS - 1, 20_000)


@pytest.fixture
def unit_durations():
    return np.random.default_rng(0).exponential(size=20_000)


def test_fit_recovers_constant_hazard(start_times, unit_durations):
    table = fit_table(start_times, 10 * unit_durations)
    assert compute_survival(table, 5, 10) == pytest.approx(np.exp(-1), abs=0.03)


def test_fit_follows_recent_closing_rate(start_times, unit_durations):
    table = fit_table(start_times, np.where(start_times < 700, 2, 10) * unit_durations)
    assert compute_survival(table, 0, 10) == pytest.approx(np.exp(-1), abs=0.04)


def test_fit_keeps_cases_open_that_never_close(start_times, unit_durations):
    table = fit_table(start_times, np.where(np.arange(20_000) % 3, 10 * unit_durations, np.inf))
    assert compute_survival(table, 200, 365) > 0.95


def test_compute_cumulative_hazard_gives_median_of_age_beyond_table(start_times, unit_durations):
    assert compute_survival(fit_table(start_times, unit_durations), 100, 100) >= 0.499


def test_fit_is_invariant_to_splitting_intervals(start_times, unit_durations):
    ages, lags, observed = 10 * unit_durations, start_times, unit_durations < 2
    whole = RiskIntervals(0 * ages, ages, observed, lags)
    first_halves = RiskIntervals(0 * ages, ages / 2, observed & False, lags + ages / 2)
    halves = RiskIntervals(*map(np.append, first_halves, whole._replace(entry_ages=ages / 2), strict=True))
    np.testing.assert_allclose(LifeTable.fit(halves, 50).hazards, LifeTable.fit(whole, 50).hazards)
