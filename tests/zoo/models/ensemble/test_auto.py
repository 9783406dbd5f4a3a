"""Fitting and prediction of the `auto` ensemble."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from harness.logs.simulators.traces import build_trace_table
from tests.support import build_problem, build_training_data, simulate_order_table
from zoo.model import Runtime
from zoo.models.ensemble import auto
from zoo.models.ensemble.auto import Auto
from zoo.models.ensemble.weights import compute_cross_fitted_outputs
from zoo.storage import load_model, save_model


def predict_valid_rows(model, data):
    return model.predict(data.events, data.only.valid.rows, data.only.target)


@pytest.mark.parametrize(("use_recency_weights", "expected"), [(False, "B"), (True, "C")])
def test_fit_follows_concept_drift_only_with_recency_weights(use_recency_weights, expected):
    table = build_trace_table(["AB"] * 130 + ["AC"] * 130)
    data, model = build_training_data(build_problem(table, protocol="temporal")), Auto()
    model.fit(replace(data, labels=(replace(data.only, for_later=use_recency_weights),)))
    probabilities = model.predict(data.events, data.events.first_rows, data.only.target)
    assert data.only.target.classes[probabilities.mean(axis=0).argmax()] == expected


def test_held_out_output_returns_cross_fitted_predictions(monkeypatch):
    outputs = []

    def record_outputs(*args):
        outputs.append(compute_cross_fitted_outputs(*args))
        return outputs[-1]

    monkeypatch.setattr(auto, "compute_cross_fitted_outputs", record_outputs)
    data, model = build_training_data(build_problem(build_trace_table(["AB", "AC"] * 20))), Auto()
    model.fit(data)
    assert model.held_out_output(data.only.target) is outputs[0]


def test_held_out_output_is_computed_before_refit():
    data, model = build_training_data(build_problem(simulate_order_table(150))), Auto()
    model.fit(data)
    refit_loss = data.only.loss(predict_valid_rows(model, data))
    assert refit_loss < data.only.loss(model.held_out_output(data.only.target)) < 0.5


@pytest.mark.parametrize("budget_seconds", [0.5, 30, 100])
def test_fit_returns_usable_model_within_time_budget(budget_seconds, monkeypatch):
    """Use a fake clock that advances by 0.1 s per call and by 1 s per training step."""
    clock = SimpleNamespace(seconds=0.0)

    def read_clock():
        clock.seconds += 0.1
        return clock.seconds

    def add_step_delay(original_fit):
        def fit_with_delay(self, data):
            def on_step(step, loss):
                clock.seconds += 1
                return data.report(step, loss)

            original_fit(self, replace(data, report=on_step))

        return fit_with_delay

    monkeypatch.setattr(auto, "time", SimpleNamespace(monotonic=read_clock))
    for member_class, original_fit in {member: member.fit for member in Auto.built_from()}.items():
        monkeypatch.setattr(member_class, "fit", add_step_delay(original_fit))
    data = build_training_data(build_problem(simulate_order_table(100)))
    model = Auto(runtime=Runtime(seconds=budget_seconds))
    model.fit(data)
    assert clock.seconds < max(budget_seconds, 3)
    assert data.only.loss(model.held_out_output(data.only.target)) < 0.5


@pytest.fixture(scope="module")
def regression_data():
    return build_training_data(build_problem(simulate_order_table(300), "remaining-time"))


@pytest.fixture(scope="module")
def clipped_model(regression_data):
    """A regression ensemble that is forced to select the narrowest clipping interval."""
    model = Auto({"refit": False})
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr("zoo.models.ensemble.bins.MIN_RELATIVE_GAIN", 10)
        model.fit(regression_data)
    return model


@pytest.fixture
def loaded_model(clipped_model, tmp_path):
    save_model(clipped_model, tmp_path)
    return load_model(tmp_path)


def test_held_out_output_includes_clipping(clipped_model, regression_data):
    labels, predictions = regression_data.only, predict_valid_rows(clipped_model, regression_data)
    held_out_loss = labels.loss(clipped_model.held_out_output(labels.target))
    assert labels.loss(predictions) == pytest.approx(held_out_loss, rel=0.02)


def test_load_restores_clipped_predictions(clipped_model, loaded_model, regression_data):
    expected = predict_valid_rows(clipped_model, regression_data)
    assert predict_valid_rows(loaded_model, regression_data) == pytest.approx(expected)


def test_predict_applies_clipper(loaded_model, regression_data):
    clipped = predict_valid_rows(loaded_model, regression_data)
    loaded_model.clippers.clear()
    unclipped = predict_valid_rows(loaded_model, regression_data)
    assert (np.abs(unclipped - clipped) > 0.01).mean() > 0.1


def test_predict_is_exact_for_constant_duration():
    data = build_training_data(build_problem(build_trace_table(["ABC", "ACB"] * 30), "next-time"))
    model = Auto()
    model.fit(data)
    assert predict_valid_rows(model, data) == pytest.approx(data.only.valid.values)


def test_fit_selects_median_for_pure_noise(regression_data):
    labels, model = regression_data.only, Auto({"refit": False})
    noise = np.random.default_rng(0).exponential(size=len(regression_data.events))
    train, valid = (replace(samples, values=noise[samples.rows]) for samples in (labels.train, labels.valid))
    median = np.median(train.values)

    def compute_loss(output):
        return np.abs(output - valid.values).sum() / np.abs(median - valid.values).sum()

    model.fit(
        replace(regression_data, labels=(replace(labels, train=train, valid=valid, loss=compute_loss),))
    )
    assert predict_valid_rows(model, regression_data) == pytest.approx(median)
    assert model.held_out_output(labels.target) == pytest.approx(median)
