"""Read and update `results.csv`, the committed data of the results page, with one row per result.

The fold scores of a result share one space-separated cell, as do its block scores. Predictions are not
stored.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from harness.exchange.results_file import open_results
from harness.logs.catalogue.cards import list_card_names
from harness.reporting.papers.scores import PaperScores, ScoreRecord
from harness.scoring.model_results import ModelResults
from harness.scoring.results import NaiveRule, Result
from harness.scoring.selection import compare_with_best_naive_rule
from zoo.data.events import Array
from zoo.errors import UserError
from zoo.files import write_atomically

RESULTS_PATH = Path(__file__).resolve().parent / "results.csv"
#: The model name under which the best naive rule of a benchmark is stored.
NAIVE_RULE = "naive rule"
_BENCHMARK_COLUMNS = ["dataset", "task", "protocol"]
#: Tuned and untuned results of a model are stored as separate rows.
_MODEL_COLUMNS = [*_BENCHMARK_COLUMNS, "model", "tuned"]
#: Scores that differ in any of these columns are not comparable.
_VERSION_COLUMNS = ["metric", "task_version", "protocol_version", "fingerprint"]
#: By task: the metrics that the page shows in addition to the primary metric.
_SECONDARY_METRICS = {
    "next-activity": ["f1_weighted"],
    "next-time": ["coverage"],
    "remaining-time": ["coverage", "brier", "closings_error", "horizon_days"],
    "suffix": ["dl_similarity_greedy", "dl_similarity_with_end"],
    "outcome": ["auc", "earliness", "earliness_70", "temporal_stability"],
}
#: The protocols whose primary metric is also stored by prefix length.
_LENGTH_PROTOCOLS = ("resource-prefix",)
_ARRAY_COLUMNS = ["folds", "blocks", "lengths", "length_scores"]
_ARRAY_COLUMNS += [*dict.fromkeys(chain(*_SECONDARY_METRICS.values()))]
_SCALAR_COLUMNS = ["validation", "fit_seconds", "fitted_tasks", "peak_megabytes"]
COLUMNS = [*_MODEL_COLUMNS, "seed", *_VERSION_COLUMNS, *_ARRAY_COLUMNS, *_SCALAR_COLUMNS]
COLUMNS += ["effort", "origin", "hardware"]


def read_results(path: Path = RESULTS_PATH) -> pd.DataFrame:
    """Read the results table, parsing each cell of fold or block scores into a float array."""
    rows = _read_strings(path).astype({"seed": int})
    scores = {name: [np.array(cell.split(), float) for cell in rows[name]] for name in _ARRAY_COLUMNS}
    scalars = {name: pd.to_numeric(rows[name]) for name in _SCALAR_COLUMNS}
    return rows.assign(**scores, **scalars, tuned=rows["tuned"] == "yes")


def _read_strings(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, dtype="str", keep_default_na=False)


def build_paper_scores(rows: pd.DataFrame) -> PaperScores:
    """Convert the `rows` of `read_results` to the input of a paper's tables."""
    rows = rows[rows["model"] != NAIVE_RULE]
    # As in the leaderboard, a tuned result supersedes the untuned one.
    columns = [*_BENCHMARK_COLUMNS, "model"]
    rows = rows[rows["tuned"] == rows.groupby(columns)["tuned"].transform("max")]
    groups = defaultdict(list)
    for row in rows.to_dict("records"):
        groups[*(row[name] for name in columns)].append(row)
    return PaperScores([_build_record(groups[key]) for key in sorted(groups)])


def _build_record(seed_rows: list[dict[Hashable, Any]]) -> ScoreRecord:
    """Average `seed_rows`, the rows of one model on one benchmark."""

    def average_column(name: str) -> Array:
        return np.mean([row[name] for row in seed_rows], axis=0)

    first = seed_rows[0]
    columns = {first["metric"]: "folds"} | {name: name for name in _SECONDARY_METRICS.get(first["task"], [])}
    fold_scores = {
        metric: average_column(column)
        for metric, column in columns.items()
        if all(len(row[column]) for row in seed_rows)
    }
    length_scores = average_column("length_scores").tolist()
    return ScoreRecord(
        *(first["dataset"], first["task"], first["protocol"], first["model"], first["metric"], fold_scores),
        length_scores=dict(zip(map(int, first["lengths"]), length_scores, strict=True)),
        total_fit_seconds=float(average_column("fit_seconds")) * len(first["folds"]) / first["fitted_tasks"],
        peak_megabytes=float(average_column("peak_megabytes")),
    )


