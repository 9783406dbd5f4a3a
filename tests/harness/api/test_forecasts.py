"""Forecasts on simulated tickets, compared with the later events."""

import io
import re

import numpy as np
import pandas as pd
import pytest

from harness import api
from harness.cli import main
from harness.logs.simulators.tickets import simulate_tickets
from tests.support import truncate_log
from zoo.errors import UserError

DAY = pd.Timedelta(days=1)
FULL_LOG = simulate_tickets(12_000)
TRUNCATED_LOG, OPEN_IDS = truncate_log(FULL_LOG, 0.6)
SHORT_LOG, _ = truncate_log(FULL_LOG, 0.15)
EXPORT_TIME = TRUNCATED_LOG["timestamp"].max()
START_TIMES, END_TIMES = (FULL_LOG.groupby("case")["timestamp"].agg(name) for name in ("min", "max"))


@pytest.fixture(scope="module")
def model():
    return api.fit(TRUNCATED_LOG, "remaining-time", "markov")


@pytest.fixture(scope="module")
def forecast(model):
    return model.forecast(TRUNCATED_LOG)


@pytest.fixture(scope="module")
def rolling_forecasts(model):
    """Weekly forecasts from six origins, with the `closing_actual` and `backlog_actual` of the full log."""
    table = pd.concat([model.forecast(FULL_LOG, as_of=EXPORT_TIME + days * DAY) for days in range(0, 90, 15)])
    periods = table[["from", "until"]].to_numpy()
    return table.assign(
        closing_actual=[END_TIMES.between(*period, inclusive="right").sum() for period in periods],
        backlog_actual=[((end >= START_TIMES) & (end < END_TIMES)).sum() for end in table["until"]],
    )


def test_forecast_ignores_events_after_as_of(model, forecast):
    pd.testing.assert_frame_equal(model.forecast(FULL_LOG, as_of=EXPORT_TIME), forecast)


@pytest.mark.parametrize("name", ["closing", "backlog"])
def test_forecast_intervals_cover_actual_counts(rolling_forecasts, name):
    # The errors within one forecast are correlated, so the effective sample size is about 6.
    assert rolling_forecasts.eval(f"{name}_low <= {name}_actual <= {name}_high").mean() >= 0.75


@pytest.mark.parametrize("name", ["closing", "backlog"])
def test_forecast_relative_interval_width_is_below_35_percent(rolling_forecasts, name):
    assert rolling_forecasts.eval(f"({name}_high - {name}_low) / {name}").median() < 0.35


@pytest.mark.parametrize("name", ["closing", "backlog"])
def test_forecast_total_is_sum_of_open_and_new_cases(rolling_forecasts, name):
    np.testing.assert_allclose(rolling_forecasts[name], rolling_forecasts.eval(f"{name}_open + {name}_new"))


def test_forecast_weeks_start_at_as_of_and_end_on_mondays(forecast):
    assert (forecast["from"][0], set(forecast["until"].dt.day_name())) == (EXPORT_TIME, {"Monday"})


def test_forecast_backlog_is_open_cases_plus_net_arrivals(forecast):
    net_arrivals = (forecast["arriving"] - forecast["closing"]).cumsum()
    np.testing.assert_allclose(forecast["backlog"], len(OPEN_IDS) + net_arrivals)


def test_forecast_groups_sum_to_total(model, forecast):
    grouped_forecast = model.forecast(TRUNCATED_LOG, by="Priority")
    np.testing.assert_allclose(grouped_forecast.groupby("until")["backlog"].sum(), forecast["backlog"])


def test_forecast_backlog_is_largest_for_low_priority(model):
    assert (
        model.forecast(TRUNCATED_LOG, by="Priority").groupby("priority")["backlog"].mean().idxmax() == "Low"
    )


def test_forecast_groups_arrivals_by_first_value(model):
    arrivals = model.forecast(TRUNCATED_LOG, by="activity").groupby("activity")["arriving"].sum()
    assert arrivals.index[arrivals > 0].tolist() == ["Opened"]


def test_forecast_arrival_rate_is_unchanged_by_as_of_after_export_time(model, forecast):
    later_forecast = model.forecast(TRUNCATED_LOG, as_of=EXPORT_TIME + 17 * DAY)
    assert later_forecast["arriving"].iloc[-1] == pytest.approx(forecast["arriving"].iloc[-1], rel=0.05)


@pytest.fixture(scope="module")
def date_only_run():
    """A log with dates only and no weekend arrivals, a cutoff date, and a model fitted up to that date."""
    table = FULL_LOG.assign(timestamp=FULL_LOG["timestamp"].dt.normalize())
    table, cutoff = table[table["case"].map(START_TIMES).dt.day_of_week < 5], EXPORT_TIME.normalize()
    return table, cutoff, api.fit(table[table["timestamp"] <= cutoff], "remaining-time", "markov")


@pytest.fixture(scope="module")
def daily_forecast(date_only_run):
    table, cutoff, model = date_only_run
    return model.forecast(table, as_of=cutoff, period="day")


def test_forecast_has_arrivals_only_on_weekdays_for_date_only_log(daily_forecast):
    assert ((daily_forecast["arriving"] > 0) == (daily_forecast["from"].dt.day_of_week < 5)).all()


def test_forecast_daily_closings_are_near_actual_for_date_only_log(date_only_run, daily_forecast):
    closing_dates = date_only_run[0].query("activity == 'Closed'")["timestamp"]
    actual = closing_dates.value_counts().reindex(daily_forecast["from"])
    assert (daily_forecast["closing"] - actual.to_numpy()).abs().mean() < 0.25 * actual.mean()


def test_forecast_marks_partial_first_period(forecast):
    assert forecast["is_partial"].tolist() == [True] + [False] * 7
    assert any(note.startswith("The first period is partial") for note in forecast.attrs["notes"])


