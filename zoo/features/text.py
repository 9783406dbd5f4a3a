"""TF-IDF features of free-text attributes."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from zoo.data.events import Array, Categories, Column, Events
from zoo.features.attributes import MIN_SEQUENCES_PER_CATEGORY, is_informative
from zoo.features.block import Feature, FeatureBlock
from zoo.model import Training
from zoo.settings import Settings

# The terms per attribute are as many as fit into a matrix of `_MAX_MATRIX_VALUES`, clipped to the range.
_TERM_COUNT_RANGE, _MAX_MATRIX_VALUES = (100, 400), 40_000_000
_MIN_UNIQUE_TEXTS, _MIN_MEAN_TOKENS, _MAX_SAMPLE_TEXTS = 50, 4, 500
_MIN_PHRASE_WORDS = 3


def is_free_text(column: Column, rows: Array) -> bool:
    """Return whether the values of `column` in `rows` are long texts or short utterances."""
    if not isinstance(column, Categories) or len(column.names) < _MIN_UNIQUE_TEXTS:
        return False
    return has_long_texts(column, rows) or _has_utterances(column, rows)


def has_long_texts(column: Categories, rows: Array) -> bool:
    """Return whether `column` has at least 50 unique values in `rows`, with a mean of at least 4 tokens."""
    texts = column.names[np.flatnonzero(np.bincount(column.codes[rows] + 1)[1:])]
    token_counts = [len(text.split()) for text in texts[:: len(texts) // _MAX_SAMPLE_TEXTS + 1]]
    return len(texts) >= _MIN_UNIQUE_TEXTS and bool(np.mean(token_counts) >= _MIN_MEAN_TOKENS)


def _has_utterances(column: Categories, rows: Array) -> bool:
    """Return whether most sampled values are phrases of 3 or more words, at least 50 of them distinct.

    Digits are not words and title-case values are not phrases, which excludes identifiers and names.
    """
    codes = column.codes[rows][column.codes[rows] >= 0]
    texts = column.names[codes[:: len(codes) // _MAX_SAMPLE_TEXTS + 1]].tolist()
    word_tuples = [tuple(_tokenize_text(text)) for text in texts if not text.istitle()]
    phrases = [words for words in word_tuples if len(words) >= _MIN_PHRASE_WORDS]
    return len(set(phrases)) >= _MIN_UNIQUE_TEXTS and 2 * len(phrases) >= len(texts)


def find_text_columns(data: Training) -> dict[str, Categories]:
    """Return the attributes that are free text in the training rows, unless the activity determines them."""
    events, rows = data.events, data.train_rows
    return {
        name: column
        for name, column in events.attributes.items()
        if isinstance(column, Categories)
        and is_free_text(column, rows)
        and is_informative(column.codes[rows], [events.activity.codes[rows]])
    }


def _tokenize_text(text: str) -> list[str]:
    return re.findall(r"[^\W\d_]{2,}", text.lower())


@dataclass(frozen=True)
class TfidfFeatures(FeatureBlock):
    """L2-normalised TF-IDF weights of the most frequent terms of each free-text attribute.

    A text that repeats within a sequence, such as a ticket's title, is one document.
    """

    #: The inverse document frequency of each term, by attribute name.
    idf_by_attribute: dict[str, dict[str, float]]

    @classmethod
    def fit(cls, data: Training, settings: Settings) -> Self:
        events, rows = data.events, data.train_rows
        columns, idf_by_attribute = find_text_columns(data), {}
        for name, column in columns.items():
            max_terms = int(np.clip(_MAX_MATRIX_VALUES // (len(events) * len(columns)), *_TERM_COUNT_RANGE))
            keys = pd.Index(events.sequence[rows] * np.int64(len(column.names) + 1) + column.codes[rows])
            texts = [text for text in column[rows[~keys.duplicated()]].text() if text]
            counts = Counter(term for text in texts for term in dict.fromkeys(_tokenize_text(text)))
            idf_by_attribute[name] = {
                term: 1 + float(np.log(len(texts) / count))
                for term, count in counts.most_common(max_terms)
                if count >= MIN_SEQUENCES_PER_CATEGORY
            }
        return cls(idf_by_attribute)

    def compute_features(self, events: Events) -> Iterator[Feature]:
        for name, idf in self.idf_by_attribute.items():
            column = events.attributes[name]
            assert isinstance(column, Categories)
            used_codes, text_indices = np.unique(column.codes, return_inverse=True)
            counts_by_term: dict[str, dict[int, int]] = {term: {} for term in idf}
            squared_norms = np.zeros(len(used_codes))
            for index, text in enumerate(Categories(used_codes, column.names).text()):
                for term, count in Counter(_tokenize_text(text or "")).items():
                    if term in idf:
                        counts_by_term[term][index] = count
                        squared_norms[index] += (count * idf[term]) ** 2
            for term, counts in counts_by_term.items():
                weights, indices = np.zeros(len(used_codes), dtype=np.float32), list(counts)
                weights[indices] = list(counts.values()) / np.sqrt(squared_norms[indices]) * idf[term]
                yield Feature(f"{term!r} in {name}", weights[text_indices])
