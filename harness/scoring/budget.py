"""The tuning budget of a result, and the environment in which it was computed."""

from dataclasses import dataclass

#: The start of `TuningBudget.label` for a result that is not tuned.
DEFAULTS_LABEL = "defaults"


@dataclass(frozen=True)
class TuningBudget:
    """The tuning limits and environment of a result. The fields are columns of `leaderboard.csv`.

    A result that records no budget, such as an old or an external one, has the default values.
    """

    #: The trials requested per fit. 0 uses the default hyperparameters; `None` tunes until `time_budget`.
    trials: int | None = 0
    #: The time limit per fit, in seconds.
    time_budget: float | None = None
    #: Whether the tested model was refitted on the training and validation rows.
    refit: bool = False
    #: The ppm-zoo version that computed the result.
    version: str = ""
    #: The processor, thread count and device on which the timings were measured.
    hardware: str = ""

    @property
    def label(self) -> str:
        """The budget as display text, such as "20 trials, 60 s budget, refit"."""
        if not self.version:
            return "refit, tuning not recorded" if self.refit else "not recorded"
        parts = [{0: DEFAULTS_LABEL, None: "tuned"}.get(self.trials, f"{self.trials} trials")]
        if self.time_budget is not None:
            parts.append(f"{self.time_budget:g} s budget")
        if self.refit:
            parts.append("refit")
        return ", ".join(parts)
