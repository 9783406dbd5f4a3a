"""Fault tolerance of a benchmark: signals, concurrent runs, worker crashes, full disks and outages."""

import contextlib
import signal
import subprocess
import time
from pathlib import Path

import pytest

from harness import api
from harness.store import runs
from harness.store.connection import Store
from tests.disks import fill_disk, mount_small_disk
from tests.support import build_environment, run_command, simulate_order_table, start_server
from zoo import registry
from zoo.errors import UserError

BENCHMARK_OPTIONS = {"task": "next-activity", "model": "markov", "protocol": "cv5", "trials": 8}
COMMAND = ["ppm-zoo", "benchmark", "--log=shop.csv"]
COMMAND += [f"--{name}={value}" for name, value in BENCHMARK_OPTIONS.items()]


def start_benchmark_process(directory):
    simulate_order_table(300).to_csv(directory / "shop.csv", index=False)
    return subprocess.Popen(
        COMMAND,
        cwd=directory,
        env=build_environment(),
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    )


def run_small_benchmark(model="markov", **options):
    return api.benchmark(simulate_order_table(100), task="next-activity", model=model, **options)


def get_cached_fit_mtimes():
    return {path: path.stat().st_mtime_ns for path in Path().glob(".ppm-zoo/fits/*/fit.json")}


@pytest.fixture(scope="module")
def expected_results(tmp_path_factory):
    """The `results.csv` of an uninterrupted run."""
    with contextlib.chdir(tmp_path_factory.mktemp("uninterrupted")):
        api.benchmark(simulate_order_table(300), name="shop", **BENCHMARK_OPTIONS)
        return Path("results/results.csv").read_text()


@pytest.mark.parametrize(
    ("signal_number", "trigger_pattern"),
    [
        (signal.SIGINT, ".ppm-zoo/fits/*/fit.json"),
        (signal.SIGKILL, ".ppm-zoo/fits/*/fit.json"),
        (signal.SIGKILL, "mlruns/**/result.json"),
    ],
)
def test_benchmark_command_resumes_after_signal(signal_number, trigger_pattern, workdir, expected_results):
    process = start_benchmark_process(workdir)
    while not any(workdir.glob(trigger_pattern)):
        assert process.poll() is None
        time.sleep(0.002)
    process.send_signal(signal_number)
    error_output = process.communicate()[1]
    # Python discards an interrupt that arrives in a finalizer, prints it, and continues.
    if "Exception ignored" not in error_output:
        assert "Traceback" not in error_output
        assert process.returncode != 0
    mtimes = get_cached_fit_mtimes()
    assert run_command(*COMMAND, cwd=workdir).returncode == 0
    assert mtimes.items() <= get_cached_fit_mtimes().items()
    assert Path("results/results.csv").read_text() == expected_results
    store = Store.open()
    assert not store.client.search_runs([store.experiment_id], "attributes.status = 'RUNNING'")


def test_benchmark_command_runs_concurrently_on_new_store(tmp_path, expected_results):
    for process in [start_benchmark_process(tmp_path), start_benchmark_process(tmp_path)]:
        _, stderr = process.communicate()
        assert process.returncode == 0, stderr
    assert (tmp_path / "results/results.csv").read_text() == expected_results


def test_benchmark_isolates_worker_crash_and_memory_error(workdir, monkeypatch):
    for name in ("SigkillModel", "OutOfMemoryModel"):
        monkeypatch.setitem(registry.BUILT_IN, name.lower(), (f"tests.faulty_models:{name}", ""))
    summary = run_small_benchmark(["sigkillmodel", "outofmemorymodel", "markov"], jobs=2)
    assert "worker process was terminated" in summary.failures[0]
    assert "out of memory" in summary.failures[1]
    assert summary.standings.query("champion == True")["model"].tolist() == ["markov"]


def test_benchmark_resumes_after_full_disk_at_each_stage(tmp_path, capfd):
    with mount_small_disk(tmp_path / "disk", 16) as disk, contextlib.chdir(disk):
        # The disk fills during the creation of the store.
        with fill_disk(disk, 100), pytest.raises(UserError, match="The disk is full"):
            run_small_benchmark()
        Store.open()
        # The disk fills while a fit is cached, a run is logged, and a model is packaged.
        for free_kilobytes in (0, 24, 300):
            with fill_disk(disk, free_kilobytes), pytest.raises(UserError, match="The disk is full"):
                run_small_benchmark()
        mtimes = get_cached_fit_mtimes()
        assert mtimes
        summary = run_small_benchmark()
        assert (len(summary.champions), summary.failures) == (1, [])
        assert mtimes.items() < get_cached_fit_mtimes().items()
    assert "Traceback" not in capfd.readouterr().err


def test_benchmark_keeps_cached_fits_after_server_outage(workdir, monkeypatch):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    with contextlib.ExitStack() as server_stack, monkeypatch.context() as patch:
        command = ("mlflow", "server", "--backend-store-uri", "sqlite:///mlflow.db", "--workers", "1")
        server = start_server(
            *command, cwd=workdir, health_path="/health", MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false"
        )
        patch.setenv("MLFLOW_TRACKING_URI", server_stack.enter_context(server))
        patch.setattr(runs, "log_trials", lambda *_: server_stack.close())
        with pytest.raises(UserError, match=r"The MLflow store failed: .* the same command resumes"):
            run_small_benchmark()
    mtimes = get_cached_fit_mtimes()
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "local")
    assert run_small_benchmark().champions
    assert mtimes.items() < get_cached_fit_mtimes().items()
