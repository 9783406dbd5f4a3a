"""Renders each prefix as a story, which is SNAP's term for a textual description of a prefix."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import Self

import numpy as np

from zoo.data.events import Array, Categories, Events
from zoo.errors import UserError
from zoo.features.interpretable import (
    ACTIVITY_FIELD,
    HISTORY_FIELD,
    UNKNOWN_LABEL,
    InterpretableFeature,
    humanize_name,
    list_interpretable_features,
)
from zoo.features.vocabulary import build_vocabulary
from zoo.model import Runtime, Training
from zoo.models.snap import templates
from zoo.models.snap.feature_selection import select_features
from zoo.models.snap.llm_client import build_server_chat
from zoo.models.snap.template_generation import generate_template, generate_template_by_field, load_local_chat
from zoo.settings import Fixed, Range, Settings, Space
from zoo.storage import read_json, write_json

STORY_SPACE: Space = {
    "window": Range(5, 1, 20),
    "template": Fixed(""),
    "llm": Fixed(""),
    "llm_url": Fixed(""),
    "llm_timeout": Fixed(120.0),
    "domain": Fixed("a business process"),
    # The paper's three ablations.
    "style": Fixed("story", ("story", "list")),
    "activities": Fixed("names", ("names", "numbers")),
    "utterances": Fixed(True),
}
_MAX_EXAMPLE_VALUES = 3

# Pairs of a field name and its example values, in a hashable form.
_Examples = tuple[tuple[str, tuple[str, ...]], ...]


@dataclass(frozen=True)
class StoryRenderer:
    """Fills `template` with a prefix's current activity, its `window` previous activities and `features`."""

    template: str
    features: dict[str, InterpretableFeature]
    window: int
    #: If set, an activity is rendered as its index in this list instead of its name.
    activity_vocabulary: list[str] | None

    @classmethod
    def fit(cls, data: Training, settings: Settings, runtime: Runtime) -> Self:
        """Read the file `settings["template"]`, or select features and generate a template for them."""
        events, rows = data.events, data.train_rows
        features = list_interpretable_features(events, rows)
        if not settings["utterances"]:
            features = {field: feature for field, feature in features.items() if feature.kind != "text"}
        if settings["template"]:
            template = _read_template(settings["template"], features)
        else:
            key = (data.labels[0].target.name, rows.tobytes(), runtime.seed, *features)
            fields = events.remember("story fields", key, lambda: select_features(features, data, runtime))
            features = {field: features[field] for field in fields}
            if settings["llm"] or settings["llm_url"]:
                llm_options = (settings[name] for name in ("llm", "llm_url", "llm_timeout", "domain"))
                template = _generate_llm_template(_collect_examples(features, events, rows), *llm_options)
            elif settings["style"] == "list":
                template = templates.build_list_template(features)
            else:
                template = templates.build_story_template(features)
        vocabulary = build_vocabulary(events.activity, rows) if settings["activities"] == "numbers" else None
        fields = templates.get_template_fields(template)
        features = {field: features[field] for field in fields if field in features}
        return cls(template, features, settings["window"], vocabulary)

    def build_render_function(self, events: Events) -> Callable[[int, int], str]:
        """Build the function `render_story(row, truncation_level)`, which returns the story of a prefix.

        Each truncation level removes the oldest activity of the history or, once the history is empty, halves
        the maximum length of the feature values. The current activity is never truncated.
        """
        if self.activity_vocabulary is None:
            names = _format_activities(events)
        else:
            index_labels = np.array([UNKNOWN_LABEL, *map(str, range(len(self.activity_vocabulary)))])
            names = index_labels[events.activity.codes_among(self.activity_vocabulary, 0, 0, 1)]
        activities, positions = names.tolist(), events.position.tolist()
        columns = {field: feature.compute_labels(events) for field, feature in self.features.items()}
        segments = templates.split_template(self.template)

        def render_story(row: int, truncation_level: int) -> str:
            history_length = min(self.window, positions[row]) - truncation_level
            values = {field: column[row] for field, column in columns.items()}
            if history_length < 0:
                max_length = max(map(len, values.values()), default=0) >> -history_length
                values = {field: value[:max_length] for field, value in values.items()}
            history = ", ".join(reversed(activities[row - max(history_length, 0) : row]))
            values |= {ACTIVITY_FIELD: activities[row], HISTORY_FIELD: history or "nothing"}
            return "".join(values[text] if index % 2 else text for index, text in enumerate(segments))

        return render_story

    def save(self, directory: Path) -> None:
        """Write `stories.json`, and a copy of the template as `template.txt`, to `directory`."""
        state = {"template": self.template, "window": self.window, "numbered": self.activity_vocabulary}
        write_json(directory / "stories.json", state | {"facts": asdict(self)["features"]})
        (directory / "template.txt").write_text(self.template + "\n", encoding="utf-8")

    @classmethod
    def load(cls, directory: Path) -> Self:
        """Read the renderer that `save` wrote to `directory`."""
        state = read_json(directory / "stories.json")
        features = {field: InterpretableFeature(**feature) for field, feature in state["facts"].items()}
        return cls(state["template"], features, state["window"], state["numbered"])


def _format_activities(events: Events) -> Array:
    """Return each event's activity display name, with identifiers split into words."""
    column = events.roles.get("spoken", events.activity) if events.viewpoint == "case" else events.activity
    return Categories.of(column.codes, [humanize_name(name) for name in column.names]).text()


def _read_template(path: str, features: dict[str, InterpretableFeature]) -> str:
    """Read and validate a template file, collapsing its whitespace."""
    try:
        template = " ".join(Path(path).read_text(encoding="utf-8-sig").split())
    except (OSError, UnicodeError) as error:
        raise UserError(f"Cannot read template={path} as a UTF-8 text file: {error}.") from None
    allowed_fields = [ACTIVITY_FIELD, HISTORY_FIELD, *features]
    if message := templates.find_template_error(template, allowed_fields, [ACTIVITY_FIELD]):
        raise UserError(f"The template file {path} is invalid: {message}.")
    return template


def _collect_examples(features: dict[str, InterpretableFeature], events: Events, rows: Array) -> _Examples:
    """Collect the first 3 distinct values of each template field in `rows`."""
    columns = {ACTIVITY_FIELD: _format_activities(events)}
    columns |= {field: feature.compute_labels(events) for field, feature in features.items()}
    examples = {name: tuple(dict.fromkeys(columns[name][rows]))[:_MAX_EXAMPLE_VALUES] for name in columns}
    return (*examples.items(), (HISTORY_FIELD, (", ".join(examples[ACTIVITY_FIELD]),)))


@cache
def _generate_llm_template(examples: _Examples, model: str, url: str, timeout: float, domain: str) -> str:
    """Generate a template with the server at `url`, or else a local model. All trials reuse the result."""
    if url:
        return generate_template(build_server_chat(url, model, timeout), domain, dict(examples))
    return generate_template_by_field(load_local_chat(model), domain, dict(examples))
