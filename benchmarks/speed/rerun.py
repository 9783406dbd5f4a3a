"""Time a fully cached benchmark: the same command again, on a store of 108 results.

Usage: rerun.py DIRECTORY. The logs are simulated. The first call populates DIRECTORY, and later calls
reuse it.
"""

import statistics
import subprocess
import sys
import time
from pathlib import Path

import psutil

from harness.logs.simulators.orders import simulate_orders

LOG_COUNT, CASE_COUNT = 12, 300
TASKS = ["next-activity", "remaining-time", "next-time"]
MODELS = ["baseline", "markov", "markov:order=1"]
REPEAT_COUNT = 3


def prepare_arguments(directory: Path) -> list[str]:
    """Write any missing simulated logs to `directory`, and return the benchmark's command-line arguments."""
    logs = [f"orders{seed}.csv" for seed in range(LOG_COUNT)]
    for seed, name in enumerate(logs):
        if not (directory / name).exists():
            simulate_orders(CASE_COUNT, seed).table.to_csv(directory / name, index=False)
    options = {"log": logs, "task": TASKS, "model": MODELS, "protocol": ["cv5"]}
    return ["benchmark", *(f"--{option}={value}" for option, values in options.items() for value in values)]


def time_benchmark(directory: Path) -> tuple[float, float]:
    """Run the benchmark in `directory`, and return its wall time and CPU time in seconds."""

    def get_child_cpu_seconds() -> float:
        times = psutil.Process().cpu_times()
        return times.children_user + times.children_system

    command = [sys.executable, "-m", "harness", *prepare_arguments(directory)]
    start_time, cpu_before = time.perf_counter(), get_child_cpu_seconds()
    subprocess.run(command, cwd=directory, check=True, capture_output=True)
    return time.perf_counter() - start_time, get_child_cpu_seconds() - cpu_before


def main(directory: Path) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    time_benchmark(directory)
    wall_times, cpu_times = zip(*(time_benchmark(directory) for _ in range(REPEAT_COUNT)), strict=True)
    print(
        f"A rerun at {LOG_COUNT * len(TASKS) * len(MODELS)} results, median of {REPEAT_COUNT}: "
        f"{statistics.median(wall_times):.1f} s, {statistics.median(cpu_times):.1f} CPU-seconds"
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
