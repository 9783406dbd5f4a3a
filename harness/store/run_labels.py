"""Label runs with their rank, score and alias. The MLflow UI's default columns show only the run name.

The labels of refits are derived from the registry, and are never read to find the champion.
"""

from collections.abc import Mapping

from mlflow.entities import Run, RunTag
from mlflow.entities.model_registry import ModelVersion
from mlflow.utils.mlflow_tags import MLFLOW_RUN_NAME

from harness.store.connection import Store
from harness.store.runs import MAX_NAME_LENGTH, format_run_name
from harness.store.transitions import CHAMPION, get_or_none

#: The run tag by which a saved view is sorted: `00 champion`, then the zero-padded ranks, then the words. The
#: UI sorts by one key only, and sorting by score would put models with look-ahead features first.
RANK_TAG = "rank"
_REFIT_SUFFIX = ", refitted on all the data"


def set_run_label(store: Store, run: Run, rank: str, title: str, suffix: str = "") -> None:
    """Set the run's `RANK_TAG` to `rank`, and its name to `<title> on <dataset> <task><suffix>`.

    A name that the user replaced, and that no longer has the dataset and task, is preserved.
    """
    dataset, task, name = run.data.params["dataset"], run.data.params["task"], run.info.run_name
    tags = {RANK_TAG: rank}
    if format_run_name("", dataset, task) in name or len(name) == MAX_NAME_LENGTH:
        tags[MLFLOW_RUN_NAME] = f"{format_run_name(title, dataset, task)}{suffix}"[:MAX_NAME_LENGTH]
    if changed_tags := [RunTag(key, value) for key, value in tags.items() if run.data.tags.get(key) != value]:
        store.client.log_batch(run.info.run_id, tags=changed_tags)


def label_refit_run(store: Store, run: Run, alias_versions: Mapping[str, ModelVersion]) -> None:
    """Label the refit `run` with the alias that its version has in `alias_versions`, or else as `refit`."""
    aliases = (alias for alias, version in alias_versions.items() if version.run_id == run.info.run_id)
    alias = next(aliases, None)
    title = f"{f'@{alias}' if alias else 'refit'} {run.data.params['model']}"
    set_run_label(store, run, f"00 {alias}" if alias == CHAMPION else alias or "refit", title, _REFIT_SUFFIX)


def label_version_run(
    store: Store, version: ModelVersion, alias_versions: Mapping[str, ModelVersion]
) -> None:
    """Call `label_refit_run` on the run of `version`, unless that run is deleted or is no refit."""
    run = get_or_none(store.client.get_run, version.run_id) if version.run_id else None
    if run and run.info.lifecycle_stage == "active" and run.data.tags.get("kind") == CHAMPION:
        label_refit_run(store, run, alias_versions)
