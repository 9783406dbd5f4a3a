"""Label functions of the resource viewpoint."""

import numpy as np

from harness.problems.tasks.cases import get_next_row, has_next
from harness.problems.tasks.task import Label, register_task, to_survival_task
from zoo.data.events import Events
from zoo.data.scans import compute_run_length


@register_task("resource-next-activity", "class", "accuracy", measures_leakage=True, viewpoint="resource")
def label_resource_next_activity(events: Events) -> Label:
    """a resource's next activity, in any case"""
    next_rows, activities = get_next_row(events), events.activity
    return Label(activities[next_rows], has_next(events), events.time[next_rows], current=activities)


@register_task(
    "resource-next-time",
    "number",
    "mae",
    duration=True,
    unit="hours",
    awaits="next_activity",
    for_open_cases=to_survival_task,
    viewpoint="resource",
)
def label_resource_next_time(events: Events) -> Label:
    """the time until a resource's next activity, in any case"""
    next_times = events.time[get_next_row(events)]
    # Events with one timestamp are a batch, which every export contains whole. Only its last row has a label.
    is_batch_end = next_times > events.time
    previous_rows = events.row_indices - compute_run_length(events, events.time)
    previous_gaps = np.where(previous_rows >= events.first, events.time - events.time[previous_rows], np.nan)
    return Label(next_times - events.time, is_batch_end, next_times, current=previous_gaps)
