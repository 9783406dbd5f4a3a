"""The summary statistics of a log, which are stored with each result and shown in the report."""

from collections.abc import Sequence
from dataclasses import dataclass, field

#: The node indices that represent the start and the end of a case in `DatasetSummary.edges`.
START_NODE, END_NODE = -1, -2
_MAX_SLOWEST_EDGES, _MIN_SLOWEST_EDGE_FRACTION = 3, 0.05


def find_slowest_edges(time_fractions: Sequence[float]) -> list[int]:
    """Return the indices of the three largest `time_fractions`, without those below 5%."""
    ranked = sorted(range(len(time_fractions)), key=lambda index: -time_fractions[index])
    return [
        index for index in ranked[:_MAX_SLOWEST_EDGES] if time_fractions[index] >= _MIN_SLOWEST_EDGE_FRACTION
    ]


@dataclass(frozen=True)
class WaitingTime:
    """Statistics of the time from an activity to the next event of its case."""

    activity: str
    #: The activity that most often follows `activity`, or an empty string if none has followed it.
    modal_successor: str
    #: The Kaplan-Meier median, or `None` if it is not reached. The waits of open cases are censored.
    median_days: float | None
    #: This activity's fraction of the total waiting time.
    time_fraction: float
    #: The number of open cases whose latest event has this activity.
    open_case_count: int
    #: The fraction of this activity's transitions that go to `modal_successor`. Formats 1 to 3 lack it.
    successor_fraction: float | None = None
    #: The fraction of this activity's events that end a case, and so are followed by no wait.
    end_fraction: float = 0


@dataclass(frozen=True)
class GroupWaitingTime:
    """Statistics of the time that cases spend with one value of a column."""

    label: str
    #: The number of cases that wait with this value at some time.
    case_count: int
    #: This value's fraction of the total waiting time.
    time_fraction: float
    #: The Kaplan-Meier median of a case's total time with this value, or `None` if it is not reached.
    median_days: float | None
    #: The number of open cases that have this value at the export time.
    open_case_count: int


@dataclass(frozen=True)
class ColumnWaitingTimes:
    """The waiting time of a log, grouped by the values of one column."""

    column: str
    #: The values with the largest total waiting time in descending order, then one group for all others.
    groups: list[GroupWaitingTime]


@dataclass(frozen=True)
class Loop:
    """The round trips `origin`, `via`, `origin` in the consecutive distinct values of a column."""

    origin: str
    via: str
    count: int
    case_count: int
    #: The median time at `via`, and the fraction of the total waiting time that it adds up to.
    median_days: float
    time_fraction: float


@dataclass(frozen=True)
class ColumnLoops:
    """The changes and round trips of the activity, or of a column that names who holds a case."""

    column: str
    is_activity: bool
    #: The number of cases in which the value changes, and in which it makes a round trip.
    changed_case_count: int
    loop_case_count: int
    #: The fraction of the total waiting time that belongs to the cases with a round trip.
    loop_case_time_fraction: float
    #: The round trips that occur in most cases, in descending order.
    loops: list[Loop]


@dataclass(frozen=True)
class PeriodStatistics:
    """The arrivals, closings and durations of one period, as they were known at its end."""

    end_date: str
    arrival_count: int
    closing_count: int
    #: The number of cases that are open at the end of the period.
    backlog_count: int
    #: The Kaplan-Meier median time to the first closing of the arrivals, or `None` if it is not reached.
    median_days: float | None
    #: The arrivals that are at least `PeriodComparison.threshold_days` old at the end of the period, and
    #: those of them that closed within that time.
    observed_count: int
    closed_in_time_count: int

    @property
    def closed_in_time_fraction(self) -> float:
        return self.closed_in_time_count / self.observed_count


@dataclass(frozen=True)
class QueueChange:
    """The time-averaged number of cases that wait with one value of a column, in two periods."""

    column: str
    label: str
    previous_count: float
    current_count: float


@dataclass(frozen=True)
class PeriodComparison:
    """The latest period of a log, and the equally long one before it."""

    period_days: int
    threshold_days: float
    previous: PeriodStatistics
    current: PeriodStatistics
    #: The p-value of Fisher's exact test of the two `closed_in_time_fraction`.
    p_value: float
    queue_changes: list[QueueChange]


@dataclass(frozen=True)
class DatasetSummary:
    """The size, columns, directly-follows graph and waiting times of a log."""

    description: str
    case_count: int
    event_count: int
    activity_count: int
    #: The reason for each column that models do not receive.
    excluded_columns: dict[str, str]
    #: Datasets of one family count as one in cross-dataset statistics.
    family: str
    #: Whether this is a catalogue log, read as its card specifies, so that published scores apply.
    matches_published: bool
    start_date: str
    end_date: str
    median_duration_days: float
    open_case_count: int
    end_activities: list[str]
    #: (activity, event count, count of cases that it ends) for the activities of `edges`, in case order.
    nodes: list[tuple[str, int, int]]
    #: (source, target, count) for the most frequent transitions. `source` and `target` are indices into
    #: `nodes`, or `START_NODE` or `END_NODE`.
    edges: list[tuple[int, int, int]]
    #: The assumptions made and the data dropped while reading the log.
    warnings: list[str] = field(default_factory=list)
    #: The median duration of each of `edges`.
    edge_median_days: list[float] = field(default_factory=list)
    #: (activity, case count) for the most frequent last activities of completed cases.
    end_activity_counts: list[tuple[str, int]] = field(default_factory=list)
    #: The activities with the largest total waiting time, in descending order.
    waiting_times: list[WaitingTime] = field(default_factory=list)
    #: The source column for the case, the activity, the timestamp and each further role.
    columns_by_role: dict[str, str] = field(default_factory=dict)
    #: The attribute columns that models receive.
    attributes: list[str] = field(default_factory=list)
    #: The time zone of the dates in the report, if it is known.
    timezone: str | None = None
    #: The number of cases that contain each of `nodes`. Formats 1 to 3 lack it and all further fields.
    node_case_counts: list[int] = field(default_factory=list)
    #: The fraction of the total waiting time that each of `edges` accounts for.
    edge_time_fractions: list[float] = field(default_factory=list)
    #: The waiting time by each groupable column, in descending order of the variance that it explains.
    column_waiting_times: list[ColumnWaitingTimes] = field(default_factory=list)
    column_loops: list[ColumnLoops] = field(default_factory=list)
    #: `None` if the log lacks its open cases, or has too few cases for two periods.
    period_comparison: PeriodComparison | None = None
