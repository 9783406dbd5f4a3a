"""Assignment of cores and GPUs to local jobs."""

import json
import os
import sys

import joblib
import pytest
from joblib.externals.loky import get_reusable_executor
from threadpoolctl import threadpool_info, threadpool_limits

from harness import api
from harness.fitting.executors import cluster, pool
from harness.fitting.options import RunOptions
from tests.placement import collect_failure_messages
from tests.support import ROOT, run_command, simulate_order_table
from zoo.errors import UserError


@pytest.mark.parametrize(
    ("omp_num_threads", "job_count", "expected_threads"),
    [("", 1, 8), ("3", 1, 3), ("6,2", 2, 3), ("64", 1, 8), ("1", 4, 1), ("0", 1, 8), ("many", 2, 4)],
)
def test_runtime_divides_allowed_cores_among_jobs(omp_num_threads, job_count, expected_threads, monkeypatch):
    monkeypatch.setattr(joblib, "cpu_count", lambda: 8)
    monkeypatch.setenv("OMP_NUM_THREADS", omp_num_threads)
    assert RunOptions(jobs=job_count).runtime.threads == expected_threads


def test_import_harness_applies_thread_limit_to_rayon_and_pyarrow(monkeypatch):
    monkeypatch.delenv("RAYON_NUM_THREADS", raising=False)
    script = "import harness, os, pyarrow; print(os.environ['RAYON_NUM_THREADS'], pyarrow.cpu_count())"
    process = run_command(sys.executable, "-c", script, cwd=ROOT, OMP_NUM_THREADS="1")
    assert process.stdout.split() == ["1", "1"]


def test_run_jobs_limits_blas_threads(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    thread_pools = []
    monkeypatch.setattr(pool, "run_job", lambda job: thread_pools.extend(threadpool_info()))
    with threadpool_limits(2):
        collect_failure_messages(["zoo.models.baseline:Baseline"], RunOptions())
    assert {info["num_threads"] for info in thread_pools if info["user_api"] == "blas"} == {1}


def test_run_jobs_distributes_workers_over_visible_gpus(tmp_path, monkeypatch):
    """The driver's GPU count is mocked."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(pool, "count_gpus", lambda: 2)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,5")
    try:
        messages = collect_failure_messages(["tests.placement:BarrierProbeModel"] * 4, RunOptions(jobs=2))
    finally:
        # Later tests must not reuse the workers that are pinned to these GPUs.
        get_reusable_executor().shutdown()
    assignments = {(report["process"], report["gpus"]) for report in map(json.loads, messages)}
    assert sorted(gpu_id for _, gpu_id in assignments) == ["3", "5"]
    assert os.environ["CUDA_VISIBLE_DEVICES"] == "3,5"


@pytest.mark.parametrize(("device", "backbone"), [("cuda", "bert-base-cased"), ("cpu", "L-2_H-128_A-2")])
def test_benchmark_selects_snap_backbone_for_cluster_device(device, backbone, workdir, monkeypatch):
    """The cluster connection is mocked, and the run is aborted after planning."""

    def raise_model_name(runner, plans, *_):
        raise UserError(plans[0].specs[-1].name)

    monkeypatch.setattr(cluster, "connect_to_cluster", lambda *_: device)
    monkeypatch.setattr("harness.benchmark.runner.Runner.run", raise_model_name)
    with pytest.raises(UserError, match=f"snap:backbone=.*{backbone}"):
        api.benchmark(simulate_order_table(20), model="snap", ray_address="cluster")
