import lightgbm
import numpy as np
import pytest

from zoo.errors import UserError
from zoo.models.trees.bitvector_trees import BitvectorTrees


def simulate_features(rng, row_count, category_count):
    """Return float32 columns: two categorical, one with ties, two with missing values and one without."""
    features = rng.normal(size=(row_count, 6))
    features[:, [0, 4]] = rng.integers(category_count, size=(row_count, 2))
    features[:, 1] = features[:, 1].round()
    features[:, 2:4][rng.random((row_count, 2)) < 0.2] = np.nan
    return features.astype(np.float32)


@pytest.mark.parametrize(("leaf_count", "min_leaf_size"), [(2, 5), (30, 5), (31, 5), (100, 5), (8, 5000)])
def test_predict_variants_equals_lightgbm(leaf_count, min_leaf_size):
    rng = np.random.default_rng(leaf_count)
    train = simulate_features(rng, 2000, 40)
    y_true = np.sin(np.nan_to_num(train, nan=2.0)).sum(axis=1)
    params = {"num_leaves": leaf_count, "min_data_in_leaf": min_leaf_size, "min_data_per_group": 5}
    dataset = lightgbm.Dataset(train, y_true, categorical_feature=[0, 4])
    booster = lightgbm.train(params | {"verbosity": -1, "num_threads": 1}, dataset, 12)
    # The test rows have unseen categories, and missing values in the columns that had none.
    features = simulate_features(rng, 6000, 70).reshape(-1, 3, 6)
    features[rng.random(features.shape) < 0.05] = np.nan
    features[:, :, :3] = features[:, :1, :3]

    trees = BitvectorTrees.from_model_text(booster.model_to_string())
    scores = trees.predict_variants(trees.find_reachable_leaves(features[:, 0, :3]), features[:, :, 3:], 3)

    expected = booster.predict(features.reshape(-1, 6), raw_score=True, num_threads=1)
    np.testing.assert_allclose(scores.ravel(), expected, atol=1e-12)


def test_from_model_text_rejects_truncated_text():
    with pytest.raises(UserError, match="truncated"):
        BitvectorTrees.from_model_text("tree\nTree=0\nleft_child=\nleaf_value=1\n")
