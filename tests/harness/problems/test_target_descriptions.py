"""The description of a problem's target, which its model card shows."""

import pytest

from harness.logs.log import open_log
from tests.support import build_problem, simulate_order_table


@pytest.fixture(scope="module")
def log():
    return open_log(simulate_order_table(150))


@pytest.mark.parametrize(
    ("task", "protocol", "expected"),
    [
        ("next-time", "temporal", "the time until the next event"),
        ("remaining-time", "temporal", "the time until the case ends"),
        (
            "remaining-time:until=Rework",
            "temporal",
            "the time until 'Rework' first occurs, or else until the case ends",
        ),
        ("outcome:occurs=Rework", "temporal", "whether 'Rework' occurs in the case"),
        ("outcome:outlasts=8", "temporal", "whether the case lasts longer than 8 days"),
        ("outcome:outlasts=36h", "live", "whether the case lasts longer than 1.5 days"),
    ],
)
def test_describe_target_states_own_parameters(log, task, protocol, expected):
    assert build_problem(log, task, protocol).describe_target() == expected
