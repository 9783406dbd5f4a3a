"""Distributes the total forecast over groups, and backtests the result."""

from dataclasses import replace

import numpy as np

from zoo.data.events import WEEK, Array
from zoo.inference.forecast.flows import Backtest, Flows, Forecast
from zoo.inference.forecast.handovers import (
    HandoverModel,
    PeriodLengths,
    StayCounts,
    allocate_totals,
    count_open_stays,
)
from zoo.inference.forecast.history import TimeGrid, divide_or_zero
from zoo.inference.forecast.stays import CLOSED, Stays
from zoo.models.counts.naive import NAIVE_WEEKS

# The flows are averaged over one hand-over model for each half-life.
_HALF_LIVES_WEEKS = (2, 8)
# Rates of small groups are noisy, so this fraction of the projected shift between backlogs is dropped.
_CHANGE_SHRINKAGE = 0.7
_HISTORY_WEEKS, _BACKTEST_ORIGINS, _BACKTEST_PERIODS = 78, 26, 14


def forecast_groups(total: Forecast, stays: Stays, grid: TimeGrid, edges: Array, step: int) -> Forecast:
    """Split `total` into the groups of `stays`, which sum to it. `step` is a full period's length."""
    history, regular_stays = grid.history, stays[~stays.is_imported]
    week_count, steps_per_week = min(grid.past_week_count, _HISTORY_WEEKS), WEEK // step
    counts = StayCounts.from_stays(
        _truncate_stays(regular_stays, history.window_start),
        history.origin - week_count * WEEK,
        step,
        week_count * steps_per_week,
    )
    lengths = _measure_periods(grid, edges, step)

    def project(totals: Flows, origins: slice, open_stays: Stays) -> Flows:
        open_counts = count_open_stays(open_stays, grid.origin_times[origins], step)
        members = []
        for half_life in _HALF_LIVES_WEEKS:
            weights = grid.compute_recency_weights(half_life) * grid.observed_fractions.any(axis=1)
            model = HandoverModel.fit(counts, weights[origins, -week_count:].repeat(steps_per_week, axis=1))
            members.append(_project_flows(model, open_counts, totals, lengths))
        return _shrink_backlog_changes(
            Flows(*(np.mean(values, axis=0) for values in zip(*members, strict=True)))
        )

    past_origins, latest = slice(-_BACKTEST_ORIGINS - 1, -1), slice(-_BACKTEST_ORIGINS, None)
    past_totals = total.backtest.flows.select(latest, _BACKTEST_PERIODS)
    past_flows = project(past_totals, past_origins, regular_stays)
    past_edges = (
        edges[: past_totals.arriving.shape[-1] + 1]
        - history.origin
        + grid.origin_times[past_origins, np.newaxis]
    )
    is_unknown = np.isnan(total.backtest.actuals["closing"][latest, :, :_BACKTEST_PERIODS])
    actuals = _count_actuals(regular_stays, past_edges, past_flows.initial_backlog)
    naive_closings = _forecast_naive_closings(regular_stays, grid, past_edges)
    backtest = Backtest(
        past_flows,
        {name: np.where(is_unknown, np.nan, values) for name, values in actuals.items()},
        {"closing": naive_closings, "backlog": past_flows.initial_backlog},
        total.backtest.origin_weights[latest],
    )
    return replace(total, flows=project(total.flows, slice(-1, None), stays), backtest=backtest)


def _project_flows(model: HandoverModel, open_counts: Array, totals: Flows, lengths: PeriodLengths) -> Flows:
    arriving = model.arrival_fractions[..., np.newaxis] * totals.arriving
    closing_open, open_in, open_out = model.project(
        open_counts, 0 * arriving, totals.closing_open[:, 0], lengths
    )
    closing_new, new_in, new_out = model.project(0 * open_counts, arriving, totals.closing_new[:, 0], lengths)
    backlog = open_counts.sum(axis=-1, keepdims=True)
    return Flows(
        backlog, arriving, closing_open, closing_new, open_in + new_in, open_out + new_out, open_in - open_out
    )


