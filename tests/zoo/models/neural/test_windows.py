"""The batches of the sequence models."""

import numpy as np
import pytest
import torch

from tests.support import build_events
from zoo.data.events import Categories, Events
from zoo.models.neural.network import PADDING_ROW
from zoo.models.neural.windows import WindowLoader


def build_loader_and_rows(seed, batch_scale=1.0):
    """Build a loader over 400 sequences of 1 to 500 events, whose only input is the row index."""
    rng = np.random.default_rng(seed)
    sequence = np.repeat(np.arange(400), np.append(rng.geometric(0.08, 399), 500))
    indices, activity = np.arange(len(sequence)), Categories.of(np.zeros_like(sequence), ["a"])
    events = Events(np.arange(400).astype(str), sequence, activity, indices, indices)
    loader = WindowLoader(events, (torch.from_numpy(indices[:, None]),), 128, batch_scale)
    return loader, np.flatnonzero(rng.random(len(events)) < 0.8)


@pytest.mark.parametrize("is_training", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_iter_batches_outputs_each_row_once_at_its_input(seed, is_training):
    loader, rows = build_loader_and_rows(seed, batch_scale=seed + 1)
    batches = list(loader.iter_batches(rows, np.random.default_rng(seed) if is_training else None))
    output_rows = torch.cat([batch.rows for batch in batches])
    input_rows = torch.cat([batch.inputs[1].flatten()[batch.inputs[0]] for batch in batches])
    is_output = output_rows != PADDING_ROW
    assert is_output.all() != is_training
    assert sorted(output_rows[is_output].tolist()) == rows.tolist()
    assert torch.equal(input_rows[is_output], output_rows[is_output])


def test_iter_batches_repeats_few_shapes_in_every_epoch():
    (loader, rows), rng = build_loader_and_rows(0), np.random.default_rng(0)
    epochs = [list(loader.iter_batches(rows, rng)) for _ in range(5)]
    shapes = [{(batch.rows.shape, batch.inputs[1].shape) for batch in batches} for batches in epochs]
    assert shapes == [shapes[0]] * 5
    assert len(shapes[0]) < len(epochs[0]) / 2
    assert len({tuple(batch.rows.tolist()) for batches in epochs for batch in batches}) > 2 * len(epochs[0])


def test_plan_batches_with_batch_scale_has_fewer_batches():
    pairs = [build_loader_and_rows(0, batch_scale) for batch_scale in (1, 4)]
    small, large = (len(loader.plan_batches(rows, np.random.default_rng(0))) for loader, rows in pairs)
    assert large < small / 2.5


def test_plan_batches_short_windows_read_only_their_context():
    events = build_events(["A" * 100])
    loader = WindowLoader(events, (torch.zeros(100, 1),), 128, 1.0, window_rows=5)
    (batch,) = loader.plan_batches(np.array([49, 99]), None)
    assert sorted(batch.input_rows.tolist()) == [list(range(40, 50)), list(range(90, 100))]
