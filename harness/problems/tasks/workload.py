"""The task `workload`. Its models train as for `remaining-time`, and are scored by their forecast."""

from dataclasses import replace

from harness.problems.tasks.cases import label_remaining_time
from harness.problems.tasks.task import Label, register_task
from harness.scoring.workload_metrics import WORKLOAD
from zoo.data.events import Events


@register_task(
    WORKLOAD,
    WORKLOAD,
    "pinball_ratio",
    duration=True,
    awaits="end",
    known_at_end=True,
    for_open_cases=lambda task: task,
)
def label_workload(events: Events) -> Label:
    """the arrivals, closings and backlog of each coming week"""
    return replace(label_remaining_time(events), description="")
