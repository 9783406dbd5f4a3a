"""AdamW, NAdam and Muon, as updates of a fixed list of weights from their gradients.

The classes of `torch.optim` import TorchDynamo, which takes as long as a small fit, and add overhead to each
step. Its Muon computes in bfloat16, which most CPUs emulate, and for one matrix at a time.
"""

import math
from collections.abc import Sequence
from typing import Protocol

import torch
from torch import Tensor
from torch.optim.adamw import adamw
from torch.optim.nadam import nadam

_ADAM_BETAS, _ADAM_EPSILON = (0.9, 0.999), 1e-8
_NADAM_MOMENTUM_DECAY = 0.004
_MUON_MOMENTUM = 0.85
# The root mean square of an update by an orthogonal matrix, relative to the learning rate.
_MUON_UPDATE_SCALE = 0.35
# Each iteration maps a singular value s to a * s + b * s**3 + c * s**5.
_NEWTON_SCHULZ_COEFFICIENTS, _NEWTON_SCHULZ_ITERATIONS = (3.4445, -4.775, 2.0315), 3


class Optimizer(Protocol):
    """Updates a fixed list of weights in place."""

    #: The tensors that a checkpoint must contain.
    state_tensors: list[Tensor]

    def update_weights(self, learning_rate: float, weight_decay: float, gradient_divisor: float) -> None:
        """Apply the gradients of a summed loss. Dividing by `gradient_divisor` gives those of the mean."""


def _collect_updates(weights: list[Tensor], states: Sequence[tuple[Tensor, ...]]) -> list[list[Tensor]]:
    """Return the weights that have a gradient, their gradients, and one list per element of their states."""
    # A weight that the output does not depend on, such as that of BERT's pooler, has no gradient.
    updates = [
        (weight, weight.grad, *state)
        for weight, state in zip(weights, states, strict=True)
        if weight.grad is not None
    ]
    return list(map(list, zip(*updates, strict=True)))


class AdamW:
    """AdamW with gradient clipping. Its moments decay in each step as in `batch_scale` default steps."""

    def __init__(self, weights: list[Tensor], batch_scale: float, max_gradient_norm: float = 1.0) -> None:
        self.weights, self.betas = weights, [beta**batch_scale for beta in _ADAM_BETAS]
        self.max_gradient_norm = max_gradient_norm
        # Per weight: the first moment, the second moment and the step count.
        self.states = [
            (torch.zeros_like(weight), torch.zeros_like(weight), weight.new_zeros(())) for weight in weights
        ]
        self.state_tensors = [tensor for state in self.states for tensor in state]

    def update_weights(self, learning_rate: float, weight_decay: float, gradient_divisor: float) -> None:
        """Apply the gradients, after dividing them by `gradient_divisor` and clipping their norm."""
        weights, gradients, means, variances, step_counts = _collect_updates(self.weights, self.states)
        norm = torch.linalg.vector_norm(torch.stack(torch._foreach_norm(gradients)))
        adamw(
            weights,
            gradients,
            means,
            variances,
            [],
            step_counts,
            fused=True,
            grad_scale=norm.div_(self.max_gradient_norm).clamp_(min=gradient_divisor),
            amsgrad=False,
            beta1=self.betas[0],
            beta2=self.betas[1],
            lr=learning_rate,
            weight_decay=weight_decay,
            eps=_ADAM_EPSILON,
            maximize=False,
        )


class NAdam:
    """Adam with Nesterov momentum (Dozat). Each gradient element is clipped to ±`max_gradient`, if given."""

    def __init__(self, weights: list[Tensor], max_gradient: float | None = None) -> None:
        self.weights, self.max_gradient = weights, max_gradient
        # Per weight: both moments, the product of the momentum factors and the step count. The scalars are
        # on the CPU, so that reading them does not synchronize a GPU.
        self.states = [
            (torch.zeros_like(weight), torch.zeros_like(weight), torch.ones(()), torch.zeros(()))
            for weight in weights
        ]
        self.state_tensors = [tensor for state in self.states for tensor in state]

    def update_weights(self, learning_rate: float, weight_decay: float, gradient_divisor: float) -> None:
        """Apply the gradients, after dividing them by `gradient_divisor` and clipping their elements."""
        weights, gradients, *states = _collect_updates(self.weights, self.states)
        means, variances, momentum_products, step_counts = states
        torch._foreach_div_(gradients, gradient_divisor)
        if self.max_gradient:
            torch._foreach_clamp_min_(gradients, -self.max_gradient)
            torch._foreach_clamp_max_(gradients, self.max_gradient)
        nadam(
            weights,
            gradients,
            means,
            variances,
            momentum_products,
            step_counts,
            decoupled_weight_decay=True,
            foreach=True,
            beta1=_ADAM_BETAS[0],
            beta2=_ADAM_BETAS[1],
            lr=learning_rate,
            weight_decay=weight_decay,
            momentum_decay=_NADAM_MOMENTUM_DECAY,
            eps=_ADAM_EPSILON,
        )


class Muon:
    """Muon (Jordan et al.): orthogonalized Nesterov momentum, for matrices with one side of size `width`."""

    def __init__(self, weights: list[Tensor], width: int) -> None:
        self.weights, self.width = weights, width
        self.state_tensors = [torch.zeros_like(weight) for weight in weights]

    def update_weights(self, learning_rate: float, weight_decay: float, gradient_divisor: float) -> None:
        """Apply the gradients. The update is independent of their scale, and so of `gradient_divisor`."""
        gradients = [weight.grad for weight in self.weights if weight.grad is not None]
        torch._foreach_lerp_(self.state_tensors, gradients, 1 - _MUON_MOMENTUM)
        torch._foreach_lerp_(gradients, self.state_tensors, _MUON_MOMENTUM)
        directions = list(map(self._orient_matrix, gradients))
        factors = compute_inverse_square_roots(torch.stack([matrix @ matrix.T for matrix in directions]))
        for weight, factor, direction in zip(self.weights, factors.unbind(), directions, strict=True):
            step_size = learning_rate * _MUON_UPDATE_SCALE * math.sqrt(max(weight.shape))
            decay = 1 - learning_rate * weight_decay
            self._orient_matrix(weight).addmm_(factor, direction, beta=decay, alpha=-step_size)

    def _orient_matrix(self, matrix: Tensor) -> Tensor:
        """Return `matrix` or its transposed view, whichever has `width` rows."""
        return matrix if len(matrix) == self.width else matrix.T


def compute_inverse_square_roots(grams: Tensor) -> Tensor:
    """Approximate the inverse square root of each Gram matrix `X @ X.T` in `grams`, of shape (n, size, size).

    The product of the result and X is that of the Newton-Schulz iteration on X: the singular values of at
    least 2% of the largest move to between 0.3 and 1.3, and smaller ones grow by a bounded factor.
    """
    norms = torch.linalg.matrix_norm(grams, keepdim=True).clamp_(min=1e-12)
    grams, (linear, cubic, quintic) = grams / norms, _NEWTON_SCHULZ_COEFFICIENTS

    def evaluate_polynomial(matrices: Tensor) -> Tensor:
        polynomial = torch.baddbmm(matrices, matrices, matrices, beta=cubic, alpha=quintic)
        polynomial.diagonal(dim1=1, dim2=2).add_(linear)
        return polynomial

    product = factors = evaluate_polynomial(grams)
    for _ in range(_NEWTON_SCHULZ_ITERATIONS - 1):
        grams = factors.bmm(grams).bmm(factors)
        factors = evaluate_polynomial(grams)
        product = factors.bmm(product)
    return product * norms.rsqrt()
