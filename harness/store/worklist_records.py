"""The JSON data of the worklist and forecast components, which the page embeds and a snapshot stores.

Timestamps are seconds since 1970 in the log's local time, and durations are seconds. `None` is a missing
value. Unless stated otherwise, a list has one item for each open case, in display order.
"""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any


class Section(IntEnum):
    """The parts of a worklist, in display order."""

    #: The deadline has not passed, or the outcome has not occurred, or the task has neither.
    PENDING = 0
    #: The deadline has passed, or the outcome has occurred.
    POSITIVE = 1
    #: Other cases have a deadline, but this one has none.
    NO_DEADLINE = 2
    LONG_IDLE = 3


@dataclass(frozen=True)
class TextColumn:
    """A dictionary-encoded column, whose values are `labels[code]`. The code -1 is a missing value."""

    name: str
    labels: list[str]
    codes: list[int]


@dataclass(frozen=True)
class ModelPredictions:
    """One model's predictions."""

    #: The task as a question.
    question: str
    #: The output columns of `predict` by name, with `expected`, `earliest` and `latest` for the dates.
    #: `reasons` is `None` where they were not computed.
    columns: dict[str, list[Any]]
    #: For a time task, the titles of the column `expected` and of the survival curve.
    date_title: str = "Expected end"
    curve_title: str = ""
    #: The unit of a numeric `prediction`.
    unit: str = ""
    #: A sentence on the model's backtest score.
    accuracy: str = ""
    #: The time grid as durations from `as_of`, and each case's survival function on it, in percent.
    curve_times: list[float] = field(default_factory=list)
    curves: list[list[int]] = field(default_factory=list)


@dataclass(frozen=True)
class Histories:
    """The latest events of all cases, concatenated. `times` and `columns` have one item for each event."""

    #: The number of each case's events that are included, and of earlier ones that are not.
    lengths: list[int]
    omitted_counts: list[int]
    times: list[int]
    #: The activity, then any resource, then each `--show` column, which has a value only where it changes.
    columns: list[TextColumn]


@dataclass(frozen=True)
class WorklistRows:
    """The open cases. The deadline or risk of `models[0]` determines their sections and order."""

    #: What a row is: `case` or `resource`.
    noun: str
    ids: list[str]
    #: Values of `Section`.
    sections: list[int]
    #: Whether the deadline has passed or the outcome has occurred, also for long idle cases.
    is_positive: list[bool]
    as_of: list[int]
    ages: list[float | None]
    idle_times: list[float | None]
    activities: list[str]
    notes: list[str]
    models: list[ModelPredictions]
    #: The `--show` columns.
    attributes: list[TextColumn] = field(default_factory=list)
    #: `None` in a snapshot of format 3.
    histories: Histories | None = None
    #: Whether the log's timestamps are dates without a time of day.
    is_date_only: bool = False
    #: Whether the risks allow for future pauses, so that they are not points of the survival curves.
    has_pauses: bool = False


@dataclass(frozen=True)
class ForecastPeriod:
    """One row of `api.forecast`. `start` and `until` are ISO 8601 strings."""

    start: str
    until: str
    closing: float
    closing_low: float
    closing_high: float
    backlog: float
    backlog_low: float
    backlog_high: float
    arriving: float | None = None
    handed_in: float | None = None
    handed_out: float | None = None
    is_partial: bool = False
    #: The mean absolute errors of the forecast and of the naive rule in a backtest, if they were measured.
    closing_error: float | None = None
    closing_naive_error: float | None = None
    backlog_error: float | None = None
    backlog_naive_error: float | None = None
