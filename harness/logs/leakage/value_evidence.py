"""Statistical tests for values that were recorded after the event that carries them.

Each `detect_*` function returns the reason to exclude a column, or `None`. `initial_values` holds the value
at each case's first event, shape (n_cases,).
"""

import numpy as np
import pandas as pd

from harness.logs.leakage import association
from harness.logs.leakage.association import MAX_SKILL, MIN_CASES, is_correlated, to_floats
from harness.logs.leakage.case_outcomes import CaseOutcomes, get_frequent_activities
from zoo.data.events import UNITS, Array, Column, Events

# A valid forecast can align with a few end activities, but not with many: high cardinality lowers the limit.
_HIGH_CARDINALITY, _MAX_END_SKILL = 8, 0.5
# The skill limit for targets that a valid column, such as a routing attribute, can predict well.
_MAX_ROUTING_SKILL = 0.98
# The limit on the skill for a case's final values, and the margin over the skill for its first value.
_MAX_FINAL_VALUE_SKILL, _MIN_MARGIN = 0.6, 0.2
# No forecast reaches this Spearman correlation with a per-case count.
_MAX_COUNT_CORRELATION = 0.9
# The fill rates of a backfilled column in the cases that have, and have not, reached a milestone.
_MIN_FILL_RATE_AFTER, _MAX_FILL_RATE_BEFORE = 0.7, 0.1


def detect_backfilled_columns(events: Events, constants: dict[str, Column], is_open: Array) -> dict[str, str]:
    """Map to a reason each of the case-constant columns that is set only in cases past some milestone.

    A milestone is completion, a frequent activity, or either. `is_open` has shape (n_cases,).
    """
    milestones = {"completed": ~is_open}
    for name in get_frequent_activities(events):
        has_reached = np.bincount(events.sequence, events.activity.equals(name) & (events.position > 0)) > 0
        milestones[f"reached {name!r}"] = has_reached
        milestones[f"reached {name!r} or completed"] = has_reached | ~is_open

    strata, reasons = events.activity.codes[events.first_rows], {}
    for name, column in constants.items():
        codes = pd.factorize(to_floats(column[events.first_rows]))[0]
        # The set of filled columns can depend on the first activity, so use only strata with both states.
        is_comparable = np.isin(strata, np.intersect1d(strata[codes >= 0], strata[codes < 0]))
        is_set = codes[is_comparable] >= 0
        gaps = {key: _compute_fill_rate_gap(is_set, mask[is_comparable]) for key, mask in milestones.items()}
        if gaps[milestone := max(gaps, key=gaps.__getitem__)]:
            reasons[name] = f"leakage: set from the first event, but only in cases that have {milestone}"
        elif is_open.any():
            # A placeholder can replace the missing value, such as "Open" or a rating of zero.
            default_code = np.bincount(codes[is_open] + 1).argmax() - 1
            if _compute_fill_rate_gap(codes != default_code, ~is_open):
                reasons[name] = "leakage: open cases have a default value, and completed cases do not"
    return reasons


def _compute_fill_rate_gap(is_set: Array, has_reached: Array) -> float:
    """Compute the difference in fill rate by `has_reached`; 0 unless both rates pass their thresholds."""
    after, before = is_set[has_reached], is_set[~has_reached]
    if min(len(after), len(before)) < MIN_CASES / 2:
        return 0.0
    is_backfilled = after.mean() >= _MIN_FILL_RATE_AFTER and before.mean() <= _MAX_FILL_RATE_BEFORE
    return float(after.mean() - before.mean()) if is_backfilled else 0.0


def detect_outcome_correlation(cases: CaseOutcomes, initial_values: Array) -> str | None:
    """Test a case-constant number for correlation with duration, length, end time, counts and sums."""
    outcomes = {"duration": cases.durations, "length": cases.events.lengths, "end time": cases.end_times}
    for name, outcome in outcomes.items():
        if is_correlated(initial_values, outcome):
            return f"leakage: its initial value correlates with the case's {name}"
    if len(np.unique(initial_values[~np.isnan(initial_values)])) < 3:
        return None
    for name, counts in cases.case_counts.items():
        if is_correlated(initial_values, counts, _MAX_COUNT_CORRELATION):
            return f"leakage: its initial value correlates with {name}"
    for name, (first_terms, sums) in cases.numeric_sums.items():
        threshold = association.compute_rank_correlation(initial_values, first_terms) + _MIN_MARGIN
        if is_correlated(initial_values, sums, max(association.MAX_CORRELATION, threshold)):
            return f"leakage: its initial value correlates with the case's sum of {name!r}"
    return None


def detect_outcome_dependence(cases: CaseOutcomes, initial_values: Array) -> str | None:
    """Test whether a case-constant value predicts a case outcome, or is determined by one."""
    predictor = cases.baseline_predictor.condition_on(initial_values)
    for name, outcome in cases.categorical_outcomes.items():
        if predictor.is_predictive_of(outcome):
            return f"leakage: its initial value predicts the case's {name}"
    # The reverse direction finds a status that is coarser than the end activities.
    codes = pd.factorize(initial_values, use_na_sentinel=False)[0]
    max_skill = MAX_SKILL if (np.bincount(codes) >= 5).sum() < _HIGH_CARDINALITY else _MAX_END_SKILL
    if any(predictor.compute_skill(codes) >= max_skill for predictor in cases.end_activity_predictors):
        return "leakage: it is determined by the case's last activities"
    for name, predictor in cases.count_predictors.items():
        if predictor.compute_skill(codes) >= _MAX_ROUTING_SKILL:
            return f"leakage: it is determined by {name}"
    for name, outcome in (("duration", cases.durations), ("end time", cases.end_times)):
        if _is_discretization(codes, outcome):
            return f"leakage: it is determined by the case's {name}"
    return None


