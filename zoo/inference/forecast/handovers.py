"""A discrete-time semi-Markov model of how cases move between groups and close."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from zoo.data.events import UNITS, Array
from zoo.inference.forecast.history import divide_or_zero
from zoo.inference.forecast.risk_sets import count_at_risk, count_exits, shrink_rates
from zoo.inference.forecast.stays import CLOSED, Stays

# SciPy is slow to import, and a forecast without groups does not need it.
if TYPE_CHECKING:
    from scipy import sparse

# A stay's stage is a bin of the steps since it began. These are the first steps of the bins.
_STAGE_EDGES = np.array([0, 1, 2, 3, 5, 9, 17, 33, 65])
# The weights, in exits, of the priors that a group has the pooled rates, and their shape over the stages.
_GROUP_PRIOR_EXITS, _STAGE_PRIOR_EXITS = 0.02, 1
_MAX_HANDOVERS_PER_STEP, _MAX_EXIT_PROBABILITY, _MIN_EDGE_FRACTION = 6, 0.9999, 2e-4
# A hand-over this close to the closing is part of it: the case closes at the rate of the previous group.
_CLOSING_HANDOVER_TIME = UNITS["hours"]


class PeriodLengths(NamedTuple):
    """Each period's length in steps: in calendar time, and weighted by the usual activity."""

    calendar: Array
    working: Array


class _Transitions(NamedTuple):
    """The transitions along each edge by step, shape (n_steps, n_edges), and each edge's groups."""

    counts: sparse.csr_array
    sources: Array
    targets: Array

    @classmethod
    def from_moves(cls, steps: Array, sources: Array, targets: Array, shape: tuple[int, int]) -> Self:
        """Count the transitions at `steps`. `shape` is the number of steps and of groups."""
        from scipy import sparse

        edges, indices = np.unique((sources * shape[1] + targets)[steps >= 0], return_inverse=True)
        counts = sparse.csr_array(
            (np.ones(len(indices)), (steps[steps >= 0], indices)), (shape[0], len(edges))
        )
        return cls(counts, *np.divmod(edges, shape[1]))

    def build_routing(self, weights: Array, group_count: int) -> sparse.csr_array:
        """Return the probabilities of (target, source), with one diagonal block for each row of `weights`.

        The column of a source without transitions is 0.
        """
        from scipy import sparse

        offsets, size = group_count * np.arange(len(weights))[:, np.newaxis], len(weights) * group_count
        sources, targets = (self.sources + offsets).ravel(), (self.targets + offsets).ravel()
        counts = (weights @ self.counts).ravel()
        fractions = divide_or_zero(counts, np.bincount(sources, counts, size)[sources])
        # Most edges were last used long ago. Dropping them makes every step of a projection faster.
        sources, targets, counts = (
            values[fractions > _MIN_EDGE_FRACTION] for values in (sources, targets, counts)
        )
        fractions = counts / np.bincount(sources, counts, size)[sources]
        return sparse.csr_array((fractions, (targets, sources)), (size, size))


@dataclass(frozen=True, eq=False)
class StayCounts:
    """The counts of each past step. A step has the length of a full period."""

    #: Shape (n_steps, n_groups, n_stages).
    at_risk: Array
    closings: Array
    handovers: Array
    #: Shape (n_steps, n_groups).
    arrivals: Array
    handover_transitions: _Transitions
    #: From the group that held a closed case to the group that closed it, which is usually the same.
    closing_transitions: _Transitions

    @classmethod
    def from_stays(cls, stays: Stays, first_time: int, step: int, step_count: int) -> Self:
        """Count `stays` in the `step_count` steps of length `step` from `first_time`."""
        is_brief = (stays.targets == CLOSED) & (stays.ends - stays.starts < _CLOSING_HANDOVER_TIME)
        is_brief &= ~stays.is_first & (np.roll(stays.targets, 1) == stays.groups)
        precedes_brief = np.roll(is_brief, -1)[~is_brief]
        stays, shape = stays[~is_brief], (step_count, len(stays.names))
        starts, ends = (stays.starts - first_time) // step, (stays.ends - first_time) // step
        is_closing, is_handover = (
            (stays.targets == CLOSED) | precedes_brief,
            (stays.targets >= 0) & ~precedes_brief,
        )
        closings, handovers = (
            count_exits(starts[mask], ends[mask], stays.groups[mask], _STAGE_EDGES, shape)
            for mask in (is_closing, is_handover)
        )
        first_steps, first_groups = starts[stays.is_first], stays.groups[stays.is_first]
        arrivals = count_exits(first_steps, first_steps, first_groups, _STAGE_EDGES[:1], shape)[..., 0]
        targets = np.where(stays.targets >= 0, stays.targets, stays.groups)
        return cls(
            count_at_risk(starts, ends, stays.groups, _STAGE_EDGES, shape),
            closings,
            handovers,
            arrivals,
            *(
                _Transitions.from_moves(ends[mask], stays.groups[mask], targets[mask], shape)
                for mask in (is_handover, is_closing)
            ),
        )


