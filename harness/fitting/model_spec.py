"""Parse a model argument such as `lightgbm:leaves=31` into a model class and a search space."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pkgutil import resolve_name
from typing import Self

from harness.common.files import compute_file_digest
from harness.common.naming import append_setting, compute_digest, split_settings
from harness.fitting.refit_policy import REFIT_SETTINGS, build_refit_space
from harness.fitting.sources import list_imported_zoo_files, list_plugin_files, list_setting_files
from harness.fitting.tuning.presets import Preset, Presets, load_portfolio
from harness.fitting.user_models.arguments import ModelArgument, resolve_model_argument
from harness.fitting.user_models.snapshot import create_after_import, find_snapshot
from harness.scoring.results import Result
from zoo.data.events import Events
from zoo.errors import UserError, make_unknown_name_error
from zoo.model import Kind, Model
from zoo.registry import import_model_class
from zoo.settings import Choice, Fixed, Range, Settings, Space, apply_overrides, get_defaults

#: The settings in a model's name that control its tuning, unless the model declares them itself.
TUNING_SETTINGS: Space = {"trials": Fixed(0), "ensemble": Range(5, 1, 5)}
#: The settings that select and weight the rows of a fit. `max_examples=0` sets no limit.
SAMPLING_SPACE: Space = {
    "examples": Fixed("all", ("all", "scored-lengths")),
    "max_examples": Fixed(0),
    "class_weighting": Fixed("auto", ("auto", "balanced", "none")),
}
# The harness reads these settings once for each fit, so they cannot be tuned.
_FIT_SETTINGS = (*REFIT_SETTINGS, *SAMPLING_SPACE)
_UNTUNABLE_SETTINGS = (*TUNING_SETTINGS, *_FIT_SETTINGS)


@dataclass(frozen=True)
class ModelSpec:
    """A model class with its search space. `name` includes the settings, and `family` is the registry key."""

    name: str
    family: str
    model_class: type[Model]
    space: Space
    #: The unparsed setting values from the user, a preset and the device-dependent defaults.
    overrides: Mapping[str, str]
    #: The number of trials in the model's name, which overrides that of the run.
    trials: int | None = None
    #: The maximum number of trials that are averaged after tuning.
    ensemble_size: int = int(TUNING_SETTINGS["ensemble"].default)
    #: For a fixed ensemble, each member's weight and the settings in which it may differ from the defaults.
    members: tuple[tuple[Settings, float], ...] = ()
    #: The digest of the preset, if it is from the user's file.
    preset_digest: str = ""

    @classmethod
    def from_text(cls, text: ModelArgument, device: str = "cpu", presets: Presets | None = None) -> Self:
        """Parse `family:key=value,...`, a class or a file. Defaults that depend on `device` join the name."""
        text = resolve_model_argument(text)
        family, overrides = split_settings(text)
        model_class, presets = import_model_class(family), presets or Presets()
        preset_name = overrides.pop("preset", "")
        preset = presets.load_preset(preset_name, family) if preset_name else Preset({}, [])
        model_class = _select_architecture(
            model_class, (preset.overrides | overrides).get("architecture"), family
        )
        members = _parse_members(preset, overrides, model_class, family)
        overrides = preset.overrides | _collect_fit_settings(preset, family) | overrides
        row_limit = {"refit_rows": str(model_class.refit_rows)} if model_class.refit_rows else {}
        for key, value in (row_limit | model_class.named_settings(device)).items():
            if key not in overrides:
                text, overrides[key] = append_setting(text, key, value), value
        tuning_keys = overrides.keys() & TUNING_SETTINGS.keys() - model_class.space.keys()
        tuning = _apply_overrides(TUNING_SETTINGS, {key: overrides.pop(key) for key in tuning_keys}, family)
        variant_keys = {key for kind in Kind for key in model_class.variant(kind).space}
        variant_keys -= set(model_class.space)
        base_overrides = {key: value for key, value in overrides.items() if key not in variant_keys}
        spec = cls(
            text,
            family,
            model_class,
            _build_space(model_class, base_overrides, family),
            overrides,
            trials=int(tuning["trials"].default) if "trials" in tuning_keys else None,
            ensemble_size=int(tuning["ensemble"].default),
            members=members,
            preset_digest=compute_digest(preset) if presets.has_preset(preset_name, family) else "",
        )
        if base_overrides != overrides:
            # Validate the settings that exist only in a variant.
            for kind in Kind:
                spec.select_variant(kind)
        return spec

    @classmethod
    def from_result(cls, result: Result, kind: Kind) -> Self:
        """Return the model that `result` tested on fold 0, with fixed settings, for target type `kind`."""
        spec = cls.from_text(split_settings(result.model)[0])
        model_class = _select_architecture(
            spec.model_class, result.settings[0].get("architecture"), spec.family
        )
        spec = replace(spec, model_class=model_class).select_variant(kind)
        space = {name: Fixed(value) for name, value in result.settings[0].items()}
        trials = result.studies[0].members if result.studies else []
        members = tuple((trial.settings, trial.weight) for trial in trials)
        return replace(spec, name=result.model, space=space, members=members)

    def __reduce__(self) -> tuple[object, ...]:
        """Pickle the spec after the code of a model file, which a worker process could not import."""
        return create_after_import, (type(self), find_snapshot(self.model_class)), vars(self)

    def select_variant(self, kind: Kind) -> Self:
        """Return the spec of the class that handles target type `kind`, dropping overrides that it lacks."""
        if (variant := self.model_class.variant(kind)) is self.model_class:
            return self
        default_space = _build_space(variant, {}, self.family)
        overrides = {key: value for key, value in self.overrides.items() if key in default_space}
        space = _build_space(variant, overrides, self.family)
        return replace(self, model_class=variant, space=space, overrides=overrides)

    def list_members(self) -> list[tuple[Settings, float]]:
        """List the settings and weight of each model to fit without tuning: `members`, or the defaults."""
        defaults = get_defaults(self.space)
        return [
            ({name: settings.get(name, default) for name, default in defaults.items()}, weight)
            for settings, weight in self.members or [({}, 1.0)]
        ]

    def get_unsupported_reason(self, kind: Kind, events: Events) -> str | None:
        """Return the reason why the model does not support target type `kind` on `events`, or `None`."""
        return self.select_variant(kind).default_model.declines(kind, events)

    @property
    def default_model(self) -> Model:
        """A new, untrained model with the defaults of `space`."""
        return self.model_class(get_defaults(self.space))

    @property
    def has_lookahead(self) -> bool:
        """Whether a member, or any option of a setting, has look-ahead features."""
        defaults = get_defaults(self.space)
        choices = {name: setting for name, setting in self.space.items() if isinstance(setting, Choice)}
        all_settings = [defaults | {name: option} for name in choices for option in choices[name].options]
        all_settings += [settings for settings, _ in self.list_members()]
        return any(self.model_class(settings).sees_future for settings in all_settings)

    @property
    def portfolio(self) -> list[Settings]:
        """The settings that a study tries after the defaults. Only some built-in classes have any."""
        return load_portfolio(self.model_class)

    @cached_property
    def cache_key_parts(self) -> list[object]:
        """The model's part of a fit's cache key.

        It includes the digests of all imported `zoo` modules, in case `Model.version` was not incremented.
        """
        return [
            self.family,
            [model_class.version for model_class in self._model_classes],
            list(map(compute_file_digest, list_imported_zoo_files(self._model_classes))),
            self.user_file_digests,
            repr(sorted(self.space.items())),
            self.members,
            self.portfolio,
        ]

    @cached_property
    def user_file_digests(self) -> list[str]:
        """The digests of a plugin's files, the files that setting values refer to, and a user's preset."""
        paths = [*list_plugin_files(self._model_classes), *list_setting_files(self.space, self.model_class)]
        return [*map(compute_file_digest, paths), *filter(None, [self.preset_digest])]

    @property
    def _model_classes(self) -> list[type[Model]]:
        return [self.model_class, *self.model_class.built_from()]


def _select_architecture(model_class: type[Model], name: str | None, family: str) -> type[Model]:
    """Return the class of the architecture `name`, or `model_class` if it is `None` or there is no choice."""
    # Architectures are not inherited, because those of a parent lack the subclass's overrides.
    class_paths = vars(model_class).get("architectures")
    if name is None or not class_paths:
        return model_class
    if name not in class_paths:
        raise make_unknown_name_error(f"{family} architecture", name, class_paths)
    return resolve_name(class_paths[name])


def _build_space(model_class: type[Model], overrides: Mapping[str, str], family: str) -> Space:
    """Apply `overrides` to the model's search space, extended by the settings that the harness implements."""
    space = {**model_class.space, **build_refit_space(overrides), **SAMPLING_SPACE}
    return _apply_overrides(space, overrides, family)


