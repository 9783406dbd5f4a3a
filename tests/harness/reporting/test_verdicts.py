from dataclasses import replace

import numpy as np
import pytest

from harness.reporting.mlflow_ui.model_cards import format_model_warning
from harness.reporting.tables.builders import build_ranking_table
from harness.reporting.verdicts.recommendations import Grade, assess_model, format_verdict
from harness.scoring.results import NaiveRule, NaiveRuleScore
from harness.store.runs import ResultRecord
from tests.harness.leaderboard.rankings import ROW_COUNT, build_records, rank_records

RNG = np.random.default_rng(0)
DURATIONS, NOISE, UNIFORM = RNG.uniform(5, 15, ROW_COUNT), RNG.normal(size=ROW_COUNT), RNG.random(ROW_COUNT)


def build_regression_records(y_pred, half_width=2.0, baseline_pred=40.0, baseline_half_width=2.0):
    """Build the records and tables of a model and a baseline that predict `DURATIONS` with intervals."""
    columns = [
        {"truth": DURATIONS, "prediction": values, "lower": values - margin, "upper": values + margin}
        for values, margin in [(y_pred, half_width), (baseline_pred, baseline_half_width)]
    ]
    return build_records("mae_days", *columns, secondary_metrics=["coverage"])


def rank_regression(y_pred, **options):
    return rank_records(*build_regression_records(y_pred, **options))


def rank_binary(y_true, risks):
    """Rank a model that predicts `risks` for the boolean `y_true`, and a baseline with constant risk."""
    columns = [
        {
            "truth": np.where(y_true, "yes", "no"),
            "prediction": np.where(values > 0.5, "yes", "no"),
            "probability": np.maximum(values, 1 - values),
        }
        for values in (risks, np.full(ROW_COUNT, 0.4))
    ]
    return rank_records(*build_records("auc", *columns, task="outcome:outlasts=3"))


def replace_results(records, **changes):
    return [replace(record, result=replace(record.result, **changes)) for record in records]


def copy_as_unselected(record, model):
    """Copy `record` as `model`, with a validation score between the model's and the baseline's."""
    return ResultRecord(replace(record.result, model=model, key=model, validation_scores=[1.5]), model, 0)


@pytest.fixture(
    scope="module",
    params=[
        pytest.param((NOISE, 2, Grade.RELIABLE, "can be relied on. It beats the baseline"), id="calibrated"),
        pytest.param((NOISE, 1.1, Grade.HAS_WARNINGS, "90% interval contained only 7"), id="low coverage"),
        pytest.param((NOISE, 0.5, Grade.UNRELIABLE, "90% interval contained only 3"), id="critical coverage"),
        pytest.param((NOISE - 3, 5, Grade.UNRELIABLE, "too early 10 of 10 times, typically by 3"), id="bias"),
        pytest.param((8 * NOISE, 14, Grade.HAS_WARNINGS, "too large for a single case"), id="large error"),
    ],
)
def regression_scenario(request):
    """A ranking whose model beats the baseline, with the expected grade and a fragment of the verdict."""
    residuals, half_width, grade, fragment = request.param
    return rank_regression(DURATIONS + residuals, half_width=half_width), grade, fragment


def test_assess_model_grades_regression_by_coverage_bias_and_error(regression_scenario):
    ranking, expected_grade, _ = regression_scenario
    assessment = assess_model(ranking)
    assert (assessment.naive_comparison.outcome, assessment.grade) == ("win", expected_grade)


def test_format_verdict_explains_regression_grade(regression_scenario):
    ranking, grade, expected_fragment = regression_scenario
    verdict = format_verdict(ranking)
    assert expected_fragment in verdict
    assert verdict.startswith("Do not rely") == (grade is Grade.UNRELIABLE)


def test_format_model_warning_only_for_unreliable_model(regression_scenario):
    ranking, grade, _ = regression_scenario
    warning = format_model_warning(None, ranking, ranking.find_model_results("model"))
    assert bool(warning) == (grade is Grade.UNRELIABLE)


def test_assess_model_warns_of_low_skill():
    ranking = rank_regression(DURATIONS + NOISE, baseline_pred=DURATIONS + 1.02 * NOISE)
    texts = [warning.text for warning in assess_model(ranking).warnings]
    assert texts == ["It improves on the naive rule by less than 5%."]


