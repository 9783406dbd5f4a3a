"""The features of the ocpa library on an object-centric log."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from zoo.data.events import Array, Events
from zoo.data.scans import compute_cumsum, compute_seconds_since
from zoo.data.viewpoints.object_states import ObjectStates
from zoo.features.block import Feature, FeatureBlock
from zoo.features.vocabulary import build_vocabulary
from zoo.model import Training
from zoo.settings import Settings


@dataclass(frozen=True)
class OcpaObjectFeatures(FeatureBlock):
    """ocpa's elapsed time, previous type counts and preceding activities. Empty without related objects.

    ocpa computes the first two within a process execution, whose objects it finds in the whole log. Here
    the execution is the prefix, so the values are ocpa's if the predicted object takes part in its
    execution's first event and in the first event of each related object.
    """

    object_types: list[str]
    activities: list[str]

    @classmethod
    def fit(cls, data: Training, settings: Settings) -> Self:
        objects = data.events.all_objects
        if objects is None or data.events.viewpoint == "collaboration":
            return cls([], [])
        columns = objects.roles["type"], objects.activity
        return cls(*(sorted(build_vocabulary(column, objects.row_indices)) for column in columns))

    def compute_features(self, events: Events) -> Iterator[Feature]:
        if not (self.object_types and events.all_objects):
            return
        states, event_codes = ObjectStates.from_objects(events.all_objects), events.roles["event"].codes
        yield Feature("seconds since the start", compute_seconds_since(events, events.first))

        rows, members = states.group_by_event().list_states(event_codes)
        pair_keys = events.sequence[rows] * len(states.objects.ids) + states.object_codes[members]
        first_links = np.unique(pair_keys, return_index=True)[1]
        type_codes = states.types.codes_among(self.object_types)[members[first_links]]
        for code, name in enumerate(self.object_types):
            new_counts = np.bincount(rows[first_links[type_codes == code]], minlength=len(events))
            yield Feature(f"{name} so far", compute_cumsum(events, new_counts))

        target_codes, predecessors = _find_direct_predecessors(states)
        activity_codes = states.objects.activity.codes_among(self.activities)[states.rows[predecessors]]
        for code, name in enumerate(self.activities):
            # The additional count, 0, is that of the event code -1.
            counts = np.bincount(target_codes[activity_codes == code], minlength=len(states.event_ranks) + 1)
            yield Feature(f"direct predecessors that are {name}", counts[event_codes])


def _find_direct_predecessors(states: ObjectStates) -> tuple[Array, Array]:
    """List the distinct directly-follows pairs of events, as the later's code and a state of the earlier."""
    later_states = np.flatnonzero(states.positions > 0)
    targets, sources = states.event_codes[later_states], states.event_codes[later_states - 1]
    indices = np.unique(targets.astype(np.int64) * len(states.event_ranks) + sources, return_index=True)[1]
    return targets[indices], later_states[indices] - 1
