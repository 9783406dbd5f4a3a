"""Time the commands, the Python API and model serving on simulated orders. Run by `make speed`."""

import json
import os
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, chdir
from functools import partial
from typing import Any

import mlflow
import pandas as pd
import requests
from repetitions import build_parser, compute_medians, parse_part_arguments

from harness import api
from harness.cli.options import EXIT_REVIEW_REQUIRED
from tests.support import ROOT, run_command, simulate_order_table, start_model_server, truncate_log

#: The order matters: `api.fit` saves the model `time`, which the later calls and commands load.
API_CALLS: dict[str, Callable[[], object]] = {
    "`api.inspect`": lambda: api.inspect("shop.csv"),
    "`api.fit`": lambda: api.fit("earlier.csv", task="remaining-time", model="lightgbm").save("time"),
    "`api.predict`": lambda: api.predict("time", "shop.csv"),
    "`api.forecast`": lambda: api.forecast("time", "shop.csv"),
    "`api.evaluate`": lambda: api.evaluate("time", "shop.csv"),
}
_BENCHMARK_COMMAND = "ppm-zoo benchmark --log shop.csv --task next-activity --model lightgbm"
_PROJECT_COMMAND = f"mlflow run {ROOT} -e benchmark --env-manager local -P log=shop.csv -P task=next-activity"
COMMAND_LINES = {
    "`--help`": "ppm-zoo --help",
    "`list`": "ppm-zoo list",
    "`inspect`": "ppm-zoo inspect shop.csv",
    **{f"`{name}`": f"ppm-zoo {name} time shop.csv" for name in ("predict", "forecast", "evaluate")},
    "`benchmark --task next-activity --model lightgbm`": _BENCHMARK_COMMAND,
    "the same again": _BENCHMARK_COMMAND,
    "the same again, by `mlflow run`": f"{_PROJECT_COMMAND} -P model=lightgbm",
}


class ConstantModel(mlflow.pyfunc.PythonModel):
    """A pyfunc with a constant output, to measure the overhead of MLflow's server."""

    def predict(self, context: Any, model_input: pd.DataFrame, params: Any = None) -> pd.DataFrame:
        return pd.DataFrame({"prediction": ["x"]})


def measure_cpu_seconds(function: Callable[[], object]) -> float:
    """Call `function`, and return the CPU seconds used by this process and its children."""
    start_seconds = sum(os.times()[:4])
    function()
    return sum(os.times()[:4]) - start_seconds


def run_checked(command_line: str) -> None:
    """Run `command_line`, and fail unless it succeeds or `evaluate` requests a review."""
    process = run_command(*command_line.split(), cwd=".")
    assert process.returncode in (0, EXIT_REVIEW_REQUIRED), process.stderr


def report_command_times(run_count: int) -> None:
    """Print the median CPU time of each command on a small and a large log, as a Markdown table."""
    small = compute_medians([_time_commands(120) for _ in range(run_count)])
    large = compute_medians([_time_commands(12_000) for _ in range(run_count)])
    print("\n| Command, in CPU time | Small (1,000 events) | Large (100,000) |\n|---|--:|--:|")
    for name in small:
        print(f"| {name} | {small[name]:.2f} s | {large[name]:.2f} s |", flush=True)


def _time_commands(case_count: int) -> dict[str, float]:
    """Return the CPU seconds of each API call and command, in a new directory with no cached fits."""
    with tempfile.TemporaryDirectory() as directory, chdir(directory):
        table = simulate_order_table(case_count, seed=3)
        truncate_log(table, 0.8)[0].to_csv("earlier.csv", index=False)
        truncate_log(table)[0].to_csv("shop.csv", index=False)
        calls = API_CALLS | {name: partial(run_checked, line) for name, line in COMMAND_LINES.items()}
        return {name: measure_cpu_seconds(call) for name, call in calls.items()}


def report_serving_times(run_count: int) -> None:
    """Print the median latency of each served model for one case and for 1,000 cases, as a Markdown table."""
    prefixes = simulate_order_table(1000, seed=1).groupby("case", observed=True).head(4)
    single_body, batch_body = (
        json.dumps({"dataframe_records": json.loads(table.to_json(orient="records", date_format="iso"))})
        for table in (prefixes.head(4), prefixes)
    )
    with tempfile.TemporaryDirectory() as directory, chdir(directory), ExitStack() as stack:
        store_uri = f"sqlite:///{directory}/mlflow.db"
        servers = {name: start_model_server(path, store_uri, ".") for name, path in _save_models()}
        urls = {name: stack.enter_context(server) for name, server in servers.items()}
        single_latencies, batch_latencies = (
            compute_medians([_time_requests(urls, body, request_count) for _ in range(run_count)])
            for body, request_count in ((single_body, 300), (batch_body, 5))
        )
    print("\n| Served model | One case | vs constant | 1,000 cases at once | vs 1,000 requests |")
    print("|---|--:|--:|--:|--:|")
    for name, latency in single_latencies.items():
        print(
            f"| {name} | {1000 * latency:.1f} ms | {latency / single_latencies['constant']:.2f}x |",
            f"{1000 * batch_latencies[name]:.0f} ms | {1000 * latency / batch_latencies[name]:.0f}x |",
        )


def _save_models() -> Iterator[tuple[str, str]]:
    """Save the models to serve, and yield the display name and directory of each."""
    mlflow.pyfunc.save_model("constant", python_model=ConstantModel(), pip_requirements=[])
    yield "constant", "constant"
    for model in ("lightgbm", "auto"):
        api.fit(simulate_order_table(1500), task="next-activity", model=model).save(model)
        yield model, model
    api.fit(truncate_log(simulate_order_table(1500))[0], task="remaining-time", model="lightgbm").save("time")
    yield "lightgbm, for the remaining time", "time"


def _time_requests(urls: dict[str, str], body: str, request_count: int) -> dict[str, float]:
    """Return each server's median latency in seconds. Requests are interleaved, to even out machine load."""
    latencies: dict[str, list[float]] = {name: [] for name in urls}
    for _ in range(request_count):
        for name, url in urls.items():
            started = time.perf_counter()
            response = requests.post(f"{url}/invocations", body, headers={"Content-Type": "application/json"})
            latencies[name].append(time.perf_counter() - started)
            response.raise_for_status()
    return {name: statistics.median(values) for name, values in latencies.items()}


if __name__ == "__main__":
    parts = {"commands": report_command_times, "serving": report_serving_times}
    arguments = parse_part_arguments(build_parser(__doc__), parts)
    for part in arguments.parts:
        parts[part](arguments.runs)
