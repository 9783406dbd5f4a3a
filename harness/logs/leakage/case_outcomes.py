"""Per-case outcomes of the completed cases: the targets that the leakage tests try to predict."""

from functools import cached_property

import numpy as np
import pandas as pd

from harness.logs.leakage.association import MatchedPairPredictor, to_floats
from zoo.data.events import Array, Categories, Events
from zoo.data.scans import compute_prefix_ids
from zoo.features.vocabulary import build_vocabulary

_MAX_COUNTED_ACTIVITIES = 40


def get_frequent_activities(events: Events) -> list[str]:
    """Return the names of the `_MAX_COUNTED_ACTIVITIES` most frequent activities."""
    return build_vocabulary(events.activity, np.arange(len(events)), max_size=_MAX_COUNTED_ACTIVITIES)


class CaseOutcomes:
    """Outcomes of the completed cases `events`, as arrays of shape (n_cases,) keyed by display label.

    `constant_names` names the attributes that do not change within a case.
    """

    def __init__(self, events: Events, constant_names: set[str]) -> None:
        self.events, columns = events, events.attributes
        self.dynamic_columns = {name: columns[name] for name in columns if name not in constant_names}
        self.start_times, self.end_times = events.time[events.first_rows], events.time[events.last_rows]
        self.durations = self.end_times - self.start_times
        self.nonfinal_rows = np.flatnonzero(np.diff(events.sequence) == 0)
        self.penultimate_rows = np.maximum(events.last_rows - 1, events.first_rows)
        self.baseline_predictor = MatchedPairPredictor.from_strata(events.activity.codes[events.first_rows])
        self.categorical_outcomes = {
            "trace variant": compute_prefix_ids(events)[events.last_rows],
            "length": events.lengths,
            "last activity": events.activity.codes[events.last_rows],
        }

    @cached_property
    def event_baseline_predictor(self) -> MatchedPairPredictor:
        """The predictor over `nonfinal_rows` that matches on the activity alone."""
        return MatchedPairPredictor.from_strata(self.events.activity.codes[self.nonfinal_rows])

    @cached_property
    def end_activity_predictors(self) -> list[MatchedPairPredictor]:
        """Two predictors, conditioned on a case's last activity and on its last two."""
        activity, last_codes = self.events.activity, self.categorical_outcomes["last activity"]
        bigrams = activity.codes[self.penultimate_rows].astype(np.int64) * len(activity.names) + last_codes
        return [self.baseline_predictor.condition_on(codes) for codes in (last_codes, bigrams)]

    @cached_property
    def case_counts(self) -> dict[str, Array]:
        """Per-case counts of activities, repeats, and each categorical attribute's changes and values."""
        events, counts = self.events, {}
        for name in get_frequent_activities(events):
            counts[f"the case's count of {name!r}"] = self._sum_by_case(events.activity.equals(name))
        keys = pd.Series(events.sequence * len(events.activity.names) + events.activity.codes)
        counts["the case's count of repeated activities"] = self._sum_by_case(keys.duplicated().to_numpy())
        for name, column in self.dynamic_columns.items():
            if isinstance(column, Categories):
                cases, codes = events.sequence[column.codes >= 0], column.codes[column.codes >= 0]
                is_change = (np.diff(codes) != 0) & (np.diff(cases) == 0)
                counts[f"the count of {name!r} changes"] = np.bincount(cases[1:], is_change, len(events.ids))
                cases = pd.unique(cases * len(column.names) + codes) // max(len(column.names), 1)
                counts[f"the count of distinct {name!r}"] = np.bincount(cases, minlength=len(events.ids))
        return counts

    @cached_property
    def count_predictors(self) -> dict[str, MatchedPairPredictor]:
        """One predictor conditioned on each entry of `case_counts`."""
        return {name: self.baseline_predictor.condition_on(count) for name, count in self.case_counts.items()}

    @cached_property
    def numeric_sums(self) -> dict[str, tuple[Array, Array]]:
        """Each case's first value and sum, for each numeric attribute that changes within cases."""
        return {
            name: (column[self.events.first_rows], self._sum_by_case(np.nan_to_num(column)))
            for name, column in self.dynamic_columns.items()
            if not isinstance(column, Categories) and column.dtype.kind == "f"
        }

    @cached_property
    def boundary_codes(self) -> dict[str, list[Array]]:
        """Codes of each case's first, penultimate and last value (forward-filled), per dynamic attribute."""
        codes, final_rows = {}, (self.penultimate_rows, self.events.last_rows)
        for name, column in self.dynamic_columns.items():
            by_case = pd.Series(to_floats(column)).groupby(self.events.sequence)
            first_values, forward_filled_values = by_case.first().to_numpy(), by_case.ffill().to_numpy()
            boundaries = (first_values, *(forward_filled_values[rows] for rows in final_rows))
            codes[name] = [pd.factorize(values)[0] for values in boundaries]
        return codes

    def _sum_by_case(self, values: Array) -> Array:
        return np.bincount(self.events.sequence, values, len(self.events.ids))
