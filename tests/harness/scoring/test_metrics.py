import numpy as np
import pytest
from hypothesis import given, strategies
from sklearn import metrics

from harness.scoring.metrics import get_metric
from harness.scoring.predictions import build_prediction_table, to_metric_inputs
from tests.support import build_events
from zoo.data.events import Categories
from zoo.inference.heads.base import Prefixes
from zoo.inference.heads.classification import MulticlassHead
from zoo.model import Kind, Target

ROW_COUNT = 60
EVENTS = build_events(["A" * ROW_COUNT])
REGRESSION_INPUTS = {
    "truth": np.array([1.0, 2, 10]),
    "prediction": np.array([1.0, 5, 6]),
    "lower": np.array([0.0, 3, 2]),
    "upper": np.array([2.0, 6, 12]),
}


def build_classification_inputs(y_true, test_classes, train_classes, probabilities):
    """Build metric inputs from codes into `test_classes` and the `probabilities` of `train_classes`."""
    head = MulticlassHead(target=Target("task", Kind.CLASS, tuple(train_classes)))
    prefixes = Prefixes.from_rows(EVENTS, np.arange(ROW_COUNT))
    columns = head.build_metric_inputs(prefixes, Categories.of(y_true, list(test_classes)), probabilities)
    return to_metric_inputs(build_prediction_table(prefixes, columns))


@given(strategies.integers(0, 1000))
def test_classification_metrics_match_sklearn_with_unseen_class(seed):
    rng = np.random.default_rng(seed)
    y_true, weights = rng.integers(6, size=ROW_COUNT), rng.uniform(0.5, 2, ROW_COUNT)
    probabilities = rng.dirichlet(np.ones(5), ROW_COUNT)
    inputs = build_classification_inputs(y_true, "abcdef", "abdef", probabilities) | {"weight": weights}
    y_proba = np.insert(probabilities, 2, 0, axis=1)
    y_pred, options = y_proba.argmax(axis=1), {"sample_weight": weights}
    expected = {
        "accuracy": metrics.accuracy_score(y_true, y_pred, **options),
        "f1_weighted": metrics.f1_score(y_true, y_pred, average="weighted", **options),
        "f1_macro": metrics.f1_score(y_true, y_pred, average="macro", **options),
        "mcc": metrics.matthews_corrcoef(y_true, y_pred, **options),
        "top3_accuracy": metrics.top_k_accuracy_score(y_true, y_proba, k=3, labels=range(6), **options),
        "log_loss": metrics.log_loss(y_true, y_proba.clip(1e-15), labels=range(6), **options),
        "brier": metrics.brier_score_loss(y_true, y_proba, labels=range(6), **options),
    }
    assert {name: get_metric(name).compute_score(inputs) for name in expected} == pytest.approx(expected)


@given(strategies.integers(0, 1000))
def test_auc_matches_sklearn_with_ties(seed):
    y_true, y_proba = np.arange(ROW_COUNT) % 2, np.random.default_rng(seed).integers(1, 10, ROW_COUNT) / 10
    inputs = build_classification_inputs(y_true, "ab", "ab", np.column_stack([1 - y_proba, y_proba]))
    assert get_metric("auc").compute_score(inputs) == pytest.approx(metrics.roc_auc_score(y_true, y_proba))


def test_calibration_error_is_confidence_minus_accuracy():
    y_true = (np.arange(ROW_COUNT) % 4 == 0).astype(int)
    inputs = build_classification_inputs(y_true, "ab", "ab", np.tile([0.9, 0.1], (ROW_COUNT, 1)))
    assert get_metric("calibration_error").compute_score(inputs) == pytest.approx(0.15)


@pytest.mark.parametrize(
    ("name", "expected"),
    [("mae_days", 7 / 3), ("rmse_days", (25 / 3) ** 0.5), ("coverage", 2 / 3), ("width_days", 5)],
)
def test_regression_metrics_match_known_values(name, expected):
    assert get_metric(name).compute_score(REGRESSION_INPUTS) == pytest.approx(expected)


def test_by_group_scores_each_group():
    assert get_metric("mae").by_group(REGRESSION_INPUTS, np.array([0, 1, 0])).tolist() == [2, 3]
