"""The output head that predicts the suffix of a case: its remaining activities.

The training suffixes after each activity are clustered by similarity, and the model predicts a probability
for each cluster, so any classifier can be used. An encoded suffix has one character for each activity.
"""

import json
from collections.abc import Sequence
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import PrivateAttr

from zoo.data.events import Array, Categories, Events
from zoo.errors import UserError
from zoo.inference.heads.base import Columns, GroundTruth, LabelledRows, Prefixes
from zoo.inference.heads.classification import ProbabilityHead, require_categories
from zoo.inference.heads.suffix_clusters import SuffixCandidates, SuffixClusters
from zoo.model import Examples, Kind, Target

_FIRST_CODE_POINT = ord("0")


def encode_suffixes(events: Events) -> Categories:
    """Encode the activities after each event as a string, with `events.activity.names` as the alphabet."""
    text = (events.activity.codes + _FIRST_CODE_POINT).astype("<u4").tobytes().decode("utf-32-le")
    vocabulary: dict[str, int] = {}
    end_rows = events.last_rows[events.sequence].tolist()
    suffixes = (text[row + 1 : end_row + 1] for row, end_row in enumerate(end_rows))
    codes = [vocabulary.setdefault(suffix, len(vocabulary)) for suffix in suffixes]
    return Categories.of(np.array(codes), list(vocabulary))


def decode_suffix(encoded_suffix: str, alphabet: Sequence[str]) -> list[str]:
    """Convert a string from `encode_suffixes` to activity names."""
    return [alphabet[ord(character) - _FIRST_CODE_POINT] for character in encoded_suffix]


class SuffixHead(ProbabilityHead):
    """Predicts the training suffix with the highest expected similarity (minimum Bayes risk decoding)."""

    name: Literal["suffix"] = "suffix"
    alphabet: list[str]
    candidates: SuffixCandidates
    #: Set only during a fit, which also scores greedy decoding. It is not stored.
    _clusters: SuffixClusters | None = PrivateAttr(None)

    @classmethod
    def from_labelled_rows(cls, rows: LabelledRows) -> tuple[Self, Examples]:
        activity, suffixes = rows.events.activity, require_categories(rows.y_true)
        label_mask = rows.train_mask | rows.valid_mask
        clusters = SuffixClusters.fit(activity, suffixes, rows.train_mask, rows.weights, label_mask)
        classes = tuple(f"group {index}" for index in range(clusters.cluster_count))
        target = Target(rows.task, Kind.CLASS, classes)
        head = cls(target=target, alphabet=activity.names.tolist(), candidates=clusters.candidates)
        head._clusters = clusters
        return head, rows.build_examples(clusters.cluster_labels)

    def _select_suffixes(self, prefixes: Prefixes, output: Array) -> Array:
        activity = prefixes.events.activity[prefixes.rows]
        return self.candidates.select_most_similar(activity, self.calibrate_probabilities(output))

    def get_column_types(self) -> dict[str, type]:
        return {"prediction": list}

    def build_columns(self, prefixes: Prefixes, output: Array) -> Columns:
        suffixes = (decode_suffix(text, self.alphabet) for text in self._select_suffixes(prefixes, output))
        return {"prediction": np.fromiter(suffixes, object)}

    def build_metric_inputs(
        self, prefixes: Prefixes, y_true: GroundTruth, output: Array, required_column: str | None = None
    ) -> Columns:
        true_suffixes, y_pred = require_categories(y_true).text(), self._select_suffixes(prefixes, output)
        alphabet = prefixes.events.activity.names.tolist()
        if alphabet != self.alphabet:
            activity_lists = [decode_suffix(text, self.alphabet) for text in y_pred]
            y_pred, alphabet = _encode_lists(activity_lists, alphabet)
        if required_column in ("edits", "longer"):
            return _compute_edit_distances(true_suffixes, y_pred)
        columns = _build_metric_columns(true_suffixes, y_pred, alphabet)
        if self._clusters:
            activity = prefixes.events.activity[prefixes.rows]
            greedy_suffixes = self._clusters.decode_greedily(activity, self.calibrate_probabilities(output))
            distances = _compute_edit_distances(true_suffixes, greedy_suffixes)
            columns["greedy_similarity"] = 1 - distances["edits"] / distances["longer"]
        return columns

    @classmethod
    def export_labels(cls, events: Events, y_true: GroundTruth) -> Any:
        alphabet = events.activity.names.tolist()
        return [decode_suffix(suffix, alphabet) for suffix in require_categories(y_true).text()]

    @classmethod
    def import_predictions(cls, events: Events, y_true: GroundTruth, table: pd.DataFrame) -> Columns:
        suffixes = [_parse_suffix(cell) for cell in table["prediction"]]
        y_pred, alphabet = _encode_lists(suffixes, events.activity.names.tolist())
        return _build_metric_columns(require_categories(y_true).text(), y_pred, alphabet)


def _encode_lists(suffixes: list[list[str]], alphabet: list[str]) -> tuple[Array, list[str]]:
    """Encode lists of activity names. Return the strings, and `alphabet` plus any unknown activities."""
    alphabet = [*alphabet, *sorted({name for suffix in suffixes for name in suffix} - set(alphabet))]
    characters = {name: chr(_FIRST_CODE_POINT + code) for code, name in enumerate(alphabet)}
    encoded_suffixes = ["".join(characters[name] for name in suffix) for suffix in suffixes]
    return np.array(encoded_suffixes, dtype=object), alphabet


def _compute_edit_distances(y_true: Array, y_pred: Array) -> Columns:
    """Return each pair's Damerau-Levenshtein distance (`edits`) and maximum length (`longer`)."""
    from rapidfuzz import distance, process

    lengths = [np.fromiter(map(len, column), np.int64, len(column)) for column in (y_true, y_pred)]
    distances = process.cpdist(y_true, y_pred, scorer=distance.DamerauLevenshtein.distance)
    return {"edits": distances, "longer": np.maximum(*lengths)}


def _build_metric_columns(y_true: Array, y_pred: Array, alphabet: list[str]) -> Columns:
    """Return the true and predicted suffixes as JSON lists of activities, with their edit distances."""
    columns = {}
    for name, suffixes in {"truth": y_true, "prediction": y_pred}.items():
        codes, distinct_suffixes = pd.factorize(suffixes)
        texts = [json.dumps(decode_suffix(text, alphabet), ensure_ascii=False) for text in distinct_suffixes]
        columns[name] = Categories.of(codes, texts)
    return columns | _compute_edit_distances(y_true, y_pred)


def _parse_suffix(cell: object) -> list[str]:
    try:
        names = json.loads(cell) if isinstance(cell, str) else cell
    except ValueError:
        names = None
    if not isinstance(names, list | np.ndarray):
        raise UserError(
            f'A predicted suffix must be a list of activities (in CSV, ["A", "B"]), not {cell!r}.'
        )
    return [str(name) for name in names]
