"""The libraries that the commands of a daily job import."""

import sys

from harness import api
from tests.support import run_command, simulate_order_table, truncate_log

SLOW_LIBRARIES = {"lightgbm", "mlflow", "optuna", "scipy", "sklearn", "sqlalchemy", "torch", "xgboost"}
SCRIPT = """
import contextlib, sys
from harness.cli import main
for command in ("predict", "forecast"):
    with contextlib.suppress(SystemExit):
        main([command, "model", "orders.csv", "--out", f"{command}.csv"])
print(*sys.modules)
import harness.store.fetching
print(*sys.modules)
"""


def test_predict_and_forecast_import_no_training_library(tmp_path):
    orders = truncate_log(simulate_order_table(200))[0]
    orders.to_csv(tmp_path / "orders.csv", index=False)
    api.fit(orders, task="remaining-time", model="lightgbm:rounds=10").save(tmp_path / "model")

    process = run_command(sys.executable, "-c", SCRIPT, cwd=tmp_path)

    directory_modules, uri_modules = (set(line.split()) for line in process.stdout.splitlines())
    assert {"predict.csv", "forecast.csv"} <= {path.name for path in tmp_path.iterdir()}, process.stderr
    assert not directory_modules & SLOW_LIBRARIES
    # MLflow itself imports `scipy.sparse`.
    assert uri_modules & SLOW_LIBRARIES <= {"mlflow", "scipy", "sqlalchemy"}
    assert not uri_modules & {"scipy.stats", "harness.scoring.results"}
