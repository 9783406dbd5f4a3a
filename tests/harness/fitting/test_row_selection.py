"""The rows that a fit receives under `resource-prefix` and with `max_examples`."""

import numpy as np
import pandas as pd
import pytest

from harness.fitting.fits import run_job
from harness.fitting.jobs import build_job, iter_job_groups
from harness.fitting.model_spec import ModelSpec
from harness.fitting.options import RunOptions
from harness.fitting.trainer import Trainer
from tests.harness.problems.test_resource_task import TASK, get_problem


def build_first_job(model):
    ((_, jobs),) = iter_job_groups([get_problem()], ModelSpec.from_text(model), RunOptions())
    return jobs[0]


def test_iter_job_groups_drops_events_after_longest_scored_label():
    assert build_first_job("markov").events.lengths.max() == 21 < get_problem().events.lengths.max()


def test_iter_job_groups_keeps_all_events_for_lookahead_encoding():
    assert build_first_job("lightgbm:encoding=scap-whole-log").events is get_problem().events


def test_run_job_predictions_are_unchanged_by_truncation(tmp_path):
    problem, truncated_job = get_problem(), build_first_job("lightgbm:rounds=5")
    complete_job = build_job([(problem, problem.splits[0])], 0, truncated_job.spec, RunOptions())
    jobs = truncated_job.relocate(tmp_path / "truncated"), complete_job.relocate(tmp_path / "complete")
    pd.testing.assert_frame_equal(*(run_job(job).read_predictions(TASK) for job in jobs))


@pytest.mark.parametrize("partition", ["train", "valid"])
def test_trainer_max_examples_samples_rows_of_partition(partition):
    all_rows, sampled_rows = (
        getattr(Trainer(build_first_job(model)).data.only, partition).rows
        for model in ("markov", "markov:max_examples=50")
    )
    assert (len(sampled_rows), np.isin(sampled_rows, all_rows).all()) == (50, True)


def test_trainer_max_examples_applies_after_scored_lengths():
    data = Trainer(build_first_job("markov:examples=scored-lengths,max_examples=50")).data
    assert np.isin(data.events.position[data.train_rows] + 1, (10, 20)).tolist() == [True] * 50
