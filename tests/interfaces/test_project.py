"""`mlflow run`, in the environment that MLflow builds from `conda.yaml`, which has no installed ppm-zoo."""

import re

import pandas as pd
import pytest
import yaml

from scripts import lock_dependencies
from tests.support import ROOT, run_command, simulate_order_table, truncate_log

MODEL_NAME = "my shop-remaining-time"
MODEL_PARAMETERS = (f"model_uri=models:/{MODEL_NAME}@champion", "log=my shop.csv")


def run_entry_point(project_directory, entry_point, *parameters):
    options = [argument for parameter in parameters for argument in ("-P", parameter)]
    return run_command(
        *("mlflow", "run", ROOT, "-e", entry_point, "--env-manager", "uv", *options),
        cwd=project_directory,
        MLFLOW_TRACKING_URI="sqlite:///mlflow.db",
        # On the file system of the checkout, uv links the libraries of `.venv` and copies nothing.
        MLFLOW_ENV_ROOT=str(ROOT / ".venv-mlflow"),
    )


def assert_entry_point_succeeds(project_directory, entry_point, *parameters):
    process = run_entry_point(project_directory, entry_point, *parameters)
    assert process.returncode == 0, process.stderr
    return process.stdout


@pytest.fixture(scope="module")
def project_directory(tmp_path_factory, empty_store):
    """A working directory outside the checkout, after one benchmark with relative paths."""
    project_directory = tmp_path_factory.mktemp("project")
    (project_directory / "mlflow.db").write_bytes(empty_store)
    events, _ = truncate_log(simulate_order_table(300), 0.9)
    events.rename(columns={"case": "Nr"}).to_csv(project_directory / "my shop.csv", index=False)
    parameters = ("log=my shop.csv", "task=remaining-time", "model=baseline,markov:order=2,smoothing=1")
    assert_entry_point_succeeds(project_directory, "benchmark", *parameters, "case=Nr", "out=first")
    return project_directory


def test_conda_file_matches_lock():
    assert lock_dependencies.CONDA_FILE.read_text() == lock_dependencies.render_conda_file()


def test_lower_bounds_match_lock():
    assert lock_dependencies.PYPROJECT.read_text() == lock_dependencies.render_pyproject()


def test_lock_has_only_exact_versions():
    pins = [line for line in lock_dependencies.LOCK_FILE.read_text().splitlines() if not line.startswith("#")]
    assert [pin for pin in pins if not re.fullmatch(r"[\w-]+==[\w.]+( ; [^/]+)?", pin)] == []


def test_mlproject_entry_points_all_have_tests():
    entry_points = yaml.safe_load((ROOT / "MLproject").read_text())["entry_points"]
    assert [name for name in entry_points if not any(f"test_{name}_" in test for test in globals())] == []


def test_benchmark_splits_list_parameters(project_directory):
    models = set(pd.read_csv(project_directory / "first/results.csv")["model"])
    assert models == {"baseline", "markov:order=2,smoothing=1"}


def test_leaderboard_reproduces_benchmark_results(project_directory):
    assert_entry_point_succeeds(project_directory, "leaderboard")
    assert (project_directory / "results/results.csv").read_text() == (
        project_directory / "first/results.csv"
    ).read_text()


def test_predict_forwards_undeclared_parameters(project_directory):
    assert_entry_point_succeeds(
        project_directory, "predict", *MODEL_PARAMETERS, "out=open.csv", "end_activity=none"
    )
    assert (
        len(pd.read_csv(project_directory / "open.csv"))
        == pd.read_csv(project_directory / "my shop.csv")["Nr"].nunique()
    )


def test_forecast_writes_to_database_table(project_directory):
    (project_directory / "output.db").touch()
    url = f"sqlite:///{project_directory}/output.db"
    parameters = (f"out={url}", "out_table=forecast", "periods=3")
    assert_entry_point_succeeds(project_directory, "forecast", *MODEL_PARAMETERS, *parameters)
    assert len(pd.read_sql_table("forecast", url)) == 3


def test_evaluate_scores_later_log(project_directory):
    simulate_order_table(300).rename(columns={"case": "Nr"}).to_csv(
        project_directory / "later.csv", index=False
    )
    assert (
        "mae_days"
        in run_entry_point(project_directory, "evaluate", MODEL_PARAMETERS[0], "log=later.csv").stdout
    )


def test_export_writes_results_file(project_directory):
    assert_entry_point_succeeds(project_directory, "export", "file=shared.zip")
    assert (project_directory / "shared.zip").is_file()


def test_import_names_missing_file(project_directory):
    assert "Error: " in (error := run_entry_point(project_directory, "import", "file=absent.zip").stderr)
    assert "absent.zip" in error.partition("Error: ")[2]


def test_promote_without_challenger_is_refused(project_directory):
    error = run_entry_point(project_directory, "promote", f"name={MODEL_NAME}").stderr
    assert "challenger" in error.partition("Error: ")[2]


def test_rollback_without_previous_champion_is_refused(project_directory):
    error = run_entry_point(project_directory, "rollback", f"name={MODEL_NAME}").stderr
    assert "no earlier champion" in error.partition("Error: ")[2]
