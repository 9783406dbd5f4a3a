"""Control-flow statistics of a log: the directly-follows graph, waiting times and end activities."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from harness.logs.diagnostics.waits import Waits, compute_median
from harness.scoring.dataset_summary import END_NODE, START_NODE, WaitingTime, find_slowest_edges
from zoo.data.events import Array, Events

_MAX_NODES, _MAX_EDGES, _MAX_BOTTLENECKS, _MAX_END_ACTIVITIES = 22, 28, 8, 5
# An edge is omitted if its count is below this fraction of the case count.
_MIN_EDGE_FREQUENCY = 0.01


class ProcessMap(NamedTuple):
    """The fields of `DatasetSummary` that have the same names."""

    nodes: list[tuple[str, int, int]]
    node_case_counts: list[int]
    edges: list[tuple[int, int, int]]
    edge_median_days: list[float]
    edge_time_fractions: list[float]


def build_process_map(waits: Waits) -> ProcessMap:
    """Build the directly-follows graph of the most frequent transitions, and of those with most total time.

    The start and the end of a case count as transitions. The graph need not be connected.
    """
    events, transitions = waits.events, _count_transitions(waits)
    selected = transitions.iloc[_select_transitions(transitions, len(events.ids))]
    progress = events.position / events.lengths[events.sequence]
    table = pd.DataFrame({"case": events.sequence, "activity": events.activity.codes, "progress": progress})
    table = table[table["activity"].isin([code for edge in selected.index for code in edge])]
    # Nodes are sorted by the mean relative position of their first occurrence in a case.
    by_activity = table.drop_duplicates(["case", "activity"]).groupby("activity")["progress"]
    codes = by_activity.mean().sort_values(kind="stable").index.tolist()
    node_by_code = {START_NODE: START_NODE, END_NODE: END_NODE} | dict(
        zip(codes, range(len(codes)), strict=True)
    )
    event_counts, counts = np.bincount(events.activity.codes), transitions["count"].to_dict()
    return ProcessMap(
        nodes=[
            (events.activity.names[code], int(event_counts[code]), counts.get((code, END_NODE), 0))
            for code in codes
        ],
        node_case_counts=by_activity.size()[codes].tolist(),
        edges=[(node_by_code[edge[0]], node_by_code[edge[1]], counts[edge]) for edge in selected.index],
        edge_median_days=selected["median"].tolist(),
        edge_time_fractions=selected["time_fraction"].tolist(),
    )


def _count_transitions(waits: Waits) -> pd.DataFrame:
    """Return `count`, `median` in days and `time_fraction` by (source, target), in descending count."""
    events, codes = waits.events, waits.events.activity.codes
    rows, start_count = np.flatnonzero(~waits.is_censored), len(events.ids)
    sources = np.append(np.full(start_count, START_NODE), codes[rows])
    successors = np.where(waits.has_successor, np.roll(codes, -1), END_NODE)
    targets = np.append(codes[events.first_rows], successors[rows])
    days = pd.Series(np.append(np.zeros(start_count), waits.days[rows]))
    table = days.groupby([sources, targets]).agg(["count", "median", "sum"])
    table["time_fraction"] = table["sum"].map(waits.compute_time_fraction)
    return table.sort_values("count", ascending=False, kind="stable")


def _select_transitions(transitions: pd.DataFrame, case_count: int) -> list[int]:
    """Return the positions of the slowest of `transitions`, and of their longest prefix within the limits."""
    edges, counts = transitions.index.tolist(), transitions["count"].tolist()
    selected = set(find_slowest_edges(transitions["time_fraction"].tolist()))
    for index in range(min(len(edges), _MAX_EDGES)):
        activities = {code for other in selected | {index} for code in edges[other] if code >= 0}
        if len(activities) > _MAX_NODES or (index and counts[index] < _MIN_EDGE_FREQUENCY * case_count):
            break
        selected.add(index)
    return sorted(selected)


def find_bottlenecks(waits: Waits) -> list[WaitingTime]:
    """Return the activities with the largest total waiting time until the next event, in descending order."""
    codes, names = waits.events.activity.codes, waits.events.activity.names
    total_days, waiting_times = np.bincount(codes, waits.days), []
    for code in np.argsort(-total_days, kind="stable")[: min(_MAX_BOTTLENECKS, np.count_nonzero(total_days))]:
        rows = waits.rows[codes[waits.rows] == code]
        is_censored = waits.is_censored[rows]
        counts = np.bincount(codes[rows[~is_censored] + 1])
        waiting_time = WaitingTime(
            activity=names[code],
            modal_successor=names[counts.argmax()] if len(counts) else "",
            median_days=compute_median(waits.days[rows], is_censored),
            time_fraction=waits.compute_time_fraction(total_days[code]),
            open_case_count=int(is_censored.sum()),
            successor_fraction=float(counts.max() / counts.sum()) if len(counts) else None,
            end_fraction=float(1 - len(rows) / np.count_nonzero(codes == code)),
        )
        waiting_times.append(waiting_time)
    return waiting_times


def count_end_activities(events: Events, is_open: Array) -> list[tuple[str, int]]:
    """Return the most frequent last activities of completed cases, each with its case count."""
    counts = np.bincount(events.activity.codes[events.last_rows[~is_open]])
    top_codes = np.argsort(-counts, kind="stable")[:_MAX_END_ACTIVITIES]
    return [(events.activity.names[code], int(counts[code])) for code in top_codes if counts[code]]
