"""The API functions that exchange splits and results with external tools and other stores."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from harness.api.arguments import SINGLE_NAME_MESSAGE, apply_ranking_metric, to_list
from harness.io.writer import OutputDirectory, OutputFile
from harness.logs.log import open_log
from harness.logs.read_options import Reading
from harness.logs.readers.files import get_dataset_name
from harness.logs.sources import LogSource, list_input_paths
from harness.scoring.result_filter import ResultFilter
from zoo.errors import UserError

if TYPE_CHECKING:
    from harness.api.summary import Summary
    from harness.problems.problem import Problem


def splits(
    log: LogSource,
    task: str = "next-activity",
    protocol: str | None = None,
    out: str | Path = "splits",
    reading: Reading | None = None,
) -> list[Path]:
    """Write the events and each fold's labelled examples to the directory `out`, for external models.

    For an object-centric log, `objects.parquet` also relates all events to the objects of all types.
    """
    from harness.exchange.splits import export_splits, list_split_files

    problem = _build_problem(log, task, protocol, None, reading)
    output = OutputDirectory.prepare(out, list_split_files(problem), list_input_paths(log, reading))
    return export_splits(problem, output)


def score(
    log: LogSource,
    predictions: str | Path,
    task: str = "next-activity",
    protocol: str | None = None,
    name: str | None = None,
    seed: int = 0,
    out: str | Path = "results",
    reading: Reading | None = None,
    metric: str | None = None,
    refit: bool = True,
) -> Summary:
    """Score an external model's predictions, and rank them with the results in the store.

    Args:
        log: The log that was passed to `splits`.
        predictions: A file with the columns `sequence`, `position` and `prediction` for the test rows of all
            folds. For classes, one column `probability:NAME` for each class can supplement or replace
            `prediction`.
        task: The task that was passed to `splits`.
        protocol: The protocol that was passed to `splits`.
        name: The model's name. The default is the file name.
        seed: The model's random seed. Results with different seeds are averaged.
        out: The output directory for the report and the tables.
        reading: The options for reading the log.
        metric: The metric to rank by. The default is the task's metric.
        refit: Whether the model was trained on the `train` and `valid` rows, with `refit_weight`. It is
            ranked only with models of the same refit policy.
    """
    from harness.api.summary import Summary
    from harness.exchange.score import score_file
    from harness.reporting.export import REPORT_FILES, publish_leaderboard
    from harness.store.connection import Store, translate_store_errors
    from harness.store.locks import acquire_shared_lock

    problem, path = _build_problem(log, task, protocol, metric, reading), Path(predictions).expanduser()
    output = OutputDirectory.prepare(out, REPORT_FILES, [path, *list_input_paths(log, reading)])
    store = Store.open()
    with translate_store_errors(), acquire_shared_lock(store):
        score_file(store, problem, path, name or get_dataset_name(path), seed, refit)
        return Summary(publish_leaderboard(store, output, [problem.benchmark_key]), store, output.path)


def export_results(
    file: str | Path,
    *,
    log: str | Sequence[str] = (),
    task: str | Sequence[str] = (),
    protocol: str | Sequence[str] = (),
    model: str | Sequence[str] = (),
) -> pd.DataFrame:
    """Write the results that were computed in this store, with their test predictions, to one archive.

    The archive contains the ids, timestamps and labels of the test cases, and no model. `import_results`
    reads it.

    Args:
        file: The `.zip` file to write. An existing file is replaced only if it is a results archive.
        log: The dataset names to export, as shown in the leaderboard. The default is all.
        task: The tasks to export. A name without settings matches all settings.
        protocol: The protocols to export, matched as for `task`.
        model: The models to export, matched as for `task`.

    Returns:
        One row for each exported result, with its `dataset`, `task`, `protocol`, `model` and `seed`.
    """
    from harness.exchange import exporting
    from harness.store.connection import Store, translate_store_errors

    result_filter = ResultFilter(to_list(log), to_list(task), to_list(protocol), to_list(model))
    with translate_store_errors():
        return exporting.export_results(Store.open(create=False), OutputFile.prepare(file), result_filter)


def import_results(
    file: str | Path,
    log: LogSource | Sequence[LogSource] = (),
    *,
    task: str | Sequence[str] = (),
    protocol: str | Sequence[str] = (),
    model: str | Sequence[str] = (),
    sender: str | None = None,
    name: str | None = None,
    out: str | Path = "results",
    reading: Reading | None = None,
) -> Summary:
    """Rescore the results in another store's archive, and rank them with the results in this store.

    If any result fails validation, none is imported. An imported result never supersedes a local one, and
    cannot become champion.

    Args:
        file: An archive that `export_results` wrote.
        log: The logs whose results to import. The default is all, which must then be in the catalogue.
        task: The tasks to import. A name without settings matches all settings.
        protocol: The protocols to import, matched as for `task`.
        model: The models to import, matched as for `task`.
        sender: A label that distinguishes the source, as in `auto (imported from SENDER)`.
        name: The dataset name of a single log in this store, as for `benchmark`.
        out: The output directory for the report and the tables.
        reading: The options for reading the logs.

    Example:
        api.import_results("records.zip", "sepsis", task="next-activity")
        api.benchmark("sepsis", task="next-activity", model="mine", protocol="cv5")
    """
    from harness.api.summary import Summary
    from harness.exchange import importing
    from harness.reporting.export import REPORT_FILES, publish_leaderboard
    from harness.store.connection import translate_store_errors

    if name and len(to_list(log)) != 1:
        raise UserError(SINGLE_NAME_MESSAGE)
    if reading not in (None, Reading()) and not to_list(log):
        raise UserError("The read options, such as --case, require --log. Add it, or remove them.")
    logs, archive_path = [open_log(source, reading, name) for source in to_list(log)], Path(file).expanduser()
    log_paths = [path for source in to_list(log) for path in list_input_paths(source, reading)]
    output = OutputDirectory.prepare(out, REPORT_FILES, [archive_path, *log_paths])
    result_filter = ResultFilter((), to_list(task), to_list(protocol), to_list(model))
    with translate_store_errors():
        store, benchmark_keys = importing.import_results(archive_path, logs, result_filter, sender)
        return Summary(publish_leaderboard(store, output, benchmark_keys), store, output.path)


def _build_problem(
    log: LogSource, task: str, protocol: str | None, metric: str | None, read_options: Reading | None
) -> Problem:
    from harness.problems.problem import Problem
    from harness.problems.resolution import resolve_task_and_protocol

    resolved_task, resolved_protocol = resolve_task_and_protocol(task, protocol, log)
    resolved_task = apply_ranking_metric(resolved_task, metric)
    return Problem.from_task_or_fail(open_log(log, read_options), resolved_task, resolved_protocol)
