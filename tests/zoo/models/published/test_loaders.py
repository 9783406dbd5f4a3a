"""The batch loaders of the published baselines, against materialized prefixes."""

import numpy as np
import pytest
import torch

from zoo.data.events import Categories, Events
from zoo.data.scans import compute_prefix_ids
from zoo.models.neural.network import PADDING_ROW
from zoo.models.published.loaders import PrefixLoader, SlidingWindowLoader


def build_events_and_rows(seed):
    rng = np.random.default_rng(seed)
    sequence = np.repeat(np.arange(60), np.append(rng.geometric(0.15, 59), 70))
    indices, activity = (
        np.arange(len(sequence)),
        Categories.of(rng.integers(2, size=len(sequence)), ["a", "b"]),
    )
    events = Events(np.arange(60).astype(str), sequence, activity, indices, indices)
    return events, np.flatnonzero(rng.random(len(events)) < 0.8)


def list_window_rows(events, row, window):
    return list(range(max(events.first[row], row - window + 1), row + 1))


@pytest.mark.parametrize("window", [1, 2, 5, 11, 100])
def test_compute_prefix_ids_equal_exactly_for_equal_windows(window):
    events, _ = build_events_and_rows(window)
    codes = events.activity.codes.astype(np.int64)
    windows = [tuple(codes[list_window_rows(events, row, window)]) for row in range(len(events))]
    ids = compute_prefix_ids(events, codes, window).tolist()
    assert len(set(ids)) == len(set(windows)) == len(set(zip(ids, windows, strict=True)))


@pytest.mark.parametrize("is_training", [False, True])
@pytest.mark.parametrize("window", [1, 5, 64])
def test_prefix_loader_gives_each_row_its_reversed_window(window, is_training):
    events, rows = build_events_and_rows(window)
    codes = events.activity.codes.astype(np.int64)
    loader, actual = PrefixLoader(events, codes, torch.zeros(len(events), 1), window, 0), []
    for batch in loader.iter_batches(rows, np.random.default_rng(0) if is_training else None):
        _, indices, *groups = batch.inputs
        sequences = [tuple(line[line >= 0].tolist()) for group in groups for line in group]
        assert len(set(sequences)) == len(sequences)
        actual += [(row, sequences[index]) for row, index in zip(batch.rows.tolist(), indices, strict=True)]
    assert sorted(actual) == [
        (row, tuple(codes[list_window_rows(events, row, window)][::-1])) for row in rows
    ]


@pytest.mark.parametrize("is_training", [False, True])
@pytest.mark.parametrize("window", [1, 5, 15])
def test_sliding_window_loader_gives_each_row_its_window(window, is_training):
    events, rows = build_events_and_rows(window)
    loader, actual = SlidingWindowLoader(events, (torch.arange(len(events))[:, None],), window=window), []
    for batch in loader.iter_batches(rows, np.random.default_rng(0) if is_training else None):
        indices, input_rows, mask = batch.inputs
        visible_rows = torch.where(mask, input_rows[..., 0], -1).tolist()
        for row, index in zip(batch.rows.tolist(), indices.tolist(), strict=True):
            window_index, position = divmod(index, mask.shape[1])
            actual += [(row, visible_rows[window_index][: position + 1])] * (row != PADDING_ROW)
    assert sorted(actual) == [(row, list_window_rows(events, row, window)) for row in rows]


def test_sliding_window_loader_batch_size_counts_prefixes():
    events, rows = build_events_and_rows(0)
    loader = SlidingWindowLoader(events, (torch.zeros(len(events), 1),), batch_size=32, window=5)
    assert len(loader.plan_batches(rows, np.random.default_rng(0))) == pytest.approx(len(rows) / 32, abs=2)
