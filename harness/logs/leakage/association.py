"""Association measures for the leakage tests: rank correlation and matched-pair prediction skill."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from zoo.data.events import Array, Categories, Column, Events

MIN_CASES = 20
#: A higher Spearman correlation with an outcome indicates a recorded value, not a forecast.
MAX_CORRELATION = 0.95
#: A column leaks a target if it removes at least this fraction of the baseline predictor's errors.
MAX_SKILL = 0.9
_MIN_CONSTANT_FRACTION = 0.95


def to_floats(column: Column) -> Array:
    """Convert category codes, timestamps or numbers to floats, with NaN for missing values."""
    if isinstance(column, Categories):
        return np.where(column.codes >= 0, column.codes, np.nan)
    return np.where(np.isnat(column), np.nan, column.view(np.int64)) if column.dtype.kind == "M" else column


def is_case_constant(events: Events, column: Column) -> bool:
    """Return whether `column` is set at a case's first event, and almost never changes within the case."""
    values = to_floats(column)
    is_present, initial_values = ~np.isnan(values), values[events.first]
    pair_count, is_unchanged = (is_present & ~np.isnan(initial_values)).sum(), values == initial_values
    if is_unchanged.sum() < _MIN_CONSTANT_FRACTION * pair_count or pair_count < is_present.sum() / 2:
        return False
    # A counter that is nearly always zero also passes, so test the rows that differ from the median.
    is_atypical = is_present & (values != np.median(values[is_present])) if is_present.any() else is_present
    return bool(is_unchanged[is_atypical].sum() >= is_atypical.sum() / 2)


def compute_rank_correlation(x: Array, y: Array) -> float:
    """Compute the absolute Spearman correlation over non-NaN pairs; 0 for fewer than `MIN_CASES` pairs."""
    is_complete = ~(np.isnan(x) | np.isnan(y))
    x, y = x[is_complete], y[is_complete]
    if len(x) < MIN_CASES or x.min() == x.max() or y.min() == y.max():
        return 0.0
    return abs(float(np.corrcoef(pd.Series(x).rank(), pd.Series(y).rank())[0, 1]))


def is_correlated(x: Array, y: Array, threshold: float = MAX_CORRELATION) -> bool:
    """Return whether the absolute Spearman correlation of `x` and `y` exceeds `threshold`."""
    return compute_rank_correlation(x, y) > threshold


@dataclass(frozen=True, eq=False)
class MatchedPairPredictor:
    """Predicts each sample's target by copying that of one matched sample. Arrays have shape (n_samples,)."""

    #: The integer code, such as a case's first activity, that matched samples always have in common.
    strata: Array
    #: The index of a sample in the same stratum, or -1.
    baseline_matches: Array
    #: The index of a sample that also has the same conditioning value, or -1.
    matches: Array

    @classmethod
    def from_strata(cls, strata: Array) -> Self:
        """Build the baseline predictor, which matches on `strata` alone."""
        matches = _match_by_key(strata)
        return cls(strata, matches, matches)

    def condition_on(self, values: Array) -> Self:
        """Return a predictor that also matches on `values`. NaN matches NaN."""
        keys = pd.factorize(values)[0] * (self.strata.max() + 1) + self.strata
        return replace(self, matches=_match_by_key(keys))

    def compute_skill(self, target: Array) -> float:
        """Compute 1 - errors / baseline errors on `target`; 0 below `MIN_CASES` baseline errors."""
        is_matched = self.matches >= 0
        baseline_errors = (target[self.baseline_matches] != target)[is_matched].sum()
        errors = (target[self.matches] != target)[is_matched].sum()
        return float(1 - errors / baseline_errors) if baseline_errors >= MIN_CASES else 0.0

    def is_predictive_of(self, target: Array) -> bool:
        """Return whether the skill on `target` is at least `MAX_SKILL`."""
        return self.compute_skill(target) >= MAX_SKILL


def _match_by_key(keys: Array) -> Array:
    """Return for each index the previous one with an equal key in a seeded random order, or -1."""
    permutation = np.random.default_rng(0).permutation(len(keys))
    order, matches = permutation[np.argsort(keys[permutation], kind="stable")], np.full(len(keys), -1)
    is_repeat = np.diff(keys[order]) == 0
    matches[order[1:][is_repeat]] = order[:-1][is_repeat]
    return matches
