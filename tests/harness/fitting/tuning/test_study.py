"""Optuna studies, with synthetic objectives."""

import math
import os
import signal
import subprocess
import sys

import optuna
import pytest
from optuna.storages import JournalStorage
from optuna.storages.journal import JournalFileBackend

from harness.fitting.tuning.study import JOURNAL_FILE
from tests import objectives
from tests.objectives import create_study, evaluate_quadratic, list_calls
from tests.support import ROOT
from zoo.settings import Choice

KILLED_STUDY_SCRIPT = """
import pathlib, sys
from tests import objectives
objectives.create_study(pathlib.Path(sys.argv[1]), objectives.kill_process_in_third_trial).optimize(3)
"""


def summarize_trials(trials):
    return [(trial.settings, trial.state, trial.loss) for trial in trials]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return create_study(tmp_path_factory.mktemp("study"), evaluate_quadratic)


@pytest.fixture(scope="module")
def trials(study):
    return study.optimize(20)


def test_optimize_starts_with_defaults(trials):
    assert trials[0].settings == {"x": 0.9, "n": 2, "kind": "a", "fixed": 7}


def test_optimize_prunes_trials_with_high_loss(trials):
    assert {trial.state for trial in trials} == {"complete", "pruned"}


def test_optimize_finds_minimum(study, trials):
    assert study.search.build_record(trials).best_trial.settings["x"] == pytest.approx(0.3, abs=0.05)


def test_build_record_ranks_influential_setting_first(study, trials):
    assert next(iter(study.search.build_record(trials).importances)) == "x"


def test_optimize_writes_journal_that_optuna_loads(study, trials):
    storage = JournalStorage(JournalFileBackend(str(study.directory / JOURNAL_FILE)))
    loaded_study = optuna.load_study(study_name=None, storage=storage)
    assert [trial.params["x"] for trial in loaded_study.trials] == [trial.settings["x"] for trial in trials]


def test_optimize_with_fewer_trials_returns_first_trials(study, trials):
    assert study.optimize(4) == trials[:4]
    assert len(list_calls(study.directory)) == 20


def test_optimize_depends_on_seed(trials, tmp_path):
    other_trials = create_study(tmp_path, evaluate_quadratic, seed=1).optimize(2)
    assert other_trials[1].settings != trials[1].settings


def test_optimize_continued_in_steps_equals_uninterrupted_study(trials, tmp_path):
    for trial_count in (3, 5, 12):
        continued_trials = create_study(tmp_path, evaluate_quadratic).optimize(trial_count)
    assert summarize_trials(continued_trials) == summarize_trials(trials[:12])
    assert list_calls(tmp_path) == [f"trial{number}" for number in range(12)]


def test_optimize_after_sigkill_repeats_no_finished_trial(trials, tmp_path):
    process = subprocess.run([sys.executable, "-c", KILLED_STUDY_SCRIPT, tmp_path], cwd=ROOT, check=False)
    assert process.returncode == -signal.SIGKILL
    resumed_trials = create_study(tmp_path, evaluate_quadratic).optimize(5)
    assert summarize_trials(resumed_trials) == summarize_trials(trials[:5])
    assert list_calls(tmp_path) == [f"trial{number}" for number in range(5)]


@pytest.mark.parametrize(("suffix", "call_count"), [('{"op_code": 4, "wor', 3), ("corrupt\n" * 2, 5)])
def test_optimize_recovers_from_damaged_journal(suffix, call_count, trials, tmp_path):
    study = create_study(tmp_path, evaluate_quadratic)
    study.optimize(2)
    with (tmp_path / JOURNAL_FILE).open("a") as stream:
        stream.write(suffix)
    assert summarize_trials(study.optimize(3)) == summarize_trials(trials[:3])
    assert len(list_calls(tmp_path)) == call_count


def test_optimize_with_two_workers_runs_trials_concurrently(tmp_path):
    parallel_trials = create_study(tmp_path, objectives.wait_for_second_trial).optimize(4, worker_count=2)
    assert [trial.state for trial in parallel_trials] == ["complete"] * 4
    assert len({trial.scores["pid"] for trial in parallel_trials} - {os.getpid()}) == 2


def test_optimize_stops_in_first_trial_when_time_budget_expires(tmp_path):
    def report_one_step(settings, on_step, directory):
        return 1.0, {"continues": on_step(0, 1.0)}

    (trial,) = create_study(tmp_path, report_one_step).optimize(math.inf, time_budget=1e-9)
    assert not trial.scores["continues"]


def fail_for_kind_b(settings, on_step, directory):
    if settings["kind"] == "b":
        raise ValueError("kind b is unsupported")
    return evaluate_quadratic(settings, on_step, directory)


def test_optimize_continues_after_failed_trial(tmp_path):
    failing_trials = create_study(tmp_path, fail_for_kind_b).optimize(8)
    assert len(failing_trials) == 8
    assert "ValueError: kind b is unsupported" in {trial.error for trial in failing_trials}


def test_optimize_raises_error_of_defaults(tmp_path):
    with pytest.raises(ValueError, match="kind b"):
        create_study(tmp_path, fail_for_kind_b, {"kind": Choice("b", ("a", "b"))}).optimize(2)


def test_optimize_evaluates_each_grid_point_once(tmp_path):
    space = {"x": Choice(0.3, (0.3, 0.5, 0.7, 0.9)), "kind": Choice("a", ("a", "b"))}
    grid_trials = create_study(tmp_path, evaluate_quadratic, space).optimize(20)
    assert [trial.state for trial in grid_trials] == ["complete"] * 8
    assert len({tuple(trial.settings.values()) for trial in grid_trials}) == 8


def test_optimize_projects_portfolio_on_space(tmp_path):
    portfolio = [{"x": 0.9, "fixed": 1}, {"x": 1.5, "n": 4, "kind": "c", "fixed": 1}]
    second_trial = create_study(tmp_path, evaluate_quadratic, portfolio=portfolio).optimize(2)[1]
    assert second_trial.settings == {"x": 1.0, "n": 4, "kind": "a", "fixed": 7}
