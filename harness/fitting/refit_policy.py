"""The settings that decide whether a tuned model is refitted on its training and validation rows.

Every search space has both. `refit` is the run's policy, unless the model's name has either setting.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from zoo.model import Model, Training
from zoo.settings import Fixed, Settings

if TYPE_CHECKING:
    from harness.fitting.model_spec import ModelSpec

REFIT_SETTINGS = ("refit", "refit_rows")


def build_refit_space(overrides: Mapping[str, str]) -> dict[str, Fixed]:
    """Return the defaults of `REFIT_SETTINGS`. If `overrides` has `refit_rows`, only that limit decides."""
    return {"refit": Fixed("refit_rows" not in overrides), "refit_rows": Fixed(0)}


def resolve_refit_policy(spec: ModelSpec, refit: bool) -> bool | None:
    """Return the run's policy `refit`, or `None` if the name or preset of `spec` sets a refit setting."""
    return refit if spec.overrides.keys().isdisjoint(REFIT_SETTINGS) else None


def apply_refit_policy(spec: ModelSpec, refit: bool) -> ModelSpec:
    """Return `spec` with the run's policy `refit`, unless it overrides the policy."""
    if resolve_refit_policy(spec, refit) is None:
        return spec
    overrides = {**spec.overrides, "refit": str(refit).lower()}
    return replace(spec, space={**spec.space, "refit": Fixed(refit)}, overrides=overrides)


def should_refit(settings: Settings, data: Training) -> bool:
    """Return whether `settings` request a refit for `data`. Settings of formats 1 to 3 may lack `refit`."""
    return bool(settings.get("refit")) or len(data.train_rows) <= settings["refit_rows"]


def is_self_refitting(model_class: type[Model]) -> bool:
    """Return whether the class declares the setting `refit`, and so refits inside `fit`, as ensembles do."""
    return "refit" in model_class.space
