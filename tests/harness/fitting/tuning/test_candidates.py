"""The ensemble of a study's trials, through the fits of single jobs."""

import shutil

import numpy as np
import pytest

from harness.fitting.executors import cluster
from harness.fitting.fits import run_job
from harness.fitting.jobs import build_job
from harness.fitting.model_spec import ModelSpec
from harness.fitting.options import RunOptions
from harness.fitting.trainer import Trainer
from harness.fitting.tuning.selection import select_members
from tests.support import build_problem, simulate_order_table
from zoo.data.events import UNITS
from zoo.models.ensemble.trials import TrialEnsemble
from zoo.storage import load_model


def create_job(directory, model, trials=None, protocol="temporal"):
    problem = build_problem(simulate_order_table(100), "remaining-time", protocol)
    spec, options = ModelSpec.from_text(model), RunOptions(trials, device="cpu")
    return build_job([(problem, problem.splits[0])], 0, spec, options).relocate(directory)


@pytest.mark.parametrize(
    ("model", "protocol"), [("markov", "temporal"), ("markov", "live"), ("lstm:epochs=1,width=8", "temporal")]
)
def test_run_job_saves_ensemble_of_trials(model, protocol, tmp_path, monkeypatch):
    # After one epoch, a trial can be too poor to join the ensemble.
    monkeypatch.setattr("harness.fitting.tuning.selection._MAX_EXCESS_LOSS", float("inf"))
    fit = run_job(create_job(tmp_path, model, 2, protocol))
    ensemble = load_model(fit.model_directory)
    assert isinstance(ensemble, TrialEnsemble)
    assert sorted(ensemble.weights) == sorted(trial.weight for trial in fit.study.trials)


def test_run_job_with_ensemble_size_one_tests_best_trial(tmp_path):
    fit = run_job(create_job(tmp_path, "markov:ensemble=1", 3))
    assert load_model(fit.model_directory).settings == fit.study.best_trial.settings


def test_run_job_refits_trial_with_corrupt_files(tmp_path):
    job = create_job(tmp_path, "markov", 2)
    expected = run_job(job).read_predictions("remaining-time")
    shutil.rmtree(job.directory)
    shutil.rmtree(job.study_directory / "trial0")
    (job.study_directory / "trial1/model/model.json").write_text("{")
    assert run_job(job).read_predictions("remaining-time").equals(expected)


def test_run_remote_job_continues_study_from_its_files(tmp_path):
    def run_remotely(trial_count, study_files):
        fields = vars(create_job(tmp_path, "markov", trial_count)).copy()
        return cluster._run_remote_job(fields.pop("events"), fields, study_files)[1]

    first_files = run_remotely(2, {})
    second_files = run_remotely(3, first_files)
    assert second_files["study.journal"].startswith(first_files["study.journal"])
    assert "trial2/model/model.json" in second_files.keys() - first_files.keys()


def test_select_members_prefers_complementary_candidates(tmp_path):
    data = Trainer(create_job(tmp_path, "markov", protocol="cv5")).tuning_data
    outputs = [{"remaining-time": data.only.valid.values + bias} for bias in (1, 1.1, -1.2)]
    assert select_members(outputs, data, 2) == pytest.approx({0: 0.55, 2: 0.45}, abs=0.03)


def test_select_members_excludes_diverged_candidate(tmp_path):
    data = Trainer(create_job(tmp_path, "markov", protocol="cv5")).tuning_data
    outputs = [{"remaining-time": data.only.valid.values + bias} for bias in (1, 1.1, 1000)]
    assert select_members(outputs, data, 5).keys() == {0, 1}


def test_score_outputs_ignores_errors_beyond_test_horizon(tmp_path):
    trainer = Trainer(job := create_job(tmp_path, "markov"))
    horizon = job.task_data[0].split.horizon / UNITS[job.task_data[0].unit]
    output = np.minimum(trainer.data.only.valid.values, horizon)
    loss, scores = trainer.score_outputs({"remaining-time": output})
    assert loss == 0 < scores["remaining-time"]
