"""Simulated case histories, built without reading a log or fitting a model."""

import numpy as np
import pandas as pd

from zoo.data.events import DAY, WEEK
from zoo.inference.deadlines.holiday_dates import Holidays
from zoo.inference.forecast.history import NEVER, CaseHistory, TimeGrid
from zoo.inference.forecast.totals import forecast_totals

#: A Monday, in microseconds.
START_TIME = pd.Timestamp("2021-01-04").value // 1000


def simulate_cases(daily_rates, mean_days=5.0, seed=0):
    """Return the starts and ends of Poisson arrivals with exponential durations."""
    rng = np.random.default_rng(seed)
    days = np.arange(len(daily_rates)).repeat(rng.poisson(daily_rates))
    starts = START_TIME + ((days + rng.random(len(days))) * DAY).astype(np.int64)
    return starts, starts + (rng.exponential(mean_days, len(days)) * DAY).astype(np.int64)


def build_history(starts, ends, origin_day):
    """Return what is known of the cases `origin_day` days after `START_TIME`."""
    origin = START_TIME + int(origin_day * DAY)
    starts, ends = starts[starts < origin], np.where(ends < origin, ends, NEVER)[starts < origin]
    is_bulk = np.zeros(len(starts), dtype=bool)
    return CaseHistory(starts, ends, is_bulk, is_bulk, START_TIME, origin, origin)


def build_edges(history, step=WEEK, count=8):
    """Return the origin, and the next `count` multiples of `step` from `START_TIME`."""
    period_start = history.origin - (history.origin - START_TIME) % step
    return np.append(history.origin, period_start + step * np.arange(1, count + 1))


def forecast_history(history, step=WEEK, count=8, holidays=()):
    """Forecast `history` without a fitted model."""
    grid = TimeGrid(history, max(8, count * step // WEEK))
    return forecast_totals(grid, build_edges(history, step, count), Holidays.from_items(holidays), None)