def test_assess_model_tie_with_baseline():
    ranking = rank_regression(DURATIONS + NOISE, baseline_pred=DURATIONS + NOISE[::-1])
    assert assess_model(ranking).grade is Grade.NO_SIGNIFICANT_GAIN
    assert "is not shown to beat the baseline" in format_verdict(ranking)


def test_assess_model_for_unselected_model():
    ranking = rank_regression(DURATIONS + NOISE, baseline_pred=DURATIONS + 2 * NOISE, baseline_half_width=1)
    text = assess_model(ranking, "baseline").technical_text
    assert text.startswith("Do not rely on the model, baseline. Its 90% interval contained only 3")


def test_assess_model_error_below_one_second():
    ranking = rank_regression(DURATIONS + NOISE * 1e-7)
    assert assess_model(ranking).performance.headline == "Off by under a second on average"


def test_assess_model_without_stored_block_scores():
    records, tables = build_regression_records(DURATIONS + NOISE)
    ranking = rank_records(replace_results(records, block_scores=[]), tables)
    assert assess_model(ranking).naive_comparison.outcome == "win"


def test_assess_model_binary_headline_shows_recall():
    y_true = UNIFORM < 0.4
    y_pred = np.where(y_true, UNIFORM < 0.28, UNIFORM > 0.95)
    assessment = assess_model(rank_binary(y_true, np.where(y_pred, 0.85, 0.2)))
    assert assessment.grade is Grade.RELIABLE
    assert assessment.performance.headline == "Detects 7 of 10 late cases"


def test_assess_model_near_constant_classifier_is_unreliable_despite_auc():
    y_true = UNIFORM < 0.7
    ranking = rank_binary(y_true, (0.7 + 0.05 * y_true + 0.08 * NOISE).clip(0, 1))
    assessment = assess_model(ranking)
    assert (assessment.naive_comparison.outcome, assessment.grade) == ("win", Grade.UNRELIABLE)
    assert "barely distinguishes cases" in format_verdict(ranking)


def test_assess_model_constant_classifier_with_lift():
    y_true = UNIFORM < 0.1
    assessment = assess_model(rank_binary(y_true, np.where(y_true, 0.4, 0.07)))
    assert assessment.grade is Grade.HAS_WARNINGS
    assert assessment.performance.headline == "Detects 10 of 10 late cases among the riskiest 20%"


def test_format_verdict_selected_model_scores_best():
    assert "scores best" not in format_verdict(rank_regression(DURATIONS + NOISE))


def test_format_verdict_unselected_model_scores_best():
    records, tables = build_regression_records(DURATIONS + NOISE)
    better_records, better_tables = build_regression_records(DURATIONS + NOISE / 2)
    records.append(copy_as_unselected(better_records[0], "better"))
    verdict = format_verdict(rank_records(records, tables | {"better": better_tables["model"]}))
    assert "better scores best on all test rows, but model was selected on validation rows." in verdict


def test_format_verdict_unselected_model_has_equal_score():
    records, tables = build_regression_records(DURATIONS + NOISE)
    duplicate = copy_as_unselected(records[0], "duplicate")
    verdict = format_verdict(rank_records([duplicate, *records], tables | {"duplicate": tables["model"]}))
    assert "scores best" not in verdict


def test_format_verdict_prefers_naive_rule_to_baseline():
    records, tables = build_regression_records(DURATIONS + NOISE)
    rule = NaiveRuleScore(NaiveRule.PERSISTENCE, [0.1], [0.1] * len(records[0].result.block_scores))
    verdict = format_verdict(rank_records(replace_results(records, naive_rule_scores=[rule]), tables))
    expected = "Do not rely on the selected model, model. It does worse than answering the same as now"
    assert verdict.startswith(expected)


def test_build_ranking_table_omits_interval_that_contradicts_tie():
    ranking = rank_regression(DURATIONS + NOISE, baseline_pred=DURATIONS + 1.0001 * NOISE)
    table = build_ranking_table(ranking)
    assert ranking.differences["baseline"].low > 0
    assert (table.rows[1][1].mark, table.rows[1][2].text) == ("tied", "+0.0001")
    assert "excludes zero: baseline" in " ".join(table.notes)
