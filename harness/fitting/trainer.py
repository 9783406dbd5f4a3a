"""Fits, validates and refits the models of one job."""

import math
import shutil
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from harness.common.files import compute_checksums
from harness.common.naming import compute_digest
from harness.fitting.model_spec import SAMPLING_SPACE
from harness.fitting.refit_policy import is_self_refitting, should_refit
from harness.fitting.training_data import ValidationScorer, build_training_data
from harness.fitting.tuning.horizon import cap_validation_losses
from harness.fitting.tuning.selection import compute_mean_loss
from harness.scoring.trials import Trial
from zoo.data.events import Array
from zoo.model import Model, Training
from zoo.models.refitting import LossHistory, refit_model
from zoo.settings import Settings, get_defaults
from zoo.storage import (
    from_json,
    load_model,
    read_arrays,
    read_json,
    save_model,
    to_json,
    write_arrays,
    write_json,
)

if TYPE_CHECKING:
    from harness.fitting.fits import Job
    from harness.fitting.tuning.study import StepCallback

_TRIAL_FILE_PATTERNS = ("model/**/*", "outputs.safetensors", "history.json")

#: Validation outputs by task name.
type Outputs = dict[str, Array]


@dataclass(frozen=True)
class Candidate:
    """A model that is fitted on the training rows, with its loss history and its validation outputs."""

    model: Model
    history: LossHistory
    outputs: Outputs


@dataclass(frozen=True)
class Trainer:
    """Trains the model class of `job`. It builds the training data once, and is pickled without it."""

    job: Job

    def __getstate__(self) -> dict[str, Job]:
        return {"job": self.job}

    @cached_property
    def _data_and_scorers(self) -> tuple[Training, list[ValidationScorer]]:
        settings = get_defaults({**SAMPLING_SPACE, **self.job.spec.space})
        scored_lengths_only = settings["examples"] != "all"
        return build_training_data(
            self.job.events,
            self.job.task_data,
            scored_lengths_only,
            settings["max_examples"],
            settings["class_weighting"],
        )

    @property
    def data(self) -> Training:
        """The training and validation samples of all tasks."""
        return self._data_and_scorers[0]

    @property
    def scorers(self) -> dict[str, ValidationScorer]:
        """The validation scorer of each task, in the order of `data.labels`."""
        return dict(zip((data.task for data in self.job.task_data), self._data_and_scorers[1], strict=True))

    @cached_property
    def tuning_data(self) -> Training:
        """`data` with the losses by which trials are ranked and weighted."""
        labels = map(
            cap_validation_losses, self.data.labels, self.scorers.values(), self.job.task_data, strict=True
        )
        return replace(self.data, labels=tuple(labels))

    def fit_candidate(self, settings: Settings, on_step: StepCallback, scratch_root: Path) -> Candidate:
        """Fit a model with `settings`, with its checkpoints under `scratch_root`."""
        history = LossHistory()
        data = history.attach_recorder(replace(self.data, report=on_step))
        model = self._fit_model(settings, scratch_root, data)
        outputs = {task: _predict_validation_rows(model, scorer) for task, scorer in self.scorers.items()}
        return Candidate(model, history, outputs)

    def score_outputs(self, outputs: Outputs) -> tuple[float, dict[str, float]]:
        """Return the validation loss of `outputs`, averaged over the tasks, and each task's metric."""
        scores = {task: scorer.compute_score(outputs[task]) for task, scorer in self.scorers.items()}
        return compute_mean_loss(outputs, self.tuning_data), scores

    def run_trial(
        self, settings: Settings, on_step: StepCallback, directory: Path
    ) -> tuple[float, dict[str, float]]:
        """Fit a candidate, save it to `directory`, and return its loss and scores: a study's objective."""
        candidate = self.fit_candidate(settings, on_step, directory / "scratch")
        shutil.rmtree(directory / "model", ignore_errors=True)
        save_model(candidate.model, directory / "model")
        write_arrays(directory / "outputs.safetensors", candidate.outputs)
        write_json(directory / "history.json", to_json(candidate.history))
        write_json(directory / "checksums.json", compute_checksums(directory, *_TRIAL_FILE_PATTERNS))
        shutil.rmtree(directory / "scratch", ignore_errors=True)
        return self.score_outputs(candidate.outputs)

    def restore_trial(self, trial: Trial, directory: Path) -> None:
        """Fit the complete `trial` again, up to its last step, if its files are missing or corrupt."""
        with suppress(OSError, ValueError):
            if read_json(directory / "checksums.json") == compute_checksums(directory, *_TRIAL_FILE_PATTERNS):
                return
        last_step = trial.loss_curve[-1][0] if trial.loss_curve else math.inf
        self.run_trial(trial.settings, lambda step, loss: step < last_step, directory)

    def load_outputs(self, directory: Path) -> Outputs:
        """Load the validation outputs that `run_trial` saved to `directory`."""
        return read_arrays(directory / "outputs.safetensors")

    def load_candidate(self, directory: Path) -> Candidate:
        """Load the candidate that `run_trial` saved to `directory`."""
        history = from_json(read_json(directory / "history.json"), LossHistory)
        return Candidate(
            load_model(directory / "model", self.job.runtime), history, self.load_outputs(directory)
        )

    def refit_candidate(self, candidate: Candidate, scratch_root: Path) -> Model:
        """Return the model to test: refitted on the validation rows too, if its settings request that."""
        model = candidate.model
        if is_self_refitting(type(model)) or not should_refit(model.settings, self.data):
            return model
        fit_from_scratch = partial(self._fit_model, model.settings, scratch_root)
        return refit_model(model, self.data, candidate.history, self.job.runtime, fit_from_scratch)

    def _fit_model(self, settings: Settings, scratch_root: Path, data: Training) -> Model:
        """Train a new model with `settings`, with a checkpoint directory specific to them and to `data`."""
        model_class = self.job.spec.model_class
        scratch_directory = scratch_root / compute_digest(settings, len(data.train_rows))
        if is_self_refitting(model_class):
            settings = settings | {"refit": should_refit(settings, data)}
        model = model_class(settings, replace(self.job.runtime, scratch=scratch_directory))
        model.fit(data)
        return model


def _predict_validation_rows(model: Model, scorer: ValidationScorer) -> Array:
    """Predict the validation rows. A model that has trained on them supplies its held-out output."""
    output = model.held_out_output(scorer.head.target)
    return scorer.head.predict_validated_output(model, scorer.prefixes) if output is None else output
