"""Finds hand-over loops and rework: round trips A, B, A of a case's holder or activity."""

import re

import numpy as np
import pandas as pd

from harness.logs.diagnostics.waits import Waits
from harness.scoring.dataset_summary import ColumnLoops, Loop
from zoo.data.events import DAY, Categories
from zoo.data.schema import Schema

_MAX_LOOPS, _MAX_HOLDER_COLUMNS = 5, 3
# The names of the columns, besides the resource, that state which person or team holds a case.
_HOLDER_PATTERN = re.compile("assign|owner|team|group|queue|department|org:role", re.IGNORECASE)


def find_column_loops(waits: Waits, schema: Schema) -> list[ColumnLoops]:
    """Find the round trips of the holder columns with most cases in a loop, then those of the activity.

    A column without any round trip is omitted.
    """
    events = waits.events
    holder_loops = [
        _find_loops(waits, name, column, is_activity=False)
        for name, column in events.attributes.items()
        if isinstance(column, Categories)
        and (name == schema.roles.get("resource") or _HOLDER_PATTERN.search(name))
    ]
    holder_loops.sort(key=lambda item: -item.loop_case_count)
    # Without its lifecycle suffix, an activity that is suspended and resumed makes no round trip.
    activity = events.roles.get("name", events.activity)
    activity_loops = _find_loops(waits, schema.activity, activity, is_activity=True)
    return [item for item in (*holder_loops[:_MAX_HOLDER_COLUMNS], activity_loops) if item.loops]


def _find_loops(waits: Waits, name: str, column: Categories, is_activity: bool) -> ColumnLoops:
    """Find the round trips in the runs of equal values of `column`. A missing value continues a run."""
    events, rows = waits.events, np.flatnonzero(column.codes >= 0)
    is_new_case = np.diff(events.sequence[rows], prepend=-1) != 0
    rows = rows[is_new_case | (np.diff(column.codes[rows], prepend=-1) != 0)]
    cases, codes, times = events.sequence[rows], column.codes[rows], events.time[rows]
    starts = np.flatnonzero((cases[:-2] == cases[2:]) & (codes[:-2] == codes[2:]))
    trips = pd.DataFrame({"case": cases[starts], "days": (times[starts + 2] - times[starts + 1]) / DAY})
    pairs = trips.groupby([codes[starts], codes[starts + 1]]).agg(
        count=("case", "size"), cases=("case", "nunique"), median=("days", "median"), total=("days", "sum")
    )
    loops = [
        Loop(
            column.names[origin],
            column.names[via],
            count,
            case_count,
            median,
            waits.compute_time_fraction(days),
        )
        for (origin, via), count, case_count, median, days in pairs.nlargest(
            _MAX_LOOPS, ["cases", "total"]
        ).itertuples()
    ]
    return ColumnLoops(
        column=name,
        is_activity=is_activity,
        changed_case_count=int((np.bincount(cases) > 1).sum()),
        loop_case_count=trips["case"].nunique(),
        loop_case_time_fraction=waits.compute_time_fraction(
            waits.days[events.sequences_with(rows[starts])].sum()
        ),
        loops=loops,
    )
