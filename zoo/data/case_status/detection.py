"""Classification of cases as open or completed at the export time. All interfaces use this module."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from zoo.data.case_status.activity_names import FINAL_STATUS, match_activity_names
from zoo.data.case_status.end_activities import compute_activity_bigrams, match_end_activities
from zoo.data.case_status.end_statuses import find_masked_end_statuses, select_end_statuses
from zoo.data.case_status.export_time import clip_timestamps, resolve_export_time
from zoo.data.case_status.idle_time import estimate_completion_probability, has_insufficient_follow_up
from zoo.data.case_status.rules import StatusRules
from zoo.data.events import Array, Categories, Events
from zoo.errors import format_list, make_unknown_name_error

#: As the only end activity, this value disables open-case detection.
NO_END_ACTIVITY = "none"
# Thresholds on the completion probability.
_MAYBE_COMPLETED_THRESHOLD, _COMPLETED_THRESHOLD, _HIGH_CONFIDENCE_THRESHOLD = 0.5, 0.8, 0.95
# A case is stalled, not completed, if a smaller fraction of cases ends after its last two activities.
_MIN_END_RATE = 0.1
# Stalled cases are reported as open up to this fraction of the clearly open cases. The cap is needed because
# a completed case that is misclassified stays open in every later export.
_MAX_STALLED_FRACTION = 0.1
# A stalled case is abandoned once its idle time exceeds this multiple of this quantile of case durations.
_ABANDONED_IDLE_FACTOR, _ABANDONED_DURATION_QUANTILE = 2, 0.99
# An activity bigram is an end activity only if it ends at least this many cases.
_MIN_BIGRAM_END_COUNT = 5
# Idle times are informative only in a full export, which has at least this fraction of completed cases.
_MIN_COMPLETED_FRACTION = 0.25
# With fewer cases, as in most requests, only the training log's end activities are used: inference would
# mistake the last activity of an open case for an end activity.
_MIN_INFERENCE_CASES = 50


@dataclass(frozen=True, eq=False)
class CaseStatus:
    """The open cases of a log at its export time, and the end activities that determine them."""

    #: The end activities that the user or the dataset card specified, if any.
    specified_end_activities: tuple[str, ...]
    #: The activities that end a case. `A > B` matches B where it directly follows A.
    end_activities: list[str]
    #: Boolean mask of shape (n_cases,).
    is_open: Array
    #: Microseconds since the Unix epoch.
    export_time: int
    #: Mask of the open cases whose idle time is so long that they may be completed, shape (n_cases,).
    maybe_completed: Array
    #: `None` if only the last event of a case counts: in catalogue logs, and for models of version 0.3.0.
    rules: StatusRules | None = None
    #: Mask of the cases that a workflow engine has cancelled, shape (n_cases,), or `False` for none.
    is_cancelled: Array | np.bool_ = np.False_

    def trim_events(self, events: Events) -> Events:
        """Return the events that belong to the duration of their case, with none after the export time."""
        trimmed = self.rules.trim_events(events, self.export_time) if self.rules else events
        return clip_timestamps(trimmed, self.export_time)

    def describe_completion(self, events: Events) -> str:
        """Format why the completed cases of the trimmed `events` count as completed."""
        if not self.end_activities:
            return "no end activity was detected"
        names = format_list(self.end_activities, 8)
        has_end = match_end_activities(events, self.end_activities)[events.last_rows]
        if cancelled_count := int((self.is_cancelled & ~has_end).sum()):
            names += f"; {cancelled_count:,} were cancelled"
        if idle_count := int((~self.is_open & ~has_end & ~self.is_cancelled).sum()):
            end_count = (~self.is_open & has_end).sum()
            return (
                f"{end_count:,} cases end with {names}; {idle_count:,} count as completed by their idle time"
            )
        return f"cases end with {names}"


def validate_end_activities(events: Events, names: Sequence[str]) -> None:
    """Raise a `UserError` if an activity or bigram in `names` matches no row of `events`."""
    for name in names:
        if not match_end_activities(events, [name]).any():
            raise make_unknown_name_error("activity", name, events.activity.names)


def detect_open_cases(
    events: Events,
    end_activities: Sequence[str],
    training_end_activities: Sequence[str] | None = None,
    pending_case_ids: Sequence[str] = (),
    training_rules: StatusRules | None = None,
    export_time: int | None = None,
    keeps_tie_order: bool = False,
    cancelled_case_ids: Sequence[str] = (),
) -> CaseStatus:
    """Classify each case as open or completed, by `end_activities` or else by inference from the log.

    Args:
        events: The log, grouped by case.
        end_activities: The end activities that the user specified, or only `"none"`.
        training_end_activities: The end activities of a model's training log, or `None` during training.
            They replace inference if `events` has few cases, or mostly open ones.
        pending_case_ids: The cases with an activity that is in progress or scheduled. They are always open.
        training_rules: The status rules of a model's training log, if it has any.
        export_time: The export time in microseconds. By default it is estimated.
        keeps_tie_order: During training, whether the user or a column states the order of tied events.
        cancelled_case_ids: The cases that a workflow engine has cancelled. They are never open.
    """
    explicit_ends, empty_mask = tuple(end_activities), np.zeros(len(events.ids), dtype=bool)
    if explicit_ends == (NO_END_ACTIVITY,):
        return CaseStatus(explicit_ends, [], empty_mask, export_time or int(events.time.max()), empty_mask)
    export_time = resolve_export_time(events) if export_time is None else export_time
    rules: StatusRules | None
    # An event of an object-centric log also belongs to other objects, so no rule may drop it.
    if training_end_activities is None and "event" not in events.roles:
        rules = StatusRules(list(explicit_ends)) if explicit_ends else _infer_rules(events, export_time)
        rules = replace(rules, keeps_tie_order=keeps_tie_order)
    else:
        rules = training_rules and _adapt_rules(training_rules, events, explicit_ends)
    rules = rules and rules.classify_activities(events, export_time)
    end_statuses = rules.end_statuses if rules else explicit_ends
    is_end = match_end_activities(events, end_statuses)
    activities = events.activity.names[np.unique(events.activity.codes[is_end])].tolist()
    events = clip_timestamps(rules.trim_events(events, export_time) if rules else events, export_time)
    if end_statuses:
        completed, maybe_completed = match_end_activities(events, end_statuses)[events.last_rows], empty_mask
    else:
        activities, completed, maybe_completed = _infer_status(events, export_time, training_end_activities)
    if rules and rules.optional_ends:
        idle_ends, is_idle, maybe_completed = _infer_status(events, export_time, training_end_activities)
        has_optional_end = match_end_activities(events, rules.optional_ends)[events.last_rows] & ~completed
        activities += [name for name in idle_ends if name in rules.optional_ends]
        completed, maybe_completed = (
            completed | (is_idle & has_optional_end),
            maybe_completed & has_optional_end,
        )
    ids = Categories(np.arange(len(events.ids)), events.ids)
    is_pending, is_cancelled_case = (
        ids.codes_among(pending_case_ids) >= 0,
        ids.codes_among(cancelled_case_ids) >= 0,
    )
    is_open, maybe_completed = (
        (~completed | is_pending) & ~is_cancelled_case,
        maybe_completed & ~is_pending & ~is_cancelled_case,
    )
    return CaseStatus(
        explicit_ends, activities, is_open, export_time, maybe_completed, rules, is_cancelled_case
    )


def mark_all_completed(events: Events) -> CaseStatus:
    """Build the status of a log that is known to contain only completed cases."""
    is_open = np.zeros(len(events.ids), dtype=bool)
    return CaseStatus((), _infer_end_activities(events, ~is_open), is_open, int(events.time.max()), is_open)


def _infer_rules(events: Events, export_time: int) -> StatusRules:
    """Infer the end statuses of a training log. The result has none if idle times must decide."""
    masked_rules = StatusRules(find_masked_end_statuses(events, export_time))
    trimmed = masked_rules.classify_activities(events, export_time).trim_events(events, export_time)
    trimmed = clip_timestamps(trimmed, export_time)
    end_activities, completed, _ = _infer_status(trimmed, export_time, None)
    return select_end_statuses(trimmed, masked_rules.end_statuses, end_activities, completed)


def _adapt_rules(rules: StatusRules, events: Events, explicit_ends: tuple[str, ...]) -> StatusRules:
    """Apply the `specified` end statuses to a model's `rules`, or else add new ones such as Cancelled."""
    if explicit_ends:
        is_unchanged = set(explicit_ends) == set(rules.end_statuses) and not rules.optional_ends
        return (
            rules if is_unchanged else StatusRules(list(explicit_ends), keeps_tie_order=rules.keeps_tie_order)
        )
    known_names = {*rules.end_statuses, *rules.working_statuses, *rules.passive_activities}
    final_names = events.activity.names[match_activity_names(events, FINAL_STATUS)]
    new_names = [name for name in final_names if rules.end_statuses and name not in known_names]
    return replace(rules, end_statuses=[*rules.end_statuses, *new_names])


