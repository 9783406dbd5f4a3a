"""A verdict's figures come from one set of rows, and its grade reflects the error and the interval width."""

from dataclasses import replace

import numpy as np
import pytest

from harness.fitting.naive_rules import predict_naive_rules
from harness.fitting.results import create_unscored_result, score_predictions
from harness.logs.diagnostics.flow import find_bottlenecks
from harness.logs.diagnostics.waits import Waits
from harness.logs.simulators.traces import build_trace_table
from harness.reporting.formatting import format_successor
from harness.reporting.verdicts.evidence import build_evidence_table
from harness.reporting.verdicts.recommendations import Grade, assess_model
from harness.scoring.assessed_rows import COMPLETED_COLUMN
from harness.scoring.results import BacktestScores, FoldScore, NaiveRule
from harness.store.runs import ResultRecord
from tests.harness.leaderboard.rankings import ROW_COUNT, build_records, rank_records
from tests.support import build_events, build_problem

RNG = np.random.default_rng(0)
DURATIONS, NOISE = RNG.uniform(5, 15, ROW_COUNT), RNG.normal(size=ROW_COUNT)
IS_HOLDOUT = np.arange(ROW_COUNT) >= ROW_COUNT // 2


def rank_backtest(residuals, half_width, horizon=None):
    """Rank a model with `residuals` and a poor baseline, on a backtest whose second fold is `IS_HOLDOUT`."""
    columns = [
        {"truth": DURATIONS, "prediction": values, "lower": values - half_width, "upper": values + half_width}
        | {"fold": IS_HOLDOUT.astype(int)}
        for values in (DURATIONS + residuals, DURATIONS + 30)
    ]
    records, tables = build_records("mae_days", *columns, secondary_metrics=["coverage"])
    for index, record in enumerate(records):
        errors = abs(columns[index]["prediction"] - DURATIONS)
        blocks = errors[IS_HOLDOUT].reshape(20, -1).mean(axis=1).tolist()
        backtest = BacktestScores(errors[~IS_HOLDOUT].mean(), errors[IS_HOLDOUT].mean(), blocks)
        scores = [*record.result.scores, *([FoldScore(0, "horizon_days", horizon, 1)] if horizon else [])]
        records[index] = replace(record, result=replace(record.result, backtest=backtest, scores=scores))
    return rank_records(records, tables)


def get_warning_text(ranking):
    return " ".join(warning.text for warning in assess_model(ranking).warnings)


def test_assess_model_warns_of_error_below_half_of_mean_target():
    ranking = rank_backtest(np.sign(NOISE) * 0.45 * DURATIONS, half_width=7)
    assert assess_model(ranking).grade is Grade.HAS_WARNINGS
    assert get_warning_text(ranking) == "Its error is 45% of the mean true time, too large for a single case."


@pytest.mark.parametrize(
    ("half_width", "horizon", "expected"),
    [(7, 16, "spans 14 days of the 16 days counted"), (15, None, "spans 30 days, 3.0 times the mean")],
)
def test_assess_model_warns_of_wide_interval(half_width, horizon, expected):
    ranking = rank_backtest(NOISE, half_width, horizon)
    assert assess_model(ranking).grade is Grade.HAS_WARNINGS
    assert expected in get_warning_text(ranking)


def test_assess_model_ignores_errors_of_selection_rows():
    ranking = rank_backtest(np.where(IS_HOLDOUT, NOISE, NOISE - 8), half_width=2, horizon=16)
    assert assess_model(ranking).grade is Grade.RELIABLE


def test_assess_model_measures_coverage_on_holdout_rows():
    ranking = rank_backtest(np.where(IS_HOLDOUT, 2 * NOISE, 0), half_width=2)
    assert f"contained only {(abs(NOISE[IS_HOLDOUT]) <= 1).mean():.0%}" in get_warning_text(ranking)


def test_build_evidence_table_equals_figures_of_card():
    ranking = rank_backtest(np.where(IS_HOLDOUT, 2 * NOISE, 0), half_width=4)
    table, performance = build_evidence_table(ranking), assess_model(ranking).performance
    figures = {name: float(cell.text) for name, cell in zip(table.header[1:], table.rows[0][1:], strict=True)}
    assert figures["mae_days"] == pytest.approx(abs(2 * NOISE[IS_HOLDOUT]).mean(), abs=1e-3)
    assert figures["mean_truth_days"] == pytest.approx(DURATIONS[IS_HOLDOUT].mean(), abs=1e-2)
    assert performance.headline == f"Off by {figures['mae_days']:.1f} days on average"
    assert f"{figures['width_days']:.0f} days wide" in performance.details[1]
    assert table.rows[1][1].text == "30.00"


def test_assess_model_accuracy_excludes_rows_after_end_status():
    problem = build_problem(build_trace_table(["AAAAB"] * 40))
    predictions = predict_naive_rules(problem)[NaiveRule.ACTIVITY_LOOKUP]
    result = score_predictions(create_unscored_result(problem, "lookup", 0, "key"), problem, predictions)
    record = ResultRecord(replace(result, validation_scores=[0.8]), "run", 0)
    table = predictions.assign(**{COMPLETED_COLUMN: problem.is_completed_test_row})
    assessment = assess_model(rank_records([record], {"run": table}))
    assert assessment.results.primary_score == pytest.approx(0.8)
    assert assessment.performance.headline == "Correct 75% of the time"
    assert assessment.naive_comparison.naive_score == pytest.approx(0.75)


@pytest.mark.parametrize(
    ("traces", "expected"),
    [
        (["AB", "AB", "AC", "AD", "AE"], "most frequent next step: B (40%)"),
        (["AB", "AB", "AC"], "mostly until B (67%)"),
    ],
)
def test_format_successor_says_mostly_only_for_majority(traces, expected):
    (waiting_time,) = find_bottlenecks(Waits(build_events(traces), np.zeros(len(traces), dtype=bool), 0))
    assert format_successor(waiting_time) == expected
