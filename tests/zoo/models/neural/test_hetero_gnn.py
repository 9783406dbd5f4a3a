"""`hetero-gnn` on a simulated object-centric log. The contract test covers case logs."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from harness.benchmark.contract_checks import ModelUnderTest
from harness.fitting.model_spec import ModelSpec
from harness.fitting.prediction import check_causality
from harness.logs.log import open_log
from tests.object_logs import ORDER_OPTIONS, simulate_object_table
from zoo.inference.heads.base import ContractError, Prefixes
from zoo.model import Kind
from zoo.storage import load_model, save_model

TABLE = simulate_object_table(20, seed=1)


@pytest.fixture(scope="module")
def log():
    return open_log(simulate_object_table(200), replace(ORDER_OPTIONS, keep=["cost", "object:weight"]))


@pytest.fixture(scope="module")
def fit(log):
    spec = ModelSpec.from_text("hetero-gnn:epochs=3,width=32,dropout=0,learning_rate=0.02")
    return ModelUnderTest(spec, Kind.CLASS).fit_on_log(log)


def predict_table(fit, log, table, model=None):
    """Return the class probabilities after each event of each order, indexed by event id."""
    events = log.schema.read_events(table)
    output = (model or fit.model).predict(events, events.row_indices, fit.head.target)
    return pd.DataFrame(output, events.roles["event"].text(), fit.head.target.classes)


def test_predict_uses_events_of_related_objects(fit, log):
    predictions = predict_table(fit, log, TABLE).filter(like="review", axis="index").idxmax(axis="columns")
    event_ids = set(TABLE["ocel:eid"])
    expected = [
        "refund" if key.replace("review", "refund") in event_ids else "ship" for key in predictions.index
    ]
    assert predictions.tolist() == expected


def test_predict_is_unchanged_if_later_events_of_all_objects_are_removed(fit, log):
    expected, event_ids = predict_table(fit, log, TABLE), TABLE["ocel:eid"].unique()
    # Some cuts separate events with equal timestamps.
    for event_count in range(1, len(event_ids), 4):
        actual = predict_table(fit, log, TABLE[TABLE["ocel:eid"].isin(event_ids[:event_count])])
        np.testing.assert_allclose(actual, expected.loc[actual.index], atol=1e-5)


def test_predict_accepts_table_without_related_objects(fit, log):
    predictions = predict_table(fit, log, TABLE[TABLE["ocel:type"] == "order"])
    np.testing.assert_allclose(predictions.sum(axis="columns"), 1)


def test_predict_ignores_unseen_object_type(fit, log):
    trucks = TABLE.drop_duplicates("ocel:eid").assign(**{"ocel:oid": "t", "ocel:type": "truck"})
    table = pd.concat([TABLE, trucks], ignore_index=True)
    np.testing.assert_allclose(predict_table(fit, log, table), predict_table(fit, log, TABLE), atol=1e-5)


def test_load_model_reproduces_predictions(fit, log, tmp_path):
    save_model(fit.model, tmp_path)
    actual = predict_table(fit, log, TABLE, load_model(tmp_path))
    np.testing.assert_allclose(actual, predict_table(fit, log, TABLE), atol=1e-6)


def test_check_causality_rejects_model_that_reads_later_events_of_other_objects(fit, log):
    class LookaheadModel:
        def predict(self, events, rows, target):
            is_late = events.all_objects.time.max() > np.quantile(log.events.time, 0.75)
            return np.eye(len(target.classes))[np.full(len(rows), int(is_late))]

    prefixes, model = Prefixes.from_rows(log.events, log.events.row_indices), LookaheadModel()
    with pytest.raises(ContractError, match="not causal"):
        check_causality(model, prefixes, model.predict(log.events, prefixes.rows, fit.head.target), fit.head)
