"""Builds the MLflow parameters and metrics that record a model's settings and its tuning."""

import math
from itertools import accumulate

from harness.scoring.results import Result
from harness.scoring.trials import StudyRecord


def build_fold_params(result: Result) -> dict[str, object]:
    """Return each fold's best settings: as `setting.NAME` if all folds agree, else `foldK.setting.NAME`."""
    params: dict[str, object] = {}
    for fold, settings in enumerate(result.settings):
        for name, value in settings.items():
            is_shared = all(other[name] == value for other in result.settings)
            params[f"setting.{name}" if is_shared else f"fold{fold}.setting.{name}"] = value
    for fold, study in enumerate(result.studies if result.is_tuned else []):
        weights = (
            f"{number}: {trial.weight:.3f}" for number, trial in enumerate(study.trials) if trial.weight
        )
        params |= {f"fold{fold}.best_trial": study.best_number, f"fold{fold}.weights": ", ".join(weights)}
    return params


def build_model_params(study: StudyRecord, prefix: str = "setting.") -> dict[str, str]:
    """Return the settings of the model that `study.members` make up, each name with `prefix`.

    An ensemble also has `memberK.weight`, and the settings in which its members differ start with `memberK.`.
    """
    params, members = {}, study.members
    for index, member in enumerate(members):
        for name, value in member.settings.items():
            is_shared = all(other.settings[name] == value for other in members)
            params[f"{prefix}{name}" if is_shared else f"member{index}.{prefix}{name}"] = str(value)
        if len(members) > 1:
            params[f"member{index}.weight"] = f"{member.weight:.3f}"
    return params


def build_study_metrics(result: Result) -> list[tuple[str, float, int]]:
    """Return (name, value, step) for each fold's lowest validation loss so far, with the trial as step."""
    return [
        (f"tuning/fold{fold}_best_loss", loss, number)
        for fold, study in enumerate(result.studies if result.is_tuned else [])
        for number, loss in enumerate(
            accumulate((math.inf if trial.loss is None else trial.loss for trial in study.trials), min)
        )
    ]
