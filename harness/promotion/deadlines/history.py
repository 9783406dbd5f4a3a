"""Reconstructs the open cases of a log at a past time, and whether each then missed its deadline."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from harness.problems.problem import Problem
from harness.problems.tasks.cases import get_next_row, has_next
from zoo.data.events import DAY, Array
from zoo.inference.deadlines.columns import CaseColumns
from zoo.inference.deadlines.rules import DeadlineOptions, Vocabulary, compute_deadlines
from zoo.inference.deadlines.statuses import find_paused_rows
from zoo.inference.deadlines.timeline import Deadlines, Timeline
from zoo.inference.heads.base import Prefixes


@dataclass(frozen=True, eq=False)
class CaseHistory:
    """A time-to-event problem under the protocol `live`, with the table that an SLA's columns are read from.

    In the methods, `rows` holds the ascending indices of the open cases' latest events in `problem.events`.
    """

    problem: Problem
    table: pd.DataFrame
    options: DeadlineOptions

    @property
    def end_time(self) -> int:
        """The end of the log in microseconds. A log with dates only includes its whole last day."""
        return self.problem.log.case_status.export_time + self.problem.events.resolution

    @cached_property
    def _valid_until(self) -> Array:
        """For each row, the last time at which it is the latest event of an open case."""
        events, label = self.problem.events, self.problem.label
        next_times = np.where(has_next(events), events.time[get_next_row(events)], label.known_at)
        return np.where(label.defined, np.minimum(next_times, label.known_at), events.time)

    @cached_property
    def _columns(self) -> CaseColumns:
        """The columns of all events. Every worklist uses a copy, so that a due date is parsed once."""
        return CaseColumns(self.problem.events, self.table, self.problem.log.schema)

    def find_open_rows(self, as_of: int) -> Array:
        """Return the latest event before `as_of` of each case that is open at `as_of`."""
        return np.flatnonzero((self.problem.events.time < as_of) & (as_of <= self._valid_until))

    def build_prefixes(self, rows: Array, as_of: int) -> Prefixes:
        """Return the prefixes that end at `rows`, without any later event or other case."""
        events = self.problem.events
        return Prefixes.from_last_rows(events.take(events.cut_after(rows)), as_of)

    def compute_deadlines(self, prefixes: Prefixes) -> Deadlines:
        """Apply the SLA to `prefixes`, as `predict` does at their prediction time."""
        log = self.problem.log
        columns, vocabulary = (
            replace(self._columns, events=prefixes.events),
            Vocabulary(log.events.activity.names.tolist()),
        )
        return compute_deadlines(self.options, columns, log.unit, prefixes.as_of, vocabulary)

    def find_pending_cases(self, rows: Array, deadlines: Deadlines) -> Array:
        """Return the mask of the cases that have a known due time and are not yet late."""
        is_pending = ~np.isnat(deadlines.due_times) & ~deadlines.is_breached
        if deadlines.timeline is None:
            return is_pending
        return is_pending & ~self.problem.log.coverage.lacks_start[self.problem.events.sequence[rows]]

    def build_outcome_table(self, rows: Array, prefixes: Prefixes, deadlines: Deadlines) -> pd.DataFrame:
        """Build the input of `compute_deadline_scores` for one worklist.

        The outcome refers to the deadline as it was known at `as_of`, even if a later event changes the
        priority or the due date. Later pauses extend it.
        """
        problem, due_times = self.problem, deadlines.due_times.view(np.int64)
        bulk_times = problem.log.coverage.censoring_times[problem.events.sequence[rows]]
        end_times = problem.label.known_at[rows]
        has_ended = (end_times <= self.end_time) & (end_times < bulk_times)
        end_times = np.minimum(np.minimum(end_times, bulk_times), self.end_time)
        breach_times = self._apply_later_pauses(rows, deadlines, end_times).view(np.int64)
        is_late = breach_times < end_times
        columns = {
            "sequence": prefixes.events.ids,
            "as_of": prefixes.as_of,
            "due_time": due_times,
            "age": prefixes.age,
            "sla_fraction": deadlines.used_fractions,
            "is_paused": deadlines.is_on_hold,
            "is_due": due_times < self.end_time,
            "late": np.where(is_late | has_ended, is_late, np.nan),
            "warning_days": np.where(is_late, (breach_times - prefixes.as_of) / DAY, np.nan),
        }
        return pd.DataFrame(columns)

    def _apply_later_pauses(self, rows: Array, deadlines: Deadlines, end_times: Array) -> Array:
        """Return the due times that result from running each case's clock until its entry in `end_times`."""
        if not deadlines.pause_statuses:
            return deadlines.due_times
        assert deadlines.clock_indices is not None
        events, indices = self.problem.events, deadlines.clock_indices
        events = events.take(events.cut_after(events.last_rows[events.sequence[rows]]))
        limits = [
            (clock, deadlines.limits[indices == index].max(initial=0))
            for index, clock in enumerate(deadlines.clocks)
        ]
        timeline = Timeline.from_events(events, find_paused_rows(events, deadlines.pause_statuses), end_times)
        return timeline.apply_limits(limits, indices).due_times
