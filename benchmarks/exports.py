"""Evaluate the tutorial's commands end to end on truncated public logs, against the events that followed.

Usage: exports.py [LOG]...  Prints the rows of `benchmarks/exports.csv`. Each log is truncated when 60% of
its cases have started, and passed to the commands as a CSV file with default options.
"""

import contextlib
import io
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import requests

from harness.logs.log import open_log
from harness.logs.sources import read_raw_table
from tests.support import start_model_server
from zoo.stats.survival import KaplanMeier

_DAY = pd.Timedelta(days=1)
_MODEL_URI = "models:/export-remaining-time@champion"
_MAX_SERVED_CASES = 200


def run_cli(*arguments: str) -> str:
    """Run `ppm-zoo` with `arguments`, and return its standard output."""
    program = str(Path(sys.executable).with_name("ppm-zoo"))
    return subprocess.run([program, *arguments], check=True, stdout=subprocess.PIPE, text=True).stdout


def evaluate_log(name: str) -> dict[str, object]:
    """Truncate the catalogue log `name`, benchmark and predict on it, and return its row of `exports.csv`."""
    log = open_log(name)
    events, case_column = log.events, log.schema.case
    times = pd.Series(events.time.view("datetime64[us]"))
    starts, ends = (times[rows].set_axis(events.ids) for rows in (events.first_rows, events.last_rows))
    cutoff = starts.sort_values().iloc[int(0.6 * len(starts))]
    truncated_log = read_raw_table(name).iloc[np.sort(events.source_row[times < cutoff])]
    truncated_log.to_csv("export.csv", index=False)

    print(run_cli("benchmark", "--log", "export.csv"), file=sys.stderr)
    scores = pd.read_csv("results/results.csv").query("task == 'remaining-time'")
    leaderboard = pd.read_csv("results/leaderboard.csv")
    champion = leaderboard.query("task == 'remaining-time' and champion")["model"].item()
    horizon = scores.query("metric == 'horizon_days'")["value"].max()
    fold_errors = scores.query("metric == 'mae_days' and model == @champion")["value"]
    worklist_csv = io.StringIO(run_cli("predict", _MODEL_URI, "export.csv"))
    worklist = pd.read_csv(worklist_csv, dtype={case_column: str}, index_col=case_column)
    as_of = pd.Timestamp(worklist["as_of"].iloc[0])

    remaining_days = ((ends - as_of) / _DAY)[(starts <= as_of) & (ends > as_of)]
    # An open case that is missing from the worklist is scored as a prediction of zero.
    predicted = worklist[["prediction", "lower", "upper"]].reindex(remaining_days.index, fill_value=0)
    baseline = _predict_kaplan_meier(starts, ends, as_of, remaining_days.index, horizon)
    y_true, clipped = remaining_days.clip(upper=horizon), predicted.clip(upper=horizon)
    served_events = truncated_log[truncated_log[case_column].isin(worklist.index[:_MAX_SERVED_CASES])]
    return {
        "log": name,
        "champion": champion,
        "horizon": horizon,
        "open": len(remaining_days),
        "listed": len(worklist),
        "stated": fold_errors.iloc[len(fold_errors) // 2 :].mean(),
        "real": (clipped["prediction"] - y_true).abs().mean(),
        "kaplan_meier": (baseline - y_true).abs().mean(),
        "real_uncapped": (predicted["prediction"] - remaining_days).abs().mean(),
        "coverage": y_true.between(clipped["lower"], clipped["upper"]).mean(),
        "served_gap": _compute_serving_difference(served_events, worklist, as_of),
    }


def _predict_kaplan_meier(
    starts: pd.Series, ends: pd.Series, as_of: pd.Timestamp, case_ids: pd.Index, horizon: float
) -> np.ndarray:
    """Predict the median remaining days of `case_ids` from their age, given the true censoring at `as_of`."""
    has_started = starts <= as_of
    durations = ((ends.clip(upper=as_of) - starts) / _DAY)[has_started]
    curve = KaplanMeier.fit(durations.to_numpy(), (ends <= as_of)[has_started].to_numpy())
    time_grid = np.linspace(0, horizon, 1001)
    survival = curve.evaluate_conditional_survival(durations[case_ids].to_numpy(), time_grid[:-1])
    return time_grid[(survival > 0.5).sum(axis=1)]


def _compute_serving_difference(events: pd.DataFrame, worklist: pd.DataFrame, as_of: pd.Timestamp) -> float:
    """Return the maximum absolute difference in `expected_end` between the server and `worklist`, in
    seconds.
    """
    table = events.astype(object).where(events.notna(), None).to_dict("split", index=False)
    with start_model_server(_MODEL_URI, f"sqlite:///{Path('mlflow.db').absolute()}", Path.cwd()) as url:
        request = {"dataframe_split": table, "params": {"as_of": str(as_of)}}
        response = requests.post(f"{url}/invocations", json=request)
    served = pd.DataFrame(response.json()["predictions"]).set_index(worklist.index.name)
    expected_ends = pd.to_datetime(worklist["expected_end"][served.index])
    differences = pd.to_datetime(served["expected_end"]) - expected_ends
    return float(differences.abs().max().total_seconds())


if __name__ == "__main__":
    for index, log_name in enumerate(sys.argv[1:] or ["helpdesk", "bpic20-domestic", "servicenow"]):
        with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
            row = pd.DataFrame([evaluate_log(log_name)])
        row.to_csv(sys.stdout, index=False, header=index == 0, float_format="%.4g")
        sys.stdout.flush()
