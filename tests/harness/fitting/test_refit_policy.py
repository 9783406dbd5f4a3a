"""The refit policy of a run, and the settings that override it."""

from typing import ClassVar

import numpy as np
import pytest

from harness.fitting.fits import run_job
from harness.fitting.jobs import iter_job_groups
from harness.fitting.model_spec import ModelSpec
from harness.fitting.naive_rules import predict_naive_rules
from harness.fitting.options import RunOptions
from harness.fitting.refit_policy import apply_refit_policy
from harness.logs.simulators.traces import build_trace_table
from harness.scoring.results import NaiveRule
from tests.support import build_problem, simulate_order_table
from zoo import registry
from zoo.models.baseline import Baseline
from zoo.settings import Fixed


class RecordingModel(Baseline):
    """A plug-in that records the settings and the training samples of each fit."""

    calls: ClassVar[list] = []

    def fit(self, data):
        self.calls.append((self.settings, data.only.train))
        super().fit(data)


class SelfRefittingModel(RecordingModel):
    space: ClassVar = {"refit": Fixed(True)}


class RowLimitModel(RecordingModel):
    refit_rows = 10


@pytest.fixture(scope="module")
def problem():
    return build_problem(simulate_order_table(60), protocol="temporal")


@pytest.fixture
def record_fits(problem, monkeypatch, tmp_path):
    monkeypatch.setenv("PPM_ZOO_CACHE", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(RecordingModel, "calls", [])
    for model_class in (RecordingModel, SelfRefittingModel, RowLimitModel):
        monkeypatch.setitem(
            registry.BUILT_IN, model_class.__name__, (f"{__name__}:{model_class.__name__}", "")
        )

    def run_model(name, refit):
        spec = apply_refit_policy(ModelSpec.from_text(name), refit)
        ((_, (job,)),) = iter_job_groups([problem], spec, RunOptions())
        return run_job(job), RecordingModel.calls

    return run_model


@pytest.mark.parametrize(
    ("name", "policy", "expected"),
    [
        ("RecordingModel", True, True),
        ("RecordingModel", False, False),
        ("RecordingModel:refit=false", True, False),
        ("RecordingModel:refit_rows=5000", False, True),
        ("RecordingModel:refit_rows=10", True, False),
        ("RowLimitModel", True, False),
    ],
)
def test_run_job_refits_by_policy_unless_name_overrides_it(record_fits, name, policy, expected):
    fit, calls = record_fits(name, policy)
    assert (fit.is_refitted, len(calls)) == (expected, 1 + expected)


def test_run_job_refits_plugin_on_validation_rows_with_recency_weights(record_fits, problem):
    _, ((_, initial), (_, refitted)) = record_fits("RecordingModel", True)
    split = problem.splits[0]
    weights = refitted.weights[np.argsort(problem.events.time[split.visible][refitted.rows])]
    assert len(initial.rows) < len(refitted.rows) == (split.train | split.valid).sum()
    assert (np.diff(weights) >= 0).all()
    assert weights[-1] > 10 * weights[0]


@pytest.mark.parametrize(
    ("settings", "policy", "expected"), [("", False, False), (":refit_rows=5000", False, True)]
)
def test_run_job_passes_decision_to_self_refitting_model(record_fits, settings, policy, expected):
    _, calls = record_fits(f"SelfRefittingModel{settings}", policy)
    assert [settings["refit"] for settings, _ in calls] == [expected]


@pytest.mark.usefixtures("record_fits")
def test_from_text_shows_class_row_limit_in_name():
    assert ModelSpec.from_text("RowLimitModel").name == "RowLimitModel:refit_rows=10"


@pytest.mark.parametrize(("policy", "expected"), [(True, "C"), (False, "B")])
def test_predict_naive_rules_follows_refit_policy(policy, expected):
    # B is the majority class before the test period, but C replaces it in the recent cases.
    problem = build_problem(build_trace_table(["ABBBB"] * 50 + ["ACCCC"] * 50), protocol="temporal")
    assert set(predict_naive_rules(problem, policy)[NaiveRule.MAJORITY_CLASS]["prediction"]) == {expected}
