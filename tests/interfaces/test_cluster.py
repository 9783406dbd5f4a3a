"""Runs on a local cluster: a Ray head, a second node and an MLflow server on PostgreSQL, all on loopback."""

import json
import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest

from harness import api
from harness.fitting.executors.cluster import connect_to_cluster
from tests.support import ROOT, run_command, simulate_order_table
from zoo.errors import UserError

CLUSTER_SCRIPT = ROOT / "scripts/with-cluster"


def run_placement_script(directory, models, *options, **environment):
    """Fit `models` on a new cluster, and return the device and each fit's failure message."""
    command = (CLUSTER_SCRIPT, "--no-mlflow", *options, "python", "-m", "tests.placement")
    process = run_command(*command, *models, cwd=directory, PYTHONPATH=str(ROOT), **environment)
    assert process.returncode == 0, process.stderr
    return json.loads((directory / "cluster_result.json").read_text())


def test_benchmark_on_cluster_equals_serial_run(workdir):
    if not list(Path("/usr/lib/postgresql").glob("*/bin/initdb")):
        pytest.skip("PostgreSQL is not installed")
    (workdir / "remote").mkdir()
    simulate_order_table(100).to_csv("remote/shop.csv", index=False)
    models = ["lightgbm", "lstm:epochs=2"]
    script = (
        f"ppm-zoo benchmark --log shop.csv --protocol cv5 --model {' --model '.join(models)}"
        ' --ray-address "$RAY_CLIENT_URL"'
        " && ppm-zoo predict models:/shop-next-activity@champion shop.csv --end-activity none --out next.csv"
    )
    process = run_command(CLUSTER_SCRIPT, "bash", "-c", script, cwd=workdir / "remote")
    assert process.returncode == 0, process.stderr
    assert not (workdir / "remote/mlflow.db").exists()
    assert len(pd.read_csv("remote/next.csv")) == 100
    api.benchmark("remote/shop.csv", model=models, protocol="cv5")
    pd.testing.assert_frame_equal(
        pd.read_csv("remote/results/results.csv"), pd.read_csv("results/results.csv")
    )


def test_connect_to_cluster_sends_uninstalled_checkout_to_workers(tmp_path):
    """The model's module exists only in the caller's copy of `zoo`, which is not on the workers' path."""
    checkout = tmp_path / "checkout"
    for package in ("harness", "zoo"):
        shutil.copytree(ROOT / package, checkout / package)
    model_source = "from zoo.models.baseline import Baseline\nclass Added(Baseline): ...\n"
    (checkout / "zoo/added.py").write_text(model_source)
    script = 'cd checkout && RAY_ADDRESS="$RAY_CLIENT_URL" python -m tests.placement zoo.added:Added'
    process = run_command(
        CLUSTER_SCRIPT, "--no-mlflow", "bash", "-c", script, cwd=tmp_path, PYTHONPATH=str(ROOT)
    )
    assert process.returncode == 0, process.stderr
    assert json.loads((checkout / "cluster_result.json").read_text()) == ["cpu", [None]]


def test_connect_to_cluster_without_local_node_suggests_client_url(tmp_path):
    """The cluster is real, but its nodes are hidden from Ray's search of this host's processes."""
    script = (
        "import os, ray._private.services, harness.cli\n"
        "ray._private.services.find_node_ids = set\n"
        "harness.cli.main(['benchmark', '--ray-address', os.environ['RAY_ADDRESS']])"
    )
    command = ("env", "RAY_gcs_server_request_timeout_seconds=2", "python", "-c", script)
    process = run_command(CLUSTER_SCRIPT, "--no-mlflow", *command, cwd=tmp_path)
    assert process.returncode == 2, process.stderr
    assert "From any other host, use ray://HEAD:10001" in process.stderr


@pytest.mark.parametrize("module", ["ray", "grpc"])
def test_connect_to_cluster_without_client_dependency_names_extra(module, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(UserError, match=r"needs ray\[client\]. Run: pip install 'ppm-zoo\[ray\]'"):
        connect_to_cluster("ray://127.0.0.2:0", "cpu")


@pytest.fixture(scope="module")
def gpu_cluster_output(tmp_path_factory):
    """The device and the failure messages of five jobs, on nodes that declare a GPU without having one."""
    models = [
        "tests.faulty_models:SigkillModel",
        "zoo.models.baseline:Baseline",
        "tests.placement:WorkerProbeModel",
    ]
    models += ["tests.placement:GpuProbeModel"] * 2
    return run_placement_script(tmp_path_factory.mktemp("cluster"), models, "--gpus", "1")


def test_connect_to_cluster_with_gpus_returns_cuda(gpu_cluster_output):
    device, _ = gpu_cluster_output
    assert device == "cuda"


def test_run_on_cluster_worker_crash_fails_only_its_job(gpu_cluster_output):
    _, (crash_message, baseline_message, *_) = gpu_cluster_output
    assert "the Ray worker crashed" in crash_message
    assert baseline_message is None


def test_run_on_cluster_assigns_no_gpu_to_cpu_model(gpu_cluster_output):
    _, messages = gpu_cluster_output
    report = json.loads(messages[2])
    assert (report["device"], bool(report["gpus"])) == ("cpu", False)


def test_run_on_cluster_assigns_gpu_and_new_process_to_each_gpu_job(gpu_cluster_output):
    _, messages = gpu_cluster_output
    reports = [json.loads(message) for message in messages[3:]]
    assert [(report["device"], report["gpus"]) for report in reports] == [("auto", "0")] * 2
    assert reports[0]["process"] != reports[1]["process"]


def test_run_on_cluster_reports_out_of_memory_kill_as_failure(tmp_path):
    """With this memory threshold, Ray kills every task."""
    models = ["tests.placement:SleepModel"]
    device, (message,) = run_placement_script(tmp_path, models, RAY_memory_usage_threshold="0.001")
    assert device == "cpu"
    assert "Ray killed the task: out of memory" in message
