"""Adds deadline scores to the results of a benchmark, from the fits of its later cutoffs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from harness.fitting.executors.pool import run_jobs
from harness.fitting.fits import FitFailure, Job
from harness.fitting.options import RunOptions
from harness.packaging.pyfunc import build_model_metadata
from harness.problems.deadline_config import NO_DEADLINE_TASK_MESSAGE, DeadlineConfig, can_score_deadline
from harness.problems.problem import Problem
from harness.problems.tasks.task import UnsuitableError
from harness.promotion.backtest import FitError
from harness.promotion.deadlines.history import CaseHistory
from harness.promotion.deadlines.replay import iter_worklists, list_worklist_times, score_worklists
from harness.scoring.deadline_results import DeadlineScores
from harness.store import runs
from harness.store.connection import Store
from zoo.data.events import DAY
from zoo.inference.heads.base import Prefixes
from zoo.inference.predictor import Predictor
from zoo.storage import load_model

#: The fit of one cutoff issues worklists for at most this many days.
MAX_DAYS_PER_CUTOFF = 60


@dataclass
class DeadlineScorer:
    """Scores one log's results at a deadline. The scores are added to each result's existing run."""

    store: Store
    config: DeadlineConfig
    options: RunOptions
    #: The job of each fold, by result key. The runner fills it, for new and for reused results.
    jobs_by_result: Mapping[str, Sequence[Job]]

    def update_results(self, problems: Sequence[Problem]) -> list[str]:
        """Score the results that lack scores for this deadline. Return a message for each skipped problem."""
        histories = _build_histories(self.config, problems)
        skip_reasons = [] if histories else [f"{NO_DEADLINE_TASK_MESSAGE}, which did not run."]
        for history in histories:
            try:
                self._update_problem(history)
            except (UnsuitableError, FitError) as error:
                key = history.problem.benchmark_key
                skip_reasons.append(
                    f"The deadline cannot be scored for {key.task} on {key.dataset}: {error}."
                )
        return skip_reasons

    def _update_problem(self, history: CaseHistory) -> None:
        records = [
            record
            for record in runs.load_active_results(self.store, contest=history.problem.benchmark_key.digest)
            if record.result.status == "finished" and record.result.key in self.jobs_by_result
            if not (scores := record.result.deadline_scores) or scores.config_digest != self.config.digest
        ]
        if not records:
            return
        tables: list[pd.DataFrame] = []
        for fold, times in list_holdout_times(history).items():
            predictors = self._load_predictors(
                history.problem, fold, [record.result.key for record in records]
            )
            tables += iter_worklists(history, predictors, times)
        scores_by_result = score_worklists(history, tables, self.config)
        for record in records:
            self._save_scores(record, scores_by_result[record.result.key])

    def _load_predictors(self, problem: Problem, fold: int, result_keys: list[str]) -> dict[str, Predictor]:
        """Load each result's model of `fold`. One that `clean` has removed from the cache is fitted again."""
        jobs, predictors = [self.jobs_by_result[key][fold] for key in result_keys], {}
        fold_problem = replace(problem, splits=[problem.splits[fold]])
        for key, fit in zip(result_keys, run_jobs(jobs, self.options), strict=True):
            if isinstance(fit, FitFailure):
                raise FitError(fit)
            predictors[key] = Predictor(
                build_model_metadata(fold_problem, fit), load_model(fit.model_directory)
            )
        return predictors

    def _save_scores(self, record: runs.ResultRecord, scores: DeadlineScores) -> None:
        """Rewrite the run's `result.json` with `scores`, and log them as metrics."""
        client, run_id = self.store.client, record.run_id
        runs.log_values(self.store, run_id, {}, [(*item, 0) for item in scores.list_run_metrics().items()])
        client.set_tag(run_id, "deadline", scores.deadline[:1000])
        client.log_dict(run_id, replace(record.result, deadline_scores=scores).to_json(), "result.json")


def validate_deadline(config: DeadlineConfig, problems: Sequence[Problem]) -> None:
    """Apply the SLA to the whole log, so that an unknown column or status is reported before any fit."""
    for history in _build_histories(config, problems):
        history.compute_deadlines(Prefixes.from_last_rows(history.problem.events))


def _build_histories(config: DeadlineConfig, problems: Sequence[Problem]) -> list[CaseHistory]:
    supported_problems = [
        problem for problem in problems if can_score_deadline(problem.task, problem.protocol)
    ]
    return [CaseHistory(problem, problem.log.table, config.options) for problem in supported_problems]


def list_holdout_times(history: CaseHistory) -> dict[int, range]:
    """Return the worklist times of each fold in the later half, which model selection does not use.

    A fold's worklists run from its cutoff to the next. Those of the last fold run for the mean time between
    cutoffs, and all for at most `MAX_DAYS_PER_CUTOFF` days.
    """
    cutoffs, max_period = [split.as_of or 0 for split in history.problem.splits], MAX_DAYS_PER_CUTOFF * DAY
    last_period = int(np.diff(cutoffs).mean()) if len(cutoffs) > 1 else max_period
    end_times = [*cutoffs[1:], min(cutoffs[-1] + last_period, history.end_time)]
    return {
        fold: list_worklist_times(cutoffs[fold], min(end_times[fold], cutoffs[fold] + max_period))
        for fold in range(len(cutoffs) // 2, len(cutoffs))
    }
