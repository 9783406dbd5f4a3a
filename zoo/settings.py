"""Declarations of a model's hyperparameters (settings) and their search space."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from zoo.errors import UserError, make_unknown_name_error

SettingValue = bool | int | float | str
Settings = dict[str, Any]

_RANGE_PATTERN = re.compile(r"(?P<low>[^|]*?)\.\.(?P<high>[^|:]*)(?::(?P<scale>.*))?")


@dataclass(frozen=True)
class Fixed:
    """A setting that is not tuned. The user may override it, with a value in `allowed` if that is given."""

    default: SettingValue
    allowed: tuple[SettingValue, ...] = ()


@dataclass(frozen=True)
class Range:
    """A numeric setting that is tuned from `low` to `high`, on a logarithmic scale if `log` is true.

    It is an integer if `default` is. The user may set a value outside the bounds.
    """

    default: float
    low: float
    high: float
    log: bool = False


@dataclass(frozen=True)
class Choice:
    """A categorical setting that is tuned over `options`.

    The user may set other values, which must be in `allowed` if that is given.
    """

    default: SettingValue
    options: tuple[SettingValue, ...]
    allowed: tuple[SettingValue, ...] = ()


Space = Mapping[str, Fixed | Range | Choice]


def get_defaults(space: Space) -> Settings:
    """Return the default value of each setting in `space`."""
    return {name: setting.default for name, setting in space.items()}


def count_combinations(space: Space) -> float:
    """Count the distinct settings in `space`. The result is infinite if it has a continuous range."""
    counts: list[float] = []
    for setting in space.values():
        if isinstance(setting, Choice):
            counts.append(len(set(setting.options)))
        elif isinstance(setting, Range) and setting.low < setting.high:
            is_integer = isinstance(setting.default, int)
            counts.append(int(setting.high) - int(setting.low) + 1 if is_integer else math.inf)
    return math.prod(counts)


def apply_overrides(space: Space, overrides: Mapping[str, str], owner_name: str) -> Space:
    """Return `space` with the user's `overrides`.

    `3` fixes a setting, `3|5|8` tunes over those values, and `3..8` over that range. A range has the scale
    of the setting's declaration, unless it ends with `:log` or `:linear`. `owner_name` is the name of the
    model or protocol, for error messages.
    """
    new_space, label = dict(space), f"{owner_name} setting"
    for name, text in overrides.items():
        if name not in space:
            raise make_unknown_name_error(label, name, space)
        setting, setting_label = space[name], f"{label} {name}"
        if type(setting.default) in (int, float) and (match := _RANGE_PATTERN.fullmatch(text)):
            new_space[name] = _parse_range(setting_label, match, setting)
        else:
            values = tuple(
                dict.fromkeys(_parse_value(setting_label, item, setting) for item in text.split("|"))
            )
            new_space[name] = Fixed(values[0]) if len(values) == 1 else Choice(values[0], values)
    return new_space


def _parse_range(label: str, match: re.Match[str], setting: Fixed | Range | Choice) -> Range:
    """Parse a match of `_RANGE_PATTERN`. The default is that of `setting`, clipped to the range."""
    text, scale = match.string, match["scale"]
    if not isinstance(setting, Range) and setting.allowed:
        raise UserError(f"The {label} takes no range. Use a grid of {'|'.join(map(str, setting.allowed))}.")
    low, high = (float(_parse_value(label, match[bound], setting)) for bound in ("low", "high"))
    if not low < high:
        raise UserError(f"The range of the {label} must be LOW..HIGH with LOW below HIGH, not {text!r}.")
    if scale not in (None, "log", "linear"):
        raise UserError(f"The range of the {label} must end with :log, :linear or no scale, not {text!r}.")
    is_log = scale == "log" if scale else isinstance(setting, Range) and setting.log
    if is_log and low <= 0:
        raise UserError(f"The logarithmic range of the {label} must start above 0, not {text!r}.")
    to_number = int if isinstance(setting.default, int) else float
    default = min(max(float(setting.default), low), high)
    return Range(to_number(default), to_number(low), to_number(high), is_log)


def _get_lowest_value(setting: Fixed | Range | Choice) -> float:
    """Return the lowest value that a numeric `setting` declares. Its sign limits that of an override."""
    if isinstance(setting, Range):
        return setting.low
    values = (*setting.options, *setting.allowed) if isinstance(setting, Choice) else (0,)
    return min(float(value) for value in (setting.default, *values) if not isinstance(value, str))


def _parse_value(label: str, text: str, setting: Fixed | Range | Choice) -> SettingValue:
    """Parse `text` as the type of `setting.default`, and validate it. Errors refer to it as `label`."""
    value_type = type(setting.default)
    value: SettingValue = text
    if value_type is bool:
        if text.lower() not in ("true", "false"):
            raise UserError(f"The {label} must be true or false, not {text!r}.")
        value = text.lower() == "true"
    elif value_type is not str:
        try:
            value = int(text) if value_type is int else float(text)
        except ValueError:
            value = math.nan
        lowest = _get_lowest_value(setting)
        if not math.isfinite(value) or (lowest >= 0 and value < 0) or (lowest > 0 and value == 0):
            expected = "a whole number" if value_type is int else "a number"
            bound = " above 0" if lowest > 0 else " from 0 up" if lowest == 0 else ""
            raise UserError(f"The {label} must be {expected}{bound}, not {text!r}.")
    if not isinstance(setting, Range) and setting.allowed and value not in setting.allowed:
        raise make_unknown_name_error(f"value of the {label} called", text, map(str, setting.allowed))
    return value
