from types import SimpleNamespace

import lightgbm
import numpy as np

from tests.support import build_problem, build_training_data, simulate_order_table, truncate_log
from zoo.models.trees.lightgbm import LightGBM
from zoo.models.trees.lightgbm_survival import LightGBMSurvival
from zoo.models.trees.tabular import FeatureBatch, TrainingSet


def test_get_dataset_resizes_initial_scores_of_shared_dataset():
    """Targets with the same training rows share a dataset, whatever their numbers of classes."""
    model, cache, ones = LightGBM(), {}, np.ones(5000)
    model.encoder = SimpleNamespace(categorical_columns=[])
    batch = FeatureBatch(np.random.default_rng(0).random((len(ones), 3)))
    for class_count in (2, 900):
        scores = np.ones((len(ones), class_count))
        training = TrainingSet(batch, ones, ones, batch, None, None, scores, cache)
        dataset = model._get_dataset(training, model._build_params())
        np.testing.assert_array_equal(dataset.get_field("init_score"), scores)
    assert len(cache) == 1


def test_fit_survival_model_keeps_no_training_booster():
    orders = truncate_log(simulate_order_table(150))[0]
    model = LightGBMSurvival()
    model.fit(build_training_data(build_problem(orders, "remaining-time", "live")))
    assert not [value for value in vars(model).values() if isinstance(value, lightgbm.Booster)]
