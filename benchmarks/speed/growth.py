"""Measure the time and memory of each stage, from a Parquet file of simulated orders to a `lightgbm` result.

Each run is a new process. The number of rounds is fixed, since early stopping would give larger logs more.
"""

import contextlib
import multiprocessing
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import numpy as np
from repetitions import build_parser

from harness import api
from harness.benchmark import runner
from harness.common.memory import PeakMemoryMonitor
from harness.fitting import fits
from harness.logs.simulators.orders import simulate_orders
from harness.problems.problem import Problem
from harness.reporting import export
from harness.store.connection import Store
from zoo.features.encoder import Encoder
from zoo.models.trees.lightgbm import LightGBM

_EVENTS_PER_CASE = 8.4
STAGES = {
    "reading": (runner, "open_log"),
    "labels and splits": (Problem, "from_task"),
    "features": (Encoder, "matrix"),
    "training": (LightGBM, "fit_estimator"),
    "testing": (fits, "predict_test_rows"),
    "scoring": (runner, "score_fits"),
    "leaderboard": (export, "publish_leaderboard"),
    "all": (api, "benchmark"),
}


def write_log(event_count: int, path: str) -> None:
    simulate_orders(round(event_count / _EVENTS_PER_CASE)).table.to_parquet(path)


def measure_stages(log_path: str) -> dict[str, list[float]]:
    """Run one benchmark, and return [total seconds, peak megabytes] for each of `STAGES`."""
    measurements: dict[str, list[float]] = defaultdict(lambda: [0.0, 0.0])

    def instrument_stage(stage: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def wrapper(*arguments: Any, **options: Any) -> Any:
            start_time = time.perf_counter()
            with PeakMemoryMonitor() as memory:
                result = function(*arguments, **options)
            seconds, megabytes = measurements[stage]
            seconds += time.perf_counter() - start_time
            measurements[stage] = [seconds, max(megabytes, memory.peak_megabytes)]
            return result

        return wrapper

    for stage, (namespace, name) in STAGES.items():
        setattr(namespace, name, instrument_stage(stage, getattr(namespace, name)))
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        Store.open()
        result = api.benchmark(log_path, task="next-activity", model="lightgbm:rounds=20,patience=0")
        assert not result.failures
    return dict(measurements)


if __name__ == "__main__":
    parser = build_parser(__doc__)
    parser.add_argument("events", nargs="*", type=int, default=[250_000, 2_500_000])
    arguments = parser.parse_args()
    sizes, medians_by_size = arguments.events, []
    for size in sizes:
        pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1)
        with tempfile.TemporaryDirectory() as directory, pool:
            pool.submit(write_log, size, f"{directory}/log.parquet").result()
            runs = list(pool.map(measure_stages, [f"{directory}/log.parquet"] * arguments.runs))
        medians_by_size.append({stage: np.median([run[stage] for run in runs], axis=0) for stage in STAGES})
    print("| Stage |", *(f"{size:,} events |" for size in sizes), "Growth |")
    print("|---|" + "--:|" * (len(sizes) + 1))
    for stage in STAGES:
        cells = (f"{medians[stage][0]:.2f} s, {medians[stage][1]:,.0f} MB |" for medians in medians_by_size)
        growth = (f"{ratio:.1f}x" for ratio in medians_by_size[-1][stage] / medians_by_size[0][stage])
        print(f"| {stage} |", *cells, f"{', '.join(growth)} |")
