"""The behaviour of commands on a locked, read-only or damaged store."""

import os
import shutil
import subprocess
from pathlib import Path
from urllib.parse import quote

import pandas as pd
import pytest
from mlflow.exceptions import MlflowException

from harness import api
from harness.benchmark.runner import Runner
from harness.cli import main
from harness.store.loading import load_predictor
from tests.disks import make_read_only
from tests.support import simulate_order_table
from zoo.errors import UserError
from zoo.serving import ServedModel


def run_cli(capsys, *arguments):
    with pytest.raises(SystemExit, match="0"):
        main(list(arguments))
    return capsys.readouterr().out


def test_clean_removes_only_with_yes_option(copied_directory, capsys):
    assert "add --yes" in run_cli(capsys, "clean")
    assert list(copied_directory.glob(".ppm-zoo/fits/*"))
    assert "That freed" in run_cli(capsys, "clean", "--yes")
    assert not list(copied_directory.glob(".ppm-zoo/fits/*"))


def test_clean_fails_during_benchmark(copied_directory, monkeypatch):
    monkeypatch.setattr(Runner, "run", lambda *_: api.clean(remove=True))
    with pytest.raises(UserError, match="A benchmark is running"):
        api.benchmark(simulate_order_table(60), task="next-activity", model="markov")


@pytest.fixture
def read_only_store(copied_directory, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{quote(str(copied_directory))}/mlflow.db")
    with make_read_only(copied_directory):
        yield


def test_leaderboard_reads_read_only_store(read_only_store):
    assert api.leaderboard().standings["model"].tolist() == ["markov", "baseline"]


def test_clean_rejects_read_only_store(read_only_store):
    with pytest.raises(UserError, match="is read-only"):
        api.clean(remove=True)


def test_benchmark_registers_model_readable_by_other_account(copied_directory):
    if os.geteuid() != 0:
        pytest.skip("only root can run a process as another account")
    weight_paths = list(Path().glob("mlruns/models/**/*.safetensors"))
    assert weight_paths
    copied_directory.chmod(0o755)  # pytest creates owner-only directories.
    process = subprocess.run(["cat", *weight_paths], user=65534, group=65534, capture_output=True)
    assert process.returncode == 0


def test_leaderboard_with_missing_artifacts_raises_user_error(copied_directory):
    api.clean()
    shutil.rmtree(copied_directory / "mlruns")
    with pytest.raises(UserError, match=r"result\.json"):
        api.leaderboard()


def test_predict_with_spark_udf_columns_suggests_apply_in_pandas(copied_directory):
    model = ServedModel(load_predictor("models:/log-next-activity@champion"))
    with pytest.raises(MlflowException, match="applyInPandas"):
        model.predict(pd.DataFrame({"0": ["order-1"], "1": ["Pick items"], "2": ["2025-01-06"]}))
