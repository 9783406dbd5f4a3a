"""No command replaces an input, or a user's file in an output directory."""

from pathlib import Path
from zipfile import ZipFile

import pandas as pd
import pytest

from harness import api
from harness.logs.catalogue.cards import load_card
from tests.disks import read_file_contents
from tests.harness.io.test_writer import RELEASED_OUTPUTS
from tests.support import simulate_order_table
from zoo.errors import UserError

OPTIONS = {"task": "next-activity", "model": "baseline", "protocol": "holdout"}
COMMANDS = {
    "benchmark": lambda: api.benchmark("shop.csv", out="out", **OPTIONS),
    "leaderboard": lambda: api.leaderboard("out"),
    "score": lambda: api.score("shop.csv", "external.csv", out="out"),
    "import": lambda: api.import_results("external.zip", out="out"),
    "splits": lambda: api.splits("shop.csv", out="out"),
}


@pytest.fixture(autouse=True)
def _write_log(workdir):
    simulate_order_table(60).to_csv("shop.csv", index=False)
    Path("out").mkdir()


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("benchmark", "report.html"),
        ("benchmark", "predictions/shop/next-activity/holdout/baseline-seed0.parquet"),
        ("leaderboard", "leaderboard.md"),
        ("score", "results.csv"),
        ("import", "leaderboard.csv"),
        ("splits", "events.parquet"),
    ],
)
def test_command_refuses_user_file_before_fitting(command, name, workdir):
    (path := Path("out", name)).parent.mkdir(parents=True, exist_ok=True)
    path.write_text("user content")
    with pytest.raises(UserError, match=f"{name} was not written by ppm-zoo.*Move or delete it"):
        COMMANDS[command]()
    assert read_file_contents(Path("out")) == {Path(name): b"user content"}
    assert not (workdir / "mlruns").exists()


def test_benchmark_refuses_log_named_results_csv(workdir):
    expected = Path("shop.csv").rename("out/results.csv").read_bytes()
    with pytest.raises(UserError, match=r"results\.csv is also an input"):
        api.benchmark("out/results.csv", out="out", **OPTIONS)
    assert read_file_contents(Path("out")) == {Path("results.csv"): expected}
    assert not (workdir / "mlruns").exists()


@pytest.mark.parametrize(
    "source", ["exports/january.csv", "cases.csv", "shop.yaml", "holidays.txt", "query.sql"]
)
def test_predict_refuses_hard_link_to_input(source):
    Path("exports").mkdir()
    Path("shop.yaml").write_text("source: {file: exports}")
    for name in ("exports/january.csv", "cases.csv", "holidays.txt", "query.sql"):
        Path(name).touch()
    Path("late.csv").hardlink_to(source)
    read_options = api.Reading(case_table="cases.csv", query="query.sql")
    with pytest.raises(UserError, match="also an input"):
        api.predict("any-model", "shop.yaml", read_options, holidays="holidays.txt", out="late.csv")


def test_predict_refuses_file_of_catalogue_log(workdir, monkeypatch):
    monkeypatch.setenv("PPM_ZOO_DATA", str(workdir))
    (path := Path(load_card("helpdesk").source.file)).touch()
    with pytest.raises(UserError, match="also an input"):
        api.predict("any-model", "helpdesk", out=path)


def test_commands_rerun_in_legacy_directory():
    with ZipFile(RELEASED_OUTPUTS) as archive:
        archive.extractall("out")
    COMMANDS["benchmark"]()
    COMMANDS["splits"]()
    api.leaderboard("out", paper=True)
    predictions = "out/predictions/shop/next-activity/holdout/baseline-seed0.parquet"
    api.score("shop.csv", predictions, protocol="holdout", name="copy", out="out")
    assert "copy (external)" in Path("out/results.csv").read_text()


def test_splits_refuses_to_overwrite_its_log():
    simulate_order_table(60).to_parquet("events.parquet")
    with pytest.raises(UserError, match="also an input"):
        api.splits("events.parquet", out=".")
    assert "case" in pd.read_parquet("events.parquet")
