"""Resolves the names of a task and a protocol for a log."""

from harness.logs.catalogue.cards import is_user_dataset
from harness.logs.sources import LogSource, find_card
from harness.problems.protocols import find_protocol
from harness.problems.protocols.protocol import Protocol
from harness.problems.tasks.task import Task, find_task
from harness.scoring.metrics import get_metric


def resolve_task_and_protocol(
    task_name: str, protocol_name: str | None, source: LogSource
) -> tuple[Task, Protocol]:
    """Return the protocol, and the task's live variant if the protocol evaluates open cases.

    `protocol_name` defaults to `live` for `workload`, and for a user's log and a task with a live variant.
    Otherwise it defaults to `temporal`. The protocol's `default_metric` becomes the task's metric.
    """
    task = find_task(task_name)
    defaults_to_live = task.is_workload or (is_user_dataset(find_card(source)) and task.live)
    name = protocol_name or ("live" if defaults_to_live else "temporal")
    protocol = find_protocol(name)
    if protocol.default_metric and task.answer in get_metric(protocol.default_metric).answers:
        task = task.with_metric(protocol.default_metric)
    return (task.live if protocol.evaluates_open_cases and task.live else task), protocol
