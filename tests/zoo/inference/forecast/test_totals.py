"""The forecast for the whole process, on simulated histories whose true rates are known."""

from dataclasses import replace

import numpy as np
import pytest

from tests.zoo.inference.forecast.simulation import build_history, forecast_history, simulate_cases
from zoo.data.events import DAY
from zoo.inference.forecast.combination import NAIVE, combine_forecasts
from zoo.inference.forecast.history import NEVER, TimeGrid
from zoo.inference.forecast.intervals import compute_errors, compute_quantiles

LEAD_WEEKS = np.arange(1, 9)


def simulate_history(daily_rates, **options):
    return build_history(*simulate_cases(daily_rates, **options), len(daily_rates))


def test_forecast_totals_follows_damped_trend():
    arrivals = forecast_history(simulate_history(20 + 0.3 * np.arange(280))).flows.arriving
    current_rate, final_rate = 7 * (20 + 0.3 * 280), 7 * (20 + 0.3 * 332)
    assert 0.25 < (arrivals[0, 0, -1] - current_rate) / (final_rate - current_rate) < 1


def test_forecast_totals_follows_weekdays():
    rates = np.tile([60, 30, 30, 30, 15, 0, 0], 20)
    arrivals = forecast_history(simulate_history(rates), DAY, 7).flows.arriving
    np.testing.assert_allclose(arrivals[0, 0], rates[:7], rtol=0.2)


def test_forecast_totals_repeats_yearly_dip():
    is_dip = np.arange(7 * 154) // 7 % 52 == 1
    arrivals = forecast_history(simulate_history(np.where(is_dip, 2, 20))).flows.arriving[0, 0]
    assert (arrivals.argmin(), arrivals.min() < 0.85 * arrivals[0]) == (3, True)


def test_forecast_totals_learns_holiday_effect():
    history = simulate_history(np.where(np.isin(np.arange(140), [60, 100]), 3, 30))
    flows = forecast_history(history, DAY, 3, ["2021-03-05", "2021-04-14", "2021-05-25"]).flows
    np.testing.assert_allclose(flows.arriving[0, 0], [30, 3, 30], atol=4)


def test_forecast_totals_scales_partial_period():
    history = build_history(*simulate_cases(np.full(140, 200)), 140 - 1 / 16)
    flows = forecast_history(history).flows
    np.testing.assert_allclose([flows.arriving[0, 0, 0], flows.closing[0, 0, 0]], 200 / 16, rtol=0.25)


def test_forecast_totals_extrapolates_cases_that_never_close():
    starts, ends = simulate_cases(np.full(350, 20))
    flows = forecast_history(build_history(starts, np.where(starts % 4, ends, NEVER), 350)).flows
    assert flows.backlog[0, 0, -1] - flows.initial_backlog.item() == pytest.approx(56 * 5, rel=0.2)


def test_forecast_totals_ignores_bulk_closing():
    starts, ends = simulate_cases(np.full(210, 20))
    history = build_history(starts, np.where(starts % 4, ends, NEVER), 210)
    is_censored = history.is_open & (history.starts < history.origin - 30 * DAY)
    cleaned_history = replace(
        history, ends=np.where(is_censored, history.origin - DAY, history.ends), is_censored=is_censored
    )
    np.testing.assert_allclose(forecast_history(cleaned_history).flows.closing, 7 * 15, rtol=0.15)


def test_forecast_totals_backtest_equals_forecast_from_earlier_origin():
    cases = simulate_cases(20 + 10 * np.sin(np.arange(490) / 30), mean_days=10)
    backtest, earlier = (
        forecast_history(build_history(*cases, 490)).backtest,
        forecast_history(build_history(*cases, 420)),
    )
    for name in ("arriving", "closing", "backlog"):
        np.testing.assert_allclose(
            getattr(backtest.flows, name)[-10], getattr(earlier.flows, name)[0], rtol=1e-6
        )


def test_forecast_totals_days_sum_to_weeks():
    history = build_history(*simulate_cases(np.full(100, 20)), 98)
    days, weeks = forecast_history(history, DAY, 14).flows, forecast_history(history, count=2).flows
    np.testing.assert_allclose(days.closing.reshape(2, 7).sum(axis=1), weeks.closing[0, 0])


def test_compute_quantiles_covers_90_percent_of_overdispersed_counts():
    is_covered = []
    for seed in range(12):
        weekly_factors = np.random.default_rng(seed).gamma(10, 0.1, 38)
        starts, ends = simulate_cases(20 * weekly_factors.repeat(7), seed=seed)
        history = build_history(starts, ends, 210)
        lower, upper = compute_quantiles(forecast_history(history), "arriving", LEAD_WEEKS, [0.05, 0.95])[
            :, 0
        ]
        actual = np.bincount((starts[starts >= history.origin] - history.origin) // (7 * DAY))
        is_covered += [(lower <= actual) & (actual <= upper)]
    assert 0.83 < np.mean(is_covered) < 0.97


def test_compute_errors_is_nan_beyond_scored_lead_times():
    errors, _ = compute_errors(forecast_history(simulate_history(np.full(42, 20))).backtest, "closing", 8)
    assert np.isnan(errors[0]).tolist() == [False] * 3 + [True] * 5


@pytest.mark.parametrize(("model_errors", "is_naive"), [((2, 3), True), ((0.5, 3), False), ((2, -2), False)])
def test_combine_forecasts_selects_naive_rule_only_if_unbeaten(model_errors, is_naive):
    grid = TimeGrid(simulate_history(np.full(210, 1)), 8)
    actuals = np.zeros((len(grid.origins), 8))
    errors = dict(zip((NAIVE, "first", "second"), (1, *model_errors), strict=True))
    forecasts = {name: actuals[..., np.newaxis] + error for name, error in errors.items()}
    assert (combine_forecasts(forecasts, actuals, grid).forecast[-1] == 1).all() == is_naive
