"""The benchmark harness: it trains, scores, ranks and registers models. The Python API is `harness.api`."""

import os

from harness.common.cores import propagate_thread_limit
from harness.packaging.installed_zoo import use_installed_zoo

# These must be set before the libraries load. Disable MLflow's telemetry, and let idle OpenMP threads
# sleep: spin-waiting slows LightGBM a hundredfold on oversubscribed cores.
os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
propagate_thread_limit()

use_installed_zoo()
