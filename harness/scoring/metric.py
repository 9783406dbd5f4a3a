"""The `Metric` class, which defines a score as a formula over weighted sums of per-row terms.

In that form one sparse product scores every fold, prefix length, block or bootstrap sample at once.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array, eye_array, hstack

from zoo.data.events import Array

MetricInputs = Mapping[str, Array]
#: The names of the output heads whose targets are classes.
CLASSIFICATION_HEADS = ("class", "outcome", "deadline")
# The summed terms that are dense at once. AUC has up to two terms per test row.
_MAX_BATCH_VALUES = 1_000_000


class LabelledTerms(NamedTuple):
    """The terms of a metric whose columns depend on the data. `formula` also receives their `labels`."""

    matrix: csr_array
    labels: Array


@dataclass(frozen=True)
class Metric:
    """A scoring function for predictions. Create one with `Metric.mean` or `Metric.of_class_counts`, and
    register it in the entry point group `ppm_zoo.metrics`.

    Args:
        terms: Maps the columns of the test predictions to a matrix of shape (n_rows, n_terms).
        formula: Maps the summed terms, shape (n_groups, n_terms), to scores of shape (n_groups,).
        higher_is_better: The direction of the ranking. If true, scores must not exceed 1.
        answers: The output types that it scores: `class`, `outcome`, `number` or `suffix`; under the
            protocol `live`, `time` or `deadline`.
        needs: The prediction column that it requires.
        has_unit: Whether the name of a score of durations gets a unit suffix, as in `mae_days`.
        ranks: Whether models may be tuned and ranked by it.
        balanced: Whether it weights all classes equally, so that training uses balanced class weights.
        two_classes: Whether it requires exactly two classes, with rows of both.
        pools_folds: Whether it is computed once on the rows of all folds, and recorded for each of them.
    """

    terms: Callable[[MetricInputs], Array | csr_array | LabelledTerms]
    formula: Callable[..., Array]
    higher_is_better: bool
    answers: Sequence[str]
    needs: str = "truth"
    has_unit: bool = False
    ranks: bool = True
    balanced: bool = False
    two_classes: bool = False
    pools_folds: bool = False

    @classmethod
    def mean(cls, of: Callable[[MetricInputs], Array], power: float = 1.0, **traits: Any) -> Self:
        """Create the metric that is the weighted mean of a per-row value, raised to `power`. `of` computes
        that value from the columns of the predictions' Parquet file, such as `truth` and `prediction`, with
        classes as integer codes. `traits` are further fields of `Metric`.

        Example:
            within_a_day = Metric.mean(
                lambda rows: abs(rows["truth"] - rows["prediction"]) <= 1,
                higher_is_better=True,
                answers=["number"],
            )
        """

        def compute_terms(inputs: MetricInputs) -> Array:
            values = of(inputs)
            return np.column_stack([values, np.ones(len(values))])

        def compute_mean(sums: Array) -> Array:
            return divide_or_default(sums[:, 0], sums[:, 1], np.nan) ** power

        return cls(compute_terms, compute_mean, **traits)

    @classmethod
    def of_class_counts(cls, formula: Callable[[Array, Array, Array], Array], **traits: Any) -> Self:
        """Create a metric from per-class counts. `formula` receives the true positives, the true counts and
        the predicted counts, each of shape (n_groups, n_classes), and returns shape (n_groups,)."""
        traits.setdefault("answers", CLASSIFICATION_HEADS)
        return cls(_compute_class_count_terms, lambda sums: formula(*np.split(sums, 3, axis=1)), **traits)

    def to_error(self, score: float) -> float:
        # The distance from a perfect score.
        return 1 - score if self.higher_is_better else score

    def by_group(self, answers: MetricInputs, groups: Array) -> Array:
        """Compute the score of each group from the prediction columns `answers`. `groups` holds each row's
        zero-based group index."""
        return self.score_resamples(answers, groups, eye_array(groups.max() + 1, format="csr"))

    def score_resamples(self, inputs: MetricInputs, groups: Array, counts: Array | csr_array) -> Array:
        # Resample i has `counts[i, j]` copies of group j. Rows are weighted by the column `weight`, if any.
        terms, rows = self.terms(inputs), np.arange(len(groups))
        matrix, *labels = terms if isinstance(terms, LabelledTerms) else (terms,)
        weights = inputs["weight"] if "weight" in inputs else np.ones(len(rows))
        group_sums = csr_array((weights, (groups, rows)), shape=(counts.shape[1], len(rows))) @ matrix
        scores, batch_size = [], max(_MAX_BATCH_VALUES // group_sums.shape[1], 1)
        for start in range(0, counts.shape[0], batch_size):
            sums = counts[start : start + batch_size] @ group_sums
            scores.append(self.formula(sums if isinstance(sums, np.ndarray) else sums.toarray(), *labels))
        return np.concatenate(scores)

    def score_folds(self, inputs: MetricInputs) -> Array:
        # Returns shape (n_folds,).
        folds = inputs["fold"]
        if self.pools_folds:
            return np.full(folds.max() + 1, self.compute_score(inputs))
        return self.by_group(inputs, folds)

    def compute_score(self, inputs: MetricInputs) -> float:
        return float(self.by_group(inputs, np.zeros(len(inputs[self.needs]), dtype=np.int64))[0])


def divide_or_default(numerator: Array, denominator: Array, default: float = 0.0) -> Array:
    """Divide elementwise, with `default` where `denominator` is not positive."""
    return np.divide(numerator, denominator, out=np.full(np.shape(numerator), default), where=denominator > 0)


def encode_one_hot(columns: Array, width: int, values: Array | float = 1.0) -> csr_array:
    """Build a sparse matrix of shape (n_rows, `width`) with `values[i]` at (i, `columns[i]`)."""
    row_offsets = np.arange(len(columns) + 1)
    return csr_array((np.ones(len(columns)) * values, columns, row_offsets), shape=(len(columns), width))


def is_correct(inputs: MetricInputs) -> Array:
    """Return the mask of rows whose predicted class is the true class."""
    return inputs["truth"] == inputs["prediction"]


def _compute_class_count_terms(inputs: MetricInputs) -> csr_array:
    """One-hot encode the true positives, true classes and predicted classes: (n_rows, 3 * n_classes)."""
    y_true, y_pred = inputs["truth"], inputs["prediction"]
    width = max(y_true.max(), y_pred.max()) + 1
    true_positives = encode_one_hot(y_true, width, is_correct(inputs))
    return hstack([true_positives, encode_one_hot(y_true, width), encode_one_hot(y_pred, width)], "csr")
