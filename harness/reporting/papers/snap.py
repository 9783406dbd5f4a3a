"""Builds tables 1 and 3 to 6 of Oved, Shlomov, Zeltyn, Mashkif and Yaeli, and their utterance ablation."""

from functools import cache
from itertools import product
from pathlib import PurePosixPath
from typing import NamedTuple

import pandas as pd

from harness.common.directories import get_bundled_path
from harness.leaderboard.published import PublishedScore, load_published_scores
from harness.logs.catalogue.cards import load_card
from harness.reporting.formatting import FOLD_TEST_NOTE
from harness.reporting.papers.paper import Paper
from harness.reporting.papers.scores import PaperScores, ScoreRecord
from harness.reporting.tables.cells import Cell, Table, format_score
from harness.scoring.comparison import ALPHA, Scores, compute_fold_p_value

PROTOCOL, TASK = "cv5", "next-activity"
DATASETS = ("bpic13-closed", "bpic13-incidents", "env-permit", "sepsis", "nasa", "mip")
MIP_NOTE = "mip is simulated, and our file is a third party's copy, not the authors'."
#: The paper's figures as it prints them, with a column for each of `DATASETS`.
_TABLES_FILE = "benchmarks/published/snap-tables.csv"
_METRIC_LABELS = {"accuracy": "accuracy", "f1_weighted": "F1"}


class Ablation(NamedTuple):
    """A table that compares the default story with the story of `setting`."""

    #: The value of the column `table` in `_TABLES_FILE`.
    table_id: str
    title: str
    setting: str
    #: The paper's model in this table.
    approach: str


ABLATIONS = (
    Ablation("5", "Stories versus lists of values (table 5)", "style=list", "SNAP-B"),
    Ablation("6", "Named versus numbered activities (table 6)", "activities=numbers", "SNAP-B"),
    Ablation("utterances", "With versus without utterances (section 4.4)", "utterances=false", "SNAP-D"),
)

# The records of `snap`, by the label of their other settings, their ablation settings and their dataset.
_Variants = dict[str, dict[tuple[str, str], ScoreRecord]]


@cache
def load_paper_table(table_id: str) -> pd.DataFrame:
    """Load the texts of one of the paper's tables, indexed by (row, metric), with a column per dataset."""
    table = pd.read_csv(get_bundled_path(_TABLES_FILE), dtype="str", keep_default_na=False)
    return table[table.pop("table") == table_id].set_index(["row", "metric"])


def build_tables(scores: PaperScores) -> list[Table]:
    """Build the paper's tables. An ablation has one table for each configuration of `snap` that ran it."""
    variants = _group_variants(scores.select(protocol=PROTOCOL, task=TASK, family="snap"))
    tables = [
        _build_dataset_table(),
        _build_comparison_table("3", "Accuracy", variants),
        _build_comparison_table("4", "Weighted F1", variants),
    ]
    for ablation in ABLATIONS:
        labels = [label for label in variants if any(key[0] == ablation.setting for key in variants[label])]
        for label in labels or ["snap"]:
            tables.append(_build_ablation_table(ablation, label, variants.get(label, {})))
    return tables


def _group_variants(scores: PaperScores) -> _Variants:
    variants: _Variants = {}
    for record in sorted(scores.records, key=lambda record: (len(record.settings), record.model)):
        if record.dataset in DATASETS:
            settings = [f"{name}={PurePosixPath(value).name}" for name, value in record.settings.items()]
            ablated = [ablation.setting for ablation in ABLATIONS if ablation.setting in settings]
            label = ",".join(sorted(setting for setting in settings if setting not in ablated))
            variants.setdefault(f"snap:{label}".rstrip(":"), {})[",".join(ablated), record.dataset] = record
    return variants


def _build_dataset_table() -> Table:
    published, rows = load_paper_table("1").droplevel("row"), []
    for dataset in DATASETS:
        counts = load_card(dataset).counts
        assert counts is not None
        texts = [*map(str, counts.model_dump().values()), f"{counts.events / counts.cases:.2f}"]
        row = [Cell(dataset)]
        for text, published_text in zip(texts, published[dataset], strict=True):
            row += [Cell(text), Cell(published_text, "published")]
        rows.append(row)
    header = ["log", *(name + suffix for name, suffix in product(published.index, ("", " (paper)")))]
    notes = ["Our counts are those of the dataset cards, against which each file is verified.", MIP_NOTE]
    return Table("The logs (table 1)", header, rows, notes, name="logs")


