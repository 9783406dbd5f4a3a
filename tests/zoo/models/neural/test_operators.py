"""The CPU operators and the optimizers agree with PyTorch's."""

import pytest
import torch

from zoo.models.neural.operators import sample_dropout_mask, sum_embeddings
from zoo.models.neural.optimizers import AdamW, Muon, compute_inverse_square_roots


@pytest.fixture(autouse=True)
def seed_generator():
    torch.manual_seed(0)


@pytest.mark.parametrize("rate", [0.0, 0.05, 0.5, 0.9])
def test_sample_dropout_mask_has_rate_and_unit_mean(rate):
    mask = sample_dropout_mask(torch.ones(1), torch.Size([100_001, 3]), rate)
    assert (mask == 0).float().mean(dim=0).tolist() == pytest.approx([rate] * 3, abs=0.005)
    assert mask.mean().item() == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("table_size", [1, 256, 70_000])
def test_sum_embeddings_matches_gradient_of_indexing(table_size):
    table = torch.randn(table_size, 4, requires_grad=True)
    codes, weights = torch.randint(table_size, (50, 3), dtype=torch.int32), torch.rand(50, 3)
    outputs = sum_embeddings(table, codes, weights), (table[codes] * weights[..., None]).sum(dim=1)
    actual, expected = (torch.autograd.grad(output.square().sum(), table) for output in outputs)
    torch.testing.assert_close(actual, expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("gradient_divisor", [0.1, 100.0], ids=["clipped", "unclipped"])
def test_adamw_matches_pytorch_with_clipping(gradient_divisor):
    actual, expected = (torch.ones(5, requires_grad=True) for _ in range(2))
    optimizer, reference = AdamW([actual], 1.0), torch.optim.AdamW([expected], 0.1, weight_decay=0.2)
    for gradient in torch.randn(4, 5) * torch.arange(1, 5)[:, None]:
        actual.grad, expected.grad = gradient.clone(), gradient / gradient_divisor
        torch.nn.utils.clip_grad_norm_([expected], 1.0)
        reference.step()
        with torch.no_grad():
            optimizer.update_weights(0.1, 0.2, gradient_divisor)
    torch.testing.assert_close(actual, expected)


def test_compute_inverse_square_roots_equalizes_singular_values():
    left, right = (torch.linalg.qr(torch.randn(3, size, 8)).Q for size in (8, 20))
    scales = torch.tensor([1e-2, 1, 1e3]).view(3, 1, 1)
    matrices = scales * left * torch.logspace(-1.69, 0, 8) @ right.mT
    singular_values = torch.linalg.svdvals(compute_inverse_square_roots(matrices @ matrices.mT) @ matrices)
    assert 0.3 < singular_values.min() <= singular_values.max() < 1.3


def test_muon_with_zero_gradient_applies_only_weight_decay():
    weights = [torch.ones(4, 2), torch.ones(16, 4)]
    for weight in weights:
        weight.grad = torch.zeros_like(weight)
    Muon(weights, 4).update_weights(0.5, 0.5, 1.0)
    assert [weight.unique().tolist() for weight in weights] == [[0.75], [0.75]]
