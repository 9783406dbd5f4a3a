"""Test models that violate the model contract or fail in a specific way."""

import os
import signal

import numpy as np

from zoo.model import Kind
from zoo.models.baseline import Baseline
from zoo.models.counts.base import CountModel
from zoo.models.kaplan_meier import KaplanMeierBaseline


class LookaheadModel(Baseline):
    """Violates causality by predicting the activity of the next row."""

    kinds = frozenset({Kind.CLASS})

    def predict(self, events, rows, target):
        output = super().predict(events, rows, target)
        has_next = ~np.isin(rows, events.last_rows)
        next_activities = events.activity.text()[rows[has_next] + 1]
        is_class = np.isin(next_activities, target.classes)
        output[np.flatnonzero(has_next)[is_class]] = next_activities[is_class, None] == np.array(
            target.classes
        )
        return output


class LookaheadSurvivalModel(KaplanMeierBaseline):
    """Violates causality by computing the remaining time from the case's last event."""

    def survival(self, events, rows, silence, target):
        end_times = events.time[events.last_rows[events.sequence[rows]]]
        remaining_days = (end_times - events.time[rows]) / 86_400e6 - silence
        return 1.0 * (remaining_days[:, None] > np.array(target.knots))


class FitErrorModel(Baseline):
    """Raises `RuntimeError` in `fit`."""

    def fit(self, data):
        raise RuntimeError("simulated fit failure")


class ClassificationOnlyModel(Baseline):
    """Supports only classification targets."""

    kinds = frozenset({Kind.CLASS})


class SigkillModel(Baseline):
    """Sends SIGKILL to its own process in `fit`."""

    def fit(self, data):
        os.kill(os.getpid(), signal.SIGKILL)


class OutOfMemoryModel(Baseline):
    """Raises `MemoryError` in `fit` by allocating 8 PiB."""

    def fit(self, data):
        np.ones(2**50)


class ConstantModel(Baseline):
    """Predicts a constant, but does not declare itself a dummy model."""

    trivial = False


class UnseededModel(Baseline):
    """Uses an unseeded random generator in `fit`."""

    def fit(self, data):
        super().fit(data)
        self.constant = np.random.default_rng().permutation(np.atleast_1d(self.constant))


class PicklingModel(Baseline):
    """Writes a pickle, through `torch.save`, in `save`."""

    def save(self, folder):
        import torch

        super().save(folder)
        torch.save({"weights": torch.ones(3)}, folder / "weights.bin")


class CorruptLoadModel(Baseline):
    """Predicts different probabilities after `load` than before `save`."""

    def load(self, folder):
        super().load(folder)
        self.constant = np.roll(self.constant, 1)


class ClosedVocabularyModel(Baseline):
    """Raises `KeyError` in `predict` for an activity that did not occur in `fit`."""

    def fit(self, data):
        super().fit(data)
        self.activities = dict.fromkeys(data.events.activity.names)

    def predict(self, events, rows, target):
        for name in events.activity.names:
            self.activities[name]
        return super().predict(events, rows, target)


class EmptySaveModel(Baseline):
    """Writes no files in `save`, so that `load` fails."""

    def save(self, folder):
        pass


class FailingCountModel(CountModel):
    def forecast(self, history, week_count, quantile_levels):
        raise ValueError("no convergence")


class UnlistedAttributeModel(Baseline):
    """Reads `amount` if it is present, but lists no input attribute."""

    def list_input_attributes(self):
        return []

    def predict(self, events, rows, target):
        output = super().predict(events, rows, target)
        return output if "amount" in events.attributes else np.full(output.shape, 1 / self.constant.size)
