"""The `ppm-zoo` command line, and the `mlflow run` entry point that wraps it."""

import contextlib
import io
import json
import sys
from types import SimpleNamespace

import pytest

from harness.cli import main
from harness.mlproject import build_argv
from tests.support import ROOT, run_command, simulate_order_table
from zoo.devices import count_gpus

ORDERS = simulate_order_table(60)


def run_cli(*argv):
    stdout, stderr = io.StringIO(), io.StringIO()
    with (
        contextlib.redirect_stdout(stdout),
        contextlib.redirect_stderr(stderr),
        pytest.raises(SystemExit) as exit_info,
    ):
        main(list(argv))
    return SimpleNamespace(status=exit_info.value.code, stdout=stdout.getvalue(), stderr=stderr.getvalue())


@pytest.fixture(scope="module")
def log_directory(tmp_path_factory, empty_store):
    directory = tmp_path_factory.mktemp("cli")
    (directory / "mlflow.db").write_bytes(empty_store)
    ORDERS.to_csv(directory / "shop.csv", index=False)
    return directory


@pytest.fixture(scope="module")
def description(log_directory):
    result = run_cli("inspect", str(log_directory / "shop.csv"), "--json", "--ignore", "amount")
    assert result.status == 0
    return json.loads(result.stdout)


@pytest.fixture(scope="module")
def benchmark_output(log_directory):
    with contextlib.chdir(log_directory):
        result = run_cli("benchmark", "--log", "shop.csv", "--model", "markov", "--task", "next-activity")
    assert result.status == 0
    return result.stdout


@pytest.fixture(scope="module")
def predict_output(log_directory, benchmark_output):
    """The CSV lines that the champion prints for one case, whose id is a formula in a renamed column."""
    with contextlib.chdir(log_directory):
        ORDERS.head(2).rename(columns={"case": "Order"}).assign(Order="=1+1").to_csv("new.csv", index=False)
        result = run_cli("predict", "models:/shop-next-activity@champion", "new.csv", "--case", "order")
    assert result.status == 0
    return result.stdout.splitlines()


def test_inspect_reports_counts(description):
    assert (description["cases"], description["events"], description["activities"]) == (60, len(ORDERS), 13)


def test_inspect_reports_first_timestamp(description):
    assert description["first_timestamp"] == ORDERS["timestamp"].min().isoformat()


def test_inspect_reports_column_roles(description):
    assert description["columns"] == {name: name for name in ("case", "activity", "timestamp", "resource")}


def test_inspect_reports_ignored_column(description):
    assert description["excluded"] == {"amount": "left out by --ignore"}


def test_list_prints_all_categories_by_default():
    assert {"lightgbm", "next-activity", "sepsis", "demo"} < set(run_cli("list").stdout.split())


def test_list_prints_only_requested_category():
    assert "sepsis" not in run_cli("list", "models").stdout


@pytest.mark.parametrize(
    "expected", ["markov (champion)", "viewStateShareKey=", "serve -m models:/shop-next-activity@champion"]
)
def test_benchmark_prints_table_link_and_serve_command(benchmark_output, expected):
    assert expected in benchmark_output


def test_predict_prints_training_case_column_for_renamed_column(predict_output):
    assert predict_output[0].split(",")[:3] == ["case", "prediction", "probability"]


def test_predict_escapes_formula_in_csv(predict_output):
    assert [line.split(",")[0] for line in predict_output[1:]] == ["'=1+1"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("benchmark --log absent.csv", "There is no file"),
        ("benchmark --log sepsys", "Did you mean 'sepsis'"),
        ("benchmark --suite nope", "Choose from:"),
        ("benchmark --protocol cv6", "Did you mean 'cv5'"),
        ("benchmark --trials -1", "from 0"),
        ("benchmark --device gpu", "Choose from: auto, cpu, cuda"),
        ("benchmark --out shop.csv", "Choose another --out"),
        ("inspect shop.csv --case nope", "There is no column 'nope'"),
        ("inspect shop.csv --ignore case", "cannot be ignored"),
        ("inspect shop.csv --date-format dd.mm.yyyy", "a pattern such as"),
        ("leaderboard", "Run a benchmark"),
        ("predict models:/nope@champion shop.csv", "Cannot load models:/nope@champion"),
        ("predict models:/nope@champion shop.csv --out shop.csv", "would be lost"),
        ("list animals", "Choose from: models"),
        pytest.param(
            "benchmark --device cuda",
            "no NVIDIA GPU",
            marks=pytest.mark.skipif(count_gpus() > 0, reason="has a GPU"),
        ),
    ],
)
def test_main_exits_2_with_one_line_for_invalid_input(arguments, message, workdir):
    ORDERS.to_csv("shop.csv", index=False)
    result = run_cli(*arguments.split())
    assert (result.status, len(result.stderr.splitlines())) == (2, 1)
    assert message in result.stderr


def test_build_argv_splits_list_options_and_drops_empty_values():
    argv = ["--suite", "", "--model", "baseline,lightgbm:leaves=8,l2=1,lstm", "--date_format", "%d, %m"]
    model_options = [f"--model={name}" for name in ("baseline", "lightgbm:leaves=8,l2=1", "lstm")]
    assert build_argv("benchmark", argv) == ["benchmark", *model_options, "--date-format=%d, %m"]


def test_build_argv_does_not_split_positional_arguments():
    argv = ["--model-uri", "m", "--log", "a,b.csv", "--out", ""]
    assert build_argv("predict", argv) == ["predict", "m", "a,b.csv"]


@pytest.mark.parametrize("argv", [["harness", "inspect", "shop.csv"], ["harness.mlproject", "leaderboard"]])
def test_main_writes_utf8_to_redirected_output(argv, workdir):
    """PYTHONIOENCODING simulates Windows, which uses the regional code page for redirected output."""
    simulate_order_table(20).rename(columns={"channel": "渠道"}).to_csv("shop.csv", index=False)
    store_uri = f"sqlite:///{workdir}/渠道.db"
    environment = {"PYTHONIOENCODING": "cp1252", "PYTHONPATH": str(ROOT), "MLFLOW_TRACKING_URI": store_uri}
    process = run_command(sys.executable, "-m", *argv, cwd=workdir, **environment)
    assert "渠道" in (process.stdout if "inspect" in argv else process.stderr)
