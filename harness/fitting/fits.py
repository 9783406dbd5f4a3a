"""Run and cache a fit, the unit of work: one model tuned and tested on one fold."""

import platform
import shutil
import time
import traceback
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from filelock import FileLock

from harness.common.files import compute_checksums
from harness.common.memory import PeakMemoryMonitor
from harness.fitting.model_spec import ModelSpec
from harness.fitting.prediction import predict_test_rows
from harness.fitting.refit_policy import should_refit
from harness.fitting.trainer import Trainer
from harness.fitting.training_data import TaskFoldData, ValidationScorer
from harness.fitting.tuning.candidates import fit_given_settings, tune_settings
from harness.scoring.trials import StudyRecord
from zoo.data.events import Events
from zoo.devices import get_gpu_name, resolve_device
from zoo.errors import UserError
from zoo.files import is_disk_full
from zoo.inference.explain import compute_feature_importance
from zoo.inference.heads import AnyHead
from zoo.model import Model, Runtime
from zoo.models.ensemble.trials import combine_models
from zoo.storage import from_json, read_json, save_model, to_json, write_json

# Increment this when a change to the harness or to shared features changes predictions.
FIT_VERSION = 5
_MAX_IMPORTANCE_ROWS = 150
_FILE_PATTERNS = ("*.parquet", "model/**/*")


@dataclass(frozen=True, eq=False)
class Job:
    """All inputs of one fit, and the `directory` in which it is cached."""

    directory: Path
    events: Events
    task_data: tuple[TaskFoldData, ...]
    spec: ModelSpec
    runtime: Runtime
    #: `None` means that only `time_budget` (seconds) limits the number of trials.
    max_trials: int | None
    time_budget: float | None
    saves_model: bool
    #: The directory of the Optuna study, which jobs that differ only in their number of trials share.
    study_directory: Path
    study_name: str
    #: The number of trials that run at once.
    trial_jobs: int

    @property
    def scratch_directory(self) -> Path:
        """The directory of the checkpoints of the fits that are not trials of a study."""
        return self.directory / "scratch"

    def relocate(self, root: Path) -> Self:
        """Return a copy whose fit and study are in subdirectories of `root` instead of the cache."""
        return replace(self, directory=root / "fit", study_directory=root / "study")

    @property
    def needs_gpu(self) -> bool:
        """Whether the model can use a GPU and the requested device allows one."""
        return self.runtime.device != "cpu" and self.spec.model_class.uses_gpu()


@dataclass(frozen=True)
class Fit:
    """The record of a finished job. Its dictionaries are keyed by task name."""

    RECORD_FILE: ClassVar[str] = "fit.json"

    directory: Path
    study: StudyRecord
    #: The primary metric of the tested model, before its refit, on the validation rows.
    validation_scores: dict[str, float]
    #: The calibrated output heads.
    heads: dict[str, AnyHead]
    fit_seconds: float
    peak_megabytes: float
    #: The prediction time for one prefix.
    latency_ms: dict[str, float]
    #: Computed only for a final fit, which has no test rows.
    feature_importance: dict[str, dict[str, float]]
    hardware: str
    #: Whether the model was also trained on the validation rows.
    is_refitted: bool

    @property
    def model_directory(self) -> Path:
        """The directory of the saved model. It exists only if `Job.saves_model` was true."""
        return self.directory / "model"

    def read_predictions(self, task: str) -> pd.DataFrame:
        """Read the table of test predictions for the task named `task`."""
        return pd.read_parquet(self.directory / f"predictions{list(self.heads).index(task)}.parquet")

    def save(self) -> None:
        """Write `RECORD_FILE` with the checksums of the fit's files, which marks the fit as finished."""
        record = to_json(self) | {
            "directory": None,
            "files": compute_checksums(self.directory, *_FILE_PATTERNS),
        }
        write_json(self.directory / self.RECORD_FILE, record)

    @classmethod
    def load_cached(cls, directory: Path) -> Self | None:
        """Load the fit cached in `directory`. Return `None` if it is unfinished or a file is corrupt."""
        with suppress(OSError, ValueError, KeyError, TypeError):
            record = read_json(directory / cls.RECORD_FILE)
            if record["files"] == compute_checksums(directory, *_FILE_PATTERNS):
                return from_json(record | {"directory": directory}, cls)
        return None


@dataclass(frozen=True)
class FitFailure:
    """The outcome of a failed job: a `message` for the user, and the traceback in `details`."""

    message: str
    details: str


