"""Run the production tutorial's code blocks against a real PostgreSQL server."""

import re
from types import SimpleNamespace

import pandas as pd
import pytest
from mlflow import MlflowClient

from tests.interfaces.test_tutorials import run_tutorial
from tests.postgres import start_postgres
from tests.support import run_command

PASSWORD = "n1ght@ly/Pa55"


@pytest.fixture(scope="module")
def tutorial(tmp_path_factory, empty_store):
    """The tutorial's standard output and working directory, with its two output tables dumped as CSV."""
    directory = tmp_path_factory.mktemp("production")
    (directory / "mlflow.db").write_bytes(empty_store)
    with start_postgres() as admin_login:
        stdout, _ = run_tutorial(
            "tutorial-production.md", directory, TICKETS_PASSWORD=PASSWORD, **admin_login
        )
        for table in ("ppm.worklist", "at_risk"):
            command = ("psql", "support", "--csv", "-c", f"TABLE {table}", "-o", table)
            process = run_command(*command, cwd=directory, **admin_login)
            assert process.returncode == 0, process.stderr
    return SimpleNamespace(stdout=stdout, directory=directory)


def test_predict_writes_open_cases_to_table(tutorial):
    events = pd.concat([pd.read_csv(tutorial.directory / name) for name in ("history.csv", "october.csv")])
    worklist = pd.read_csv(tutorial.directory / "ppm.worklist")
    open_cases = set(events["case"]) - set(events.query("activity == 'Closed'")["case"])
    assert sorted(worklist["ticket_id"]) == sorted(open_cases)
    assert set(worklist["as_of"]) == {events["timestamp"].max()}


def test_at_risk_view_selects_high_risk_cases(tutorial):
    worklist = pd.read_csv(tutorial.directory / "ppm.worklist")
    assert 0 < len(pd.read_csv(tutorial.directory / "at_risk")) == (worklist["risk"] > 0.5).sum()


def test_evaluate_does_not_request_retraining(tutorial):
    assert "retrain: false" in tutorial.stdout


def test_benchmark_does_not_promote_incomparable_model(tutorial):
    benchmark_output = tutorial.stdout.partition("exit status 3")[0]
    assert "It cannot be compared with the champion" in " ".join(benchmark_output.split())


def test_rollback_reverses_promote(tutorial):
    output = tutorial.stdout.partition("exit status 3")[2]
    promoted, rolled_back = re.findall(r"now version (\d+) .* in place of version (\d+)", output)
    assert promoted == rolled_back[::-1]


@pytest.mark.parametrize(
    ("alias", "expected"),
    [("champion", "is not significantly worse than the champion"), ("challenger", "rolled back")],
)
def test_registry_records_promotion_decision(tutorial, alias, expected):
    client = MlflowClient(f"sqlite:///{tutorial.directory}/mlflow.db")
    assert expected in client.get_model_version_by_alias("tickets-remaining-time", alias).tags["decision"]


def test_password_is_not_printed_or_stored(tutorial):
    assert PASSWORD not in tutorial.stdout
    files = [path for path in tutorial.directory.rglob("*") if path.is_file()]
    assert not [path for path in files if PASSWORD.encode() in path.read_bytes()]
