"""The records of tuning trials and studies, which are stored with a result."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from zoo.settings import Settings


@dataclass
class Trial:
    """The record of one trial. `loss` and `scores` (by task) are computed on the validation rows."""

    settings: Settings
    state: Literal["complete", "pruned", "failed"] = "complete"
    #: `None` unless the trial is complete.
    loss: float | None = None
    scores: dict[str, float] = field(default_factory=dict)
    #: The reported (step, loss) pairs.
    loss_curve: list[tuple[int, float]] = field(default_factory=list)
    seconds: float = 0.0
    error: str = ""
    #: The weight of the trial's model in the tested model. The weights of a fit's trials sum to 1.
    weight: float = 0.0
    #: Seconds since the Unix epoch.
    started_at: float = 0.0


@dataclass(frozen=True)
class StudyRecord:
    """The trials of one fit, in order of their number."""

    trials: list[Trial]
    #: The Optuna distribution of each tuned setting, as JSON. It is empty if the settings were given.
    distributions: dict[str, str] = field(default_factory=dict)
    #: The PED-ANOVA importance of each tuned setting, in descending order, with sum 1. It may be empty.
    importances: dict[str, float] = field(default_factory=dict)

    @property
    def best_number(self) -> int:
        """The number of the first trial with the lowest validation loss."""
        return rank_trials(self.trials)[0]

    @property
    def best_trial(self) -> Trial:
        """The first trial with the lowest validation loss."""
        return self.trials[self.best_number]

    @property
    def members(self) -> list[Trial]:
        """The trials whose models make up the tested model."""
        return [trial for trial in self.trials if trial.weight]


def rank_trials(trials: Sequence[Trial]) -> list[int]:
    """Return the indices of the complete `trials`, by ascending validation loss. A NaN loss is last."""
    losses = {index: trial.loss for index, trial in enumerate(trials) if trial.loss is not None}
    return sorted(losses, key=lambda index: math.inf if math.isnan(losses[index]) else losses[index])
