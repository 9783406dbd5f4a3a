"""Inference of end statuses: the few activities that end nearly every case that reaches them."""

import numpy as np
import pandas as pd

from zoo.data.case_status import activity_names
from zoo.data.case_status.activity_names import match_activity_names
from zoo.data.case_status.end_activities import match_end_activities
from zoo.data.case_status.rules import StatusRules, infer_working_statuses, sort_tied_events
from zoo.data.events import Array, Events
from zoo.data.scans import find_latest_row

# An end status ends this fraction of the cases that reach it. Unless its name is conventional, it ends at
# least this many cases. A log has at most this many end statuses with other names.
_MIN_END_FRACTION, _MIN_END_COUNT, _MAX_END_STATUSES = 0.9, 10, 5
# The end statuses must end this fraction of the cases that idle times classify as completed.
_MIN_COVERAGE = 0.7
# An activity with the name of an end is an optional end if it ends this fraction of the cases that reach it.
_MIN_OPTIONAL_END_FRACTION = 0.1
# An activity resembles a comment if this fraction of its occurrences precedes the end status, and if it has
# this many occurrences per case that reaches it.
_MIN_PRECEDING_FRACTION, _MIN_REPEAT_COUNT = 0.15, 1.2
# Without a conventional name, an end status that other events follow occurs in the first fraction of all
# cases, and is the last event in the second fraction of those.
_MIN_REACH_FRACTION, _MIN_LAST_FRACTION = 0.7, 0.15


def find_masked_end_statuses(events: Events, export_time: int) -> list[str]:
    """List the end statuses that idle times can miss, because comments or tied events follow them."""
    names, reach_counts = events.activity.names, count_reaching_cases(events)
    is_final = match_activity_names(events, activity_names.FINAL_STATUS)
    is_possible_end = match_activity_names(events, activity_names.POSSIBLE_END)
    is_annotation = match_activity_names(events, activity_names.ANNOTATION)
    repeat_counts = np.bincount(events.activity.codes, minlength=len(names)) / np.maximum(reach_counts, 1)
    last_counts = np.bincount(events.activity.codes[events.last_rows], minlength=len(names))
    is_candidate = (repeat_counts < _MIN_REPEAT_COUNT) & (last_counts < _MIN_END_FRACTION * reach_counts)
    is_candidate &= reach_counts >= max(_MIN_REACH_FRACTION * len(events.ids), _MIN_END_COUNT)
    is_candidate &= last_counts >= _MIN_LAST_FRACTION * reach_counts
    is_candidate &= ~is_annotation & ~match_activity_names(events, activity_names.WORKING_STATUS)

    def ends_cases(code: np.intp) -> bool:
        """Return whether nearly all cases have only events that are no work after their last `code`."""
        ordered = sort_tied_events(events, [names[code]])
        codes = ordered.activity.codes
        last_occurrences = find_latest_row(ordered, codes == code)[ordered.last_rows][ordered.sequence]
        is_after = (last_occurrences >= 0) & (ordered.row_indices > last_occurrences)
        if is_final[code]:
            is_allowed = ~is_final & ~is_possible_end
        else:
            preceding = np.bincount(codes[ordered.row_indices < last_occurrences], minlength=len(names))
            following = np.bincount(codes[is_after], minlength=len(names))
            is_independent = preceding >= _MIN_PRECEDING_FRACTION * (preceding + following)
            is_allowed = is_annotation | (is_independent & (repeat_counts >= _MIN_REPEAT_COUNT))
        is_allowed &= ~np.isin(names, infer_working_statuses(ordered, [names[code]], export_time))
        continued_count = len(np.unique(ordered.sequence[is_after & ~is_allowed[codes]]))
        return bool(continued_count <= (1 - _MIN_END_FRACTION) * reach_counts[code])

    final_statuses = [
        names[code] for code in np.flatnonzero(is_final & (reach_counts > 0)) if ends_cases(code)
    ]
    if (
        events.sequences_with(events.named(*final_statuses))[events.first_rows].mean()
        > 1 - _MIN_REACH_FRACTION
    ):
        return final_statuses
    inferred = [names[code] for code in np.flatnonzero(is_candidate & ~is_final) if ends_cases(code)]
    # Several such activities are concurrent steps, none of which ends a case by itself.
    return final_statuses + inferred if len(inferred) == 1 else final_statuses


