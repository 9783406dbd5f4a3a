"""The baseline hazard that the tree models correct: a life table by age, times a weekly profile."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from zoo.data.events import DAY, UNITS, Array, Events
from zoo.data.time_limits import estimate_horizon
from zoo.data.timezones import convert_to_local
from zoo.features.landmarks import (
    cast_to_survival_samples,
    compute_elapsed_wait,
    find_final_waits,
    get_end_times,
)
from zoo.model import Kind, Model, Target, Training
from zoo.stats.life_table import LifeTable, RiskIntervals
from zoo.stats.weekly_profile import WeeklyProfile
from zoo.storage import read_arrays, write_arrays

# The half-life of the recency weights is the horizon, clipped to this range.
_MIN_HALF_LIFE, _MAX_HALF_LIFE = 45 * DAY, 365 * DAY
_FILE_NAME = "baseline_hazard.safetensors"


@dataclass(frozen=True, eq=False)
class BaselineHazard:
    """The hazard of a case of which only the age and the time of the week are known."""

    table: LifeTable
    profile: WeeklyProfile
    #: The cumulative hazard of a target event that has the timestamp of the case's latest event.
    immediate_hazard: float
    #: The half-life of the recency weights, in the target's unit.
    half_life: float

    @classmethod
    def fit(cls, data: Training) -> Self:
        """Fit on the training samples of `data`. The result is cached for other models of the same rows."""
        key = (data.only.target.name, data.only.train.rows.tobytes(), data.only.train.values.tobytes())
        return data.events.remember("baseline hazard", key, lambda: cls._estimate(data))

    @classmethod
    def _estimate(cls, data: Training) -> Self:
        events, target, samples = data.events, data.only.target, cast_to_survival_samples(data.only.train)
        unit, is_immediate = UNITS[target.unit], samples.ended & (samples.values <= 0)
        waits = samples[~is_immediate & (samples.has_start | (not target.from_start))]
        ages = compute_elapsed_wait(events, waits.rows, waits.silence, target)
        lengths = np.minimum(waits.stay, waits.values)
        exit_times = events.time[waits.rows] / unit + lengths
        end_time = (events.time[samples.rows] / unit + samples.follow_up).max()
        is_observed = find_final_waits(waits)
        intervals = RiskIntervals(
            ages + np.minimum(waits.entry, lengths), ages + lengths, is_observed, end_time - exit_times
        )
        horizon = estimate_horizon(events, samples.rows, samples.values, samples.ended, unit)
        half_life = float(np.clip(horizon * unit, _MIN_HALF_LIFE, _MAX_HALF_LIFE)) / unit
        return cls(
            LifeTable.fit(intervals, half_life),
            WeeklyProfile.fit(get_end_times(events, samples, target)),
            -float(np.log1p(-is_immediate.sum() / (len(is_immediate) + 1))),
            half_life,
        )

    def integrate(
        self, events: Events, rows: Array, idle_times: Array, edges: Array, target: Target
    ) -> Array:
        """Integrate the hazard between consecutive `edges`, which are times after each landmark.

        Args:
            rows: The latest event of each landmark, shape (n_landmarks,).
            idle_times: The time from that event to the landmark. All times are in `target.unit`.
            edges: Shape (n_landmarks or 1, n_intervals + 1).

        Returns:
            Shape (n_landmarks, n_intervals).
        """
        unit, ages = UNITS[target.unit], compute_elapsed_wait(events, rows, idle_times, target)
        integrals = np.diff(self.table.compute_cumulative_hazard(ages[:, np.newaxis] + edges))
        as_of = convert_to_local(events.time[rows] + (idle_times * unit).astype(np.int64), events.timezone)
        # The cases of a worklist have one prediction time, so they share the factors of the weekly profile.
        as_of, indices = np.unique(as_of, return_inverse=True) if len(edges) == 1 else (as_of, slice(None))
        times = as_of[:, np.newaxis] + edges * unit
        factors = np.diff(self.profile.convert_to_operational(times)).clip(0) / np.diff(times).clip(1)
        integrals *= factors[indices]
        return integrals + self.immediate_hazard * ((idle_times == 0)[:, np.newaxis] & (edges[:, :-1] == 0))

    def integrate_bins(self, events: Events, rows: Array, idle_times: Array, target: Target) -> Array:
        """Integrate the hazard over each bin of `target.knots`, to shape (n_landmarks, n_bins)."""
        return self.integrate(events, rows, idle_times, np.array([[0, *target.knots]]), target)

    def save(self, directory: Path) -> None:
        """Write the fitted state to `directory`."""
        scalars = np.array([self.immediate_hazard, self.half_life])
        arrays = self.table._asdict() | self.profile._asdict() | {"scalars": scalars}
        write_arrays(directory / _FILE_NAME, arrays)

    @classmethod
    def load(cls, directory: Path) -> Self | None:
        """Read what `save` wrote, or return `None` for a model of formats 1 to 3, which has no such file."""
        if not (directory / _FILE_NAME).exists():
            return None
        arrays = read_arrays(directory / _FILE_NAME)
        table = LifeTable(arrays["edges"], arrays["hazards"])
        return cls(table, WeeklyProfile(arrays["rates"]), *arrays["scalars"].tolist())


class LifeTableSurvival(Model):
    """The baseline hazard without any correction, as a member of `auto`."""

    kinds = frozenset({Kind.TIME})
    requirements = ("scipy",)

    def fit(self, data: Training) -> None:
        self.baseline: BaselineHazard | None = BaselineHazard.fit(data)

    def predict(self, events: Events, rows: Array, target: Target) -> Array:
        return self.survival(events, rows, np.zeros(len(rows)), target)

    def survival(self, events: Events, rows: Array, silence: Array, target: Target) -> Array:
        assert self.baseline
        return np.exp(-self.baseline.integrate_bins(events, rows, silence, target).cumsum(axis=1))

    def save(self, folder: Path) -> None:
        assert self.baseline
        self.baseline.save(folder)

    def load(self, folder: Path) -> None:
        self.baseline = BaselineHazard.load(folder)
