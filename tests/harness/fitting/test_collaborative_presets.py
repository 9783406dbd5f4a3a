"""The settings that `preset=calegari` relies on: class weights, losses and architectures."""

from dataclasses import replace

import numpy as np
import pytest

from harness.benchmark.plans import build_plans
from harness.benchmark.suites import BenchmarkConfig
from harness.fitting.jobs import build_job
from harness.fitting.model_spec import ModelSpec
from harness.fitting.options import RunOptions
from harness.fitting.results import create_unscored_result
from harness.fitting.trainer import Trainer
from harness.logs.log import open_log
from harness.logs.simulators.supply import simulate_supply
from tests.support import build_problem, build_training_data
from zoo.errors import UserError
from zoo.model import Examples, Kind
from zoo.settings import count_combinations, get_defaults
from zoo.storage import load_model, save_model


@pytest.fixture(scope="module")
def problem():
    return build_problem(open_log(simulate_supply(30)), "NE-NEPr", "collab-cv5")


@pytest.mark.parametrize(("class_weighting", "exponent"), [("balanced", 1), ("auto", 0.5), ("none", 0)])
def test_trainer_weights_classes_by_power_of_frequency(problem, class_weighting, exponent):
    spec = ModelSpec.from_text(f"markov:class_weighting={class_weighting}")
    train = Trainer(build_job([(problem, problem.splits[0])], 0, spec, RunOptions())).data.only.train
    expected = np.bincount(train.values)[train.values] ** -float(exponent)
    assert train.weights == pytest.approx(expected / expected.mean())


@pytest.mark.parametrize("family", ["random-forest", "xgboost", "lstm", "transformer", "gnn"])
def test_from_text_calegari_preset_has_nothing_to_tune(family):
    assert count_combinations(ModelSpec.from_text(f"{family}:preset=calegari").space) == 1


def test_from_result_keeps_architecture(problem):
    spec = ModelSpec.from_text("lstm:preset=calegari")
    result = replace(create_unscored_result(problem, spec.name, 0, ""), settings=[get_defaults(spec.space)])
    assert ModelSpec.from_result(result, Kind.CLASS).model_class.__name__ == "CalegariLstm"


def test_from_text_rejects_unknown_architecture():
    with pytest.raises(UserError, match="Did you mean 'calegari'"):
        ModelSpec.from_text("lstm:architecture=calegary")


def test_xgboost_squared_loss_predicts_mean_after_loading(problem, tmp_path):
    data = build_training_data(build_problem(problem.log, "NV-PrT", "collab-cv5"))
    rows = data.train_rows
    train = Examples(rows, np.random.default_rng(0).lognormal(3, 1.5, len(rows)), np.ones(len(rows)))
    model = ModelSpec.from_text("xgboost:preset=calegari,rounds=20").default_model
    model.fit(replace(data, labels=(replace(data.only, train=train),)))
    save_model(model, tmp_path)
    predictions = load_model(tmp_path).predict(data.events, rows, data.only.target)
    assert predictions.mean() == pytest.approx(train.values.mean(), rel=0.1)


def test_build_plans_accepts_two_architectures_of_one_family():
    (plan,) = build_plans(
        [BenchmarkConfig(logs=["simulated-orders"], models=["lstm", "lstm:preset=calegari"])]
    )
    assert {"Lstm", "CalegariLstm"} <= {spec.model_class.__name__ for spec in plan.specs}
