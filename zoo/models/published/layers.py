"""The layers of the three published LSTMs. Their inputs have shape (n_windows, window_length, size)."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from zoo.models.neural.operators import Dropout, sample_dropout_mask

# The defaults of Keras. With faster updates, the weights and the statistics oscillate against each other.
_MOMENTUM, _EPSILON = 0.01, 1e-3


class CausalBatchNorm(nn.Module):
    """Batch normalization by the running statistics of earlier batches, in training as in inference.

    A batch holds whole sequences of similar length, so its own statistics would reveal their later events
    and their length to every prefix.
    """

    running_mean: Tensor
    running_var: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.weight, self.bias = nn.Parameter(torch.ones(size)), nn.Parameter(torch.zeros(size))
        self.register_buffer("running_mean", torch.zeros(size))
        self.register_buffer("running_var", torch.ones(size))

    def forward(self, hidden: Tensor, mask: Tensor) -> Tensor:
        """Normalize `hidden`. In training, then update the statistics from the positions in `mask`."""
        scale = self.weight * (self.running_var + _EPSILON).rsqrt()
        output = torch.addcmul(self.bias, hidden - self.running_mean, scale)
        if self.training:
            self._update_statistics(hidden.detach().flatten(0, 1), mask.flatten() / mask.sum())
        return output

    def _update_statistics(self, hidden: Tensor, weights: Tensor) -> None:
        self.running_mean.lerp_(weights @ hidden, _MOMENTUM)
        self.running_var.lerp_(weights @ (hidden - self.running_mean).square_(), _MOMENTUM)


class LstmLayer(nn.Module):
    """Input dropout, an LSTM, output dropout, and `CausalBatchNorm` if `normalizes` is true.

    As in Keras, input dropout applies one mask to all steps of a window.
    """

    def __init__(
        self,
        input_size: int,
        width: int,
        input_dropout: float = 0.0,
        output_dropout: float = 0.0,
        normalizes: bool = True,
    ) -> None:
        super().__init__()
        self.input_dropout = input_dropout
        self.lstm = nn.LSTM(input_size, width, batch_first=True)
        self.dropout = Dropout(output_dropout) if output_dropout else nn.Identity()
        self.norm = CausalBatchNorm(width) if normalizes else None

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        # `deepcopy` splits the single weight buffer that cuDNN requires.
        self.lstm.flatten_parameters()

    def forward(self, inputs: Tensor, mask: Tensor) -> Tensor:
        if self.training and self.input_dropout:
            inputs = inputs * sample_dropout_mask(inputs, inputs[:, :1].shape, self.input_dropout)
        hidden = self.dropout(self.lstm(inputs)[0])
        return self.norm(hidden, mask) if self.norm else hidden


def select_outputs(hidden: Tensor, indices: Tensor) -> Tensor:
    """Select `indices` of the flattened positions of `hidden`, with shape (len(indices), size)."""
    return hidden.flatten(0, 1).index_select(0, indices)


class OneHotLstmBody(nn.Module):
    """A `shared` layer over the one-hot codes and the numbers, followed by one of `branches` per head."""

    offsets: Tensor

    def __init__(self, level_counts: list[int], shared: LstmLayer, branches: Sequence[LstmLayer]) -> None:
        super().__init__()
        self.shared, self.branches, self.code_count = shared, nn.ModuleList(branches), sum(level_counts)
        self.register_buffer("offsets", torch.tensor([0, *level_counts[:-1]]).cumsum(0), persistent=False)

    def forward(self, indices: Tensor, codes: Tensor, numbers: Tensor, mask: Tensor) -> list[Tensor]:
        inputs = nn.functional.pad(numbers, (self.code_count, 0)).scatter_(2, codes + self.offsets, 1.0)
        hidden = self.shared(inputs, mask)
        branches = list(self.branches)[: None if self.training else 1]
        return [select_outputs(branch(hidden, mask), indices) for branch in branches]
