"""The registry of viewpoints, which group the rows of a log into the sequences that a task predicts on."""

from collections.abc import Callable
from dataclasses import dataclass

from zoo.data.events import Events
from zoo.data.schema import Schema
from zoo.data.viewpoints.collaboration import group_by_collaboration
from zoo.data.viewpoints.resources import group_by_resource


@dataclass(frozen=True)
class Viewpoint:
    """A function that regroups a log from cases to sequences, and one that names the sequence id column."""

    group_events: Callable[[Events], Events]
    get_id_column: Callable[[Schema], str]


VIEWPOINTS = {
    "case": Viewpoint(lambda events: events, lambda schema: schema.case),
    "resource": Viewpoint(group_by_resource, lambda schema: schema.roles["resource"]),
    "collaboration": Viewpoint(group_by_collaboration, lambda schema: schema.case),
}
