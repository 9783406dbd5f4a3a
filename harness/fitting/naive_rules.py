"""Predict with the naive rules that models are compared against: constant, zero, persistence and lookup."""

from dataclasses import replace

import numpy as np
import pandas as pd

from harness.fitting.model_spec import ModelSpec
from harness.fitting.prediction import predict_test_rows
from harness.fitting.training_data import TaskFoldData, build_training_data
from harness.problems.problem import Problem
from harness.problems.protocols.protocol import Split
from harness.scoring.metrics import get_metric
from harness.scoring.results import NaiveRule
from zoo.data.events import UNITS, Categories
from zoo.model import Kind
from zoo.models.baseline import Baseline
from zoo.models.counts.naive import Naive
from zoo.models.refitting import apply_recency_weights, merge_validation_rows

_CONSTANT_RULE_BY_KIND = {
    Kind.CLASS: NaiveRule.MAJORITY_CLASS,
    Kind.NUMBER: NaiveRule.MEDIAN,
    Kind.TIME: NaiveRule.KAPLAN_MEIER,
}
# Conditions on the current activity only, and backs off for an activity with fewer than 10 samples.
LOOKUP_MODEL = "markov:order=1,smoothing=0.01,min_examples=10"


def predict_naive_rules(problem: Problem, refit: bool = True) -> dict[NaiveRule, pd.DataFrame]:
    """Return each applicable rule's test predictions for all folds of `problem`, under the policy `refit`."""
    if problem.workload:
        forecasts = (fold.forecast_with_counts(Naive()) for fold in problem.workload.values())
        return {NaiveRule.RECENT_COUNTS: problem.concat_folds(forecasts)}
    problem = problem.truncate_to_scored_lengths()
    folds = [_predict_fold(problem, split, refit) for split in problem.splits]
    return {rule: problem.concat_folds(tables[rule] for tables in folds) for rule in folds[0]}


def _predict_fold(problem: Problem, split: Split, refit: bool) -> dict[NaiveRule, pd.DataFrame]:
    """Fit each rule on the rows and weights that a model gets, and predict the test rows."""
    task_data, kind = TaskFoldData.from_problem(problem, split), problem.head_type.kind
    required_column = get_metric(problem.benchmark_key.metric).needs
    data, (scorer,) = build_training_data(problem.events, [task_data])
    if refit:
        data = apply_recency_weights(replace(data, labels=(merge_validation_rows(data.only),)))
    tables = {}
    models = {
        _CONSTANT_RULE_BY_KIND[kind]: Baseline.variant(kind)(),
        NaiveRule.ACTIVITY_LOOKUP: ModelSpec.from_text(LOOKUP_MODEL).select_variant(kind).default_model,
    }
    for rule, model in models.items():
        model.fit(data)
        tables[rule] = predict_test_rows(
            model, problem.events, task_data, scorer.head, required_column, verify_causality=False
        )

    # Zero and persistence give no probabilities, so they apply only to metrics of point predictions.
    constant_table = tables[_CONSTANT_RULE_BY_KIND[kind]]
    if required_column in ("truth", "prediction"):
        if pd.api.types.is_float_dtype(constant_table["prediction"]):
            tables[NaiveRule.ZERO] = constant_table.assign(prediction=0.0)
        if problem.label.current is not None and split.as_of is None:
            prediction = _predict_persistence(problem, split, constant_table["prediction"])
            tables[NaiveRule.PERSISTENCE] = constant_table.assign(prediction=prediction)
    return tables


def _predict_persistence(problem: Problem, split: Split, fallback: pd.Series) -> pd.Series:
    """Predict the target's current value for each test row, or `fallback` where it has none yet."""
    current_values = problem.label.current
    assert current_values is not None
    if isinstance(current_values, Categories):
        return pd.Series(current_values[split.test].text(), dtype="str").fillna(fallback.astype("str"))
    values = np.minimum(current_values[split.test], split.horizon or np.inf) / UNITS.get(problem.unit, 1)
    return pd.Series(values).fillna(fallback)
