"""Landmark sampling and discrete-time labels for survival models.

A landmark is an observation time at which a case is open.
"""

import math
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from zoo.data.events import UNITS, Array, Events
from zoo.data.timezones import convert_to_local
from zoo.model import Examples, Target, Training, Waits
from zoo.stats.survival import KaplanMeier

# The fraction of landmarks with zero idle time, as when a server receives a request for each new event.
_AT_EVENT_FRACTION = 0.15
_LANDMARKS_PER_ROW = 8
# Recent landmarks are selected from this multiple of their count, with at least this relative weight.
_CANDIDATE_FACTOR, _MIN_RECENCY_WEIGHT = 3, 0.1
# This fraction of the median time that cases were open is added to their age before taking its logarithm.
_AGE_OFFSET_FRACTION = 0.25
# The weight of the constant-hazard prior, as a fraction of the landmark count.
_PRIOR_FRACTION = 0.002
_GRID_SIZE, _GRID_LANDMARK_COUNT = 40, 20_000
# The weight of uniform spacing in the time grid, relative to spacing by duration quantiles.
_UNIFORM_GRID_WEIGHT = 0.1


def cast_to_survival_samples(examples: Examples) -> Waits:
    """Narrow the type of `examples`, which must be those of a survival target, to `Waits`."""
    assert isinstance(examples, Waits), f"expected Waits, got {type(examples).__name__}"
    return examples


def sample_landmarks(events: Events, examples: Examples, count: int, rng: np.random.Generator) -> Waits:
    """Sample `count` unit-weight landmarks from `examples`, in proportion to the examples' weights.

    15% are at an event. Of the rest, half are uniform over the time that cases were open, as in a worklist,
    and half are uniform over the logarithm of the case age, so that young cases are represented. None is
    before a sample's entry time. The density depends only on a case's past: one that depends on its duration,
    such as an equal weight for each case, oversamples cases that are about to end, and inflates the hazard.
    """
    waits = cast_to_survival_samples(examples)
    exposure = (waits.stay - waits.entry).clip(0)
    case_exposure = np.bincount(waits.sequence, exposure)
    age_offset = _AGE_OFFSET_FRACTION * np.median(case_exposure[case_exposure > 0]) if exposure.any() else 1.0
    shifted_age = waits.age + waits.entry + age_offset
    log_exposure = np.log1p(exposure / shifted_age)
    masses = [exposure, log_exposure, waits.entry == 0]
    fractions = [(1 - _AT_EVENT_FRACTION) / 2, (1 - _AT_EVENT_FRACTION) / 2, _AT_EVENT_FRACTION]
    weights = np.column_stack([_normalize_weights(mass * waits.weights) for mass in masses]) * fractions
    choices = rng.choice(weights.size, count, p=_normalize_weights(weights.ravel()))
    indices, components = np.divmod(np.sort(choices), len(masses))
    sample, quantiles = waits[indices], rng.random(count)
    log_uniform_times = shifted_age[indices] * np.expm1(quantiles * log_exposure[indices])
    elapsed = sample.entry + np.choose(components, [quantiles * exposure[indices], log_uniform_times, 0])
    return replace(
        sample,
        values=(sample.values - elapsed).clip(0),
        weights=np.ones(count),
        silence=sample.silence + elapsed,
        age=sample.age + elapsed,
        stay=sample.stay - elapsed,
        follow_up=sample.follow_up - elapsed,
        entry=np.zeros(count),
    )


def sample_training_landmarks(
    data: Training, max_count: int, seed: int, half_life: float = math.inf
) -> Waits:
    """Sample 8 landmarks per training row of `data`, and at most `max_count` in total.

    A landmark's probability halves for each `half_life`, in the target's unit, that follows it, down to a
    floor.
    """
    count, rng = min(max_count, _LANDMARKS_PER_ROW * len(data.only.train.rows)), np.random.default_rng(seed)
    if math.isinf(half_life):
        return sample_landmarks(data.events, data.only.train, count, rng)
    candidates = sample_landmarks(data.events, data.only.train, _CANDIDATE_FACTOR * count, rng)
    weights = _normalize_weights(_MIN_RECENCY_WEIGHT + 0.5 ** (candidates.follow_up / half_life))
    return candidates[np.sort(rng.choice(len(weights), count, replace=False, p=weights))]


def _normalize_weights(weights: Array) -> Array:
    return weights / (weights.sum() or 1.0)


