"""The worklist's deadlines, their risks and the options that state them."""

import numpy as np
import pytest

from tests.harness.api.open_cases.simulation import (
    DAY,
    OPEN_IDS,
    START_TIMES,
    TRUNCATED_LOG,
    compute_true_curves,
)
from zoo.errors import UserError


@pytest.fixture(scope="module")
def deadline_worklist(model):
    """The worklist for a deadline by priority, with the expected `limit_days` and `is_overdue` added."""
    worklist = model.predict(TRUNCATED_LOG, deadline="priority:high=7 days,*=2 weeks", show="priority")
    worklist["limit_days"] = np.where(worklist["priority"] == "High", 7, 14)
    worklist["is_overdue"] = worklist["age_days"] > worklist["limit_days"]
    return worklist


def test_predict_deadline_depends_on_column_value(deadline_worklist):
    expected = START_TIMES[deadline_worklist["case"]].to_numpy() + deadline_worklist["limit_days"] * DAY
    assert (deadline_worklist["deadline"] == expected).all()


def test_predict_risk_is_one_for_overdue_cases(deadline_worklist):
    assert set(deadline_worklist.query("is_overdue")["risk"]) == {1}


def test_predict_risk_is_near_true_survival(deadline_worklist):
    days_to_deadline = (deadline_worklist["limit_days"] - deadline_worklist["age_days"]).to_numpy().clip(0)
    expected = compute_true_curves(deadline_worklist, days_to_deadline[:, np.newaxis])[:, 0]
    assert np.abs(deadline_worklist["risk"] - expected).mean() < 0.04


def test_predict_sorts_by_descending_risk(deadline_worklist):
    assert deadline_worklist["risk"].round(2).is_monotonic_decreasing


def test_predict_reasons_include_idle_time(deadline_worklist):
    assert deadline_worklist["reasons"].str.contains("silence: ").any()


def test_predict_warning_counts_overdue_and_at_risk_cases(deadline_worklist):
    overdue_count, risks = (
        deadline_worklist["is_overdue"].sum(),
        deadline_worklist.query("~is_overdue")["risk"],
    )
    assert deadline_worklist.attrs["notes"][-1] == (
        f"Open cases already past their deadline for remaining-time: {overdue_count} of {len(OPEN_IDS)}. "
        f"Expected to miss it too: about {risks.sum():.0f} of the {len(risks)} not yet due."
    )


def test_predict_warning_omits_at_risk_count_if_all_cases_are_overdue(model):
    warning = model.predict(TRUNCATED_LOG, deadline="2001-01-01").attrs["notes"][-1]
    assert warning.endswith(f": {len(OPEN_IDS)} of {len(OPEN_IDS)}.")


def test_predict_omits_warning_if_no_case_is_overdue(model):
    assert "past their deadline" not in str(model.predict(TRUNCATED_LOG, deadline="900 days").attrs["notes"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"as_of": "03/04/2024"}, r"--as-of\) must be an ISO timestamp"),
        ({"as_of": "2020-01-01"}, "before the log's first event"),
        ({"deadline": "soon"}, "'soon' is not a duration"),
        ({"deadline": "-3 days"}, "is not a duration"),
        ({"deadline": "3 fortnights"}, "not '3 fortnights'"),
        ({"deadline": "1e9"}, "must be a duration"),
        ({"deadline": "priority"}, "not a date"),
        ({"deadline": "priority:High=1 day"}, "no duration for priority = 'Low'"),
        ({"deadline": "5 working days", "holidays": "Christmas"}, "--holidays must be ISO dates"),
        ({"deadline": "5 working days", "working_hours": "9-9"}, "invalid or ambiguous interval"),
        (
            {"deadline": "5 working days", "working_hours": "Mon-Fry 9-17"},
            "--working-hours must have the form",
        ),
        ({"holidays": "2024-12-25"}, "require --deadline"),
        ({"show": "priorty"}, "Did you mean 'priority'"),
    ],
)
def test_predict_rejects_invalid_option(model, options, message):
    with pytest.raises(UserError, match=message):
        model.predict(TRUNCATED_LOG.tail(300), **options)