def select_end_statuses(
    events: Events, masked_statuses: list[str], end_activities: list[str], completed: Array
) -> StatusRules:
    """Split the end activities into end statuses and optional ends. Return neither if the log is ambiguous.

    Args:
        events: The log, trimmed after `masked_statuses`.
        masked_statuses: The result of `find_masked_end_statuses`.
        end_activities: The end activities that idle times imply.
        completed: The cases that idle times classify as completed, shape (n_cases,).
    """
    names, last_codes = events.activity.names, events.activity.codes[events.last_rows]
    end_counts = np.bincount(last_codes[completed], minlength=len(names))
    end_fractions = end_counts / np.maximum(count_reaching_cases(events), 1)
    has_end_name = match_activity_names(events, activity_names.POSSIBLE_END)
    is_annotation = match_activity_names(events, activity_names.ANNOTATION)
    is_credible = has_end_name | (end_counts >= _MIN_END_COUNT)
    is_inferred = np.isin(names, end_activities)
    is_inferred &= ~match_activity_names(events, activity_names.WORKING_STATUS)
    if masked_statuses:
        is_inferred &= is_credible & ~is_annotation
    is_status = is_inferred & is_credible & (end_fractions >= _MIN_END_FRACTION)
    is_status |= np.isin(names, masked_statuses)
    # An activity such as Resolved also qualifies if the cases that continue only pass to other end statuses.
    for code in np.flatnonzero(is_inferred & has_end_name & ~is_status):
        rows = find_latest_row(events, events.activity.codes == code)[events.last_rows]
        next_codes = events.activity.codes[np.minimum(rows + 1, events.last_rows)[rows >= 0]]
        is_status[code] = (is_status[next_codes] | (next_codes == code)).mean() >= _MIN_END_FRACTION
    is_optional = ~is_status & (is_inferred | (has_end_name & (end_fractions >= _MIN_OPTIONAL_END_FRACTION)))
    bigrams = [] if masked_statuses else [name for name in end_activities if name not in names]
    optional_ends = [*names[is_optional], *bigrams]

    has_status = is_status[last_codes]
    has_optional_end = match_end_activities(events, optional_ends)[events.last_rows]
    has_passed_status = events.sequences_with(is_status[events.activity.codes])[events.last_rows]
    is_plausible_end = (has_optional_end | has_passed_status)[completed & ~has_status]
    is_ambiguous = (
        not has_status.any()
        or (is_status & ~has_end_name).sum() > _MAX_END_STATUSES
        or has_status.sum() < _MIN_COVERAGE * completed.sum()
        # Most idle cases are at an optional end or past an end status, so idle times indicate completion.
        or (not masked_statuses and 2 * is_plausible_end.sum() > len(is_plausible_end))
    )
    if is_ambiguous:
        return StatusRules()
    # If no event masks the end statuses, the few events that follow them are presumed to be work.
    is_working = ~is_status & ~is_annotation & (not masked_statuses)
    return StatusRules(list(names[is_status]), list(names[is_working]), optional_ends=optional_ends)


def count_reaching_cases(events: Events, case_mask: Array | None = None) -> Array:
    """Count the cases of `case_mask`, by default all, that have each activity, shape (n_activities,)."""
    activity_count = len(events.activity.names)
    pairs = events.sequence * activity_count + events.activity.codes
    pairs = pd.unique(pairs if case_mask is None else pairs[case_mask[events.sequence]])
    return np.bincount(pairs % activity_count, minlength=activity_count)
