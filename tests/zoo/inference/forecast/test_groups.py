"""The forecast by group, on simulated hand-overs."""

import numpy as np
import pytest

from tests.zoo.inference.forecast.simulation import (
    build_edges,
    build_history,
    forecast_history,
    simulate_cases,
)
from zoo.data.events import DAY, WEEK, Categories
from zoo.inference.forecast.groups import forecast_groups
from zoo.inference.forecast.history import TimeGrid
from zoo.inference.forecast.intervals import compute_errors, compute_quantiles
from zoo.inference.forecast.stays import Stays

STARTS, ENDS = simulate_cases(np.full(140, 30))
TEAMS = 1 + (STARTS % 4 == 0)


def forecast_handovers(starts, ends, event_groups, origin_day=140, step=WEEK):
    """Forecast cases whose events, evenly spaced from start to end, have the groups in `event_groups`."""
    history = build_history(starts, ends, origin_day)
    times = (
        np.linspace(starts, ends, len(event_groups))
        .T.round()
        .astype(np.int64)
        .clip(starts[:, None], ends[:, None])
    )
    is_known, codes = (
        times < history.origin,
        np.column_stack(np.broadcast_arrays(*event_groups, starts))[:, :-1],
    )
    case_indices = np.nonzero(is_known[is_known[:, 0]])[0]
    stays = Stays.from_events(
        case_indices, times[is_known], Categories.of(codes[is_known], list("ABCDE")), history
    )
    total = forecast_history(history, step)
    return total, forecast_groups(total, stays, TimeGrid(history, 8), build_edges(history, step), step)


def test_forecast_groups_credits_closings_to_receiving_teams():
    closings = forecast_handovers(STARTS, ENDS, [0, TEAMS, TEAMS])[1].flows.closing[0].sum(axis=1)
    np.testing.assert_allclose(closings[:3] / closings.sum(), [0, 0.75, 0.25], atol=0.04)


def test_forecast_groups_credits_closings_to_group_of_last_event():
    closings = forecast_handovers(STARTS, ENDS, [0, TEAMS, 3])[1].flows.closing[0].sum(axis=1)
    assert closings[3] == pytest.approx(closings.sum(), rel=1e-3)


def test_forecast_groups_has_no_handovers_for_constant_attribute():
    flows = forecast_handovers(STARTS, ENDS, [TEAMS, TEAMS])[1].flows
    assert not (flows.handed_in + flows.handed_out).any()


def test_forecast_groups_backtest_errors_match_total_for_single_group():
    total, grouped = forecast_handovers(STARTS, ENDS, [0, 0])
    for name in ("closing", "backlog"):
        actual, expected = (
            np.array(compute_errors(item.backtest, name, 8))[:, 0] for item in (grouped, total)
        )
        np.testing.assert_allclose(actual, expected)


@pytest.mark.parametrize("seed", range(12))
def test_forecast_groups_conserves_cases_in_random_processes(seed):
    rng = np.random.default_rng(seed)
    rates = 10 ** rng.uniform(-1, 1.5) * rng.gamma(0.7, size=70) + (np.arange(70) == 0) * 5
    starts, ends = simulate_cases(rates, 10 ** rng.uniform(-2, 2), seed)
    event_groups = rng.integers(5, size=(rng.integers(2, 5), len(starts)))
    total, grouped = forecast_handovers(
        starts, ends, event_groups, rng.uniform(14, 70), [DAY, WEEK][seed % 2]
    )
    flows = grouped.flows
    for name in ("arriving", "closing_open", "closing_new", "backlog", "backlog_open"):
        np.testing.assert_allclose(
            getattr(flows, name).sum(axis=1), getattr(total.flows, name)[:, 0], atol=1e-6
        )
    net_flows = flows.arriving + flows.handed_in - flows.handed_out - flows.closing
    np.testing.assert_allclose(np.diff(flows.backlog, prepend=flows.initial_backlog), net_flows, atol=1e-6)
    assert (flows.backlog_open <= flows.backlog + 1e-6).all()
    assert (
        np.diff(compute_quantiles(grouped, "backlog", np.arange(1, 9), [0.05, 0.5, 0.95]), axis=0) >= 0
    ).all()
