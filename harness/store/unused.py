"""Find the runs and models that can be deleted from a store."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import partial

from mlflow.entities import LoggedModel, Run, ViewType
from mlflow.entities.model_registry import ModelVersion

from harness.scoring.active_results import select_newest_data
from harness.store.collisions import LINEAGE_TAG
from harness.store.connection import Store, fetch_all_pages
from harness.store.runs import select_result_runs
from harness.store.transitions import CHAMPION, get_alias_numbers
from zoo.registry import list_registered_models

_MODEL_ID = re.compile(r"m-[0-9a-f]{32}")


@dataclass(frozen=True)
class UnusedRun:
    """A run that can be deleted, with the reason and its child trial runs."""

    run: Run
    reason: str
    trials: list[Run]


@dataclass(frozen=True)
class UnusedModel:
    """A logged model that can be deleted, with the reason."""

    model: LoggedModel
    reason: str
    #: The registry versions that refer to the model. Empty if they were deleted.
    versions: list[ModelVersion]


def find_unused(store: Store) -> tuple[list[UnusedRun], list[UnusedModel]]:
    """Return the deletable runs and models that ppm-zoo created in the store's experiment."""
    client, experiment_ids = store.client, [store.experiment_id]
    all_runs = fetch_all_pages(partial(client.search_runs, experiment_ids, "", ViewType.ALL))
    runs = {run.info.run_id: run for run in all_runs}
    active_runs = list(filter(_is_active, all_runs))
    versions, aliases = fetch_all_pages(client.search_model_versions), _get_aliases_by_version(store)
    protected_versions = _select_protected_versions(versions, aliases)
    protected_keys = set(map(_get_version_key, protected_versions))
    protected_run_ids = _get_source_run_ids(protected_versions, runs)
    champions = [version for version in versions if CHAMPION in aliases[_get_version_key(version)]]
    result_runs = select_result_runs(list(filter(_is_ppm_zoo_run, active_runs)))
    current_benchmarks = _find_current_benchmarks(runs, result_runs, champions)
    superseded_ids = _find_superseded_run_ids(result_runs)

    trials = defaultdict(list)
    for run in active_runs:
        if _get_kind(run) == "trial":
            trials[run.data.tags.get("mlflow.parentRunId")].append(run)
    newest_report = next((run for run in active_runs if _get_kind(run) == "report"), None)
    unused_runs = {
        run_id: UnusedRun(run, reason, trials[run_id])
        for run_id, run in runs.items()
        if run_id not in protected_run_ids
        and run is not newest_report
        and (reason := _get_run_removal_reason(run, superseded_ids, current_benchmarks))
    }

    versions_by_model = defaultdict(list)
    for version in versions:
        versions_by_model[_find_model_id(store, version)].append(version)
    unused_models = []
    for model in fetch_all_pages(partial(client.search_logged_models, experiment_ids)):
        model_versions, run_id = versions_by_model[model.model_id], model.source_run_id
        version_keys = set(map(_get_version_key, model_versions))
        if not run_id or run_id in protected_run_ids or version_keys & protected_keys:
            continue
        if run_id in unused_runs:
            unused_models.append(UnusedModel(model, "of a removed run", model_versions))
        elif reason := _get_model_removal_reason(model, runs.get(run_id), model_versions, current_benchmarks):
            unused_models.append(UnusedModel(model, reason, model_versions))
    return list(unused_runs.values()), unused_models


def _get_version_key(version: ModelVersion) -> tuple[str, str]:
    return version.name, str(version.version)


def _get_aliases_by_version(store: Store) -> dict[tuple[str, str], set[str]]:
    """Map (model name, version number) to aliases, which MLflow's version search does not return."""
    aliases = defaultdict(set)
    for model in fetch_all_pages(store.client.search_registered_models):
        for alias, number in [*model.aliases.items(), *get_alias_numbers(model).items()]:
            aliases[model.name, str(number)].add(alias)
    return aliases


