"""Import another store's results, after rescoring their predictions on the local copy of each log."""

import logging
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from harness.common.naming import compute_digest
from harness.exchange.exporting import IMPORTED_KEY_PREFIX
from harness.exchange.external_predictions import align_external_predictions
from harness.exchange.results_file import ResultsFile, open_results
from harness.fitting.results import create_unscored_result, score_predictions
from harness.logs.catalogue.cards import list_card_names
from harness.logs.log import Log, open_log
from harness.problems.problem import Problem
from harness.problems.resolution import resolve_task_and_protocol
from harness.scoring.metrics import strip_unit
from harness.scoring.result_filter import ResultFilter
from harness.scoring.results import BenchmarkKey, Result
from harness.store import runs
from harness.store.connection import Store
from harness.store.locks import acquire_shared_lock
from zoo.errors import UserError, format_list

logger = logging.getLogger("ppm_zoo")
_IMPORT_NOTE = "Imported results are rescored here. Their training is unverified, so none can be champion."
# MLflow stores a run name in a column of 250 characters.
_MAX_NAME_LENGTH = 250
# Predictions are stored in single precision.
_RELATIVE_TOLERANCE = 1e-5

# Indices into `ResultsFile.results`, by dataset name and benchmark key.
type _ResultIndices = dict[str, dict[BenchmarkKey, list[int]]]


class VerifiedResult(NamedTuple):
    """A rescored result that is ready to be recorded, and the temporary file of its predictions."""

    result: Result
    predictions_path: Path
    #: The result's key in the exporting store.
    source_key: str


def import_results(
    path: Path, logs: Sequence[Log], result_filter: ResultFilter, sender: str | None
) -> tuple[Store, list[BenchmarkKey]]:
    """Verify the results in the file `path`, record them only if all are valid, and return their benchmarks.

    Args:
        logs: Import only the results on these logs. If empty, all logs must be in the catalogue.
        sender: A label that is added to the model names.
    """
    with tempfile.TemporaryDirectory() as directory:
        try:
            with open_results(path) as file:
                verified_results = list(_verify_results(file, logs, result_filter, sender, Path(directory)))
        except UserError as error:
            raise UserError(f"{error} Nothing was imported.") from None
        store = Store.open()
        with acquire_shared_lock(store):
            return store, _record_results(store, verified_results)


def _verify_results(
    file: ResultsFile, logs: Sequence[Log], result_filter: ResultFilter, sender: str | None, directory: Path
) -> Iterator[VerifiedResult]:
    """Rescore each selected result of `file`, and write its predictions to `directory`."""
    selected_ids = {id(result) for result in result_filter.filter_results(file.results)}
    indices: _ResultIndices = defaultdict(lambda: defaultdict(list))
    for index, result in enumerate(file.results):
        if id(result) in selected_ids:
            indices[result.benchmark_key.dataset][result.benchmark_key].append(index)

    for log, dataset in _match_logs(logs, indices, file.name):
        for benchmark_key, benchmark_indices in indices[dataset].items():
            problem = _build_matching_problem(log, benchmark_key)
            row_count = sum(len(problem.get_test_weights(split)) for split in problem.splits)
            for index in benchmark_indices:
                source_result, table = file.results[index], file.read_predictions(index, row_count)
                result, predictions = _rescore_result(source_result, table, problem, sender)
                predictions.to_parquet(directory / result.key)
                yield VerifiedResult(result, directory / result.key, source_result.key)


def _match_logs(logs: Sequence[Log], indices: _ResultIndices, file_name: str) -> Iterator[tuple[Log, str]]:
    """Yield each log with its dataset name in the file, matched by name or else by fingerprint.

    Without `logs`, open the catalogue's logs. A dataset name from the file is never opened as a path or URL.
    """
    if not logs:
        if unknown_names := [name for name in indices if name not in list_card_names()]:
            raise UserError(
                f"{file_name} has results on logs outside the catalogue: {format_list(unknown_names)}. "
                "Pass a local copy of each log to import with --log."
            )
        yield from ((open_log(name), name) for name in indices)
    for log in logs:
        matches = [name for name in indices if log.fingerprint in (key.fingerprint for key in indices[name])]
        if log.name not in indices and not matches:
            raise UserError(f"{file_name} has no results on {log.name}, only on {format_list(indices)}.")
        yield log, log.name if log.name in indices else matches[0]


