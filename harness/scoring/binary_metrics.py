"""The metrics of a binary target's predicted risk: ROC AUC, earliness and temporal stability.

All but the pooled AUC follow Teinemaa et al., "Outcome-oriented predictive process monitoring: review and
benchmark" and "Temporal stability in predictive process monitoring".
"""

from functools import partial

import numpy as np

from harness.scoring.metric import (
    CLASSIFICATION_HEADS,
    LabelledTerms,
    Metric,
    MetricInputs,
    divide_or_default,
    encode_one_hot,
)
from zoo.data.events import Array

#: The AUC that each earliness metric requires.
EARLINESS_THRESHOLDS = {"earliness": 0.8, "earliness_70": 0.7, "earliness_90": 0.9}
#: Earliness ignores a prefix length with fewer test rows of either class, whose AUC is mostly noise.
MIN_CLASS_ROWS = 5
# The output heads whose label is the same for all prefixes of a case.
_OUTCOME_HEADS = ("outcome", "deadline")


def _compute_risk(inputs: MetricInputs) -> Array:
    """Compute each row's probability of class 1, rounded so that equal risks of either prediction tie."""
    return np.where(inputs["prediction"] == 1, inputs["probability"], 1 - inputs["probability"]).round(12)


def _compute_rank_terms(inputs: MetricInputs, by_length: bool) -> LabelledTerms:
    """One-hot encode the rank of each row's risk in its stratum: negatives first, then positives.

    The strata are the prefix lengths if `by_length`, and otherwise there is one. Consecutive ranks that hold
    the same single class are merged, which leaves the AUC of every weighting of the rows unchanged.

    Returns:
        The terms, of shape (n_rows, 2 * n_ranks), labelled with the ascending stratum of each rank.
    """
    y_true = inputs["truth"]
    row_strata = inputs["position"].astype(np.int64) if by_length else np.zeros(len(y_true), np.int64)
    risks, risk_ranks = np.unique(_compute_risk(inputs), return_inverse=True)
    keys, ranks = np.unique(row_strata * len(risks) + risk_ranks, return_inverse=True)
    strata, positive_rates = keys // len(risks), np.bincount(ranks, y_true) / np.bincount(ranks)
    is_run_start = np.ones(len(keys), dtype=bool)
    is_run_start[1:] = (np.diff(strata) != 0) | (np.diff(positive_rates) != 0) | (positive_rates[1:] % 1 > 0)
    merged_ranks, rank_count = is_run_start.cumsum() - 1, int(is_run_start.sum())
    matrix = encode_one_hot(merged_ranks[ranks] + rank_count * y_true, 2 * rank_count)
    return LabelledTerms(matrix, strata[is_run_start])


def _compute_stratum_aucs(sums: Array, strata: Array) -> tuple[Array, Array, Array]:
    """Compute the ROC AUC as the normalised Mann-Whitney U statistic, in which ties count half.

    Returns:
        The AUC, which is NaN without both classes, and the total weights of the negative and of the positive
        rows. Each has shape (n_groups, n_strata).
    """
    negatives, positives = np.split(sums, 2, axis=1)
    sum_by_stratum = partial(np.add.reduceat, indices=np.unique(strata, return_index=True)[1], axis=1)
    negative_totals, positive_totals = sum_by_stratum(negatives), sum_by_stratum(positives)
    concordant_pairs = sum_by_stratum(positives * (negatives.cumsum(axis=1) - negatives / 2))
    # The cumulative sum also counts the negatives of all earlier strata.
    concordant_pairs -= positive_totals * (negative_totals.cumsum(axis=1) - negative_totals)
    aucs = divide_or_default(concordant_pairs, negative_totals * positive_totals, np.nan)
    return aucs, negative_totals, positive_totals


def _compute_pooled_auc(sums: Array, strata: Array) -> Array:
    return _compute_stratum_aucs(sums, strata)[0][:, 0]


def _compute_auc_by_length(sums: Array, lengths: Array) -> Array:
    """Average the AUC of the prefix lengths, weighted by their rows. An undefined AUC counts as 0.

    The result is NaN for a group whose AUC is undefined at every length.
    """
    aucs, negative_totals, positive_totals = _compute_stratum_aucs(sums, lengths)
    weights = negative_totals + positive_totals
    total_weights = weights.sum(axis=1) * ~np.isnan(aucs).all(axis=1)
    return divide_or_default(np.nansum(aucs * weights, axis=1), total_weights, np.nan)


def _compute_earliness(sums: Array, lengths: Array, threshold: float) -> Array:
    """Find the smallest prefix length whose AUC is at least `threshold`, or NaN if there is none."""
    aucs, negative_totals, positive_totals = _compute_stratum_aucs(sums, lengths)
    has_enough_rows = np.minimum(negative_totals, positive_totals) >= MIN_CLASS_ROWS
    is_reached = has_enough_rows & (aucs.round(9) >= threshold)
    return np.where(is_reached.any(axis=1), np.unique(lengths)[is_reached.argmax(axis=1)], np.nan)


def _compute_stability_terms(inputs: MetricInputs) -> Array:
    """Compute each row's part of its case's mean absolute change in risk, and of the number of cases.

    A case's predictions are ordered by prefix length, then by row, which is by cutoff under `live`. Its first
    prediction has zero terms, so a case with only one is not counted.
    """
    order = np.lexsort((inputs["position"], inputs["sequence"]))
    sequences, changes = inputs["sequence"][order], np.abs(np.diff(_compute_risk(inputs)[order]))
    change_counts = np.bincount(sequences)[sequences[1:]] - 1
    fractions = divide_or_default(np.diff(sequences) == 0, change_counts)
    terms = np.zeros((len(order), 2))
    terms[order[1:]] = np.column_stack([changes * fractions, fractions])
    return terms


def _compute_stability(sums: Array) -> Array:
    return 1 - divide_or_default(sums[:, 0], sums[:, 1], np.nan)


_make_risk_metric = partial(Metric, needs="probability", two_classes=True)
_make_unranked_metric = partial(_make_risk_metric, answers=_OUTCOME_HEADS, ranks=False, pools_folds=True)
_compute_length_terms = partial(_compute_rank_terms, by_length=True)

BINARY_METRICS = {
    "auc": _make_risk_metric(
        partial(_compute_rank_terms, by_length=False), _compute_pooled_auc, True, CLASSIFICATION_HEADS
    ),
    "auc_by_length": _make_risk_metric(_compute_length_terms, _compute_auc_by_length, True, _OUTCOME_HEADS),
    # A constant is perfectly stable, and earliness can be undefined, so these cannot rank models.
    "temporal_stability": _make_unranked_metric(_compute_stability_terms, _compute_stability, True),
    **{
        name: _make_unranked_metric(_compute_length_terms, partial(_compute_earliness, threshold=auc), False)
        for name, auc in EARLINESS_THRESHOLDS.items()
    },
}
