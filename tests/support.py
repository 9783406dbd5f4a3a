"""Test helpers that build small logs, and run commands and servers."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
import requests
from hypothesis import strategies

from harness.fitting.training_data import build_first_fold_data
from harness.logs.catalogue.cards import load_card
from harness.logs.log import open_log
from harness.logs.simulators.orders import simulate_orders
from harness.logs.simulators.traces import build_trace_table
from harness.problems.problem import Problem
from harness.problems.protocols import find_protocol
from harness.problems.tasks.task import find_task

ROOT = Path(__file__).resolve().parent.parent
BIN_DIRECTORY = Path(sys.executable).parent


def build_events(traces):
    return open_log(build_trace_table(traces)).events


TRACE_STRATEGY = strategies.lists(strategies.text("ABCD", min_size=1, max_size=9), min_size=1, max_size=8)


def simulate_order_table(case_count=150, seed=0):
    return simulate_orders(case_count, seed).table


def truncate_log(table, fraction=1.0):
    """Truncate `table` when `fraction` of the cases have started. Return the events and the open case ids."""
    timestamps = table.groupby("case", observed=True)["timestamp"]
    starts, ends = timestamps.min(), timestamps.max()
    cutoff = starts.quantile(fraction)
    return table[table["timestamp"] <= cutoff], set(ends.index[(starts <= cutoff) & (ends > cutoff)])


def build_problem(source, task="next-activity", protocol="cv5"):
    log = source if hasattr(source, "events") else open_log(source)
    return Problem.from_task(log, find_task(task), find_protocol(protocol))


def build_training_data(*problems):
    """Return the argument of `Model.fit` for the first fold of `problems`."""
    return build_first_fold_data(*problems)[0]


def get_data_file(name):
    path = Path(os.environ.get("PPM_ZOO_DATA", "/nowhere"), name).absolute()
    if not path.exists():
        pytest.skip(f"{name} is not in PPM_ZOO_DATA")
    return path


def get_sample_file(directory, name):
    """Return the path of `name` in `directory`, a sibling of PPM_ZOO_DATA. Skip the test if it is missing."""
    return get_data_file(f"../{directory}/{name}")


def open_public_log(name):
    get_data_file(load_card(name).source.file)
    return open_log(name)


def build_environment(**environment_variables):
    return {
        **os.environ,
        "PATH": f"{BIN_DIRECTORY}{os.pathsep}{os.environ['PATH']}",
        "PYTHONPATH": "",
        **environment_variables,
    }


def run_command(*command, cwd, **environment_variables):
    arguments = [str(part) for part in command]
    return subprocess.run(
        arguments,
        cwd=cwd,
        env=build_environment(**environment_variables),
        capture_output=True,
        text=True,
        timeout=600,
    )


def get_free_port():
    with socket.socket() as port_socket:
        port_socket.bind(("127.0.0.1", 0))
        return port_socket.getsockname()[1]


@contextmanager
def start_server(*command, cwd, health_path, **environment_variables):
    """Start `command` on a free `--port`, wait until `health_path` responds, and yield the server's URL."""
    port = get_free_port()
    url, log_path = f"http://127.0.0.1:{port}", Path(cwd, f"server-{port}.log")
    with log_path.open("w") as log_file:
        arguments = [*command, "--port", str(port)]
        process = subprocess.Popen(
            arguments,
            cwd=cwd,
            env=build_environment(**environment_variables),
            stdout=log_file,
            stderr=log_file,
            start_new_session=True,
        )
    try:
        deadline = time.monotonic() + 180
        while not _is_healthy(url + health_path):
            assert process.poll() is None, log_path.read_text()
            assert time.monotonic() < deadline, log_path.read_text()
            time.sleep(0.25)
        yield url
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def _is_healthy(url):
    try:
        return requests.get(url, timeout=5).ok
    except requests.RequestException:
        return False


def start_model_server(model_uri, store, cwd, **environment_variables):
    command = ("mlflow", "models", "serve", "-m", model_uri, "--env-manager", "local")
    return start_server(
        *command, cwd=cwd, health_path="/ping", MLFLOW_TRACKING_URI=store, **environment_variables
    )
