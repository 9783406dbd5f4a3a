import pytest

from harness.reporting.formatting import (
    format_days,
    format_frequency,
    format_outcome_counts,
    format_quantity,
    format_task_question,
)


@pytest.mark.parametrize(
    ("value", "unit", "expected"),
    [(0.0083, "days", "12 minutes"), (36, "hours", "1.5 days"), (2.04, "", "2")],
)
def test_format_quantity_selects_unit(value, unit, expected):
    assert format_quantity(value, unit) == expected


@pytest.mark.parametrize(("days", "expected"), [(11.9, "11.9 days"), (1, "1 day"), (0, "no time")])
def test_format_days_plural_singular_and_zero(days, expected):
    assert format_days(days) == expected


@pytest.mark.parametrize(
    ("fraction", "expected"), [(0.68, "7 of 10"), (0.97, "97 of 100"), (0.999, "99 of 100")]
)
def test_format_frequency_selects_denominator(fraction, expected):
    assert format_frequency(fraction) == expected


def test_format_task_question_appends_unit():
    assert format_task_question("outcome:outlasts=10", "days") == "Will a case take longer than 10 days?"


def test_format_task_question_with_alternatives_and_braces():
    assert format_task_question("outcome:occurs={A}|B") == "Will “{A}” or “B” happen?"


def test_format_outcome_counts_plurals():
    assert format_outcome_counts(["win", "win", "tie"]) == "2 wins, 1 tie and 0 losses"


def test_format_outcome_counts_with_untested():
    assert format_outcome_counts(["loss", "untested"]) == "0 wins, 0 ties, 1 loss and 1 untested"
