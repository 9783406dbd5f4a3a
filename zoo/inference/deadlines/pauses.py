"""Estimates the risk of a breach when the SLA clock may pause in the future.

A case breaches its SLA if `T * F` exceeds the SLA time that it has left, where `T` is its remaining time and
`F` is the fraction of `T` in which the clock runs. The model gives the distribution of `T`. That of `F`,
given `T` and the current status, is estimated from a sample of training cases that is stored with the model.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from zoo.data.chunks import split_into_chunks
from zoo.data.events import SECOND, Array, Categories, Events
from zoo.inference.deadlines.statuses import get_statuses, match_pause_statuses
from zoo.inference.deadlines.timeline import Deadlines
from zoo.stats.survival import SurvivalCurves

_MAX_SAMPLE_ROWS = 10_000
# The landmarks of a stay are at these fractions of it.
_LANDMARK_OFFSETS = np.array([1, 3, 5]) / 6
_MAX_BIN_COUNT, _MIN_STAYS_PER_BIN = 12, 25
_QUANTILE_LEVELS = (np.arange(10) + 0.5) / 10


class _Landmarks(NamedTuple):
    """Prediction times within the sampled cases. Each array has shape (n_landmarks,)."""

    statuses: Categories
    #: The microseconds until the target event or, unless `has_ended`, until the end of the data.
    remaining_times: Array
    has_ended: Array
    running_fractions: Array
    #: The length of the stay. A worklist finds a case in a stay with a proportional probability.
    weights: Array


@dataclass(frozen=True)
class StatusHistory:
    """The activities of a sample of training cases, and the time after each. It has no ids or dates."""

    activities: list[str]
    #: For each event: its index into `activities`, and the seconds until the next event or the data's end.
    codes: list[int]
    stays: list[int]
    #: For each path to a target event: its number of events, and whether the target event was observed.
    lengths: list[int]
    has_ended: list[bool]

    @classmethod
    def from_events(cls, events: Events, remaining_times: Array) -> Self:
        """Sample the paths to the target event from the training log `events`.

        `remaining_times` has shape (n_rows,), and holds each row's microseconds until its target event:
        infinity if it is censored, and NaN if the row has no label.
        """
        next_times = np.roll(events.time, -1)
        next_times[events.last_rows] = events.time.max()
        rows = np.flatnonzero(remaining_times > 0)
        stays = (next_times - events.time)[rows]
        has_ended = remaining_times[rows] <= stays
        is_last = has_ended | (np.diff(events.sequence[rows], append=-1) != 0)
        paths = np.cumsum(is_last) - is_last
        lengths, order = np.bincount(paths), np.random.default_rng(0).permutation(is_last.sum())
        is_sampled = np.zeros(len(lengths), dtype=bool)
        is_sampled[order] = np.cumsum(lengths[order]) - lengths[order] < _MAX_SAMPLE_ROWS
        return cls(
            events.activity.names.tolist(),
            events.activity.codes[rows[is_sampled[paths]]].tolist(),
            (-(-stays[is_sampled[paths]] // SECOND)).tolist(),
            lengths[is_sampled].tolist(),
            has_ended[is_last][is_sampled].tolist(),
        )

    def build_landmarks(self, pause_statuses: Sequence[str]) -> _Landmarks:
        """Place landmarks in every stay, and compute how the clock ran after each."""
        paths, stays = np.repeat(np.arange(len(self.lengths)), self.lengths), np.array(self.stays) * SECOND
        activity = Categories.of(np.array(self.codes, dtype=int), self.activities)
        events = Events(np.arange(len(self.lengths)), paths, activity, stays, np.arange(len(paths)))
        statuses = get_statuses(events, pause_statuses)
        is_running = ~match_pause_statuses(statuses.names, pause_statuses)[statuses.codes]
        rows = np.flatnonzero(stays).repeat(len(_LANDMARK_OFFSETS))
        offsets = np.resize(_LANDMARK_OFFSETS, len(rows))

        def sum_after_landmarks(durations: Array) -> Array:
            totals = np.cumsum(durations)
            return totals[events.last_rows[paths[rows]]] - totals[rows] + offsets * durations[rows]

        remaining_times = sum_after_landmarks(stays)
        fractions = sum_after_landmarks(stays * is_running) / remaining_times
        has_ended = np.array(self.has_ended, dtype=bool)[paths[rows]]
        return _Landmarks(statuses[rows], remaining_times, has_ended, fractions, stays[rows])


def compute_risk_with_pauses(
    history: StatusHistory,
    deadlines: Deadlines,
    curves: SurvivalCurves,
    unit: int,
) -> Array:
    """Compute each case's probability of using more SLA time than it has left, shape (n_sequences,).

    Args:
        history: The sample of training cases.
        deadlines: The open cases' SLAs, which must be durations.
        curves: The survival function of each case's remaining time after `deadlines.as_of`.
        unit: The microseconds per unit of `curves`.
    """
    assert deadlines.timeline is not None
    events, pause_statuses = deadlines.timeline.events, deadlines.pause_statuses
    landmarks = history.build_landmarks(pause_statuses)
    statuses = get_statuses(events, pause_statuses)[events.last_rows]
    has_time_left = deadlines.used_times < deadlines.limits
    risk = np.where(np.isnat(deadlines.due_times), np.nan, 1.0)
    for code in np.unique(statuses.codes[has_time_left]):
        edges, fractions = _estimate_running_fractions(landmarks, statuses.names[code], pause_statuses)
        all_indices = np.flatnonzero(has_time_left & (statuses.codes == code))
        for chunk in split_into_chunks(len(all_indices)):
            indices = all_indices[chunk]
            case_fractions = np.broadcast_to(fractions.ravel(), (len(indices), fractions.size))
            due_times = deadlines.project_due_times(indices, case_fractions, curves.time_grid[-1] * unit)
            # The case breaches if its remaining time is in the bin, and exceeds the projected lead time.
            lead_times = due_times - deadlines.as_of[indices, np.newaxis]
            case_curves = curves[indices]
            lower_times = np.maximum(lead_times, np.append(0, edges).repeat(fractions.shape[1]))
            upper_survival = np.pad(case_curves.evaluate_survival(edges / unit), ((0, 0), (0, 1)))
            masses = case_curves.evaluate_survival(lower_times / unit)
            masses = (masses - upper_survival.repeat(fractions.shape[1], axis=1)).clip(0)
            risk[indices] = (masses * (case_fractions > 0)).sum(axis=1) / fractions.shape[1]
    return risk.clip(0, 1)


def _estimate_running_fractions(
    landmarks: _Landmarks, status: str, pause_statuses: Sequence[str]
) -> tuple[Array, Array]:
    """Estimate the running fraction after `status`, in bins of the remaining time.

    A rare status is pooled with those that have the same effect on the clock. Without any such landmark, the
    clock is assumed to run.

    Returns:
        The inner bin edges in microseconds, shape (n_bins - 1,), and the fractions' quantiles, shape
        (n_bins, n_levels).
    """
    min_count, mask = _MIN_STAYS_PER_BIN * len(_LANDMARK_OFFSETS), landmarks.statuses.equals(status)
    if (mask & landmarks.has_ended).sum() < min_count:
        is_pause = match_pause_statuses([*landmarks.statuses.names, status], pause_statuses)
        mask = is_pause[landmarks.statuses.codes] == is_pause[-1]
    if not (ended_times := landmarks.remaining_times[mask & landmarks.has_ended]).size:
        return np.zeros(0), np.ones((1, 1))
    bin_count = int(np.clip(len(ended_times) // min_count, 1, _MAX_BIN_COUNT))
    edges = np.unique(np.quantile(ended_times, np.arange(1, bin_count) / bin_count, method="lower"))
    edges = edges[edges < ended_times.max()]
    bins = np.searchsorted(edges, landmarks.remaining_times)
    # The bin of a censored remaining time is known only if it is the last one.
    mask = mask & (landmarks.has_ended | (bins == len(edges)))
    quantiles = [
        np.quantile(
            landmarks.running_fractions[selected],
            _QUANTILE_LEVELS,
            weights=landmarks.weights[selected],
            method="inverted_cdf",
        )
        for selected in (mask & (bins == index) for index in range(len(edges) + 1))
    ]
    return edges, np.array(quantiles)
