"""Show that the published gain of S2gR is label leakage, on BPIC 2013 at one prefix length.

A random forest is trained on one sample per resource, as in Kurowski et al. Bigrams and runs are counted
over the prefix, and then over the prefix plus the label. Usage: resource_leak.py [LENGTH]
"""

import sys
from functools import partial

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import SelectKBest, mutual_info_classif
from sklearn.model_selection import RepeatedKFold, cross_val_score
from sklearn.pipeline import make_pipeline

from harness.logs.log import open_log
from zoo.data.events import Array
from zoo.data.viewpoints.resources import group_by_resource
from zoo.features.resource import MAX_BIGRAMS


def count_bigrams_and_runs(sequences: Array, activity_count: int) -> tuple[Array, Array]:
    """Return bigram counts (n, activity_count ** 2), and the run count and mean run length (n, 2)."""
    bigrams = sequences[:, :-1] * activity_count + sequences[:, 1:]
    runs = 1 + (sequences[:, :-1] != sequences[:, 1:]).sum(axis=1)
    return np.eye(activity_count**2)[bigrams].sum(axis=1), np.column_stack([runs, sequences.shape[1] / runs])


def compute_cv_accuracy(base_features: Array, bigrams: Array, labels: Array) -> float:
    """Return a random forest's accuracy in 3x5-fold cross-validation, with mutual-information bigram
    selection.
    """
    score_function, column_count = partial(mutual_info_classif, discrete_features=True), bigrams.shape[1]
    selector = SelectKBest(score_function, k=min(MAX_BIGRAMS, column_count))
    features = ColumnTransformer([("bigrams", selector, list(range(column_count)))], remainder="passthrough")
    model = make_pipeline(features, RandomForestClassifier(random_state=0))
    folds = RepeatedKFold(n_splits=5, n_repeats=3, random_state=0)
    return float(cross_val_score(model, np.hstack([bigrams, base_features]), labels, cv=folds).mean())


def main(prefix_length: int) -> None:
    events = group_by_resource(open_log("bpic13-incidents").events)
    first_rows = events.first_rows[events.lengths > prefix_length, np.newaxis]
    sequences = events.activity.codes[first_rows + np.arange(prefix_length + 1)]
    prefixes, labels = sequences[:, :-1], sequences[:, -1]
    print(f"{len(sequences)} resources with more than {prefix_length} events")
    print(f"seq-only                     {compute_cv_accuracy(prefixes, prefixes[:, :0], labels):.3f}")
    for name, window in (("s2gr on the prefix alone", prefixes), ("s2gr with the label counted", sequences)):
        bigrams, runs = count_bigrams_and_runs(window, len(events.activity.names))
        print(f"{name:29}{compute_cv_accuracy(np.hstack([prefixes, runs]), bigrams, labels):.3f}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 10)
