"""The `auto` model: a weighted ensemble of built-in models, fitted within a time budget.

Each member is fitted with early stopping, and the ensemble weights are selected on the validation rows.
Members with a nonzero weight are then refitted on the training and validation rows together.

A regression target gets two ensembles: one of point predictions, and one of distributions over bins. The
point prediction is clipped to an interval around the median of the distribution.

For a chronological split, refits use recency weights to follow concept drift. The network is then
warm-started from its first fit, which takes a quarter of the time and scores the same.
"""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar

import numpy as np

from zoo.data.events import Array, Events
from zoo.features.text import find_text_columns
from zoo.model import Kind, Labels, Model, Target, Training
from zoo.models.ensemble.bins import MIN_RELATIVE_GAIN, QuantileClipper, discretize_labels
from zoo.models.ensemble.members import MAX_SMALL_LOG_EVENTS, EnsembleMember, OutputType, get_ensemble_members
from zoo.models.ensemble.weights import average_outputs, compute_cross_fitted_outputs, select_ensemble_weights
from zoo.models.refitting import LossHistory, is_warm_started, refit_model
from zoo.settings import Fixed, Space
from zoo.storage import from_json, load_model, read_json, save_model, to_json, write_json

# Deadlines of the initial fits and of the refits, as fractions of the time budget.
_FIT_DEADLINE_FRACTION, _REFIT_DEADLINE_FRACTION = 0.45, 0.9
# Estimated refit time over initial fit time. A refit has at least 25% more rows.
_REFIT_TIME_FACTOR = 1.4
_REFIT_SEED_OFFSET = 1_000_003


@dataclass(eq=False)
class _MemberFit:
    """The fits of one member on `data`. `models` holds the initial fit, the refit, or both in that order."""

    member: EnsembleMember
    data: Training
    history: LossHistory
    models: list[Model]
    seconds: float

    def get_models(self, labels: Labels) -> list[Model]:
        """Return the models that predict `labels`: only the latest fit if the split is chronological."""
        return self.models[-1:] if labels.for_later else self.models


_FitWeights = dict[_MemberFit, float]


