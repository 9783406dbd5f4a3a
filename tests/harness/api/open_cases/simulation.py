"""The simulated tickets that these tests predict for, and their true remaining times."""

import numpy as np
import pandas as pd

from harness.logs.simulators.tickets import compute_true_survival, simulate_tickets
from tests.support import truncate_log

DAY = pd.Timedelta(days=1)
FULL_LOG = simulate_tickets(12_000)
TRUNCATED_LOG, OPEN_IDS = truncate_log(FULL_LOG, 0.6)
EXPORT_TIME = TRUNCATED_LOG["timestamp"].max()
START_TIMES, END_TIMES = (FULL_LOG.groupby("case")["timestamp"].agg(name) for name in ("min", "max"))
REMAINING_DAYS = (END_TIMES - EXPORT_TIME) / DAY
TIME_GRID = np.arange(0, 200, 0.05)


def compute_true_curves(worklist, times=TIME_GRID):
    columns = (worklist[name].to_numpy() for name in ("state", "priority", "silence_days"))
    return compute_true_survival(*columns, times)


def compute_true_median(worklist):
    medians = TIME_GRID[(compute_true_curves(worklist) <= 0.5).argmax(axis=1)]
    return pd.Series(medians, worklist.index)


def compute_mae(predicted_days, horizon):
    """Compute the MAE of a Series indexed by case id, with predictions and labels truncated at `horizon`."""
    true_days = REMAINING_DAYS[predicted_days.index]
    return (predicted_days.clip(upper=horizon) - true_days.clip(upper=horizon)).abs().mean()
