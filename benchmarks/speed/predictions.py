"""Time `predict` and `forecast` as commands, reasons for many cases, and unread columns, on simulated orders.

The script uses only the documented API, so the Python of another release's environment can run it too.
"""

import logging
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import chdir
from functools import partial

import numpy as np
import pandas as pd
from repetitions import build_parser, parse_part_arguments

from harness import api
from harness.logs.simulators.orders import simulate_orders

EXPLAINED_CASE_COUNT, UNREAD_COLUMN_COUNT = 20_000, 200


def measure_cpu_seconds(function: Callable[[], object], run_count: int) -> float:
    """Return the median CPU seconds that this process and its children use in a call of `function`."""
    seconds = []
    for _ in range(run_count):
        start_seconds = sum(os.times()[:4])
        function()
        seconds.append(sum(os.times()[:4]) - start_seconds)
    return statistics.median(seconds)


def simulate_export(case_count: int) -> pd.DataFrame:
    """Simulate `case_count` orders, and drop the last 10% of the events, which leaves some cases open."""
    table = simulate_orders(case_count, 3).table
    return table[table["timestamp"] <= table["timestamp"].quantile(0.9)]


def simulate_open_cases(case_count: int) -> pd.DataFrame:
    """Simulate orders, cut each at a random time before its end, and shift all those times to one."""
    table = simulate_orders(case_count, 4).table
    times = table.groupby("case", observed=True)["timestamp"]
    starts, ends = times.transform("min"), times.transform("max")
    cutoffs = starts + (ends - starts) * np.random.default_rng(0).random(case_count)[times.ngroup()]
    shifted_times = (table["timestamp"] + (ends.max() - cutoffs)).dt.floor("s")
    return table.assign(timestamp=shifted_times)[table["timestamp"] <= cutoffs]


def report_command_times(run_count: int) -> None:
    """Print the time of each command with a saved remaining-time `lightgbm`, on about 100,000 events."""
    simulate_export(13_000).to_csv("shop.csv", index=False)
    api.fit("shop.csv", task="remaining-time", model="lightgbm").save("time")
    for name in ("predict", "forecast"):
        argv = [sys.executable, "-m", "harness", name, "time", "shop.csv"]
        seconds = measure_cpu_seconds(
            partial(subprocess.run, argv, check=True, capture_output=True), run_count
        )
        print(f"`{name}` as a command: {seconds:.2f} CPU-s", flush=True)


def report_reason_time(run_count: int) -> None:
    """Print the time of a worklist in which every row has reasons, with a remaining-time `auto`."""
    model = api.fit(simulate_export(13_000), task="remaining-time", model="auto")
    cases = simulate_open_cases(EXPLAINED_CASE_COUNT)
    seconds = measure_cpu_seconds(partial(model.predict, cases, explain=True), run_count)
    print(f"reasons for {EXPLAINED_CASE_COUNT:,} cases: {seconds:.1f} CPU-s", flush=True)


def report_unread_column_times(run_count: int) -> None:
    """Print the time of a remaining-time `markov` worklist without and with columns that it never reads."""
    narrow, rng = simulate_export(2500), np.random.default_rng(0)
    codes = rng.integers(20, size=(UNREAD_COLUMN_COUNT, len(narrow)))
    # Half of the columns are numbers, and half are categories.
    columns = {
        f"field {i}": row if i % 2 else np.strings.add("v", row.astype(str)) for i, row in enumerate(codes)
    }
    wide = pd.concat([narrow, pd.DataFrame(columns, narrow.index)], axis="columns")
    seconds: dict[str, list[float]] = {"Python, from a DataFrame": [], "Python, from CSV": [], "command": []}
    for table, name in ((narrow, "narrow"), (wide, "wide")):
        table.to_csv(path := f"{name}.csv", index=False)
        (model := api.fit(table, task="remaining-time", model="markov")).save(name)
        argv = [sys.executable, "-m", "harness", "predict", name, path]
        calls = [
            partial(model.predict, table),
            partial(model.predict, path),
            partial(subprocess.run, argv, check=True, capture_output=True),
        ]
        for values, call in zip(seconds.values(), calls, strict=True):
            values.append(measure_cpu_seconds(call, run_count))
    for interface, (before, after) in seconds.items():
        print(
            f"{UNREAD_COLUMN_COUNT} unread columns on {len(narrow):,} events, {interface}: "
            f"from {before:.2f} to {after:.2f} CPU-s ({after / before:.1f} times)"
        )


if __name__ == "__main__":
    parts = {
        "commands": report_command_times,
        "reasons": report_reason_time,
        "columns": report_unread_column_times,
    }
    arguments = parse_part_arguments(build_parser(__doc__), parts)
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as directory, chdir(directory):
        for part in arguments.parts:
            parts[part](arguments.runs)
