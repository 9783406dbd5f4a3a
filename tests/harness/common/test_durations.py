from dataclasses import replace

import pytest

from harness.common.durations import format_duration
from harness.problems.problem import Problem
from harness.problems.protocols import find_protocol
from tests.support import build_problem, simulate_order_table, truncate_log
from zoo.data.events import DAY, SECOND


@pytest.mark.parametrize(
    ("duration", "expected"),
    [
        (861_000 * SECOND, "10 days"),
        (1234.5 * DAY, "1,234 days"),
        (1.01 * SECOND, "1 second"),
        (0, "no time"),
    ],
)
def test_format_duration_selects_unit(duration, expected):
    assert format_duration(duration) == expected


@pytest.mark.parametrize("protocol", ["live", "temporal"])
def test_split_notes_format_horizon_in_days_when_task_unit_is_seconds(protocol):
    problem = build_problem(truncate_log(simulate_order_table(300), 0.9)[0], "remaining-time", "cv5")
    log = replace(problem.log, unit="seconds")
    notes = " ".join(Problem.from_task(log, problem.task, find_protocol(protocol)).splits[0].notes)
    assert " days" in notes
    assert "e+0" not in notes
