"""Time features of a prefix. None encodes the calendar date, which would leak the log's cutoff."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from zoo.data.events import UNITS, Events
from zoo.data.scans import compute_seconds_since, find_previous_occurrence, find_previous_row, lag_values
from zoo.features.block import Feature, FeatureBlock

# 1 January 1970 was a Thursday, and Monday is 0.
EPOCH_WEEKDAY = 3


@dataclass(frozen=True)
class TimeFeatures(FeatureBlock):
    """Elapsed times and inter-event times in seconds, the hour of day and the weekday."""

    def compute_features(self, events: Events) -> Iterator[Feature]:
        gaps = compute_seconds_since(events, find_previous_row(events))
        yield Feature("seconds since the start", compute_seconds_since(events, events.first))
        yield Feature("seconds since the last event", gaps)
        for lag in (1, 2):
            yield Feature(f"seconds between events, {lag} before", lag_values(events, gaps, lag, np.nan))
        same_activity_rows = find_previous_occurrence(events, events.activity.codes)
        yield Feature("seconds since the same activity", compute_seconds_since(events, same_activity_rows))
        # Whole hours only: in a log that spans minutes, a finer resolution would identify the cases.
        yield Feature("hour", events.time // UNITS["hours"] % 24)
        yield Feature("weekday", (events.time // UNITS["days"] + EPOCH_WEEKDAY) % 7)
