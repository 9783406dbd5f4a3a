"""Decides how many trials a model gets."""

import math
import re
from dataclasses import replace

from harness.fitting.model_spec import TUNING_SETTINGS, ModelSpec
from harness.fitting.options import RunOptions
from zoo.settings import Fixed, count_combinations

#: The trials for a grid or a range in a model's name, if the run sets no budget.
MAX_GRID_TRIALS, RANGE_TRIALS = 50, 20


def resolve_budget(spec: ModelSpec, options: RunOptions) -> tuple[ModelSpec, int | None]:
    """Return the spec to tune and its maximum number of trials, which is `None` under a time budget alone.

    Without a budget, only the grids and ranges that the user gave are searched. One trial is no tuning.
    """
    if spec.members or count_combinations(spec.space) == 1:
        return spec, 1
    trials = options.trials if spec.trials is None else spec.trials
    if trials is None and options.time_budget is not None:
        return spec, None
    if not trials:
        space = {
            name: setting if name in spec.overrides else Fixed(setting.default)
            for name, setting in spec.space.items()
        }
        if (size := count_combinations(space)) == 1:
            return spec, 1
        return replace(spec, space=space), RANGE_TRIALS if size == math.inf else int(
            min(size, MAX_GRID_TRIALS)
        )
    return spec, int(min(trials, count_combinations(spec.space)))


def strip_tuning_settings(model: str) -> str:
    """Return the name `model` without `TUNING_SETTINGS`."""
    setting = rf"(?:{'|'.join(TUNING_SETTINGS)})=\d+"
    model = re.sub(f",{setting}", "", model)
    return re.sub(f":{setting}(,)?", lambda match: ":" if match[1] else "", model)
