"""Prevent unrelated logs and tasks from sharing a registered model.

A registered model belongs to the log and task of its champion. A log of the same name is compared with
that champion's stored test predictions, which every store format has.
"""

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np
import pandas as pd
from mlflow.entities import Run
from mlflow.entities.model_registry import ModelVersion

from harness.migrations import migrate_run_tags
from harness.packaging.pyfunc import build_input_example, load_input_example
from harness.problems.problem import Problem
from harness.scoring.dataset_summary import DatasetSummary
from harness.scoring.results import Result, get_registered_name
from harness.store import runs
from harness.store.aliases import Aliases, get_version_uri
from harness.store.connection import Store
from harness.store.loading import open_model_directory
from harness.store.registry import get_versions_by_run
from harness.store.transitions import PROMOTION_ALIASES, find_version, get_or_none
from zoo.data.events import SECOND, WEEK
from zoo.errors import UserError

#: Result run tag, equal for all logs of one process: the data fingerprint of the first such log.
LINEAGE_TAG = "lineage"
_MAX_SAMPLE_EVENTS = 1000
# Another time zone, or deleted cases, change a week's arrivals slightly.
_ARRIVAL_TOLERANCE = 0.02
#: The shifts in microseconds that reading a file in another time zone can cause: quarter hours up to 14 h.
_TIME_ZONE_OFFSETS = [quarters * 900 * SECOND for quarters in range(-56, 57)]


def check_distinct_names(pairs: Iterable[tuple[str, str]]) -> None:
    """Raise `UserError` if two different (log name, task name) pairs have one registered name."""
    owners: dict[str, tuple[str, str]] = {}
    for pair in pairs:
        name = get_registered_name(*pair)
        if (owner := owners.setdefault(name, pair)) != pair:
            raise UserError(
                f"The log {owner[0]!r} with {owner[1]} and the log {pair[0]!r} with {pair[1]} would both be "
                f"registered as {name!r}. Benchmark one of them separately, with another --name."
            )


def resolve_lineage(store: Store, problem: Problem, reuse_name: bool) -> str:
    """Return the lineage of the registered model's log if `problem` continues it, otherwise a new lineage.

    Raises:
        UserError: The registered model belongs to another log or task, and `reuse_name` is false.
    """
    benchmark = problem.benchmark_key
    registered_runs = list(filter(_is_registered_result, runs.search_runs(store, contest=benchmark.digest)))
    if get_versions_by_run(store, registered_runs):
        return _get_lineage(registered_runs[0])
    if (owner := next(_iter_registered_results(store, benchmark.registered_name), None)) is None:
        return benchmark.fingerprint
    version, run = owner
    dataset, task = run.data.params["dataset"], run.data.params["task"]
    difference: str | None
    if (dataset, task) != (benchmark.dataset, benchmark.task):
        difference = f"it was trained for {task} on the log {dataset!r}"
    elif not (difference := _find_difference(store, version, run, problem)):
        return _get_lineage(run)
    if reuse_name:
        return benchmark.fingerprint
    raise UserError(
        f"The registered model {benchmark.registered_name!r} belongs to another log: {difference}. Give this "
        "log its own name with --name. If it is meant to compete for that model's champion, add --reuse-name."
    )


def _is_registered_result(run: Run) -> bool:
    return {"model_version", "slot"} <= run.data.tags.keys()


def _get_lineage(run: Run) -> str:
    return migrate_run_tags(run.data.tags, run.data.params)[LINEAGE_TAG]


def _iter_registered_results(store: Store, name: str) -> Iterator[tuple[ModelVersion, Run]]:
    """Yield each version that has an alias, the champion first, with the result run that selected it."""
    numbers = Aliases.from_registry(store, name).version_numbers
    versions = (numbers.get(alias) for alias in dict.fromkeys([*PROMOTION_ALIASES, *numbers]))
    for version in filter(None, map(partial(find_version, store.client, name), versions)):
        run = _find_active_run(store, version.run_id)
        if run and "result_run" in run.data.tags:
            run = _find_active_run(store, run.data.tags["result_run"])
        if run and _is_registered_result(run):
            yield version, run


def _find_active_run(store: Store, run_id: str | None) -> Run | None:
    run = get_or_none(store.client.get_run, run_id) if run_id else None
    return run if run and run.info.lifecycle_stage == "active" else None


