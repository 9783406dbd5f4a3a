"""Writes the report, the leaderboard tables and the test predictions to the output directory."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import asdict, fields, replace
from functools import partial
from itertools import combinations
from pathlib import Path

import pandas as pd

from harness.common.naming import make_slug
from harness.io.spreadsheets import write_table
from harness.io.writer import OutputDirectory
from harness.leaderboard.leaderboard import Leaderboard
from harness.leaderboard.published import find_published_scores
from harness.leaderboard.ranking import Ranking
from harness.leaderboard.view import LeaderboardView
from harness.reporting.formatting import NAIVE_RULE_LABELS, UNRANKED_LABELS
from harness.reporting.html import render_report_html
from harness.reporting.mlflow_ui.publishing import publish_to_mlflow
from harness.reporting.papers.files import write_reproduction_files
from harness.reporting.tables.builders import build_leaderboard_tables
from harness.reporting.tables.renderers import render_latex, render_markdown
from harness.reporting.tuning.files import write_tuning_files
from harness.reporting.verdicts.deadlines import build_deadline_tables
from harness.scoring.budget import TuningBudget
from harness.scoring.resampling import add_block_column
from harness.scoring.results import BenchmarkKey, Result
from harness.store.connection import Store
from zoo.errors import UserError

REPORT_FILES = (
    "report.html",
    "leaderboard.md",
    "leaderboard.tex",
    "results.csv",
    "leaderboard.csv",
    "by_prefix_length.csv",
    "pairwise.csv",
)
_COST_COLUMNS = ["fit_seconds", "latency_ms", "peak_megabytes"]
_LEADERBOARD_COLUMNS = [
    *("dataset", "task", "protocol", "model", "status", "metric"),
    *("score", "mark", "difference", "low", "high", "p", "validation", "champion", *_COST_COLUMNS, "note"),
    *("seeds", *(field.name for field in fields(TuningBudget)), "trivial_rule", "trivial_score"),
    *("seed_std", "train_fraction", "display_name"),
]


def publish_leaderboard(
    store: Store,
    output: OutputDirectory,
    benchmark_keys: Collection[BenchmarkKey] | None = None,
    skip_reasons: Collection[str] = (),
    view: LeaderboardView | None = None,
    is_suite: bool = False,
    paper: str | None = None,
) -> Leaderboard:
    """Write the leaderboard of `benchmark_keys` (default: all) to `output` and, if writable, to `store`.

    A `view` other than the default is not written to `store`, whose ranks always cover all results.
    """
    view = view or LeaderboardView()
    save_predictions = partial(write_predictions, output)
    leaderboard = Leaderboard.from_store(store, benchmark_keys, save_predictions, list(skip_reasons), view)
    leaderboard = replace(leaderboard, is_suite=is_suite, paper=paper)
    if not leaderboard.sections:
        raise UserError(f"The store {store.display_uri} contains no results. Run a benchmark first.")
    paths = write_report_files(leaderboard, output)
    write_reproduction_files(leaderboard, output)
    if view.is_default and not store.is_read_only:
        publish_to_mlflow(store, leaderboard.rankings, paths)
    return leaderboard


def write_predictions(output: OutputDirectory, title: str, result: Result, predictions: pd.DataFrame) -> None:
    """Write `predictions`, with the column `block`, as Parquet under `predictions/<title>/` in `output`."""
    directory = "/".join(map(make_slug, (title, result.benchmark_key.task, result.benchmark_key.protocol)))
    with output.write(f"predictions/{directory}/{make_slug(result.model)}-seed{result.seed}.parquet") as path:
        add_block_column(predictions).to_parquet(path)
    write_tuning_files(output, f"{directory}/{make_slug(result.model)}-seed{result.seed}", result)


def check_predictions_replaceable(output: OutputDirectory, dataset: str) -> None:
    """Raise `UserError` if a file that `write_predictions` may replace for `dataset` is the user's."""
    for path in output.path.glob(f"predictions/{make_slug(dataset)}/*/*/*-seed*.parquet"):
        output.check_replaceable(path.relative_to(output.path).as_posix())


def _build_result_frame(
    leaderboard: Leaderboard, get_rows: Callable[[Result], Iterable[tuple[object, ...]]], columns: list[str]
) -> pd.DataFrame:
    """Concatenate `get_rows(result)` for all results, after the columns that identify the result."""
    rows: list[tuple[object, ...]] = []
    for ranking in leaderboard.rankings:
        key = ranking.title, ranking.benchmark_key.task, ranking.benchmark_key.protocol
        for result in ranking.seed_results:
            rows += [(*key, result.model, result.seed, *row) for row in get_rows(result)]
    return pd.DataFrame(rows, columns=["dataset", "task", "protocol", "model", "seed", *columns])