def test_forecast_from_monday_midnight_has_no_partial_period(model):
    assert not model.forecast(TRUNCATED_LOG, as_of="2024-03-04T00:00")["is_partial"].any()


def test_forecast_states_error_of_only_period_as_partial(model):
    assert (
        "mean error per partial week" in model.forecast(SHORT_LOG, period="week", periods=1).attrs["accuracy"]
    )


def test_forecast_as_of_within_log_does_not_report_log_end(model):
    pause_start = SHORT_LOG["timestamp"].max() - 5 * DAY
    log = SHORT_LOG[~SHORT_LOG["timestamp"].between(pause_start, pause_start + 3 * DAY)]
    notes = model.forecast(log, as_of=str(pause_start + 2 * DAY), period="day").attrs["notes"]
    assert not [note for note in notes if note.startswith("The log ends")]


def test_forecast_states_error_below_naive_rule(forecast):
    error, naive_error = forecast.loc[
        ~forecast["is_partial"], ["closing_error", "closing_naive_error"]
    ].mean()
    assert error < naive_error
    assert f"{error:.1f} closings (naive rule: {naive_error:.1f})" in forecast.attrs["notes"][-1]


@pytest.mark.parametrize("scale", [0, 1.2])
def test_forecast_arrival_scale_multiplies_only_new_cases(model, forecast, scale):
    scenario = model.forecast(TRUNCATED_LOG, arrival_scale=scale)
    new_columns, open_columns = ["arriving", "closing_new", "backlog_new"], ["closing_open", "backlog_open"]
    np.testing.assert_allclose(scenario[new_columns], scale * forecast[new_columns], atol=1e-9)
    np.testing.assert_allclose(scenario[open_columns], forecast[open_columns])
    assert "This assumes that cases take as long as they do now" in scenario.attrs["notes"][-2]


def test_forecast_milestone_model_counts_milestones_as_closings():
    table = TRUNCATED_LOG[TRUNCATED_LOG["case"].str.endswith("0")]
    closed_table = table[table["activity"] != "Closed"]
    actual, expected = (
        api.fit(log, task, "baseline").forecast(log, as_of=EXPORT_TIME, period="week")["backlog_naive_error"]
        for log, task in [(table, "remaining-time:until=Resolved"), (closed_table, "remaining-time")]
    )
    np.testing.assert_allclose(actual, expected)


@pytest.fixture(scope="module")
def batch_forecast(model):
    return model.forecast(TRUNCATED_LOG, cases=sorted(OPEN_IDS)[::8], periods=100)


def test_forecast_cases_counts_match_actual_counts(batch_forecast):
    end_times = END_TIMES[sorted(OPEN_IDS)[::8]]
    actual = np.array([(end_times < until).sum() for until in batch_forecast["until"]])
    np.testing.assert_allclose(batch_forecast["done"], actual, atol=0.2 * len(end_times))
    assert (batch_forecast["done_95"] <= actual).mean() > 0.9


@pytest.mark.parametrize("percent", [50, 85, 95])
def test_forecast_cases_date_agrees_with_counts(batch_forecast, percent):
    is_all_done = batch_forecast[f"done_{percent}"] == len(sorted(OPEN_IDS)[::8])
    assert is_all_done.any()
    assert (is_all_done == (batch_forecast["until"] >= batch_forecast[f"all_done_{percent}"])).all()


def test_forecast_cases_states_backtest_coverage(model):
    note = model.forecast(TRUNCATED_LOG, cases=sorted(OPEN_IDS)[:5]).attrs["accuracy"]
    assert re.search(r"\(origins: \d+\), the uncalibrated 85% date .* of size 5 was met in \d+%", note)


def test_forecast_cases_counts_completed_cases_as_done(model):
    table = model.forecast(TRUNCATED_LOG, cases=["T1", "T2", "T2"])
    assert (set(table["done_95"]), set(table["probability_all_done"].round(9))) == ({2}, {1})


def test_forecast_command_reads_cases_from_worklist(model, tmp_path, capsys):
    log_path, cases_path = tmp_path / "log.csv", tmp_path / "batch.csv"
    TRUNCATED_LOG.to_csv(log_path, index=False)
    pd.DataFrame({"risk": 0.5, "case": sorted(OPEN_IDS)[:10]}).to_csv(cases_path, index=False)
    with pytest.raises(SystemExit, match="0"):
        main(["forecast", str(model.save(tmp_path / "model")), str(log_path), "--cases", str(cases_path)])
    table = pd.read_csv(io.StringIO(capsys.readouterr().out))
    np.testing.assert_allclose(table["done"] + table["backlog"], 10, atol=0.11)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"as_of": "2024-01-21"},
            r"19.9 days of history, .* needs at least 28. Export 9 more days, or use --period day",
        ),
        ({"as_of": "2024-01-11", "period": "day"}, "by day needs at least 14"),
        ({"as_of": "2030-01-01"}, "days after the end of the log"),
        ({"periods": 0}, "--periods must be an integer from 1 to 400"),
        ({"arrival_scale": -1}, "--arrival-scale must be a factor"),
        ({"arrival_scale": float("nan")}, "--arrival-scale must be a factor"),
        ({"holidays": "XX"}, "unknown country code"),
        ({"cases": []}, "has no case id"),
        ({"cases": ["T1", "X9"]}, "1 of the 2 ids in --cases are not in the log .*'X9'"),
        ({"cases": "missing.txt"}, "is not a file"),
        ({"cases": ["T1"], "by": "priority"}, "--by does not apply"),
    ],
)
def test_forecast_rejects_invalid_option(model, options, message):
    with pytest.raises(UserError, match=message):
        model.forecast(SHORT_LOG, **{"period": "week"} | options)