def merge_exports(export_paths: list[Path], path: Path = RESULTS_PATH) -> None:
    """Merge `ppm-zoo export` archives into the table at `path`.

    An archive replaces all seeds of its models, and every row of its benchmarks that differs in
    `_VERSION_COLUMNS`.
    """
    rows = _read_strings(path)
    for export_path in export_paths:
        with open_results(export_path) as file:
            new_rows = pd.DataFrame(_iter_rows(file.results), columns=COLUMNS).fillna("").astype("str")
        rows = pd.concat([rows[~_find_replaced_rows(rows, new_rows)], new_rows], ignore_index=True)
    with write_atomically(path) as temporary_path:
        rows.sort_values([*_MODEL_COLUMNS, "seed"]).to_csv(temporary_path, index=False, lineterminator="\n")


def _find_replaced_rows(rows: pd.DataFrame, new_rows: pd.DataFrame) -> np.ndarray:
    new_models = pd.MultiIndex.from_frame(new_rows[_MODEL_COLUMNS])
    is_replaced = pd.MultiIndex.from_frame(rows[_MODEL_COLUMNS]).isin(new_models)
    new_versions = new_rows.drop_duplicates(_BENCHMARK_COLUMNS)
    new_versions = rows[_BENCHMARK_COLUMNS].merge(new_versions, "left", _BENCHMARK_COLUMNS)
    for name in _VERSION_COLUMNS:
        # The oldest rows have no fingerprint.
        is_comparable = new_versions[name].notna() & (rows[name] != "")
        is_replaced |= (is_comparable & (rows[name] != new_versions[name])).to_numpy()
    return is_replaced


def _iter_rows(results: list[Result]) -> Iterator[dict[str, str]]:
    for benchmark in dict.fromkeys(result.benchmark_key for result in results):
        benchmark_results = [result for result in results if result.benchmark_key == benchmark]
        if benchmark.dataset in list_card_names() and not benchmark_results[0].dataset.matches_published:
            raise UserError(
                f"{benchmark.dataset} was not read as its card says, so its results are not those of "
                "the published log. Run it with another --name."
            )
        key_columns = {name: str(getattr(benchmark, name)) for name in _BENCHMARK_COLUMNS + _VERSION_COLUMNS}
        yield from (key_columns | _build_row(result) for result in benchmark_results)

        comparison = compare_with_best_naive_rule(ModelResults(benchmark_results[:1]), benchmark_results)
        if comparison and comparison.naive_rule.kind is not NaiveRule.BASELINE:
            rule = comparison.naive_rule
            scores = {"folds": _format_cell(rule.fold_scores), "blocks": _format_cell(rule.block_scores, 5)}
            yield key_columns | {"model": NAIVE_RULE, "seed": "0"} | scores


def _build_row(result: Result) -> dict[str, str]:
    secondary_metrics = _SECONDARY_METRICS.get(result.benchmark_key.task.partition(":")[0], [])
    validation_mean = [float(np.mean(result.validation_scores))] if result.validation_scores else []
    by_length = result.length_scores if result.benchmark_key.protocol in _LENGTH_PROTOCOLS else []
    return {
        "model": result.model,
        "tuned": "" if result.budget.trials == 0 else "yes",
        "seed": str(result.seed),
        "folds": _format_cell(result.get_fold_scores(result.benchmark_key.metric)),
        "blocks": _format_cell(result.block_scores, 5),
        "lengths": _format_cell(score.length for score in by_length),
        "length_scores": _format_cell((score.value for score in by_length), 5),
        **{name: _format_cell(result.get_fold_scores(name)) for name in secondary_metrics},
        "validation": _format_cell(validation_mean),
        "fit_seconds": _format_cell([result.fit_seconds], 4),
        "fitted_tasks": str(len(result.fitted_tasks) or ""),
        "peak_megabytes": f"{result.peak_megabytes:.0f}",
        "effort": result.budget.label,
        "origin": f"an export of ppm-zoo {result.budget.version}".strip(),
        "hardware": result.budget.hardware,
    }


def _format_cell(values: Iterable[float], digits: int = 6) -> str:
    return " ".join(f"{value:.{digits}g}" for value in values)
