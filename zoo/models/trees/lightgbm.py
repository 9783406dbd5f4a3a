"""The `lightgbm` model, for classification and regression."""

from typing import ClassVar

from zoo.models.trees.lightgbm_base import LightGBMBase, import_lightgbm
from zoo.settings import Range, Space

# A missing library is reported when the model is selected, and its import time is not part of a fit's.
import_lightgbm()


class LightGBM(LightGBMBase):
    """LightGBM on the causal feature matrix, with a softmax or L1 objective."""

    version = 3
    time_variant = "zoo.models.trees.lightgbm_survival:LightGBMSurvival"
    number_variant = "zoo.models.trees.lightgbm:LightGBMRegression"


class LightGBMRegression(LightGBM):
    """LightGBM with defaults for regression.

    A round adds one tree instead of one per class, which leaves time for a lower learning rate. Categorical
    splits are regularized less, because durations depend strongly on categories such as the resource.
    """

    space: ClassVar[Space] = {
        **LightGBM.space,
        "learning_rate": Range(0.05, 0.02, 0.2, log=True),
        "column_share": Range(0.6, 0.15, 1.0),
        "category_smoothing": Range(5.0, 1.0, 300.0, log=True),
        "category_l2": Range(5.0, 1.0, 300.0, log=True),
        "min_category": Range(20, 5, 300, log=True),
        "linear_up_to": Range(0.1, 0.01, 10.0, log=True),
    }
