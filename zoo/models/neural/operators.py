"""Dropout and embedding sums for small CPU batches, on which they take half of PyTorch's time or less."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

# The random bits per mask element. PyTorch's CPU dropout draws 64.
_MASK_BITS = 16


def sample_dropout_mask(like: Tensor, shape: torch.Size, rate: float) -> Tensor:
    """Sample a mask with the dtype and device of `like`. An element is 0 with probability `rate`; mean 1."""
    if not like.is_cpu or not 0 < rate < 1:
        return nn.functional.dropout(like.new_ones(shape), rate)
    size = math.prod(shape)
    words = torch.empty(-(-size * _MASK_BITS // 64), dtype=torch.int64).random_(-(2**63), None)
    threshold = int(rate * 2**_MASK_BITS) - 2 ** (_MASK_BITS - 1)
    mask = torch.ge(words.view(torch.int16)[:size].view(shape), threshold, out=like.new_empty(shape))
    return mask.mul_(1 / (1 - rate))


class Dropout(nn.Dropout):
    """`nn.Dropout` that uses `sample_dropout_mask` on the CPU."""

    def forward(self, input: Tensor) -> Tensor:
        if self.training and input.is_cpu:
            return input * sample_dropout_mask(input, input.shape, self.p)
        return super().forward(input)


def sum_embeddings(table: Tensor, codes: Tensor, weights: Tensor) -> Tensor:
    """Compute the weighted sum of the `table` rows `codes`, of shape (n_rows, width).

    `codes` and `weights` have shape (n_rows, n_codes). Only `table` gets a gradient.
    """
    return _CpuEmbeddingSum.apply(table, codes, weights) if table.is_cpu else _sum_bags(table, codes, weights)


def _sum_bags(table: Tensor, codes: Tensor, weights: Tensor, offsets: Tensor | None = None) -> Tensor:
    return nn.functional.embedding_bag(codes, table, offsets, mode="sum", per_sample_weights=weights)


class _CpuEmbeddingSum(torch.autograd.Function):
    """`embedding_bag` whose backward pass is another `embedding_bag`, over the rows that have each code."""

    @staticmethod
    def forward(context: Any, table: Tensor, codes: Tensor, weights: Tensor) -> Tensor:
        context.save_for_backward(codes, weights)
        context.table_size = len(table)
        return _sum_bags(table.detach(), codes, weights)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        codes, weights = (tensor.numpy() for tensor in context.saved_tensors)
        # For integers of at most 16 bits, NumPy's stable sort is a radix sort.
        order = codes.ravel().astype(np.min_scalar_type(context.table_size)).argsort(kind="stable")
        counts = np.bincount(codes.ravel(), minlength=context.table_size)
        bags = (order // codes.shape[1], weights.ravel()[order], counts.cumsum() - counts)
        return _sum_bags(gradients[0].contiguous(), *map(torch.from_numpy, bags)), None, None
