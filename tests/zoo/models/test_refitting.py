"""Refits on the training and validation rows, by loss replay or by warm start."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from harness.logs.simulators.traces import build_trace_table
from tests.support import build_problem, build_training_data, simulate_order_table
from zoo.model import Runtime
from zoo.models.neural.lstm import Lstm
from zoo.models.refitting import LossHistory
from zoo.models.trees.lightgbm import LightGBM


@pytest.fixture(scope="module")
def lightgbm_fits():
    """An initial LightGBM fit with its data and loss history, and the refit that replays that history."""
    data = build_training_data(build_problem(simulate_order_table(), "remaining-time"))
    history, initial_model, refit_model = LossHistory(), LightGBM(), LightGBM()
    initial_model.fit(history.attach_recorder(data))
    refit_model.fit(history.build_refit_data(data))
    return SimpleNamespace(data=data, history=history, initial_model=initial_model, refit_model=refit_model)


def test_build_refit_data_adds_validation_rows(lightgbm_fits):
    labels, refit_data = lightgbm_fits.data.only, lightgbm_fits.history.build_refit_data(lightgbm_fits.data)
    np.testing.assert_array_equal(
        refit_data.only.train.rows, np.union1d(labels.train.rows, labels.valid.rows)
    )


def test_refit_stops_at_same_round_as_initial_fit(lightgbm_fits):
    assert (
        lightgbm_fits.refit_model.booster.num_trees() == lightgbm_fits.initial_model.booster.num_trees() < 500
    )


def test_refit_lowers_loss_on_validation_rows(lightgbm_fits):
    labels = lightgbm_fits.data.only
    initial_loss, refit_loss = (
        labels.loss(model.predict(lightgbm_fits.data.events, labels.valid.rows, labels.target))
        for model in (lightgbm_fits.initial_model, lightgbm_fits.refit_model)
    )
    assert refit_loss < initial_loss


def test_truncate_at_best_step_gives_same_model_in_fewer_steps(lightgbm_fits):
    truncated_history, model = lightgbm_fits.history.truncate_at_best_step(), LightGBM()
    model.fit(truncated_history.build_refit_data(lightgbm_fits.data))
    assert truncated_history.last_step < lightgbm_fits.history.last_step
    assert model.booster.model_to_string() == lightgbm_fits.refit_model.booster.model_to_string()


def test_warm_start_preserves_predictions_when_category_codes_change():
    """The second fit adds a new most frequent activity and resource, which shifts all other codes."""
    table = build_trace_table(["ABX", "CBY"] * 60 + ["DDDDDDDE"] * 60)
    data = build_training_data(build_problem(table.assign(resource=table["activity"])))
    labels, events = data.only, data.events
    is_initial = ~events.activity.equals("D", "E")
    train, valid = (samples[is_initial[samples.rows]] for samples in (labels.train, labels.valid))
    source_model = Lstm({"epochs": 5})
    source_model.fit(replace(data, labels=(replace(labels, train=train),)))
    source_model.settings["learning_rate"] = 0.0
    model = source_model.warm_start(data, Runtime())
    assert model.inputs.meanings(events)[0] != source_model.inputs.meanings(events)[0]
    assert (model.predict(events, valid.rows, labels.target).argmax(axis=1) == valid.values).all()
