"""The resource viewpoint: one sequence per resource, with attributes that describe the current case."""

from dataclasses import replace

import numpy as np

from zoo.data import scans
from zoo.data.events import Categories, Events
from zoo.errors import UserError

# A resource's sequence has no natural start, so the default features use at most this many recent events.
MAX_LOOKBACK_EVENTS = 100


def group_by_resource(events: Events) -> Events:
    """Regroup `events` from cases to resources, and drop the events without a resource.

    The activity loses its lifecycle suffix, which is kept in an attribute.
    """
    resource, activity = events.roles.get("resource"), events.activity
    if resource is None or (resource.codes < 0).all():
        raise UserError("no event has a resource; add a resource column, or specify it with --resource")
    attributes = dict(events.attributes)
    for offset in (1, 2):
        lagged_codes = scans.lag_values(events, activity.codes, offset, -1)
        attributes[f"case: activity {offset} before"] = Categories(lagged_codes, activity.names)
    previous_rows = scans.find_previous_row(events)
    resource_rows = scans.find_previous_occurrence(events, resource.codes)
    run_lengths = scans.compute_run_length(events, resource.codes)
    attributes |= {
        "case: events so far": events.position + 1.0,
        "case: seconds since its start": scans.compute_seconds_since(events, events.first),
        "case: seconds since its last event": scans.compute_seconds_since(events, previous_rows),
        "case: seconds since this resource had it": scans.compute_seconds_since(events, resource_rows),
        "case: events in a row by this resource": run_lengths.astype(np.float64),
        "activity with its lifecycle": activity,
    }
    roles = {**events.roles, "case": Categories(events.sequence, events.ids), "step": activity}
    events = replace(events, activity=roles.get("name", activity), attributes=attributes, roles=roles)
    return replace(events, viewpoint="resource").grouped_by(resource)
