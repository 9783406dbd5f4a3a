"""The significance test that decides whether one score is better than another.

Prefixes of one case are not independent, and five folds cannot give a two-sided Wilcoxon p below 0.0625.
Two results are therefore compared on paired blocks of whole sequences.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import stats

from zoo.data.events import Array

ALPHA = 0.05
#: The largest difference that is always a tie: absolute if higher is better, and otherwise relative.
TIE_MARGIN = 0.0005

#: `untested` means that the scores differ, and that the blocks or folds which the test needs are missing.
ComparisonOutcome = Literal["win", "tie", "loss", "untested"]
SignificanceTest = Literal["wilcoxon", "t"]


@dataclass(frozen=True)
class Scores:
    """An overall score, with the scores on each fold and on each block of test sequences where known."""

    mean: float
    fold_scores: Sequence[float] = ()
    block_scores: Sequence[float] = ()
    #: Half a unit of the last printed digit. It is 0 unless the score is a published one.
    rounding_error: float = 0.0


@dataclass(frozen=True)
class ScoreComparison:
    """The result of `compare_scores`, from the perspective of its first argument."""

    #: The score minus the reference score.
    difference: float
    #: The outcome if `p_value` is below `alpha`.
    direction: ComparisonOutcome
    #: The two-sided p-value, or NaN if no test was possible.
    p_value: float
    alpha: float
    #: The half-width of the confidence interval of `difference` under the t-test, and otherwise NaN.
    #: The interval contains zero exactly if the outcome is a tie.
    half_width: float = np.nan

    @property
    def outcome(self) -> ComparisonOutcome:
        """`direction` if the difference is significant, `untested` without a p-value, and otherwise `tie`."""
        if self.direction == "tie" or self.p_value >= self.alpha:
            return "tie"
        return "untested" if np.isnan(self.p_value) else self.direction


def compare_scores(
    scores: Scores,
    reference: Scores,
    higher_is_better: bool,
    *,
    test: SignificanceTest = "wilcoxon",
    alpha: float = ALPHA,
    min_error_ratio: float = 1.0,
) -> ScoreComparison:
    """Test whether `scores` is better or worse than `reference`.

    Args:
        test: `wilcoxon` is the signed-rank test on paired blocks. `t` is Student's t-test, for a reference
            without predictions, after its rounding error is subtracted from the difference. It uses the
            paired folds if it has fold values, otherwise the folds of `scores` or, with one fold, its blocks.
        alpha: The two-sided significance level.
        min_error_ratio: Scores tie unless the larger error is more than this multiple of the smaller.
            If higher is better, the error is 1 - score.
    """
    difference, rounding = scores.mean - reference.mean, reference.rounding_error
    if np.isnan(difference):
        return ScoreComparison(difference, "untested", np.nan, alpha)
    smaller_error, larger_error = sorted(abs(higher_is_better - side.mean) for side in (scores, reference))
    tie_width = TIE_MARGIN * (1.0 if higher_is_better else larger_error)
    # The factor keeps a difference of exactly the margin a tie despite floating-point error.
    margin = max(rounding, tie_width, (min_error_ratio - 1) * smaller_error) * (1 + 1e-9)
    direction: ComparisonOutcome = "win" if (difference > 0) == higher_is_better else "loss"
    if abs(difference) <= margin:
        direction = "tie"

    if test == "wilcoxon":
        if not _are_paired(scores.block_scores, reference.block_scores):
            return ScoreComparison(difference, direction, np.nan, alpha)
        blocks = np.array(scores.block_scores), np.array(reference.block_scores)
        p_value = compute_wilcoxon_p_value(*blocks)
        differences = _compute_nonzero_differences(*blocks)
        # The test is evidence for the side with the larger rank sum, which outliers can set against the mean.
        if p_value < alpha and difference * (np.sign(differences) @ stats.rankdata(abs(differences))) < 0:
            direction = "tie"
        return ScoreComparison(difference, direction, p_value, alpha)

    if _are_paired(scores.fold_scores, reference.fold_scores):
        sample = np.subtract(scores.fold_scores, reference.fold_scores)
    else:
        sample = np.array(scores.fold_scores if len(scores.fold_scores) > 1 else scores.block_scores)
    if len(sample := sample[np.isfinite(sample)]) < 2:
        return ScoreComparison(difference, direction, np.nan, alpha)
    standard_error = max(sample.std(ddof=1) / np.sqrt(len(sample)), 1e-100)
    distribution = stats.t(df=len(sample) - 1)
    p_value = 2 * distribution.sf(max(abs(difference) - rounding, 0) / standard_error)
    half_width = max(distribution.isf(alpha / 2) * standard_error + rounding, margin)
    return ScoreComparison(difference, direction, float(p_value), alpha, float(half_width))


def compare_folds(scores: Scores, reference: Scores, higher_is_better: bool) -> list[ScoreComparison]:
    """Return the untested comparison of each paired fold, or an empty list if the folds are not paired."""
    if not _are_paired(scores.fold_scores, reference.fold_scores):
        return []
    references = [Scores(score, rounding_error=reference.rounding_error) for score in reference.fold_scores]
    pairs = zip(map(Scores, scores.fold_scores), references, strict=True)
    return [compare_scores(*pair, higher_is_better) for pair in pairs]


def compute_fold_p_value(scores: Scores, reference: Scores, higher_is_better: bool) -> float:
    """Return the p-value of the one-sided Wilcoxon signed-rank test that `scores` is better on paired folds.

    It is NaN if the folds are not paired. Folds that are equal within `reference.rounding_error` are dropped.
    """
    if not _are_paired(scores.fold_scores, reference.fold_scores):
        return np.nan
    folds, reference_folds = np.array(scores.fold_scores), np.array(reference.fold_scores)
    folds = np.where(abs(folds - reference_folds) <= reference.rounding_error, reference_folds, folds)
    return compute_wilcoxon_p_value(folds, reference_folds, "greater" if higher_is_better else "less")


def compute_wilcoxon_p_value(
    first: Array, second: Array, alternative: Literal["two-sided", "greater", "less"] = "two-sided"
) -> float:
    """Return the p-value of the Wilcoxon signed-rank test, without zero and NaN differences."""
    if not len(differences := _compute_nonzero_differences(first, second)):
        return 1.0
    # The exact distribution is conservative under ties, where SciPy's default method takes seconds.
    method = "exact" if len(differences) <= 50 else "approx"
    return float(stats.wilcoxon(differences, alternative=alternative, method=method).pvalue)


def _compute_nonzero_differences(first: Array, second: Array) -> Array:
    # Rounding makes differences that are equal but for floating-point error count as ties or zeros.
    scale = np.nanmax(np.abs([first, second]), initial=0) or 1.0
    differences = np.round((first - second) / scale, 10)
    return differences[np.isfinite(differences) & (differences != 0)]


def _are_paired(first: Sequence[float], second: Sequence[float]) -> bool:
    return len(first) == len(second) > 1