def _find_reference(dataset: str, metric: str) -> PublishedScore | None:
    """Find the best published score that has fold values. The paper gives none for its own models."""
    scores = load_published_scores(PROTOCOL)[dataset, TASK]
    scores = [score for score in scores if score.metric == metric and score.fold_scores]
    return max(scores, key=lambda score: score.mean, default=None)


def _build_comparison_table(table_id: str, title: str, variants: _Variants) -> Table:
    """Build the table of approaches by logs, with two rows (score, p-value) for each of our `variants`."""
    published = load_paper_table(table_id)
    (metric,) = published.index.unique("metric")
    rows = [
        [Cell(text, "published") for text in (approach, *texts)]
        for approach, texts in published.droplevel("metric").iterrows()
    ]
    references = {dataset: _find_reference(dataset, metric) for dataset in DATASETS}
    for label, records in variants.items():
        default_records = [records.get(("", dataset)) for dataset in DATASETS]
        if any(default_records):
            pairs = zip(default_records, references.values(), strict=True)
            cell_pairs = [_build_test_cells(record, reference, metric) for record, reference in pairs]
            score_cells, p_value_cells = zip(*cell_pairs, strict=True)
            rows += [[Cell(f"ours: {label}"), *score_cells], [Cell("one-sided p"), *p_value_cells]]
    names = [f"{score.approach} {score.mean} on {name}" for name, score in references.items() if score]
    notes = [
        "The rows above ours are the paper's, where * marks a significant gain over the earlier approaches.",
        f"In our rows, * marks p < {ALPHA} against the best published score that has fold values: "
        f"{', '.join(names)}. TACO is the row Rama-Maneiro. {FOLD_TEST_NOTE}",
        MIP_NOTE,
    ]
    header = ["approach", *DATASETS]
    return Table(f"{title} (table {table_id})", header, rows, notes, name=title, verbatim_columns=header[1:])


def _build_test_cells(
    record: ScoreRecord | None, reference: PublishedScore | None, metric: str
) -> tuple[Cell, Cell]:
    """Format the score of `record`, with * if it is significantly above `reference`, and the p-value."""
    if record is None or reference is None or metric not in record.fold_scores:
        return _build_score_cell(record, metric), Cell("")
    scores = Scores(record.get_mean(metric), record.fold_scores[metric].tolist())
    p_value = compute_fold_p_value(scores, reference.scores, higher_is_better=True)
    return _build_score_cell(record, metric, "*" if p_value < ALPHA else ""), Cell(format_score(p_value))


def _build_score_cell(record: ScoreRecord | None, metric: str, suffix: str = "") -> Cell:
    if record is None or metric not in record.fold_scores:
        return Cell("")
    mean, deviation = record.get_mean(metric), pd.Series(record.fold_scores[metric]).std()
    return Cell(format_score(mean) + suffix, standard_deviation=format_score(deviation, mean))


def _build_ablation_table(
    ablation: Ablation, label: str, records: dict[tuple[str, str], ScoreRecord]
) -> Table:
    """Build the table of logs by stories and metrics, for the `records` of the configuration `label`."""
    published = load_paper_table(ablation.table_id)
    datasets = [dataset for dataset in DATASETS if published[dataset].any()]
    settings = dict(zip(published.index.unique("row"), ("", ablation.setting), strict=True))
    columns = {"log": list(map(Cell, datasets))}
    for (story, metric), texts in published[datasets].iterrows():
        heading = f"{story}: {_METRIC_LABELS[metric]}"
        story_records = [records.get((settings[story], dataset)) for dataset in datasets]
        columns[heading] = [_build_score_cell(record, metric) for record in story_records]
        columns[f"{heading} (paper)"] = [Cell(text, "published") for text in texts]
    notes = [
        f"Ours is {label}, without and with {ablation.setting}. The paper's model is "
        f"{ablation.approach}. F1 is weighted. An empty cell was not run.",
        MIP_NOTE,
    ]
    rows = list(map(list, zip(*columns.values(), strict=True)))
    return Table(ablation.title, list(columns), rows, notes, name=f"ablation {ablation.setting}")


PAPER = Paper("SNAP (Oved, Shlomov, Zeltyn, Mashkif and Yaeli)", build_tables)
