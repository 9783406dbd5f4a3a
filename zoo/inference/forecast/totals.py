"""The forecast for the whole process: case-level and count-level models, combined and reconciled."""

from typing import NamedTuple, Self

import numpy as np

from zoo.data.events import WEEK, Array
from zoo.inference.deadlines.holiday_dates import Holidays
from zoo.inference.forecast.case_curves import CaseCurves
from zoo.inference.forecast.combination import WEIGHTING_WEEKS, Combination, combine_forecasts
from zoo.inference.forecast.count_models import (
    forecast_backlog_changes,
    forecast_counts,
)
from zoo.inference.forecast.flows import Backtest, Flows, Forecast
from zoo.inference.forecast.history import TimeGrid, divide_or_zero
from zoo.inference.forecast.life_table import LifeTable, RiskTable, count_open_cases_by_age
from zoo.inference.forecast.seasonality import SeasonalCounts, sum_by_day

# The half-life in weeks of each life table's level. `None` keeps the level of its hazards.
_LIFE_TABLE_LEVELS = {"life table": None, "life table at the latest level": 3}


class _Projection(NamedTuple):
    """A life table's closings by cohort, each of shape (n_origins, n_future_weeks, SLOTS_PER_WEEK)."""

    open_cases: Array
    imported_cases: Array
    new_cases: Array
    #: The closings of the new cases if arrivals had no yearly season.
    adjusted_new_cases: Array

    @classmethod
    def from_life_table(
        cls, table: LifeTable, closings: SeasonalCounts, open_counts: Array, inflows: Array
    ) -> Self:
        """Project the two cohorts of `open_counts`, and the two of the daily arrivals `inflows`."""
        daily_closings = table.project_closings(
            np.concatenate([open_counts, 0 * open_counts]), np.concatenate([0 * inflows, inflows])
        )
        return cls(*map(closings.distribute_daily_counts, daily_closings))


def forecast_totals(grid: TimeGrid, edges: Array, holidays: Holidays, curves: CaseCurves | None) -> Forecast:
    """Forecast and backtest the periods between `edges`, as a single group.

    Arrivals, closings and backlog are each a combination of several models, and are then reconciled. `curves`
    contribute only to the served forecast. The cases of a bulk import are projected separately.
    """
    history, backlog = grid.history, grid.count_backlog()
    times, week_edges = (
        (history.arrival_times, history.closing_times),
        history.origin + WEEK * np.arange(WEIGHTING_WEEKS + 1),
    )
    arrivals, closings = (SeasonalCounts(grid, grid.count_by_slot(values), holidays) for values in times)
    actual_arrivals, actual_closings = (grid.count_actuals(values, week_edges) for values in times)

    arriving = combine_forecasts(forecast_counts(arrivals), actual_arrivals, grid).average
    projections = _project_life_tables(arrivals, closings, arriving, curves)
    closing_models = forecast_counts(closings)
    change_models = forecast_backlog_changes(arrivals, closings)
    seasons = grid.select_future(closings.yearly_indices)[..., np.newaxis]
    for name, projection in projections.items():
        closing_models[name] = projection.open_cases + projection.new_cases
        closing_models[f"seasonal {name}"] = (projection.open_cases + projection.adjusted_new_cases) * seasons
        change_models[name] = (arriving - closing_models[name]).sum(axis=-1).cumsum(axis=1)
    closing = combine_forecasts(closing_models, actual_closings, grid)
    change = combine_forecasts(
        {
            name: changes.clip(-backlog[:, np.newaxis])[..., np.newaxis]
            for name, changes in change_models.items()
        },
        (actual_arrivals - actual_closings).cumsum(axis=1),
        grid,
    )

    weekly_arrivals, weekly_closings = _reconcile(arriving.sum(axis=-1), closing, change)
    open_cases, imported_cases, new_cases, _ = (
        grid.sum_by_period(cohort, edges) for cohort in projections["life table"]
    )
    flows = _split_closings(
        backlog,
        grid.sum_by_period(_scale_weeks(arriving, weekly_arrivals, arrivals.profiles[:, np.newaxis]), edges),
        grid.sum_by_period(
            _scale_weeks(closing.forecast, weekly_closings, closings.profiles[:, np.newaxis]), edges
        ),
        divide_or_zero(open_cases, open_cases + new_cases),
    )
    flows.initial_backlog[-1] += (history.is_imported & history.is_open).sum()
    flows.closing_open[-1] += imported_cases[-1]
    naive_series = [
        name for name, result in (("closing", closing), ("backlog", change)) if result.is_naive[-1]
    ]
    backtest = _build_backtest(grid, edges, flows, grid.sum_by_period(closing.naive, edges))
    return Forecast(flows.select(slice(-1, None)), backtest, naive_series)


