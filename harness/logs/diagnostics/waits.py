"""The wait that follows each event of a log, and its totals by the values of a column."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.stats import rankdata

from harness.scoring.dataset_summary import ColumnWaitingTimes, GroupWaitingTime
from zoo.data.events import DAY, Array, Categories, Column, Events
from zoo.data.scans import forward_fill
from zoo.stats.survival import KaplanMeier

BLANK_LABEL = "(blank)"
_MAX_COLUMNS, _MAX_GROUPS = 40, 12
# A column whose values have fewer cases than this on average is an identifier or free text.
_MIN_MEAN_GROUP_SIZE = 3


@dataclass(frozen=True, eq=False)
class Waits:
    """The time from each event to the next of its case, or to `export_time` for the last of an open case."""

    events: Events
    #: Boolean mask of shape (n_cases,).
    is_open: Array
    export_time: int

    @cached_property
    def is_censored(self) -> Array:
        """The mask of the rows whose wait continues at `export_time`, shape (n_rows,)."""
        return ~self.has_successor & self.is_open[self.events.sequence]

    @cached_property
    def has_successor(self) -> Array:
        """The mask of the rows that are not the last of their case, shape (n_rows,)."""
        return np.diff(self.events.sequence, append=-1) == 0

    @cached_property
    def rows(self) -> Array:
        """The indices of the rows that a wait follows, which are all except the last of a completed case."""
        return np.flatnonzero(self.has_successor | self.is_censored)

    @cached_property
    def end_times(self) -> Array:
        """The end of each row's wait in microseconds, or the row's own time if none follows it."""
        times = self.events.time
        return np.select(
            [self.has_successor, self.is_censored], [np.roll(times, -1), self.export_time], times
        )

    @cached_property
    def days(self) -> Array:
        """The duration of each row's wait, shape (n_rows,)."""
        return (self.end_times - self.events.time) / DAY

    @cached_property
    def _total_days(self) -> float:
        return float(self.days.sum())

    def compute_time_fraction(self, days: float) -> float:
        """Divide `days` by the total waiting time. The result is 0 if that is 0."""
        return float(days / (self._total_days or 1))


def compute_median(durations: Array, is_censored: Array) -> float | None:
    """Return the Kaplan-Meier median of `durations`, or `None` if the survival function stays above 0.5."""
    estimate = KaplanMeier.fit(durations, ~is_censored)
    times = estimate.times[estimate.survival <= 0.5 + 1e-9]
    return float(times[0]) if len(times) else None


def encode_groups(events: Events, column: Column) -> tuple[Array, list[str]]:
    """Encode the latest non-missing value of a string or number `column` at each row.

    Numbers with more than `_MAX_GROUPS` distinct values are binned at their quartiles.

    Returns:
        The codes, shape (n_rows,), and their labels. The last label is `BLANK_LABEL`.
    """
    codes, labels = (column.codes, column.names.tolist()) if isinstance(column, Categories) else _bin(column)
    return forward_fill(events, codes, codes >= 0, len(labels)).astype(np.int64), [*labels, BLANK_LABEL]


def _bin(numbers: Array) -> tuple[Array, list[str]]:
    """Return the bin of each of `numbers`, or -1 where it is not finite, and the label of each bin."""
    is_present = np.isfinite(numbers)
    distinct = upper_bounds = np.unique(numbers[is_present])
    if len(distinct) > _MAX_GROUPS:
        upper_bounds = np.unique(np.quantile(numbers[is_present], [0.25, 0.5, 0.75, 1], method="lower"))
    lower_bounds = np.append(distinct[:1], distinct[np.searchsorted(distinct, upper_bounds[:-1], "right")])
    labels = [
        f"{low:,.12g}" if low == high else f"{low:,.12g} to {high:,.12g}"
        for low, high in zip(lower_bounds, upper_bounds, strict=True)
    ]
    return np.where(is_present, np.searchsorted(upper_bounds, numbers), -1), labels


