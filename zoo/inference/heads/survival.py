"""The base class of output heads that read a survival function, conditioned on the idle time."""

from typing import Any, ClassVar, Self

import numpy as np

from zoo.data.coverage.detection import Coverage
from zoo.data.events import UNITS, Array, Categories
from zoo.data.scans import compute_cumsum
from zoo.data.time_limits import compute_max_idle_time, estimate_horizon
from zoo.data.timezones import convert_to_local
from zoo.features.landmarks import build_time_grid, cast_to_survival_samples, get_end_times, sample_landmarks
from zoo.inference.heads.base import (
    OUTPUT_TOLERANCE,
    EvaluationSet,
    LabelledRows,
    OutputHead,
    Prefixes,
    RestrictedDurations,
)
from zoo.model import Examples, Kind, Model, Target, Waits
from zoo.stats.survival import SurvivalCurves, WeeklyCurves
from zoo.stats.weekly_profile import WeeklyProfile

_MAX_VALID_LANDMARKS, _LANDMARKS_PER_CASE = 3000, 30
# The number of times at which the Brier score is evaluated for the validation loss.
_LOSS_GRID_SIZE = 24
_MIN_SURVIVAL_DIFFERENCE = 0.05


class SurvivalHead(OutputHead):
    """A head whose model output is the survival function at `target.knots`, of shape (n_rows, n_times)."""

    kind: ClassVar[Kind] = Kind.TIME
    has_direction: ClassVar[bool] = True
    #: The time at which validation durations are truncated, in the target's unit.
    horizon: float
    #: The activities that count as the target event, in addition to the end of the case.
    milestones: tuple[str, ...] = ()
    #: The limit on the time between events, estimated on the training log, in the target's unit.
    max_idle_time: float | None = None
    #: The rates of the `WeeklyProfile` of the target event. Empty in formats 1 to 3, which means uniform.
    weekly_rates: tuple[float, ...] = ()

    @classmethod
    def from_labelled_rows(cls, rows: LabelledRows) -> tuple[Self, Examples]:
        assert rows.censoring_time is not None
        assert not isinstance(rows.y_true, Categories)
        events, unit = rows.events, UNITS[rows.unit]
        next_times = np.append(events.time[1:], rows.censoring_time)
        next_times[events.last_rows] = rows.censoring_time
        coverage = rows.coverage or Coverage.from_complete_log(len(events))
        follow_up = (np.minimum(coverage.censoring_times, rows.censoring_time) - events.time) / unit
        entry_times = events.time if coverage.entry_time is None else coverage.entry_time
        examples = Waits(
            rows=np.arange(len(events)),
            values=np.minimum(rows.y_true, follow_up),
            weights=rows.weights,
            ended=rows.y_true < follow_up,
            silence=np.zeros(len(events)),
            stay=(next_times - events.time) / unit,
            follow_up=follow_up,
            entry=(entry_times - events.time).clip(0) / unit,
            has_start=~coverage.lacks_start,
            age=(events.time - events.time[events.first]) / unit,
            sequence=events.sequence,
        )
        samples = examples[rows.train_mask | rows.valid_mask]
        time_grid = build_time_grid(events, samples)
        target = Target(rows.task, Kind.TIME, unit=rows.unit, knots=time_grid, from_start=rows.known_at_end)
        known = samples[samples.has_start]
        horizon = estimate_horizon(events, known.rows, known.values, known.ended, unit, coverage.entry_time)
        fields = {
            "max_idle_time": compute_max_idle_time(events) / unit or None,
            "weekly_rates": WeeklyProfile.fit(get_end_times(events, samples, target)).rates.tolist(),
            **cls.parse_task_parameters(rows),
        }
        return cls(target=target, horizon=horizon or time_grid[-1], **fields), examples

    @classmethod
    def parse_task_parameters(cls, rows: LabelledRows) -> dict[str, Any]:
        """Return the values of the head's fields that the task's parameters determine."""
        return {"milestones": rows.parameters["until"].split("|")} if "until" in rows.parameters else {}

    def build_evaluation_set(self, rows: LabelledRows, valid: Examples) -> EvaluationSet:
        """Sample landmarks (prediction times between events) from the cases of `valid`."""
        case_count = len(np.unique(rows.events.sequence[valid.rows]))
        count = min(_MAX_VALID_LANDMARKS, _LANDMARKS_PER_CASE * case_count)
        landmarks = sample_landmarks(rows.events, valid, count, np.random.default_rng(0))
        idle_time = np.round(landmarks.silence * UNITS[self.target.unit]).astype(np.int64)
        prefixes = Prefixes(rows.events, landmarks.rows, idle_time)
        return EvaluationSet(landmarks, prefixes, self._restrict_durations(landmarks))

    def _restrict_durations(self, examples: Examples) -> RestrictedDurations:
        """Truncate each duration at the smaller of `horizon` and its follow-up, so that none is censored."""
        horizon = np.minimum(cast_to_survival_samples(examples).follow_up, self.horizon)
        return RestrictedDurations(np.minimum(examples.values, horizon), horizon)

    @property
    def depends_on_as_of(self) -> bool:
        return True

    def predict_output(self, model: Model, prefixes: Prefixes) -> Array:
        idle_time = prefixes.idle_time / UNITS[self.target.unit]
        output = np.array(model.survival(prefixes.events, prefixes.rows, idle_time, self.target), np.float64)
        if self.max_idle_time is None or model.trivial or output.shape != (len(idle_time), *self.row_shape):
            return output
        # Beyond `max_idle_time` the model extrapolates and predicts immediate completion. Bound the
        # survival function below by S(t) = idle_time / (idle_time + t), whose median is `idle_time`.
        rows = np.flatnonzero(idle_time > self.max_idle_time)
        idle_time = idle_time[rows, np.newaxis]
        output[rows] = np.maximum(output[rows], idle_time / (idle_time + np.array(self.target.knots)))
        return output

    @property
    def row_shape(self) -> tuple[int, ...]:
        return (len(self.target.knots),)

    def find_output_error(self, output: Array) -> str | None:
        is_invalid = (np.diff(output, axis=1, prepend=1, append=0) > OUTPUT_TOLERANCE).any()
        return "survival curves that increase or lie outside [0, 1]" if is_invalid else None

    def build_curves(self, output: Array, prefixes: Prefixes | None = None) -> SurvivalCurves:
        """Wrap `output` as survival curves on the target's time grid.

        Between grid times they are linear or, given `prefixes`, follow the target event's weekly profile.
        """
        time_grid = np.array(self.target.knots)
        if prefixes is None or not self.weekly_rates:
            return SurvivalCurves(time_grid, output)
        profile = WeeklyProfile(np.array(self.weekly_rates))
        origins = convert_to_local(prefixes.as_of, prefixes.events.timezone)
        return WeeklyCurves(time_grid, output, profile, origins, UNITS[self.target.unit])

    def has_event_occurred(self, prefixes: Prefixes) -> Array:
        """Return a mask of the prefixes that are completed cases or contain a milestone."""
        events, rows = prefixes.events, prefixes.rows
        is_completed = np.zeros(len(rows), bool) if prefixes.is_completed is None else prefixes.is_completed
        if not self.milestones:
            return is_completed
        return is_completed | (compute_cumsum(events, events.named(*self.milestones))[rows] > 0)

    def compute_deadline_risk(self, prefixes: Prefixes, output: Array, due_times: Array) -> Array:
        """Compute the probability that the target event occurs after `due_times` (datetime64[us]).

        The result has shape (n_rows,). It is 0 or 1 if the event has occurred, and NaN for a NaT due time.
        """
        events, due_microseconds, is_missing = prefixes.events, due_times.view(np.int64), np.isnat(due_times)
        lead_times = np.where(is_missing, 0, (due_microseconds - prefixes.as_of) / UNITS[self.target.unit])
        risk = (
            self.build_curves(output, prefixes).evaluate_survival(lead_times[:, np.newaxis])[:, 0].clip(0, 1)
        )
        if (has_occurred := self.has_event_occurred(prefixes)).any():
            end_times = events.time[events.last_rows][events.sequence]
            stop_times = np.where(events.named(*self.milestones), events.time, end_times)
            event_times = np.minimum.reduceat(stop_times, events.first_rows)[events.sequence[prefixes.rows]]
            risk = np.where(has_occurred, event_times > due_microseconds, risk)
        return np.where(is_missing, np.nan, risk)

    def compute_loss_inputs(self, output: Array, valid: Examples) -> Array:
        """Evaluate each survival curve at `_LOSS_GRID_SIZE` equally spaced times up to its horizon."""
        times = build_midpoint_grid(self._restrict_durations(valid).horizon, _LOSS_GRID_SIZE)
        return self.build_curves(output).evaluate_survival(times)

    def compute_sample_losses(self, loss_inputs: Array, valid: Examples) -> Array:
        """Compute each example's Brier score, integrated over time up to its horizon."""
        y_true = self._restrict_durations(valid)
        is_at_risk = y_true.values[:, np.newaxis] > build_midpoint_grid(y_true.horizon, _LOSS_GRID_SIZE)
        return ((loss_inputs - is_at_risk) ** 2).mean(axis=-1) * y_true.horizon

    def get_explained_value(self, output: Array, reference_output: Array) -> Array:
        """Return the median, or that of `reference_output` where the curves nearly agree at it.

        The median of a flat curve moves far for a change in probability that is within the model's noise.
        """
        curves, reference_curves = self.build_curves(output), self.build_curves(reference_output)
        times = reference_curves.compute_quantile(0.5)[:, np.newaxis]
        differences = curves.evaluate_survival(times) - reference_curves.evaluate_survival(times)
        is_material = np.abs(differences[:, 0]) >= _MIN_SURVIVAL_DIFFERENCE
        return np.where(is_material, curves.compute_quantile(0.5), times[:, 0])


def build_midpoint_grid(horizon: Array, count: int) -> Array:
    """Return the midpoints of `count` equal intervals from 0 to each `horizon`, of shape (n_rows, count)."""
    return horizon[:, np.newaxis] * (np.arange(count) + 0.5) / count
