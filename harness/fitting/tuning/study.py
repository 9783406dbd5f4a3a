"""Runs the trials of a study, in one or several processes, and records them in an Optuna journal.

A study's directory holds the journal, and one subdirectory for each trial's checkpoints and model. The
process that runs a trial holds that trial's file lock. A RUNNING trial whose lock is free was therefore
interrupted, and is run again under the same number.
"""

import math
import os
import shutil
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import joblib
import optuna
import psutil
from filelock import BaseFileLock, FileLock, Timeout
from optuna.distributions import json_to_distribution
from optuna.storages import JournalStorage
from optuna.storages.journal import JournalFileBackend
from optuna.trial import FrozenTrial, TrialState

from harness.fitting.tuning.search import (
    OPTUNA_STATES,
    Search,
    build_user_attrs,
    from_optuna_trial,
    to_optuna_trial,
)
from harness.scoring.trials import StudyRecord, Trial
from zoo.files import is_disk_full
from zoo.settings import Settings, get_defaults

#: Receives a training step and its validation loss, and returns whether training should continue.
StepCallback = Callable[[int, float], bool]
#: Fits a model with the given settings, saves it to the directory, and returns its validation loss and its
#: scores by task. Parallel trials need it to be picklable.
Objective = Callable[[Settings, StepCallback, Path], tuple[float, dict[str, float]]]

JOURNAL_FILE = "study.journal"
_PRUNER = optuna.pruners.MedianPruner(n_startup_trials=2, n_warmup_steps=3)


@dataclass(frozen=True)
class Study:
    """The study named `name` in `directory`, which minimises `objective` over the proposals of `search`."""

    directory: Path
    name: str
    search: Search
    objective: Objective

    def get_trial_directory(self, number: int) -> Path:
        """Return the directory that the objective receives for trial `number`."""
        return self.directory / f"trial{number}"

    def optimize(
        self, max_trials: float, time_budget: float = math.inf, worker_count: int = 1
    ) -> list[Trial]:
        """Run the trials that are missing from the first `max_trials`, and return all of these.

        The first trial has the defaults. It always runs, and its exception is raised; another trial's
        exception is recorded as its failure. There are fewer trials if the space is exhausted.

        Args:
            max_trials: The maximum number of trials, or infinity.
            time_budget: The maximum duration in seconds, including that of earlier calls, or infinity.
            worker_count: The number of processes that run trials at once. With 1, this process runs them.
        """
        self._create_journal()
        worker = _Worker(self, max_trials, math.inf, os.getpid())
        finished_trials = [trial for trial in worker.list_trials() if trial.state.is_finished()]
        spent_seconds = sum(trial.user_attrs["seconds"] for trial in finished_trials) / worker_count
        worker.deadline = time.time() + time_budget - spent_seconds
        if (process_count := int(min(worker_count, max_trials - len(finished_trials)))) > 1:
            arguments = (self, max_trials, worker.deadline, os.getpid())
            parallel = joblib.Parallel(process_count, backend="loky", batch_size=1, max_nbytes=None)
            parallel(joblib.delayed(_run_worker)(*arguments) for _ in range(process_count))
        worker.run_trials()
        # Another command may be running trials of this study.
        while running_trials := [trial for trial in worker.list_trials() if not trial.state.is_finished()]:
            with self.get_lock(running_trials[0].number):
                pass
            worker.run_trials()
        return [from_optuna_trial(trial, self.search.space) for trial in worker.list_trials()]

    def get_lock(self, name: str | int) -> BaseFileLock:
        """Return the lock of a trial number or of a named resource. Killing its holder releases it."""
        return FileLock(self.directory / "locks" / str(name))

    def open_storage(self) -> JournalStorage:
        """Open the journal. Optuna's own lock files would block it for 30 seconds after a kill."""
        lock = self.get_lock("journal")
        return JournalStorage(JournalFileBackend(str(self.directory / JOURNAL_FILE), lock))  # type: ignore[arg-type]

    def _create_journal(self) -> None:
        """Create the study unless it exists. Drop a partly written last record, and a corrupt journal."""
        path = self.directory / JOURNAL_FILE
        (self.directory / "locks").mkdir(parents=True, exist_ok=True)
        with self.get_lock("claim"):
            with self.get_lock("journal"), suppress(FileNotFoundError):
                os.truncate(path, path.read_bytes().rfind(b"\n") + 1)
            try:
                storage = self.open_storage()
            except ValueError, KeyError, TypeError, AssertionError:
                path.unlink()
                storage = self.open_storage()
            if not storage.get_all_studies():
                optuna.create_study(storage=storage, study_name=self.name)


