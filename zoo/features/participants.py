"""Features of the collaboration viewpoint: participant states and message counts."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from zoo.data import scans
from zoo.data.events import Array, Events
from zoo.data.scans import compute_cumsum, compute_seconds_since, find_latest_row, find_previous_occurrence
from zoo.data.viewpoints.collaboration import RECEIVE_ELEMENT, SEND_ELEMENT
from zoo.features.block import Feature, FeatureBlock, make_categorical
from zoo.features.vocabulary import FIRST_CODE, MISSING_CODE, build_vocabulary, encode_categories
from zoo.model import Training
from zoo.settings import Settings

# Only the most frequent participants get separate columns.
MAX_TRACKED_PARTICIPANTS = 6


@dataclass(frozen=True)
class ParticipantFeatures(FeatureBlock):
    """Each participant's latest event and message counts. Empty outside the collaboration viewpoint."""

    participants: list[str]
    activities: list[str]

    @classmethod
    def fit(cls, data: Training, settings: Settings) -> Self:
        events, rows = data.events, data.train_rows
        if events.viewpoint != "collaboration":
            return cls([], [])
        participants = build_vocabulary(events.roles["participant"], rows, max_size=MAX_TRACKED_PARTICIPANTS)
        return cls(participants, build_vocabulary(events.activity, rows))

    def compute_features(self, events: Events) -> Iterator[Feature]:
        if not self.participants:
            return
        participant, element = events.roles["participant"], events.roles["element"]
        codes = encode_categories(events.activity, self.activities)
        is_send, is_receive = element.equals(SEND_ELEMENT), element.equals(RECEIVE_ELEMENT)

        def describe_rows(name: str, rows: Array) -> Iterator[Feature]:
            activity_codes = np.where(rows >= 0, codes[rows], MISSING_CODE)
            yield make_categorical(f"{name}: activity", activity_codes, self.activities)
            yield Feature(f"{name}: seconds since", compute_seconds_since(events, rows))

        in_transit_count = compute_cumsum(events, is_send) - compute_cumsum(events, is_receive)
        participant_rows = find_previous_occurrence(events, participant.codes)
        yield Feature("messages so far", compute_cumsum(events, is_send | is_receive))
        yield Feature("messages not yet received", in_transit_count)
        yield from describe_rows("latest message", find_latest_row(events, is_send | is_receive))
        yield from describe_rows("this participant's previous event", participant_rows)
        for name in self.participants:
            is_actor, is_incoming = participant.equals(name), events.roles["receiver"].equals(name) & is_send
            sent_counts, received_counts = (
                compute_cumsum(events, is_actor & mask) for mask in (is_send, is_receive)
            )
            yield from describe_rows(f"{name}'s latest event", find_latest_row(events, is_actor))
            yield Feature(f"{name}: events so far", compute_cumsum(events, is_actor))
            yield Feature(f"{name}: messages waiting", compute_cumsum(events, is_incoming) - received_counts)
            yield Feature(f"{name}: messages unanswered", sent_counts - received_counts)


@dataclass(frozen=True)
class OcpaFeatures(FeatureBlock):
    """The features from the ocpa library that Calegari, Delgado, Peña and Rubio use, in their order."""

    activities: list[str]

    @classmethod
    def fit(cls, data: Training, settings: Settings) -> Self:
        return cls(sorted(build_vocabulary(data.events.activity, data.train_rows)))

    def compute_features(self, events: Events) -> Iterator[Feature]:
        if events.viewpoint != "collaboration":
            return
        previous_rows = scans.find_previous_row(events)
        participant_rows = find_previous_occurrence(events, events.roles["participant"].codes)
        is_message = events.roles["element"].equals(SEND_ELEMENT, RECEIVE_ELEMENT)
        yield Feature("seconds since the start", compute_seconds_since(events, events.first))
        yield Feature("participants so far", compute_cumsum(events, participant_rows < 0))
        yield Feature("messages so far", compute_cumsum(events, is_message))
        # The participant's previous event counts only if it differs from the sequence's previous event.
        codes = np.append(encode_categories(events.activity, self.activities), MISSING_CODE)
        participant_rows[participant_rows == previous_rows] = -1
        parent_codes = codes[[previous_rows, participant_rows]]
        for code, name in enumerate(self.activities, FIRST_CODE):
            yield Feature(f"direct predecessors that are {name}", (parent_codes == code).sum(axis=0))
