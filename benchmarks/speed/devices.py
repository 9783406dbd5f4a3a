"""Time one next-activity fit on the CPU and on the GPU, as the median of three runs.

Usage: devices.py [LOG]  The epochs and rounds are fixed, so both devices do the same work.
"""

import statistics
import sys
import time

from harness.common.cores import count_allowed_cores
from harness.fitting.training_data import build_first_fold_data
from harness.logs.log import open_log
from harness.logs.read_options import Reading
from harness.problems.problem import Problem
from harness.problems.resolution import resolve_task_and_protocol
from zoo.model import Runtime, Training
from zoo.registry import import_model_class

MODEL_SETTINGS = {family: {"epochs": 2, "patience": 0} for family in ("lstm", "transformer", "tabm")}
MODEL_SETTINGS["xgboost"] = {"rounds": 40, "patience": 0}


def time_fit(family: str, device: str, data: Training) -> float:
    """Return the wall time in seconds of one fit of the model `family` on `device`."""
    start_time = time.perf_counter()
    runtime = Runtime(device=device, threads=count_allowed_cores())
    import_model_class(family)(MODEL_SETTINGS[family], runtime).fit(data)
    return time.perf_counter() - start_time


def main(log_name: str = "bpic13-incidents") -> None:
    task, protocol = resolve_task_and_protocol("next-activity", "cv5", log_name)
    problem = Problem.from_task(open_log(log_name, Reading(), log_name), task, protocol)
    data, _ = build_first_fold_data(problem)
    print(f"{log_name}, {len(data.train_rows):,} training rows, {count_allowed_cores()} cores")
    for family in MODEL_SETTINGS:
        for device in ("cpu", "cuda"):
            seconds = statistics.median(time_fit(family, device, data) for _ in range(3))
            print(f"{family}: {seconds:.2f} s on {device}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
