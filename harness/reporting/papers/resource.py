"""Builds tables IV and V and figure 2 of Kurowski et al.: models and encodings by log and prefix length."""

from collections.abc import Callable
from functools import cache, partial
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from harness.common.directories import get_bundled_path
from harness.leaderboard.published import load_published_scores
from harness.reporting.papers.paper import Paper
from harness.reporting.papers.scores import PaperScores, ScoreRecord
from harness.reporting.tables.cells import Cell, Table
from harness.reporting.tables.encodings import REFERENCE_ENCODING
from harness.reporting.vega import Chart, build_spec, encode_models, encode_quantitative, encode_tooltips

PROTOCOL, TASK, PRESET = "resource-prefix", "resource-next-activity", "kurowski"
#: The paper's names of the model families and the encodings, in the order of its tables.
FAMILIES = {
    "lightgbm": "LightGBM",
    "lstm": "LSTM",
    "random-forest": "Random Forest",
    "transformer": "Transformer",
}
ENCODINGS = {REFERENCE_ENCODING: "SeqOnly", "scap": "SCap", "s2g": "S2g", "s2gr": "S2gR"}
#: Our features, trained on a sample of all positions. The figures show it beside the presets.
REFERENCE_MODEL = "lightgbm:max_examples=20000"
_REFERENCE_LABEL = "our features"
_EXTENDED_ENCODINGS = list(ENCODINGS)[1:]
# The colors of figure 2.
_COLORS = {
    "SeqOnly": "#1f77b4",
    "SCap": "#ff7f0e",
    "S2g": "#2ca02c",
    "S2gR": "#d62728",
    _REFERENCE_LABEL: "#27303f",
}
_GAINS_FILE = "benchmarks/published/resource-prefix-gains.csv"
_NOTE = (
    "Mean ± standard deviation over prefix lengths, with preset=kurowski. An empty cell was not run. Our "
    "encodings use only the prefix. The paper's SCap uses the whole log; its S2g and S2gR count the label."
)

#: A mean and a standard deviation over prefix lengths.
type _Summary = tuple[float, float]


class _Source(NamedTuple):
    """The origin of a table row: our results, or the paper."""

    label: str
    #: Maps (dataset, family, encoding) to a summary, or to `None` if there is no such score.
    find_summary: Callable[[str, str, str], _Summary | None]
    format_spec: str
    mark: str = ""

    def build_cell(self, dataset: str, family: str, encoding: str) -> Cell:
        if (summary := self.find_summary(dataset, family, encoding)) is None:
            return Cell("")
        mean, deviation = summary
        return Cell(f"{mean:{self.format_spec}} ± {deviation:{self.format_spec.lstrip('+')}}", self.mark)


def _format_approach(family: str, encoding: str) -> str:
    return f"{FAMILIES[family]} {ENCODINGS[encoding]}"


def _select_scores(scores: PaperScores) -> PaperScores:
    records = scores.select(protocol=PROTOCOL, task=TASK, primary_metric="accuracy").records
    return PaperScores([record for record in records if record.length_scores])


def _find_preset(scores: PaperScores, dataset: str, family: str, encoding: str) -> ScoreRecord | None:
    """Return the result of the paper's model `family` with `encoding`, or `None` if it was not run."""
    return scores.find_record(
        dataset=dataset, family=family, settings={"preset": PRESET, "encoding": encoding}
    )


def _get_published_accuracy(dataset: str, family: str, encoding: str) -> _Summary | None:
    """Look up table V, which omits SeqOnly."""
    approach, scores = _format_approach(family, encoding), load_published_scores(PROTOCOL)
    matches = (score for score in scores.get((dataset, TASK), []) if score.approach == approach)
    return next(((score.mean, score.standard_deviation) for score in matches), None)


@cache
def _load_published_gains() -> dict[tuple[str, str], _Summary]:
    rows = pd.read_csv(get_bundled_path(_GAINS_FILE)).to_numpy()
    return {(dataset, approach): (mean, deviation) for dataset, approach, mean, deviation in rows}


def _get_published_gain(dataset: str, family: str, encoding: str) -> _Summary | None:
    """Look up table IV."""
    return _load_published_gains().get((dataset, _format_approach(family, encoding)))


def _compute_accuracy(scores: PaperScores, dataset: str, family: str, encoding: str) -> _Summary | None:
    record = _find_preset(scores, dataset, family, encoding)
    return _summarize_values(list(record.length_scores.values())) if record else None


