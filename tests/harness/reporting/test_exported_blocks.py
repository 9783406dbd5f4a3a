"""The exported predictions suffice to reproduce the leaderboard's p-values with SciPy."""

import zipfile
from io import BytesIO
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from harness import api
from harness.common.naming import make_slug
from tests.support import simulate_order_table

ROW_SCORERS = {
    "next-activity": lambda rows: rows["truth"].astype(str) == rows["prediction"].astype(str),
    "remaining-time": lambda rows: abs(rows["truth"] - rows["prediction"]),
}
MODELS = ["baseline", "markov", "markov:order=1"]


@pytest.fixture(scope="module")
def output_directory(tmp_path_factory, empty_store):
    directory = tmp_path_factory.mktemp("blocks")
    (directory / "mlflow.db").write_bytes(empty_store)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(directory)
        api.benchmark(simulate_order_table(1000), task=list(ROW_SCORERS), model=MODELS)
        api.export_results("results/results.zip", task="next-activity", model="baseline")
    return directory / "results"


def score_blocks(path, score_rows):
    rows = pd.read_parquet(path)
    weight = rows.get("weight", pd.Series(1.0, rows.index))
    return (score_rows(rows) * weight).groupby(rows["block"]).sum() / weight.groupby(rows["block"]).sum()


@pytest.mark.parametrize("task", ROW_SCORERS)
def test_write_predictions_reproduces_p_values(task, output_directory):
    (directory,) = output_directory.glob(f"predictions/*/{task}/*")
    blocks = {
        model: score_blocks(directory / f"{make_slug(model)}-seed0.parquet", ROW_SCORERS[task])
        for model in MODELS
    }
    p_values = {}
    for first, second in combinations(blocks, 2):
        differences = (
            (blocks[first] - blocks[second]) / max(blocks[first].max(), blocks[second].max())
        ).round(10)
        differences = differences[differences != 0]
        p_values[first, second] = (
            stats.wilcoxon(differences, method="exact").pvalue if len(differences) else 1.0
        )
    ascending = pd.Series(p_values).sort_values()
    corrected = (ascending * np.arange(len(ascending), 0, -1)).cummax().clip(upper=1)

    reported = (
        pd.read_csv(output_directory / "leaderboard.csv").query("task == @task").set_index("model")["p"]
    )
    best, *other_models = reported.index
    expected = [corrected.get((best, model), corrected.get((model, best))) for model in other_models]
    assert reported[other_models].tolist() == pytest.approx(expected)
    assert min(expected) < 1


def test_export_results_includes_blocks(output_directory):
    with zipfile.ZipFile(output_directory / "results.zip") as archive:
        exported = pd.read_parquet(BytesIO(archive.read("predictions/0.parquet")))
    (path,) = output_directory.glob("predictions/*/next-activity/*/baseline-seed0.parquet")
    assert exported["block"].tolist() == pd.read_parquet(path)["block"].tolist()
