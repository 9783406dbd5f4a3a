"""Groups the rankings that differ only in the fraction of the training cases."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace

from harness.leaderboard.ranking import Ranking
from harness.problems.protocols.train_fraction import split_train_fraction
from harness.scoring.results import BenchmarkKey


@dataclass(frozen=True)
class LearningCurve:
    """The rankings of one benchmark at two or more training fractions, with the same test rows."""

    #: The benchmark without the protocol setting `train_fraction`.
    benchmark_key: BenchmarkKey
    #: By ascending fraction.
    rankings: dict[float, Ranking]

    @property
    def display_names(self) -> dict[str, str]:
        """The display name of each ranked model, best first at the largest fraction."""
        return {
            results.model: ranking.get_display_name(results.model)
            for ranking in reversed(self.rankings.values())
            for results in ranking.ranked_results
        }


def find_learning_curves(rankings: Iterable[Ranking]) -> list[LearningCurve]:
    """Find the learning curves among the current `rankings`. All points of one have one refit policy."""
    groups: dict[tuple[BenchmarkKey, bool | None], dict[float, Ranking]] = defaultdict(dict)
    for ranking in rankings:
        if ranking.is_current and ranking.ranked_results:
            protocol, fraction = split_train_fraction(ranking.benchmark_key.protocol)
            groups[replace(ranking.benchmark_key, protocol=protocol), ranking.refit_policy][fraction] = (
                ranking
            )
    curves = [LearningCurve(key, dict(sorted(points.items()))) for (key, _), points in groups.items()]
    return [curve for curve in curves if len(curve.rankings) > 1]
