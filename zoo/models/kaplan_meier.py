"""The survival variants of `baseline` and `markov`, which are Kaplan-Meier estimators."""

from pathlib import Path
from typing import ClassVar

import numpy as np

from zoo.data.events import Array, Events
from zoo.data.scans import lag_values
from zoo.features.landmarks import cast_to_survival_samples, compute_elapsed_wait, select_wait_starts
from zoo.features.vocabulary import MISSING_CODE, build_vocabulary, encode_categories
from zoo.model import Kind, Target, Training
from zoo.models.baseline import Baseline
from zoo.models.markov import Markov
from zoo.settings import Fixed, Range, Space
from zoo.stats.survival import KaplanMeier
from zoo.storage import read_arrays, write_arrays

_MAX_SAMPLES = 100_000
# Explanations and requests query the same strata again. Cached curves take 16 bytes for each point.
_MAX_CACHED_POINTS = 4_000_000


class KaplanMeierBaseline(Baseline):
    """Kaplan-Meier estimator of all training durations, conditioned on the time that has already elapsed."""

    kinds = frozenset({Kind.TIME})
    needs_calibration = False

    def fit(self, data: Training) -> None:
        samples = select_wait_starts(data.events, data.only.train, data.only.target)
        self.curve = KaplanMeier.fit(samples.values, samples.ended, samples.weights, samples.entry)

    def survival(self, events: Events, rows: Array, silence: Array, target: Target) -> Array:
        elapsed_time = compute_elapsed_wait(events, rows, silence, target)
        return self.curve.evaluate_conditional_survival(elapsed_time, np.array(target.knots))

    def save(self, folder: Path) -> None:
        write_arrays(folder / "curve.safetensors", self.curve._asdict())

    def load(self, folder: Path) -> None:
        self.curve = KaplanMeier(**read_arrays(folder / "curve.safetensors"))


class MarkovSurvival(Markov):
    """Kaplan-Meier estimator stratified by the last `order` activities and by the idle time.

    A stratum holds the training events with the same activity history that stayed idle for at least as long.
    The history backs off to a shorter one until the stratum has `min_examples` events.
    """

    kinds = frozenset({Kind.TIME})
    space: ClassVar[Space] = {**Markov.space, "order": Range(2, 1, 6), "smoothing": Fixed(4.0)}

    def fit(self, data: Training) -> None:
        samples, rng = cast_to_survival_samples(data.only.train), np.random.default_rng(self.runtime.seed)
        samples = samples[rng.permutation(len(samples.rows))[:_MAX_SAMPLES]]
        samples = samples[np.argsort(samples.stay, kind="stable")]
        self.activity_vocabulary = build_vocabulary(data.events.steps, samples.rows)
        self.tables = {name: getattr(samples, name) for name in ("values", "ended", "weights", "stay")}
        if samples.entry.any():
            self.tables["entry"] = samples.entry
        self.tables["histories"] = self._encode_histories(data.events, samples.rows)
        self._clear_cache()

    def _encode_histories(self, events: Events, rows: Array) -> Array:
        """Return the codes of the last `order` activities, latest first, with shape (n_rows, order)."""
        codes, order = encode_categories(events.steps, self.activity_vocabulary), self.settings["order"]
        columns = [lag_values(events, codes, lag, MISSING_CODE)[rows] for lag in range(order)]
        return np.column_stack(columns).astype(np.int16)

    def survival(self, events: Events, rows: Array, silence: Array, target: Target) -> Array:
        time_grid, curves = np.array(target.knots), np.empty((len(rows), len(target.knots)))
        # Idle times are rounded down to the time grid, so that similar rows use the same estimator.
        idle_bins = np.searchsorted(time_grid, silence, side="right")
        row_states = np.column_stack([idle_bins, self._encode_histories(events, rows)])
        order = np.lexsort(row_states.T)
        starts = np.flatnonzero(np.diff(row_states[order], axis=0, prepend=-1).any(axis=1))
        for indices in np.split(order, starts)[1:]:
            idle_bin, *history = row_states[indices[0]].tolist()
            curve, max_idle_time = self._get_curve(time_grid[idle_bin - 1] if idle_bin else 0, tuple(history))
            idle_times = np.minimum(silence[indices], max_idle_time)
            curves[indices] = curve.evaluate_conditional_survival(idle_times, time_grid)
        return curves

    def load(self, folder: Path) -> None:
        super().load(folder)
        self._clear_cache()

    def _clear_cache(self) -> None:
        self._curve_cache: dict[tuple[float, tuple[int, ...]], tuple[KaplanMeier, float]] = {}
        self._cached_point_count = 0

    def _get_curve(self, idle_time: float, history: tuple[int, ...]) -> tuple[KaplanMeier, float]:
        """Return a stratum's estimate, and the idle time that only `min_examples` of its events reached."""
        if entry := self._curve_cache.get((idle_time, history)):
            return entry
        stratum, names = self._find_stratum(idle_time, history), ("values", "ended", "weights", "entry")
        curve = KaplanMeier.fit(*(self.tables[name][stratum] for name in names if name in self.tables))
        entry = curve, self.tables["stay"][stratum[-min(self.settings["min_examples"], len(stratum))]]
        if self._cached_point_count < _MAX_CACHED_POINTS:
            self._cached_point_count += len(curve.times)
            self._curve_cache[idle_time, history] = entry
        return entry

    def _find_stratum(self, idle_time: float, history: tuple[int, ...]) -> Array:
        """Return the indices into `tables` of the matching samples, by ascending time to the next event."""
        gaps, min_count = self.tables["stay"], self.settings["min_examples"]
        start = max(min(int(np.searchsorted(gaps, idle_time)), len(gaps) - min_count), 0)
        indices = np.arange(start, len(gaps))
        for lag, activity in enumerate(history):
            matching_indices = indices[self.tables["histories"][indices, lag] == activity]
            if len(matching_indices) < min_count:
                break
            indices = matching_indices
        return indices