def run_job(job: Job) -> Fit | FitFailure:
    """Return the cached fit of `job`, or compute it under a file lock.

    Any exception except a full disk is returned as a `FitFailure`, so that the other jobs continue.
    """
    job.directory.mkdir(parents=True, exist_ok=True)
    with FileLock(job.directory / "lock"):
        try:
            return Fit.load_cached(job.directory) or _compute_fit(job)
        except UserError as error:
            return FitFailure(str(error), traceback.format_exc())
        except MemoryError:
            return FitFailure("out of memory. Reduce --jobs, or use a smaller model", traceback.format_exc())
        except Exception as error:
            if is_disk_full(error):
                raise
            # A corrupt checkpoint may be the cause, and would also fail the next run.
            shutil.rmtree(job.scratch_directory, ignore_errors=True)
            return FitFailure(f"{type(error).__name__}: {error}".strip(": "), traceback.format_exc())


def _compute_fit(job: Job) -> Fit:
    """Tune, calibrate, optionally refit, predict the test rows, and write the fit to `job.directory`."""
    trainer = Trainer(job)
    scorer_by_task = trainer.scorers
    with PeakMemoryMonitor() as memory:
        study, candidates, outputs = (fit_given_settings if job.max_trials == 1 else tune_settings)(trainer)
        first_model, start_time = candidates[0].model, time.perf_counter()
        heads: dict[str, Any] = {task: scorer.head for task, scorer in scorer_by_task.items()}
        if first_model.needs_calibration:
            for task, scorer in scorer_by_task.items():
                heads[task] = scorer.head.fit_calibration(outputs[task], scorer.samples)
        members = [trainer.refit_candidate(candidate, job.scratch_directory) for candidate in candidates]
        model = combine_models(members, [trial.weight for trial in study.members])
        seconds = sum(trial.seconds for trial in study.trials) + time.perf_counter() - start_time
        if has_test_rows := any(task_data.split.test.any() for task_data in job.task_data):
            for index, task_data in enumerate(job.task_data):
                predictions = predict_test_rows(model, job.events, task_data, heads[task_data.task])
                predictions.to_parquet(job.directory / f"predictions{index}.parquet")

    latency_ms = {task: _measure_latency_ms(model, scorer) for task, scorer in scorer_by_task.items()}
    importance = {}
    if not has_test_rows:
        importance = {task: _estimate_importance(model, scorer) for task, scorer in scorer_by_task.items()}
    fit = Fit(
        directory=job.directory,
        study=study,
        validation_scores=trainer.score_outputs(outputs)[1],
        heads=heads,
        fit_seconds=seconds,
        peak_megabytes=memory.peak_megabytes,
        latency_ms=latency_ms,
        feature_importance=importance,
        hardware=describe_hardware(first_model),
        is_refitted=should_refit(study.best_trial.settings, trainer.data),
    )
    shutil.rmtree(fit.model_directory, ignore_errors=True)
    if job.saves_model:
        save_model(model, fit.model_directory)
    fit.save()
    shutil.rmtree(job.scratch_directory, ignore_errors=True)
    return fit


def _measure_latency_ms(model: Model, scorer: ValidationScorer) -> float:
    """Time the prediction for one prefix, including feature extraction: the minimum of three runs, in ms."""
    durations = []
    for _ in range(3):
        prefix = scorer.prefixes.isolate_prefixes(np.array([len(scorer.prefixes.rows) // 2]))
        start_time = time.perf_counter()
        scorer.head.predict_output(model, prefix)
        durations.append(time.perf_counter() - start_time)
    return 1000 * min(durations)


def _estimate_importance(model: Model, scorer: ValidationScorer) -> dict[str, float]:
    """Compute the feature importance on a seeded sample of the validation prefixes."""
    indices = np.random.default_rng(0).permutation(len(scorer.prefixes.rows))[:_MAX_IMPORTANCE_ROWS]
    return compute_feature_importance(model, scorer.prefixes.isolate_prefixes(indices), scorer.head)


def describe_hardware(model: Model) -> str:
    """Format the processor name, thread count and device that `model` was trained with."""
    threads = "1 thread" if model.runtime.threads == 1 else f"{model.runtime.threads} threads"
    uses_gpu = model.uses_gpu() and resolve_device(model.runtime.device) == "cuda"
    return f"{_get_processor_name()}, {threads}, device {get_gpu_name() if uses_gpu else 'cpu'}"


@cache
def _get_processor_name() -> str:
    """Return the CPU model. On Linux, read `/proc/cpuinfo`, as `platform` has only the architecture."""
    cpuinfo_path = Path("/proc/cpuinfo")
    for line in cpuinfo_path.read_text().splitlines() if cpuinfo_path.exists() else []:
        name, _, value = line.partition(":")
        if name.strip() == "model name":
            return " ".join(value.split())
    return platform.processor() or platform.machine()
