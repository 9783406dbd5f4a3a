"""The options of a forecast, and the periods and history that they select."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from zoo.data.events import DAY, FIRST_MONDAY, WEEK, Array
from zoo.errors import UserError, make_unknown_name_error
from zoo.inference.deadlines.holiday_dates import Holidays
from zoo.inference.forecast.case_curves import CaseCurves
from zoo.inference.forecast.combination import WEIGHTING_WEEKS
from zoo.inference.forecast.export_checks import check_forecastable
from zoo.inference.forecast.history import CaseHistory, TimeGrid

#: Each period's length in microseconds, the default number of periods, and the days of history it needs.
PERIODS = {"day": (DAY, 14, 14), "week": (WEEK, 8, 28)}
MAX_PERIODS, MAX_ARRIVAL_SCALE = 400, 100
_MAX_STALE_DAYS = 366


@dataclass(frozen=True)
class ForecastOptions:
    """The options of `harness.api.forecast`, with `holidays` as the items of `Holidays.from_items`."""

    by: str | None = None
    period: str | None = None
    periods: int | None = None
    holidays: Sequence[str] = ()
    arrival_scale: float = 1
    #: The ids of a batch of cases, to forecast instead of the whole process.
    case_ids: Sequence[str] | None = None

    def __post_init__(self) -> None:
        if self.period and self.period not in PERIODS:
            raise make_unknown_name_error("period", self.period, PERIODS)
        if self.periods is not None and self.periods not in range(1, MAX_PERIODS + 1):
            raise UserError(f"--periods must be an integer from 1 to {MAX_PERIODS}, not {self.periods!r}.")
        if (
            not isinstance(self.arrival_scale, int | float | np.number)
            or not 0 <= self.arrival_scale <= MAX_ARRIVAL_SCALE
        ):
            raise UserError(
                f"--arrival-scale must be a factor from 0 to {MAX_ARRIVAL_SCALE}, such as 1.2 for 20% more "
                f"arrivals, not {self.arrival_scale!r}."
            )
        if self.case_ids is not None and (self.by or self.arrival_scale != 1):
            raise UserError(
                f"--cases forecasts existing cases, so {'--by' if self.by else '--arrival-scale'} "
                "does not apply. Omit one of them."
            )
        Holidays.from_items(self.holidays)


@dataclass(frozen=True, eq=False)
class Periods:
    """The periods of a forecast, in local time."""

    name: str
    #: The n_periods + 1 boundaries: the origin, then each following midnight or Monday.
    edges: Array
    history: CaseHistory

    @classmethod
    def from_options(cls, options: ForecastOptions, curves: CaseCurves) -> Self:
        """Compute the periods, and raise `UserError` if `curves.cases` cannot support a forecast of them."""
        name, cases = options.period or ("day" if curves.horizon_days < 14 else "week"), curves.cases
        if np.ptp(cases.prefixes.as_of):
            raise UserError("--as-of must be one timestamp for all cases in a forecast, not 'latest'.")
        if (stale_days := (cases.prefixes.as_of[0] - cases.export_time) // DAY) > _MAX_STALE_DAYS:
            raise UserError(
                f"--as-of is {stale_days:,} days after the end of the log, and the limit for a forecast is "
                f"{_MAX_STALE_DAYS}. Use a newer export, or an earlier timestamp."
            )
        history = CaseHistory.from_cases(cases, curves.head.milestones)
        _check_history_length(history, name)
        check_forecastable(cases)
        length, count, origin = PERIODS[name][0], int(options.periods or PERIODS[name][1]), history.origin
        ends = origin - (origin - FIRST_MONDAY) % length + length * np.arange(1, count + 1)
        return cls(name, np.append(origin, ends), history)

    @property
    def length(self) -> int:
        """The length of a full period."""
        return PERIODS[self.name][0]

    @property
    def lead_weeks(self) -> Array:
        """The time from the origin to the end of each period."""
        return (self.edges[1:] - self.edges[0]) / WEEK

    def build_grid(self, min_weeks: int = WEIGHTING_WEEKS) -> TimeGrid:
        """Build a grid that includes all periods, and at least `min_weeks` future weeks."""
        return TimeGrid(self.history, max(min_weeks, math.ceil(self.lead_weeks[-1])))

    def build_table(self, columns: Mapping[str, Array]) -> pd.DataFrame:
        """Flatten `columns`, of shape (..., n_periods), and add `from`, `until` and `is_partial`."""
        times, is_partial = (
            self.edges.view("datetime64[us]").astype("datetime64[s]"),
            np.diff(self.edges) < self.length,
        )
        columns = {"from": times[:-1], "until": times[1:], **columns, "is_partial": is_partial}
        return pd.DataFrame(
            dict(zip(columns, map(np.ravel, np.broadcast_arrays(*columns.values())), strict=True))
        )

    def describe_partial_period(self) -> list[str]:
        """Return a note if the first period is partial."""
        if (hours := (self.edges[1] - self.edges[0]) / DAY * 24) == self.length / DAY * 24:
            return []
        duration = f"{hours / 24:.1f} days" if hours >= 48 else f"{hours:.1f} hours"
        return [f"The first period is partial: it lasts {duration}, not a {self.name}. See is_partial."]


def _check_history_length(history: CaseHistory, period: str) -> None:
    days, required_days = (history.window_end - history.window_start) / DAY, PERIODS[period][2]
    if days < required_days:
        alternative = ", or use --period day" if days >= PERIODS["day"][2] else ""
        raise UserError(
            f"The log has {math.floor(days * 10) / 10} days of history, and a forecast by {period} needs "
            f"at least {required_days}. Export {math.ceil(required_days - days)} more days{alternative}."
        )
