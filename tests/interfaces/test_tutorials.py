"""Run the tutorials' code blocks unchanged, and check their output."""

import re
import sys
from types import SimpleNamespace

import pandas as pd
import pytest
import yaml
from sklearn.metrics import balanced_accuracy_score

from harness import api
from harness.logs.simulators.traces import build_trace_table
from tests.support import ROOT, run_command


def run_tutorial(page, directory, **environment):
    """Write the files and run the code blocks of `page`. Return the standard output, and the files by
    name.
    """
    stdout, files = "", {}
    text = (ROOT / "docs/guide" / page).read_text()
    for name, language, code in re.findall(r"(?:`([\w/.]+)`:\n\n)?```(\w+)\n(.*?)```", text, re.DOTALL):
        if name:
            (directory / name).parent.mkdir(parents=True, exist_ok=True)
            (directory / name).write_text(files.setdefault(name, code))
        elif language in ("sh", "python"):
            interpreter = ("bash", "-ec") if language == "sh" else (sys.executable, "-c")
            process = run_command(*interpreter, code, cwd=directory, **environment)
            assert process.returncode == 0, process.stderr
            stdout += process.stdout
    return stdout, files


def build_pip_environment(directory):
    """Return variables that make pip install offline into `directory`. It reads PIP_NO_BUILD_ISOLATION
    inverted.
    """
    site_directory = str(directory / "site")
    return {
        "PIP_TARGET": site_directory,
        "PYTHONPATH": site_directory,
        "PIP_NO_BUILD_ISOLATION": "0",
        "PIP_NO_INDEX": "1",
    }


@pytest.fixture(scope="module")
def start_tutorial(tmp_path_factory, empty_store):
    """A function that runs a tutorial in a new working directory with an empty store."""

    def run_in_new_directory(page):
        directory = tmp_path_factory.mktemp("tutorial")
        (directory / "mlflow.db").write_bytes(empty_store)
        stdout, files = run_tutorial(page, directory, **build_pip_environment(directory))
        return SimpleNamespace(directory=directory, stdout=stdout, files=files)

    return run_in_new_directory


@pytest.fixture(scope="module")
def export_tutorial(start_tutorial):
    return start_tutorial("tutorial-export.md")


@pytest.fixture(scope="module")
def model_tutorial(start_tutorial):
    return start_tutorial("tutorial-model.md")


@pytest.fixture(scope="module")
def torch_tutorial(start_tutorial):
    return start_tutorial("tutorial-torch.md")


@pytest.fixture(scope="module")
def plugin_directory(torch_tutorial):
    """The working directory after one benchmark with a plugin model, task, metric and dataset card."""
    directory, environment = torch_tutorial.directory, build_pip_environment(torch_tutorial.directory)
    run_tutorial("plugins.md", directory, **environment)
    arguments = "benchmark --log shop --task next-resource --metric balanced_accuracy --model mlp --out shop"
    assert run_command("ppm-zoo", *arguments.split(), cwd=directory, **environment).returncode == 0
    return directory


def test_tickets_tutorial_lists_open_issues_from_their_creation(start_tutorial):
    directory = start_tutorial("tutorial-tickets.md").directory
    issues = pd.read_csv(directory / "issues.csv", index_col="id", parse_dates=["created"]).query(
        "status != 'Done'"
    )
    worklist = pd.read_csv(directory / "late.csv", index_col="issueid", parse_dates=["deadline"]).sort_index()
    allowed = pd.to_timedelta(issues["priority"].map({"High": 5, "Low": 15}), unit="D")
    assert worklist["deadline"].to_dict() == (issues["created"] + allowed).to_dict()
    assert worklist["assignee"].dropna().to_dict() == issues["assignee"].dropna().to_dict()


def test_export_tutorial_detects_leaky_column(export_tutorial):
    assert "closed: 'leakage" in export_tutorial.stdout


