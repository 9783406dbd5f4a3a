"""Loads the scores reported in the literature from `benchmarks/published/<protocol>.csv`."""

import csv
import math
from collections import defaultdict
from dataclasses import dataclass
from decimal import Decimal
from functools import cache

from harness.common.directories import get_bundled_path
from harness.leaderboard.ranking import Ranking
from harness.scoring.comparison import Scores


@dataclass(frozen=True)
class PublishedScore:
    """One approach's score on one dataset and task, as its source reports it."""

    approach: str
    metric: str
    mean: float
    fold_scores: list[float]
    source: str
    #: Why the source's test rows may differ from ours, or empty.
    caveat: str
    #: Half a unit of the last digit that its source prints.
    rounding_error: float
    #: The standard deviation over folds, and the score of the source's naive baseline. NaN if not reported.
    standard_deviation: float = math.nan
    baseline: float = math.nan

    @property
    def scores(self) -> Scores:
        return Scores(self.mean, self.fold_scores, rounding_error=self.rounding_error)


@cache
def load_published_scores(protocol: str) -> dict[tuple[str, str], list[PublishedScore]]:
    """Load the published scores under `protocol`, keyed by (dataset, task).

    A row with the optional column `protocol` applies only to that specification, which may have settings.
    """
    name = protocol.partition(":")[0]
    path = get_bundled_path("benchmarks/published") / f"{name}.csv"
    rows = list(csv.DictReader(path.read_text(encoding="utf-8").splitlines())) if path.exists() else []
    rows = [row for row in rows if row.get("protocol", name) == protocol]
    # The files drop trailing zeros, so the value with the most decimals gives a source's precision.
    exponents: dict[tuple[str, str], int] = defaultdict(int)
    for row in rows:
        key = row["source"], row["metric"]
        exponents[key] = min(exponents[key], int(Decimal(row["mean"]).as_tuple().exponent))

    scores: dict[tuple[str, str], list[PublishedScore]] = {}
    for row in rows:
        source, metric, mean = row["source"], row["metric"], float(row["mean"])
        folds, rounding = list(map(float, row["folds"].split())), 10.0 ** exponents[source, metric] / 2
        optional = (float(row.get(name) or math.nan) for name in ("sd", "baseline"))
        score = PublishedScore(
            row["approach"], metric, mean, folds, source, row["caveat"], rounding, *optional
        )
        scores.setdefault((row["dataset"], row["task"]), []).append(score)
    return scores


def find_published_scores(ranking: Ranking) -> list[PublishedScore]:
    """Find the published scores for the benchmark and metrics of `ranking`.

    The list is empty for a user's file with a catalogue name, and for a log not read as its card specifies.
    """
    if not ranking.dataset.matches_published:
        return []
    benchmark, metrics = ranking.benchmark_key, ranking.metrics
    scores = load_published_scores(benchmark.protocol).get((benchmark.dataset, benchmark.task), [])
    return [score for score in scores if score.metric in metrics]
