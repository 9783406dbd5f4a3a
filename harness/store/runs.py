"""Store and load results as MLflow runs.

A run's `kind` tag is `result` (the active result for a benchmark, model and seed), `superseded`, `trial`
(a child of a result run), `champion` (a refit) or `report`.
"""

import json
import math
import os
import platform
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import psutil
from mlflow.entities import Dataset, DatasetInput, InputTag, Metric, Param, Run
from mlflow.utils.mlflow_tags import MLFLOW_DATASET_CONTEXT

from harness.common.naming import compute_digest
from harness.scoring.active_results import select_active_result
from harness.scoring.results import BenchmarkKey, Result, UnrankedReason
from harness.store.connection import Store, fetch_all_pages
from harness.store.descriptions import escape_markdown
from harness.store.relocation import to_local_path
from harness.store.trial_params import build_fold_params, build_study_metrics
from zoo.storage import read_json, write_json

_RUN_STATUS_BY_TRIAL_STATE = {"complete": "FINISHED", "pruned": "KILLED", "failed": "FAILED"}
#: Run tag: when a benchmark last requested the result, in nanoseconds since the Unix epoch.
_LAST_REQUESTED_TAG = "asked"
_RESULT_KINDS = ("result", "superseded")
MAX_NAME_LENGTH = 250


@dataclass(frozen=True)
class ResultRecord:
    """A result with the id of its MLflow run, and the time at which a benchmark last requested it."""

    result: Result
    run_id: str
    #: Nanoseconds since the Unix epoch.
    last_requested_at: int


def search_runs(store: Store, **tags: str) -> list[Run]:
    """Return the runs that have all `tags`, newest first. Values are not escaped: never pass user input."""
    query = " and ".join(f"tags.{name} = '{value}'" for name, value in tags.items())
    runs = fetch_all_pages(partial(store.client.search_runs, [store.experiment_id], query))
    store.run_locations.update({run.info.run_id: run.info.artifact_uri for run in runs})
    return runs


def close_stale_runs(store: Store) -> None:
    """Mark as KILLED the RUNNING runs of this machine whose process no longer exists."""
    query = f"attributes.status = 'RUNNING' and tags.machine = '{compute_digest(platform.node())}'"
    for run in store.client.search_runs([store.experiment_id], query):
        if not psutil.pid_exists(int(run.data.tags["process"])):
            store.client.set_terminated(run.info.run_id, "KILLED")


@contextmanager
def start_run(
    store: Store, name: str, tags: Mapping[str, str], status: str = "FINISHED", seconds: float | None = None
) -> Iterator[str]:
    """Create a run and yield its id. It terminates with `status`, or with FAILED if the block raises.

    `seconds` is the duration of a fit that the block only logs. It sets the end time, because the start time
    orders the runs. By default, the duration is that of the block.
    """
    owner_tags = {"machine": compute_digest(platform.node()), "process": str(os.getpid())}
    name, tags = name[:MAX_NAME_LENGTH], {**tags, **owner_tags}
    info = store.client.create_run(store.experiment_id, tags=tags, run_name=name).info
    end_time = None if seconds is None else info.start_time + round(seconds * 1000)
    try:
        yield info.run_id
    except BaseException:
        status = "FAILED"
        raise
    finally:
        store.client.set_terminated(info.run_id, status, end_time)


def log_values(
    store: Store, run_id: str, params: Mapping[str, object], metrics: Sequence[tuple[str, float, int]]
) -> None:
    """Log `params` and `metrics`, given as (name, value, step), in one batch. Non-finite values are
    omitted.
    """
    now_ms = int(time.time() * 1000)
    records = [Metric(name, value, now_ms, step) for name, value, step in metrics if math.isfinite(value)]
    store.client.log_batch(run_id, records, [Param(name, str(value)) for name, value in params.items()])