def _infer_status(
    events: Events, export_time: int, training_end_activities: Sequence[str] | None
) -> tuple[list[str], Array, Array]:
    """Infer the end activities, the mask of completed cases and the mask of possibly completed cases."""
    has_few_cases = training_end_activities is not None and len(events.ids) < _MIN_INFERENCE_CASES
    training_ends = list(training_end_activities or ())
    has_training_end = match_end_activities(events, training_ends)[events.last_rows]
    if has_few_cases or (training_ends and has_training_end.mean() < _MIN_COMPLETED_FRACTION):
        return training_ends, has_training_end, np.zeros(len(events.ids), dtype=bool)

    probability, end_rate = estimate_completion_probability(events, export_time)
    lacks_follow_up = has_insufficient_follow_up(events, export_time)
    activities = _infer_end_activities(events, np.where(lacks_follow_up, 0, probability))
    has_end = match_end_activities(events, [*activities, *training_ends])[events.last_rows]
    has_end &= end_rate >= _MIN_END_RATE
    completed = has_end | ((probability >= _COMPLETED_THRESHOLD) & ~lacks_follow_up)
    # Stalled cases matter most to a team, so those with the lowest probability are reported as open.
    is_low_confidence = (probability < _HIGH_CONFIDENCE_THRESHOLD) | (end_rate < _MIN_END_RATE)
    is_abandoned = _is_abandoned(events, export_time, completed)
    stalled_indices = np.flatnonzero(completed & ~has_end & is_low_confidence & ~is_abandoned)
    max_stalled = int(_MAX_STALLED_FRACTION * (~completed & (probability < _MAYBE_COMPLETED_THRESHOLD)).sum())
    completed[stalled_indices[np.argsort(probability[stalled_indices], kind="stable")[:max_stalled]]] = False
    return activities, completed, ~completed & (probability >= _MAYBE_COMPLETED_THRESHOLD)


