"""Parses the parameters of the task `outcome` into a rule and case filters, and describes them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from harness.problems.tasks.cases import format_alternatives
from zoo.data.case_status.detection import validate_end_activities
from zoo.data.events import UNITS, Array, Events
from zoo.data.scans import find_latest_row
from zoo.errors import UserError
from zoo.inference.durations import parse_duration

RULE_SYNTAX = (
    "outcome:occurs=ACTIVITY[,within=DAYS], outcome:ends=ACTIVITY[,among=ACTIVITIES], outcome:outlasts=DAYS "
    "or outcome:column=NAME,value=VALUE"
)
_RULE_KEY_SETS = ({"occurs"}, {"occurs", "within"}, {"ends"}, {"outlasts"}, {"column", "value"})
_FILTER_PHRASES = {
    "if_occurs": "{} occurs",
    "unless_occurs": "{} does not occur",
    "if_ends": "{end} is {}",
    "unless_ends": "{end} is not {}",
}
_END_KEYS = {"ends", "if_ends", "unless_ends"}
_ACTIVITY_KEYS = ("occurs", "ends", "among", *_FILTER_PHRASES)
PARAMETER_NAMES = ("occurs", "within", "ends", "among", "outlasts", "column", "value", *_FILTER_PHRASES)


@dataclass(frozen=True)
class OutcomeRule:
    """The validated `parameters` of the task, in which each activity list is a text such as `A|B`."""

    parameters: Mapping[str, str]

    @classmethod
    def from_parameters(cls, parameters: Mapping[str, str], events: Events) -> Self:
        """Expand the wildcards of the activity lists. Raise `UserError` unless there is exactly one rule."""
        rule_keys = set(parameters) - {"among", *_FILTER_PHRASES}
        if rule_keys not in _RULE_KEY_SETS:
            raise UserError(
                f"The task outcome takes exactly one rule, got {sorted(rule_keys)}. Use {RULE_SYNTAX}."
            )
        if "among" in parameters and not _END_KEYS & set(parameters):
            raise UserError(f"among={parameters['among']} requires one of ends=, if_ends= and unless_ends=.")
        expanded = {
            key: _expand_names(events, parameters[key]) for key in _ACTIVITY_KEYS if key in parameters
        }
        rule = cls({**parameters, **expanded})
        for key in _END_KEYS & set(parameters) if "among" in parameters else ():
            if not (rule._match_activities(events, key) & rule._match_activities(events, "among")).any():
                raise UserError(
                    f"{key}={parameters[key]} is not in among={parameters['among']}. Add it there."
                )
        return rule

    def _match_activities(self, events: Events, key: str) -> Array:
        return events.named(*self.parameters[key].split("|"))

    def match_ending(self, events: Events, key: str) -> Array:
        """Return the row mask of the cases whose last event, of those in `among` if set, is in `key`."""
        is_candidate = np.ones(len(events), dtype=bool)
        if "among" in self.parameters:
            is_candidate = self._match_activities(events, "among")
        end_rows = find_latest_row(events, is_candidate)[events.last_rows]
        return ((end_rows >= 0) & self._match_activities(events, key)[end_rows])[events.sequence]

    def apply_filters(self, events: Events) -> Array:
        """Return the row mask of the cases that pass every filter."""
        keep_mask = np.ones(len(events), dtype=bool)
        for key in self.parameters.keys() & _FILTER_PHRASES.keys():
            if key in _END_KEYS:
                is_match = self.match_ending(events, key)
            else:
                is_match = events.sequences_with(self._match_activities(events, key))
            keep_mask &= is_match if key.startswith("if_") else ~is_match
        return keep_mask


def _expand_names(events: Events, names: str) -> str:
    """Replace each entry of the list `A|B*` that ends in `*` by the activities with that prefix.

    Raise `UserError` for an entry that matches no activity.
    """
    activities, expanded_names = events.roles.get("name", events.activity).names, []
    for name in names.split("|"):
        is_pattern = name.endswith("*") and not events.named(name).any()
        matches = [activity for activity in activities if is_pattern and activity.startswith(name[:-1])]
        expanded_names += matches or [name]
    validate_end_activities(events, expanded_names)
    return "|".join(dict.fromkeys(expanded_names))


def describe_rule(parameters: Mapping[str, str], unit: str = "") -> str:
    """Describe the target and the filters of valid `parameters`, with durations in `unit` if it is set."""

    def format_value(key: str) -> str:
        if key in ("outlasts", "within"):
            text = parameters[key]
            return f"{parse_duration(text, unit, key) / UNITS[unit]:g} {unit}" if unit else text
        return format_alternatives(parameters[key])

    end = f"the case's last {format_value('among')} event" if "among" in parameters else "its last event"
    if "outlasts" in parameters:
        target = f"the case lasts longer than {format_value('outlasts')}"
    elif "within" in parameters:
        target = (
            f"{format_value('occurs')} first occurs within {format_value('within')} of the previous event"
        )
    elif "occurs" in parameters:
        target = f"{format_value('occurs')} occurs in the case"
    elif "ends" in parameters:
        subject = f"{end} is" if "among" in parameters else "the case ends with"
        target = f"{subject} {format_value('ends')}"
    else:
        target = f"the case's last value of {parameters['column']!r} is {format_value('value')}"
    conditions = [
        phrase.format(format_value(key), end=end)
        for key, phrase in _FILTER_PHRASES.items()
        if key in parameters
    ]
    return f"whether {target}" + (f", given that {' and '.join(conditions)}" if conditions else "")
