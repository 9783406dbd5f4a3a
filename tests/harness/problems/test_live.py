"""Tests of the protocol `live`."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from harness import api
from harness.fitting.fits import run_job
from harness.fitting.jobs import build_job
from harness.fitting.model_spec import ModelSpec
from harness.fitting.options import RunOptions
from harness.fitting.results import create_unscored_result, score_fits
from harness.logs.log import open_log
from harness.logs.simulators.tickets import simulate_tickets
from harness.logs.simulators.traces import build_trace_table
from harness.problems.tasks.task import UnsuitableError
from harness.scoring.metrics import get_metric
from harness.scoring.resampling import compute_bootstrap_scores
from tests.support import build_problem, open_public_log, simulate_order_table, truncate_log
from zoo import registry

pytestmark = pytest.mark.usefixtures("workdir")
TICKETS = simulate_tickets(600)


def fit_fold(problem, model, fold=0):
    return run_job(
        build_job([(problem, problem.splits[fold])], fold, ModelSpec.from_text(model), RunOptions())
    )


@pytest.mark.parametrize(
    ("name", "horizon", "open_case_counts", "mae", "brier"),
    [
        ("helpdesk", 58.0, [205, 253, 202, 249], 6.69, 0.076),
        ("sepsis", 163.8, [83, 81, 91, 81], 54.0, 0.239),
        ("bpic20-domestic", 29.2, [210, 340, 149, 252], 6.77, 0.159),
        ("servicenow", 36.1, [2686, 2673, 2766, 2503], 8.29, 0.162),
    ],
)
def test_live_baseline_matches_reference_scores(name, horizon, open_case_counts, mae, brier):
    problem = build_problem(open_public_log(name), "remaining-time", "live")
    fits = [fit_fold(problem, "baseline", fold) for fold in range(4)]
    means = score_fits(create_unscored_result(problem, "baseline", 0, ""), problem, fits)[
        0
    ].compute_mean_scores()
    assert [split.test.sum() for split in problem.splits] == open_case_counts
    assert means["horizon_days"] == pytest.approx(horizon, rel=0.01)
    assert (means["mae_days"], means["brier"]) == pytest.approx((mae, brier), rel=0.02)


def test_get_test_samples_labels_all_open_cases_of_censored_log():
    table, _ = truncate_log(TICKETS, 0.7)
    problem = build_problem(table, "remaining-time", "live")
    starts, ends = (TICKETS.groupby("case")["timestamp"].agg(aggregation) for aggregation in ("min", "max"))
    for split in problem.splits:
        as_of = pd.Timestamp(split.as_of, unit="us")
        prefixes, y_true = split.get_test_samples(problem.events, problem.y_true, "days")
        ids = problem.events.ids[problem.events.sequence[prefixes.rows]]
        assert set(ids) == set(starts.index[(starts < as_of) & (ends >= as_of)])
        np.testing.assert_allclose(
            y_true.values, np.minimum((ends[ids] - as_of) / pd.Timedelta(days=1), y_true.horizon)
        )


@pytest.mark.parametrize("model", ["markov", "lightgbm:rounds=10", "random-forest:trees=5"])
def test_live_predictions_ignore_events_after_origin(model):
    log = open_log(TICKETS)
    problem = build_problem(log, "remaining-time", "live:cutoffs=0.5,horizon=30")
    times = log.events.time
    starts_after_origin = times[log.events.first] >= problem.splits[0].as_of
    delayed_times = np.where(
        (times >= problem.splits[0].as_of) & ~starts_after_origin, times + 9 * 86_400 * 10**6, times
    )
    delayed_problem = build_problem(
        replace(log, events=replace(log.events, time=delayed_times)), "remaining-time", problem.protocol.name
    )
    first, second = (
        fit_fold(variant, model).read_predictions("remaining-time") for variant in (problem, delayed_problem)
    )
    assert (first["truth"] != second["truth"]).any()
    pd.testing.assert_frame_equal(*(table[["prediction", "lower", "upper"]] for table in (first, second)))


def test_benchmark_rejects_noncausal_and_unsupported_models(monkeypatch):
    for name in ("LookaheadSurvivalModel", "ClassificationOnlyModel"):
        monkeypatch.setitem(registry.BUILT_IN, name.lower(), (f"tests.faulty_models:{name}", ""))
    summary = api.benchmark(
        TICKETS,
        task="remaining-time",
        model=["lookaheadsurvivalmodel", "classificationonlymodel", "baseline"],
    )
    assert "not causal" in summary.failures[0]
    assert (
        "--protocol temporal" in summary.standings.set_index("model").loc["classificationonlymodel", "note"]
    )


def test_live_shifts_origins_earlier_for_short_log():
    problem = build_problem(truncate_log(simulate_tickets(600, days=45))[0], "remaining-time", "live")
    assert problem.splits[0].stats["horizon_days"] > 14
    assert "shifted earlier" in problem.splits[0].notes[-1]


@pytest.mark.parametrize(
    ("table", "task", "message"),
    [
        (simulate_order_table(50), "next-activity", "requires a time task"),
        (build_trace_table(["AB"] * 50), "remaining-time", "no case is open"),
        (build_trace_table(["A"] * 50), "remaining-time", "zero duration"),
    ],
)
def test_live_rejects_unsuitable_task_or_log(table, task, message):
    with pytest.raises(UnsuitableError, match=message):
        build_problem(table, task, "live")


def test_compute_bootstrap_scores_resamples_case_jointly_across_origins():
    errors = np.tile(np.random.default_rng(0).exponential(size=200), 4)
    inputs = {"truth": errors, "prediction": np.zeros(800), "fold": np.repeat(np.arange(4), 200)}
    clustered_std, independent_std = (
        compute_bootstrap_scores(get_metric("mae"), inputs, ids).std()
        for ids in (np.arange(800) % 200, np.arange(800))
    )
    assert clustered_std / independent_std == pytest.approx(2, rel=0.15)


def test_splits_censors_training_labels_at_origin():
    api.splits(TICKETS, "remaining-time")
    rows = pd.read_parquet("splits/splits.parquet")
    train_rows = rows.query("part != 'test'")
    assert (
        train_rows["time"] + pd.to_timedelta(train_rows["label"], unit="D")
        <= train_rows["as_of"] + pd.Timedelta("1s")
    ).all()
    assert not train_rows["ended"].all()


def test_score_gives_zero_error_for_oracle_predictions():
    api.splits(TICKETS, "remaining-time")
    test_rows = pd.read_parquet("splits/splits.parquet").query("part == 'test'")
    test_rows.assign(prediction=test_rows["label"] + ~test_rows["ended"] * 99).to_csv(
        "oracle.csv", index=False
    )
    assert api.score(TICKETS, "oracle.csv", "remaining-time").standings["score"][0] == pytest.approx(
        0, abs=1e-9
    )