def log_dataset(store: Store, run_id: str, benchmark_key: BenchmarkKey, context: str) -> None:
    """Log the dataset's name and fingerprint as a run input. The UI's dataset column also shows `context`."""
    name = benchmark_key.dataset[:MAX_NAME_LENGTH]
    dataset = Dataset(name, benchmark_key.fingerprint, "code", json.dumps({"tags": {}}))
    store.client.log_inputs(run_id, [DatasetInput(dataset, [InputTag(MLFLOW_DATASET_CONTEXT, context)])])


def format_run_name(title: str, dataset: str, task: str) -> str:
    """Return `<title> on <dataset> <task>`."""
    return f"{title} on {dataset} {task}"


def get_result_group_key(result: Result) -> str:
    """Return the digest of the benchmark key, model and seed. Each group has one active result."""
    return compute_digest(result.benchmark_key.digest, result.model, result.seed)


def find_finished_run_id(store: Store, key: str) -> str | None:
    """Return the id of the newest finished run with the tag `key` whose model version still exists."""
    for run in search_runs(store, key=key):
        query, has_model = f"run_id = '{run.info.run_id}'", "model_version" in run.data.tags
        if run.info.status == "FINISHED" and (not has_model or store.client.search_model_versions(query)):
            return run.info.run_id
    return None


def touch_run(store: Store, run_id: str) -> None:
    """Set the run's last-requested timestamp to the current time."""
    store.client.set_tag(run_id, _LAST_REQUESTED_TAG, str(time.time_ns()))


def activate_result(store: Store, result: Result, run_id: str) -> None:
    """Mark the run as the most recently requested of its group, and update the group's `kind` tags."""
    touch_run(store, run_id)
    store.client.set_tag(run_id, "kind", "result")
    load_active_results(store, slot=get_result_group_key(result))


@contextmanager
def start_result_run(store: Store, result: Result, predictions: pd.DataFrame | None = None) -> Iterator[str]:
    """Log `result` to a new run and yield the run id. The result is activated only if the block succeeds."""
    benchmark_key = result.benchmark_key
    tags = {
        "key": result.key,
        "slot": get_result_group_key(result),
        "contest": benchmark_key.digest,
        "status": result.status,
        **({"mlflow.note.content": escape_markdown(result.reason)[:4000]} if result.reason else {}),
    }
    name = format_run_name(result.model, benchmark_key.dataset, benchmark_key.task)
    if result.unranked_reason is UnrankedReason.LOOKAHEAD:
        name = f"(look-ahead) {name}"
    status = "FAILED" if result.status == "failed" else "FINISHED"
    with start_run(store, name, tags, status, result.fit_seconds) as run_id:
        log_dataset(store, run_id, benchmark_key, f"seed {result.seed}")
        log_values(store, run_id, _build_params(result), _build_metrics(result))
        with tempfile.TemporaryDirectory() as directory:
            write_json(Path(directory, "result.json"), result.to_json())
            if predictions is not None:
                predictions.to_parquet(Path(directory, "predictions.parquet"))
            store.client.log_artifacts(run_id, directory)
        yield run_id
    activate_result(store, result, run_id)


def _build_params(result: Result) -> dict[str, object]:
    """Return the run's MLflow parameters."""
    return {
        **asdict(result.benchmark_key),
        "model": result.model,
        "seed": result.seed,
        "trials": result.trial_count,
        "effort": result.budget.label,
        "ppm_zoo_version": result.budget.version,
        "hardware": result.budget.hardware,
        "fitted_tasks": ", ".join(result.fitted_tasks),
        **build_fold_params(result),
    }


def _build_metrics(result: Result) -> list[tuple[str, float, int]]:
    """Return (name, value, step) for the mean scores, resource usage and fold scores (step = fold)."""
    if result.status != "finished":
        return []
    summary = result.compute_mean_scores()
    if scores := result.validation_scores:
        summary[f"validation_{result.benchmark_key.metric}"] = sum(scores) / len(scores)
    if result.fit_seconds:
        summary |= {name: getattr(result, name) for name in ("fit_seconds", "latency_ms", "peak_megabytes")}
    fold_metrics = [(f"fold/{score.metric}", score.value, score.fold) for score in result.scores]
    return [(name, value, 0) for name, value in summary.items()] + fold_metrics + build_study_metrics(result)