def _compute_gain(scores: PaperScores, dataset: str, family: str, encoding: str) -> _Summary | None:
    """Summarize the differences from SeqOnly, which are paired by prefix length."""
    record, reference = (
        _find_preset(scores, dataset, family, name) for name in (encoding, REFERENCE_ENCODING)
    )
    if not (record and reference):
        return None
    return _summarize_values(
        [score - reference.length_scores[key] for key, score in record.length_scores.items()]
    )


def _summarize_values(values: list[float]) -> _Summary:
    return float(np.mean(values)), float(np.std(values))


def build_tables(scores: PaperScores) -> list[Table]:
    """Build tables IV and V. Each log has a row of our scores, followed by a row of the paper's."""
    scores = _select_scores(scores)
    published_datasets = [dataset for dataset, _ in load_published_scores(PROTOCOL)]
    datasets = list(dict.fromkeys([*published_datasets, *scores.list_values("dataset")]))
    gain_columns = {
        f"{ENCODINGS[encoding]} {FAMILIES[family]}": (family, encoding)
        for encoding, family in product(_EXTENDED_ENCODINGS, FAMILIES)
    }
    gain_sources = [
        _Source("ours", partial(_compute_gain, scores), "+.3f"),
        _Source("paper", _get_published_gain, "+.3f", "published"),
    ]
    accuracy_columns = {_format_approach(*key): key for key in product(FAMILIES, _EXTENDED_ENCODINGS)}
    accuracy_sources = [
        _Source("ours", partial(_compute_accuracy, scores), ".3f"),
        _Source("paper", _get_published_accuracy, ".2f", "published"),
    ]
    return [
        _build_table("Gain in accuracy over SeqOnly", "table IV", datasets, gain_columns, gain_sources),
        _build_table(
            "Accuracy by model and encoding", "table V", datasets, accuracy_columns, accuracy_sources
        ),
    ]


def _build_table(
    title: str, name: str, datasets: list[str], columns: dict[str, tuple[str, str]], sources: list[_Source]
) -> Table:
    """Build one row for each dataset and source. `columns` maps each heading to a (family, encoding)."""
    rows = [
        [Cell(dataset), Cell(source.label), *(source.build_cell(dataset, *key) for key in columns.values())]
        for dataset, source in product(datasets, sources)
    ]
    header, title = ["log", "source", *columns], f"{title} ({name})"
    return Table(title, header, rows, [_NOTE], name=name, verbatim_columns=header[2:], key_column_count=2)


def plot_figures(scores: PaperScores) -> list[Chart]:
    """Plot the panels of figure 2, one for each log and model family that has a result."""
    scores = _select_scores(scores)
    panels = (_plot_panel(scores, *key) for key in product(scores.list_values("dataset"), FAMILIES))
    return list(filter(None, panels))


def _plot_panel(scores: PaperScores, dataset: str, family: str) -> Chart | None:
    """Plot accuracy by prefix length for each encoding, with the paper's mean as a dashed rule."""
    records = {
        label: _find_preset(scores, dataset, family, encoding) for encoding, label in ENCODINGS.items()
    }
    if not any(records.values()):
        return None
    records[_REFERENCE_LABEL] = scores.find_record(dataset=dataset, model=REFERENCE_MODEL)
    points = [
        (label, length, score)
        for label, record in records.items()
        if record
        for length, score in record.length_scores.items()
    ]
    published_means = [
        {"model": ENCODINGS[encoding], "score": summary[0]}
        for encoding in _EXTENDED_ENCODINGS
        if (summary := _get_published_accuracy(dataset, family, encoding))
    ]
    labels = {label for label, _, _ in points} | {row["model"] for row in published_means}
    legend = {label: color for label, color in _COLORS.items() if label in labels}
    x = encode_quantitative("length", "Prefix length", axis={"format": "d"}, scale={"zero": False})
    tooltip = encode_tooltips("model", length="d", score=".3f")
    layers = [
        {"mark": {"type": "line", "point": True}, "encoding": {"x": x, "tooltip": tooltip}},
        {"mark": {"type": "rule", "strokeDash": [4, 3]}, "data": {"values": published_means}},
    ]
    y = encode_quantitative("score", "Accuracy", scale={"zero": False})
    rows = pd.DataFrame(points, columns=["model", "length", "score"])
    spec = build_spec(rows, encoding={"y": y, "color": encode_models(legend)}, layer=layers)
    caption = (
        "Dashed lines are the paper's means over all lengths; it tabulates no single length. "
        f"“{_REFERENCE_LABEL}” is {REFERENCE_MODEL}."
    )
    return Chart(f"{dataset}, {FAMILIES[family]} (figure 2)", caption, spec, legend)


PAPER = Paper("Resource-centric next-activity prediction (Kurowski et al.)", build_tables, plot_figures)
