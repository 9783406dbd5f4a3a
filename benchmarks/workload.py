"""Runs the suite `workload` with Chronos-2 as a further peer, and prints each metric by model and log.

Usage: make workload ARGS="[--log LOG]... [--model MODEL]..."

The tables include the store's earlier results on the same logs, so `--model auto` runs only that model.
"""

import argparse
from pathlib import Path

import pandas as pd
from scipy.stats import gmean

from harness import api
from harness.benchmark.suites import read_suite

_CHRONOS_PATH = Path(__file__).with_name("workload_chronos.py")
PEERS = [str(_CHRONOS_PATH), f"{_CHRONOS_PATH}:joint=false"]
_METRICS = ["pinball_ratio", "pinball_loss", "arriving_ratio", "closing_ratio", "backlog_ratio", "coverage"]


def build_metric_table(scores: pd.DataFrame, metric: str) -> pd.DataFrame:
    """Tabulate the mean of `metric` over origins by log and model, with a last row that averages the logs.

    That mean is arithmetic for `coverage`, and otherwise geometric. It is NaN if a model lacks a log.
    """
    table = scores[scores["metric"] == metric].pivot_table("value", "dataset", "model")
    if metric == "coverage":
        table.loc["mean"] = table.mean(skipna=False)
        return table
    table.loc["geometric mean"] = gmean(table)
    return table.sort_values("geometric mean", axis="columns")


def main() -> None:
    _, (config,) = read_suite("workload")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--log", action="append", help="a catalogue name, file or card; default: the suite's")
    parser.add_argument("--model", action="append", help="default: the suite's models and Chronos-2")
    arguments = parser.parse_args()
    models = arguments.model or [*config.models, *PEERS]
    summary = api.benchmark(arguments.log or config.logs, task="workload", model=models)
    for metric in _METRICS:
        print(f"\n{metric}\n{build_metric_table(summary.scores, metric).round(3).to_string()}")
    for message in [*summary.leaderboard.skip_reasons, *summary.failures]:
        print(f"Missing: {message}")


if __name__ == "__main__":
    main()
