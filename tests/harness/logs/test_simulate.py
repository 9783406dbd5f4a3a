import numpy as np
import pytest

from harness.logs.simulators.orders import simulate_orders
from tests.support import build_problem, build_training_data
from zoo.models.trees.lightgbm import LightGBM


def test_simulate_orders_is_determined_by_seed():
    assert simulate_orders(50, 1).table.equals(simulate_orders(50, 1).table)
    assert not simulate_orders(50, 1).table.equals(simulate_orders(50, 2).table)


def test_best_accuracy_matches_lightgbm_accuracy():
    test_log = simulate_orders(8000, seed=1)
    train_problem = build_problem(simulate_orders(3000).table)
    data, model = build_training_data(train_problem), LightGBM()
    model.fit(data)
    test_problem = build_problem(test_log.table)
    output = model.predict(test_problem.events, np.arange(len(test_problem.events)), data.only.target)
    accuracy = (
        np.array(data.only.target.classes)[output.argmax(axis=1)] == test_problem.y_true.text()
    ).mean()
    assert accuracy == pytest.approx(test_log.best_accuracy - 0.002, abs=0.005)
