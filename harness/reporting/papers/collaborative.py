"""Builds the tables of Calegari, Delgado, Peña and Rubio: tasks by predictors, and execution cost."""

from collections.abc import Iterator
from itertools import chain

import numpy as np
import pandas as pd

from harness.common.directories import get_bundled_path
from harness.leaderboard.published import PublishedScore, load_published_scores
from harness.reporting.papers.paper import Paper
from harness.reporting.papers.scores import PaperScores, ScoreRecord
from harness.reporting.tables.cells import Cell, Table, format_score
from harness.scoring.selection import BASELINE_MODEL

PROTOCOL = "collab-cv5"
#: The name of each predictor in the published scores, by model family.
APPROACHES = {
    "random-forest": "random_forest",
    "xgboost": "xgboost",
    "lstm": "lstm_torch",
    "transformer": "transformer",
    "gnn": "gnn",
}
_COSTS_FILE = "benchmarks/published/collab-cv5-costs.csv"
_SCORE_NOTE = (
    "Each model is run with preset=calegari, and is followed by the paper's score. Scores are means over "
    "five folds: macro-F1 for NE and OB tasks, and MAE in seconds or messages for NV tasks. An empty cell "
    "was not run."
)
_AGREEMENT_NOTE = (
    "Differences are ours minus the paper's, averaged over the pairs of a log and a task that were run, "
    "except constant targets. The sd is the paper's standard deviation over folds."
)
_COST_NOTE = (
    "Ours is the fit time for all tasks and folds, with the peak memory in GB in parentheses; it is empty "
    "unless all tasks were run. The paper's time includes loading the log, on a Core i5-13400F."
)


def get_preset_model(family: str) -> str:
    """Return the name of the model that reproduces the paper's predictor `family`."""
    return f"{family}:preset=calegari"


def list_tasks() -> list[str]:
    """List the paper's fourteen tasks, in its order."""
    return list(dict.fromkeys(task for _, task in load_published_scores(PROTOCOL)))


def _list_datasets(scores: PaperScores) -> list[str]:
    """List the paper's logs, followed by the other logs in `scores`."""
    published_datasets = (dataset for dataset, _ in load_published_scores(PROTOCOL))
    return list(dict.fromkeys([*published_datasets, *scores.list_values("dataset")]))


def build_tables(scores: PaperScores) -> list[Table]:
    """Build the table of tasks by predictors for each log, their summary, and the table of costs."""
    scores = scores.select(protocol=PROTOCOL)
    score_tables = [build_score_table(scores, name) for name in _list_datasets(scores)]
    return [*score_tables, build_agreement_table(scores), build_cost_table(scores)]


def build_score_table(scores: PaperScores, dataset: str) -> Table:
    """Build the table of tasks by predictors on `dataset`, with the paper's score after each of ours."""
    scores, rows = scores.select(protocol=PROTOCOL, dataset=dataset), []
    for task in list_tasks():
        published = {item.approach: item for item in load_published_scores(PROTOCOL).get((dataset, task), [])}
        reference = next(iter(published.values()), None)
        row = [
            Cell(task),
            _build_score_cell(scores.find_record(task=task, model=BASELINE_MODEL), reference),
            Cell(format_score(reference.baseline) if reference else "", "published"),
        ]
        for family, approach in APPROACHES.items():
            record = scores.find_record(task=task, model=get_preset_model(family))
            row += [_build_score_cell(record, reference), _build_published_cell(published.get(approach))]
        rows.append(row)
    families = [BASELINE_MODEL, *APPROACHES]
    header = ["task", *chain.from_iterable((family, f"{family} (paper)") for family in families)]
    title = f"{dataset}: tasks by predictors (table 8)"
    return Table(title, header, rows, [_SCORE_NOTE], name=f"{dataset} scores", verbatim_columns=header[1:])


