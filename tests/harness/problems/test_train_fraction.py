"""The protocol setting `train_fraction`."""

import numpy as np
import pytest

from harness.logs.log import open_log
from harness.problems.protocols.train_fraction import set_train_fraction
from tests.support import build_problem, simulate_order_table


@pytest.fixture(scope="module", params=["temporal", "cv5", "live"])
def problems(request):
    log, names = (
        open_log(simulate_order_table(200)),
        [set_train_fraction(request.param, f) for f in (0.25, 0.5, 1)],
    )
    return [build_problem(log, "remaining-time", name) for name in names]


def test_subsample_training_rows_keeps_test_rows(problems):
    small, _, full = (problem.splits[-1] for problem in problems)
    np.testing.assert_array_equal(small.test, full.test)


def test_subsample_training_rows_draws_nested_fraction_of_cases(problems):
    small, medium, full = (
        set(problem.events.sequence[problem.splits[-1].train | problem.splits[-1].valid])
        for problem in problems
    )
    assert small < medium < full
    assert [len(small) / len(full), len(medium) / len(full)] == pytest.approx([0.25, 0.5], abs=0.06)


@pytest.mark.parametrize(
    ("name", "fraction", "expected"),
    [("cv5:folds=3", 0.1, "cv5:folds=3,train_fraction=0.1"), ("cv5:train_fraction=0.5", 1, "cv5")],
)
def test_set_train_fraction_keeps_other_settings(name, fraction, expected):
    assert set_train_fraction(name, fraction) == expected
