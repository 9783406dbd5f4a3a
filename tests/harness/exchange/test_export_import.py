"""Export of results from one store, and their import into another."""

import contextlib
import json
import shutil
import zipfile
from io import BytesIO, StringIO
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

from benchmarks import results_table
from benchmarks.results_scores import TaskResults
from harness import api
from harness.cli import main
from harness.exchange import results_file
from harness.store import runs
from harness.store.connection import Store
from tests.support import simulate_order_table
from zoo.errors import UserError

TASKS = ["next-activity", "remaining-time", "suffix", "outcome:outlasts=5 days"]
LOCAL_MODEL = "markov:order=1"


def run_cli(*arguments):
    with pytest.raises(SystemExit) as exit_info:
        main([str(argument) for argument in arguments])
    return exit_info.value.code


def get_active_run_ids():
    return {record.run_id for record in runs.load_active_results(Store.open())}


@pytest.fixture(scope="module")
def source_directory(tmp_path_factory, empty_store):
    """A directory with a log, a store, its leaderboard, and the exports `all.zip` and `next.zip`."""
    with contextlib.chdir(tmp_path_factory.mktemp("source")):
        Path("mlflow.db").write_bytes(empty_store)
        simulate_order_table(150).to_csv("shop.csv", index=False)
        api.benchmark("shop.csv", task=TASKS, model="markov")
        assert run_cli("export", "all.zip") == 0
        assert run_cli("export", "next.zip", "--task", "next-activity") == 0
        return Path.cwd()


@pytest.fixture(scope="module")
def import_summary(source_directory, tmp_path_factory, empty_store):
    """The summary of importing `all.zip` into an empty store."""
    with contextlib.chdir(tmp_path_factory.mktemp("import")):
        Path("mlflow.db").write_bytes(empty_store)
        return api.import_results(
            source_directory / "all.zip", source_directory / "shop.csv", out=Path.cwd() / "results"
        )


@pytest.fixture(scope="module")
def mixed_store(source_directory, tmp_path_factory, empty_store):
    """The state after each step: an import, a local benchmark, the same import, and one with a sender."""
    arguments = [
        "import",
        source_directory / "all.zip",
        "--log=local.csv",
        "--task=next-activity",
        "--model=markov",
    ]
    with contextlib.chdir(tmp_path_factory.mktemp("mixed")), contextlib.redirect_stdout(StringIO()) as stdout:
        Path("mlflow.db").write_bytes(empty_store)
        shutil.copy(source_directory / "shop.csv", "local.csv")
        return SimpleNamespace(
            exit_status=run_cli(*arguments),
            stdout=stdout.getvalue(),
            leaderboard=api.benchmark("local.csv", task="next-activity", model=LOCAL_MODEL).standings,
            run_ids=get_active_run_ids(),
            repeat_exit_status=run_cli(*arguments),
            repeat_run_ids=get_active_run_ids(),
            sender_leaderboard=api.import_results(
                source_directory / "next.zip", "local.csv", sender="Ana"
            ).standings,
            sender_run_ids=get_active_run_ids(),
        )


def test_import_results_preserves_scores_budget_and_timings(source_directory, import_summary):
    expected, actual = pd.read_csv(source_directory / "results/leaderboard.csv"), import_summary.standings
    columns = ["task", "protocol", "score", "p", "fit_seconds", "trials", "hardware"]
    assert set(actual["task"]) == set(TASKS)
    assert actual["model"].tolist() == [f"{model} (imported)" for model in expected["model"]]
    pd.testing.assert_frame_equal(actual[columns], expected[columns], check_dtype=False)


def test_import_results_registers_no_model(import_summary):
    assert (import_summary.champions, import_summary.store.client.search_registered_models()) == ([], [])


def test_export_results_rejects_store_with_only_imported_results(import_summary, monkeypatch):
    monkeypatch.chdir(import_summary.output_directory.parent)
    with pytest.raises(UserError, match="no results, or only imported ones"):
        api.export_results("reexport.zip")


def test_import_command_prints_imported_model(mixed_store):
    assert mixed_store.exit_status == 0
    assert "markov (imported)" in mixed_store.stdout


def test_benchmark_ranks_local_model_against_imported_result(mixed_store):
    leaderboard = mixed_store.leaderboard.set_index("model")
    assert set(leaderboard.index) == {"markov (imported)", LOCAL_MODEL, "baseline"}
    assert leaderboard["p"].notna().sum() == 2
    assert leaderboard.index[leaderboard["champion"]].tolist() == [LOCAL_MODEL]


def test_import_command_is_idempotent(mixed_store):
    assert (mixed_store.repeat_exit_status, mixed_store.repeat_run_ids) == (0, mixed_store.run_ids)


