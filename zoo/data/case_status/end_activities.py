"""Matching of end activities, which are activity names or bigrams such as `Cancel > Call`."""

from collections.abc import Sequence

import numpy as np

from zoo.data.events import Array, Categories, Events

_BIGRAM_SEPARATOR = " > "


def compute_activity_bigrams(events: Events) -> Categories:
    """Compute `previous > current` activity names per row. The first row of a case keeps its activity."""
    codes, names, is_first = events.activity.codes, events.activity.names, events.position == 0
    previous = Categories(np.where(is_first, codes, np.roll(codes, 1)), names)
    return previous.joined(Categories(np.where(is_first, -1, codes), names), _BIGRAM_SEPARATOR)


def match_end_activities(events: Events, end_activities: Sequence[str]) -> Array:
    """Return a mask of the rows whose activity or activity bigram is in `end_activities`."""
    if any(_BIGRAM_SEPARATOR in name for name in end_activities):
        return events.named(*end_activities) | compute_activity_bigrams(events).equals(*end_activities)
    return events.named(*end_activities)
