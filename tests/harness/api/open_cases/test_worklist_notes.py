"""The notes on cases that have been idle for long."""

import pytest

from harness import api
from tests.harness.api.open_cases.simulation import DAY, EXPORT_TIME, TRUNCATED_LOG


def test_predict_labels_few_cases_stuck_at_export_time(worklist):
    assert worklist["note"].str.startswith("stuck").mean() < 0.05


@pytest.fixture(scope="module")
def long_idle_worklist(model):
    return model.predict(TRUNCATED_LOG, as_of=EXPORT_TIME + 1000 * DAY, deadline="1100 days")


def test_predict_labels_cases_stuck_beyond_max_idle_time(long_idle_worklist):
    assert set(long_idle_worklist["note"]) - {"may have ended"} == {"stuck; open until an end status"}


def test_predict_lightgbm_avoids_immediate_completion_beyond_max_idle_time(long_idle_worklist):
    """Every resolved ticket closes after 5 days, so the model alone extrapolates to immediate completion."""
    stalled_cases = long_idle_worklist.query("note.str.startswith('stuck')")
    assert stalled_cases["state"].nunique() > 1
    assert stalled_cases["risk"].min() > 0.8
    assert stalled_cases["prediction"].min() > 100


def test_predict_markov_avoids_immediate_completion_beyond_max_idle_time():
    model = api.fit(TRUNCATED_LOG, "remaining-time", "markov")
    assert model.predict(TRUNCATED_LOG.head(1), as_of="2026-01-01")["prediction"][0] > 5
