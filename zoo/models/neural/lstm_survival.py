"""The survival variant of `lstm`."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import torch
from scipy.special import logit
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from zoo.data.events import SECOND, UNITS, Array, Events
from zoo.features.landmarks import (
    DiscreteSurvivalLabels,
    cast_to_survival_samples,
    convert_hazards_to_survival,
    sample_training_landmarks,
)
from zoo.features.observation_time import TIME_OF_WEEK_COLUMN, ObservationTimeFeatures
from zoo.model import Examples, Kind, Target, Training
from zoo.models.neural.lstm import Lstm
from zoo.models.neural.network import (
    PADDING_ROW,
    Batch,
    BatchLoader,
    Network,
    compute_head_outputs,
    copy_batches_to_device,
    to_tensors,
)
from zoo.models.neural.operators import Dropout
from zoo.models.neural.sequential import SEQUENTIAL_SPACE
from zoo.models.neural.trainer import LossFunction
from zoo.models.neural.windows import WindowLoader
from zoo.settings import Fixed, Space

_MAX_LANDMARKS = 40_000
# The idle time and the case age have a piecewise-linear encoding with this many segments of the time grid.
# The time of the week has one segment per day.
_SEGMENT_COUNT, _DAYS_PER_WEEK = 16, 7


class LstmSurvival(Lstm):
    """Discrete-time hazard model that predicts one hazard per bin of the time grid.

    The LSTM encodes each sequence once. An MLP combines its state with the idle time, case age and time of
    the week at each landmark.
    """

    kinds = frozenset({Kind.TIME})
    multi_head = False
    uses_muon = False
    space: ClassVar[Space] = {
        **SEQUENTIAL_SPACE,
        "epochs": Fixed(30),
        "patience": Fixed(3),
        "linear_up_to": Fixed(1.0),
    }
    #: Logits of the baseline hazards, which initialize the head's bias. None in a loaded model.
    baseline_logits: Array | None = None

    def build_body(self) -> nn.Module:
        return _LandmarkBody(super().build_body(), self.width, self.settings["dropout"])

    def _build_network(self) -> Network:
        network = super()._build_network()
        if self.baseline_logits is not None:
            network.heads[0].bias.data.copy_(torch.from_numpy(self.baseline_logits))
        return network

    def _prepare_training(self, data: Training) -> tuple[Training, BatchLoader, list[LossFunction]]:
        labels, time_grid = data.only, np.array(data.only.target.knots)
        train = sample_training_landmarks(data, _MAX_LANDMARKS, self.runtime.seed)
        valid = cast_to_survival_samples(labels.judged)
        rows, idle_times = np.append(train.rows, valid.rows), np.append(train.silence, valid.silence)
        loader = self._load_landmarks(data.events, rows, idle_times, labels.target)
        bins = DiscreteSurvivalLabels.from_landmarks(train, time_grid)
        self.baseline_logits = logit(bins.estimate_baseline_hazards(time_grid))
        y_true, at_risk = map(Tensor.float, to_tensors(self.device, *bins.build_masks(len(time_grid))))

        def compute_loss(logits: Tensor, index: Tensor) -> Tensor:
            return binary_cross_entropy_with_logits(logits, y_true[index], at_risk[index], reduction="sum")

        # The loader indexes landmarks, not events: training landmarks first, then validation landmarks.
        landmarks = Examples(np.arange(len(rows)), rows, np.ones(len(rows)))
        is_train = landmarks.rows < len(train.rows)
        landmark_labels = replace(labels, train=landmarks[is_train], valid=landmarks[~is_train])
        return replace(data, labels=(landmark_labels,)), loader, [compute_loss]

    def _load_landmarks(self, events: Events, rows: Array, idle_times: Array, target: Target) -> BatchLoader:
        """Build a loader with one landmark per element of `rows`, `idle_times` after that event."""
        encoder = self.inputs.encoder
        seconds = ObservationTimeFeatures.from_rows(encoder, events, rows, idle_times, target.unit).seconds
        grid_seconds = np.array([0, *target.knots]) * UNITS[target.unit] / SECOND
        positions = np.interp(seconds[:, :2], grid_seconds, np.linspace(0, _SEGMENT_COUNT, len(grid_seconds)))
        segments = [positions[:, [column]] - np.arange(_SEGMENT_COUNT) for column in (0, 1)]
        segments.append(seconds[:, [TIME_OF_WEEK_COLUMN]] / 86_400 - np.arange(_DAYS_PER_WEEK))
        time_features = torch.from_numpy(np.hstack(segments, dtype=np.float32).clip(0, 1) - 0.5)
        return _LandmarkLoader(self.build_loader(events), rows, time_features.to(self.device))

    def _decode_output(self, target: Target, output: Tensor) -> Array:
        return convert_hazards_to_survival(output.double().sigmoid().numpy())

    def survival(self, events: Events, rows: Array, silence: Array, target: Target) -> Array:
        loader = self._load_landmarks(events, rows, silence, target)
        (logits,) = compute_head_outputs(
            self.networks[target.name], loader.iter_batches(np.arange(len(rows)))
        )
        return self._decode_output(target, logits)


@dataclass(eq=False)
class _LandmarkLoader:
    """Batch loader whose rows are landmark indices. Landmarks of the same event reuse one LSTM state."""

    event_loader: WindowLoader
    event_rows: Array
    time_features: Tensor

    def iter_batches(self, rows: Array, rng: np.random.Generator | None = None) -> Iterator[Batch]:
        event_rows, starts, counts = np.unique(self.event_rows[rows], return_index=True, return_counts=True)
        batches = []
        for input_rows, output_indices, output_rows in self.event_loader.plan_batches(event_rows, rng):
            indices = np.searchsorted(event_rows, output_rows)
            batch_counts = np.where(output_rows == PADDING_ROW, 0, counts[indices])
            state_indices = np.repeat(np.arange(len(indices)), batch_counts)
            offsets = starts[indices] - (np.cumsum(batch_counts) - batch_counts)
            landmarks = rows[np.arange(len(state_indices)) + offsets[state_indices]]
            batches.append((landmarks, output_indices[state_indices], input_rows))
        for landmarks, positions, windows in copy_batches_to_device(self.time_features.device, batches):
            inputs = (self.time_features[landmarks], positions, *self.event_loader.gather_inputs(windows))
            yield Batch(landmarks, inputs)


class _LandmarkBody(nn.Module):
    """Applies an MLP to the concatenation of each landmark's event state and its time features."""

    def __init__(self, body: nn.Module, width: int, dropout: float) -> None:
        super().__init__()
        self.body = body
        projection = nn.Linear(width + 2 * _SEGMENT_COUNT + _DAYS_PER_WEEK, width), nn.GELU()
        self.mix = nn.Sequential(*projection, Dropout(dropout), nn.Linear(width, width), nn.GELU())

    def forward(self, time_features: Tensor, *inputs: Tensor) -> Tensor:
        return self.mix(torch.cat([self.body(*inputs), time_features], dim=1))
