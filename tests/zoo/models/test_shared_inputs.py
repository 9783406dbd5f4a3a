"""The trials of a study share their inputs, and a cached input does not change a fit."""

import copy
from dataclasses import replace
from functools import cache
from unittest import mock

import lightgbm
import numpy as np
import pytest

from harness.benchmark.contract_checks import TASK_AND_PROTOCOL_BY_KIND
from harness.fitting.training_data import build_first_fold_data
from harness.logs.log import open_log
from harness.problems.problem import Problem
from harness.problems.tasks.task import find_task
from tests.support import simulate_order_table
from zoo.model import Kind, Runtime
from zoo.models.inputs import Inputs
from zoo.models.neural.lstm import Lstm
from zoo.models.trees.lightgbm import LightGBM

BUDGETS = {LightGBM: {"rounds": 5}, Lstm: {"epochs": 1, "width": 8}}


@cache
def build_fold_data():
    task, protocol = TASK_AND_PROTOCOL_BY_KIND[Kind.CLASS]
    return build_first_fold_data(
        Problem.from_task(open_log(simulate_order_table(80)), find_task(task), protocol)
    )[0]


def build_uncached_data():
    data = build_fold_data()
    return replace(data, events=copy.copy(data.events))


def fit_and_predict(model_class, data, seed=0, **settings):
    model = model_class(BUDGETS[model_class] | settings, Runtime(seed=seed))
    model.fit(data)
    return model.predict(data.events, data.only.valid.rows, data.only.target)


@pytest.mark.parametrize(
    ("model_class", "owner", "builder"),
    [(LightGBM, lightgbm.Dataset, "_lazy_init"), (Lstm, Inputs, "_compute_tensors")],
)
def test_fit_builds_inputs_once_per_encoding(model_class, owner, builder):
    data = build_uncached_data()
    with mock.patch.object(owner, builder, autospec=True, side_effect=getattr(owner, builder)) as spy:
        for index, encoding in enumerate(["default", "rich"] * 2, 1):
            fit_and_predict(model_class, data, encoding=encoding, learning_rate=0.01 * index)
    assert spy.call_count == 2


@pytest.mark.parametrize("model_class", BUDGETS)
def test_fit_after_other_fits_equals_uncached_fit(model_class):
    """The earlier fits have the same rows, but other settings, weights, labels and seeds."""
    data = build_uncached_data()
    train = data.only.train
    other_train = replace(train, values=train.values[::-1], weights=np.linspace(0.1, 5, len(train.rows)))
    fit_and_predict(model_class, data, seed=1)
    fit_and_predict(
        model_class, replace(data, labels=(replace(data.only, train=other_train),)), learning_rate=0.02
    )
    np.testing.assert_array_equal(
        fit_and_predict(model_class, data), fit_and_predict(model_class, build_uncached_data())
    )


def test_tensors_modified_in_place_leave_cache_unchanged():
    data = build_uncached_data()
    inputs = Inputs.fit({}, data)
    inputs.tensors(data.events, "cpu")[1].zero_()
    assert inputs.tensors(data.events, "cpu")[1].any()


def test_remember_evicts_least_recently_used_value():
    events, computed_keys = build_uncached_data().events, []
    for key in "abacab":
        events.remember("slot", key, lambda key=key: computed_keys.append(key), capacity=2)
    assert computed_keys == list("abcb")
