"""Shared helpers of the timing scripts: command-line parsing and medians over repeated runs."""

import argparse
import statistics
from collections.abc import Collection, Mapping, Sequence


def build_parser(description: str | None) -> argparse.ArgumentParser:
    """Return an argument parser with the `--runs` option."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--runs", type=int, default=3, help="number of runs; the median is reported")
    return parser


def parse_part_arguments(parser: argparse.ArgumentParser, parts: Collection[str]) -> argparse.Namespace:
    """Parse the command line, with a positional `parts` argument that defaults to all of `parts`."""
    parser.add_argument("parts", nargs="*", default=list(parts), help=f"any of {', '.join(parts)}")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(parts):
        parser.error(f"unknown part {unknown.pop()!r}; choose from {', '.join(parts)}")
    return arguments


def compute_medians(runs: Sequence[Mapping[str, float]]) -> dict[str, float]:
    """Return the median of each metric over `runs`."""
    return {name: statistics.median(run[name] for run in runs) for name in runs[0]}
