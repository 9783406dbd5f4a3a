"""`benchmark --deadline`, `evaluate --deadline` and `evaluate --worklist`, through a real store."""

import contextlib
import json
from pathlib import Path

import pandas as pd
import pytest

from harness import api
from harness.benchmark.plans import build_plans
from harness.benchmark.suites import read_suite
from harness.cli import main
from harness.logs.simulators.tickets import simulate_tickets
from harness.mlproject import build_argv
from harness.store import runs
from zoo.errors import UserError

MODEL_URI, DEADLINE = "models:/desk-remaining-time@champion", "12 days"
FULL_TABLE = simulate_tickets(500, days=80)
FULL_TABLE["timestamp"] = FULL_TABLE["timestamp"].dt.tz_localize("UTC").dt.tz_convert("Europe/Berlin")
OLD_TABLE, NEW_TABLE = (FULL_TABLE[FULL_TABLE["timestamp"] < date] for date in ("2024-02-25", "2024-03-14"))
WORKLIST_TIMES = {"first.csv": "2024-02-26T08:00", "second.xlsx": "2024-02-29T08:00"}


@pytest.fixture(scope="module")
def summary(tmp_path_factory, empty_store):
    """The summary of a benchmark on `OLD_TABLE`. Its store is in the working directory."""
    with contextlib.chdir(tmp_path_factory.mktemp("deadlines")):
        Path("mlflow.db").write_bytes(empty_store)
        yield api.benchmark(OLD_TABLE, name="desk", task="remaining-time", model="markov", deadline=DEADLINE)


@pytest.fixture(scope="module")
def worklists(summary):
    """The rows of the worklists that are written to the directory `issued`."""
    Path("issued").mkdir()
    model = api.load(MODEL_URI)
    tables = [
        model.predict(NEW_TABLE, as_of=as_of, deadline=DEADLINE, out=f"issued/{name}")
        for name, as_of in WORKLIST_TIMES.items()
    ]
    return pd.concat(tables)


def get_deadline_scores(summary):
    return summary.leaderboard.rankings[0].selection.selected.seed_results[0].deadline_scores


def test_benchmark_deadline_worklists_start_at_third_cutoff(summary):
    predictions = pd.read_parquet(next(summary.output_directory.rglob("markov-seed0.parquet")))
    cutoff = predictions["as_of"][predictions["fold"] == 2].iloc[0].tz_localize("UTC")
    assert get_deadline_scores(summary).first_date == f"{cutoff.tz_convert('Europe/Berlin'):%Y-%m-%d}"


def test_benchmark_deadline_scores_are_in_terminal_report_and_run(summary):
    scores = get_deadline_scores(summary)
    for text in (repr(summary), (summary.output_directory / "report.html").read_text()):
        assert "fraction of the SLA used (rule)" in text
        assert f"finds {scores.model_scores['recall_at_k'].mean:.1%} of the late cases" in text
    metrics = [run.data.metrics for run in runs.search_runs(summary.store, deadline=DEADLINE)]
    assert scores.brier in [item["deadline/brier"] for item in metrics]


def test_benchmark_deadline_applies_to_report_worklist(summary):
    (snapshot,) = summary.leaderboard.snapshots.values()
    cases = OLD_TABLE.groupby("case").agg(start=("timestamp", "min"), state=("activity", "last"))
    is_late = cases["start"] + pd.Timedelta(DEADLINE) < OLD_TABLE["timestamp"].max()
    assert snapshot.worklist.positive_count == (is_late & (cases["state"] != "Closed")).sum()
    assert "No deadline was given" not in (summary.output_directory / "report.html").read_text()