def _find_difference(store: Store, version: ModelVersion, run: Run, problem: Problem) -> str | None:
    """Return the evidence that `problem` and `run` are on different processes, or `None` if there is none."""
    if run.data.params["fingerprint"] == problem.benchmark_key.fingerprint:
        return None
    stored_rows = runs.load_predictions(store, run.info.run_id)
    stored_rows = stored_rows.astype({"sequence": str, "time": "datetime64[us]"}).astype({"time": np.int64})
    events, case_events = problem.events, problem.log.events
    start, end = events.time.min(), events.time.max()

    if problem.task.is_workload and len(matches := _match_weekly_arrivals(stored_rows, problem)):
        return None if matches.mean() >= 0.5 else "both logs have different arrivals in the same weeks"
    overlap = stored_rows[stored_rows["time"].between(start, end) & stored_rows["sequence"].isin(events.ids)]
    if len(overlap):
        is_same = _compute_match_fraction(overlap, problem) >= 0.5
        return None if is_same else "both logs use the same case ids for different events"
    # A window by start date begins after the stored cases began, and one by end date ends its cases later.
    is_later = (
        start > max([stored_rows["time"].min(), *stored_rows.loc[stored_rows["position"] == 1, "time"]])
        or case_events.time[case_events.last_rows].min() >= stored_rows["time"].max()
    )
    if not is_later:
        # An earlier log may end before the stored test events begin.
        is_same = end < stored_rows["time"].max() and _has_same_first_events(version, problem)
        return None if is_same else "this log is not later, and has none of the cases it was tested on"

    dataset = Result.from_json(runs.load_json_artifact(store, run.info.run_id, "result.json")).dataset
    activities = set(case_events.activity.names)
    if 2 * sum(activity in activities for activity, *_ in dataset.nodes) < len(dataset.nodes):
        return "this log has none of its cases, and lacks most of its activities"
    if _restarts_numbering(stored_rows["sequence"].unique(), dataset, case_events.ids):
        return "both logs number their cases from 1, so the same ids name different cases"
    return None


def _compute_match_fraction(table: pd.DataFrame, problem: Problem) -> float:
    """Return the fraction of `table`'s (sequence, time) rows that `problem` has, at the best zone offset."""
    sample, events = table.sample(min(len(table), _MAX_SAMPLE_EVENTS), random_state=0), problem.events
    rows = pd.Index(events.ids).isin(sample["sequence"])[events.sequence]
    present = set(zip(events.ids[events.sequence[rows]], events.time[rows].tolist(), strict=True))
    pairs = list(zip(sample["sequence"], sample["time"], strict=True))
    counts = [sum((name, time + offset) in present for name, time in pairs) for offset in _TIME_ZONE_OFFSETS]
    return max(counts) / len(pairs)


def _match_weekly_arrivals(stored_rows: pd.DataFrame, problem: Problem) -> np.ndarray:
    """Return for each stored week that `problem` covers whether it has about the same number of arrivals."""
    events, entry_time = problem.events, problem.log.coverage.entry_time
    is_covered = stored_rows["time"].between(entry_time or events.time.min(), events.time.max() - WEEK)
    weeks = stored_rows[is_covered & (stored_rows["series"] == "arriving")]
    starts = np.sort(events.time[events.first_rows])
    counts = np.searchsorted(starts, weeks["time"] + WEEK) - np.searchsorted(starts, weeks["time"])
    return np.isclose(counts, weeks["truth"], rtol=_ARRIVAL_TOLERANCE)


def _has_same_first_events(version: ModelVersion, problem: Problem) -> bool:
    """Return whether the first event of `problem` equals the first row of the version's input example."""
    with open_model_directory(get_version_uri(version)) as directory:
        stored_rows = load_input_example(directory)
    columns = [problem.log.schema.case, problem.log.schema.timestamp]
    examples = (stored_rows, build_input_example(problem))
    stored_row, current_row = (table.reindex(columns=columns).astype(str).iloc[0] for table in examples)
    return stored_row.equals(current_row)


def _restarts_numbering(stored_ids: Iterable[str], dataset: DatasetSummary, ids: np.ndarray) -> bool:
    """Return whether both logs' case ids are one common prefix plus a counter of at most the case count."""
    prefixes = set()
    for names, case_count in ((stored_ids, dataset.case_count), (ids, len(ids))):
        parts = pd.Series(names, dtype=str).str.extract(r"^(.*?)([0-9]+)$")
        if not (parts[1].astype(float) <= case_count).all():
            return False
        prefixes |= set(parts[0])
    return len(prefixes) == 1
