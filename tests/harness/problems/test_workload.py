"""The origins, counts and metrics of the task `workload`."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import mean_pinball_loss

from harness.fitting.results import compute_fold_scores
from harness.logs.log import open_log
from harness.logs.read_options import Reading
from harness.logs.simulators.tickets import simulate_tickets
from harness.problems.problem import Problem
from harness.problems.protocols import find_protocol
from harness.problems.tasks.task import UnsuitableError, find_task
from harness.scoring.predictions import to_metric_inputs
from harness.scoring.workload_metrics import QUANTILE_LEVELS
from zoo.inference.heads.base import ContractError
from zoo.models.counts.base import CountForecast, CountModel
from zoo.models.counts.monte_carlo import ThroughputMonteCarlo
from zoo.models.counts.naive import Naive

TABLE = simulate_tickets(600)
# Many events are then exactly at an origin.
DATE_TABLE = TABLE.assign(timestamp=TABLE["timestamp"].dt.floor("D"))
WEEK = pd.Timedelta(weeks=1)


def build_problem(table, protocol="live", **options):
    log = open_log(table, Reading(end_activity="Closed", **options))
    return Problem.from_task(log, find_task("workload"), find_protocol(protocol))


def count_weeks(table, edges):
    arrived, closed = (
        np.array([(table.loc[table["activity"] == name, "timestamp"] < edge).sum() for edge in edges])
        for name in ("Opened", "Closed")
    )
    return np.array([np.diff(arrived), np.diff(closed), (arrived - closed)[1:]])


def forecast_all_folds(problem, model):
    return problem.concat_folds(fold.forecast_with_counts(model) for fold in problem.workload.values())


def compute_mean_scores(problem, table):
    return {
        name: values.mean() for name, values in compute_fold_scores(problem, to_metric_inputs(table)).items()
    }


@pytest.fixture(scope="module")
def problem():
    return build_problem(TABLE)


def test_default_origins_are_six_mondays_between_start_quantiles(problem):
    starts = TABLE.groupby("case")["timestamp"].min()
    last = min(starts.quantile(0.85), starts.quantile(0.985) - 8 * WEEK)
    expected = pd.date_range(starts.quantile(0.45), last, 6).to_period("W").start_time
    assert pd.to_datetime(list(problem.workload), unit="us").tolist() == expected.tolist()


def test_origins_are_midnight_in_log_timezone():
    origins = pd.to_datetime(
        list(build_problem(TABLE, timezone="Europe/Berlin").workload), unit="us", utc=True
    )
    assert set(origins.tz_convert("Europe/Berlin").strftime("%a %H:%M")) == {"Mon 00:00"}


def test_protocol_settings_set_origins_and_week_count():
    folds = build_problem(TABLE, "live:cutoffs=0.3|0.5|0.7,horizon=21 days").workload.values()
    assert [fold.week_count for fold in folds] == [3, 3, 3]


@pytest.mark.parametrize("table", [TABLE, DATE_TABLE], ids=["times", "dates"])
def test_history_and_truth_match_direct_counts(table):
    for origin, fold in build_problem(table).workload.items():
        past_count = fold.history.shape[1]
        edges = pd.Timestamp(origin, unit="us") + np.arange(-past_count, 9) * WEEK
        actual = np.hstack([fold.history, fold.test_rows["truth"].to_numpy().reshape(3, 8)])
        assert actual.tolist() == count_weeks(table, edges).tolist()


def test_fold_cases_exclude_events_at_origin():
    for origin, fold in build_problem(DATE_TABLE).workload.items():
        assert len(fold.cases.events) == (DATE_TABLE["timestamp"] < pd.Timestamp(origin, unit="us")).sum()


def test_short_log_error_states_required_weeks():
    with pytest.raises(UnsuitableError, match=r"covers \d+ whole weeks, but 17 are required"):
        build_problem(simulate_tickets(100, days=20).query("timestamp < '2024-03-01'"))


def test_other_protocol_is_unsuitable():
    with pytest.raises(UnsuitableError, match="requires the protocol live, not temporal"):
        build_problem(TABLE, "temporal")


def test_pinball_loss_matches_sklearn(problem):
    table = forecast_all_folds(problem, ThroughputMonteCarlo())
    losses = [
        mean_pinball_loss(table["truth"], table[name], alpha=level) for name, level in QUANTILE_LEVELS.items()
    ]
    scores = compute_mean_scores(problem, table)
    assert [scores["pinball_05"], scores["pinball_loss"]] == pytest.approx([losses[0], np.mean(losses)])


def test_backlog_ratio_is_ratio_of_total_errors(problem):
    tables = [forecast_all_folds(problem, model) for model in (ThroughputMonteCarlo(), Naive())]
    error, naive_error = (
        table.query("series == 'backlog'").eval("abs(truth - prediction)").sum() for table in tables
    )
    assert compute_mean_scores(problem, tables[0])["backlog_ratio"] == pytest.approx(error / naive_error)


def test_naive_rule_has_ratios_of_one(problem):
    scores = compute_mean_scores(problem, forecast_all_folds(problem, Naive()))
    assert [value for name, value in scores.items() if name.endswith("_ratio")] == pytest.approx([1] * 5)


@pytest.mark.parametrize(
    ("point", "message"), [(np.ones(8), "returned the shapes"), (np.full((3, 8), np.nan), "returned NaN")]
)
def test_forecast_with_counts_rejects_invalid_output(problem, point, message):
    class InvalidModel(CountModel):
        def forecast(self, history, week_count, quantile_levels):
            return CountForecast(point, np.ones((3, 8, 5)))

    with pytest.raises(ContractError, match=message):
        forecast_all_folds(problem, InvalidModel())
