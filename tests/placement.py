"""Test models that report their worker process and GPU, and a script that fits them on a Ray cluster."""

import json
import os
import sys
import time
from pathlib import Path
from unittest import mock

from harness.fitting.executors import cluster
from harness.fitting.executors.pool import run_jobs
from harness.fitting.fits import FitFailure
from harness.fitting.jobs import iter_job_groups
from harness.fitting.model_spec import ModelSpec
from harness.fitting.options import RunOptions
from harness.logs.simulators.traces import build_trace_table
from tests.support import build_problem
from zoo import registry
from zoo.errors import UserError
from zoo.models.baseline import Baseline


class WorkerProbeModel(Baseline):
    """Raises a `UserError` whose message is a JSON object with the process ID, visible GPUs and device."""

    def fit(self, data):
        gpus = os.environ.get("CUDA_VISIBLE_DEVICES")
        raise UserError(json.dumps({"process": os.getpid(), "gpus": gpus, "device": self.runtime.device}))


class GpuProbeModel(WorkerProbeModel):
    """Requires PyTorch, so that the scheduler assigns it a GPU."""

    requirements = ("torch",)


class BarrierProbeModel(GpuProbeModel):
    """Blocks until two worker processes have started a fit, so that one worker cannot run all fits."""

    def fit(self, data):
        barrier_directory = self.runtime.scratch.parents[2] / "barrier"
        barrier_directory.mkdir(exist_ok=True)
        (barrier_directory / str(os.getpid())).touch()
        deadline = time.monotonic() + 120
        while len(list(barrier_directory.iterdir())) < 2 and time.monotonic() < deadline:
            time.sleep(0.05)
        super().fit(data)


class SleepModel(Baseline):
    """Sleeps for 120 seconds in `fit`."""

    def fit(self, data):
        time.sleep(120)


def collect_failure_messages(class_paths, options):
    """Fit each model of `class_paths` on a different fold, and return each failure message, or None."""
    problem, jobs = build_problem(build_trace_table(["ABC", "ACB"] * 10)), []
    for fold, class_path in enumerate(class_paths):
        with mock.patch.dict(registry.BUILT_IN, probe=(class_path, "")):
            ((_, fold_jobs),) = iter_job_groups([problem], ModelSpec.from_text("probe"), options)
        jobs.append(fold_jobs[fold])
    outcomes = run_jobs(jobs, options)
    return [outcome.message if isinstance(outcome, FitFailure) else None for outcome in outcomes]


if __name__ == "__main__":
    ray_address = os.environ["RAY_ADDRESS"]
    device = cluster.connect_to_cluster(ray_address, "auto")
    messages = collect_failure_messages(sys.argv[1:], RunOptions(ray_address=ray_address))
    Path("cluster_result.json").write_text(json.dumps([device, messages]))
