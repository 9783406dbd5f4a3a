"""Calibration and order metrics of worklists, and the verdict against the spreadsheet rules."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from harness.reporting.verdicts.deadlines import assess_deadline_scores
from harness.scoring.deadline_metrics import compute_deadline_scores, pick_cases
from harness.scoring.deadline_results import SpreadsheetRule
from zoo.data.events import DAY

RNG = np.random.default_rng(0)
TRUE_RISK, NOISE = RNG.random((2, 2000))
IS_LATE = RNG.random(2000) < TRUE_RISK


def build_rows(cases, days, late, **columns):
    defaults = {"due_time": 0, "age": 0.0, "sla_fraction": 0.0, "is_due": True, "warning_days": 1.0}
    defaults["is_paused"] = False
    keys = {"sequence": list(map(str, cases)), "as_of": np.array(days) * DAY, "late": np.array(late, float)}
    return pd.DataFrame(keys | defaults | columns)


def score_simulated_rows(risk, sla_fraction):
    rows = build_rows(range(2000), np.arange(2000) % 10, IS_LATE, age=NOISE, sla_fraction=sla_fraction)
    return compute_deadline_scores(rows, risk, None, "3 days")


def test_pick_cases_does_not_pick_case_twice():
    rows = build_rows("abcabc", [0, 0, 0, 1, 1, 1], [0] * 6, age=[3, 2, 1, 4, 3, 2])
    assert np.flatnonzero(pick_cases(rows, "age", 1)).tolist() == [0, 4]


def test_pick_cases_breaks_ties_by_due_time():
    rows = build_rows("abc", [0] * 3, [0] * 3, due_time=[3, 1, 2])
    assert pick_cases(rows, "age", 2).tolist() == [False, True, True]


def test_compute_deadline_scores_gives_exact_values():
    rows = build_rows(
        "abcdbcd", [0, 0, 0, 0, 1, 1, 1], [1, 0, 1, 1, 0, 1, 1], warning_days=[5, 0, 3, 4, 0, 2, 3]
    )
    risk = np.array([0.9, 0.2, 0.5, 0.4, 0.1, 0.8, 0.6])
    expected = {"recall_at_k": 2 / 3, "precision_at_k": 1, "warning_days": 3.5, "auc": 1}
    expected |= {"risk_bias": (3.5 - 5) / 7, "brier": 0.87 / 7}
    assert compute_deadline_scores(rows, risk, 1).list_metrics() == pytest.approx(expected)


def test_compute_deadline_scores_drops_ended_case_that_is_due_after_log_end():
    rows = build_rows("abc", [0] * 3, [1, 0, 0], is_due=[True, True, False])
    scores = compute_deadline_scores(rows, np.full(3, 0.5), 1)
    assert (scores.row_count, scores.late_rate) == (2, 0.5)


def test_compute_deadline_scores_bounds_late_rate_with_censored_rows():
    scores = compute_deadline_scores(build_rows("abcd", [0] * 4, [1, 0, 0, np.nan]), np.full(4, 0.5), 1)
    assert scores.row_count == 3
    assert "the late rate is between 25.0% and 50.0%" in " ".join(scores.notes)


def test_compute_deadline_scores_default_budget_is_late_cases_per_worklist():
    assert score_simulated_rows(TRUE_RISK, NOISE).daily_budget == round(IS_LATE.sum() / 10)


def test_compute_deadline_scores_auc_matches_sklearn():
    scores = score_simulated_rows(TRUE_RISK, 3 * TRUE_RISK + NOISE)
    expected = roc_auc_score(IS_LATE, 3 * TRUE_RISK + NOISE)
    assert scores.rule_scores[SpreadsheetRule.SLA_FRACTION]["auc"].mean == pytest.approx(expected)


def test_compute_deadline_scores_reliability_of_true_risk():
    bins = score_simulated_rows(TRUE_RISK, NOISE).reliability
    assert sum(item.row_count for item in bins) == 2000
    assert all(item.lower <= item.mean_risk <= item.upper for item in bins)
    assert [item.late_rate for item in bins] == pytest.approx([item.mean_risk for item in bins], abs=0.05)


@pytest.mark.parametrize(
    ("risk", "sla_fraction", "expected"),
    [
        (TRUE_RISK, TRUE_RISK + 0.01 * NOISE, "only ties a spreadsheet rule, “fraction of the SLA used”"),
        (NOISE, TRUE_RISK, "does worse than a spreadsheet rule, “fraction of the SLA used”"),
        (0.7 * TRUE_RISK, NOISE, "Its deadline risks are too low: 35% on average"),
    ],
)
def test_assess_deadline_scores_warns(risk, sla_fraction, expected):
    (warning,) = assess_deadline_scores(score_simulated_rows(risk, sla_fraction)).warnings
    assert expected in warning.text


def test_assess_deadline_scores_win_has_no_warning():
    verdict = assess_deadline_scores(score_simulated_rows(TRUE_RISK, NOISE))
    assert not verdict.warnings
    assert "beats the best spreadsheet rule" in verdict.text


def test_assess_deadline_scores_ties_rule_that_skips_paused_cases():
    is_paused = NOISE < 0.5
    rows = build_rows(range(2000), np.arange(2000) % 10, IS_LATE & ~is_paused, sla_fraction=TRUE_RISK)
    scores = compute_deadline_scores(rows.assign(is_paused=is_paused), TRUE_RISK * ~is_paused, None)
    assert scores.compare_with_rule(SpreadsheetRule.SLA_FRACTION, "recall_at_k") == "win"
    assert scores.compare_with_rules("recall_at_k") == (SpreadsheetRule.SLA_FRACTION_PAUSED_LAST, "tie")


def test_assess_deadline_scores_does_not_attribute_censoring_to_bias():
    late, risk = np.where(~IS_LATE & (NOISE < 0.8), np.nan, IS_LATE), np.minimum(TRUE_RISK + 0.03, 1)
    scores = compute_deadline_scores(build_rows(range(2000), np.arange(2000) % 10, late), risk, None)
    assert scores.risk_bias.mean < -0.1
    assert scores.risk_bias_bounds[1] == pytest.approx((risk - IS_LATE).mean())
    assert "too low" not in assess_deadline_scores(scores).text


def test_assess_deadline_scores_without_late_cases():
    scores = compute_deadline_scores(build_rows("abc", [0] * 3, [0] * 3), np.zeros(3), 1)
    assert "0 of 3 cases were late, too few" in assess_deadline_scores(scores).text


@pytest.mark.parametrize(("case_count", "expected"), [(15, False), (150, True)])
def test_is_biased_without_late_case_requires_enough_expected_ones(case_count, expected):
    rows = build_rows(range(case_count), [0] * case_count, [0] * case_count)
    assert compute_deadline_scores(rows, 0.1 + 0.04 * NOISE[:case_count], 1).is_biased == expected
