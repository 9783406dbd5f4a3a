"""Features of the resource viewpoint: workload, and the encodings of Kurowski et al. computed on prefixes."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from zoo.data import scans
from zoo.data.events import Array, Events
from zoo.data.scans import compute_cumsum, lag_values
from zoo.errors import UserError
from zoo.features.block import Feature, FeatureBlock, make_categorical
from zoo.features.vocabulary import MISSING_CODE, build_vocabulary, encode_categories
from zoo.model import Kind, Training
from zoo.settings import Settings

MAX_BIGRAMS = 20
# Mutual information is computed for this many most frequent bigrams, on this many training rows.
_MAX_CANDIDATE_BIGRAMS, _MAX_SAMPLE_ROWS = 400, 5000
_RECENT_WINDOW_EVENTS, _MAX_WORKLOAD_ACTIVITIES = 10, 12


@dataclass(frozen=True)
class WorkloadFeatures(FeatureBlock):
    """A resource's case switches and recent activities. Empty outside the resource viewpoint."""

    activities: list[str]

    @classmethod
    def fit(cls, data: Training, settings: Settings) -> Self:
        if data.events.viewpoint != "resource":
            return cls([])
        return cls(build_vocabulary(data.events.steps, data.train_rows, max_size=_MAX_WORKLOAD_ACTIVITIES))

    def compute_features(self, events: Events) -> Iterator[Feature]:
        if not self.activities:
            return
        case_codes, recent_events = events.roles["case"].codes, replace(events, horizon=_RECENT_WINDOW_EVENTS)
        is_switch = case_codes != lag_values(events, case_codes, 1, -1)
        switch_rows = scans.find_latest_row(events, is_switch)
        yield Feature("events in a row on this case", scans.compute_run_length(events, case_codes))
        yield Feature("seconds on this case", scans.compute_seconds_since(events, switch_rows))
        yield Feature("changes of case", compute_cumsum(events, is_switch))
        yield Feature("changes of case lately", compute_cumsum(recent_events, is_switch))
        for name in self.activities:
            yield Feature(f"count of {name} lately", compute_cumsum(recent_events, events.steps.equals(name)))
        # The successors of the last three occurrences of the current activity.
        codes = encode_categories(events.steps, self.activities)
        rows = previous_rows = scans.find_previous_occurrence(events, events.steps.codes)
        for occurrence in (1, 2, 3):
            rows = np.where(rows >= events.first, rows, -1)
            successors = np.where(rows >= 0, codes[rows + 1], MISSING_CODE)
            yield make_categorical(f"what followed, {occurrence} times ago", successors, self.activities)
            rows = np.where(rows >= 0, previous_rows[rows], -1)


@dataclass(frozen=True)
class CapabilityFeatures(FeatureBlock):
    """One flag per activity: whether the resource can perform it (the SCap encoding).

    The flags come from the CSV file in the setting `capabilities`, or else from the activities in the prefix.
    """

    activities: list[str]
    activities_by_resource: dict[str, list[str]] | None

    @classmethod
    def fit(cls, data: Training, settings: Settings) -> Self:
        capabilities = _read_capabilities(settings["capabilities"]) if settings["capabilities"] else None
        return cls(build_vocabulary(data.events.activity, data.train_rows), capabilities)

    def compute_features(self, events: Events) -> Iterator[Feature]:
        for name in self.activities:
            yield Feature(f"can do {name}", self._has_capability(events, name))

    def _has_capability(self, events: Events, activity: str) -> Array:
        if self.activities_by_resource is None:
            return compute_cumsum(events, events.activity.equals(activity)) > 0
        is_capable = [activity in self.activities_by_resource.get(resource, ()) for resource in events.ids]
        return np.array(is_capable)[events.sequence]


class WholeLogCapabilityFeatures(CapabilityFeatures):
    """SCap as published: whether the resource performs each activity anywhere in the log, with look-ahead."""

    def _has_capability(self, events: Events, activity: str) -> Array:
        return events.sequences_with(events.activity.equals(activity))


def _read_capabilities(path: str) -> dict[str, list[str]]:
    activities_by_resource: dict[str, list[str]] = {}
    try:
        with Path(path).open(encoding="utf-8-sig", newline="") as stream:
            for row in csv.DictReader(stream):
                activities_by_resource.setdefault(row["resource"].strip(), []).append(row["activity"].strip())
    except (OSError, KeyError, AttributeError, UnicodeError) as error:
        raise UserError(
            f"Cannot read the capabilities in {path} ({error!r}). Provide a comma-separated UTF-8 file "
            "with the columns resource and activity."
        ) from None
    return activities_by_resource


@dataclass(frozen=True)
class BigramFeatures(FeatureBlock):
    """Prefix counts of the activity bigrams with the highest mutual information with the label (S2g)."""

    bigrams: list[list[str]]

    @classmethod
    def fit(cls, data: Training, settings: Settings) -> Self:
        from sklearn.feature_selection import mutual_info_classif

        events, train = data.events, data.labels[0].train
        names, codes = events.activity.names, events.activity.codes.astype(np.int64)
        bigram_codes = np.where(events.position > 0, lag_values(events, codes, 1, 0) * len(names) + codes, -1)
        train_codes = bigram_codes[events.cut_after(train.rows) & (bigram_codes >= 0)]
        unique_codes, counts = np.unique(train_codes, return_counts=True)
        candidates = unique_codes[np.argsort(-counts, kind="stable")[:_MAX_CANDIDATE_BIGRAMS]]
        if len(candidates) > MAX_BIGRAMS:
            sample = train[np.random.default_rng(0).permutation(len(train.rows))[:_MAX_SAMPLE_ROWS]]
            y_true = sample.values
            if data.labels[0].target.kind is Kind.NUMBER:
                y_true = np.searchsorted(np.quantile(y_true, [0.25, 0.5, 0.75]), y_true)
            # With keys sorted by (bigram, row), a prefix count is the difference of two binary searches.
            keys = np.sort(bigram_codes * len(events) + events.row_indices)
            offsets = candidates[:, np.newaxis] * len(events)
            prefix_counts = np.searchsorted(keys, offsets + sample.rows, "right")
            prefix_counts -= np.searchsorted(keys, offsets + events.first[sample.rows])
            log_counts = np.log2(prefix_counts.T + 1).astype(int)
            scores = mutual_info_classif(log_counts, y_true, discrete_features=True)
            candidates = candidates[np.argsort(-scores, kind="stable")[:MAX_BIGRAMS]]
        return cls([[names[code] for code in divmod(candidate, len(names))] for candidate in candidates])

    def compute_features(self, events: Events) -> Iterator[Feature]:
        for first, second in self.bigrams:
            follows_first = lag_values(events, events.activity.equals(first), 1, False)
            mask = follows_first & events.activity.equals(second)
            yield Feature(f"count of {first} then {second}", compute_cumsum(events, mask))


@dataclass(frozen=True)
class RunLengthFeatures(FeatureBlock):
    """The count and mean length of the runs of equal activities in the prefix (S2gR)."""

    def compute_features(self, events: Events) -> Iterator[Feature]:
        codes = events.activity.codes
        run_counts = compute_cumsum(events, codes != lag_values(events, codes, 1, -1))
        yield Feature("runs of one activity", run_counts)
        yield Feature("mean length of a run", (events.position + 1) / run_counts)
