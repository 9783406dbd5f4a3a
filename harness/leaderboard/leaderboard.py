"""Loads the active results from the store, and groups their rankings by task and protocol."""

from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Self

import pandas as pd

from harness.leaderboard.cross_dataset import CrossDatasetComparison, compare_across_datasets
from harness.leaderboard.learning_curves import LearningCurve, find_learning_curves
from harness.leaderboard.ranking import Ranking, build_ranking
from harness.leaderboard.view import LeaderboardView
from harness.scoring.active_results import select_newest_data
from harness.scoring.metrics import strip_unit
from harness.scoring.predictions import drop_class_columns
from harness.scoring.results import BenchmarkKey, Result
from harness.scoring.selection import select_model
from harness.store import runs
from harness.store.aliases import Aliases
from harness.store.champions import ReportSnapshot, find_refit_run_id, load_feature_importance, load_snapshot
from harness.store.connection import Store
from harness.store.runs import ResultRecord

#: Receives a ranking's title, a result and its test predictions, which the leaderboard does not retain.
PredictionSink = Callable[[str, Result, pd.DataFrame], None]


@dataclass(frozen=True)
class Section:
    """The rankings of one task, protocol and metric on different datasets, and their comparison."""

    rankings: list[Ranking]
    comparison: CrossDatasetComparison | None


@dataclass(frozen=True)
class Leaderboard:
    """All rankings of a report, with the data that it shows beside them."""

    sections: list[Section]
    #: The URL of each benchmark's saved view in the MLflow UI.
    view_urls: dict[BenchmarkKey, str]
    #: One message for each requested benchmark or model that was not run.
    skip_reasons: list[str] = field(default_factory=list)
    #: The worklist, forecast and feature effects of each benchmark's selected model.
    snapshots: dict[BenchmarkKey, ReportSnapshot] = field(default_factory=dict)
    #: The latest request timestamp among each benchmark's results.
    last_requested_at: dict[BenchmarkKey, int] = field(default_factory=dict)
    #: The command that starts the MLflow UI, or `None` if the store is a tracking server.
    ui_command: str | None = None
    #: Whether the rankings are those of one run of a suite. The report then begins with the leaderboard.
    is_suite: bool = False
    #: The paper that the suite names, whose tables and figures the report shows.
    paper: str | None = None

    @classmethod
    def from_store(
        cls,
        store: Store,
        benchmarks: Collection[BenchmarkKey] | None,
        sink: PredictionSink,
        skip_reasons: list[str],
        view: LeaderboardView,
    ) -> Self:
        """Rank the active results of `benchmarks`, or of all in `store` if that is `None`, within `view`.

        Predictions are loaded one benchmark at a time, and each table is passed to `sink`.
        """
        filters = [{}] if benchmarks is None else [{"contest": key.digest} for key in set(benchmarks)]
        all_records = [record for tags in filters for record in runs.load_active_results(store, **tags)]
        all_records.sort(key=lambda record: -record.last_requested_at)
        titles = _assign_titles(list(dict.fromkeys(record.result.benchmark_key for record in all_records)))
        selected_results = view.result_filter.filter_results([record.result for record in all_records])
        view, selected_ids = view.resolve_models(selected_results), set(map(id, selected_results))
        records_by_key: dict[BenchmarkKey, list[ResultRecord]] = defaultdict(list)
        for record in all_records:
            if id(record.result) in selected_ids:
                records_by_key[record.result.benchmark_key].append(record)

        groups, snapshots = defaultdict(list), {}
        for key, records in sorted(records_by_key.items()):
            predictions = {}
            for record in records:
                if record.result.status == "finished":
                    sink(titles[key], record.result, table := runs.load_predictions(store, record.run_id))
                    predictions[record.run_id] = drop_class_columns(table)
            refit_run_id = find_refit_run_id(store, select_model([record.result for record in records]))
            importance = load_feature_importance(store, refit_run_id)
            if snapshot := load_snapshot(store, refit_run_id):
                snapshots[key] = snapshot
            aliases = Aliases.from_registry(store, key.registered_name).versions
            section = key.protocol, key.task, key.protocol_version, key.task_version, strip_unit(key.metric)
            ranking = build_ranking(titles[key], records, predictions, importance, aliases)
            groups[section].append(view.apply_to(ranking))

        sections = [Section(group, compare_across_datasets(group)) for _, group in sorted(groups.items())]
        view_urls = {key: store.get_leaderboard_url(key) for key in records_by_key}
        requested_at = {key: records[0].last_requested_at for key, records in records_by_key.items()}
        return cls(sections, view_urls, skip_reasons, snapshots, requested_at, store.format_ui_command())

    @property
    def rankings(self) -> list[Ranking]:
        """The rankings of all sections, in report order."""
        return [ranking for section in self.sections for ranking in section.rankings]

    @property
    def learning_curves(self) -> list[LearningCurve]:
        """The benchmarks that were run with several training fractions."""
        return find_learning_curves(self.rankings)


def _assign_titles(keys: list[BenchmarkKey]) -> dict[BenchmarkKey, str]:
    """Title each of `keys` (newest first) with its dataset name, plus its digest if it is superseded."""
    newest = select_newest_data(keys, vars, match_fields=("task_version", "protocol_version", "metric"))
    return {key: key.dataset if key in newest else f"{key.dataset} (older, {key.digest[:6]})" for key in keys}
