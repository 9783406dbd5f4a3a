"""The one-sided Wilcoxon signed-rank test against published fold values."""

import numpy as np
import pytest

from harness.reporting.tables.published import build_published_table
from harness.scoring.comparison import Scores, compute_fold_p_value
from tests.harness.leaderboard.rankings import simulate_ranking
from tests.harness.reporting.test_tables import get_texts

PUBLISHED = Scores(0.5, [0.5] * 5, rounding_error=0.0005)


# Each expected value counts the sign assignments whose rank sum is at least as favourable.
@pytest.mark.parametrize(
    ("differences", "higher_is_better", "expected"),
    [
        ([1, 2, 3, 4, 5], True, 1 / 32),
        ([1, 2, 3, 4, 5], False, 1),
        ([-1, -2, -3, -4, -5], False, 1 / 32),
        ([-1, 2, 3, 4, 5], True, 2 / 32),
        ([1, 2, 3, 4, -5], True, 10 / 32),
        ([0.04, 2, 3, 4, 5], True, 1 / 16),
        ([0, 0, 0, 0, 0], True, 1),
    ],
)
def test_compute_fold_p_value_matches_exact_distribution(differences, higher_is_better, expected):
    folds = 0.5 + np.array(differences) / 100
    p_value = compute_fold_p_value(Scores(folds.mean(), folds.tolist()), PUBLISHED, higher_is_better)
    assert p_value == pytest.approx(expected)


def test_build_published_table_has_p_value_only_for_published_folds():
    rows = get_texts(
        build_published_table(simulate_ranking({"model": 0.7}, "sepsis", matches_published=True))
    )
    assert (rows["TACO"]["one-sided p"], rows["SNAP-B"]["one-sided p"]) == ("0.0312", "")
