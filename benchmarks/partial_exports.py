"""Compare the worklist's error on partial exports with that on the full export of the same day.

Prints one CSV row for each model and kind of export. Each model is fitted on the export that it predicts for.
Both errors cover the same cases: those that are open at the origin and appear in the partial export.
"""

import argparse
import logging
import sys

import pandas as pd

from harness import api
from harness.logs.log import open_log
from zoo.data.events import Categories
from zoo.data.time_limits import HORIZON_QUANTILE

_DAY = pd.Timedelta(days=1)


def load_events(source: str, end_activity: str) -> pd.DataFrame:
    """Read `source` into a table with the columns `case`, `activity`, `timestamp` and the attributes."""
    events = open_log(source, api.Reading(end_activity=end_activity)).events
    attributes = {
        name: column.text() if isinstance(column, Categories) else column
        for name, column in events.attributes.items()
    }
    columns = {"case": events.ids[events.sequence], "activity": events.activity.text()}
    return pd.DataFrame(attributes | columns | {"timestamp": events.time.view("datetime64[us]")})


def predict_remaining_days(
    export: pd.DataFrame, model_name: str, end_activity: str, origin: pd.Timestamp
) -> pd.Series:
    """Fit `model_name` on `export`, and return the median remaining days of its open cases at `origin`."""
    reading = api.Reading(case="case", activity="activity", timestamp="timestamp", end_activity=end_activity)
    model = api.fit(export, task="remaining-time", model=model_name, reading=reading)
    return model.predict(export, as_of=origin).set_index("case")["prediction"]


def compute_errors(
    events: pd.DataFrame, model_name: str, end_activity: str, window_days: float, quantiles: list[float]
) -> pd.DataFrame:
    """Return the absolute errors in days, with one row for each origin, kind of export and open case."""
    starts = events.groupby("case")["timestamp"].min()
    last_events = events.groupby("case")[["activity", "timestamp"]].last()
    ends = last_events["timestamp"].where(last_events["activity"] == end_activity)
    origins = [starts.quantile(quantile).normalize() for quantile in quantiles]
    horizon = min((ends - starts).quantile(HORIZON_QUANTILE), events["timestamp"].max() - max(origins)) / _DAY
    tables = []
    for origin in origins:
        full_export, window_start = events[events["timestamp"] < origin], origin - window_days * _DAY
        exports = {
            "window": full_export[full_export["timestamp"] >= window_start],
            "closed-plus-open": full_export[~full_export["case"].isin(ends.index[ends < window_start])],
        }
        is_open = (starts < origin) & ~(ends < origin)
        y_true = ((ends[is_open] - origin) / _DAY).fillna(horizon).clip(upper=horizon)
        full_prediction = predict_remaining_days(full_export, model_name, end_activity, origin)
        for kind, export in exports.items():
            prediction = predict_remaining_days(export, model_name, end_activity, origin)
            predictions = pd.DataFrame({"full_mae": full_prediction, "mae": prediction})
            # An open case that is missing from a worklist is scored as a prediction of zero.
            predictions = predictions.reindex(y_true.index).fillna(0).clip(upper=horizon)
            errors = predictions.sub(y_true, axis="index").abs()
            is_exported = y_true.index.isin(export["case"])
            errors.loc[~is_exported] = float("nan")
            tables.append(errors.assign(export=kind, exported_fraction=is_exported, horizon=horizon))
    return pd.concat(tables)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("log", help="a catalogue name or a path")
    parser.add_argument("--end-activity", required=True)
    parser.add_argument("--window-days", type=float, required=True)
    parser.add_argument("--models", nargs="+", default=["markov", "lightgbm"])
    parser.add_argument(
        "--origins", nargs="+", type=float, default=[0.6, 0.7, 0.8], help="quantiles of the case start times"
    )
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    events = load_events(arguments.log, arguments.end_activity)
    for index, name in enumerate(arguments.models):
        errors = compute_errors(
            events, name, arguments.end_activity, arguments.window_days, arguments.origins
        )
        scores = errors.groupby("export").mean().eval("ratio = mae / full_mae").assign(model=name)
        scores.round(3).to_csv(sys.stdout, header=index == 0)
        sys.stdout.flush()


if __name__ == "__main__":
    main()