def test_export_tutorial_reports_holdout_score(export_tutorial):
    pattern = r"orders remaining-time: The champion, .* on the later half of the backtest"
    assert re.search(pattern, export_tutorial.stdout)


def test_export_tutorial_champion_passes_evaluation(export_tutorial):
    stdout = export_tutorial.stdout
    evaluation = yaml.safe_load(stdout[stdout.index("model: models:/") :])
    assert not evaluation["retrain"]
    assert evaluation["comparison"]["today"] < evaluation["comparison"]["baseline_today"]


def test_export_tutorial_writes_worklist_and_forecast(export_tutorial):
    assert all((export_tutorial.directory / name).exists() for name in ("late.xlsx", "weeks.xlsx"))


def test_model_tutorial_plugin_is_under_30_lines(model_tutorial):
    assert sum(len(code.splitlines()) for code in model_tutorial.files.values()) < 30


def test_model_tutorial_ranks_plugin_and_external_predictions(model_tutorial):
    leaderboard = pd.read_csv(model_tutorial.directory / "scored/leaderboard.csv").set_index("model")
    assert set(leaderboard.index) == {"lookup", "baseline", "by-length (external)"}
    assert leaderboard.loc["lookup", "champion"]


def test_model_tutorial_writes_listed_tuning_files(model_tutorial):
    text = (ROOT / "docs/guide/tutorial-model.md").read_text()
    paths = [
        model_tutorial.directory / "results" / name for name in re.findall(r"`((?:paper|tuning)/\S+)`", text)
    ]
    assert [path.exists() for path in paths] == [True] * 4


def test_model_tutorial_champion_predicts_without_plugin_installed(model_tutorial):
    (model_tutorial.directory / "open.csv").write_text("case,activity,timestamp\n1,Pick items,2025-01-06\n")
    script = (
        "import mlflow, pandas; uri = 'models:/simulated-orders-remaining-time@champion';"
        "print(mlflow.pyfunc.load_model(uri).predict(pandas.read_csv('open.csv')))"
    )
    assert "prediction" in run_command(sys.executable, "-c", script, cwd=model_tutorial.directory).stdout


def test_torch_tutorial_model_passes_contract_checks(torch_tutorial):
    assert torch_tutorial.stdout.count("passed") == 20


def test_torch_tutorial_model_becomes_champion(torch_tutorial):
    assert len(re.findall("The champion, mlp, .*It beats", torch_tutorial.stdout)) == 2


def test_benchmark_applies_plugin_dataset_card(plugin_directory):
    assert "<b>amount</b> is left out" in (plugin_directory / "shop/report.html").read_text()


def test_benchmark_ranks_by_plugin_metric(plugin_directory):
    leaderboard = pd.read_csv(plugin_directory / "shop/leaderboard.csv").set_index("model")
    assert (set(leaderboard["metric"]), leaderboard.index[-1]) == ({"balanced_accuracy"}, "baseline")
    path = plugin_directory / "shop/predictions/shop/next-resource/temporal/mlp-seed0.parquet"
    predictions = pd.read_parquet(path).astype(str)
    expected = balanced_accuracy_score(predictions["truth"], predictions["prediction"])
    assert leaderboard.loc["mlp", "score"] == pytest.approx(expected)


def test_leaderboard_without_plugins_installed(plugin_directory, monkeypatch):
    monkeypatch.chdir(plugin_directory)
    summary, expected = api.leaderboard("without"), pd.read_csv("shop/leaderboard.csv")["model"].tolist()
    assert summary.standings.query("dataset == 'shop'")["model"].tolist() == expected
    assert "balanced_accuracy is not installed" in repr(summary)


def test_predict_without_plugins_installed(plugin_directory, monkeypatch):
    monkeypatch.chdir(plugin_directory)
    prefix = build_trace_table([["Receive order", "Approve order"]])
    assert api.predict("models:/shop-next-resource@mlp", prefix)["prediction"][0].startswith("Warehouse")