def log_trials(store: Store, run_id: str, result: Result) -> None:
    """Log each trial of a tuned `result` as a child run of `run_id`."""
    benchmark_key = result.benchmark_key
    for fold, study in enumerate(result.studies if result.is_tuned else []):
        for trial_index, trial in enumerate(study.trials):
            tags = {"mlflow.parentRunId": run_id, "kind": "trial", "state": trial.state}
            tags |= {"chosen": "true"} if trial is study.best_trial else {}
            tags |= {"mlflow.note.content": escape_markdown(trial.error)[:4000]} if trial.error else {}
            metrics = [("validation_loss", loss, step) for step, loss in trial.loss_curve]
            metrics += [("fit_seconds", trial.seconds, 0), ("ensemble_weight", trial.weight, 0)]
            if trial.scores:
                metrics.append((f"validation_{benchmark_key.metric}", trial.scores[benchmark_key.task], 0))
            params = {"fold": fold, **{f"setting.{name}": value for name, value in trial.settings.items()}}
            name, status = f"fold {fold} trial {trial_index}", _RUN_STATUS_BY_TRIAL_STATE[trial.state]
            with start_run(store, name, tags, status, trial.seconds) as trial_id:
                log_values(store, trial_id, params, metrics)


def load_active_results(store: Store, **tags: str) -> list[ResultRecord]:
    """Load the active result of each benchmark, model and seed, most recently requested first."""
    tag_filters = [tags] if tags else [{"kind": kind} for kind in _RESULT_KINDS]
    groups = defaultdict(list)
    for run in select_result_runs([run for query in tag_filters for run in search_runs(store, **query)]):
        groups[run.data.tags["slot"]].append(run)
    return [_resolve_active_result(store, runs) for runs in groups.values()]


def select_result_runs(runs: Sequence[Run]) -> list[Run]:
    """Return the active and superseded result runs, most recently requested first.

    Superseded runs are included because one becomes active again if its successor is deleted.
    """
    results = [run for kind in _RESULT_KINDS for run in runs if run.data.tags.get("kind") == kind]
    # Earlier releases wrote no timestamp, and marked every run except the latest as superseded.
    return sorted(results, key=lambda run: -int(run.data.tags.get(_LAST_REQUESTED_TAG, 0)))


def _resolve_active_result(store: Store, runs: Sequence[Run]) -> ResultRecord:
    """Select the active result among the `runs` of one group, and update their `kind` tags to match."""
    results = [Result.from_json(load_json_artifact(store, run.info.run_id, "result.json")) for run in runs]
    active_index = results.index(select_active_result(results))
    for run in runs:
        kind = "result" if run is runs[active_index] else "superseded"
        if run.data.tags["kind"] != kind and not store.is_read_only:
            store.client.set_tag(run.info.run_id, "kind", kind)
    requested_at = int(runs[0].data.tags.get(_LAST_REQUESTED_TAG, runs[0].info.start_time * 1_000_000))
    return ResultRecord(results[active_index], runs[active_index].info.run_id, requested_at)


@contextmanager
def fetch_run_artifact(store: Store, run_id: str, name: str) -> Iterator[Path]:
    """Yield a read-only local path to the artifact `name`. Local files are not copied, which saves 20 ms."""
    location = store.run_locations.get(run_id) or store.client.get_run(run_id).info.artifact_uri
    if (directory := to_local_path(location)) and (directory / name).is_file():
        yield directory / name
        return
    with tempfile.TemporaryDirectory() as download_directory:
        yield Path(store.client.download_artifacts(run_id, name, download_directory))


def load_json_artifact(store: Store, run_id: str, name: str) -> Any:
    """Parse the run's JSON artifact `name`."""
    with fetch_run_artifact(store, run_id, name) as file:
        return read_json(file)


def load_predictions(store: Store, run_id: str) -> pd.DataFrame:
    """Load the test predictions of a result run."""
    with fetch_run_artifact(store, run_id, "predictions.parquet") as file:
        return pd.read_parquet(file)
