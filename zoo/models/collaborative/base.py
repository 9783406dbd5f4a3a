"""The inputs, training settings and saved state that the paper's three networks share."""

import math
from pathlib import Path
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from zoo.data.events import Events
from zoo.features.encoder import EncodedModel, Encoder
from zoo.model import Training
from zoo.models.neural.base import NeuralModel
from zoo.models.neural.network import BatchLoader
from zoo.models.neural.optimizers import AdamW, Optimizer
from zoo.models.neural.trainer import LossFunction, build_loss_function
from zoo.models.target_scale import StandardScaler, TargetScaler
from zoo.settings import Fixed, Space
from zoo.storage import read_arrays, write_arrays

CALEGARI_SPACE: Space = {
    "architecture": Fixed("calegari", ("calegari",)),
    "encoding": Fixed("ocpa", ("ocpa",)),
    "dropout": Fixed(0.2),
    "weight_decay": Fixed(0.0),
    "patience": Fixed(0),
    "average_weights": Fixed(False),
    "min_epoch_steps": Fixed(1),
}
_MAX_Z_SCORE = 1e6


class CalegariModel(EncodedModel, NeuralModel):
    """Base class of single-task networks on standardized ocpa features, which are trained with Adam."""

    multi_head = False
    scaler_type: ClassVar[type[TargetScaler]] = StandardScaler
    max_gradient_norm: ClassVar[float] = math.inf

    @property
    def uses_mixed_precision(self) -> bool:
        return False

    @property
    def feature_count(self) -> int:
        """The number of input features of an event."""
        return len(self.mean)

    @staticmethod
    def compute_regression_losses(output: Tensor, y_true: Tensor) -> Tensor:
        """Compute the loss of each row, on the scale of `scaler_type`."""
        return nn.functional.mse_loss(output, y_true, reduction="none")

    def build_optimizer(self, weights: list[Tensor]) -> Optimizer:
        return AdamW(weights, self.batch_scale, self.max_gradient_norm)

    def fit_inputs(self, data: Training) -> None:
        self.encoder = Encoder.fit(self.settings, data)
        features = self.encoder.matrix(data.events)[data.train_rows].astype(np.float64)
        self.mean, std = features.mean(axis=0), features.std(axis=0)
        self.std = np.where(std > 0, std, 1)

    def build_features(self, events: Events) -> Tensor:
        """Return the standardized features, of shape (n_events, `feature_count`), on the model's device."""
        z_scores = ((self.encoder.matrix(events) - self.mean) / self.std).clip(-_MAX_Z_SCORE, _MAX_Z_SCORE)
        return torch.from_numpy(z_scores.astype(np.float32, order="C")).to(self.device)

    def _prepare_training(self, data: Training) -> tuple[Training, BatchLoader, list[LossFunction]]:
        labels, row_count = data.only, len(data.events)
        scaler = self.scalers.get(labels.target.name)
        loss = build_loss_function(
            labels.train, row_count, scaler, self.device, self.compute_regression_losses
        )
        return data, self.get_loader(data.events), [loss]

    def save(self, folder: Path) -> None:
        self.encoder.save(folder)
        write_arrays(folder / "inputs.safetensors", {"mean": self.mean, "std": self.std})
        super().save(folder)

    def load(self, folder: Path) -> None:
        self.encoder, arrays = Encoder.load(folder), read_arrays(folder / "inputs.safetensors")
        self.mean, self.std = arrays["mean"], arrays["std"]
        super().load(folder)
