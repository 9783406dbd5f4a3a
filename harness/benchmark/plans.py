"""Resolve the names of logs, tasks and models to run plans, so that an invalid name fails before any fit."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from harness.benchmark.suites import BenchmarkConfig
from harness.fitting.model_spec import ModelSpec
from harness.fitting.tuning.presets import Presets
from harness.logs.catalogue.cards import is_user_dataset
from harness.logs.read_options import Reading
from harness.logs.sources import LogSource, find_card, get_log_name
from harness.problems.deadline_config import DeadlineConfig, select_default_protocol
from harness.problems.protocols import find_protocol
from harness.problems.protocols.protocol import Protocol
from harness.problems.protocols.train_fraction import set_train_fraction
from harness.problems.resolution import resolve_task_and_protocol
from harness.problems.tasks.task import Task
from harness.scoring.metrics import get_metric
from harness.scoring.selection import BASELINE_MODEL
from zoo.errors import UserError, format_list
from zoo.registry import COUNT_MODELS


class NamedLog(NamedTuple):
    """A log source with an explicit name."""

    name: str
    source: LogSource


@dataclass(frozen=True)
class Plan:
    """The tasks, with their protocols, and the models to run on one log."""

    name: str
    source: LogSource
    tasks: list[tuple[Task, Protocol]]
    specs: list[ModelSpec]
    #: The refit policy, for the `specs` that do not override it.
    refit: bool
    deadline: DeadlineConfig | None = None


def build_plans(
    configs: Sequence[BenchmarkConfig],
    device: str = "cpu",
    read_options: Reading | None = None,
    refit: bool = True,
    presets: Presets | None = None,
) -> list[Plan]:
    """Build one plan per log of each config.

    Raises:
        UserError: A name is unknown, a metric applies to no task, or two different logs have the same name.
    """
    plans = [
        _build_plan(config, log, device, read_options, refit, presets)
        for config in configs
        for log in config.logs
    ]
    used_metrics = [get_metric(task.metric) for plan in plans for task, _ in plan.tasks]
    for name in (name for config in configs for name in config.metrics):
        if plans and get_metric(name) not in used_metrics:
            output_types = format_list(get_metric(name).answers)
            raise UserError(f"--metric {name} scores none of the tasks. It supports: {output_types}.")
    classes: dict[tuple[str, str | None], type] = {}
    for spec in (spec for plan in plans for spec in plan.specs):
        # The setting `architecture` selects another class of the same family.
        key = spec.family, spec.overrides.get("architecture")
        if classes.setdefault(key, spec.model_class) is not spec.model_class:
            raise UserError(f"Two different model classes are named {spec.family}. Rename one of them.")
    sources: dict[str, LogSource] = {}
    for plan in plans:
        source = sources.setdefault(plan.name, plan.source)
        if source is not plan.source and not (isinstance(source, str) and source == str(plan.source)):
            raise UserError(
                f"Two logs are named {plan.name!r}, so their model names collide. Rename one file, give "
                'it a card or, in Python, name each: api.benchmark({"north": first, "south": second}).'
            )
    return plans


def _build_plan(
    config: BenchmarkConfig,
    log: NamedLog | LogSource,
    device: str,
    read_options: Reading | None,
    refit: bool,
    presets: Presets | None,
) -> Plan:
    name, source = log if isinstance(log, NamedLog) else NamedLog(get_log_name(log, read_options), log)
    deadline = config.build_deadline_config()
    tasks = [
        resolve_task_and_protocol(task, config.protocol or select_default_protocol(task, deadline), source)
        for task in dict.fromkeys(config.tasks)
    ]
    # A champion for a user's dataset is always compared with the baseline.
    models = [BASELINE_MODEL, *config.models] if is_user_dataset(find_card(source)) else config.models
    if "models" not in config.model_fields_set and any(task.is_workload for task, _ in tasks):
        models = [*models, *COUNT_MODELS]
    specs = [ModelSpec.from_text(model, device, presets) for model in models]
    specs = list({(spec.name, spec.model_class): spec for spec in specs}.values())
    tasks = [(_apply_metric(task, config.metrics), protocol) for task, protocol in tasks]
    if config.train_fractions:
        tasks = [
            (task, find_protocol(set_train_fraction(protocol.name, fraction)))
            for fraction in sorted(set(config.train_fractions))
            for task, protocol in tasks
        ]
    return Plan(name, source, tasks, specs, refit, deadline)


def _apply_metric(task: Task, metrics: Sequence[str]) -> Task:
    """Set the task's primary metric to the entry of `metrics` that supports its output type, if any does."""
    names = [name for name in dict.fromkeys(metrics) if task.answer in get_metric(name).answers]
    if len(names) > 1:
        raise UserError(
            f"--metric gives {len(names)} metrics for {task.name} ({format_list(names)}), but a task is "
            "ranked by one metric. Choose one; all metrics are recorded."
        )
    return task.with_metric(names[0]) if names else task