class _Worker:
    """Claims and runs trials with numbers below `max_trials` until `deadline`, a `time.time` value.

    It stops if the process `owner_pid` has exited, so that a killed command leaves no worker running.
    """

    def __init__(self, study: Study, max_trials: float, deadline: float, owner_pid: int) -> None:
        self.study, self.max_trials, self.deadline, self.owner_pid = study, max_trials, deadline, owner_pid
        self.storage = study.open_storage()
        self.optuna_study = optuna.load_study(study_name=None, storage=self.storage)
        self.study_id = self.storage.get_study_id_from_name(self.optuna_study.study_name)

    def list_trials(self) -> list[FrozenTrial]:
        """Read the trials with numbers below `max_trials`."""
        return [trial for trial in self.optuna_study.get_trials(False) if trial.number < self.max_trials]

    def run_trials(self) -> None:
        """Run trials until none can be claimed."""
        while psutil.pid_exists(self.owner_pid) and (claim := self._claim_trial()):
            number, lock = claim
            try:
                self._run_trial(number)
            finally:
                lock.release()

    def _claim_trial(self) -> tuple[int, BaseFileLock] | None:
        """Lock an interrupted trial, or else a new one. Return its number and its acquired lock."""
        search = self.study.search
        with self.study.get_lock("claim"):
            for trial in self.list_trials():
                if not trial.state.is_finished():
                    with suppress(Timeout):
                        (lock := self.study.get_lock(trial.number)).acquire(blocking=False)
                        return trial.number, lock
            trials = self.list_trials()
            if trials and (len(trials) >= self.max_trials or time.time() >= self.deadline):
                return None
            if (params := search.propose_params(trials)) is None:
                return None
            (lock := self.study.get_lock(len(trials))).acquire()
            shutil.rmtree(self.study.get_trial_directory(len(trials)), ignore_errors=True)
            new_trial = optuna.trial.create_trial(
                state=TrialState.RUNNING, params=params, distributions=search.distributions
            )
            self.optuna_study.add_trial(new_trial)
            return len(trials), lock

    def _run_trial(self, number: int) -> None:
        """Run trial `number`, unless the previous holder of its lock finished it, and record the outcome."""
        storage, search, directory = self.storage, self.study.search, self.study.get_trial_directory(number)
        trial_id = storage.get_trial_id_from_study_id_trial_number(self.study_id, number)
        if (frozen_trial := storage.get_trial(trial_id)).state.is_finished():
            return
        trial, start_time = Trial(get_defaults(search.space) | frozen_trial.params), time.perf_counter()

        def report_step(step: int, loss: float) -> bool:
            storage.set_trial_intermediate_value(trial_id, step, loss)
            if search.allows_pruning(number) and _PRUNER.prune(
                self.optuna_study, storage.get_trial(trial_id)
            ):
                raise optuna.TrialPruned
            return time.time() < self.deadline

        try:
            trial.loss, trial.scores = self.study.objective(trial.settings, report_step, directory)
        except optuna.TrialPruned:
            trial.state = "pruned"
        except Exception as error:
            if is_disk_full(error):
                raise
            # A corrupt checkpoint may be the cause, and would also fail the next attempt.
            shutil.rmtree(directory, ignore_errors=True)
            if number == 0:
                raise
            trial.state, trial.error = "failed", f"{type(error).__name__}: {error}"
        if trial.state == "pruned":
            shutil.rmtree(directory, ignore_errors=True)
        trial.seconds = time.perf_counter() - start_time
        for name, value in build_user_attrs(trial).items():
            storage.set_trial_user_attr(trial_id, name, value)
        # Optuna rejects a NaN value.
        loss = math.inf if trial.loss is not None and math.isnan(trial.loss) else trial.loss
        self.optuna_study.tell(number, loss, OPTUNA_STATES[trial.state])


def _run_worker(study: Study, max_trials: float, deadline: float, owner_pid: int) -> None:
    _Worker(study, max_trials, deadline, owner_pid).run_trials()


def export_studies(records: Mapping[str, StudyRecord], path: Path) -> None:
    """Write a new Optuna journal to `path`, with one study for each name in `records`."""
    path.write_bytes(b"")
    # Optuna's default lock is a symbolic link, which Windows may forbid. No other process knows `path`.
    storage = JournalStorage(JournalFileBackend(str(path), threading.Lock()))  # type: ignore[arg-type]
    for name, record in records.items():
        distributions = {key: json_to_distribution(text) for key, text in record.distributions.items()}
        study = optuna.create_study(storage=storage, study_name=name)
        study.add_trials(to_optuna_trial(trial, distributions) for trial in record.trials)
