"""The backtest of batch completion dates, on simulated histories."""

from dataclasses import replace

import numpy as np
import pytest

from tests.zoo.inference.forecast.simulation import build_history, simulate_cases
from zoo.inference.deadlines.holiday_dates import Holidays
from zoo.inference.forecast.batch_calibration import BatchCalibration
from zoo.inference.forecast.history import NEVER, TimeGrid
from zoo.inference.forecast.life_table import LifeTable, RiskTable
from zoo.inference.forecast.seasonality import SeasonalCounts

DAY_COUNT = 420
STARTS, ENDS = simulate_cases(np.full(DAY_COUNT, 20))


def fit_life_table(ends):
    grid = TimeGrid(build_history(STARTS, ends, DAY_COUNT), 1)
    closings = SeasonalCounts(grid, grid.count_by_slot(grid.history.closing_times), Holidays())
    return LifeTable.fit(RiskTable.from_grid(grid), closings)


@pytest.fixture(scope="module")
def life_table():
    return fit_life_table(ENDS)


@pytest.mark.parametrize("level", [0.5, 0.85])
def test_measure_coverage_matches_level_for_stationary_process(life_table, level):
    coverage, origin_count = BatchCalibration.from_backtest(life_table, 10).measure_coverage(level)
    assert coverage == pytest.approx(level, abs=0.07)
    assert origin_count > 40


@pytest.mark.parametrize(("hazard_factor", "expected_sign"), [(0.6, 1), (1.5, -1)])
def test_calibrate_probabilities_corrects_biased_hazards(life_table, hazard_factor, expected_sign):
    biased_table = replace(life_table, hazards=hazard_factor * life_table.hazards)
    probabilities = np.linspace(0, 1, 21)
    calibrated = BatchCalibration.from_backtest(biased_table, 10).calibrate_probabilities(probabilities)
    assert expected_sign * (calibrated[10] - 0.5) > 0.15
    assert (calibrated[0], calibrated[-1]) == (0, 1)
    assert (np.diff(calibrated) >= 0).all()


def test_measure_coverage_counts_open_batches_as_uncovered(life_table):
    grid = fit_life_table(np.full(len(ENDS), NEVER)).grid
    coverage, _ = BatchCalibration.from_backtest(replace(life_table, grid=grid), 10).measure_coverage(0.85)
    assert coverage == 0


def test_calibrate_probabilities_is_identity_if_batch_exceeds_past_backlog(life_table):
    calibration, probabilities = BatchCalibration.from_backtest(life_table, 5000), np.linspace(0, 1, 21)
    np.testing.assert_allclose(calibration.calibrate_probabilities(probabilities), probabilities)
    assert calibration.measure_coverage(0.85)[1] == 0
