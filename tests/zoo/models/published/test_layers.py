"""The layers of the published LSTMs."""

import copy

import torch

from zoo.models.published.layers import CausalBatchNorm, LstmLayer


def test_lstm_layer_in_training_ignores_later_events_and_other_sequences():
    torch.manual_seed(0)
    layer, inputs, mask = LstmLayer(3, 4), torch.randn(5, 6, 3), torch.ones(5, 6, dtype=torch.bool)
    layer(inputs, mask)
    changed_inputs = 10 * torch.randn(5, 6, 3)
    changed_inputs[0, :2] = inputs[0, :2]
    expected, actual = (copy.deepcopy(layer)(batch, mask)[0, :2] for batch in (inputs, changed_inputs))
    torch.testing.assert_close(actual, expected)


def test_causal_batch_norm_converges_to_statistics_without_padding():
    torch.manual_seed(0)
    norm, mask = CausalBatchNorm(2), torch.tensor([[True, True, False]] * 20)
    hidden = torch.where(mask[..., None], 3 + 2 * torch.randn(20, 3, 2), 100)
    for _ in range(1000):
        output = norm(hidden, mask)
    variance, mean = torch.var_mean(output[mask], dim=0, correction=0)
    torch.testing.assert_close(torch.stack([mean, variance - 1]), torch.zeros(2, 2), atol=0.01, rtol=0)
