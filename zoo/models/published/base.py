"""The base class of the published baselines: their inputs, auxiliary heads and saved state."""

import math
from pathlib import Path
from typing import ClassVar

import numpy as np
from torch import Tensor

from zoo.data.events import Array, Events
from zoo.features.block import FeatureBlock
from zoo.model import Examples, Training
from zoo.models.neural.base import NeuralModel
from zoo.models.neural.network import Batch, BatchLoader, Network, to_tensors
from zoo.models.neural.trainer import LossFunction, build_loss_function
from zoo.models.published.inputs import ACTIVITY, GAP, InputLayout, ScalingRule, find_training_events
from zoo.models.target_scale import LinearScaler
from zoo.settings import Fixed, Space
from zoo.storage import from_json, read_json, to_json, write_json

#: The preset `paper` has each paper's values of these settings.
TRAINING_SPACE: Space = {
    "epochs": Fixed(60),
    "patience": Fixed(6),
    "plateau_epochs": Fixed(3),
    # Prefixes per batch. With 0, the size depends on the number of training rows.
    "batch_size": Fixed(0),
    "average_weights": Fixed(True),
    "weight_decay": Fixed(0.0),
}
# The input feature whose value at the next event is the label of a task.
_FEATURE_BY_TASK = {"next-activity": ACTIVITY, "next-time": GAP}
_IDENTITY_SCALER = LinearScaler(1.0, math.inf)


class PublishedModel(NeuralModel):
    """Base class of the published baselines, which are fitted on one target at a time.

    The first head predicts the target. Each auxiliary head predicts an input feature of the next event, and
    is evaluated only in training. The body returns one matrix of shape (n_rows, `head_width`) per head.
    """

    # Heads for other tasks of the same run would make a baseline differ from its paper.
    multi_head = False
    scaler_type = LinearScaler
    feature_type: ClassVar[type[FeatureBlock]]
    scaling_rule: ClassVar[ScalingRule]
    #: The input features whose values at the next event the paper's heads predict.
    predicted_features: ClassVar[tuple[str, ...]] = ()

    @property
    def uses_mixed_precision(self) -> bool:
        return False

    @property
    def head_width(self) -> int:
        """The input size of each linear head."""
        return self.width

    @property
    def target_feature(self) -> str | None:
        """The input feature whose next value is the target, or `None` for any other task."""
        (task,) = self.output_sizes
        return _FEATURE_BY_TASK.get(task.removeprefix("resource-"))

    def list_auxiliary_features(self) -> list[str]:
        """List the input feature of each auxiliary head."""
        return [name for name in self.predicted_features if name != self.target_feature]

    def fit_inputs(self, data: Training) -> None:
        self.features = self.feature_type.fit(data, self.settings)
        columns = self.features.compute_features(data.events)
        self.layout = InputLayout.fit(columns, find_training_events(data), type(self).scaling_rule)

    def build_matrices(self, events: Events) -> tuple[Array, Array]:
        """Return the matrices `codes` and `numbers` of `layout`, each with one row per event."""
        return self.layout.build_matrices(self.features.compute_features(events))

    def build_tensors(self, events: Events) -> tuple[Tensor, ...]:
        """Return the result of `build_matrices` on the model's device."""
        return tuple(to_tensors(self.device, *self.build_matrices(events)))

    def _build_network(self) -> Network:
        auxiliary_sizes = [dict(self.layout.levels).get(name, 1) for name in self.list_auxiliary_features()]
        output_sizes = [*self.output_sizes.values(), *auxiliary_sizes]
        return _BranchedNetwork(self.build_body(), self.head_width, output_sizes).to(self.device)

    def _prepare_training(self, data: Training) -> tuple[Training, BatchLoader, list[LossFunction]]:
        data, loader, losses = super()._prepare_training(data)
        for examples in self.build_auxiliary_examples(data):
            scaler = _IDENTITY_SCALER if examples.values.dtype.kind == "f" else None
            losses.append(build_loss_function(examples, len(data.events), scaler, self.device))
        return data, loader, losses

    def build_auxiliary_examples(self, data: Training) -> list[Examples]:
        """Build each auxiliary head's samples: the training rows, with weight 0 where they have no label."""
        codes, numbers = self.build_matrices(data.events)
        names = [name for name, *_ in (*self.layout.levels, *self.layout.scalings)]
        columns = dict(zip(names, [*codes.T, *numbers.T], strict=True))
        rows, has_label = data.train_rows, find_rows_with_training_successor(data)
        return [
            Examples(rows, columns[name][rows + has_label], has_label.astype(float))
            for name in self.list_auxiliary_features()
        ]

    def save(self, folder: Path) -> None:
        state = {"features": to_json(self.features), "layout": to_json(self.layout)}
        write_json(folder / "inputs.json", state)
        super().save(folder)

    def load(self, folder: Path) -> None:
        state = read_json(folder / "inputs.json")
        self.features = from_json(state["features"], self.feature_type)
        self.layout = from_json(state["layout"], InputLayout)
        super().load(folder)


def find_rows_with_training_successor(data: Training) -> Array:
    """Return a mask over `data.train_rows` of the rows whose next event is training data.

    That event is a training row, or else belongs to a sequence without validation rows. The second case
    covers a final event, which has no label in most tasks.
    """
    events, rows, labels = data.events, data.train_rows, data.only
    is_train, is_valid = np.zeros((2, len(events)), dtype=bool)
    is_train[rows] = True
    for examples in filter(None, (labels.valid, labels.spare)):
        is_valid[examples.rows] = True
    is_training_data = is_train | ~events.sequences_with(is_valid & ~is_train)
    has_next = rows < events.last_rows[events.sequence[rows]]
    return has_next & is_training_data[rows + has_next]


class _BranchedNetwork(Network):
    """A network whose body has one output per head. In evaluation mode, it has only that of the first."""

    def forward(self, batch: Batch) -> list[Tensor]:
        return [head(hidden) for head, hidden in zip(self.heads, self.body(*batch.inputs), strict=False)]
