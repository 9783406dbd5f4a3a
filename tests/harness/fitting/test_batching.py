"""The limit on the size of one prediction output, in validation and in testing."""

import numpy as np
import pandas as pd
import pytest

from harness.fitting import training_data
from harness.fitting.prediction import predict_test_rows
from harness.fitting.training_data import TaskFoldData, build_first_fold_data
from tests.support import build_problem, simulate_order_table
from zoo.models.markov import Markov
from zoo.models.refitting import merge_validation_rows


@pytest.fixture(scope="module")
def problem():
    return build_problem(simulate_order_table())


def limit_output_rows(monkeypatch, labels, row_count):
    monkeypatch.setattr(training_data, "_MAX_OUTPUT_VALUES", row_count * len(labels.target.classes))


def test_predict_test_rows_in_batches_equals_single_batch(problem, monkeypatch):
    task_data = TaskFoldData.from_problem(problem, problem.splits[0])
    data, (scorer,) = build_first_fold_data(problem)
    model, batch_sizes = Markov(), []
    model.fit(data)
    expected = predict_test_rows(model, problem.events, task_data, scorer.head)

    limit_output_rows(monkeypatch, data.only, 50)
    predict = model.predict
    model.predict = lambda events, rows, target: (
        batch_sizes.append(len(rows)) or predict(events, rows, target)
    )
    pd.testing.assert_frame_equal(predict_test_rows(model, problem.events, task_data, scorer.head), expected)
    assert max(batch_sizes) < 80 < len(expected)


def test_build_training_data_subsamples_validation_rows_above_limit(problem, monkeypatch):
    full_labels = build_first_fold_data(problem)[0].only
    limit_output_rows(monkeypatch, full_labels, 50)
    sampled_labels = build_first_fold_data(problem)[0].only
    assert len(sampled_labels.valid.rows) == 50
    # A refit still trains on all the validation rows.
    refit_rows = [merge_validation_rows(labels).train.rows for labels in (sampled_labels, full_labels)]
    np.testing.assert_array_equal(*refit_rows)
