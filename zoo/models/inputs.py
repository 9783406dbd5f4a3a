"""Converts the feature matrix to neural network inputs: embedding indices and standardized numbers."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from zoo.data.chunks import split_into_chunks
from zoo.data.events import Array, Events
from zoo.features.encoder import EncodedModel, Encoder, compute_cache_capacity
from zoo.model import Training
from zoo.models.neural.base import NeuralModel
from zoo.models.neural.network import Network
from zoo.models.neural.operators import Dropout, sample_dropout_mask, sum_embeddings
from zoo.settings import Settings
from zoo.storage import read_arrays, write_arrays

_MAX_Z_SCORE = 6
# On a GPU, kernel launches dominate a small network's step, so its duration hardly depends on the batch size.
_GPU_BATCH_SCALE = 4.0
# Number of training rows from which means and standard deviations are estimated.
_SAMPLE_SIZE = 50_000
# The keys in `inputs.safetensors` of the array fields of `Inputs`, in field order.
_STORED_KEYS = ("numeric", "gappy", "centre", "spread")


@dataclass(frozen=True, eq=False)
class Inputs:
    """Converts the features of an `Encoder` to PyTorch tensors. Create one with `fit` or `load`."""

    encoder: Encoder
    # Indices of the encoder's numeric columns.
    numeric_columns: Array
    # Indices into `numeric_columns` of the columns that had missing values in training.
    nullable_indices: Array
    mean: Array
    std: Array

    @classmethod
    def fit(cls, settings: Settings, data: Training) -> Self:
        """Fit vocabularies, means and standard deviations on the training rows.

        `settings["encoding"]`, if present, selects the encoding.
        """
        encoder, capacity = Encoder.fit(settings, data), compute_cache_capacity(data.events)
        # `Encoder.fit` returns the same object for the same encoding and training rows.
        return data.events.remember(
            "inputs", (cls.__name__, encoder), lambda: cls.fit_scaling(encoder, data), capacity
        )

    @classmethod
    def fit_scaling(cls, encoder: Encoder, data: Training) -> Self:
        """Fit the means and standard deviations of the features of `encoder` on the training rows."""
        numeric_columns = np.flatnonzero(np.array(encoder.levels) == 0)
        rows = np.random.default_rng(0).permutation(data.train_rows)[:_SAMPLE_SIZE]
        sample = encoder.matrix(data.events)[rows][:, numeric_columns]
        values = np.ma.masked_invalid(_apply_signed_log(sample))
        nullable_indices = np.flatnonzero(np.ma.getmaskarray(values).any(axis=0))
        mean, std = values.mean(axis=0).filled(0), values.std(axis=0).filled(0)
        return cls(encoder, numeric_columns, nullable_indices, mean, np.where(std > 1e-6, std, 1))

    @property
    def levels(self) -> list[int]:
        """The number of codes of each categorical column."""
        return [level_count for level_count in self.encoder.levels if level_count]

    def tensors(self, events: Events, device: str) -> tuple[Tensor, Tensor]:
        """Return the tensors `(codes, numbers)` on `device`, each with one row per event.

        `codes` (int32) has a column per categorical feature, and indexes one shared embedding table.
        `numbers` (float32) holds the log-scaled, standardized numeric features, then missing-value
        indicators, then a constant 1.
        """
        codes, numbers = self.get_shared_tensors(events, device)
        return codes.clone(), numbers.clone()

    def get_shared_tensors(self, events: Events, device: str) -> tuple[Tensor, Tensor]:
        """Return the result of `tensors` without a copy. It is cached on `events`: do not modify it."""
        key, capacity = (self, device), compute_cache_capacity(events)
        return events.remember("tensors", key, lambda: self._compute_tensors(events, device), capacity)

    def _compute_tensors(self, events: Events, device: str) -> tuple[Tensor, Tensor]:
        matrix = self.encoder.matrix(events)
        offsets = np.cumsum([0, *self.levels], dtype=np.int32)[:-1]
        codes = matrix[:, self.encoder.categorical_columns].astype(np.int32, order="C") + offsets
        numbers = np.empty((len(events), len(self.mean) + len(self.nullable_indices) + 1), dtype=np.float32)
        for rows in split_into_chunks(len(events)):
            z_scores = (_apply_signed_log(matrix[rows][:, self.numeric_columns]) - self.mean) / self.std
            values = np.nan_to_num(z_scores).clip(-_MAX_Z_SCORE, _MAX_Z_SCORE)
            # The constant acts as a bias, and keeps the input non-empty if no feature is numeric.
            constant = np.ones((len(z_scores), 1))
            numbers[rows] = np.hstack([values, np.isnan(z_scores[:, self.nullable_indices]), constant])
        return torch.from_numpy(codes).to(device), torch.from_numpy(numbers).to(device)

    def meanings(self, events: Events) -> tuple[list[object], list[object]]:
        """Return a hashable label for each embedding index, and one for each column of `numbers`.

        Labels are comparable between fits: `(feature, category)` for an index, and the feature's name,
        `(feature, "is missing")` or None (the constant) for a column.
        """
        code_labels: list[object] = [
            (feature.name, value)
            for feature in self.encoder.columns(events)
            if feature.levels
            for value in [*range(feature.levels - len(feature.categories)), *feature.categories]
        ]
        names = [self.encoder.names[column] for column in self.numeric_columns]
        return code_labels, [*names, *((names[index], "is missing") for index in self.nullable_indices), None]

    def save(self, folder: Path) -> None:
        """Write the encoder and the scaling parameters to the directory `folder`."""
        self.encoder.save(folder)
        arrays = (self.numeric_columns, self.nullable_indices, self.mean, self.std)
        write_arrays(folder / "inputs.safetensors", dict(zip(_STORED_KEYS, arrays, strict=True)))

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Read the `Inputs` that `save` wrote to the directory `folder`."""
        arrays = read_arrays(folder / "inputs.safetensors")
        return cls(Encoder.load(folder), *(arrays[key] for key in _STORED_KEYS))


