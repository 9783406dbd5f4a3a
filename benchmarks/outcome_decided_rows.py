"""Print the BPIC 2012 scores of the suite `outcome` without the prefixes that contain the last `O_` event.

Usage: python -m benchmarks.outcome_decided_rows DIRECTORY
DIRECTORY is the output of `ppm-zoo benchmark --suite outcome`.
"""

import sys
from pathlib import Path

import pandas as pd

from harness.logs.log import open_log
from harness.scoring.metrics import get_metric
from harness.scoring.predictions import to_metric_inputs
from zoo.data.scans import find_latest_row


def print_scores(output_directory: Path) -> None:
    """Print each result's `auc_by_length` on all test rows, and on those before the last `O_` event."""
    events, metric = open_log("bpic12").events, get_metric("auc_by_length")
    is_offer = events.activity.equals(*(name for name in events.activity.names if name.startswith("O_")))
    last_offer_rows = find_latest_row(events, is_offer)[events.last_rows]
    decided_lengths = pd.Series(events.position[last_offer_rows] + 1, events.ids)
    for path in sorted(output_directory.glob("predictions/bpic12/*/outcome-holdout/*-seed0.parquet")):
        table = pd.read_parquet(path)
        undecided = table[table["position"] < decided_lengths[table["sequence"].astype("str")].to_numpy()]
        score, undecided_score = (metric.compute_score(to_metric_inputs(rows)) for rows in (table, undecided))
        print(
            f"{path.parents[1].name} {path.stem}: {score:.3f}; "
            f"{undecided_score:.3f} on the {len(undecided) / len(table):.1%} of rows that are undecided"
        )


if __name__ == "__main__":
    print_scores(Path(sys.argv[1]))
