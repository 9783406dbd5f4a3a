"""NAdam, and the learning-rate schedule of the training loop."""

from dataclasses import replace

import pytest
import torch

from harness.logs.simulators.traces import build_trace_table
from tests.support import build_problem, build_training_data
from zoo.models.neural.optimizers import NAdam
from zoo.models.published.dalstm import DaLstm


@pytest.mark.parametrize("max_gradient", [None, 0.3])
def test_nadam_matches_pytorch(max_gradient):
    torch.manual_seed(0)
    actual, expected = (torch.ones(5, requires_grad=True) for _ in range(2))
    optimizer, reference = NAdam([actual], max_gradient), torch.optim.NAdam([expected], 0.1)
    for gradient in torch.randn(4, 5):
        actual.grad, expected.grad = gradient.clone(), gradient / 2
        if max_gradient:
            torch.nn.utils.clip_grad_value_([expected], max_gradient)
        reference.step()
        with torch.no_grad():
            optimizer.update_weights(0.1, 0.0, 2.0)
    torch.testing.assert_close(actual, expected)


def test_fit_halves_learning_rate_after_plateau_epochs():
    rates = []

    class RecordingOptimizer(NAdam):
        def update_weights(self, learning_rate, weight_decay, gradient_divisor):
            rates.append(learning_rate)

    class RecordingModel(DaLstm):
        def build_optimizer(self, weights):
            return RecordingOptimizer(weights)

    data = build_training_data(build_problem(build_trace_table(["AB"] * 20)))
    losses = iter([1.0, 1.0, 1.0, 0.5, 0.5, 0.5, 0.5])
    data = replace(data, labels=(replace(data.only, loss=lambda output: next(losses)),))
    RecordingModel({"width": 2, "epochs": 7, "plateau_epochs": 2, "learning_rate": 0.4}).fit(data)
    assert rates[:: len(rates) // 7] == [0.4, 0.4, 0.4, 0.2, 0.2, 0.2, 0.1]
