"""Descriptions of feature effects for the report."""

import numpy as np
import pandas as pd
import pytest

from harness import api
from harness.api.fitted_model import fit_model
from harness.fitting.model_spec import ModelSpec
from harness.fitting.options import RunOptions
from harness.logs.log import open_log
from harness.promotion.feature_effects import describe_feature_effects
from tests.support import build_problem


@pytest.mark.parametrize("model", ["lightgbm", "random-forest"])
def test_describe_feature_effects_finds_trend_in_values_with_equal_display_text(model):
    # Every amount is displayed as "1".
    amounts = 1 + np.random.default_rng(0).random(200) / 1000
    start_times = pd.date_range("2024-01-01", periods=len(amounts), freq="D")
    end_times = start_times + pd.to_timedelta((amounts - 1) * 5000, "D")
    start_events = pd.DataFrame(
        {"case": range(len(amounts)), "activity": "Open", "timestamp": start_times, "amount": amounts}
    )
    end_events = start_events.assign(activity="Close", timestamp=end_times)
    log = open_log(pd.concat([start_events, end_events]), api.Reading(keep="amount", end_activity="none"))
    problem = build_problem(log, "remaining-time")
    predictor = fit_model(log, problem.task, False, ModelSpec.from_text(model), RunOptions())._predictor
    assert describe_feature_effects(predictor, problem, ["amount"]) == {"amount": "longer when it is high"}
