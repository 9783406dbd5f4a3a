"""Backtest `forecast --cases` on random batches of open cases, and `forecast --by` against the naive rule.

At each origin of the task `workload`, a model is fitted on the earlier events. Prints a CSV table for each
log. A batch's date is scored if it lies inside the log, so that the selection does not depend on the outcome.
"""

import argparse
import logging

import numpy as np
import pandas as pd

from harness import api
from harness.api.predictions import read_open_cases
from harness.logs.log import open_log
from harness.problems.protocols.weekly_origins import DEFAULT_WEEK_COUNT, select_weekly_origins
from zoo.data.events import Categories
from zoo.inference.deadlines.holiday_dates import Holidays
from zoo.inference.forecast.batches import CONFIDENCE_PERCENTS, BatchForecaster
from zoo.inference.forecast.case_curves import CaseCurves
from zoo.inference.forecast.periods import ForecastOptions, Periods
from zoo.inference.forecast.workload import build_forecast_table
from zoo.inference.open_cases import OpenCases
from zoo.inference.predictor import Predictor

_END_ACTIVITY, _BATCH_SIZES = "(end)", (10, 50)
_READ_OPTIONS = api.Reading(
    case="case", activity="activity", timestamp="timestamp", end_activity=_END_ACTIVITY
)
_HORIZON = pd.Timedelta(weeks=DEFAULT_WEEK_COUNT)


def build_table(source: str) -> pd.DataFrame:
    """Read `source`, `LOG` or `LOG@FIRST_START_DATE`, as an event table with a single end activity."""
    name, _, since = source.partition("@")
    log = open_log(name)
    events = log.events
    activities = events.activity.text()
    activities[events.last_rows[~log.case_status.is_open]] = _END_ACTIVITY
    columns = {
        name: column.text() if isinstance(column, Categories) else column
        for name, column in events.attributes.items()
    }
    columns |= {
        "case": events.ids[events.sequence],
        "activity": activities,
        "timestamp": events.time.view("datetime64[us]"),
    }
    table = pd.DataFrame(columns)
    return table[table.groupby("case")["timestamp"].transform("min") >= (since or "1970")]


def score_batches(
    predictor: Predictor, cases: OpenCases, table: pd.DataFrame, batch_count: int
) -> list[dict]:
    """Return for each random batch and confidence whether its date and its weekly counts held."""
    curves, open_indices = CaseCurves(predictor, cases), np.flatnonzero(cases.is_open)
    periods = Periods.from_options(ForecastOptions(period="week"), curves)
    forecaster = BatchForecaster.fit(curves, periods, Holidays(), cases.is_open)
    case_ids, rows, rng = cases.prefixes.events.ids, [], np.random.default_rng(0)
    end_times = table[table["activity"] == _END_ACTIVITY].set_index("case")["timestamp"]
    log_end = table["timestamp"].max()
    for size in np.repeat([size for size in _BATCH_SIZES if size <= len(open_indices)], batch_count):
        indices = rng.choice(open_indices, size, replace=False)
        forecast, _ = forecaster.tabulate_batch(np.isin(np.arange(len(case_ids)), indices))
        ends = end_times.reindex(case_ids[indices])
        done_counts = [(ends < until).sum() for until in forecast["until"]]
        row = {}
        for percent in CONFIDENCE_PERCENTS:
            date = forecast[f"all_done_{percent}"][0]
            row[f"date_{percent}"] = float((ends <= date).all()) if date <= log_end else np.nan
            row[f"count_{percent}"] = (forecast[f"done_{percent}"] <= done_counts).mean()
        rows.append({"size": size, **row})
    return rows


def compare_groups(predictor: Predictor, cases: OpenCases, table: pd.DataFrame, column: str) -> pd.DataFrame:
    """Return each group's closings over the horizon and its final backlog: forecast, actual and naive."""
    forecast = build_forecast_table(predictor, cases, ForecastOptions(by=column, period="week"))
    origin, by_group = forecast["from"].min(), forecast.groupby(column)
    events = table.assign(group=table.groupby("case")[column].ffill().fillna("(none)"))
    end_events = events[events["activity"] == _END_ACTIVITY]

    def count_closings(start: pd.Timestamp) -> pd.Series:
        return end_events[end_events["timestamp"].between(start, start + _HORIZON, "left")][
            "group"
        ].value_counts()

    def count_backlog(time: pd.Timestamp) -> pd.Series:
        latest = events[events["timestamp"] < time].drop_duplicates("case", keep="last")
        return latest[latest["activity"] != _END_ACTIVITY]["group"].value_counts()

    columns = {
        "closing": by_group["closing"].sum(),
        "actual_closing": count_closings(origin),
        "naive_closing": count_closings(origin - _HORIZON),
        "backlog": by_group["backlog"].last(),
        "actual_backlog": count_backlog(origin + _HORIZON),
        "naive_backlog": count_backlog(origin),
    }
    return pd.DataFrame(columns).fillna(0)


def run_backtest(source: str, model_name: str, batch_count: int, column: str | None) -> dict[str, float]:
    """Return the fraction of batches that held, and with `column` the groups' errors relative to naive."""
    table, batch_rows, group_tables = build_table(source), [], []
    scores: dict[str, float] = {}
    for origin in pd.to_datetime(
        select_weekly_origins(open_log(table, _READ_OPTIONS), None, DEFAULT_WEEK_COUNT), unit="us"
    ):
        export = table[table["timestamp"] < origin]
        predictor = api.fit(export, "remaining-time", model_name, reading=_READ_OPTIONS)._predictor
        cases = read_open_cases(predictor, export, None, origin)
        batch_rows += score_batches(predictor, cases, table, batch_count)
        if column in table:
            group_tables.append(compare_groups(predictor, cases, table, str(column)))
    for size, rows in pd.DataFrame(batch_rows).set_index("size").groupby("size"):
        scores |= {
            f"scored_dates_of_{size}": rows["date_85"].count(),
            **rows.mean().add_suffix(f"_of_{size}"),
        }
    for name in ("closing", "backlog") if group_tables else ():
        groups = pd.concat(group_tables)
        error, naive_error = (
            (groups[key] - groups[f"actual_{name}"]).abs().sum() for key in (name, f"naive_{name}")
        )
        scores[f"group_{name}_ratio"] = error / naive_error
    return scores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", nargs="+", help="catalogue names or paths; LOG@DATE omits the earlier cases")
    parser.add_argument("--by", help="a column to group by, in the logs that have it")
    parser.add_argument("--batches", type=int, default=8, help="the batches of each size at each origin")
    parser.add_argument("--model", default="auto")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    for log in arguments.logs:
        scores = run_backtest(log, arguments.model, arguments.batches, arguments.by)
        print(pd.Series(scores, name=log).round(3).to_frame().T.to_csv(index_label="log"), flush=True)


if __name__ == "__main__":
    main()
