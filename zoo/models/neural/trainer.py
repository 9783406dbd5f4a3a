"""Trains a multi-head network, and maintains a moving average of its weights."""

import copy
import json
import logging
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from zoo.data.events import Array
from zoo.model import Examples
from zoo.models.neural.network import Batch, BatchLoader, Network, compute_head_outputs, to_tensors
from zoo.models.neural.optimizers import Muon, Optimizer
from zoo.models.target_scale import TargetScaler

# An epoch makes several passes over a small log, so that the loss can change between validation checks.
# Muon needs fewer steps for that.
_MIN_STEPS_PER_EPOCH, _MIN_MUON_STEPS_PER_EPOCH = 20, 15
#: If an epoch takes longer than this, the estimated fit time is logged and checkpoints are written.
LONG_EPOCH_SECONDS = 20.0
# The epoch time is extrapolated from this many steps.
_TIMING_STEPS = 10
# Updating the moving average at every step would take 10% of a small network's training time.
_AVERAGE_INTERVAL_STEPS = 4
_STATISTIC_NAMES = ("running_mean", "running_var")

logger = logging.getLogger("ppm_zoo")

#: Maps a head's output and the batch's row indices to the sum of the per-row losses.
LossFunction = Callable[[Tensor, Tensor], Tensor]


def build_loss_function(
    train: Examples,
    row_count: int,
    scaler: TargetScaler | None,
    device: str,
    compute_errors: Callable[[Tensor, Tensor], Tensor] = lambda output, y_true: (output - y_true).abs(),
) -> LossFunction:
    """Build one head's weighted loss: L1 on the labels transformed by `scaler`, or cross-entropy without one.

    `row_count` is the number of events. Events that are not in `train.rows` have weight 0, as has
    `PADDING_ROW`, which indexes an additional last element. `compute_errors` replaces the absolute error.
    """
    labels = np.zeros(row_count + 1, dtype=np.float32 if scaler else np.int64)
    weights = np.zeros(row_count + 1, dtype=np.float32)
    labels[train.rows] = scaler.transform(train.values) if scaler else train.values
    weights[train.rows] = train.weights / (train.weights.mean() or 1)
    y_true, sample_weight = to_tensors(device, labels, weights)

    def compute_loss(output: Tensor, rows: Tensor) -> Tensor:
        if scaler:
            return compute_errors(output[:, 0], y_true[rows]) @ sample_weight[rows]
        return nn.functional.cross_entropy(output, y_true[rows], reduction="none") @ sample_weight[rows]

    return compute_loss


