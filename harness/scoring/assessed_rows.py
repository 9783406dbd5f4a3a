"""Selects the assessed rows: the test rows from which every figure of a verdict is computed.

They exclude the rows that selected the model, and the prefixes of completed cases, whose label is certain.
"""

import numpy as np
import pandas as pd

from harness.scoring.metric import Metric, MetricInputs
from zoo.data.events import Array

#: The optional column of the test predictions that marks a prefix whose last event completes its case.
COMPLETED_COLUMN = "completed"


def find_holdout_rows(predictions: pd.DataFrame) -> Array:
    """Return the mask of a backtest's later half: by fold or, with one fold, by the median event time."""
    folds, times = predictions["fold"], predictions["time"]
    return (folds >= (folds.max() + 1) // 2 if folds.max() else times > times.median()).to_numpy()


def select_assessed_rows(predictions: pd.DataFrame, has_backtest: bool) -> pd.DataFrame:
    """Return the holdout rows if `has_backtest`, or else all rows, without those in `COMPLETED_COLUMN`."""
    rows = predictions[find_holdout_rows(predictions)] if has_backtest else predictions
    if COMPLETED_COLUMN not in rows or rows[COMPLETED_COLUMN].all():
        return rows
    return rows[~rows[COMPLETED_COLUMN]]


def compute_fold_mean(metric: Metric, inputs: MetricInputs) -> float:
    """Compute `metric` on each fold that occurs in `inputs`, and return the unweighted mean."""
    return float(metric.by_group(inputs, np.unique(inputs["fold"], return_inverse=True)[1]).mean())