def group_waits_by_columns(waits: Waits) -> list[ColumnWaitingTimes]:
    """Group `waits` by each string or number attribute, in descending order of explained variance.

    A wait counts for the value that the column had when it began. Constants and identifiers are omitted.
    """
    scored = []
    for name, column in waits.events.attributes.items():
        if isinstance(column, Categories) or column.dtype.kind == "f":
            codes, labels = encode_groups(waits.events, column)
            totals = _CaseTotals.from_waits(waits, codes)
            value_count = np.count_nonzero(np.bincount(totals.codes))
            if 1 < value_count <= len(totals.codes) / _MIN_MEAN_GROUP_SIZE and totals.days.any():
                totals, labels = _merge_minor_groups(totals, labels)
                groups = _summarize_groups(waits, totals, labels)
                scored.append((totals.compute_explained_variance(), ColumnWaitingTimes(name, groups)))
    return [item for _, item in sorted(scored, key=lambda pair: -pair[0])[:_MAX_COLUMNS]]


@dataclass(frozen=True, eq=False)
class _CaseTotals:
    """The total waiting time of each (case, code) pair. All arrays have shape (n_pairs,)."""

    cases: Array
    codes: Array
    days: Array
    is_censored: Array

    @classmethod
    def from_waits(cls, waits: Waits, codes: Array) -> _CaseTotals:
        """Sum `waits` by case and by `codes`, shape (n_rows,)."""
        rows = waits.rows
        return cls(
            waits.events.sequence[rows], codes[rows], waits.days[rows], waits.is_censored[rows]
        ).merge()

    def merge(self) -> _CaseTotals:
        """Merge the entries with equal case and code."""
        base = self.codes.max(initial=0) + 1
        keys = self.cases * base + self.codes
        # Only one key of each run is sorted, which saves most of the time for case attributes.
        is_run_start = np.diff(keys, prepend=-1) != 0
        pairs, run_indices = np.unique(keys[is_run_start], return_inverse=True)
        indices = run_indices[is_run_start.cumsum() - 1]
        is_censored = np.bincount(indices, self.is_censored) > 0
        return _CaseTotals(pairs // base, pairs % base, np.bincount(indices, self.days), is_censored)

    def compute_explained_variance(self) -> float:
        """Compute the adjusted R² of a one-way ANOVA of the ranks of `days` by code, ignoring censoring."""
        values, counts = rankdata(self.days), np.bincount(self.codes)
        residuals = values - (np.bincount(self.codes, values) / counts.clip(1))[self.codes]
        residual_variance = (residuals**2).sum() / (len(values) - np.count_nonzero(counts))
        return float(1 - residual_variance / (values.var(ddof=1) or 1))


def _merge_minor_groups(totals: _CaseTotals, labels: list[str]) -> tuple[_CaseTotals, list[str]]:
    """Renumber the codes by descending total time, with one code for all after the first `_MAX_GROUPS`."""
    used_codes = np.flatnonzero(np.bincount(totals.codes))
    ranked_codes = used_codes[np.argsort(-np.bincount(totals.codes, totals.days)[used_codes], kind="stable")]
    group_labels = [labels[code] for code in ranked_codes[: _MAX_GROUPS + 1]]
    if (other_count := len(ranked_codes) - _MAX_GROUPS) > 1:
        group_labels[-1] = f"({other_count:,} other values)"
    group_by_code = np.zeros(len(labels), dtype=np.int64)
    group_by_code[ranked_codes] = np.arange(len(ranked_codes)).clip(max=_MAX_GROUPS)
    return replace(totals, codes=group_by_code[totals.codes]).merge(), group_labels


def _summarize_groups(waits: Waits, totals: _CaseTotals, labels: list[str]) -> list[GroupWaitingTime]:
    groups = []
    for index, label in enumerate(labels):
        days, is_censored = totals.days[totals.codes == index], totals.is_censored[totals.codes == index]
        fraction, median_days = waits.compute_time_fraction(days.sum()), compute_median(days, is_censored)
        groups.append(GroupWaitingTime(label, len(days), fraction, median_days, int(is_censored.sum())))
    return groups
