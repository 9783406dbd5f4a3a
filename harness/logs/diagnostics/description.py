"""Summary statistics of a log, for `inspect` and for the report."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.special import entr

from harness.logs.diagnostics.flow import build_process_map, count_end_activities, find_bottlenecks
from harness.logs.diagnostics.loops import find_column_loops
from harness.logs.diagnostics.periods import compare_periods
from harness.logs.diagnostics.waits import Waits, group_waits_by_columns
from harness.logs.layouts.detection import EVENTS_LAYOUT
from harness.logs.log import Log
from harness.scoring.dataset_summary import DatasetSummary
from zoo.data.events import UNITS, Events
from zoo.data.scans import compute_prefix_ids
from zoo.data.timezones import convert_to_local


def describe_log(log: Log) -> dict[str, Any]:
    """Return the counts, column roles, excluded columns and warnings of `log`, as `inspect` prints them."""
    events, schema = log.events, log.schema
    time_of_day = schema.time_of_day_columns.get(schema.timestamp)
    optional = {"time_of_day": time_of_day, "start": schema.start, "sort_by": schema.order}
    optional["created_at"] = getattr(schema.layout, "created_at", None) or schema.created_at
    first_time, last_time, export_time = _list_local_times(log)
    return {
        "name": log.name,
        "cases": len(events.ids),
        "events": len(events),
        "activities": len(events.activity.names),
        "first_timestamp": first_time.isoformat(),
        "last_timestamp": last_time.isoformat(),
        "timezone": schema.timezone,
        "export_time": export_time.isoformat(),
        "running_cases": int(log.case_status.is_open.sum()),
        "doubtful_cases": int(log.case_status.maybe_completed.sum()),
        "end_activities": log.case_status.end_activities,
        "fingerprint": log.fingerprint,
        "table_layout": schema.layout.name if schema.layout else EVENTS_LAYOUT,
        "columns": _get_columns_by_role(log) | {role: column for role, column in optional.items() if column},
        "date_format": schema.formats[schema.timestamp],
        "encoding": log.diagnostics.encoding,
        "sheet": log.diagnostics.sheet,
        "attributes": schema.attributes,
        "excluded": log.excluded,
        "notes": log.diagnostics.warnings,
        "views": _describe_viewpoints(events),
    }


def build_dataset_summary(log: Log) -> DatasetSummary:
    """Compute the statistics and the process map of `log` that are stored with each result."""
    events, card, is_open = log.events, log.card, log.case_status.is_open
    durations = events.time[events.last_rows] - events.time[events.first_rows]
    # If all cases are open, report their elapsed times instead.
    if not is_open.all():
        durations = durations[~is_open]
    waits = Waits(events, is_open, log.case_status.export_time)
    process_map, column_waiting_times = build_process_map(waits), group_waits_by_columns(waits)
    columns = [item.column for item in column_waiting_times]
    first_time, last_time, _ = _list_local_times(log)
    return DatasetSummary(
        description=card.description if card else "",
        case_count=len(events.ids),
        event_count=len(events),
        activity_count=len(events.activity.names),
        excluded_columns=log.excluded,
        family=(card and card.family) or log.name,
        matches_published=log.is_as_published,
        start_date=first_time.date().isoformat(),
        end_date=last_time.date().isoformat(),
        timezone=events.timezone,
        median_duration_days=float(np.median(durations) / UNITS["days"]),
        open_case_count=int(is_open.sum()),
        end_activities=log.case_status.end_activities,
        nodes=process_map.nodes,
        edges=process_map.edges,
        node_case_counts=process_map.node_case_counts,
        edge_median_days=process_map.edge_median_days,
        edge_time_fractions=process_map.edge_time_fractions,
        end_activity_counts=count_end_activities(events, is_open),
        waiting_times=find_bottlenecks(waits),
        column_waiting_times=column_waiting_times,
        column_loops=find_column_loops(waits, log.schema),
        period_comparison=compare_periods(log, columns),
        columns_by_role=_get_columns_by_role(log),
        attributes=list(events.attributes),
    )


def _list_local_times(log: Log) -> pd.DatetimeIndex:
    """Return the first timestamp, the last timestamp and the export time, in the log's time zone."""
    times = np.array([log.events.time.min(), log.events.time.max(), log.case_status.export_time])
    return pd.DatetimeIndex(convert_to_local(times, log.schema.timezone).view("datetime64[us]"))


def _get_columns_by_role(log: Log) -> dict[str, str]:
    schema = log.schema
    return {"case": schema.case, "activity": schema.activity, "timestamp": schema.timestamp, **schema.roles}


def _describe_viewpoints(events: Events) -> dict[str, dict[str, float]]:
    """Compute the statistics of the case and resource viewpoints, ignoring lifecycle transitions."""
    viewpoints = {"case": replace(events, activity=events.roles.get("name", events.activity), attributes={})}
    if "resource" in events.roles and len(events.roles["resource"].names):
        viewpoints["resource"] = viewpoints["case"].grouped_by(events.roles["resource"])
    return {
        name: _compute_viewpoint_statistics(viewpoint_events) for name, viewpoint_events in viewpoints.items()
    }


def _compute_viewpoint_statistics(events: Events) -> dict[str, float]:
    """Compute the sequence statistics of Kurowski et al. (tables I and II).

    Specialisation is 1 - the normalised entropy of a sequence's activities. Repetition is the number of
    events whose activity occurred earlier in the sequence. Both are averaged over sequences.
    """
    counts = csr_array((np.ones(len(events)), (events.sequence, events.activity.codes)))
    distinct_counts = np.diff(counts.indptr)
    probabilities = counts.data / np.repeat(events.lengths, distinct_counts)
    entropy = np.add.reduceat(entr(probabilities), counts.indptr[:-1])
    next_codes = events.activity.codes[events.position > 0]
    statistics = {
        "sequences": len(events.ids),
        "events": len(events),
        "variant_ratio": len(np.unique(compute_prefix_ids(events)[events.last_rows])) / len(events.ids),
        "mean_length": float(events.lengths.mean()),
        "specialisation": float(np.mean(1 - entropy / np.log(np.maximum(distinct_counts, 2)))),
        "repetition": float(np.mean(events.lengths - distinct_counts)),
        "majority_accuracy": float(np.bincount(next_codes, minlength=1).max() / max(len(next_codes), 1)),
    }
    return {name: round(value, 4) for name, value in statistics.items()}