def detect_final_value_dependence(cases: CaseOutcomes, initial_values: Array) -> str | None:
    """Test whether a case-constant value, such as "solved by", predicts an attribute's final values."""
    predictor = cases.baseline_predictor.condition_on(initial_values)
    if (predictor.matches >= 0).mean() < 0.5:
        return None
    for name, (first_codes, *final_codes) in cases.boundary_codes.items():
        # If nearly all cases start with one value, a valid routing attribute also predicts only later ones.
        is_varied = np.bincount(first_codes + 1).max() < 0.8 * len(first_codes)
        max_skill = _MAX_FINAL_VALUE_SKILL if is_varied else MAX_SKILL
        final_skill = max(map(predictor.compute_skill, final_codes))
        if final_skill >= max(max_skill, predictor.compute_skill(first_codes) + _MIN_MARGIN):
            return f"leakage: it predicts the case's last {name!r} better than its first"
    return None


def _is_discretization(codes: Array, outcome: Array) -> bool:
    """Return whether each code covers one interval of `outcome`, by counting runs in `outcome` order."""
    permutation = np.random.default_rng(0).permutation(len(codes))
    order = permutation[np.argsort(outcome[permutation], kind="stable")]
    # Changes of code beyond the minimum, in sorted and in random order.
    min_changes = len(np.unique(codes)) - 1
    observed = np.count_nonzero(np.diff(codes[order])) - min_changes
    expected = np.count_nonzero(np.diff(codes[permutation])) - min_changes
    return bool(expected >= 2 * MIN_CASES and observed <= (1 - _MAX_ROUTING_SKILL) * expected)


def detect_lookahead(cases: CaseOutcomes, values: Array, is_numeric: bool) -> str | None:
    """Test whether the event-level `values` (n_events,) are computed from later events of the case."""
    events, rows = cases.events, cases.nonfinal_rows
    targets = {
        "the remaining time": cases.end_times[events.sequence] - events.time,
        "the time to the next event": np.diff(events.time),
        "the number of remaining events": events.lengths[events.sequence] - events.position,
    }
    # Rank within each activity, since any measure of progress correlates with the remaining time.
    activities, set_rows = events.activity.codes, rows[~np.isnan(values[rows])]
    for name, target in targets.items() if is_numeric else ():
        pairs = pd.DataFrame({"value": values[set_rows], "target": target[set_rows]})
        ranks = pairs.groupby(activities[set_rows]).rank()
        centered = ranks - ranks.groupby(activities[set_rows]).transform("mean")
        if is_correlated(centered["value"].to_numpy(), centered["target"].to_numpy()):
            return f"leakage: it correlates with {name}"
    predictor = cases.event_baseline_predictor.condition_on(values[rows]) if len(rows) else None
    is_leaky = predictor and predictor.is_predictive_of(activities[rows + 1])
    return "leakage: it predicts the next activity" if is_leaky else None


def detect_future_date(cases: CaseOutcomes, dates: Array, is_constant: bool) -> str | None:
    """Test whether `dates` (n_events,) record the case's end, the next event or a later activity."""
    events, rows = cases.events, cases.nonfinal_rows
    offsets = dates[events.first_rows] - cases.start_times
    if _predicts_delay(offsets, cases.durations):
        return "leakage: a date that matches the end of the case"
    if _predicts_delay((dates - events.time)[rows], np.diff(events.time)[rows]):
        return "leakage: a date that matches the next event"
    # A deadline has few distinct offsets from the start, and can coincide with a reminder event.
    offset_days = offsets[~np.isnan(offsets)] / UNITS["days"]
    is_future = is_constant and (offset_days > 0).sum() > len(offset_days) / 2
    if is_future and len(np.unique(np.round(offset_days, 1))) > 2 * _HIGH_CARDINALITY:
        elapsed = events.time - cases.start_times[events.sequence]
        for name in get_frequent_activities(events):
            row_mask = events.activity.equals(name)
            if _has_exact_matches(offsets[events.sequence[row_mask]], elapsed[row_mask], min_fraction=0.3):
                return f"leakage: a date that matches the later activity {name!r}"
    return None


def _predicts_delay(offsets: Array, delays: Array) -> bool:
    """Return whether the `offsets` of dates from events correlate with, or often equal, the `delays`."""
    is_set = ~np.isnan(offsets)
    if is_set.any() and np.median(offsets[is_set]) >= 0 and is_correlated(offsets, delays):
        return True
    return _has_exact_matches(offsets, delays, min_fraction=0.03)


def _has_exact_matches(offsets: Array, delays: Array, min_fraction: float) -> bool:
    """Return whether the histogram of `offsets - delays` spikes at zero, in minutes, hours or days.

    The errors of a planned date are spread smoothly around zero, whereas those of a recorded date are zero.
    """
    for unit in ("minutes", "hours", "days"):
        errors = ((offsets - delays) / UNITS[unit])[(delays > 3 * UNITS[unit]) & ~np.isnan(offsets)]
        early_count, exact_count, late_count = np.histogram(errors, [-3, -1, 1, 3])[0].tolist()
        if exact_count >= max(MIN_CASES / 2, min_fraction * len(errors), 4 * early_count, 4 * late_count):
            return True
    return False
