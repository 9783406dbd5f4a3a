import numpy as np
import pandas as pd
import pytest

from harness.fitting.results import compute_naive_rule_scores
from harness.logs.catalogue.cards import load_card
from harness.logs.log import open_log
from harness.logs.simulators.orders import simulate_orders
from harness.logs.simulators.traces import build_trace_table
from harness.problems.protocols import find_protocol
from harness.problems.protocols.cross_validation import argsort_case_ids
from harness.problems.protocols.final import FinalFit
from harness.problems.protocols.window import EvaluationWindow
from harness.problems.tasks.task import UnsuitableError
from tests.support import (
    ROOT,
    build_problem,
    build_training_data,
    open_public_log,
    simulate_order_table,
    truncate_log,
)
from zoo.errors import UserError
from zoo.models.baseline import Baseline
from zoo.stats.censoring import compute_censoring_weights

PUBLISHED = pd.read_csv(ROOT / "benchmarks/published/cv5-folds.csv", dtype=str, keep_default_na=False)
with_each_task = pytest.mark.parametrize("task", ["next-activity", "remaining-time"])


def build_final_split(problem):
    return FinalFit().build_splits(problem.log, problem.events, problem.task, problem.label)[0]


def test_assign_folds_matches_published_fold_sizes():
    assert PUBLISHED["dataset"].nunique() == 12
    for name, folds in PUBLISHED.groupby("dataset"):
        counts, (cases, events) = load_card(name).counts, folds.iloc[:, 2:4].astype(int).T.to_numpy()
        assert np.bincount(find_protocol("cv5").assign_folds(cases.sum())).tolist() == cases.tolist()
        assert counts is None or (cases.sum(), events.sum()) == (counts.cases, counts.events)


def test_assign_folds_matches_snapshot():
    assert find_protocol("cv5").assign_folds(10).tolist() == [1, 0, 2, 4, 3, 1, 4, 2, 0, 3]


def test_cv5_applies_settings_and_changes_benchmark_key():
    default_problem, tenfold_problem = (
        build_problem(simulate_order_table(), protocol=name)
        for name in ("cv5", "cv5:folds=10,valid_share=0.1")
    )
    assert (len(tenfold_problem.splits), tenfold_problem.benchmark_key != default_problem.benchmark_key) == (
        10,
        True,
    )
    assert len(set(tenfold_problem.events.sequence[tenfold_problem.splits[0].valid])) == 14


def test_temporal_applies_test_share_setting():
    test_fractions = [
        build_problem(simulate_order_table(), protocol=f"temporal:test_share={fraction}")
        .splits[0]
        .test.mean()
        for fraction in (0.2, 0.5)
    ]
    assert test_fractions == pytest.approx([0.2, 0.5], abs=0.06)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("cv5:fold=3", "Did you mean 'folds'"),
        ("cv5:folds=1", "folds cannot be '1'"),
        ("temporal:name=x", "no temporal"),
    ],
)
def test_find_protocol_rejects_invalid_setting(spec, message):
    with pytest.raises(UserError, match=message):
        find_protocol(spec)


@pytest.mark.parametrize("name", PUBLISHED["dataset"].unique())
def test_cv5_matches_published_folds(name):
    problem = build_problem(open_public_log(name))
    events, actual = problem.events, []
    for fold, split in enumerate(problem.splits):
        ids = events.ids[
            [index for index in argsort_case_ids(events.ids) if split.test[events.first_rows[index]]]
        ]
        actual.append([name, str(fold), str(len(ids)), str(split.test.sum()), ids[0], ids[-1]])
    assert actual == PUBLISHED[PUBLISHED["dataset"] == name].to_numpy().tolist()


def test_argsort_case_ids_is_numeric_only_if_all_ids_are():
    assert argsort_case_ids(np.array(["10", "9", "007"])).tolist() == [2, 1, 0]
    assert argsort_case_ids(np.array(["10", "NA", "9", "Z"])).tolist() == [0, 2, 3, 1]