def _build_matching_problem(log: Log, source_key: BenchmarkKey) -> Problem:
    """Build the problem of `source_key` on `log`. Raise `UserError` if versions, data or metric differ."""
    task, protocol = resolve_task_and_protocol(source_key.task, source_key.protocol, log.table)
    if strip_unit(source_key.metric) != task.metric:
        task = task.with_metric(strip_unit(source_key.metric))
    problem = Problem.from_task_or_fail(log, task, protocol)
    local_key, title = problem.benchmark_key, f"The results for {source_key.task} on {source_key.dataset}"
    for component, source_version, local_version in (
        (f"task {source_key.task}", source_key.task_version, local_key.task_version),
        (f"protocol {source_key.protocol}", source_key.protocol_version, local_key.protocol_version),
    ):
        if source_version != local_version:
            remedy = "Upgrade ppm-zoo." if source_version > local_version else "Run and export them again."
            raise UserError(
                f"{title} use version {source_version} of the {component}, but this ppm-zoo has version "
                f"{local_version}. {remedy}"
            )
    if local_key.fingerprint != source_key.fingerprint:
        raise UserError(
            f"{title} have the data fingerprint {source_key.fingerprint}, but the local log {log.name} has "
            f"{local_key.fingerprint}. Use the same file and the same read options."
        )
    if local_key.metric != source_key.metric:
        raise UserError(f"{title} use {source_key.metric}, not {local_key.metric}. Use the same card.")
    return problem


def _rescore_result(
    source_result: Result, table: pd.DataFrame, problem: Problem, sender: str | None
) -> tuple[Result, pd.DataFrame]:
    """Score `table` against the local labels, and return the result to record and the aligned predictions.

    Raise `UserError` if the recomputed scores differ from those of `source_result`.
    """
    benchmark, seed = problem.benchmark_key, source_result.seed
    model = f"{source_result.model} (imported{f' from {sender}' if sender else ''})"
    if len(model) > _MAX_NAME_LENGTH or not model.isprintable():
        raise UserError(f"Model name {model[:60]!r} is unprintable or longer than {_MAX_NAME_LENGTH}.")
    title = f"The predictions of {source_result.model} for {benchmark.task} on {benchmark.dataset}"
    try:
        predictions = align_external_predictions(table, problem, "The table", keep_metric_inputs=True)
    except UserError as error:
        raise UserError(f"{title} are invalid. {error}") from None

    content_hash = int(pd.util.hash_pandas_object(predictions).sum())
    key = IMPORTED_KEY_PREFIX + compute_digest(benchmark.digest, model, seed, source_result.key, content_hash)
    result = replace(
        create_unscored_result(problem, model, seed, key), refit_policy=source_result.refit_policy
    )
    try:
        result = score_predictions(result, problem, predictions)
    except KeyError as error:
        raise UserError(f"{title} lack the column {error}. Export the results again.") from None
    result = replace(
        result,
        unranked_reason=result.unranked_reason or source_result.unranked_reason,
        notes=[*result.notes, _IMPORT_NOTE],
        budget=source_result.budget,
        is_policy_inferred=source_result.is_policy_inferred,
        trial_count=source_result.trial_count,
        fit_seconds=source_result.fit_seconds,
        latency_ms=source_result.latency_ms,
        peak_megabytes=source_result.peak_megabytes,
    )
    # A plugin metric that is not installed locally is dropped.
    for metric in [name for name in source_result.compute_mean_scores() if name in problem.metrics]:
        expected, actual = source_result.get_fold_scores(metric), result.get_fold_scores(metric)
        same_length = len(expected) == len(actual)
        if not (same_length and np.allclose(expected, actual, rtol=_RELATIVE_TOLERANCE, equal_nan=True)):
            raise UserError(f"{title} give {metric} {actual} by fold, but the file records {expected}.")
    return result, predictions


def _record_results(store: Store, verified_results: list[VerifiedResult]) -> list[BenchmarkKey]:
    """Record each result, unless it or its source result is already active in `store`. Return their keys."""
    benchmark_keys = list(dict.fromkeys(result.benchmark_key for result, _, _ in verified_results))
    active_keys = {
        record.result.key
        for benchmark_key in benchmark_keys
        for record in runs.load_active_results(store, contest=benchmark_key.digest)
    }
    new_results = [item for item in verified_results if not {item.result.key, item.source_key} & active_keys]
    for result, predictions_path, _ in new_results:
        if run_id := runs.find_finished_run_id(store, result.key):
            runs.activate_result(store, result, run_id)
        else:
            with runs.start_result_run(store, result, pd.read_parquet(predictions_path)):
                pass
    existing_count = len(verified_results) - len(new_results)
    logger.warning("Results imported: %d. Already in the store: %d.", len(new_results), existing_count)
    return benchmark_keys
