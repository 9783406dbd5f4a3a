"""Tabulates when a batch of cases will be completed, and how many of them by each date."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pandas as pd

from zoo.data.events import DAY, UNITS, Array
from zoo.errors import UserError, format_list
from zoo.inference.deadlines.holiday_dates import Holidays
from zoo.inference.forecast.batch_calibration import BatchCalibration
from zoo.inference.forecast.case_curves import CaseCurves
from zoo.inference.forecast.completion import CompletionDistribution
from zoo.inference.forecast.life_table import LifeTable, RiskTable
from zoo.inference.forecast.periods import ForecastOptions, Periods
from zoo.inference.forecast.seasonality import SeasonalCounts, sum_by_day
from zoo.limits import check_limit

#: The confidence levels, in percent.
CONFIDENCE_PERCENTS = (50, 85, 95)
MAX_BATCH_SIZE = 5000
# The confidence level whose coverage the note states.
_REPORTED_LEVEL = 0.85
#: A completion time later than this is not stated.
_MAX_COMPLETION_WEEKS = 156
# The midnights after the origin at which the distribution is evaluated, besides the ends of the periods.
_MIDNIGHT_NUMBERS = np.geomspace(1, 7 * _MAX_COMPLETION_WEEKS, 200).round()


def forecast_batch(
    curves: CaseCurves, periods: Periods, options: ForecastOptions
) -> tuple[pd.DataFrame, list[str]]:
    """Return one row for each period with the completed cases of `options.case_ids`, and the notes."""
    is_selected = _select_cases(curves.cases.prefixes.events.ids, options.case_ids or ())
    forecaster = BatchForecaster.fit(curves, periods, Holidays.from_items(options.holidays), is_selected)
    return forecaster.tabulate_batch(is_selected)


@dataclass(frozen=True, eq=False)
class BatchForecaster:
    """The life table and the survival curves that all batches of one origin share."""

    periods: Periods
    table: LifeTable
    #: The ascending days after the origin, which include the ends of the periods.
    days: Array
    #: The mask of the open cases that `survival`, shape (n_predicted, len(days)), has a row for.
    is_predicted: Array
    survival: Array
    _calibrations: dict[int, BatchCalibration] = field(default_factory=dict)

    @classmethod
    def fit(cls, curves: CaseCurves, periods: Periods, holidays: Holidays, case_mask: Array) -> Self:
        """Blend a life table with `curves` for the open cases of `case_mask`."""
        history, grid = periods.history, periods.build_grid(_MAX_COMPLETION_WEEKS)
        days = (
            np.union1d(periods.edges - history.origin, _MIDNIGHT_NUMBERS * DAY - history.origin % DAY) / DAY
        )
        closings = SeasonalCounts(grid, grid.count_by_slot(history.closing_times), holidays)
        table, is_predicted = LifeTable.fit(RiskTable.from_grid(grid), closings), case_mask & history.is_open
        survival = table.predict_survival(history.starts[is_predicted], _to_working_days(closings, days))
        if is_predicted.any():
            survival = curves.blend_survival(survival, curves.predict_survival(is_predicted, days), days)
        return cls(periods, table, days, is_predicted, survival)

    def tabulate_batch(self, is_selected: Array) -> tuple[pd.DataFrame, list[str]]:
        """Return the table and the notes for `is_selected`, a subset of the `case_mask` of `fit`."""
        origin, survival = self.periods.history.origin, self.survival[is_selected[self.is_predicted]]
        batch_size, open_count = int(is_selected.sum()), len(survival)
        completed_count = batch_size - open_count
        distribution = CompletionDistribution.from_survival(survival, self.days, self.table)
        probabilities = distribution.completion_probabilities
        if open_count:
            probabilities = self._get_calibration(open_count).calibrate_probabilities(probabilities)

        indices = np.searchsorted(self.days, (self.periods.edges[1:] - origin) / DAY)
        levels = [percent / 100 for percent in CONFIDENCE_PERCENTS]
        counts = [distribution.summarize_count(index, levels) for index in indices]
        expected, *bounds = completed_count + np.maximum.accumulate(counts, axis=0).T
        columns = {
            "closing": np.diff(expected, prepend=completed_count),
            "backlog": batch_size - expected,
            "done": expected,
        }
        times = {}
        for percent, level, bound in zip(CONFIDENCE_PERCENTS, levels, bounds, strict=True):
            # The count reaches `batch_size` at the calibrated date, so that the two columns agree.
            columns[f"done_{percent}"] = np.where(
                probabilities[indices] >= level, batch_size, bound.clip(max=batch_size - 1)
            ).astype(np.int64)
            times[percent] = _find_completion_time(origin, self.days, probabilities, level)
        columns["probability_all_done"] = probabilities[indices]
        columns |= {f"all_done_{percent}": np.full(len(indices), time) for percent, time in times.items()}

        notes = []
        if completed_count:
            notes.append(f"{completed_count:,} of the batch's {batch_size:,} cases are already completed.")
        if open_count:
            coverage_text = _describe_coverage(self._get_calibration(open_count), open_count)
            notes.append(f"{_describe_completion(times)} {coverage_text}")
        return self.periods.build_table(columns), notes

    def _get_calibration(self, batch_size: int) -> BatchCalibration:
        """Return the backtest for batches of `batch_size` open cases, which is computed once."""
        if batch_size not in self._calibrations:
            self._calibrations[batch_size] = BatchCalibration.from_backtest(self.table, batch_size)
        return self._calibrations[batch_size]


def _select_cases(all_ids: Array, case_ids: Sequence[str]) -> Array:
    """Return the mask of `case_ids` in `all_ids`. Raise `UserError` unless all of them are there."""
    requested = pd.Index(list(dict.fromkeys(case_ids)), dtype=object)
    if requested.empty:
        raise UserError("--cases has no case id. List at least one.")
    check_limit(
        len(requested), MAX_BATCH_SIZE, "The number of ids in --cases is", "Use --by for a larger set."
    )
    if len(unknown := requested[~requested.isin(all_ids)]):
        raise UserError(
            f"{len(unknown):,} of the {len(requested):,} ids in --cases are not in the log at the forecast's "
            f"origin: {format_list([repr(case_id[:80]) for case_id in unknown], 5)}. The log's ids look like "
            f"{str(all_ids[-1])!r}."
        )
    return pd.Index(all_ids, dtype=object).isin(requested)


def _to_working_days(closings: SeasonalCounts, days: Array) -> Array:
    """Replace the fractional part of `days`, a midnight, by the fraction of closings before it."""
    slots, whole_days = closings.future_indices[-1], np.floor(days)
    fractions = slots.ravel()[::2] / sum_by_day(slots).clip(1e-12)
    return whole_days + (days > whole_days) * fractions.take(whole_days.astype(np.int64), mode="clip")


def _find_completion_time(origin: int, days: Array, probabilities: Array, level: float) -> np.datetime64:
    """Return the first full hour at which `probabilities`, given at `days`, reach `level`, or NaT."""
    if np.interp(7 * _MAX_COMPLETION_WEEKS, days, probabilities) < level:
        return np.datetime64("NaT", "s")
    time = origin + int(np.interp(level, probabilities, days) * DAY)
    return np.datetime64(-(-time // UNITS["hours"]), "h").astype("datetime64[s]")


def _describe_coverage(calibration: BatchCalibration, batch_size: int) -> str:
    """State the coverage that `calibration` measured for batches of `batch_size` open cases."""
    coverage, origin_count = calibration.measure_coverage(_REPORTED_LEVEL)
    date = f"{_REPORTED_LEVEL:.0%} date of random batches of size {batch_size:,}"
    if not origin_count:
        return f"The history is too short to backtest the {date}, so its coverage is unknown."
    return (
        f"In a backtest on this log (origins: {origin_count}), the uncalibrated {date} was met in "
        f"{coverage:.0%} of them. The dates are recalibrated by that backtest."
    )


def _describe_completion(times: Mapping[int, np.datetime64]) -> str:
    """State the completion time at each confidence in percent, and the assumption."""
    dates = [
        f"by {pd.Timestamp(time):%Y-%m-%d %H:%M} ({percent}%)"
        for percent, time in times.items()
        if not np.isnat(time)
    ]
    sentences = [f"The whole batch will be done {', '.join(dates)}."] if dates else []
    if len(dates) < len(times):
        sentences.append(
            f"No date within three years has a probability of {list(times)[len(dates)]}% for the whole "
            "batch, because some cases of these ages stay open. See done_85 for how many will be done."
        )
    return " ".join([*sentences, "This assumes that the batch gets no more priority than other cases."])
