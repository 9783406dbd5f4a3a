"""Label functions of the case viewpoint."""

from dataclasses import replace
from functools import partial

import numpy as np

from harness.problems.tasks.task import Label, UnsuitableError, register_task, to_survival_task
from zoo import limits
from zoo.data.case_status.detection import validate_end_activities
from zoo.data.case_status.end_activities import match_end_activities
from zoo.data.case_status.rules import INTERIM_END_ROLE, StatusRules
from zoo.data.events import Array, Categories, Events
from zoo.errors import UserError
from zoo.inference.heads.suffix import encode_suffixes

END_LABEL = "[END]"
_MIN_END_RATE = 0.95


def get_last_row(events: Events) -> Array:
    """Return for each row the index of the last row of its sequence, shape (n_events,)."""
    return events.last_rows[events.sequence]


def get_next_row(events: Events) -> Array:
    """Return for each row the index of the next row of its sequence, or its own index if it is the last."""
    return np.minimum(np.arange(len(events)) + 1, get_last_row(events))


def format_alternatives(values: str) -> str:
    """Format a task parameter such as `A|B` as `'A' or 'B'`."""
    return " or ".join(map(repr, values.split("|")))


def has_next(events: Events) -> Array:
    """Return the mask of the rows that are not the last of their sequence."""
    return np.arange(len(events)) < get_last_row(events)


def compute_time_since_previous(events: Events) -> Array:
    """Compute the microseconds since the previous event of the sequence; NaN for its first event."""
    return np.where(events.position > 0, np.diff(events.time, prepend=0), np.nan)


@register_task("next-activity", "class", "accuracy", measures_leakage=True)
def label_next_activity(events: Events) -> Label:
    """the next activity, or the end of the case"""
    names = events.activity.names.tolist()
    if END_LABEL in names:
        raise UnsuitableError(f"the activity name {END_LABEL} is reserved for the end of a case; rename it")
    next_rows = get_next_row(events)
    codes = np.where(has_next(events), events.activity.codes[next_rows], len(names))
    values, all_rows = Categories.of(codes, [*names, END_LABEL]), np.ones(len(events), dtype=bool)
    return Label(values, all_rows, events.time[next_rows], current=events.activity)


def find_completed_prefixes(events: Events, label: Label, rules: StatusRules | None) -> Array:
    """Return the mask of the rows at which a case is completed, if `label` has the class `END_LABEL`.

    Such a row has an end status of `rules`, or an activity with `END_LABEL` in `_MIN_END_RATE` of its rows.
    """
    if not isinstance(label.values, Categories) or END_LABEL not in label.values.names:
        return np.zeros(len(events), dtype=bool)
    codes = events.activity.codes
    end_counts = np.bincount(codes, label.defined & label.values.equals(END_LABEL))
    is_end_activity = (end_counts > 0) & (end_counts >= _MIN_END_RATE * np.bincount(codes, label.defined))
    return is_end_activity[codes] | match_end_activities(events, rules.end_statuses if rules else [])


_register_time_task = partial(
    register_task, answer="number", metric="mae", duration=True, for_open_cases=to_survival_task
)


@_register_time_task("remaining-time", awaits="end", known_at_end=True, parameters=("until",))
def label_remaining_time(events: Events, until: str | None = None) -> Label:
    """the time until the case's last event, or with until=ACTIVITY until that first occurs"""
    if until is None:
        return replace(_build_time_to_end_label(events), description="the time until the case ends")
    validate_end_activities(events, until.split("|"))
    is_target, stop_rows = events.named(*until.split("|")), events.last_rows.copy()
    np.minimum.at(stop_rows, events.sequence[is_target], np.flatnonzero(is_target))
    if (stop_rows == events.first_rows).all():
        raise UserError(f"until={until!r} is the first activity of every case. Specify a later activity.")
    label = _build_duration_label(events, stop_rows[events.sequence])
    description = f"the time until {format_alternatives(until)} first occurs, or else until the case ends"
    settled = events.sequences_with(is_target)
    return replace(label, parameters={"until": until}, settled=settled, description=description)


def _build_time_to_end_label(events: Events) -> Label:
    """Label each row with the time until its case next ends. A reopened case ends several times."""
    if not (is_interim_end := _find_interim_ends(events)).any():
        return _build_duration_label(events, get_last_row(events))
    end_rows = np.flatnonzero(is_interim_end | ~has_next(events))
    stop_rows = end_rows[np.searchsorted(end_rows, events.row_indices)]
    return replace(_build_duration_label(events, stop_rows), settled=is_interim_end[stop_rows])


def _find_interim_ends(events: Events) -> Array:
    """Return the mask of the rows at which a case is completed until a later row reopens it."""
    role = events.roles.get(INTERIM_END_ROLE)
    return np.zeros(len(events), dtype=bool) if role is None else role.codes >= 0


def _build_duration_label(events: Events, stop_rows: Array) -> Label:
    """Label each row before its entry in `stop_rows`, of shape (n_events,), with the time until it."""
    end_times = events.time[stop_rows]
    return Label(end_times - events.time, events.row_indices < stop_rows, end_times)


@_register_time_task("next-time", awaits="next_event")
def label_next_time(events: Events) -> Label:
    """the time until the next event"""
    next_times, previous_gaps = events.time[get_next_row(events)], compute_time_since_previous(events)
    is_waiting = has_next(events) & ~_find_interim_ends(events)
    return Label(next_times - events.time, is_waiting, next_times, current=previous_gaps)


@register_task("suffix", "suffix", "dl_similarity", known_at_end=True)
def label_suffix(events: Events) -> Label:
    """all later activities of the case"""
    last_rows = get_last_row(events)
    activity_count, limit = int((last_rows - np.arange(len(events))).sum()), limits.MAX_SUFFIX_ACTIVITIES
    if activity_count > limit:
        raise UnsuitableError(f"the suffixes contain {activity_count:,} activities; the limit is {limit:,}")
    return Label(encode_suffixes(events), has_next(events), events.time[last_rows])
