"""Reasons on simulated tickets with one attribute, whose slow value is the majority of the open cases."""

import numpy as np
import pandas as pd

from harness import api

START, AS_OF = pd.Timestamp("2024-01-01"), pd.Timestamp("2024-04-01")


def test_predict_reasons_name_slow_value_of_majority():
    rng, case_count = np.random.default_rng(0), 600
    priorities = rng.choice(["high", "low"], case_count)
    start_times = START + (AS_OF - START) * rng.random(case_count)
    durations = pd.to_timedelta(rng.exponential(np.where(priorities == "low", 9, 3)), "D")
    columns = {"priority": priorities, "Open": start_times, "Done": start_times + durations}
    log = pd.DataFrame(columns).reset_index(names="case")
    log = log.melt(["case", "priority"], None, "activity", "timestamp").query("timestamp < @AS_OF")
    model = api.fit(log, "remaining-time", "random-forest:trees=20", reading=api.Reading(end_activity="Done"))
    worklist = model.predict(log, show="priority")
    reasons = worklist.query("priority == 'low'")["reasons"]
    assert len(reasons) > len(worklist) / 2
    assert reasons.str.contains("priority: low (later)", regex=False).mean() > 0.5
