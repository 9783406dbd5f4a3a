"""Time the resource encodings on a simulated log of BPIC 2018's shape.

Usage: resource_scale.py [ENCODING]...
"""

import sys
import time

import numpy as np
import pandas as pd

from harness.common.memory import PeakMemoryMonitor
from harness.fitting.training_data import build_first_fold_data
from harness.logs.log import open_log
from harness.problems.problem import Problem
from harness.problems.protocols import find_protocol
from harness.problems.tasks.task import find_task
from zoo.features.encoder import Encoder

EVENT_COUNT, CASE_COUNT, RESOURCE_COUNT, ACTIVITY_COUNT = 2_500_000, 43_800, 165, 170


def simulate_log() -> pd.DataFrame:
    """Return a random event table with Zipf-distributed activities and uniformly distributed resources."""
    rng = np.random.default_rng(0)

    def to_categorical(prefix: str, codes: np.ndarray) -> pd.Categorical:
        return pd.Categorical.from_codes(codes, [f"{prefix} {code}" for code in range(codes.max() + 1)])

    case_codes = np.sort(rng.integers(CASE_COUNT, size=EVENT_COUNT))
    seconds = case_codes * 2000 + rng.integers(300 * 86_400, size=EVENT_COUNT)
    columns = {
        "case": to_categorical("case", case_codes),
        "activity": to_categorical("activity", rng.zipf(1.3, EVENT_COUNT) % ACTIVITY_COUNT),
        "resource": to_categorical("resource", rng.integers(RESOURCE_COUNT, size=EVENT_COUNT)),
        "timestamp": seconds.astype("datetime64[s]"),
    }
    return pd.DataFrame(columns)


def encode_log(table: pd.DataFrame, encoding: str) -> tuple[int, ...]:
    """Build the labels, folds and feature matrix for `table`, and return the shape of the matrix."""
    task, protocol = find_task("resource-next-activity"), find_protocol("resource-prefix")
    problem = Problem.from_task(open_log(table), task, protocol)
    data, _ = build_first_fold_data(problem)
    return Encoder.fit({"encoding": encoding}, data).matrix(problem.events).shape


if __name__ == "__main__":
    log = simulate_log()
    for name in sys.argv[1:] or ["default", "seq-only", "scap", "s2g", "s2gr"]:
        start_time = time.perf_counter()
        with PeakMemoryMonitor() as memory:
            shape = encode_log(log, name)
        seconds = time.perf_counter() - start_time
        print(f"{name}: {shape} in {seconds:.1f} s, peak {memory.peak_megabytes / 1024:.2f} GB")
