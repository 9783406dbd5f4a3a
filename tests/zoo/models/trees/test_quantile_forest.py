"""The quantile regression forest."""

from dataclasses import replace

import numpy as np
import pytest

from harness.logs.simulators.traces import build_trace_table
from tests.support import build_problem, build_training_data
from zoo.models.ensemble.bins import discretize_labels
from zoo.models.trees.quantile_forest import QuantileForest


@pytest.mark.parametrize("durations", [(1, 30), (1, 2, 30), (0, 1, 2, 3, 4, 5, 30)])
def test_fit_separates_small_number_of_bins(durations):
    table = build_trace_table([f"{name}Z" for name in "ABCDEFG"[: len(durations)]] * 60)
    data = build_training_data(build_problem(table, "next-time"))
    y_true = np.array(durations, dtype=float)[data.events.activity.codes.clip(max=len(durations) - 1)]
    labels, forest = data.only, QuantileForest()
    train, valid = (replace(samples, values=y_true[samples.rows]) for samples in (labels.train, labels.valid))
    _, binned = discretize_labels(replace(labels, train=train, valid=valid))
    forest.fit(replace(data, labels=(binned,)))
    assert binned.loss(forest.predict(data.events, valid.rows, binned.target)) < 0.02