def _build_score_cell(record: ScoreRecord | None, reference: PublishedScore | None) -> Cell:
    """Format `record` in the metric of `reference`, with the population standard deviation over folds."""
    if record is None:
        return Cell("")
    metric = reference.metric if reference else record.primary_metric
    mean, deviation = record.get_mean(metric), float(np.std(record.fold_scores.get(metric, np.nan)))
    return Cell(format_score(mean), standard_deviation=format_score(deviation, mean))


def _build_published_cell(score: PublishedScore | None) -> Cell:
    if score is None:
        return Cell("")
    return Cell(format_score(score.mean), "published", format_score(score.standard_deviation, score.mean))


def build_agreement_table(scores: PaperScores) -> Table:
    """Summarize, for each predictor, how far our scores are from the published ones."""
    rows = []
    for family in APPROACHES:
        pairs = list(_iter_score_pairs(scores, family))
        f1_differences = [score - item.mean for score, item in pairs if item.metric == "f1_macro"]
        mae_ratios = [score / item.mean - 1 for score, item in pairs if item.metric != "f1_macro"]
        close_count = sum(abs(score - item.mean) <= item.standard_deviation + 1e-6 for score, item in pairs)
        texts = [family, str(len(pairs)), str(close_count) if pairs else ""]
        texts.append(f"{np.mean(f1_differences):+.3f}" if f1_differences else "")
        texts.append(f"{np.mean(mae_ratios):+.1%}" if mae_ratios else "")
        rows.append(list(map(Cell, texts)))
    header = ["model", "scores", "within one sd", "macro-F1 difference", "MAE difference"]
    return Table("Agreement with the published scores", header, rows, [_AGREEMENT_NOTE], name="agreement")


def _iter_score_pairs(scores: PaperScores, family: str) -> Iterator[tuple[float, PublishedScore]]:
    """Yield our score and the published one for each result of `family` whose target is not constant."""
    for record in scores.select(protocol=PROTOCOL, model=get_preset_model(family)).records:
        for published in load_published_scores(PROTOCOL).get((record.dataset, record.task), []):
            is_constant = published.metric == "f1_macro" and published.baseline == 1
            is_comparable = (
                published.approach == APPROACHES[family] and published.metric in record.fold_scores
            )
            if is_comparable and not is_constant:
                yield record.get_mean(published.metric), published


def build_cost_table(scores: PaperScores) -> Table:
    """Build the table of fit times by predictor and log, with the paper's time where it gives one."""
    scores = scores.select(protocol=PROTOCOL)
    published = pd.read_csv(get_bundled_path(_COSTS_FILE), index_col="model")
    columns: dict[str, list[Cell]] = {"model": list(map(Cell, APPROACHES))}
    for dataset in _list_datasets(scores):
        selections = [scores.select(dataset=dataset, model=get_preset_model(name)) for name in APPROACHES]
        columns[dataset] = [Cell(format_cost(selection)) for selection in selections]
        if dataset in published:
            seconds = published[dataset][list(APPROACHES)]
            columns[f"{dataset} (paper)"] = [Cell(f"{value:,}", "published") for value in seconds]
    header, rows = list(columns), list(map(list, zip(*columns.values(), strict=True)))
    title = "Execution cost in seconds (table 9)"
    return Table(title, header, rows, [_COST_NOTE], name="execution cost", verbatim_columns=header[1:])


def format_cost(scores: PaperScores) -> str:
    """Format the total fit time and the peak memory of one model on one log, if it ran on every task."""
    tasks = list_tasks()
    records = [record for record in scores.records if record.task in tasks]
    if len(records) < len(tasks):
        return ""
    seconds = np.nansum([record.total_fit_seconds for record in records])
    gigabytes = np.nanmax([0, *(record.peak_megabytes for record in records)]) / 1024
    return f"{seconds:,.0f} ({gigabytes:.1f})"


PAPER = Paper("Collaborative process monitoring (Calegari, Delgado, Peña and Rubio)", build_tables)
