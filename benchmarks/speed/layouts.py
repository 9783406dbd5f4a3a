"""Measure the conversion of a changelog with a case table to events, from text columns as in a CSV file."""

import statistics
import tempfile
import time
from pathlib import Path

import pandas as pd
from repetitions import build_parser

from harness.logs.diagnostics.record import ReadDiagnostics
from harness.logs.layouts.conversion import convert_to_events
from harness.logs.read_options import Reading
from harness.logs.simulators.jira import simulate_jira_export
from harness.logs.sources import read_raw_table

_CHANGES_PER_CASE = 3.8


def measure_conversion(table: pd.DataFrame, options: Reading) -> float:
    """Return the CPU-seconds for detecting the layout, reading and joining the case table, and converting."""
    start_time = time.process_time()
    convert_to_events(table, options, ReadDiagnostics())
    return time.process_time() - start_time


def main() -> None:
    parser = build_parser(__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000, help="approximate number of changelog rows")
    arguments = parser.parse_args()
    issues, changelog = simulate_jira_export(round(arguments.rows / _CHANGES_PER_CASE))
    print(f"{len(changelog):,} changes of {len(issues):,} issues")
    with tempfile.TemporaryDirectory() as directory:
        issues_path, changelog_path = Path(directory, "issues.csv"), Path(directory, "changelog.csv")
        issues.to_csv(issues_path, index=False)
        changelog.to_csv(changelog_path, index=False)
        options = Reading(case_table=str(issues_path), end_activity="Done")
        table = read_raw_table(changelog_path)
        seconds = statistics.median(measure_conversion(table, options) for _ in range(arguments.runs))
    print(f"conversion: {seconds:.1f} CPU-seconds")


if __name__ == "__main__":
    main()
