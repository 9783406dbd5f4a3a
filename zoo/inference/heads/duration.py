"""The output head that predicts a time to event as a median and a 90% interval."""

from typing import Literal, Self

import numpy as np
import pandas as pd

from zoo.data.chunks import split_into_chunks
from zoo.data.events import Array
from zoo.features.landmarks import cast_to_survival_samples
from zoo.inference.heads.base import Columns, GroundTruth, Prefixes, RestrictedDurations
from zoo.inference.heads.regression import TAIL_PROBABILITY, IntervalHead, add_truth_column
from zoo.inference.heads.survival import SurvivalHead, build_midpoint_grid
from zoo.model import Examples
from zoo.stats.survival import KaplanMeier

#: The columns `chance_soon` and `ended_soon` refer to this fraction of the horizon.
SHORT_TERM_HORIZON_FRACTION = 0.25
# The number of times at which the Brier score is evaluated for the test metric.
_METRIC_GRID_SIZE = 200
# The weight, in cases, of the nominal quantile levels when they are averaged with the calibrated ones.
_PRIOR_CASE_COUNT = 50


class DurationHead(IntervalHead, SurvivalHead):
    """Reads a median and a 90% interval from the survival curve. All are 0 once the event has occurred.

    A median beyond the longest duration of the training log is capped there, and sets `exceeds_horizon`.
    """

    name: Literal["time"] = "time"
    #: The quantile levels of the interval's lower and upper bound.
    interval_levels: tuple[float, float] = (TAIL_PROBABILITY, 1 - TAIL_PROBABILITY)

    def fit_calibration(self, output: Array, valid: Examples) -> Self:
        """Fit `interval_levels` so that 5% of the validation durations fall outside each bound.

        The levels are quantiles of the probability integral transform (PIT), shrunk towards 5% and 95%. The
        curves are not recalibrated: near-deterministic durations never fall in a tail, and narrowing all
        curves to compensate would underestimate deadline risks and the backlog.
        """
        landmarks, y_true = cast_to_survival_samples(valid), self._restrict_durations(valid)
        pit_values = 1 - self.build_curves(output).evaluate_survival(y_true.values[:, np.newaxis])[:, 0]
        # The PIT value of a duration that reaches its horizon is right-censored.
        pit_curve = KaplanMeier.fit(pit_values, y_true.values < y_true.horizon)
        if pit_curve.survival[-1] <= TAIL_PROBABILITY:
            upper_level = pit_curve.compute_quantile(1 - TAIL_PROBABILITY)
        else:
            upper_level = max(pit_curve.times[-1], 1 - TAIL_PROBABILITY)
        lower_level = pit_curve.compute_quantile(TAIL_PROBABILITY)
        levels = np.clip([lower_level, upper_level], [0.005, 0.75], [0.25, 0.995])
        case_count = len(np.unique(landmarks.sequence[landmarks.ended]))
        weight = case_count / (case_count + _PRIOR_CASE_COUNT)
        levels = weight * levels + (1 - weight) * np.array(self.interval_levels)
        return self.model_copy(update={"interval_levels": tuple(levels.tolist())})

    def build_probability_table(self, prefixes: Prefixes, output: Array) -> pd.DataFrame:
        """Return the cumulative distribution function, with one column for each time in `target.knots`."""
        cdf = np.where(self.has_event_occurred(prefixes)[:, np.newaxis], 1, 1 - output)
        return pd.DataFrame(cdf, columns=pd.Index(self.target.knots, name=f"ended within {self.target.unit}"))

    def compute_tie_break_loss(self, output: Array, valid: Examples) -> float:
        """Compute the integrated Brier score, which scores the whole curve and not only the median."""
        return float(self.compute_sample_losses(self.compute_loss_inputs(output, valid), valid).mean())

    def get_column_types(self) -> dict[str, type]:
        return super().get_column_types() | {"exceeds_horizon": bool}

    def build_columns(self, prefixes: Prefixes, output: Array) -> Columns:
        curves, has_occurred = self.build_curves(output, prefixes), self.has_event_occurred(prefixes)
        quantiles = [curves.compute_quantile(level) for level in (0.5, *self.interval_levels)]
        median, lower, upper = np.where(has_occurred, 0, quantiles)
        # The first grid time represents zero durations, which the interval must be able to contain.
        is_immediate = lower <= self.target.knots[0]
        # A flat curve means that no event was observed, which gives no lower bound on the duration.
        is_flat = lower >= self.target.knots[-1]
        lower = np.where(is_immediate | is_flat, 0, lower)
        # The last grid time is twice the longest duration that the training log shows.
        longest_duration = self.target.knots[-1] / 2
        exceeds_horizon = median > longest_duration
        median, lower = np.minimum([median, lower], longest_duration)
        return {"prediction": median, "lower": lower, "upper": upper, "exceeds_horizon": exceeds_horizon}

    def build_metric_inputs(
        self, prefixes: Prefixes, y_true: GroundTruth, output: Array, required_column: str | None = None
    ) -> Columns:
        assert isinstance(y_true, RestrictedDurations)
        columns = add_truth_column(self.build_columns(prefixes, output), y_true)
        del columns["exceeds_horizon"]
        if required_column in columns:
            return columns
        brier_scores = []
        for chunk in split_into_chunks(len(output)):
            times = build_midpoint_grid(y_true.horizon[chunk], _METRIC_GRID_SIZE)
            survival = self.build_curves(output[chunk]).evaluate_survival(times)
            brier_scores.append(((survival - (y_true.values[chunk, np.newaxis] > times)) ** 2).mean(axis=1))
        short_horizon = SHORT_TERM_HORIZON_FRACTION * y_true.horizon
        return columns | {
            "squared_error": np.concatenate(brier_scores),
            "chance_soon": 1
            - self.build_curves(output).evaluate_survival(short_horizon[:, np.newaxis])[:, 0],
            "ended_soon": y_true.values <= short_horizon,
        }