def _apply_signed_log(values: Array) -> Array:
    return np.sign(values) * np.log1p(np.abs(values))


class RowEmbedding(nn.Module):
    """PyTorch module that maps the `(codes, numbers)` of `Inputs.tensors` to one vector per row.

    Construct it as `RowEmbedding(inputs, width, dropout)`. It sums the code embeddings and a projection
    of the numbers, then applies layer normalization, GELU and dropout. The output has shape (..., width).
    """

    def __init__(self, inputs: Inputs, width: int, dropout: float) -> None:
        super().__init__()
        self.codes = nn.Embedding(max(sum(inputs.levels), 1), width)
        # A small initialization limits the noise from categories that are rare or absent in training.
        nn.init.normal_(self.codes.weight, std=0.02)
        self.numbers = nn.Linear(len(inputs.mean) + len(inputs.nullable_indices) + 1, width, bias=False)
        self.finish = nn.Sequential(nn.LayerNorm(width), nn.GELU(), Dropout(dropout))
        self.dropout = dropout

    def forward(self, codes: Tensor, numbers: Tensor) -> Tensor:
        vectors = self.numbers(numbers)
        if codes.shape[-1]:
            bags, table = codes.flatten(0, -2), self.codes.weight
            # Dropout of whole features stops the network from depending on one, such as the resource.
            mask = sample_dropout_mask(table, bags.shape, self.dropout if self.training else 0)
            vectors = vectors + sum_embeddings(table, bags, mask).view(vectors.shape)
        return self.finish(vectors)


class EncodedNeuralModel(EncodedModel, NeuralModel):
    """Base class of the neural models whose input is the feature matrix of an `Encoder`."""

    supports_warm_start = True
    version = 2

    def compute_batch_scale(self, row_count: int) -> float:
        return _GPU_BATCH_SCALE if self.device == "cuda" else 1.0

    def fit_inputs(self, data: Training) -> None:
        self.inputs = Inputs.fit(self.settings, data)

    def transfer_weights(self, network: Network, source: NeuralModel, events: Events) -> None:
        """Copy the weights of `source` to `network`, matching categories and input columns by their labels.

        The weights of a category or column that `source` lacks are set to 0.
        """
        assert isinstance(source, EncodedNeuralModel)
        state, source_labels = source.latest_network.state_dict(), source.inputs.meanings(events)
        for axis, labels in enumerate(self.inputs.meanings(events)):
            key = ("body.embedding.codes.weight", "body.embedding.numbers.weight")[axis]
            index_by_label = {label: index for index, label in enumerate(source_labels[axis])}
            indices = [index for index, label in enumerate(labels) if label in index_by_label]
            source_indices = [index_by_label[labels[index]] for index in indices]
            source_weights, state[key] = state[key], torch.zeros_like(network.get_parameter(key))
            state[key].transpose(0, axis)[indices] = source_weights.transpose(0, axis)[source_indices]
        network.load_state_dict(state)

    def save(self, folder: Path) -> None:
        self.inputs.save(folder)
        super().save(folder)

    def load(self, folder: Path) -> None:
        self.inputs = Inputs.load(folder)
        super().load(folder)