def test_benchmark_other_deadline_rescores_reused_results(summary):
    options = {"task": "remaining-time", "model": "markov", "deadline": "9 days", "daily_budget": 3}
    rerun = api.benchmark(OLD_TABLE, name="desk", out="rerun", **options)
    assert (get_deadline_scores(rerun).deadline, get_deadline_scores(rerun).daily_budget) == ("9 days", 3)
    assert len(runs.search_runs(summary.store, deadline="9 days", kind="result")) == 2
    assert not runs.search_runs(summary.store, kind="superseded")
    assert [item.worklist.deadline_rule for item in rerun.leaderboard.snapshots.values()] == ["9 days"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"deadline": DEADLINE, "task": "next-activity"}, "scores the task remaining-time"),
        ({"deadline": DEADLINE, "protocol": "temporal"}, "under the protocol live"),
        ({"deadline": DEADLINE, "daily_budget": 0}, "integer above 0, but is 0"),
        ({"deadline": DEADLINE, "pause_status": "Wating", "task": "remaining-time"}, "Wating"),
        ({"daily_budget": 5}, "requires --deadline"),
        ({"pause_status": "Resolved"}, "require --deadline"),
    ],
)
def test_benchmark_rejects_invalid_deadline_options(options, message, summary):
    with pytest.raises(UserError, match=message):
        api.benchmark(OLD_TABLE, name="desk", out="invalid", **options)


def test_build_plans_reads_deadline_of_suite(tmp_path):
    (tmp_path / "days.txt").write_text("2024-05-01\n")
    entry = (
        "{logs: [helpdesk], deadline: 9 working days, holidays: [days.txt, 2024-12-25], pause_status: Wait}"
    )
    (tmp_path / "suite.yaml").write_text(f"benchmarks: [{entry}]")
    (plan,) = build_plans(read_suite(tmp_path / "suite.yaml")[1])
    assert plan.deadline.label == "9 working days, holidays 2024-05-01, 2024-12-25, paused in Wait"
    assert [protocol.name for _, protocol in plan.tasks] == ["temporal", "live"]


def test_evaluate_command_scores_deadline_from_mlproject_parameters(summary, capsys):
    NEW_TABLE.to_csv("new.csv", index=False)
    parameters = ["--model-uri", MODEL_URI, "--log", "new.csv", "--worklist", "", "--deadline", "5 days"]
    argv = build_argv("evaluate", [*parameters, "--pause_status", "Resolved", "--daily-budget", "2"])
    with pytest.raises(SystemExit):
        main([*argv, "--json"])
    scores = json.loads(capsys.readouterr().out)["deadline"]
    assert (scores["rule"], scores["daily_budget"]) == ("5 days, paused in Resolved", 2)
    assert scores["from"] == f"{OLD_TABLE['timestamp'].max():%Y-%m-%d}"
    assert abs(scores["model"]["risk_bias"]) < 0.15


@pytest.mark.parametrize("deadline", [None, DEADLINE])
def test_evaluate_worklist_matches_direct_computation(deadline, worklists):
    end_times = FULL_TABLE.groupby("case")["timestamp"].max().dt.tz_localize(None)
    rows = worklists[worklists["deadline"] >= worklists["as_of"]]
    errors = rows["risk"] - (rows["case"].map(end_times) > rows["deadline"])
    scores = api.evaluate(MODEL_URI, NEW_TABLE, worklist="issued", deadline=deadline)["deadline"]
    assert (scores["worklists"], scores["rows"]) == (2, len(rows))
    assert scores["model"]["brier"] == pytest.approx((errors**2).mean(), abs=1e-3)


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (NEW_TABLE, {"worklist": "issued/*.txt"}, "matches no file"),
        (NEW_TABLE, {"worklist": "issued/f*.csv", "deadline": "20 days"}, "gives another due time"),
        (OLD_TABLE, {"worklist": "issued"}, "Pass a later export"),
        (NEW_TABLE.assign(case="X" + NEW_TABLE["case"]), {"worklist": "issued"}, "not in the log"),
    ],
)
@pytest.mark.usefixtures("worklists")
def test_evaluate_worklist_rejects_mismatch(table, options, message):
    with pytest.raises(UserError, match=message):
        api.evaluate(MODEL_URI, table, **options)


@pytest.mark.parametrize(
    ("changes", "message"),
    [({"risk": "12%"}, "between 0 and 1, not '12%'"), ({"note": "clock paused"}, "Repeat the --deadline")],
)
def test_evaluate_worklist_rejects_invalid_file(changes, message, worklists, tmp_path):
    worklists.head(20).assign(**changes).to_csv(tmp_path / "edited.csv", index=False)
    with pytest.raises(UserError, match=message):
        api.evaluate(MODEL_URI, NEW_TABLE, worklist=tmp_path / "edited.csv")
