"""Tests of the default feature encoding."""

import numpy as np
import pandas as pd

from harness.logs.log import open_log
from harness.logs.simulators.traces import START_TIME, build_trace_table
from tests.support import build_problem, build_training_data, simulate_order_table
from zoo.features.encoder import Encoder


def encode_features(log, table=None):
    """Fit an encoder on `log`, and return the feature matrix of `table`, by default that of `log`."""
    encoder = Encoder.fit({}, build_training_data(build_problem(log)))
    events = log.events if table is None else log.schema.read_events(table)
    return pd.DataFrame(encoder.matrix(events), columns=encoder.names)


def test_matrix_is_invariant_to_shift_by_whole_weeks():
    table = simulate_order_table()
    table["deadline"] = table.groupby("case", observed=True)["timestamp"].transform("min").dt.ceil("7D")
    log, offset = open_log(table), pd.Timedelta(weeks=57)
    shifted_table = table.assign(timestamp=table["timestamp"] + offset, deadline=table["deadline"] + offset)
    features = encode_features(log, table)
    assert "seconds until deadline" in features
    pd.testing.assert_frame_equal(features, encode_features(log, shifted_table))


def test_matrix_does_not_identify_cases_in_log_that_spans_seconds():
    table = build_trace_table(["AB"] * 40)
    table["timestamp"] = START_TIME + pd.to_timedelta(np.arange(80), unit="s")
    assert len(encode_features(open_log(table)).drop_duplicates()) == 2


def test_matrix_forward_fills_attribute():
    log = open_log(simulate_order_table())
    table = build_trace_table([["Receive order", "Check credit", "Approve order"]])
    features = encode_features(log, table.assign(credit_score=[None, 640, None]))
    np.testing.assert_array_equal(features["credit_score"], [np.nan, 640, 640])


def test_fit_builds_vocabulary_from_training_rows_only():
    problem = build_problem(build_trace_table([["A", f"only in case {index}"] for index in range(50)]))
    vocabulary = Encoder.fit({}, build_training_data(problem)).blocks[0].activities
    assert set(vocabulary) == set(problem.events.activity.text()[problem.splits[0].train])
    assert len(vocabulary) == 33
