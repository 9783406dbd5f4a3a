"""The idle time above which a case is long idle."""

from dataclasses import replace

import numpy as np

from tests.support import build_events
from zoo.data.events import DAY
from zoo.data.time_limits import compute_long_idle_time


def test_compute_long_idle_time_ignores_past_cleanup():
    events = replace(build_events(["AB", "ABC"]), time=np.array([0, 1000, 2000, 2001, 2003]) * DAY)
    assert compute_long_idle_time(events) == 2 * DAY