def _project_life_tables(
    arrivals: SeasonalCounts, closings: SeasonalCounts, arriving: Array, curves: CaseCurves | None
) -> dict[str, _Projection]:
    """Apply each life table to the open cases and to `arriving`, and blend in `curves` at the last origin."""
    grid, history, projections = closings.grid, closings.grid.history, {}
    cohort_masks, risk_table = (~history.is_imported, history.is_imported), RiskTable.from_grid(grid)
    open_counts = np.stack([count_open_cases_by_age(grid, mask) for mask in cohort_masks])
    inflows = sum_by_day(
        np.stack([arriving, arriving / grid.select_future(arrivals.yearly_indices)[..., np.newaxis]])
    )
    for name, half_life in _LIFE_TABLE_LEVELS.items():
        table = LifeTable.fit(risk_table, closings, half_life)
        projections[name] = _Projection.from_life_table(table, closings, open_counts, inflows)

    days = 7 * np.arange(grid.future_week_count + 1)
    for cohort, mask in enumerate(cohort_masks):
        if curves is None or not (case_count := (mask & history.is_open).sum()):
            continue
        model_survival = curves.predict_mean_survival(mask & history.is_open, days)
        for slot_closings in (projection[cohort][-1] for projection in projections.values()):
            table_survival = (1 - np.append(0, slot_closings.sum(axis=1).cumsum()) / case_count).clip(0)
            weekly_closings = (
                -np.diff(curves.blend_survival(table_survival, model_survival, days)) * case_count
            )
            slot_closings[:] = _scale_weeks(slot_closings, weekly_closings.clip(0), closings.profiles[-1])
    return projections


def _reconcile(weekly_arrivals: Array, closing: Combination, change: Combination) -> tuple[Array, Array]:
    """Adjust each week's arrivals and closings so that the backlog follows `change`.

    Each takes half of the discrepancy, except that naive closings are kept.
    """
    net_flows, weekly_closings = np.diff(change.forecast[..., 0], prepend=0), closing.forecast.sum(axis=-1)
    adjustments = (weekly_arrivals - weekly_closings - net_flows) / 2 * ~closing.is_naive[:, np.newaxis]
    weekly_closings = np.maximum(weekly_closings + adjustments, (-net_flows).clip(0))
    return weekly_closings + net_flows, weekly_closings


def _scale_weeks(slot_counts: Array, weekly_counts: Array, profile: Array) -> Array:
    """Scale `slot_counts` to the sums `weekly_counts`. A week without counts is distributed by `profile`."""
    sums = slot_counts.sum(axis=-1, keepdims=True)
    return weekly_counts[..., np.newaxis] * np.where(sums > 0, divide_or_zero(slot_counts, sums), profile)


def _build_backtest(grid: TimeGrid, edges: Array, flows: Flows, naive_closings: Array) -> Backtest:
    """Pair the forecasts from the past origins with the actual counts, in the periods that can be scored."""
    times = (grid.history.arrival_times, grid.history.closing_times)
    actuals = np.stack([grid.count_actuals(values, edges)[:-1, np.newaxis] for values in times])
    period_count = int((~np.isnan(actuals)).any(axis=(0, 1, 2)).sum())
    flows, (arrivals, closings) = flows.select(slice(-1), period_count), actuals[..., :period_count]
    backlog = flows.initial_backlog + (arrivals - closings).cumsum(axis=-1)
    return Backtest(
        flows,
        {"arriving": arrivals, "closing": closings, "backlog": backlog},
        {"closing": naive_closings[:-1, np.newaxis, :period_count], "backlog": flows.initial_backlog},
        grid.origin_weights[-1, :-1],
    )


def _split_closings(backlog: Array, arrivals: Array, closings: Array, open_fractions: Array) -> Flows:
    """Attribute `closings` to open and new cases, as near `open_fractions` as both backlogs allow.

    `backlog` has shape (n_origins,), and the others (n_origins, n_periods). Closings that exceed the backlog
    are deferred.
    """
    cumulative_closings = np.minimum(
        closings.cumsum(axis=1), backlog[:, np.newaxis] + arrivals.cumsum(axis=1)
    )
    closings = np.diff(cumulative_closings, axis=1, prepend=0)
    closing_open, open_backlog, new_backlog = np.zeros(closings.shape), backlog.copy(), np.zeros(len(backlog))
    for index, total in enumerate(closings.T):
        new_backlog += arrivals[:, index]
        closing_open[:, index] = np.clip(total * open_fractions[:, index], total - new_backlog, open_backlog)
        open_backlog -= closing_open[:, index]
        new_backlog -= total - closing_open[:, index]
    closing_new, zeros = closings - closing_open, np.zeros(closings.shape)
    series = (arrivals, closing_open, closing_new, zeros, zeros, zeros)
    return Flows(backlog.reshape(-1, 1, 1).copy(), *(values[:, np.newaxis].clip(0) for values in series))
