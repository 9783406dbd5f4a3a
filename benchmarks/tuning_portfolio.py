"""Select each model's portfolio from the fits of `benchmarks.tuning_candidates`, and write `portfolios.yaml`.

Starting from the defaults, it greedily adds the candidate that most improves the tuner's ensemble on the
holdout rows of the development logs. It also prints the gain on each log of a portfolio selected without it.

    python -m benchmarks.tuning_portfolio CACHE_DIRECTORY
"""

import pickle
import sys
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from benchmarks.tuning_candidates import CANDIDATE_COUNTS, LOGS, CandidateFit, get_cache_path, iter_problems
from harness.fitting.jobs import build_job
from harness.fitting.model_spec import ModelSpec
from harness.fitting.options import RunOptions
from harness.fitting.trainer import Trainer
from harness.fitting.tuning.presets import PORTFOLIO_FILE, format_presets, get_portfolio_key
from harness.fitting.tuning.selection import select_members
from harness.problems.problem import Problem
from harness.scoring.metrics import get_metric
from zoo.model import Examples
from zoo.models.ensemble.weights import average_outputs
from zoo.settings import Fixed

PORTFOLIO_SIZE = 4
# Only this fraction of the candidates, the fastest, is eligible, because portfolio trials are never pruned.
ELIGIBLE_FRACTION = 0.75
# Gains are clipped to this fraction of the defaults' error, so that no single log decides.
MAX_GAIN = 0.1


@dataclass(frozen=True, eq=False)
class DevelopmentTask:
    """The fits of all candidates of one model on one development problem. Candidate 0 has the defaults."""

    problem: Problem
    trainer: Trainer
    fits: list[CandidateFit]

    @cached_property
    def validation_losses(self) -> list[float]:
        return [self.trainer.tuning_data.only.loss(fit.valid_output) for fit in self.fits]

    def compute_holdout_error(self, indices: Sequence[int]) -> float:
        """Compute the holdout error of the ensemble that the tuner selects among the candidates `indices`."""
        problem, split, task = self.problem, self.problem.splits[0], self.problem.task.name
        fits = [self.fits[index] for index in sorted(indices, key=self.validation_losses.__getitem__)]
        outputs, max_size = [{task: fit.valid_output} for fit in fits], self.trainer.job.spec.ensemble_size
        weights = select_members(outputs, self.trainer.tuning_data, max_size)
        output = average_outputs([fits[index].holdout_output for index in weights], weights.values())
        prefixes, y_true = split.get_test_samples(problem.events, problem.y_true, problem.unit)
        samples = Examples(prefixes.rows, prefixes.rows, split.weights[split.test])
        scorer = replace(self.trainer.scorers[task], prefixes=prefixes, ground_truth=y_true, samples=samples)
        return get_metric(scorer.metric).to_error(scorer.compute_score(output))


@cache
def compute_gain(task: DevelopmentTask, portfolio: frozenset[int]) -> float:
    """Compute the fraction by which adding `portfolio` to the defaults reduces the holdout error."""
    return 1 - task.compute_holdout_error([0, *portfolio]) / task.compute_holdout_error([0])


def select_portfolio(tasks: Sequence[DevelopmentTask]) -> list[int]:
    """Select `PORTFOLIO_SIZE` candidate indices greedily, by the mean clipped gain on `tasks`."""
    seconds = np.sum([[fit.cpu_seconds for fit in task.fits] for task in tasks], axis=0)
    candidates = (1 + np.argsort(seconds[1:]))[: round(ELIGIBLE_FRACTION * (len(seconds) - 1))].tolist()
    portfolio: list[int] = []

    def score_candidate(index: int) -> float:
        gains = [compute_gain(task, frozenset([*portfolio, index])) for task in tasks]
        return float(np.clip(gains, -MAX_GAIN, MAX_GAIN).mean())

    for _ in range(PORTFOLIO_SIZE):
        portfolio.append(max((index for index in candidates if index not in portfolio), key=score_candidate))
    return portfolio


def load_tasks(cache_directory: Path) -> dict[str, list[DevelopmentTask]]:
    """Load the development tasks, by the portfolio key of their model class."""
    tasks = defaultdict(list)
    for problem in iter_problems():
        for family, count in CANDIDATE_COUNTS.items():
            job = build_job([(problem, problem.splits[0])], 0, ModelSpec.from_text(family), RunOptions())
            paths = (get_cache_path(cache_directory, problem, family, index) for index in range(count))
            fits = [CandidateFit(*pickle.loads(path.read_bytes())) for path in paths]
            tasks[get_portfolio_key(job.spec.model_class)].append(
                DevelopmentTask(problem, Trainer(job), fits)
            )
    return tasks


def main(cache_directory: Path) -> None:
    """Write the portfolio file, and print the leave-one-log-out gains."""
    document = {}
    for key, tasks in load_tasks(cache_directory).items():
        space, fits = tasks[0].trainer.job.spec.model_class.space, tasks[0].fits
        tuned_names = [name for name, setting in space.items() if not isinstance(setting, Fixed)]
        document[key] = [
            {name: fits[i].settings[name] for name in tuned_names} for i in select_portfolio(tasks)
        ]
        for log in LOGS:
            portfolio = frozenset(select_portfolio([task for task in tasks if task.problem.log.name != log]))
            for task in (task for task in tasks if task.problem.log.name == log):
                print(f"{key} {log} {task.problem.task.name}: {compute_gain(task, portfolio):+.1%}")
    header = "# Written by `python -m benchmarks.tuning_portfolio`: the settings that a study tries first.\n"
    PORTFOLIO_FILE.write_text(header + format_presets(document), encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
