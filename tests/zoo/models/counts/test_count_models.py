"""The forecasts of the built-in count-level models."""

import sys

import numpy as np
import pytest

from zoo.models.counts.monte_carlo import ThroughputMonteCarlo
from zoo.models.counts.naive import Naive
from zoo.models.counts.statsforecast import INSTALL_COMMAND, AutoEts, AutoTheta

LEVELS = np.array([0.05, 0.25, 0.5, 0.75, 0.95])


def test_naive_point_is_recent_mean_and_last_backlog():
    history = np.array([np.arange(20.0), 2 * np.arange(20.0), 100 + np.arange(20.0)])
    assert Naive().forecast(history, 2, LEVELS).point.tolist() == [[15.5] * 2, [31] * 2, [119] * 2]


def test_naive_quantiles_add_past_errors_at_each_lead_time():
    history = np.tile(3.0 * np.arange(20), (3, 1))
    backlog_quantiles = Naive().forecast(history, 3, LEVELS).quantiles[2]
    assert backlog_quantiles.tolist() == [[60] * 5, [63] * 5, [66] * 5]


def test_monte_carlo_closes_only_open_cases():
    history = np.tile([[2.0], [5.0], [4.0]], 12)
    assert ThroughputMonteCarlo().forecast(history, 3, LEVELS).point.tolist() == [
        [2, 2, 2],
        [5, 3, 2],
        [1, 0, 0],
    ]


def test_monte_carlo_draws_only_recent_weeks():
    history = np.array([[100.0] * 20 + [3, 7] * 2, [0.0] * 24, [0.0] * 24])
    quantiles = ThroughputMonteCarlo({"weeks": 4}).forecast(history, 1, LEVELS).quantiles
    assert quantiles[0, 0, [0, -1]].tolist() == [3, 7]


@pytest.mark.parametrize("model_class", [AutoEts, AutoTheta])
def test_statsforecast_quantiles_match_white_noise_distribution(model_class):
    means = np.array([[100], [200], [300]])
    history = np.random.default_rng(0).normal(means, 10, (3, 300))
    quantiles = model_class().forecast(history, 1, LEVELS).quantiles[:, 0]
    assert quantiles == pytest.approx(means + 10 * np.array([-1.645, -0.674, 0, 0.674, 1.645]), abs=6)


def test_get_unavailable_reason_without_statsforecast_has_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "statsforecast", None)
    assert INSTALL_COMMAND in AutoEts().get_unavailable_reason()
