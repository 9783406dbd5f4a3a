"""Obtains the fitted models that make up a job's tested model: from a study, or from given settings."""

import math
import time
from dataclasses import replace
from typing import NamedTuple

from harness.fitting.trainer import Candidate, Outputs, Trainer
from harness.fitting.tuning.selection import MAX_CANDIDATES, compute_held_out_outputs, select_members
from harness.scoring.trials import StudyRecord, Trial, rank_trials
from zoo.models.ensemble.weights import average_outputs


class TuningOutcome(NamedTuple):
    """The record of all trials, the candidates of `study.members`, and their ensemble's validation output."""

    study: StudyRecord
    candidates: list[Candidate]
    outputs: Outputs


def fit_given_settings(trainer: Trainer) -> TuningOutcome:
    """Fit the defaults of the job's spec or, if it is a fixed ensemble, each of its members."""
    job, candidates = trainer.job, []
    trials = [Trial(settings, weight=weight) for settings, weight in job.spec.list_members()]
    for index, trial in enumerate(trials):
        # The members share the time budget, so that the last one is not left without any.
        remaining_seconds = (job.time_budget or math.inf) - sum(item.seconds for item in trials)
        candidates.append(_fit_trial(trainer, trial, remaining_seconds / (len(trials) - index)))
    weights = [trial.weight for trial in trials]
    outputs = {
        task: average_outputs([candidate.outputs[task] for candidate in candidates], weights)
        for task in trainer.scorers
    }
    return TuningOutcome(StudyRecord(trials), candidates, outputs)


def _fit_trial(trainer: Trainer, trial: Trial, time_budget: float) -> Candidate:
    """Fit the settings of `trial` for at most `time_budget` seconds, and record the outcome in `trial`."""
    start_time = time.perf_counter()

    def record_step(step: int, loss: float) -> bool:
        trial.loss_curve.append((step, loss))
        return time.perf_counter() - start_time < time_budget

    candidate = trainer.fit_candidate(trial.settings, record_step, trainer.job.scratch_directory)
    trial.loss, trial.scores = trainer.score_outputs(candidate.outputs)
    trial.seconds = time.perf_counter() - start_time
    return candidate


def tune_settings(trainer: Trainer) -> TuningOutcome:
    """Run or continue the job's study, and select an ensemble of its trials."""
    # Optuna is slow to import, and a fit without tuning does not need it.
    from harness.fitting.tuning.search import Search
    from harness.fitting.tuning.study import Study

    job, trial_trainer = trainer.job, trainer
    if job.trial_jobs > 1:
        runtime = replace(job.runtime, threads=max(job.runtime.threads // job.trial_jobs, 1))
        trial_trainer = Trainer(replace(job, runtime=runtime))
    search = Search(job.spec.space, job.runtime.seed, job.spec.portfolio)
    study = Study(job.study_directory, job.study_name, search, trial_trainer.run_trial)
    trials = study.optimize(job.max_trials or math.inf, job.time_budget or math.inf, job.trial_jobs)

    numbers = rank_trials(trials)[: max(MAX_CANDIDATES, job.spec.ensemble_size)]
    for number in numbers:
        with study.get_lock(number):
            trainer.restore_trial(trials[number], study.get_trial_directory(number))
    outputs = [trainer.load_outputs(study.get_trial_directory(number)) for number in numbers]
    for index, weight in select_members(outputs, trainer.tuning_data, job.spec.ensemble_size).items():
        trials[numbers[index]].weight = weight
    candidates = [
        trainer.load_candidate(study.get_trial_directory(number))
        for number, trial in enumerate(trials)
        if trial.weight
    ]
    ensemble_outputs = compute_held_out_outputs([item.outputs for item in candidates], trainer.tuning_data)
    return TuningOutcome(search.build_record(trials), candidates, ensemble_outputs)
