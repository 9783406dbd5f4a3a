"""Time one workload in this process: `python peer_workloads.py NAME ARGUMENT...` prints its metrics as
JSON.

A `prepare_<NAME>` function does the imports and setup, and returns the callable to time. The process is
pinned to one core, so its CPU time equals the wall time on an idle machine.
"""

import json
import resource
import sys
import time
from collections.abc import Callable
from typing import Any

Workload = Callable[[], Any]
#: The LightGBM hyperparameters of both pipelines.
LIGHTGBM_PARAMS = {
    "n_estimators": 100,
    "learning_rate": 0.1,
    "num_leaves": 24,
    "reg_lambda": 5.0,
    "colsample_bytree": 0.3,
}


def run_workload(namespace: dict[str, Any]) -> None:
    """Prepare and time the workload named on the command line, looking it up in `namespace`."""
    workload = namespace[f"prepare_{sys.argv[1]}"](*sys.argv[2:])
    start_time = time.process_time()
    result = workload()
    metrics = {"seconds": time.process_time() - start_time}
    metrics["megabytes"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(json.dumps(metrics | (result if isinstance(result, dict) else {})))