@with_each_task
def test_cv5_tests_each_row_once(task):
    problem = build_problem(simulate_order_table(), task)
    np.testing.assert_array_equal(sum(split.test for split in problem.splits), problem.label.defined)


@with_each_task
def test_cv5_partitions_have_disjoint_cases(task):
    problem = build_problem(simulate_order_table(), task)
    for split in problem.splits:
        partitions = [set(problem.events.sequence[rows]) for rows in (split.train, split.valid, split.test)]
        assert [len(partition) for partition in partitions] == [96, 24, 30]
        assert len(set.union(*partitions)) == 150


@with_each_task
def test_temporal_trains_only_on_labels_known_before_cutoff(task):
    table = simulate_orders(200, days=150).table
    problem = build_problem(table, task, "temporal")
    (split,), events = problem.splits, problem.events
    starts, ends = events.time[events.first_rows], events.time[events.last_rows]
    horizon = EvaluationWindow.from_log(problem.log, problem.task, 0.2).horizon
    assert np.mean(ends - starts <= horizon) == pytest.approx(0.955, abs=0.015)
    end = min(ends.max() - horizon, starts.max())
    cutoff = np.sort(starts)[int(0.8 * (starts <= end).sum())]
    in_window = (events.time >= cutoff) & (events.time <= end)
    np.testing.assert_array_equal(split.test, in_window & problem.label.defined)
    np.testing.assert_array_equal(
        split.train | split.valid, (problem.label.known_at < cutoff) & problem.label.defined
    )
    assert not (split.train & split.valid).any()
    assert build_training_data(problem).events.time.max() < cutoff
    assert (events.time[events.first][split.test] < cutoff).any()


def test_temporal_validates_on_latest_rows_for_event_level_label():
    problem = build_problem(simulate_orders(200, days=150).table, "next-activity", "temporal")
    (split,), events = problem.splits, problem.events
    assert events.time[split.train].max() <= events.time[split.valid].min()
    assert split.valid.sum() / (split.train | split.valid).sum() == pytest.approx(0.2, abs=0.005)


def test_temporal_validates_on_whole_cases_for_case_level_label():
    problem = build_problem(simulate_orders(200, days=150).table, "remaining-time", "temporal")
    (split,), events = problem.splits, problem.events
    assert not set(events.sequence[split.train]) & set(events.sequence[split.valid])


def test_temporal_censoring_weights_remove_short_case_bias():
    problem = build_problem(simulate_orders(20_000, days=100).table, "remaining-time", "temporal")
    true_median = np.median(problem.y_true[problem.label.defined])
    data, model = build_training_data(problem), Baseline()
    model.fit(data)
    assert problem.splits[0].stats["unfinished_share"] > 0.1
    assert np.median(data.only.train.values) < 0.87 * true_median
    assert model.constant == pytest.approx(true_median, rel=0.05)


def compute_rule_errors(table):
    problem = build_problem(table, "remaining-time", "temporal")
    return problem, {rule.kind: rule.fold_scores[0] for rule in compute_naive_rule_scores(problem)}


def test_temporal_error_is_robust_to_censoring_and_truncation():
    complete_table = simulate_orders(12_000, days=150).table
    censored_table, open_ids = truncate_log(complete_table)
    _, expected = compute_rule_errors(complete_table)
    for table in (censored_table[~censored_table["case"].isin(open_ids)], censored_table):
        assert compute_rule_errors(table)[1] == pytest.approx(expected, rel=0.1)


def test_temporal_uses_open_cases_only_as_capped_test_labels():
    censored_table, open_ids = truncate_log(simulate_orders(2000, days=150).table)
    problem, _ = compute_rule_errors(censored_table)
    (split,), is_open = problem.splits, np.isin(problem.events.ids, list(open_ids))[problem.events.sequence]
    y_true = split.get_test_samples(problem.events, problem.y_true, "days")[1]
    assert is_open[split.test].any()
    assert (y_true.values == y_true.horizon)[is_open[split.test]].all()
    assert (split.weights[split.test] == 1).all()
    final_split = build_final_split(problem)
    assert np.isfinite(
        problem.y_true[split.train | split.valid | final_split.train | final_split.valid]
    ).all()


