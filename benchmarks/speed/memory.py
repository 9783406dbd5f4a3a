"""Measure the peak memory of reading, `auto` and the default benchmark, on which the input limits are based.

Each part runs on a simulated log of two sizes, in new processes, and extrapolates linearly to the limits.
With `--log`, it measures `inspect` on existing files instead.
"""

import contextlib
import multiprocessing
import resource
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd
from repetitions import build_parser, compute_medians, parse_part_arguments

from harness import api
from harness.logs.simulators.orders import simulate_orders
from zoo import limits
from zoo.model import Training

_EVENTS_PER_CASE = 8.4
_CASE_CARDINALITIES, _EVENT_CARDINALITIES = (2, 4, 8, 20, 60, 150, 2000), (3, 10, 50, 600)
_XES_KEYS = {"case": "concept:name", "activity": "concept:name", "timestamp": "time:timestamp"}


def simulate_wide_log(event_count: int) -> pd.DataFrame:
    """Simulate orders with 21 columns, as many as BPIC 2019 has. One is an event id."""
    table, rng = simulate_orders(round(event_count / _EVENTS_PER_CASE)).table, np.random.default_rng(0)
    cases = table["case"].cat.codes.to_numpy()
    for scope, owners, cardinalities in (
        ("case:", cases, _CASE_CARDINALITIES),
        ("", np.arange(len(table)), _EVENT_CARDINALITIES),
    ):
        for cardinality in cardinalities:
            names = [f"category_{index:04}" for index in range(cardinality)]
            codes = rng.integers(cardinality, size=owners.max() + 1)[owners]
            table[f"{scope}group_{cardinality}"] = pd.Categorical.from_codes(codes, names)
    table["cost"] = rng.lognormal(4, 1, len(table)).round(2)
    table["quantity"] = rng.integers(1, 100, len(table))
    table["event_id"] = "event_" + pd.Series(rng.permutation(len(table))).astype("str")
    return table.sort_values(["case", "timestamp"], kind="stable")


def write_xes(table: pd.DataFrame, path: Path) -> None:
    """Write `table`, which is sorted by case and has no character that XML escapes, as XES."""

    def format_attributes(names: list[str]) -> pd.Series:
        text = pd.Series("", table.index, dtype="str")
        for name in names:
            key = _XES_KEYS.get(name, name.removeprefix("case:"))
            text += (f'<string key="{key}" value="' + table[name].astype("str") + '"/>\n').fillna("")
        return text

    case_columns = [name for name in table if name.startswith("case")]
    is_first = ~table["case"].duplicated()
    starts = ("</trace>\n<trace>\n" + format_attributes(case_columns)).where(is_first, "")
    events = starts + "<event>\n" + format_attributes(list(table.columns.drop(case_columns))) + "</event>\n"
    with path.open("w") as file:
        file.write("<log>\n<trace>\n")
        file.writelines(events)
        file.write("</trace>\n</log>\n")


WRITERS: dict[str, Callable[[pd.DataFrame, Path], object]] = {
    ".csv": lambda table, path: table.to_csv(path, index=False),
    ".parquet": lambda table, path: table.to_parquet(path, index=False),
    ".xes": write_xes,
    ".json": lambda table, path: table.to_json(path, orient="records", date_format="iso"),
}


def write_log(event_count: int, path: Path) -> tuple[int, int]:
    """Write a simulated log in the format of the suffix of `path`, and return its row and column counts."""
    table = simulate_wide_log(event_count)
    WRITERS[path.suffix](table.astype(dict.fromkeys(table.select_dtypes("category"), "str")), path)
    return table.shape


def stop_after_first_step() -> contextlib.AbstractContextManager[object]:
    """Return a context in which each fit ends after one round or epoch. Later ones reuse its memory."""

    def get_report(data: Training) -> Callable[[int, float], bool]:
        return lambda step, loss: vars(data)["report"](step, loss) and False

    report = property(get_report, lambda data, callback: vars(data).update(report=callback))
    return mock.patch.object(Training, "report", report)


def run_default_benchmark(path: Path) -> None:
    with stop_after_first_step():
        assert not api.benchmark(path).failures


def fit_auto(path: Path, task: str) -> None:
    """Fit `auto`, with a time budget that skips no member."""
    with stop_after_first_step():
        api.fit(path, task=task, model="auto:seconds=1000000")


def inspect_log(path: Path) -> None:
    api.inspect(path)


#: The function, the file's suffix and the two event counts of each part.
PARTS: dict[str, tuple[Callable[[Path], None], str, tuple[int, int]]] = {
    "csv": (inspect_log, ".csv", (150_000, 450_000)),
    "parquet": (inspect_log, ".parquet", (150_000, 450_000)),
    "xes": (inspect_log, ".xes", (100_000, 300_000)),
    "json": (inspect_log, ".json", (30_000, 90_000)),
    "next-activity": (partial(fit_auto, task="next-activity"), ".parquet", (40_000, 120_000)),
    "remaining-time": (partial(fit_auto, task="remaining-time"), ".parquet", (40_000, 120_000)),
    "benchmark": (run_default_benchmark, ".parquet", (100_000, 300_000)),
}


def measure_call(function: Callable[[Path], None], path: Path) -> dict[str, float]:
    """Call `function`, and return its CPU time in seconds and the process's peak memory in bytes."""
    start_time = time.process_time()
    function(path)
    peak_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    return {"seconds": time.process_time() - start_time, "bytes": peak_bytes}


def call_in_new_process[T](function: Callable[..., T], *arguments: Any) -> T:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def measure_log(function: Callable[[Path], None], path: Path, run_count: int) -> float:
    """Print the median CPU time and peak memory of `function(path)`, and return the latter in bytes."""
    runs = []
    for _ in range(run_count):
        with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
            runs.append(call_in_new_process(measure_call, function, path))
    medians = compute_medians(runs)
    print(f"{path.name}: {medians['seconds']:.1f} CPU-seconds, {medians['bytes'] / 1e6:,.0f} MB", flush=True)
    return medians["bytes"]


def measure_slopes(part: str, run_count: int) -> None:
    """Print the peak memory per event and per byte of input, and its extrapolation to the limits."""
    function, suffix, event_counts = PARTS[part]
    points = []
    for event_count in event_counts:
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory, f"{part}-{event_count}{suffix}")
            row_count, column_count = call_in_new_process(write_log, event_count, path)
            points.append([row_count, path.stat().st_size, measure_log(function, path, run_count)])
    rows, file_bytes, peak_bytes = np.diff(points, axis=0)[0]
    max_file_bytes = limits.MAX_DOCUMENT_BYTES if suffix == ".json" else limits.MAX_UNCOMPRESSED_BYTES
    max_rows = min(
        limits.MAX_EVENTS, limits.MAX_CELLS // column_count, int(max_file_bytes * rows / file_bytes)
    )
    max_bytes = points[-1][2] + (max_rows - points[-1][0]) * peak_bytes / rows
    print(
        f"{part}: {peak_bytes / rows:,.0f} bytes per event, {peak_bytes / file_bytes:.2f} per byte of input; "
        f"extrapolated to {max_rows:,} events: {max_bytes / 1e9:.1f} GB",
        flush=True,
    )


def main() -> None:
    parser = build_parser(__doc__)
    parser.add_argument("--log", type=Path, action="append", default=[], help="a file to inspect")
    arguments = parse_part_arguments(parser, PARTS)
    for path in arguments.log:
        measure_log(inspect_log, path.resolve(), arguments.runs)
    for part in () if arguments.log else arguments.parts:
        measure_slopes(part, arguments.runs)


if __name__ == "__main__":
    main()
