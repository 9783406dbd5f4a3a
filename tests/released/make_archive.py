"""Writes `format<N>.zip`: a small model of each family and a result, as this release stores them.

Run it once for a new format, as `python -m tests.released.make_archive`. Never replace an archive.
"""

import contextlib
import shutil
import tempfile
from pathlib import Path

import mlflow

from harness import api
from harness.common.naming import make_slug
from harness.logs.simulators.orders import simulate_orders
from harness.store import runs
from tests.backbones import build_tiny_backbone
from tests.support import simulate_order_table
from zoo.inference.predictor import Predictor
from zoo.inference.responses import predict_request
from zoo.registry import BUILT_IN
from zoo.storage import FORMAT_VERSION, write_json

NETWORK_SETTINGS = "width=8,epochs=2"
SMALL_MODEL_SETTINGS = {
    "random-forest": "trees=3",
    "xgboost": "rounds=3",
    "lightgbm": "rounds=3",
    "lstm": NETWORK_SETTINGS,
    "transformer": NETWORK_SETTINGS,
    "gnn": NETWORK_SETTINGS,
    "hetero-gnn": NETWORK_SETTINGS,
    "tabm": NETWORK_SETTINGS,
    "tax-lstm": NETWORK_SETTINGS,
    "camargo-lstm": NETWORK_SETTINGS,
    "process-transformer": NETWORK_SETTINGS,
    "dalstm": NETWORK_SETTINGS,
}

if __name__ == "__main__":
    archive = Path(__file__).resolve().with_name(f"format{FORMAT_VERSION}.zip")
    assert not archive.exists()
    settings = SMALL_MODEL_SETTINGS | {"snap": f"backbone={build_tiny_backbone()},epochs=1"}
    configurations = [(family, "next-activity", "temporal") for family in BUILT_IN] + [
        ("lightgbm", "suffix", "temporal"),
        ("lightgbm", "outcome:occurs=Rework", "temporal"),
        ("markov", "outcome:outlasts=8", "live"),
        ("lightgbm", "remaining-time", "temporal"),
        ("auto", "remaining-time", "temporal"),
        ("lstm", "next-time", "temporal"),
        *((family, "remaining-time", "live") for family in ("baseline", "xgboost", "lstm", "auto")),
    ]
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        request = simulate_order_table(8, seed=1).groupby("case", observed=True).head(3)
        Path("archive").mkdir()
        request.to_csv("archive/request.csv", index=False)
        for family, task, protocol in configurations:
            model = f"{family}:{settings[family]}" if family in settings else family
            case_count = 200 if "occurs" in task else 60
            log = simulate_orders(case_count, days=120).table
            summary = api.benchmark(
                log, name=f"orders-{case_count}", task=task, model=model, protocol=protocol
            )
            store, uri = summary.store, summary.champion(task).replace("@champion", f"@{family}")
            download = Path(mlflow.artifacts.download_artifacts(uri), "data/predictor")
            name = f"{family}-{make_slug(task)}" + ("-live" if protocol == "live" else "")
            model_directory = Path(shutil.copytree(download, f"archive/{name}"))
            predictor = Predictor.load(model_directory)
            write_json(model_directory / "answers.json", predict_request(predictor, request).to_dict("list"))
        run_id = runs.search_runs(store, kind="result")[0].info.run_id
        write_json(Path("archive/result.json"), runs.load_json_artifact(store, run_id, "result.json"))
        shutil.make_archive(str(archive.with_suffix("")), "zip", "archive")
