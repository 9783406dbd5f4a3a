"""Writes the files of a tuned result, to its MLflow run and to the output directory."""

import tempfile
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from harness.common.naming import split_settings
from harness.fitting.tuning.presets import format_presets
from harness.io.spreadsheets import write_table
from harness.io.writer import OutputDirectory
from harness.reporting.html import render_tuning_html
from harness.scoring.results import Result
from harness.store.connection import Store
from zoo.settings import Settings

#: The directory of the files, among a run's artifacts and in the output directory.
TUNING_DIRECTORY = "tuning"
# These settings state the policy of a run, which a reused preset must not override.
_POLICY_SETTINGS = {"refit", "refit_rows"}


def _write_trials(result: Result, path: Path) -> None:
    """Write one row for each fold and trial."""
    benchmark = result.benchmark_key
    rows = [
        {"fold": fold, "trial": number, "state": trial.state, "best": number == study.best_number}
        | {"weight": trial.weight, "loss": trial.loss}
        | {f"validation_{benchmark.metric}": trial.scores.get(benchmark.task), "fit_seconds": trial.seconds}
        | {f"setting.{name}": trial.settings[name] for name in study.distributions}
        | {"error": trial.error}
        for fold, study in enumerate(result.studies)
        for number, trial in enumerate(study.trials)
    ]
    write_table(pd.DataFrame(rows), path)


def _write_presets(result: Result, path: Path) -> None:
    """Write the presets `foldK-best` and `foldK-ensemble`, with all settings except the refit policy."""

    def drop_policy(settings: Settings) -> Settings:
        return {name: value for name, value in settings.items() if name not in _POLICY_SETTINGS}

    family, document = split_settings(result.model)[0], dict[str, object]()
    for fold, study in enumerate(result.studies):
        members = [
            {"weight": trial.weight, "settings": drop_policy(trial.settings)} for trial in study.members
        ]
        document[f"fold{fold}-best"] = {family: drop_policy(study.best_trial.settings)}
        document[f"fold{fold}-ensemble"] = {family: members}
    path.write_text(format_presets(document), encoding="utf-8")


def _write_journal(result: Result, path: Path) -> None:
    from harness.fitting.tuning.study import export_studies

    export_studies({f"fold{fold}": study for fold, study in enumerate(result.studies)}, path)


_WRITERS: dict[str, Callable[[Result, Path], None]] = {
    "trials.csv": _write_trials,
    "best_settings.yaml": _write_presets,
    "studies.journal": _write_journal,
}


def write_tuning_files(output: OutputDirectory, directory: str, result: Result) -> None:
    """Write the trials, best settings and Optuna studies of a tuned `result` to `directory` in `output`."""
    for name, write_file in _WRITERS.items() if result.is_tuned else ():
        with output.write(f"{TUNING_DIRECTORY}/{directory}/{name}") as path:
            write_file(result, path)


def log_tuning_artifacts(store: Store, run_id: str, result: Result) -> None:
    """Log the files of `write_tuning_files` and a page of tables and charts, if `result` is tuned."""
    if not result.is_tuned:
        return
    with tempfile.TemporaryDirectory() as directory:
        for name, write_file in _WRITERS.items():
            write_file(result, Path(directory, name))
        Path(directory, "tuning.html").write_text(render_tuning_html(result), encoding="utf-8")
        store.client.log_artifacts(run_id, directory, TUNING_DIRECTORY)