def test_import_results_with_sender_adds_separate_results(mixed_store):
    models = set(mixed_store.sender_leaderboard["model"])
    assert {"baseline", "baseline (imported from Ana)", "markov (imported)"} < models
    assert mixed_store.run_ids < mixed_store.sender_run_ids


def test_import_results_skips_results_exported_by_same_store(source_directory, monkeypatch):
    monkeypatch.chdir(source_directory)
    summary = api.import_results("next.zip", "shop.csv", out="reimported")
    assert set(summary.standings["model"]) == {"baseline", "markov"}


def test_export_results_filters_by_log_task_and_model(source_directory, monkeypatch):
    monkeypatch.chdir(source_directory)
    table = api.export_results("filtered.zip", log="shop", task=["outcome", "suffix"], model="markov")
    assert table[["task", "model"]].to_numpy().tolist() == [[TASKS[3], "markov"], ["suffix", "markov"]]


def test_export_results_replaces_earlier_results_file(source_directory, monkeypatch):
    monkeypatch.chdir(source_directory)
    shutil.copy("next.zip", "earlier.zip")
    assert len(api.export_results("earlier.zip", protocol="live")) == 4


def test_export_results_rejects_unknown_model(source_directory, monkeypatch):
    monkeypatch.chdir(source_directory)
    with pytest.raises(UserError, match="Did you mean 'markov'"):
        api.export_results("filtered.zip", model="markof")


def test_export_results_does_not_overwrite_unrelated_archive(source_directory, monkeypatch):
    monkeypatch.chdir(source_directory)
    with zipfile.ZipFile("log.zip", "w") as archive:
        archive.write("shop.csv")
    with pytest.raises(UserError, match="would be lost"):
        api.export_results("log.zip")


def test_export_results_writes_strict_json_index(source_directory):
    with zipfile.ZipFile(source_directory / "next.zip") as archive:
        index = json.loads(archive.read("results.json"), parse_constant=pytest.fail)
    assert [result["model"] for result in index["results"]] == ["baseline", "markov"]


def test_export_results_omits_training_case_ids(source_directory):
    with zipfile.ZipFile(source_directory / "next.zip") as archive:
        table = pd.read_parquet(BytesIO(archive.read("predictions/1.parquet")))
    assert set(table["sequence"].cat.categories) == set(table["sequence"])


def edit_member(name, transform):
    """Return a function that applies `transform` to the bytes of member `name` in a zip archive's bytes."""

    def rewrite_archive(content):
        with zipfile.ZipFile(BytesIO(content)) as source, zipfile.ZipFile(buffer := BytesIO(), "w") as target:
            for member in source.namelist():
                target.writestr(
                    member, transform(source.read(member)) if member == name else source.read(member)
                )
        return buffer.getvalue()

    return rewrite_archive


def edit_index(mutate):
    """Return a function that calls `mutate` on the parsed `results.json` of an archive."""

    def transform_json(content):
        mutate(index := json.loads(content))
        return json.dumps(index)

    return edit_member("results.json", transform_json)


def edit_result(mutate):
    """Like `edit_index`, for the last result only, so that a valid result precedes the invalid one."""
    return edit_index(lambda index: mutate(index["results"][-1]))


def edit_benchmark_key(**fields):
    return edit_result(lambda result: result["benchmark_key"].update(fields))


def edit_predictions(transform):
    """Return a function that applies `transform` to the last result's prediction table in an archive."""
    return edit_member(
        "predictions/1.parquet", lambda content: transform(pd.read_parquet(BytesIO(content))).to_parquet()
    )


