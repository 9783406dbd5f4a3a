"""Example leakage and the accuracy limit, after Abb, Pfeiffer, Fettke and Rehse."""

import numpy as np
import pandas as pd

from zoo.data.events import Array


def compute_leakage_metrics(
    prefix_ids: Array, labels: Array, train_rows: Array, test_rows: Array
) -> dict[str, float]:
    """Compute `example_leakage` and `accuracy_limit` for one split.

    The first is the fraction of `test_rows` whose prefix occurs in `train_rows`. The second is the test
    accuracy of predicting each prefix's most frequent test label.
    """
    test_ids = prefix_ids[test_rows]
    counts = pd.DataFrame({"prefix": test_ids, "label": labels[test_rows]}).value_counts(sort=False)
    return {
        "example_leakage": float(np.isin(test_ids, prefix_ids[train_rows]).mean()),
        "accuracy_limit": float(counts.groupby("prefix").max().sum() / len(test_ids)),
    }