@pytest.mark.parametrize(
    ("name", "prefix_count", "error"),
    [("helpdesk", 2579, 12.56), ("sepsis", 2519, 16.20), ("bpic12-o", 3778, 7.14)],
)
def test_holdout_matches_reference_prefix_count_and_median_mae(name, prefix_count, error):
    problem = build_problem(open_public_log(name), "remaining-time", "holdout")
    assert problem.splits[0].test.sum() == prefix_count
    assert compute_naive_rule_scores(problem)[0].fold_scores == pytest.approx([error], abs=0.006)


def test_holdout_splits_inner_events_by_case_start():
    problem = build_problem(simulate_order_table(100), protocol="holdout")
    (split,), events = problem.splits, problem.events
    partitions = [events.time[events.first][rows] for rows in (split.train, split.valid, split.test)]
    assert [len(set(starts)) for starts in partitions] == [64, 16, 20]
    assert partitions[0].max() < partitions[1].min() <= partitions[1].max() < partitions[2].min()
    assert sum(map(len, partitions)) == len(events) - 2 * 100


def test_temporal_adds_note_only_for_short_log():
    def get_notes(days):
        return " ".join(
            build_problem(simulate_orders(500, days=days).table, "remaining-time", "temporal").splits[0].notes
        )

    assert "too short for its cases" in get_notes(15)
    assert "too short" not in get_notes(365)


def test_compute_censoring_weights_matches_worked_example():
    ipcw = compute_censoring_weights(
        start_times=np.array([0, 0, 8, 8]), end_times=np.array([1, 5, 9, 13]), cutoff=10
    )
    assert (ipcw.weights.tolist(), ipcw.censored_fraction, ipcw.covered_fraction) == ([1, 2, 1, 0], 0.25, 1)


def test_cap_total_weight_limits_sum_to_started_case_count():
    rng = np.random.default_rng(0)
    ends = rng.integers(10_000, 11_000, 500)
    starts = ends - rng.exponential(1500, 500).astype(int)
    ipcw = compute_censoring_weights(starts, ends, cutoff=10_500)
    capped, is_completed = ipcw.cap_total_weight(), ends < 10_500
    assert ipcw.covered_fraction > 1.2
    assert capped.weights.sum() == pytest.approx((starts < 10_500).sum())
    assert capped.weights[is_completed].min() >= 1
    assert not capped.weights[~is_completed].any()


@pytest.mark.parametrize(
    ("task", "protocol", "expected"),
    [
        ("next-activity", "temporal", True),
        ("next-time", "temporal", True),
        ("remaining-time", "temporal", False),
        ("suffix", "temporal", False),
        ("next-activity", "cv5", False),
    ],
)
def test_for_later_is_set_only_for_chronological_event_level_tasks(task, protocol, expected):
    problem = build_problem(simulate_orders(60).table, task, protocol)
    assert build_training_data(problem).only.for_later is expected


def test_final_fit_is_chronological_only_with_open_cases():
    def is_chronological(table):
        problem = build_problem(table)
        return build_final_split(problem).is_chronological

    assert is_chronological(truncate_log(simulate_order_table(300), 0.6)[0])
    assert not is_chronological(simulate_order_table(300))


def test_build_checked_splits_rejects_too_few_cases():
    with pytest.raises(UnsuitableError, match="6 sequences are too few"):
        build_problem(open_log(build_trace_table(["AB"] * 6)))


@pytest.mark.parametrize("name", ["temporal", "live"])
def test_find_protocol_rejects_explicit_cutoff_as_setting(name):
    with pytest.raises(UserError, match=f"{name} setting 'cutoff'"):
        find_protocol(f"{name}:cutoff=5")
