"""Time `ppm-zoo benchmark --log FILE` on simulated logs, each run in a new directory with an empty cache.

With `--checkout`, another version of ppm-zoo runs on the same files, in this environment.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from repetitions import build_parser, compute_medians, parse_part_arguments

from harness.logs.simulators.orders import simulate_orders

_EVENTS_PER_ORDER, _EVENTS_PER_WALK = 8.4, 20


def simulate_order_log(event_count: int) -> pd.DataFrame:
    return simulate_orders(round(event_count / _EVENTS_PER_ORDER)).table


def simulate_random_walks(event_count: int, activity_count: int) -> pd.DataFrame:
    """Simulate cases as random walks on a graph in which each activity has three successors."""
    rng, case_count = np.random.default_rng(0), event_count // _EVENTS_PER_WALK
    successors = rng.integers(activity_count, size=(activity_count, 3))
    steps = [rng.integers(activity_count, size=case_count)]
    while len(steps) < _EVENTS_PER_WALK:
        steps.append(successors[steps[-1], rng.choice(3, case_count, p=[0.7, 0.2, 0.1])])
    start_hours = rng.uniform(0, 365 * 24, (case_count, 1))
    hours = start_hours + rng.exponential(5, (case_count, len(steps))).cumsum(axis=1)
    columns = {
        "case": np.arange(case_count).repeat(len(steps)),
        "activity": [f"step {step}" for step in np.column_stack(steps).ravel()],
        "timestamp": pd.Timestamp("2024-01-01") + pd.to_timedelta(hours.ravel(), "h").round("s"),
    }
    return pd.DataFrame(columns)


NEXT_ACTIVITY_OPTIONS = ["--task", "next-activity"]
PARTS: dict[str, tuple[Callable[[], pd.DataFrame], list[str]]] = {
    "small": (lambda: simulate_order_log(18_000), NEXT_ACTIVITY_OPTIONS),
    "large": (lambda: simulate_order_log(100_000), NEXT_ACTIVITY_OPTIONS),
    "whole": (lambda: simulate_order_log(100_000), []),
    "activities": (lambda: simulate_random_walks(200_000, 1900), NEXT_ACTIVITY_OPTIONS),
}


def measure_benchmark(log_path: Path, options: list[str], checkout: Path) -> dict[str, float]:
    """Run one benchmark, and return its wall time, CPU time, peak memory, largest model size and accuracy."""
    with tempfile.TemporaryDirectory() as directory:
        command = [sys.executable, "-m", "harness", "benchmark", "--log", str(log_path), *options]
        environment = dict(os.environ, PYTHONPATH=str(checkout.resolve()), PPM_ZOO_CACHE=f"{directory}/cache")
        start_time = time.perf_counter()
        process = subprocess.Popen(command, cwd=directory, env=environment, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start_time
        if status:
            raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), command)
        scores = pd.read_csv(Path(directory, "results", "results.csv"))
        models = filter(Path.is_dir, Path(directory).rglob("model"))
        max_model_bytes = max(sum(file.stat().st_size for file in model.rglob("*")) for model in models)
    return {
        "seconds": seconds,
        "CPU-seconds": usage.ru_utime + usage.ru_stime,
        "peak MB": usage.ru_maxrss / 1024,
        "largest model MB": max_model_bytes / 2**20,
        "auto's accuracy": scores.query("model == 'auto' and metric == 'accuracy'")["value"].mean(),
    }


def main() -> None:
    parser = build_parser(__doc__)
    parser.add_argument("--checkout", type=Path, default=Path(__file__).parents[2])
    arguments = parse_part_arguments(parser, PARTS)
    for part in arguments.parts:
        build_log, options = PARTS[part]
        with tempfile.TemporaryDirectory() as directory:
            build_log().to_csv(log_path := Path(directory, "simulated.csv"), index=False)
            runs = [measure_benchmark(log_path, options, arguments.checkout) for _ in range(arguments.runs)]
        metrics = compute_medians(runs)
        print(f"{part}:", ", ".join(f"{name} {value:.4g}" for name, value in metrics.items()), flush=True)


if __name__ == "__main__":
    main()
