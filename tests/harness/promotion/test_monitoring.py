"""Evaluation of a registered model on a newer log."""

import contextlib
import json
from pathlib import Path

import pytest

from harness import api
from harness.cli import main
from harness.reporting.formatting import NAIVE_RULE_LABELS
from harness.scoring.results import NaiveRule
from tests.support import simulate_order_table, truncate_log
from zoo.models.markov import Markov

MODEL_URI = "models:/shop-next-activity"
FULL_TABLE = simulate_order_table(700).astype({"case": str, "activity": str})
OLD_TABLE, NEW_TABLE = (truncate_log(FULL_TABLE, fraction)[0] for fraction in (0.6, 0.9))


@pytest.fixture(scope="module")
def summary(tmp_path_factory, empty_store):
    """The summary of a benchmark on `OLD_TABLE`. Its store is in the working directory."""
    with contextlib.chdir(tmp_path_factory.mktemp("monitoring")):
        Path("mlflow.db").write_bytes(empty_store)
        yield api.benchmark(OLD_TABLE, name="shop", task="next-activity", model="markov")


def rename_later_activity(old_name, new_name):
    """Return `NEW_TABLE` with an activity renamed in the events after the end of `OLD_TABLE`."""
    mask = (NEW_TABLE["timestamp"] > OLD_TABLE["timestamp"].max()) & (NEW_TABLE["activity"] == old_name)
    return NEW_TABLE.assign(activity=NEW_TABLE["activity"].mask(mask, new_name))


@pytest.mark.parametrize(
    ("table", "reason", "exit_status"),
    [
        (NEW_TABLE, "", 0),
        (rename_later_activity("Pick items", "Rework"), "error is over 25%", 3),
        (rename_later_activity("Ship order", "Post"), "not in the training log", 3),
        (NEW_TABLE.drop(columns="amount"), "", 0),
    ],
)
def test_evaluate_command_reports_whether_to_retrain(table, reason, exit_status, summary, capsys):
    table.to_csv("current.csv", index=False)
    with pytest.raises(SystemExit) as exit_info:
        main(["evaluate", f"{MODEL_URI}@champion", "current.csv", "--json"])
    report = json.loads(capsys.readouterr().out)
    assert exit_info.value.code == exit_status
    assert reason in " ".join(report["because"])
    comparison = report["comparison"]
    assert comparison["promised"] == summary.leaderboard.rankings[0].selection.selected.holdout_score
    assert comparison["today"] > 3 * comparison["baseline_today"]


def test_evaluate_advises_retraining_when_input_column_is_absent(summary, monkeypatch):
    monkeypatch.setattr(Markov, "list_input_attributes", lambda self: ["amount"])
    report = api.evaluate(f"{MODEL_URI}@champion", NEW_TABLE.drop(columns=["amount", "channel"]))
    assert report["because"] == ["Columns of the training log are absent or blank: 'amount'."]


def test_evaluate_advises_retraining_when_activity_lookup_is_better(summary):
    report = api.evaluate(f"{MODEL_URI}@baseline", NEW_TABLE)
    assert report["retrain"]
    rule_label = NAIVE_RULE_LABELS[NaiveRule.ACTIVITY_LOOKUP]
    assert report["because"] == [f"The model's accuracy is significantly worse than that of {rule_label}."]
