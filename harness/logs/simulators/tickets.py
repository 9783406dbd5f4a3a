"""Simulates tickets whose true remaining-time distribution is known.

The resolution time is a mixture of a fast and a slow exponential, and a ticket closes five days later. The
mixture component is latent, so a long idle time is evidence of the slow one.
"""

import numpy as np
import pandas as pd

from zoo.data.events import Array

#: By priority: the mean resolution time of a fast ticket in days, and the probability of a slow one.
PRIORITIES = {"High": (1.0, 0.1), "Low": (4.0, 0.3)}
MEAN_SLOW_DAYS, AUTO_CLOSE_DAYS = 20.0, 5.0
_START_TIME = pd.Timestamp("2024-01-01")


def simulate_tickets(cases: int, seed: int = 0, days: float = 365.0) -> pd.DataFrame:
    """Simulate `cases` tickets (Opened, Resolved, Closed) whose arrivals are uniform over `days` days."""
    rng = np.random.default_rng(seed)
    priority = rng.integers(len(PRIORITIES), size=cases)
    fast_days, p_slow = np.array(list(PRIORITIES.values()))[priority].T
    open_days = np.sort(rng.uniform(0, days, cases))
    mean_days = np.where(rng.random(cases) < p_slow, MEAN_SLOW_DAYS, fast_days)
    resolve_days = open_days + rng.exponential(mean_days)
    times = np.column_stack([open_days, resolve_days, resolve_days + AUTO_CLOSE_DAYS]).ravel()
    columns = {
        "case": np.repeat([f"T{index + 1}" for index in range(cases)], 3),
        "activity": np.tile(["Opened", "Resolved", "Closed"], cases),
        "timestamp": _START_TIME + pd.to_timedelta(np.round(times * 86_400), unit="s"),
        "priority": np.array(list(PRIORITIES))[priority].repeat(3),
    }
    return pd.DataFrame(columns)


def compute_true_survival(state: Array, priority: Array, idle_days: Array, time_grid: Array) -> Array:
    """Compute the survival function of open tickets at `time_grid` days, shape (n_tickets, n_times).

    `state` is each ticket's latest activity, and `idle_days` the time since that event.
    """
    fast_days, p_slow = np.array([PRIORITIES[name] for name in priority]).T[:, :, np.newaxis]

    def compute_survival(days: Array) -> Array:
        return p_slow * np.exp(-days / MEAN_SLOW_DAYS) + (1 - p_slow) * np.exp(-days / fast_days)

    elapsed = idle_days[:, np.newaxis]
    survival = compute_survival(elapsed + (time_grid - AUTO_CLOSE_DAYS).clip(0)) / compute_survival(elapsed)
    return np.where((state == "Resolved")[:, np.newaxis], elapsed + time_grid < AUTO_CLOSE_DAYS, survival)