def _shrink_backlog_changes(flows: Flows) -> Flows:
    """Cancel part of the groups' opposite backlog changes, by adding hand-overs. All totals are kept.

    A group's adjustment is limited by its projected hand-overs, so that a constant attribute gets none.
    """
    backlog, initial = flows.backlog, flows.initial_backlog
    handovers = (flows.handed_in + flows.handed_out).cumsum(axis=-1)
    gains, losses = ((sign * (backlog - initial)).clip(0, handovers) for sign in (1, -1))
    gain_sums, loss_sums = gains.sum(axis=1, keepdims=True), losses.sum(axis=1, keepdims=True)
    cancelled = _CHANGE_SHRINKAGE * np.minimum(gain_sums, loss_sums)
    shifts = cancelled * (divide_or_zero(losses, loss_sums) - divide_or_zero(gains, gain_sums))
    net_handovers = np.diff(shifts, prepend=0)
    open_fractions = divide_or_zero(flows.backlog_open, backlog)
    backlog_open = allocate_totals(flows.backlog_open.sum(axis=1), backlog + shifts, open_fractions)
    return flows._replace(
        handed_in=flows.handed_in + net_handovers.clip(0),
        handed_out=flows.handed_out + (-net_handovers).clip(0),
        net_handed_open=np.diff(backlog_open, prepend=initial) + flows.closing_open,
    )


def _truncate_stays(stays: Stays, window_start: int) -> Stays:
    """Drop the stays that ended before `window_start`, and count no earlier start as an arrival."""
    return replace(stays, is_first=stays.is_first & (stays.starts >= window_start))[
        stays.ends >= window_start
    ]


def _measure_periods(grid: TimeGrid, edges: Array, step: int) -> PeriodLengths:
    """Weight each period by the fraction of past arrivals and closings at its times of the week."""
    times = np.sort((np.append(grid.history.arrival_times, grid.history.closing_times) - edges[0]) % WEEK)
    week_counts, offsets = np.divmod(edges - edges[0], WEEK)
    weeks = week_counts + np.searchsorted(times, offsets) / max(len(times), 1)
    return PeriodLengths(np.diff(edges) / step, np.diff(weeks) * WEEK / step)


def _count_between(times: Array, stays: Stays, mask: Array, edges: Array) -> Array:
    """Count the `times` of the stays of `mask` between `edges` (n_origins, n_periods + 1), by group."""
    boundaries, indices = np.unique(edges, return_inverse=True)
    counts = np.zeros((len(boundaries) + 1, len(stays.names)))
    np.add.at(counts, (np.searchsorted(boundaries, times[mask], side="right"), stays.groups[mask]), 1)
    return np.diff(counts.cumsum(axis=0)[indices], axis=1).swapaxes(1, 2)


def _count_actuals(stays: Stays, edges: Array, initial_backlog: Array) -> dict[str, Array]:
    """Count each group's series between `edges`. As in the total, bulk closings are ignored."""
    entries = _count_between(stays.starts, stays, np.ones(len(stays.starts), dtype=bool), edges)
    exits = _count_between(stays.ends, stays, stays.targets >= CLOSED, edges)
    return {
        "arriving": _count_between(stays.starts, stays, stays.is_first, edges),
        "closing": _count_between(stays.ends, stays, stays.targets == CLOSED, edges),
        "backlog": initial_backlog + (entries - exits).cumsum(axis=-1),
    }


def _forecast_naive_closings(stays: Stays, grid: TimeGrid, edges: Array) -> Array:
    """Average each group's closings over the same times of the `NAIVE_WEEKS` weeks before each origin."""
    origins = edges[:, :1]
    week_counts, offsets = np.divmod(edges - origins, WEEK)
    counts = np.zeros((len(edges), len(stays.names), edges.shape[1]))
    for index, origin in enumerate(origins[:, 0]):
        first_time = max(origin - NAIVE_WEEKS * WEEK, grid.history.window_start)
        is_recent = (stays.targets == CLOSED) & (stays.ends >= first_time) & (stays.ends < origin)
        phases = (stays.ends[is_recent] - origin) % WEEK
        repeats = week_counts[index] + (phases[:, np.newaxis] < offsets[index])
        np.add.at(counts[index], stays.groups[is_recent], repeats * WEEK / (origin - first_time))
    return np.diff(counts, axis=-1)
