"""The survival curves that the fitted model predicts for open cases, blended with those of a life table."""

from dataclasses import dataclass

import numpy as np

from zoo.data.events import DAY, UNITS, Array
from zoo.errors import UserError
from zoo.inference.forecast.history import divide_or_zero
from zoo.inference.heads.base import NO_DISTRIBUTION_MESSAGE
from zoo.inference.heads.duration import DurationHead
from zoo.inference.open_cases import OpenCases
from zoo.inference.predictor import Predictor

# The model was fitted on the future of the backtest's origins, so the backtest would overrate it. Its
# weight against the life table is therefore a constant.
_MODEL_WEIGHT = 0.5
_MAX_SAMPLED_CASES, _MIN_SURVIVAL = 5000, 1e-6


@dataclass(frozen=True, eq=False)
class CaseCurves:
    """Predicts with `predictor` for the open cases of `cases`."""

    predictor: Predictor
    cases: OpenCases

    @property
    def head(self) -> DurationHead:
        """The predictor's head. Raise `UserError` unless it predicts the distribution of a case's end."""
        task, head = self.predictor.metadata.task, self.predictor.metadata.head
        if not isinstance(head, DurationHead):
            raise UserError(f"The model for {task} {NO_DISTRIBUTION_MESSAGE}")
        if not head.target.from_start:
            raise UserError(f"The task {task} does not predict case completion. Use a remaining-time model.")
        return head

    @property
    def horizon_days(self) -> float:
        """The time within which about 95% of the training cases ended."""
        return self.head.horizon * UNITS[self.head.target.unit] / DAY

    def predict_survival(self, case_mask: Array, days: Array) -> Array:
        """Predict the survival function at `days` after the origin, shape (n_cases, len(days))."""
        head, resolution = self.head, self.cases.case_events.resolution
        curves = head.build_curves(self.predictor.predict_output(self.cases.select_prefixes(case_mask)))
        # The events of a date-only log occur at midnight, on average half a day before their true time.
        survival = curves.evaluate_survival((days * DAY - resolution / 2).clip(0) / UNITS[head.target.unit])
        return np.minimum.accumulate(survival, axis=1).clip(_MIN_SURVIVAL, 1)

    def blend_survival(self, table_survival: Array, model_survival: Array, days: Array) -> Array:
        """Average the hazards of two survival functions, given at `days`, which ascend from 0.

        Beyond the model's horizon, only the life table's hazard applies.
        """
        indices = np.arange(len(days)).clip(max=np.searchsorted(days, self.horizon_days, side="right") - 1)
        ratios = divide_or_zero(model_survival[..., indices], table_survival[..., indices])
        return table_survival * ratios**_MODEL_WEIGHT

    def predict_mean_survival(self, case_mask: Array, days: Array) -> Array:
        """Average `predict_survival` over a random sample of the cases, shape (len(days),)."""
        sample = np.random.default_rng(0).permutation(np.flatnonzero(case_mask))[:_MAX_SAMPLED_CASES]
        return self.predict_survival(np.isin(np.arange(len(case_mask)), sample), days).mean(axis=0)
