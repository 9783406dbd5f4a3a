"""Publishes the leaderboard to the MLflow UI: a saved view per benchmark, and a card per model version."""

from pathlib import Path

from mlflow.entities import Run

from harness.leaderboard.ranking import Ranking
from harness.reporting.formatting import UNRANKED_LABELS
from harness.reporting.mlflow_ui.model_cards import format_model_card, format_model_warning
from harness.reporting.mlflow_ui.views import save_views
from harness.reporting.tables.cells import format_score
from harness.scoring.model_results import ModelResults
from harness.scoring.results import UnrankedReason
from harness.store import runs
from harness.store.aliases import Aliases
from harness.store.connection import Store
from harness.store.registry import get_versions_by_run, update_version_description
from harness.store.run_labels import label_refit_run, set_run_label
from harness.store.transitions import CHAMPION
from zoo.errors import format_list

_UNRANKED_PREFIX = "unranked: "


def publish_to_mlflow(store: Store, rankings: list[Ranking], report_paths: list[Path]) -> None:
    """Log `report_paths` as a run, and update the run labels, model cards and saved views that changed."""
    datasets = dict.fromkeys(ranking.benchmark_key.dataset for ranking in rankings)
    with runs.start_run(store, f"report on {format_list(datasets, 4)}", {"kind": "report"}) as report_run_id:
        for path in report_paths:
            store.client.log_artifact(report_run_id, str(path))
    for ranking in rankings:
        benchmark_runs = runs.search_runs(store, contest=ranking.benchmark_key.digest)
        result_runs = runs.select_result_runs(benchmark_runs)
        has_several_seeds = len({run.data.params["seed"] for run in result_runs}) > 1
        for run in result_runs:
            _label_result_run(store, ranking, run, has_several_seeds)
        aliases = Aliases.from_registry(store, ranking.benchmark_key.registered_name)
        for run in benchmark_runs:
            if run.data.tags.get("kind") == CHAMPION and run.info.status == "FINISHED":
                label_refit_run(store, run, aliases.versions)
        _update_model_cards(store, ranking, benchmark_runs)
    for name in dict.fromkeys(ranking.benchmark_key.registered_name for ranking in rankings):
        Aliases.from_registry(store, name).update_model_description()
    save_views(store, rankings, report_run_id)


def _label_result_run(store: Store, ranking: Ranking, run: Run, has_several_seeds: bool) -> None:
    """Name `run` `<rank> <score> <model>`. The rank is the model's, and the score is its seed's."""
    rank, score = _format_rank(ranking, run), run.data.metrics.get(ranking.primary_metric)
    words = [f"#{int(rank)}" if rank.isdigit() else f"({rank.removeprefix(_UNRANKED_PREFIX)})"]
    words += [format_score(score)] if score is not None else []
    words.append(run.data.params["model"])
    words += [f"seed {run.data.params['seed']}"] if has_several_seeds else []
    set_run_label(store, run, rank, " ".join(words))


def _format_rank(ranking: Ranking, run: Run) -> str:
    """Format the rank tag of a result's `run`. Digits sort before letters, so ranked runs come first."""
    results, status = _find_run_results(ranking, run), run.data.tags["status"]
    if run.data.tags["kind"] == "superseded":
        return f"{_UNRANKED_PREFIX}superseded"
    if results is None:
        return _UNRANKED_PREFIX + ("less tuning" if status == "finished" else status)
    if results.unranked_reason is UnrankedReason.LOOKAHEAD:
        return f"{_UNRANKED_PREFIX}look-ahead"
    if results.unranked_reason:
        return _UNRANKED_PREFIX + UNRANKED_LABELS[results.unranked_reason]
    return str(ranking.ranked_results.index(results) + 1).zfill(len(str(len(ranking.ranked_results))))


def _update_model_cards(store: Store, ranking: Ranking, benchmark_runs: list[Run]) -> None:
    runs_by_id = {run.info.run_id: run for run in benchmark_runs}
    versions = get_versions_by_run(store, benchmark_runs)
    for run_id, run in runs_by_id.items():
        if version := versions.get(run_id):
            # A refit has no test score, so it is assessed by the result for which it was selected.
            result_run = runs_by_id.get(run.data.tags.get("result_run", run_id))
            results = _find_run_results(ranking, result_run) if result_run else None
            card = format_model_card(store, version, run, ranking, results)
            update_version_description(store, version, card, format_model_warning(version, ranking, results))


def _find_run_results(ranking: Ranking, run: Run) -> ModelResults | None:
    models_by_key = {result.key: result.model for result in ranking.seed_results}
    return ranking.find_model_results(models_by_key.get(run.data.tags.get("key")))
