"""Parses, validates and builds story templates, which are text with field names in braces.

A template is untrusted input: it is never evaluated or passed to `str.format`.
"""

import re
from collections.abc import Collection, Mapping

from zoo.errors import format_list
from zoo.features.interpretable import ACTIVITY_FIELD, HISTORY_FIELD, InterpretableFeature

_FIELD_PATTERN = re.compile(r"\{([^{}]*)\}")
_SENTENCE_BY_KIND = {
    "turn": "This is step {{{field}}}.",
    "elapsed": "The case has run for {{{field}}}.",
    "gap": "It waited {{{field}}}.",
    "text": 'The {name} was "{{{field}}}".',
}


def split_template(template: str) -> list[str]:
    """Split `template` into literal text at even indices and field names at odd indices."""
    return _FIELD_PATTERN.split(template)


def get_template_fields(template: str) -> list[str]:
    """Return the distinct field names of `template`, in order of first occurrence."""
    return list(dict.fromkeys(split_template(template)[1::2]))


def find_template_error(
    template: str, allowed_fields: Collection[str], required_fields: Collection[str]
) -> str | None:
    """Return an error message if `template` exceeds `allowed_fields` or lacks one of `required_fields`."""
    fields = get_template_fields(template)
    if names := _format_fields([field for field in fields if field not in allowed_fields]):
        return f"it has the unknown field {names}; the fields are {_format_fields(allowed_fields)}"
    names = _format_fields([field for field in required_fields if field not in fields])
    return f"it lacks the field {names}" if names else None


def _format_fields(fields: Collection[str]) -> str:
    return format_list(f"{{{field}}}" for field in fields)


def build_story_template(features: Mapping[str, InterpretableFeature]) -> str:
    """Build the default template, with one sentence each for the activity, every feature and the history."""
    sentences = [f"The latest activity is {{{ACTIVITY_FIELD}}}."]
    for field, feature in features.items():
        sentence = _SENTENCE_BY_KIND.get(feature.kind, "The {name} is {{{field}}}.")
        sentences.append(sentence.format(field=field, name=field.replace("_", " ")))
    return " ".join([*sentences, f"Before it, latest first, came {{{HISTORY_FIELD}}}."])


def build_list_template(features: Mapping[str, InterpretableFeature]) -> str:
    """Build the template of the paper's list ablation: comma-separated values without sentences."""
    return ", ".join(f"{{{field}}}" for field in (ACTIVITY_FIELD, *features, HISTORY_FIELD))