def flip_bit(content):
    offset = content.rindex(b"PAR1") - 2000
    return content[:offset] + bytes([content[offset] ^ 1]) + content[offset + 1 :]


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda content: content[: len(content) // 2], "truncated or corrupt"),
        (lambda _: b"case,activity,timestamp", "not a results file"),
        (flip_bit, "checksum of predictions/1.parquet"),
        (edit_index(lambda index: index.update(kind="other")), "not a results file"),
        (edit_index(lambda index: index.update(layout=2)), "layout 2.*Upgrade"),
        (edit_index(lambda index: index["results"].pop()), "one prediction table for each"),
        (edit_result(lambda result: result.update(format=99)), "format 99.*Upgrade"),
        (edit_result(lambda result: result.update(seed="first")), "no valid seed"),
        (edit_result(lambda result: result.update(model="baseline")), "same benchmark, model and seed"),
        (edit_result(lambda result: result.update(model="two\nlines")), "control characters"),
        (edit_result(lambda result: result.update(fit_seconds=-1)), "timing"),
        (edit_result(lambda result: result["scores"][0].__setitem__(2, 0.99)), "give accuracy .* records"),
        (edit_benchmark_key(fingerprint="0"), "data fingerprint 0, but"),
        (edit_benchmark_key(task_version=99), "99 of the task.*Upgrade"),
        (edit_benchmark_key(protocol_version=0), "0 of the protocol.*again"),
        (edit_predictions(lambda rows: rows.iloc[1:]), "expected .* test rows"),
        (edit_predictions(lambda rows: rows.assign(position=rows["position"] + 1)), "missing rows"),
        (edit_predictions(lambda rows: rows.assign(prediction=rows["truth"])), "give accuracy .* records"),
        (edit_predictions(lambda rows: rows.drop(columns="squared_error")), "give brier .* records"),
    ],
)
def test_import_results_records_nothing_from_invalid_file(
    corrupt, message, source_directory, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    Path("invalid.zip").write_bytes(corrupt((source_directory / "next.zip").read_bytes()))
    with pytest.raises(UserError, match=f"{message}.*Nothing was imported"):
        api.import_results("invalid.zip", source_directory / "shop.csv")
    assert not Path("mlflow.db").exists()


@pytest.mark.parametrize(
    ("log", "message"),
    [
        ((), "outside the catalogue: shop"),
        ("shop.csv", "data fingerprint"),
        (simulate_order_table(149), "no results on log, only on shop"),
    ],
)
def test_import_results_rejects_missing_or_different_log(
    log, message, source_directory, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    simulate_order_table(149).to_csv("shop.csv", index=False)
    with pytest.raises(UserError, match=message):
        api.import_results(source_directory / "next.zip", log)


def test_import_results_rejects_oversized_file(source_directory, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(results_file.limits, "MAX_UNCOMPRESSED_BYTES", 10_000)
    with pytest.raises(UserError, match=r"uncompressed size of next\.zip .* 10,000"):
        api.import_results(source_directory / "next.zip")


@pytest.fixture
def merged_path(source_directory, tmp_path):
    """A results table with four earlier rows, after `all.zip` has been merged into it."""
    path = tmp_path / "results.csv"
    earlier_rows = pd.DataFrame(
        [("markov", 1, "", 0.1), ("markov", 0, "yes", 0.15), ("lstm", 0, "", 0.2), ("gnn", 0, "", 0.3)],
        columns=["model", "seed", "tuned", "folds"],
    ).assign(dataset="shop", task="next-activity", protocol="temporal", metric="accuracy")
    earlier_rows["protocol_version"] = ["", "", "0", ""]
    earlier_rows.reindex(columns=results_table.COLUMNS).to_csv(path, index=False)
    results_table.merge_exports([source_directory / "all.zip"], path)
    return path


def test_merge_is_idempotent(source_directory, merged_path):
    expected = merged_path.read_text()
    results_table.merge_exports([source_directory / "all.zip"], merged_path)
    assert merged_path.read_text() == expected


def test_merge_drops_only_superseded_rows(merged_path):
    benchmark = TaskResults(results_table.read_results(merged_path), "temporal", "next-activity")
    assert benchmark.select_tuned().get_scores("markov")["shop"] == 0.15
    assert benchmark.select_tuned(False).models == ["baseline", "gnn", "markov"]


def test_merge_copies_scores_and_budget_from_export(source_directory, merged_path):
    leaderboard = pd.read_csv(source_directory / "results/leaderboard.csv")
    expected = leaderboard.query("task == 'next-activity' and model == 'markov'").iloc[0]
    benchmark = TaskResults(
        results_table.read_results(merged_path), "temporal", "next-activity"
    ).select_tuned(False)
    assert benchmark.get_scores("markov")["shop"] == pytest.approx(expected["score"], abs=1e-6)
    assert benchmark.get_naive_scores()["shop"] == pytest.approx(expected["trivial_score"], abs=1e-6)
    assert benchmark.compare_with_model("markov", "baseline")["shop"] == "win"
    assert benchmark.format_provenance("markov") == (
        f"Effort: defaults, refit. From an export of ppm-zoo {expected['version']}. "
        f"Run on {expected['hardware']}."
    )


def test_merge_rejects_catalogue_log_with_different_fingerprint(source_directory, tmp_path):
    content = edit_benchmark_key(dataset="sepsis")((source_directory / "next.zip").read_bytes())
    (tmp_path / "renamed.zip").write_bytes(content)
    path = tmp_path / "results.csv"
    path.write_text(header := ",".join(results_table.COLUMNS) + "\n")
    with pytest.raises(UserError, match="sepsis was not read as its card says"):
        results_table.merge_exports([source_directory / "all.zip", tmp_path / "renamed.zip"], path)
    assert path.read_text() == header