def build_fold_score_frame(leaderboard: Leaderboard) -> pd.DataFrame:
    """Build the content of `results.csv`: one row per result, fold and metric."""
    return _build_result_frame(leaderboard, lambda result: result.scores, ["fold", "metric", "value", "n"])


def _build_length_score_frame(leaderboard: Leaderboard) -> pd.DataFrame:
    return _build_result_frame(
        leaderboard,
        lambda result: [(result.benchmark_key.metric, *score) for score in result.length_scores],
        ["metric", "prefix_length", "value", "n"],
    )


def build_p_value_frame(leaderboard: Leaderboard) -> pd.DataFrame:
    """Build the content of `pairwise.csv`: per ranking, one row per pair of ranked models, better first."""
    rows = [
        (
            *(ranking.title, ranking.benchmark_key.task, ranking.benchmark_key.protocol),
            *(better.model, worse.model, better.primary_score - worse.primary_score),
            ranking.p_values[better.model, worse.model],
        )
        for ranking in leaderboard.rankings
        for better, worse in combinations(ranking.ranked_results if ranking.p_values else [], 2)
    ]
    return pd.DataFrame(rows, columns=["dataset", "task", "protocol", "model", "rival", "difference", "p"])


def build_leaderboard_frame(leaderboard: Leaderboard) -> pd.DataFrame:
    """Build the content of `leaderboard.csv`: per ranking, one row per model and per published score."""
    rows = [
        vars(ranking.benchmark_key)
        | {"dataset": ranking.title, "train_fraction": ranking.train_fraction}
        | row
        for ranking in leaderboard.rankings
        for row in _iter_ranking_rows(ranking)
    ]
    return pd.DataFrame(rows, columns=_LEADERBOARD_COLUMNS).astype({"seeds": "Int64", "trials": "Int64"})


def _iter_ranking_rows(ranking: Ranking) -> Iterator[dict[str, object]]:
    """Yield the rows of the models, the unfinished results and the primary metric's published scores."""
    rule = ranking.find_best_naive_rule()
    for results in ranking.model_results:
        row: dict[str, object] = {
            "model": results.model,
            "status": "unranked" if results.unranked_reason else "ranked",
            "score": results.primary_score,
            "mark": ranking.get_mark(results.model),
            "validation": results.validation_score,
            "champion": results.model == ranking.champion,
            "note": UNRANKED_LABELS[results.unranked_reason] if results.unranked_reason else "",
            "seeds": len(results.seed_results),
            "seed_std": results.seed_std,
            "display_name": ranking.get_display_name(results.model),
            "refit": results.seed_results[0].refit_policy,
        }
        if difference := ranking.differences.get(results.model):
            row |= asdict(difference)
        if results.budget.version:
            row |= asdict(results.budget)
        if rule:
            row |= {"trivial_rule": NAIVE_RULE_LABELS[rule.kind], "trivial_score": rule.mean_score}
        yield row | {name: results.get_mean_cost(name) for name in _COST_COLUMNS}
    for result in ranking.unfinished_results:
        yield {"model": result.model, "status": result.status, "note": result.reason}
    for score in find_published_scores(ranking):
        if score.metric == ranking.primary_metric:
            yield {"model": score.approach, "status": "published", "score": score.mean, "note": score.caveat}


def write_report_files(leaderboard: Leaderboard, output: OutputDirectory) -> list[Path]:
    """Write the `REPORT_FILES` to `output`, and return their paths."""
    tables = build_leaderboard_tables(leaderboard)
    tables += [table for ranking in leaderboard.rankings for table in build_deadline_tables(ranking)]
    contents = {
        "report.html": render_report_html(leaderboard),
        "leaderboard.md": render_markdown(tables),
        "leaderboard.tex": render_latex(tables),
        "results.csv": build_fold_score_frame(leaderboard),
        "leaderboard.csv": build_leaderboard_frame(leaderboard),
        "pairwise.csv": build_p_value_frame(leaderboard),
        "by_prefix_length.csv": _build_length_score_frame(leaderboard),
    }
    for name, content in contents.items():
        with output.write(name) as path:
            if isinstance(content, str):
                path.write_text(content, encoding="utf-8")
            else:
                write_table(content, path)
    return [output.path / name for name in REPORT_FILES]