@dataclass(frozen=True, eq=False)
class HandoverModel:
    """The transition probabilities of one step, at several origins."""

    #: The fraction of arrivals that start in each group, shape (n_origins, n_groups).
    arrival_fractions: Array
    #: Shape (n_origins, n_groups, n_stages).
    closing_probabilities: Array
    handover_probabilities: Array
    #: See `_Transitions.build_routing`. `closing_routing` has no diagonal.
    handover_routing: sparse.csr_array
    closing_routing: sparse.csr_array

    @classmethod
    def fit(cls, counts: StayCounts, weights: Array) -> Self:
        """Estimate the probabilities with the steps' `weights`, of shape (n_origins, n_steps)."""
        from scipy import sparse

        at_risk, closings, handovers, arrivals = (
            np.tensordot(weights, values, 1)
            for values in (counts.at_risk, counts.closings, counts.handovers, counts.arrivals)
        )
        handover_routing, closing_routing = (
            transitions.build_routing(weights, arrivals.shape[1])
            for transitions in (counts.handover_transitions, counts.closing_transitions)
        )
        closing_routing -= sparse.diags_array(closing_routing.diagonal())
        closing = _estimate_probabilities(closings, at_risk)
        handover = _estimate_probabilities(handovers, at_risk) * handovers.any(axis=-1, keepdims=True)
        excess = ((closing + handover) / _MAX_EXIT_PROBABILITY).clip(1)
        arrivals += ~arrivals.any(axis=1, keepdims=True)
        fractions = arrivals / arrivals.sum(axis=1, keepdims=True)
        return cls(fractions, closing / excess, handover / excess, handover_routing, closing_routing)

    def project(self, counts: Array, arrivals: Array, closings: Array, lengths: PeriodLengths) -> Array:
        """Move a cohort through the periods, and scale its closings to the totals `closings`.

        Args:
            counts: The cohort's open cases, shape (n_origins, n_groups, n_stages).
            arrivals: Its arrivals, shape (n_origins, n_groups, n_periods).
            closings: Its closings in all groups, shape (n_origins, n_periods).
            lengths: The lengths of the periods.

        Returns:
            The closings, hand-overs in and hand-overs out, shape (3, n_origins, n_groups, n_periods).
        """
        counts, shape = counts.copy(), counts.shape[:2]
        flows = np.zeros((closings.shape[1], 3, *shape))
        exit_probabilities = self.closing_probabilities + self.handover_probabilities
        handover_fractions = divide_or_zero(self.handover_probabilities, exit_probabilities)
        log_survival, widths = np.log1p(-exit_probabilities), np.diff(_STAGE_EDGES)
        closed_elsewhere = self.closing_routing.sum(axis=0).reshape(shape)
        for index, (closed, handed_in, handed_out) in enumerate(flows):
            # Stage 0 holds the stays that begin in the period, so its probabilities need no scaling.
            exits = -np.expm1(log_survival * np.where(_STAGE_EDGES > 0, lengths.working[index], 1))
            handovers = exits * handover_fractions
            leaving, entering = (counts * handovers).sum(axis=-1), arrivals[..., index]
            counts *= 1 - handovers
            for _ in range(_MAX_HANDOVERS_PER_STEP):
                counts[..., 0] += entering * (1 - handovers[..., 0])
                leaving += entering * handovers[..., 0]
                entering = (self.handover_routing @ leaving.ravel()).reshape(shape)
                handed_out += leaving
                handed_in += entering
                leaving[:] = 0
            counts[..., 0] += entering

            probabilities = ((exits - handovers) / (1 - handovers).clip(1e-12)).reshape(len(counts), -1)
            closing = allocate_totals(closings[:, index], counts.reshape(len(counts), -1), probabilities)
            counts -= closing.reshape(counts.shape)
            closed += closing.reshape(counts.shape).sum(axis=-1)
            leaving, entering = (
                closed * closed_elsewhere,
                (self.closing_routing @ closed.ravel()).reshape(shape),
            )
            flows[index] += [entering - leaving, entering, leaving]

            ageing = counts[..., :-1] * np.append(1, lengths.calendar[index] / widths[1:])
            counts[..., :-1] -= ageing
            counts[..., 1:] += ageing
        return np.moveaxis(flows, 0, -1).clip(0)


def count_open_stays(stays: Stays, origin_times: Array, step: int) -> Array:
    """Count the stays that are open at `origin_times`, shape (n_origins, n_groups, n_stages)."""
    counts = np.zeros((len(origin_times), len(stays.names), len(_STAGE_EDGES)))
    for origin_counts, time in zip(counts, origin_times, strict=True):
        is_open = (stays.starts < time) & (stays.ends >= time)
        stages = np.searchsorted(_STAGE_EDGES, -((stays.starts[is_open] - time) // step), side="right") - 1
        np.add.at(origin_counts, (stays.groups[is_open], stages), 1)
    return counts


def allocate_totals(totals: Array, capacities: Array, weights: Array) -> Array:
    """Split `totals` over axis 1 in proportion to `capacities * weights`, without exceeding `capacities`."""
    allocated = np.zeros(capacities.shape)
    for round_weights in (weights, weights, weights, 1):
        remaining = (capacities - allocated).clip(0)
        factors = divide_or_zero(
            (totals - allocated.sum(axis=1)).clip(0), (remaining * round_weights).sum(axis=1)
        )
        allocated += remaining * (round_weights * factors[:, np.newaxis]).clip(max=1)
    return allocated


def _estimate_probabilities(exits: Array, at_risk: Array) -> Array:
    """Shrink each group's rate by stage towards the pooled rate, times the group's hazard ratio."""
    pooled_exits, pooled_at_risk = exits.sum(axis=1, keepdims=True), at_risk.sum(axis=1, keepdims=True)
    overall = divide_or_zero(
        *(counts.sum(axis=2, keepdims=True) for counts in (pooled_exits, pooled_at_risk))
    )
    pooled = shrink_rates(pooled_exits, pooled_at_risk, overall / (_STAGE_EDGES + 1), 1)
    expected = (pooled * at_risk).sum(axis=-1, keepdims=True)
    ratios = shrink_rates(exits.sum(axis=-1, keepdims=True), expected, 1, _GROUP_PRIOR_EXITS)
    return shrink_rates(exits, at_risk, pooled * ratios, _STAGE_PRIOR_EXITS)
