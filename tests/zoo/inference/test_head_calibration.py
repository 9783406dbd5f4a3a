import numpy as np
import pytest

from zoo.inference.heads.classification import MulticlassHead
from zoo.inference.heads.regression import RegressionHead
from zoo.model import Examples, Kind, Target


def build_examples(labels):
    return Examples(np.arange(len(labels)), labels, np.ones(len(labels)))


def test_fit_calibration_recovers_temperature_of_overconfident_model():
    rng = np.random.default_rng(0)
    positive_proba = rng.uniform(0.05, 0.95, 5000)
    squared = np.column_stack([1 - positive_proba, positive_proba]) ** 2
    overconfident_proba = squared / squared.sum(axis=1, keepdims=True)
    examples = build_examples((rng.random(5000) < positive_proba).astype(int))
    head = MulticlassHead(target=Target("", Kind.CLASS, ("a", "b")))
    assert head.fit_calibration(overconfident_proba, examples).temperature == pytest.approx(2, abs=0.15)


def test_fit_calibration_intervals_cover_90_percent_of_small_and_large_values():
    rng = np.random.default_rng(0)
    y_pred = rng.uniform(1, 50, 20_000)
    y_true = y_pred * rng.lognormal(0, 0.5, len(y_pred))
    head = RegressionHead(target=Target("", Kind.NUMBER))
    head = head.fit_calibration(y_pred[:10_000], build_examples(y_true[:10_000]))
    _, lower, upper = head.build_columns(None, y_pred).values()
    is_covered = ((lower <= y_true) & (y_true <= upper))[10_000:]
    for mask in (y_pred[10_000:] < 15, y_pred[10_000:] > 35):
        assert is_covered[mask].mean() == pytest.approx(0.9, abs=0.025)
