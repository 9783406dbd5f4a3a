"""The state machine of a case: an end status completes it, and only a working status reopens it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from zoo.data.case_status.activity_names import (
    ANNOTATION,
    FINAL_STATUS,
    INITIAL_STATUS,
    REOPENING,
    WORKING_STATUS,
    match_activity_names,
)
from zoo.data.case_status.end_activities import match_end_activities
from zoo.data.events import Array, Categories, Events
from zoo.data.scans import find_latest_row, lag_values

#: The role that marks the end statuses after which a case was reopened. It is for labels, not for models.
INTERIM_END_ROLE = "interim_end"
# An activity reopens a case if the case ends again after at least this fraction of its occurrences.
_MIN_RECLOSE_RATE = 1 / 3
# An end status is the regular successor of another if it follows directly in this fraction of the pairs.
_MIN_DIRECT_RATE = 0.1
# The pseudo-count of such occurrences: a constant, plus a multiple of the rate over all activities.
_PRIOR_COUNT, _POOLED_PRIOR_COUNT = 0.25, 3


@dataclass(frozen=True)
class StatusRules:
    """The effect of each activity on the status of a case. A model stores those of its training log."""

    #: The activities or bigrams that complete a case. If there are none, idle times determine the status.
    end_statuses: list[str] = field(default_factory=list)
    #: The activities that reopen a completed case, and those that leave it completed, such as comments.
    working_statuses: list[str] = field(default_factory=list)
    passive_activities: list[str] = field(default_factory=list)
    #: The inferred activities that end only some cases, so that the idle time determines the status.
    optional_ends: list[str] = field(default_factory=list)
    #: Whether the user or a column states the order of tied events.
    keeps_tie_order: bool = False

    def classify_activities(self, events: Events, export_time: int) -> StatusRules:
        """Add each activity of `events` without a rule to the working statuses or passive activities."""
        known_names = {*self.working_statuses, *self.passive_activities}
        codes = events.activity.codes[~match_end_activities(events, self.end_statuses)]
        new_names = set(events.activity.names[np.unique(codes)]) - known_names
        if not (self.end_statuses and new_names):
            return self
        ordered = events if self.keeps_tie_order else sort_tied_events(events, self.end_statuses)
        working_names = new_names.intersection(
            infer_working_statuses(ordered, self.end_statuses, export_time)
        )
        return replace(
            self,
            working_statuses=sorted({*self.working_statuses, *working_names}),
            passive_activities=sorted({*self.passive_activities, *(new_names - working_names)}),
        )

    def trim_events(self, events: Events, export_time: int) -> Events:
        """Sort tied events, and drop those that occur while their case is completed. No case is dropped.

        An event after `export_time` has a wrong date, so it reopens no case.
        """
        if not self.end_statuses:
            return events
        events = events if self.keeps_tie_order else sort_tied_events(events, self.end_statuses)
        is_end = match_end_activities(events, self.end_statuses)
        is_working = events.activity.equals(*self.working_statuses) & (events.time <= export_time)
        state_rows = find_latest_row(events, is_end | is_working)
        is_completed = (state_rows >= 0) & is_end[state_rows]
        is_dropped = is_completed & lag_values(events, is_completed, 1, False)
        if "name" in events.roles:
            # The lifecycle transitions of the activity that ends a case belong to the case.
            end_rows, codes = find_latest_row(events, ~is_dropped), events.activity.codes
            names = events.roles["name"].codes
            is_dropped &= ~(is_end & (names == names[end_rows]) & (codes != codes[end_rows]))
        if is_dropped.any():
            events, is_end = events.take(~is_dropped).drop_unused_activities(), is_end[~is_dropped]
        is_interim_end = is_end & np.append(~is_end[1:] & (events.position[1:] > 0), False)
        if not is_interim_end.any():
            return events
        role = Categories.of(np.where(is_interim_end, 0, -1), [INTERIM_END_ROLE])
        return replace(events, roles={**events.roles, INTERIM_END_ROLE: role})


def sort_tied_events(events: Events, end_statuses: Sequence[str]) -> Events:
    """In a log with dates only, move each end status after the other events of its case and day.

    An initial status sorts first. An explicit reopening on the day of a case's first end sorts last, because
    it can only have followed that end.
    """
    if not events.resolution:
        return events
    is_end = events.named(*end_statuses)
    first_end_times = np.full(len(events.ids), np.iinfo(np.int64).max)
    np.minimum.at(first_end_times, events.sequence[is_end], events.time[is_end])
    day_indices = np.cumsum((np.diff(events.time, prepend=0) != 0) | (events.position == 0))
    is_reopening = match_activity_names(events, REOPENING)[events.activity.codes]
    is_reopening &= events.time == first_end_times[events.sequence]
    is_reopening &= np.bincount(day_indices, is_end)[day_indices] == 1
    is_initial = match_activity_names(events, INITIAL_STATUS)[events.activity.codes]
    is_initial &= events.time == events.time[events.first]
    order = np.lexsort((is_end + 2 * is_reopening - is_initial, day_indices))
    # `grouped_by` orders ties by `source_row`, which temporarily holds the new rank.
    ranked = replace(events, source_row=np.argsort(order)).grouped_by(Categories(events.sequence, events.ids))
    return replace(ranked, source_row=events.source_row[order])


def infer_working_statuses(events: Events, end_statuses: Sequence[str], export_time: int) -> list[str]:
    """List the activities that reopen a case: by their name, or because the case then ends again.

    A segment is the events between two end statuses of a case, or after its last one. Activities are selected
    greedily, and each removes the segments that it explains, so that a comment in a reopened case is no
    evidence. An activity that never follows an end status is a working status.
    """
    names, is_end = events.activity.names, match_end_activities(events, end_statuses)
    is_working = match_activity_names(events, REOPENING) | match_activity_names(events, WORKING_STATUS)
    is_passive = match_activity_names(events, ANNOTATION) | match_activity_names(events, FINAL_STATUS)
    segments = _tabulate_segments(events, is_end, export_time)
    prior = _PRIOR_COUNT + _POOLED_PRIOR_COUNT * segments["reclosed"].sum() / max(len(segments), 1)
    while True:
        segments = segments[~segments["end_row"].isin(segments["end_row"][is_working[segments["code"]]])]
        reclosed, expired = (
            np.bincount(segments["code"], segments[name], len(names)) for name in ("reclosed", "expired")
        )
        qualifies = (reclosed + prior >= _MIN_RECLOSE_RATE * (reclosed + prior + expired)) & ~is_passive
        scores = qualifies * reclosed / (reclosed + expired + 1)
        if not scores.any():
            break
        is_working[scores.argmax()] = True
    return list(names[is_working | qualifies])


def _tabulate_segments(events: Events, is_end: Array, export_time: int) -> pd.DataFrame:
    """Return a row for each segment, identified by its `end_row`, and each activity `code` in it.

    `reclosed` is whether the case ends again after the segment. An end status does not count if it usually
    follows the previous one directly, as Closed follows Solved. `expired` is the probability that a reopened
    case would have been closed by now, if it is not.
    """
    end_rows, latest_ends = np.flatnonzero(is_end), find_latest_row(events, is_end)
    rows = np.flatnonzero((latest_ends >= 0) & ~is_end & (events.time <= export_time))
    ends = pd.DataFrame({"case": events.sequence[end_rows], "code": events.activity.codes[end_rows]})
    is_direct = pd.Series(np.diff(end_rows, prepend=-1) == 1)
    direct_rates = is_direct.groupby([ends.groupby("case")["code"].shift(), ends["code"]]).transform("mean")
    # The first end of a case is neither, so it never closes a segment of the preceding case.
    is_reclosing = ends.duplicated() | (direct_rates < _MIN_DIRECT_RATE)
    reclosed = np.append(is_reclosing, False)[np.searchsorted(end_rows, rows)]
    durations = np.sort((events.time - events.time[events.first])[end_rows])
    expired = np.searchsorted(durations, export_time - events.time[rows]) / max(len(durations), 1)
    columns = {"end_row": latest_ends[rows], "code": events.activity.codes[rows], "reclosed": reclosed}
    return pd.DataFrame(columns | {"expired": expired * ~reclosed}).drop_duplicates(["end_row", "code"])
