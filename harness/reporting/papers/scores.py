"""The scores from which a paper's tables are built, independent of where they are stored."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from harness.common.naming import split_settings
from harness.leaderboard.leaderboard import Leaderboard
from harness.logs.catalogue.cards import list_card_names
from harness.scoring.model_results import ModelResults
from zoo.data.events import Array


@dataclass(frozen=True)
class ScoreRecord:
    """One model's test scores on one benchmark, averaged over seeds."""

    dataset: str
    task: str
    protocol: str
    #: The model name with its settings, such as `lightgbm:leaves=31`.
    model: str
    primary_metric: str
    #: The scores by metric, each with shape (n_folds,).
    fold_scores: Mapping[str, Array]
    #: The primary metric by prefix length.
    length_scores: Mapping[int, float] = field(default_factory=dict)
    #: This task's part of the fit time of all folds. It is NaN if the fits were not timed.
    total_fit_seconds: float = np.nan
    peak_megabytes: float = np.nan

    @classmethod
    def from_results(cls, results: ModelResults) -> Self:
        """Extract the scores and costs of `results`."""
        key, result = results.benchmark_key, results.seed_results[0]
        metrics = filter(results.has_metric, dict.fromkeys(score.metric for score in result.scores))
        fold_scores = {metric: results.get_fold_scores(metric) for metric in metrics}
        lengths = [score.length for score in result.length_scores]
        # The time of a multi-task fit is divided among its tasks.
        fit_count = len(fold_scores[key.metric]) / max(len(result.fitted_tasks), 1)
        return cls(
            *(key.dataset, key.task, key.protocol, results.model, key.metric, fold_scores),
            length_scores=dict(zip(lengths, results.length_scores.tolist(), strict=True)),
            total_fit_seconds=results.get_mean_cost("fit_seconds") * fit_count,
            peak_megabytes=results.get_mean_cost("peak_megabytes"),
        )

    @property
    def family(self) -> str:
        """The model name without its settings."""
        return self.model.partition(":")[0]

    @property
    def settings(self) -> dict[str, str]:
        """The settings in the model name. The free-text name of an external result has none."""
        return split_settings(self.model)[1] if "=" in self.model.partition(":")[2].split(",")[0] else {}

    def get_mean(self, metric: str = "") -> float:
        """Return the mean over folds of `metric` (default: the primary one), or NaN if it is missing."""
        return float(np.mean(self.fold_scores.get(metric or self.primary_metric, np.nan)))


@dataclass(frozen=True)
class PaperScores:
    """The score records of a run, or of the results page, with at most one for each benchmark and model."""

    records: Sequence[ScoreRecord]

    @classmethod
    def from_leaderboard(cls, leaderboard: Leaderboard) -> Self:
        """Collect the finished results, except on superseded data and on other data with a catalogue name."""
        card_names = list_card_names()
        rankings = [
            ranking
            for ranking in leaderboard.rankings
            if ranking.is_current and (ranking.dataset.matches_published or ranking.title not in card_names)
        ]
        return cls([ScoreRecord.from_results(item) for ranking in rankings for item in ranking.model_results])

    def select(self, **attributes: object) -> Self:
        """Keep the records that have all `attributes`, as in `select(protocol="cv5", family="snap")`."""
        items = attributes.items()
        return type(self)([row for row in self.records if all(getattr(row, k) == v for k, v in items)])

    def find_record(self, **attributes: object) -> ScoreRecord | None:
        """Return the first record that has all `attributes`, or `None` if that result was not run."""
        return next(iter(self.select(**attributes).records), None)

    def list_values(self, attribute: str) -> list[str]:
        """List the distinct values of `attribute`, such as `dataset` or `model`, sorted."""
        return sorted({getattr(record, attribute) for record in self.records})
