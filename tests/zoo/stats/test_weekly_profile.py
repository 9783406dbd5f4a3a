import numpy as np
import pandas as pd
import pytest

from zoo.data.events import DAY
from zoo.stats.survival import WeeklyCurves
from zoo.stats.weekly_profile import WeeklyProfile

OFFICE_HOURS = pd.date_range("2025-01-06", periods=2000, freq="bh", unit="us").asi8


def test_fit_is_uniform_for_short_period():
    assert (WeeklyProfile.fit(OFFICE_HOURS[:40]).rates == 1).all()


def test_fit_ignores_size_of_bulk_operation():
    sunday = np.full(5000, OFFICE_HOURS[0] - DAY)
    rates = WeeklyProfile.fit(np.append(OFFICE_HOURS, sunday)).rates
    np.testing.assert_allclose(rates, WeeklyProfile.fit(OFFICE_HOURS).rates, atol=0.1)


@pytest.mark.parametrize("level", [0.05, 0.5, 0.9])
def test_compute_quantile_inverts_evaluate_survival(level):
    rng = np.random.default_rng(0)
    survival = np.sort(rng.random((200, 4)))[:, ::-1] * [1, 1, 1, 0]
    origins = OFFICE_HOURS[0] + rng.integers(30 * DAY, size=200)
    curves = WeeklyCurves(np.array([0.1, 1, 4, 30]), survival, WeeklyProfile.fit(OFFICE_HOURS), origins, DAY)
    quantiles = curves.compute_quantile(level)[:, np.newaxis]
    np.testing.assert_allclose(curves.evaluate_survival(quantiles), 1 - level, atol=1e-6)