@dataclass(eq=False)
class Trainer:
    """Trains `network` on `rows` with linear warmup and one loss per head.

    Step counts and `params` refer to batches of the base size. A batch that is `batch_scale` times as large
    counts as that many steps, and the learning rate and the weight decay grow with the square root of it.
    """

    network: Network
    loader: BatchLoader
    rows: Array
    losses: Sequence[LossFunction]
    params: dict[str, Any]
    seed: int
    uses_mixed_precision: bool
    batch_scale: float
    #: Whether Muon updates the body's matrices other than embedding tables.
    uses_muon: bool
    #: Builds the optimizer of all other weights.
    build_optimizer: Callable[[list[Tensor]], Optimizer]

    def __post_init__(self) -> None:
        self.weights: list[Tensor] = [param for param in self.network.parameters() if param.requires_grad]
        self.device, self.warmup_steps = self.weights[0].device, self.params.get("warmup_steps", 0)
        self.averaged_tensors = _list_averaged_tensors(self.network)
        self.averages = [tensor.detach().clone() for tensor in self.averaged_tensors]
        self.average_interval = math.ceil(_AVERAGE_INTERVAL_STEPS / self.batch_scale)
        matrices = _list_hidden_matrices(self.network.body) if self.uses_muon else []
        other_weights = [weight for weight in self.weights if weight not in set(matrices)]
        self.optimizers: list[Optimizer] = [self.build_optimizer(other_weights)]
        self.optimizers += [Muon(matrices, self.params["width"])] if matrices else []
        self.rng, self.batch_count = np.random.default_rng(self.seed), 0
        #: The factor by which a schedule has reduced the learning rate. It is not part of a checkpoint.
        self.schedule_factor = 1.0

    @property
    def step_count(self) -> float:
        """The number of steps so far, in batches of the base size."""
        return self.batch_count * self.batch_scale

    def train_epoch(self) -> Network:
        """Train for whole passes over the rows until 20 steps (Muon: 15), and return the averaged network.

        The setting `min_epoch_steps` replaces that number of steps.
        """
        min_epoch_steps = _MIN_MUON_STEPS_PER_EPOCH if self.uses_muon else _MIN_STEPS_PER_EPOCH
        min_epoch_steps = max(self.params.get("min_epoch_steps", min_epoch_steps), 1)
        min_step_count = self.step_count + min_epoch_steps
        while self.step_count < min_step_count:
            batches, start_time = list(self.loader.iter_batches(self.rows, self.rng)), time.perf_counter()
            # Warmup is capped at a third of all steps, so that a small log reaches the full learning rate.
            max_step_count = self.params["epochs"] * max(len(batches) * self.batch_scale, min_epoch_steps)
            self.warmup_steps = min(self.warmup_steps, max_step_count // 3)
            for batch in batches:
                self._train_step(batch, len(self.rows) / len(batches))
                if self.batch_count == _TIMING_STEPS:
                    self._warn_if_slow((time.perf_counter() - start_time) / self.batch_count * len(batches))
        return self.build_averaged_network()

    def build_averaged_network(self) -> Network:
        """Return a frozen copy of the network, in evaluation mode, with the moving average as its weights.

        If the setting `average_weights` is false, the copy has the current weights.
        """
        network = copy.deepcopy(self.network)
        tensors = _list_averaged_tensors(network)
        network.eval().requires_grad_(False).zero_grad()
        if self.params.get("average_weights", True):
            torch._foreach_copy_(tensors, self.averages)
        return network

    def _update_averages(self) -> None:
        """Update `averages` in place, with a decay that spans about the last 20% of the steps so far."""
        decay = (1 - np.clip(5 / (self.step_count + 4), 0.002, 1)) ** (
            self.average_interval * self.batch_scale
        )
        is_first_update = self.batch_count == self.average_interval
        torch._foreach_lerp_(
            self.averages, self.averaged_tensors, 1.0 if is_first_update else float(1 - decay)
        )

    def compute_outputs(self, network: Network, batches: list[Batch]) -> list[Tensor]:
        """Compute each head's output for the validation `batches`, in the training precision."""
        with self._enable_autocast():
            return compute_head_outputs(network, batches)

    def _enable_autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.uses_mixed_precision)

    def _warn_if_slow(self, epoch_seconds: float) -> None:
        if epoch_seconds > LONG_EPOCH_SECONDS:
            minutes, epochs = epoch_seconds / 60, self.params["epochs"]
            max_duration = f"epochs={epochs} takes at most {minutes * epochs:.0f} min"
            logger.warning(f"  An epoch takes about {minutes:.1f} min, so a fit with {max_duration}.")

    def _train_step(self, batch: Batch, mean_batch_rows: float) -> None:
        with self._enable_autocast():
            outputs = self.network(batch)
        losses = [loss(output, batch.rows) for loss, output in zip(self.losses, outputs, strict=True)]
        torch.autograd.backward(losses)
        rate_factor = math.sqrt(self.batch_scale)
        warmup_factor = min((self.step_count + 1) / (self.warmup_steps + 1), 1)
        learning_rate = self.schedule_factor * warmup_factor * rate_factor * self.params["learning_rate"]
        self.batch_count += 1
        with torch.no_grad():
            for optimizer in self.optimizers:
                # Dividing by the size of this batch would overweight the rows of small batches.
                optimizer.update_weights(
                    learning_rate, rate_factor * self.params["weight_decay"], mean_batch_rows
                )
            if self.batch_count % self.average_interval == 0:
                self._update_averages()
        for weight in self.weights:
            weight.grad = None

    def _list_state_tensors(self) -> list[Tensor]:
        optimizer_tensors = [tensor for optimizer in self.optimizers for tensor in optimizer.state_tensors]
        return [*self.network.state_dict().values(), *self.averages, *optimizer_tensors]

    def get_state(self) -> dict[str, Any]:
        """Return a checkpoint of the weights, their average, the optimizer and the random generators."""
        rng_states = {"batches": json.dumps(self.rng.bit_generator.state), "dropout": torch.get_rng_state()}
        return {"tensors": self._list_state_tensors(), "steps": self.batch_count, **rng_states}

    def restore_state(self, state: dict[str, Any]) -> None:
        """Restore a checkpoint that `get_state` returned."""
        for tensor, saved_tensor in zip(self._list_state_tensors(), state["tensors"], strict=True):
            tensor.copy_(saved_tensor)
        self.batch_count, self.rng.bit_generator.state = state["steps"], json.loads(state["batches"])
        torch.set_rng_state(state["dropout"])


def _list_averaged_tensors(network: Network) -> list[Tensor]:
    """List the trainable weights, and the running statistics of batch normalization, which depend on them."""
    statistics = [tensor for name, tensor in network.named_buffers() if name.endswith(_STATISTIC_NAMES)]
    return [*(weight for weight in network.parameters() if weight.requires_grad), *statistics]


def _list_hidden_matrices(body: nn.Module) -> list[Tensor]:
    layers = [module for module in body.modules() if isinstance(module, nn.Linear | nn.RNNBase)]
    return [weight for layer in layers for weight in layer.parameters() if weight.ndim == 2]
