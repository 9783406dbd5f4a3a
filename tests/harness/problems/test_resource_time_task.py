"""The task `resource-next-time`: its labels, its splits and its predictions."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

from harness import api
from harness.fitting.naive_rules import predict_naive_rules
from harness.logs.log import open_log
from harness.logs.simulators.traces import build_trace_table
from harness.problems.tasks.cases import has_next
from harness.problems.tasks.resources import label_resource_next_time
from harness.scoring.results import NaiveRule
from tests.harness.problems.test_resource_task import build_resource_table
from tests.support import build_problem
from zoo.data.events import UNITS, WEEK
from zoo.data.viewpoints.resources import group_by_resource
from zoo.errors import UserError

TASK, HOUR = "resource-next-time", UNITS["hours"]


@cache
def get_problem(protocol):
    """Return a problem in which the resource `leaver` has one event, at the start of the temporal test."""
    table = build_resource_table()
    cutoff = table.groupby("case")["timestamp"].min().quantile(0.8)
    table.loc[(table["timestamp"] - cutoff).abs().idxmin(), "resource"] = "leaver"
    return build_problem(table, TASK, protocol)


@pytest.fixture(scope="module")
def batch_label():
    """The label of one resource with events at the hours 0, 2, 2, 2, 5 and 5."""
    timestamps = pd.Timestamp("2024-03-04 08:10") + pd.to_timedelta([0, 2, 2, 2, 5, 5], "h")
    table = build_trace_table(["ABC", "ABC"]).assign(resource="ann", timestamp=timestamps)
    return label_resource_next_time(group_by_resource(open_log(table).events))


def test_label_resource_next_time_labels_only_last_row_of_batch(batch_label):
    assert np.flatnonzero(batch_label.defined).tolist() == [0, 3]


def test_label_resource_next_time_spans_cases(batch_label):
    assert (batch_label.values[batch_label.defined] / HOUR).tolist() == [2, 3]


def test_label_resource_next_time_current_value_skips_ties(batch_label):
    np.testing.assert_equal(batch_label.current / HOUR, [np.nan, 2, 2, 2, 3, 3])


def test_temporal_trains_only_on_labels_known_before_cutoff():
    problem = get_problem("temporal")
    (split,) = problem.splits
    assert problem.label.known_at[split.train | split.valid].max() < problem.events.time[split.test].min()


def test_temporal_tests_last_event_of_resource_at_horizon():
    problem = get_problem("temporal")
    (split,) = problem.splits
    _, y_true = split.get_test_samples(problem.events, problem.y_true, problem.unit)
    is_last = ~has_next(problem.events)[split.test]
    assert set(y_true.values[is_last]) == {split.horizon / HOUR}


def test_resource_prefix_has_no_label_for_last_event():
    problem = get_problem("resource-prefix")
    assert not problem.label.defined[problem.events.last_rows].any()


def test_live_tests_every_resource_with_earlier_event():
    problem = get_problem("live")
    for split in problem.splits:
        assert split.test.sum() == (problem.events.time[problem.events.first_rows] < split.as_of).sum()


def test_live_horizon_is_one_week():
    assert {split.horizon for split in get_problem("live").splits} == {WEEK}


def test_predict_naive_rules_includes_median_zero_lookup_and_persistence():
    expected = {NaiveRule.MEDIAN, NaiveRule.ZERO, NaiveRule.ACTIVITY_LOOKUP, NaiveRule.PERSISTENCE}
    assert set(predict_naive_rules(get_problem("temporal"))) == expected


@pytest.fixture(scope="module")
def model():
    return api.fit(build_resource_table(), task=TASK, model="baseline")


def test_predict_dates_next_activity_of_each_resource_after_as_of(model):
    worklist = model.predict(build_resource_table())
    assert (worklist["expected_next_activity"] > worklist["as_of"]).tolist() == [True] * 120


def test_predict_rejects_deadline(model):
    with pytest.raises(UserError, match="remaining-time model"):
        model.predict(build_resource_table(), deadline="2 days")
