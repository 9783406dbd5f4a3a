"""The networks that `architecture=calegari` selects."""

from functools import cache

import numpy as np
import pytest

from harness.fitting.model_spec import ModelSpec
from harness.logs.log import open_log
from harness.logs.simulators.supply import simulate_supply
from tests.support import build_problem, build_training_data
from zoo.models.collaborative.graph import compute_adjacency
from zoo.storage import load_model, save_model

FAST_SETTINGS = {
    "lstm": "epochs=20,learning_rate=0.02",
    "transformer": "epochs=10,learning_rate=0.003,feed_forward_width=16,layers=1",
    "gnn": "epochs=4,learning_rate=0.02",
}
FAMILIES = list(FAST_SETTINGS)
TASKS = ["NE-NEPr", "NV-NMPr"]


@cache
def build_data(task):
    return build_training_data(build_problem(open_log(simulate_supply(30)), task, "collab-cv5"))


@cache
def fit_network(family, task):
    model = ModelSpec.from_text(f"{family}:preset=calegari,{FAST_SETTINGS[family]}").default_model
    model.fit(build_data(task))
    return model


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("family", FAMILIES)
def test_fit_beats_best_constant(family, task):
    data = build_data(task)
    output = fit_network(family, task).predict(data.events, data.only.valid.rows, data.only.target)
    assert data.only.loss(output) < 0.9


@pytest.mark.parametrize("family", FAMILIES)
def test_predict_ignores_later_events(family):
    data, model = build_data("NV-NMPr"), fit_network(family, "NV-NMPr")
    events, target, is_early = data.events, data.only.target, data.events.position < 4
    truncated_events = events.take(is_early)
    expected = model.predict(events, events.row_indices, target)[is_early]
    assert model.predict(truncated_events, truncated_events.row_indices, target) == pytest.approx(
        expected, abs=1e-4
    )


@pytest.mark.parametrize("family", FAMILIES)
def test_load_model_reproduces_predictions(family, tmp_path):
    data, model = build_data("NV-NMPr"), fit_network(family, "NV-NMPr")
    save_model(model, tmp_path)
    arguments = data.events, data.train_rows, data.only.target
    assert load_model(tmp_path).predict(*arguments) == pytest.approx(model.predict(*arguments))


@pytest.mark.parametrize("family", ["lstm", "transformer"])
def test_plan_batches_partitions_rows_into_batches_of_cases(family):
    data = build_data("NV-NMPr")
    model = ModelSpec.from_text(f"{family}:preset=calegari,batch_size=4").default_model
    model.device = "cpu"
    model.fit_inputs(data)
    batches = model.build_loader(data.events).plan_batches(data.train_rows, np.random.default_rng(0))
    rows = np.concatenate([batch.output_rows for batch in batches])
    assert sorted(rows[rows >= 0]) == data.train_rows.tolist()
    assert sorted(len(batch.input_rows) for batch in batches)[1:] == [4] * (len(batches) - 1)


def test_compute_adjacency_normalizes_by_degrees():
    parent_rows = np.array([[-1, -1], [0, -1], [1, 0]])
    adjacency = compute_adjacency(parent_rows, np.array([[0, -1, -1], [1, 0, -1], [2, 1, 0]]))
    expected = [
        [[1, 0, 0], [0, 0, 0], [0, 0, 0]],
        [[2**-0.5, 1 / 2, 0], [0, 2**-0.5, 0], [0, 0, 0]],
        [[3**-0.5, 6**-0.5, 1 / 3], [0, 1 / 2, 6**-0.5], [0, 0, 3**-0.5]],
    ]
    assert adjacency == pytest.approx(np.array(expected))
