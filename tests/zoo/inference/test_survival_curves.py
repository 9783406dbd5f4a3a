import numpy as np
from hypothesis import given, strategies
from scipy import stats

from tests.support import build_events
from zoo.inference.heads.base import Prefixes
from zoo.inference.heads.duration import DurationHead
from zoo.model import Kind, Target
from zoo.stats.survival import KaplanMeier, SurvivalCurves


def build_interval(survival):
    head = DurationHead(target=Target("", Kind.TIME, unit="days", knots=(1.0, 5.0, 20.0)), horizon=5)
    columns = head.build_columns(Prefixes.from_last_rows(build_events(["AB"])), np.array([survival]))
    return columns["lower"][0], columns["upper"][0]


def test_build_columns_returns_widest_interval_for_flat_curve():
    assert build_interval([1.0, 1.0, 1.0]) == (0, 20)


def test_build_columns_interval_contains_median_of_decreasing_curve():
    lower, upper = build_interval([1.0, 0.5, 0.0])
    assert 1 < lower < 5 < upper


@given(strategies.integers(0, 1000))
def test_kaplan_meier_matches_scipy(seed):
    rng, times = np.random.default_rng(seed), np.arange(20)
    durations, event_observed = rng.integers(1, 15, 40).astype(float), rng.random(40) < 0.7
    expected = stats.ecdf(stats.CensoredData.right_censored(durations, ~event_observed)).sf.evaluate(times)
    actual = KaplanMeier.fit(durations, event_observed).evaluate_survival(times)
    np.testing.assert_allclose(actual, expected, atol=1e-12)


@given(strategies.integers(0, 1000))
def test_compute_quantile_inverts_evaluate_survival(seed):
    rng = np.random.default_rng(seed)
    time_grid = np.cumsum(rng.uniform(0.1, 3, 12))
    curves = SurvivalCurves(time_grid, np.cumprod(rng.uniform(0.3, 0.8, (5, 12)), axis=1))
    np.testing.assert_allclose(curves.evaluate_survival(curves.compute_quantile(0.4)[:, np.newaxis]), 0.6)
