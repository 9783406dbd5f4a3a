"""The options that apply to every fit of a run."""

import math
from dataclasses import dataclass

from harness.common.cores import count_allowed_cores
from zoo.errors import UserError
from zoo.model import Runtime


@dataclass(frozen=True)
class RunOptions:
    """The tuning budget, seed and compute resources of a run.

    Tuning stops after `trials` trials or `time_budget` seconds, whichever comes first. If both are `None`,
    a fit uses the default settings. `jobs` is the number of concurrent local fits, and `trial_jobs` that of
    the concurrent trials of each.
    """

    trials: int | None = None
    time_budget: float | None = None
    seed: int = 0
    device: str = "auto"
    jobs: int = 1
    ray_address: str | None = None
    trial_jobs: int = 1

    def __post_init__(self) -> None:
        if (self.trials or 0) < 0:
            raise UserError(f"--trials must be an integer from 0 upwards, but is {self.trials}.")
        if not 0 <= self.seed < 2**31:
            raise UserError(f"--seed must be an integer from 0 to {2**31 - 1}, but is {self.seed}.")
        if self.jobs < 1:
            raise UserError(f"--jobs must be an integer above 0, but is {self.jobs}.")
        if self.trial_jobs < 1:
            raise UserError(f"--trial-jobs must be an integer above 0, but is {self.trial_jobs}.")
        if self.trial_jobs > 1 and self.ray_address:
            raise UserError("--trial-jobs cannot be used with --ray-address, which gives each fit one core.")
        if self.time_budget is not None and not 0 < self.time_budget < math.inf:
            raise UserError(f"--time-budget must be a finite number above 0, but is {self.time_budget}.")

    @property
    def runtime(self) -> Runtime:
        """The `Runtime` of one fit, with the allowed cores divided equally among `jobs`."""
        thread_count = max(count_allowed_cores() // self.jobs, 1)
        return Runtime(self.seed, self.device, thread_count, seconds=self.time_budget)