def _select_protected_versions(
    versions: list[ModelVersion], aliases: dict[tuple[str, str], set[str]]
) -> list[ModelVersion]:
    """Return the versions that have an alias or a stage, or whose model a user registered or copied."""
    version_counts = Counter(version.run_id for version in versions)
    return [
        version
        for version in versions
        if aliases[_get_version_key(version)]
        or version.current_stage not in (None, "None", "Archived")
        or version_counts[version.run_id] > 1
        or not (_MODEL_ID.fullmatch(version.source.removeprefix("models:/")) and "data" in version.tags)
    ]


def _get_source_run_ids(versions: list[ModelVersion], runs: dict[str, Run]) -> set[str]:
    """Return the ids of the versions' runs and, for refits, of the result runs that selected them."""
    run_ids = {version.run_id for version in versions}
    return run_ids | {runs[run_id].data.tags.get("result_run") for run_id in run_ids & runs.keys()}


def _find_model_id(store: Store, version: ModelVersion) -> str | None:
    """Return the id of the version's logged model. For a copied version, it is only in the download URI."""
    if not (match := _MODEL_ID.search(version.source or "")):
        match = _MODEL_ID.search(store.client.get_model_version_download_uri(version.name, version.version))
    return match[0] if match else None


def _find_current_benchmarks(
    runs: dict[str, Run], result_runs: list[Run], champions: list[ModelVersion]
) -> set[str]:
    """Return the benchmark digests of the champions, and of the newest data per log, task and protocol.

    Logs of the same name count as one log only if they have the same `LINEAGE_TAG`.
    """
    run_tags = [run.data.tags for run in runs.values()]
    lineages = {tags["contest"]: tags[LINEAGE_TAG] for tags in run_tags if LINEAGE_TAG in tags}
    current_runs = [runs[version.run_id] for version in champions if version.run_id in runs]
    runs_by_lineage = defaultdict(list)
    for run in result_runs:
        runs_by_lineage[lineages.get(run.data.tags["contest"], run.data.params["fingerprint"])].append(run)
    for lineage_runs in runs_by_lineage.values():
        current_runs += select_newest_data(lineage_runs, lambda run: run.data.params)
    return {run.data.tags.get("contest", "") for run in current_runs}


def _find_superseded_run_ids(result_runs: list[Run]) -> set[str]:
    """Return the ids of the superseded runs, except in groups whose active result was deleted."""
    active_groups = {run.data.tags["slot"] for run in result_runs if _get_kind(run) == "result"}
    superseded_runs = [run for run in result_runs if _get_kind(run) == "superseded"]
    return {run.info.run_id for run in superseded_runs if run.data.tags["slot"] in active_groups}


def _get_run_removal_reason(run: Run, superseded_ids: set[str], current_benchmarks: set[str]) -> str | None:
    """Return the reason why `run` can be deleted, or `None` if it must be retained."""
    if not (_is_ppm_zoo_run(run) and _is_active(run)) or run.info.status == "RUNNING":
        return None
    if run.info.run_id in superseded_ids:
        return "superseded result"
    if _get_kind(run) == "report":
        return "earlier report"
    if _get_kind(run) is None and "slot" in run.data.tags:
        return "result that failed or was interrupted"
    tags = run.data.tags
    is_obsolete = tags.get("contest") not in current_benchmarks or tags.get("result_run") in superseded_ids
    return "former champion" if _get_kind(run) == CHAMPION and is_obsolete else None


def _get_model_removal_reason(
    model: LoggedModel, run: Run | None, versions: list[ModelVersion], current_benchmarks: set[str]
) -> str | None:
    """Return the reason why `model` can be deleted although `clean` does not remove its run, or `None`."""
    if run is None:
        # `mlflow gc` deleted the run. A ppm-zoo model is still identifiable by its version or family name.
        return "of a deleted run" if versions or model.name in list_registered_models() else None
    if not _is_ppm_zoo_run(run) or run.info.status == "RUNNING":
        return None
    if not _is_active(run):
        return "of a deleted run"
    if not versions:
        return "not in the registry"
    if _get_kind(run) == "result" and run.data.tags["contest"] not in current_benchmarks:
        return "trained on older data"
    return None


def _get_kind(run: Run) -> str | None:
    return run.data.tags.get("kind")


def _is_active(run: Run) -> bool:
    return run.info.lifecycle_stage == "active"


def _is_ppm_zoo_run(run: Run) -> bool:
    return {"machine", "process"} <= run.data.tags.keys()
