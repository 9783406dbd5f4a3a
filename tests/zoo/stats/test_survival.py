"""The Kaplan-Meier estimator with delayed entry."""

import numpy as np
import pytest

from zoo.stats.survival import KaplanMeier


@pytest.mark.parametrize("seed", range(5))
def test_kaplan_meier_fit_left_truncated_recovers_distribution(seed):
    durations, entry_times = np.random.default_rng(seed).exponential(10, (2, 20_000))
    entry_times[:2000] = 0
    is_sampled, times = durations >= entry_times, np.array([2, 5, 10, 20])
    durations, entry_times = durations[is_sampled], entry_times[is_sampled]
    curve = KaplanMeier.fit(np.minimum(durations, 200), durations < 200, entry_times=entry_times)
    assert curve.evaluate_survival(times) == pytest.approx(np.exp(-times / 10), abs=0.02)


def test_kaplan_meier_fit_empty_risk_set_keeps_later_entries():
    curve = KaplanMeier.fit(np.array([1.0, 8, 9]), np.ones(3, dtype=bool), entry_times=np.array([0.0, 5, 5]))
    survival = curve.evaluate_conditional_survival(np.array([6.0]), np.array([1, 2.5, 4]))
    assert survival[0] == pytest.approx([1, 0.5, 0])