def _apply_overrides(space: Space, overrides: Mapping[str, str], family: str) -> Space:
    """Call `apply_overrides`, and reject a grid or a range for one of `_UNTUNABLE_SETTINGS`."""
    space = apply_overrides(space, overrides, family)
    for name in _UNTUNABLE_SETTINGS:
        if name in overrides and not isinstance(space[name], Fixed):
            message = f"The {family} setting {name} takes one value, not {overrides[name]!r}."
            raise UserError(f"{message} Give one --model for each value.")
    return space


def _collect_fit_settings(preset: Preset, family: str) -> dict[str, str]:
    """Return the `_FIT_SETTINGS` that the members of `preset` set. They apply to the whole ensemble."""
    settings = {}
    for name in _FIT_SETTINGS:
        if len(values := {member_values.get(name) for member_values, _ in preset.members}) > 1:
            raise UserError(f"All members of an ensemble preset of {family} need the same value of {name}.")
        if value := next(iter(values), None):
            settings[name] = value
    return settings


def _parse_members(
    preset: Preset, overrides: Mapping[str, str], model_class: type[Model], family: str
) -> tuple[tuple[Settings, float], ...]:
    """Parse the members of `preset`, without the settings in `overrides`, and normalise their weights."""
    spaces = [_build_space(model_class.variant(kind), {}, family) for kind in Kind]
    declarations = {name: setting for space in reversed(spaces) for name, setting in space.items()}
    members, total_weight = [], sum(weight for _, weight in preset.members)
    for values, weight in preset.members:
        given_values = values | {name: text for name, text in overrides.items() if name in declarations}
        space = apply_overrides(declarations, given_values, family)
        if not all(isinstance(space[name], Fixed) for name in given_values):
            raise UserError(f"An ensemble preset of {family} is not tuned, so it takes no grid and no range.")
        members.append(({name: space[name].default for name in given_values}, weight / total_weight))
    return tuple(members)