class Auto(Model):
    """Weighted ensemble of tree models, an LSTM and a Markov model, with one configuration for all logs.

    `member_weights` maps each target name to pairs of an index into `models` and a weight.
    `geometric_offsets` is non-empty only in models saved by earlier releases; see `average_outputs`.
    """

    version = 4
    multi_head = True
    time_variant = "zoo.models.ensemble.auto_survival:AutoSurvival"
    space: ClassVar[Space] = {"seconds": Fixed(600.0), "refit": Fixed(True)}
    requirements: ClassVar[tuple[str, ...]] = ("lightgbm", "scipy", "torch", "xgboost")

    @classmethod
    def built_from(cls) -> list[type[Model]]:
        return [member.model for member in get_ensemble_members(MAX_SMALL_LOG_EVENTS)]

    def get_members(self, data: Training) -> list[EnsembleMember]:
        """Return the members to fit on `data`, in order of priority."""
        return get_ensemble_members(len(data.events), has_text=bool(find_text_columns(data)))

    def fit(self, data: Training) -> None:
        start_time, budget = time.monotonic(), min(self.settings["seconds"], self.runtime.seconds or math.inf)
        regression_labels = [labels for labels in data.labels if labels.target.kind is Kind.NUMBER]
        binned_targets = {labels: discretize_labels(labels) for labels in regression_labels}
        binned_labels = [binned for clipper, binned in binned_targets.values() if len(clipper.values) > 1]
        deadline = start_time + _FIT_DEADLINE_FRACTION * budget
        fits = self._fit_members(replace(data, labels=(*data.labels, *binned_labels)), deadline)

        self.held_out_outputs: dict[str, Array] = {}
        self.geometric_offsets: dict[str, float] = {}
        self.clippers: dict[str, QuantileClipper] = {}
        weights = {labels: self._select_weights(fits, data.events, labels) for labels in data.labels}
        for labels, (clipper, binned) in binned_targets.items():
            if fit_weights := self._fit_clipper(fits, data.events, labels, clipper, binned):
                weights[binned] = fit_weights
            if labels.loss(self.held_out_outputs[labels.target.name]) > 1 - MIN_RELATIVE_GAIN:
                # The target is almost unpredictable, so an ensemble would only add noise to the median.
                weights.pop(binned, None)
                weights[labels] = self._select_baseline(fits, data.events, labels)

        selected_fits = [fit for fit in fits if any(fit in fit_weights for fit_weights in weights.values())]
        refit_deadline = start_time + _REFIT_DEADLINE_FRACTION * budget
        for fit in selected_fits if self.settings["refit"] else ():
            if time.monotonic() + _REFIT_TIME_FACTOR * fit.seconds < refit_deadline:
                fit.models = self._refit_member(fit)
        self._assign_model_weights(selected_fits, weights)

    def _fit_members(self, data: Training, deadline: float) -> list[_MemberFit]:
        """Fit the members in order until `deadline`, a `time.monotonic` value.

        Each fit gets half of the remaining time, and the last gets all of it. Members whose initial weights
        are all 0 are fast, and are fitted even after the deadline.
        """
        jobs = []
        for member in self.get_members(data):
            targets = tuple(labels for labels in data.labels if member.supports_target(labels.target))
            groups = [targets] if member.model.multi_head else [(labels,) for labels in targets]
            jobs += [(member, Training(data.events, group)) for group in groups if group]
        fits = []
        for member, member_data in jobs:
            start_time, history = time.monotonic(), LossHistory()
            if start_time < deadline or not any(member.initial_weights.values()):
                fit_deadline = deadline if member_data is jobs[-1][1] else (start_time + deadline) / 2
                model = member.model(member.settings, replace(self.runtime, scratch=None))
                model.fit(history.attach_recorder(_attach_deadline(member_data, fit_deadline)))
                fits.append(_MemberFit(member, member_data, history, [model], time.monotonic() - start_time))
        return fits

    def _select_weights(self, fits: list[_MemberFit], events: Events, labels: Labels) -> _FitWeights:
        """Return the nonzero ensemble weights for one target, and store its cross-fitted predictions."""
        target, valid = labels.target, labels.judged
        fits = [fit for fit in fits if labels in fit.data.labels]
        outputs = [fit.models[0].output_for(events, valid, target) for fit in fits]
        counts = np.array([fit.member.initial_weights[OutputType.from_target(target)] for fit in fits])
        counts, sequences = counts if counts.any() else counts + 1, events.sequence[valid.rows]
        self.held_out_outputs[target.name] = compute_cross_fitted_outputs(outputs, labels, counts, sequences)
        weights = select_ensemble_weights(outputs, labels, counts, np.ones(len(valid.rows), dtype=bool))
        return {fit: float(weight) for fit, weight in zip(fits, weights, strict=True) if weight}

    def _fit_clipper(
        self, fits: list[_MemberFit], events: Events, labels: Labels, clipper: QuantileClipper, binned: Labels
    ) -> _FitWeights:
        """Fit the clipper of a regression target, and return the weights of the members that predict bins.

        The result is empty if clipping increases the validation error. The weights are uniform: validation
        rows cover the same period as training rows, and weights selected on them generalize worse in time.
        """
        name, fits = labels.target.name, [fit for fit in fits if binned in fit.data.labels]
        if not fits:
            return {}
        outputs = [fit.models[0].output_for(events, binned.valid, binned.target) for fit in fits]
        predictions, probabilities = self.held_out_outputs[name], np.mean(outputs, axis=0)
        if (fitted_clipper := clipper.select_half_width(predictions, probabilities, labels.valid)) is None:
            return {}
        self.clippers[name] = fitted_clipper
        self.held_out_outputs[name] = fitted_clipper.clip_predictions(predictions, probabilities)
        return dict.fromkeys(fits, 1 / len(fits))

    def _select_baseline(self, fits: list[_MemberFit], events: Events, labels: Labels) -> _FitWeights:
        """Give the constant baseline all the weight for a regression target, and remove its clipper."""
        target = labels.target
        baseline = next(fit for fit in fits if fit.member.model.trivial and labels in fit.data.labels)
        self.clippers.pop(target.name, None)
        self.held_out_outputs[target.name] = baseline.models[0].output_for(events, labels.valid, target)
        return {baseline: 1.0}

    def _refit_member(self, fit: _MemberFit) -> list[Model]:
        """Refit a member on the training and validation rows, and return the models to predict with.

        A bagged member that is refitted from scratch also retains its initial fit.
        """
        runtime = replace(self.runtime, seed=(self.runtime.seed + _REFIT_SEED_OFFSET) % 2**31, scratch=None)
        initial_model = fit.models[0]

        def fit_from_scratch(data: Training) -> Model:
            model = fit.member.model(fit.member.settings, runtime)
            model.fit(data)
            return model

        model = refit_model(initial_model, fit.data, fit.history, runtime, fit_from_scratch)
        is_bagged = fit.member.is_bagged and not is_warm_started(initial_model, fit.data)
        return [initial_model, model] if is_bagged else [model]

    def _assign_model_weights(self, fits: list[_MemberFit], weights: dict[Labels, _FitWeights]) -> None:
        """Set `models` and `member_weights`, dividing each member's weight equally among its models."""
        active = {model for labels in weights for fit in weights[labels] for model in fit.get_models(labels)}
        # Initial fits precede refits, so that consecutive models reuse the cached feature matrix.
        models = [model for fit in fits for model in fit.models[:-1]] + [fit.models[-1] for fit in fits]
        self.models = [model for model in models if model in active]
        self.member_weights: dict[str, list[tuple[int, float]]] = {}
        for labels, fit_weights in weights.items():
            self.member_weights[labels.target.name] = [
                (self.models.index(model), weight / len(fit.get_models(labels)))
                for fit, weight in fit_weights.items()
                for model in fit.get_models(labels)
            ]

    def held_out_output(self, target: Target) -> Array:
        return self.held_out_outputs[target.name]

    def predict(self, events: Events, rows: Array, target: Target) -> Array:
        output = self._average_members(target, lambda model: model.predict(events, rows, target))
        if clipper := self.clippers.get(target.name):
            bin_probabilities = self.predict(events, rows, clipper.build_binned_target(target))
            return clipper.clip_predictions(output, bin_probabilities)
        return output

    def _average_members(self, target: Target, compute_output: Callable[[Model], Array]) -> Array:
        """Compute the weighted mean of `compute_output(model)` over the models of `target`."""
        indices, weights = zip(*sorted(self.member_weights[target.name]), strict=True)
        outputs = (compute_output(self.models[index]) for index in indices)
        return average_outputs(outputs, weights, self.geometric_offsets.get(target.name, 0))

    def save(self, folder: Path) -> None:
        for index, model in enumerate(self.models):
            save_model(model, folder / f"member{index}")
        state = {"members": len(self.models), "shares": self.member_weights, "floors": self.geometric_offsets}
        clippers = to_json(self.clippers, dict[str, QuantileClipper])
        write_json(folder / "blend.json", state | {"bands": clippers})

    def load(self, folder: Path) -> None:
        state = read_json(folder / "blend.json")
        self.clippers = from_json(state["bands"], dict[str, QuantileClipper])
        self.member_weights, self.geometric_offsets = state["shares"], state["floors"]
        self.models = [load_model(folder / f"member{i}", self.runtime) for i in range(state["members"])]


def _attach_deadline(data: Training, deadline: float) -> Training:
    """Return a copy of `data` whose step callback stops training at `deadline`, a `time.monotonic` value."""
    return replace(data, report=lambda step, loss: time.monotonic() < deadline)