def _is_abandoned(events: Events, export_time: int, completed: Array) -> Array:
    """Return a mask of the cases whose idle time far exceeds the durations of the `completed` cases."""
    if not completed.any():
        return completed
    end_times = events.time[events.last_rows]
    durations = (end_times - events.time[events.first_rows])[completed]
    long_duration = np.quantile(durations, _ABANDONED_DURATION_QUANTILE)
    return export_time - end_times > _ABANDONED_IDLE_FACTOR * long_duration


def _infer_end_activities(events: Events, completion_probability: Array) -> list[str]:
    """List the activities, then the bigrams, that end a case in at least half of their occurrences.

    Each case counts with its `completion_probability`. Bigrams are ordered by descending count.
    """

    def select_end_names(column: Categories, cases: Array, count_threshold: float) -> list[str]:
        counts = np.bincount(column.codes, minlength=len(column.names))
        last_codes = column.codes[events.last_rows[cases]]
        end_counts = np.bincount(last_codes, completion_probability[cases], len(column.names))
        end_codes = np.flatnonzero((end_counts >= counts / 2) & (end_counts > count_threshold))
        return list(column.names[end_codes[np.argsort(-end_counts[end_codes], kind="stable")]])

    unigrams = sorted(select_end_names(events.activity, np.arange(len(events.ids)), 0))
    unmatched = ~events.activity.equals(*unigrams)[events.last_rows]
    bigrams = select_end_names(compute_activity_bigrams(events), unmatched, _MIN_BIGRAM_END_COUNT - 0.5)
    return unigrams + bigrams
