"""The `Task` and `Label` types, and the registry of built-in and plugin tasks."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from harness.common.naming import split_settings
from harness.scoring.metrics import get_metric, strip_unit
from harness.scoring.workload_metrics import WORKLOAD
from zoo import plugins
from zoo.data.events import Array, Categories, Events
from zoo.errors import UserError, make_unknown_name_error

#: The value of `Label.known_at` for a censored label.
CENSORED_TIMESTAMP = 2**62


class UnsuitableError(Exception):
    """A task or protocol does not apply to a log. The message is a clause that states the reason."""


@dataclass(frozen=True, eq=False)
class Label:
    """The result of a task's label function. Each array has shape (n_events,).

    Args:
        values: `Categories` for classes, or non-negative numbers. Durations are in microseconds.
        defined: Mask of the rows that have a label.
        known_at: The timestamp at which each label became known, in microseconds.
        parameters: The task's parameters, including defaults derived from the log.
        hidden: The names of attributes that leak the label. They are removed from the model's input.
        settled: Mask of the rows whose label is final even if their case is open.
        deadline: For a deadline task, the timestamp of each row's deadline.
        current: The latest observed value of the target, for the naive rule that predicts no change. It is
            missing or NaN before the first observation.
        description: The target under these `parameters`, as a phrase. By default, the task's summary.
        undecided: For the task `outcome`, `defined` plus the last row of each case without a deciding event.
    """

    values: Categories | Array
    defined: Array
    known_at: Array
    parameters: Mapping[str, str] = field(default_factory=dict)
    hidden: tuple[str, ...] = ()
    settled: Array | None = None
    deadline: Array | None = None
    current: Categories | Array | None = None
    description: str = ""
    undecided: Array | None = None


LabelFunction = Callable[..., Label]


def to_survival_task(task: Task) -> Task:
    """Convert a duration task to one that predicts a survival function, for the protocol `live`."""
    return replace(task, answer="time")


@dataclass(frozen=True)
class Task:
    """A viewpoint, a label function and a metric. Register it in the entry point group `ppm_zoo.tasks`.

    Args:
        function: Maps `Events`, and the task's parameters as strings, to a `Label`. The first line of its
            docstring describes the target.
        answer: The output head: `class`, `number`, `outcome` or `suffix`.
        metric: The metric for tuning and ranking.
        duration: Whether the labels are durations. They are then reported in `unit`.
        unit: The time unit of durations. By default, the log's unit.
        awaits: For a time-to-event task, the name of the target event, such as `end`. Predictions are then
            measured from `as_of`, and include dates.
        for_open_cases: Maps the task to its variant for the protocol `live`, or to `None` if it has none.
        known_at_end: Whether labels are known only when the sequence ends.
        viewpoint: How events are grouped into sequences: by `case`, `resource` or `collaboration`.
        reads_log: Whether `function` also receives the `Log`, with its card and its excluded columns.
        measures_leakage: Whether to report example leakage and the accuracy limit.
        parameters: The parameter names that a user may set, as in `--task name:key=value`.
        version: Increment it when the labels change. Results of different versions are never ranked together.
    """

    function: LabelFunction
    answer: str
    metric: str
    duration: bool = False
    unit: str = ""
    awaits: str = ""
    for_open_cases: Callable[[Task], Task | None] | None = None
    known_at_end: bool = False
    viewpoint: str = "case"
    reads_log: bool = False
    measures_leakage: bool = False
    parameters: tuple[str, ...] = ()
    version: int = 1
    #: The task's specification, `name` or `name:key=value`. `settings` holds the parsed parameters.
    name: str = ""
    settings: Mapping[str, str] = field(default_factory=dict)

    @property
    def summary(self) -> str:
        """The description of the target: the first line of the docstring of `function`."""
        return (self.function.__doc__ or self.name).strip().splitlines()[0]

    def compute_label(self, events: Events, log: object = None) -> Label:
        """Call `function` on `events` with the task's parameters, and with `log` if `reads_log` is set."""
        arguments = (events, log) if self.reads_log else (events,)
        return self.function(*arguments, **self.settings)

    @property
    def live(self) -> Task | None:
        """The variant of the task for the protocol `live`, or `None` if it has none."""
        live_task = self.for_open_cases(self) if self.for_open_cases else None
        return live_task and replace(live_task, for_open_cases=lambda task: task)

    @property
    def is_workload(self) -> bool:
        """Whether weekly counts are scored instead of predictions for single cases."""
        return self.answer == WORKLOAD

    @property
    def is_time_to_event(self) -> bool:
        """Whether the label is a duration that is right-censored while its case is open."""
        return self.duration and self.live is not None

    def with_metric(self, name: str) -> Task:
        """Return a copy that is tuned and ranked by the metric `name`."""
        if not get_metric(name).ranks:
            raise UserError(
                f"{name} cannot rank models: a naive rule can optimise it, or it can be undefined. It is "
                "recorded anyway; use another --metric."
            )
        return replace(self, metric=strip_unit(name))


#: The built-in tasks.
TASKS: dict[str, Task] = {}


def register_task(
    name: str, answer: str, metric: str, **options: Any
) -> Callable[[LabelFunction], LabelFunction]:
    """Return a decorator that adds a label function to `TASKS`. `options` are further `Task` fields."""

    def register_function(function: LabelFunction) -> LabelFunction:
        TASKS[name] = Task(function, answer, metric, name=name, **options)
        return function

    return register_function


def list_task_names() -> list[str]:
    """Return the names of the built-in tasks, then those of installed plugins."""
    return list(dict.fromkeys([*TASKS, *plugins.find_entry_points("tasks")]))


def find_task(spec: str) -> Task:
    """Parse `name` or `name:key=value,...` into a built-in or plugin task whose `name` is `spec`."""
    name, settings = split_settings(spec)
    if name not in list_task_names():
        raise make_unknown_name_error("task", name, list_task_names())
    task = TASKS.get(name) or plugins.load_entry_point(plugins.find_entry_points("tasks")[name], Task)
    for key in settings:
        if key not in task.parameters:
            raise make_unknown_name_error(f"{name} parameter", key, task.parameters)
    return replace(task, name=spec, settings=settings)
