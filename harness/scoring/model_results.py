"""One model's results on one benchmark, averaged over seeds."""

from dataclasses import dataclass, replace

import numpy as np

from harness.scoring.budget import TuningBudget
from harness.scoring.comparison import Scores
from harness.scoring.results import BenchmarkKey, Result, UnrankedReason
from zoo.data.events import Array


@dataclass(frozen=True)
class ModelResults:
    """A model's finished results, one for each seed with the same tuning budget. Scores are their mean."""

    seed_results: list[Result]

    @property
    def model(self) -> str:
        return self.seed_results[0].model

    @property
    def unranked_reason(self) -> UnrankedReason | None:
        return self.seed_results[0].unranked_reason

    @property
    def has_valid_scores(self) -> bool:
        """Whether the scores measure the model's quality. That holds under either refit policy."""
        return self.unranked_reason in (None, UnrankedReason.REFIT_POLICY)

    @property
    def benchmark_key(self) -> BenchmarkKey:
        return self.seed_results[0].benchmark_key

    @property
    def is_external(self) -> bool:
        """Whether the predictions were imported or scored from a file, so that the store has no model."""
        return not self.seed_results[0].validation_scores

    def get_fold_scores(self, metric: str) -> Array:
        """Return the score by `metric` on each fold, with shape (n_folds,)."""
        return np.mean([result.get_fold_scores(metric) for result in self.seed_results], axis=0)

    def get_mean_score(self, metric: str) -> float:
        """Return the mean of `metric` over folds, or NaN if a result lacks that metric."""
        return float(self.get_fold_scores(metric).mean()) if self.has_metric(metric) else np.nan

    def has_metric(self, metric: str) -> bool:
        """Return whether every seed has scores by `metric`."""
        return all(result.get_fold_scores(metric) for result in self.seed_results)

    @property
    def primary_score(self) -> float:
        """The mean of the primary metric over folds, on all test rows."""
        return self.get_mean_score(self.benchmark_key.metric)

    def compute_std(self, metric: str | None = None) -> float:
        """Compute the sample standard deviation over folds or, with one fold, over seeds. NaN for one score.

        The default `metric` is the primary one.
        """
        metric = metric or self.benchmark_key.metric
        scores = [score for result in self.seed_results for score in result.get_fold_scores(metric)]
        if len(scores) < 2 or np.isnan(self.get_mean_score(metric)):
            return np.nan
        has_several_folds = len(scores) > len(self.seed_results)
        return float(np.std(self.get_fold_scores(metric) if has_several_folds else scores, ddof=1))

    @property
    def seed_std(self) -> float:
        """The sample standard deviation over seeds of the primary score, or NaN for one seed."""
        scores = [np.mean(result.get_fold_scores(self.benchmark_key.metric)) for result in self.seed_results]
        return float(np.std(scores, ddof=1)) if len(scores) > 1 else np.nan

    @property
    def length_scores(self) -> Array:
        """The primary metric at each prefix length, with shape (n_lengths,)."""
        by_seed = [[score.value for score in result.length_scores] for result in self.seed_results]
        return np.mean(by_seed, axis=0)

    @property
    def validation_score(self) -> float:
        """The primary metric on validation rows, or NaN for external predictions."""
        return float(np.mean([result.validation_scores or np.nan for result in self.seed_results]))

    @property
    def has_backtest(self) -> bool:
        """Whether every seed has separate selection and holdout scores."""
        return all(result.backtest for result in self.seed_results)

    def get_backtest_mean(self, field_name: str) -> Array:
        """Return the mean over seeds of the field `field_name` of `BacktestScores`."""
        return np.mean([getattr(result.backtest, field_name) for result in self.seed_results], axis=0)

    @property
    def selection_score(self) -> float:
        """The primary metric on the earlier half of the backtest or, without one, on validation rows."""
        score = self.get_backtest_mean("selection_score") if self.has_backtest else self.validation_score
        return float(score)

    @property
    def holdout_score(self) -> float:
        """The primary metric on the test rows that model selection did not use."""
        return float(self.get_backtest_mean("holdout_score")) if self.has_backtest else self.primary_score

    def get_scores(self, metric: str) -> Scores:
        """Return the scores by `metric` on all test rows. Only the primary metric has block scores."""
        if np.isnan(mean := self.get_mean_score(metric)):
            return Scores(mean)
        seed_blocks = [result.block_scores for result in self.seed_results]
        has_blocks = metric == self.benchmark_key.metric and all(seed_blocks)
        block_scores = np.mean(seed_blocks, axis=0).tolist() if has_blocks else []
        return Scores(mean, self.get_fold_scores(metric).tolist(), block_scores)

    def get_holdout_scores(self) -> Scores:
        """Return `holdout_score` with the block scores of the same rows."""
        if not self.has_backtest:
            return self.get_scores(self.benchmark_key.metric)
        block_scores = self.get_backtest_mean("holdout_block_scores").tolist()
        return Scores(self.holdout_score, block_scores=block_scores)

    @property
    def excludes_completed_cases(self) -> bool:
        """Whether the assessed rows omit prefixes of completed cases."""
        return all(result.assessed for result in self.seed_results)

    def get_assessed_scores(self) -> Scores:
        """Return the primary metric on the assessed rows, which a verdict cites, with its block scores."""
        if not self.excludes_completed_cases:
            return self.get_holdout_scores()
        seeds = [result.assessed for result in self.seed_results if result.assessed]
        block_scores = np.mean([scores.block_scores for scores in seeds], axis=0).tolist()
        return Scores(float(np.mean([scores.score for scores in seeds])), block_scores=block_scores)

    @property
    def budget(self) -> TuningBudget:
        """The tuning budget that all seeds share, with the hardware of each."""
        hardware = dict.fromkeys(result.budget.hardware for result in self.seed_results)
        return replace(self.seed_results[0].budget, hardware="; ".join(hardware))

    def get_mean_cost(self, field_name: str) -> float:
        """Return the mean `fit_seconds`, `latency_ms` or `peak_megabytes`, or NaN for untimed fits."""
        results = self.seed_results
        costs = [getattr(result, field_name) if result.fit_seconds else np.nan for result in results]
        return float(np.mean(costs))
