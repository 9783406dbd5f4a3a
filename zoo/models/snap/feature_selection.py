"""Selects the features of SNAP's stories by XGBoost feature importance on the training rows."""

from typing import Any

import numpy as np

from zoo.data.events import Array, Categories
from zoo.data.scans import compute_cumsum, lag_values
from zoo.features.attributes import is_informative
from zoo.features.interpretable import InterpretableFeature
from zoo.features.sequence import MAX_TRACKED_ACTIVITIES
from zoo.features.vocabulary import FIRST_CODE, build_vocabulary, encode_categories
from zoo.model import Kind, Runtime, Training
from zoo.models.trees.label_compression import LabelCompressor
from zoo.models.trees.openmp import get_safe_thread_count, translate_openmp_errors

MAX_FEATURES = 6
# Minimum fraction of the total gain that a selected feature must have.
MIN_IMPORTANCE = 0.01
_SAMPLE_SIZE, _BOOSTING_ROUNDS = 20_000, 15


def select_features(features: dict[str, InterpretableFeature], data: Training, runtime: Runtime) -> list[str]:
    """Select up to `MAX_FEATURES` of `features` by their total gain for the first target of `data`.

    Returns:
        The keys of the selected features by descending gain, followed by those of all free-text features.
    """
    with translate_openmp_errors("XGBoost"):
        import xgboost

    events, target, train = data.events, data.labels[0].target, data.labels[0].train
    indices = np.random.default_rng(runtime.seed).permutation(len(train.rows))[:_SAMPLE_SIZE]
    rows = train.rows[indices]
    candidates, categorical_columns = {}, [events.activity.codes[rows]]
    for field, feature in features.items():
        values = feature.compute_values(events)[rows]
        if not isinstance(values, Categories):
            candidates[field] = values
        elif feature.kind != "text" and is_informative(values.codes, categorical_columns):
            categorical_columns.append(values.codes)
            candidates[field] = _encode_frequencies(values.codes + 1, events.first[rows])
    # Every story contains the activities, so importance is measured with activity features in the model.
    vocabulary = build_vocabulary(events.activity, rows)
    codes = encode_categories(events.activity, vocabulary)
    frequent_activities = vocabulary[:MAX_TRACKED_ACTIVITIES]
    counts = [compute_cumsum(events, events.activity.equals(name)) for name in frequent_activities]
    activity_columns = [codes, lag_values(events, codes, 1, 0), *counts]
    matrix = np.column_stack([*candidates.values(), *(column[rows] for column in activity_columns)])

    thread_count = get_safe_thread_count(runtime.threads)
    y_true: Array = np.log1p(train.values[indices].clip(0))
    params: dict[str, Any] = {"max_depth": 5, "min_child_weight": 5, "max_bin": 32, "nthread": thread_count}
    if target.kind is Kind.CLASS:
        code_count = len(vocabulary) + FIRST_CODE
        compressor = LabelCompressor.fit(codes[train.rows], code_count, train, len(target.classes))
        y_true = compressor.encode_labels(codes[rows], train.values[indices])
        params |= {"objective": "multi:softprob", "num_class": compressor.slot_count}
    booster = xgboost.train(params, xgboost.DMatrix(matrix, y_true, nthread=thread_count), _BOOSTING_ROUNDS)
    gains: dict[str, Any] = booster.get_score(importance_type="total_gain")
    total_gain = np.sum(list(gains.values())) or 1.0
    importances = {field: gains.get(f"f{index}", 0) / total_gain for index, field in enumerate(candidates)}
    ranked_fields = sorted(importances, key=importances.__getitem__, reverse=True)[:MAX_FEATURES]
    text_fields = [field for field, feature in features.items() if feature.kind == "text"]
    return [field for field in ranked_fields if importances[field] >= MIN_IMPORTANCE] + text_fields


def _encode_frequencies(codes: Array, case_codes: Array) -> Array:
    """Replace each of the non-negative `codes` by its row count, or by 0 if it occurs in only one case.

    A value of one case, such as a session ID, cannot recur in a test case. Its row count would reveal the
    length of the session, and so give it a high gain.
    """
    distinct_pairs = np.unique(np.column_stack([codes, case_codes]), axis=0)
    is_shared = np.bincount(distinct_pairs[:, 0]) > 1
    return (np.bincount(codes) * is_shared)[codes]