def build_time_grid(events: Events, waits: Waits) -> tuple[float, ...]:
    """Build an ascending time grid, mostly at Kaplan-Meier quantiles, up to twice the longest duration."""
    landmarks = sample_landmarks(events, waits, _GRID_LANDMARK_COUNT, np.random.default_rng(0))
    curve, max_duration = KaplanMeier.fit(landmarks.values, landmarks.ended), float(waits.values.max()) or 1.0
    times = np.concatenate([[0], curve.times[curve.times > 0], [max_duration]])
    uniform_weight = curve.survival[-1] + _UNIFORM_GRID_WEIGHT
    cumulative_weights = 1 - curve.evaluate_survival(times) + uniform_weight * times / max_duration
    levels = np.linspace(cumulative_weights[0], cumulative_weights[-1], _GRID_SIZE)[1:]
    time_grid = np.interp(levels, cumulative_weights, times)
    # An extra point near 0 gives zero durations a separate bin.
    return tuple(np.unique([time_grid[0] / 16, *time_grid, 2 * max_duration]).tolist())


def select_wait_starts(events: Events, examples: Examples, target: Target) -> Waits:
    """Select the examples at which a duration starts: first rows if `target.from_start`, and else all."""
    waits = cast_to_survival_samples(examples)
    return waits[(events.position[waits.rows] == 0) & waits.has_start] if target.from_start else waits


def find_final_waits(waits: Waits) -> Array:
    """Return a mask of the samples whose next event is the target event, at a later timestamp."""
    return waits.ended & (waits.values > 0) & (waits.values <= waits.stay * (1 + 1e-9))


def get_end_times(events: Events, waits: Waits, target: Target) -> Array:
    """Return the local timestamp of the target event of each sample that `find_final_waits` selects."""
    ends = waits[find_final_waits(waits)]
    times = events.time[ends.rows] + ((ends.silence + ends.values) * UNITS[target.unit]).round()
    return convert_to_local(times.astype(np.int64), events.timezone)


def compute_elapsed_wait(events: Events, rows: Array, idle_time: Array, target: Target) -> Array:
    """Compute the elapsed time in `target.unit`: the case age if `target.from_start`, else `idle_time`."""
    if not target.from_start:
        return idle_time
    return (events.time[rows] - events.time[events.first[rows]]) / UNITS[target.unit] + idle_time


class DiscreteSurvivalLabels(NamedTuple):
    """Labels for a discrete-time hazard model, each of shape (n_landmarks,).

    A landmark survives `survived_bin_count` bins. In the next bin, the event occurs if `event_observed`,
    and otherwise the landmark is censored. Only bins that end before the end of the data count: a partly
    observed bin would include its events but not its survivors, and bias the hazard upwards.
    """

    survived_bin_count: Array
    event_observed: Array

    @classmethod
    def from_landmarks(cls, landmarks: Waits, time_grid: Array) -> Self:
        """Discretise the durations of `landmarks` into the bins whose upper edges are `time_grid`."""
        event_bins = np.minimum(np.searchsorted(time_grid, landmarks.values), len(time_grid) - 1)
        observed_bins = np.searchsorted(time_grid, landmarks.follow_up, side="right")
        return cls(np.minimum(event_bins, observed_bins), landmarks.ended & (event_bins < observed_bins))

    def build_masks(self, bin_count: int) -> tuple[Array, Array]:
        """Build the event mask and the at-risk mask, each of shape (n_landmarks, bin_count)."""
        survived, observed = self.survived_bin_count[:, np.newaxis], self.event_observed[:, np.newaxis]
        return (np.arange(bin_count) == survived) & observed, np.arange(bin_count) < survived + observed

    def estimate_baseline_hazards(self, time_grid: Array) -> Array:
        """Estimate the hazard of each bin of `time_grid`, smoothed towards a constant hazard rate."""
        event_counts, at_risk = (mask.sum(axis=0) for mask in self.build_masks(len(time_grid)))
        widths = np.diff(time_grid, prepend=0)
        rate = (event_counts.sum() + 1) / (at_risk @ widths + widths[0])
        prior_count = _PRIOR_FRACTION * len(self.event_observed)
        hazards = (event_counts - prior_count * np.expm1(-rate * widths)) / (at_risk + prior_count)
        return hazards.clip(1e-5, 1 - 1e-5)


def convert_hazards_to_survival(hazards: Array) -> Array:
    """Convert discrete `hazards` of shape (n_rows, n_bins) to survival probabilities of the same shape."""
    return np.cumprod(1 - hazards, axis=1)
