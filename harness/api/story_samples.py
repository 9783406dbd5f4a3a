"""Renders sample stories, so that a user can review and edit SNAP's template."""

from typing import NamedTuple

import numpy as np

from harness.fitting.model_spec import ModelSpec
from harness.fitting.training_data import build_first_fold_data
from harness.logs.log import Log
from harness.problems.problem import Problem
from harness.problems.protocols.final import FinalFit
from harness.problems.tasks.task import find_task
from zoo.errors import UserError
from zoo.features.interpretable import ACTIVITY_FIELD, HISTORY_FIELD, list_interpretable_features
from zoo.model import Runtime
from zoo.models.snap.renderer import STORY_SPACE, StoryRenderer
from zoo.settings import get_defaults


class Stories(NamedTuple):
    """A story template, the fields available to it, and stories that were rendered with it."""

    template: str
    fields: list[str]
    samples: list[str]


def sample_stories(log: Log, model: str, task: str, count: int) -> Stories:
    """Fit the story template as for a champion on `log`, and render `count` random training prefixes."""
    settings = get_defaults(ModelSpec.from_text(model).space)
    if not set(STORY_SPACE) <= set(settings):
        raise UserError(f"The model {model} does not use stories. Use --model snap, with optional settings.")
    data, _ = build_first_fold_data(Problem.from_task_or_fail(log, find_task(task), FinalFit()))
    renderer = StoryRenderer.fit(data, settings, Runtime())
    render_story = renderer.build_render_function(data.events)
    rows = np.random.default_rng(0).permutation(data.train_rows)[: max(count, 0)]
    fields = [ACTIVITY_FIELD, HISTORY_FIELD, *list_interpretable_features(data.events, data.train_rows)]
    return Stories(renderer.template, fields, [render_story(row, 0) for row in rows])
