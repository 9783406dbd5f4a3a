"""What the published baselines add to the model contract: auxiliary heads, roles, inputs and the preset."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch

from harness.fitting.model_spec import ModelSpec
from harness.logs.log import open_log
from harness.logs.simulators.traces import build_trace_table
from tests.support import build_problem, build_training_data, simulate_order_table
from zoo.data.events import Categories
from zoo.models.published.base import find_rows_with_training_successor
from zoo.models.published.inputs import ACTIVITY, GAP, ROLE
from zoo.models.published.roles import discover_roles, pretrain_embeddings
from zoo.registry import import_model_class
from zoo.settings import get_defaults
from zoo.storage import load_model, save_model

MODEL_NAMES = ["tax-lstm", "camargo-lstm", "process-transformer", "dalstm"]


@cache
def get_order_log():
    return open_log(simulate_order_table(40))


@cache
def build_order_data(task, protocol="cv5"):
    return build_training_data(build_problem(get_order_log(), task, protocol))


def fit_model(name, data, **settings):
    model = import_model_class(name)({"width": 8, "epochs": 1} | settings)
    model.fit(data)
    return model


def predict_rows(model, data, events):
    return model.predict(events, data.train_rows, data.only.target)


@pytest.mark.parametrize(
    ("name", "task", "expected"),
    [
        ("tax-lstm", "next-activity", [GAP]),
        ("tax-lstm", "next-time", [ACTIVITY]),
        ("tax-lstm", "suffix", [ACTIVITY, GAP]),
        ("camargo-lstm", "next-activity", [ROLE]),
        ("camargo-lstm", "next-time", []),
        ("camargo-lstm", "remaining-time", [ACTIVITY, ROLE, GAP]),
    ],
)
def test_load_model_restores_auxiliary_heads_of_task(name, task, expected, tmp_path):
    save_model(fit_model(name, build_order_data(task)), tmp_path)
    model = load_model(tmp_path)
    assert (model.list_auxiliary_features(), len(model.networks[task].heads)) == (expected, 1 + len(expected))


@pytest.mark.parametrize("name", MODEL_NAMES)
def test_fit_ignores_events_of_validation_cases(name):
    data = build_order_data("remaining-time")
    events, is_valid = data.events, data.events.sequences_with(data.only.valid.rows)

    def shift_codes(column):
        return Categories(
            np.where(is_valid, (column.codes + 1) % len(column.names), column.codes), column.names
        )

    changed_events = replace(
        events,
        activity=shift_codes(events.activity),
        time=events.time + is_valid * events.position * 10**11,
        roles={role: shift_codes(column) for role, column in events.roles.items()},
    )
    expected = predict_rows(fit_model(name, data), data, events)
    actual = predict_rows(fit_model(name, replace(data, events=changed_events)), data, events)
    np.testing.assert_array_equal(actual, expected)


def test_find_rows_with_training_successor_excludes_validation_rows_and_other_cases():
    data = build_training_data(build_problem(build_trace_table(["ABCD"] * 20)))
    examples = data.only.train
    # Case 0 continues with validation rows, case 1 has no label at its end, and case 2 has all labels.
    train, valid = (
        replace(examples, rows=np.array(rows)) for rows in ([0, 1, 4, 5, 6, 8, 9, 10, 11], [2, 3])
    )
    data = replace(data, labels=(replace(data.only, train=train, valid=valid),))
    assert data.train_rows[find_rows_with_training_successor(data)].tolist() == [0, 4, 5, 6, 8, 9, 10]


def test_build_auxiliary_examples_has_labels_of_next_event():
    data = build_order_data("next-time")
    model = fit_model("tax-lstm", data)
    (examples,) = model.build_auxiliary_examples(data)
    is_known = examples.values >= 2
    names = np.array(model.features.activities)[examples.values[is_known] - 2]
    assert is_known.mean() > 0.5
    assert names.tolist() == data.events.activity[examples.rows[is_known] + 1].text().tolist()


@pytest.mark.parametrize(("name", "expected"), [("dalstm", True), ("tax-lstm", False)])
def test_predict_depends_on_attributes_only_if_data_aware(name, expected):
    data = build_order_data("remaining-time")
    model, rows = fit_model(name, data), data.events.row_indices[::-1]
    attributes = {key: column[rows] for key, column in data.events.attributes.items()}
    outputs = [predict_rows(model, data, replace(data.events, attributes=attributes))]
    outputs.append(predict_rows(model, data, data.events))
    assert (not np.array_equal(*outputs)) == expected


def test_discover_roles_groups_resources_with_correlated_profiles():
    events = open_log(build_trace_table(["AABCC"] * 4)).events
    resources = Categories.of(np.tile([0, 1, 2, 3, 3], 4), ["r1", "r2", "r3", "r4"])
    roles = discover_roles(replace(events, roles={"resource": resources}), events.row_indices, 0.85)
    assert roles["r1"] == roles["r2"]
    assert len({roles["r1"], roles["r3"], roles["r4"]}) == 3


def test_pretrain_embeddings_aligns_activities_with_their_roles():
    pair_counts = np.pad(5 * np.eye(3), ((2, 0), (2, 0)))
    activities, roles = (
        torch.nn.functional.normalize(table[2:]) for table in pretrain_embeddings(pair_counts, 8, 0)
    )
    assert (activities @ roles.T).argmax(dim=1).tolist() == [0, 1, 2]


def test_fit_keeps_pretrained_embeddings_frozen():
    model = fit_model("camargo-lstm", build_order_data("next-activity"))
    embeddings = model.networks["next-activity"].body.embeddings
    codes = model.build_matrices(build_order_data("next-activity").events)[0]
    pair_counts = np.zeros(model.layout.level_counts)
    pair_counts[tuple(codes[build_order_data("next-activity").train_rows].T)] = 1
    torch.testing.assert_close(
        [table.weight.data for table in embeddings], pretrain_embeddings(pair_counts, 8, 0)
    )


@pytest.mark.parametrize("name", MODEL_NAMES)
def test_fit_accepts_paper_preset(name):
    settings = get_defaults(ModelSpec.from_text(f"{name}:preset=paper,epochs=1,width=8").space)
    data = build_order_data("next-activity")
    assert not settings["average_weights"]
    assert np.allclose(predict_rows(fit_model(name, data, **settings), data, data.events).sum(axis=1), 1)
