"""Backtest the deadline risk under `--pause-status`, against a risk that ignores future pauses.

At each origin, a model is fitted on the earlier events, without attributes. It is scored on the open cases
that are not yet late, by whether they later breach the SLA. Prints one CSV row for each deadline.
"""

import argparse
import logging
import sys
import tempfile

import numpy as np
import pandas as pd

from harness import api
from harness.api.predictions import read_open_cases
from harness.logs.log import open_log
from harness.packaging.loading import load_packaged_predictor
from zoo.data.events import Events
from zoo.data.scans import compute_cumsum
from zoo.data.schema import Schema
from zoo.inference.deadline_risk import compute_case_deadlines, compute_deadline_risk
from zoo.inference.deadlines.columns import CaseColumns
from zoo.inference.deadlines.rules import DeadlineOptions, compute_deadlines
from zoo.inference.heads.duration import DurationHead
from zoo.inference.predictor import Predictor

_SCHEMA = Schema("case", "activity", "timestamp", infers_timezone=True)
_ORIGIN_QUANTILES = (0.4, 0.55, 0.7, 0.85)


def build_table(events: Events, end_activities: list[str], since: str) -> pd.DataFrame:
    """Return the events of the cases that start after `since`, up to each one's first end activity."""
    is_end = events.named(*end_activities)
    is_recent = events.time[events.first].view("datetime64[us]") >= np.datetime64(since)
    events = events.take((compute_cumsum(events, is_end) - is_end == 0) & is_recent)
    columns = {"case": events.ids[events.sequence], "activity": events.activity.text()}
    return pd.DataFrame(columns | {"timestamp": events.time.view("datetime64[us]")})


def find_breaches(table: pd.DataFrame, end_activities: list[str], options: DeadlineOptions) -> pd.Series:
    """Return for each case whether it breached the SLA before it ended, or before the log did."""
    events = _SCHEMA.read_events(table)
    has_ended = events.named(*end_activities)[events.last_rows]
    end_times = np.where(has_ended, events.time[events.last_rows], events.time.max())
    deadlines = compute_deadlines(options, CaseColumns(events, table, _SCHEMA), "days", end_times)
    return pd.Series(deadlines.is_breached, events.ids)


def fit_predictor(export: pd.DataFrame, end_activities: list[str], model_name: str) -> Predictor:
    """Fit `model_name` on `export`, and load it as it would be served."""
    model = api.fit(export, "remaining-time", model_name, reading=api.Reading(end_activity=end_activities))
    with tempfile.TemporaryDirectory() as directory:
        return load_packaged_predictor(model.save(directory))


def predict_risks(
    predictor: Predictor, export: pd.DataFrame, origin: pd.Timestamp, rules: list[DeadlineOptions]
) -> pd.DataFrame:
    """Return both risks for each rule and each open case of `export` that is not yet late."""
    cases, tables = read_open_cases(predictor, export, None, origin), []
    prefixes = cases.select_prefixes(cases.is_open)
    head, output = predictor.metadata.head, predictor.predict_output(prefixes)
    assert isinstance(head, DurationHead)
    for options in rules:
        deadlines = compute_case_deadlines(predictor.metadata, cases, prefixes, options)
        assert deadlines is not None
        columns = {
            "deadline": options.deadline,
            "case": prefixes.events.ids,
            "risk": compute_deadline_risk(predictor.metadata, prefixes, output, deadlines),
            "naive_risk": head.compute_deadline_risk(prefixes, output, deadlines.due_times),
        }
        tables.append(pd.DataFrame(columns)[~deadlines.is_breached].dropna())
    return pd.concat(tables)


def summarize_risks(rows: pd.DataFrame) -> pd.Series:
    """Compute the breach rate, and the mean and Brier score of both risks."""
    scores = {"cases": len(rows), "late": rows["is_late"].mean()}
    for name in ("risk", "naive_risk"):
        scores |= {name: rows[name].mean(), f"{name}_brier": ((rows[name] - rows["is_late"]) ** 2).mean()}
    return pd.Series(scores)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("log", help="a catalogue name or a path")
    parser.add_argument("--end-activity", required=True, nargs="+")
    parser.add_argument("--pause-status", required=True, nargs="+")
    parser.add_argument("--deadline", required=True, nargs="+")
    parser.add_argument("--since", default="1970-01-01", help="omit the cases that start before this date")
    parser.add_argument("--model", default="markov")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)

    end_activities = arguments.end_activity
    table = build_table(open_log(arguments.log).events, end_activities, arguments.since)
    rules = [DeadlineOptions(text, pause_statuses=arguments.pause_status) for text in arguments.deadline]
    tables = []
    for origin in table.groupby("case")["timestamp"].min().quantile(_ORIGIN_QUANTILES):
        export = table[table["timestamp"] <= origin]
        predictor = fit_predictor(export, end_activities, arguments.model)
        tables.append(predict_risks(predictor, export, origin, rules))
    breaches = {options.deadline: find_breaches(table, end_activities, options) for options in rules}
    is_late = pd.concat(breaches, names=["deadline", "case"]).rename("is_late")
    rows = pd.concat(tables).join(is_late, on=["deadline", "case"])
    rows.groupby("deadline", sort=False).apply(summarize_risks).round(3).to_csv(sys.stdout)


if __name__ == "__main__":
    main()
