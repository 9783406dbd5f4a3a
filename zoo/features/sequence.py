"""Features of the activity sequence of a prefix."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from zoo.data import scans
from zoo.data.events import Array, Events
from zoo.features.block import Feature, FeatureBlock, make_categorical
from zoo.features.vocabulary import FIRST_CODE, MISSING_CODE, build_vocabulary, encode_categories
from zoo.model import Training
from zoo.settings import Settings

RECENT_ACTIVITY_COUNT = 5
ACTIVITY_WINDOW_SIZE = 20
# Only the most frequent activities get separate columns, which bounds the matrix width.
MAX_TRACKED_ACTIVITIES = 40


@dataclass(frozen=True)
class ActivityFeatures(FeatureBlock):
    """The most recent activities, the prefix length, and the count and recency of each activity."""

    activities: list[str]

    @classmethod
    def fit(cls, data: Training, settings: Settings) -> Self:
        return cls(build_vocabulary(data.events.activity, data.train_rows))

    def compute_features(self, events: Events) -> Iterator[Feature]:
        codes, present_names = encode_categories(events.activity, self.activities), set(events.activity.names)
        yield make_categorical("activity", codes, self.activities)
        yield from self._compute_lag_features(events, codes, range(1, RECENT_ACTIVITY_COUNT))
        yield Feature("events so far", events.position + 1)
        yield Feature("repeats in a row", scans.compute_run_length(events, codes))
        absent_values = np.zeros(len(events)), np.full(len(events), np.nan)
        for code, name in enumerate(self.activities[:MAX_TRACKED_ACTIVITIES], FIRST_CODE):
            counts, distances = absent_values
            # Skip the scans for absent activities, which are the majority in a single-case request.
            if name in present_names:
                counts = scans.compute_cumsum(events, mask := codes == code)
                distances = scans.count_events_since(events, scans.find_latest_row(events, mask))
            yield Feature(f"count of {name}", counts)
            yield Feature(f"events since {name}", distances)

    def _compute_lag_features(self, events: Events, codes: Array, offsets: range) -> Iterator[Feature]:
        for offset in offsets:
            lagged_codes = scans.lag_values(events, codes, offset, MISSING_CODE)
            yield make_categorical(f"activity {offset} before", lagged_codes, self.activities)


class ActivityWindowFeatures(ActivityFeatures):
    """Only the last `ACTIVITY_WINDOW_SIZE` activities (the SeqOnly encoding of Kurowski et al.)."""

    def compute_features(self, events: Events) -> Iterator[Feature]:
        codes = encode_categories(events.activity, self.activities)
        return self._compute_lag_features(events, codes, range(ACTIVITY_WINDOW_SIZE))
