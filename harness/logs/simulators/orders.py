"""Simulates an order process whose Bayes-optimal next-activity accuracy is known.

Transition probabilities depend only on the observed prefix: the activity, loop counts, the resource, and case
and event attributes. Predicting the most probable transition is therefore optimal.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit

from zoo.data.events import UNITS, Array

# Each activity's team, and its median delay in hours after the previous event.
_ACTIVITIES = {
    "Receive order": ("Sales", 0.0),
    "Check credit": ("Credit", 5.0),
    "Request documents": ("Credit", 2.0),
    "Receive documents": ("Sales", 60.0),
    "Approve order": ("Credit", 3.0),
    "Reject order": ("Credit", 6.0),
    "Pick items": ("Warehouse", 20.0),
    "Inspect quality": ("Quality", 2.0),
    "Rework": ("Warehouse", 30.0),
    "Ship order": ("Warehouse", 10.0),
    "Send invoice": ("Billing", 8.0),
    "Send reminder": ("Billing", 170.0),
    "Receive payment": ("Billing", 70.0),
}
_ACTIVITY_NAMES = list(_ACTIVITIES)
_END_CODE = len(_ACTIVITY_NAMES)
_TEAM_SIZE = 4
_CHANNELS = np.array(["web", "phone", "partner"])
_START_TIME = np.datetime64("2024-01-01", "us")


@dataclass(frozen=True, eq=False)
class SimulatedLog:
    """An event `table`, and for each row the probability of its most probable next activity."""

    table: pd.DataFrame
    max_probabilities: Array

    @property
    def best_accuracy(self) -> float:
        """The expected next-activity accuracy of the Bayes-optimal predictor."""
        return float(self.max_probabilities.mean())


def simulate_orders(cases: int, seed: int = 0, days: float = 365.0) -> SimulatedLog:
    """Simulate `cases` complete orders whose arrival times are uniform over `days` days."""
    rng = np.random.default_rng(seed)
    channel = rng.choice(len(_CHANNELS), cases, p=[0.5, 0.3, 0.2])
    amount = np.round(rng.lognormal(6.5, 0.9, cases), 2)
    hours = np.sort(rng.uniform(0, days * 24, cases))
    delay_hours = np.array([delay for _, delay in _ACTIVITIES.values()])
    counts = np.zeros((cases, _END_CODE), dtype=np.int16)

    case, activity = np.arange(cases), np.zeros(cases, dtype=np.int64)
    steps = []
    while len(case):
        counts[case, activity] += 1
        member = rng.integers(_TEAM_SIZE, size=len(case))
        is_credit_check = activity == _ACTIVITY_NAMES.index("Check credit")
        credit_score = np.where(is_credit_check, np.round(rng.normal(600, 100, len(case))), np.nan)
        state = (counts[case], channel[case], amount[case], member, credit_score)
        probabilities = _compute_transition_probabilities(activity, *state)
        steps.append((case, activity, hours[case], member, credit_score, probabilities.max(axis=1)))

        next_codes = (rng.random((len(case), 1)) > probabilities.cumsum(axis=1)).sum(axis=1)
        case, activity = case[next_codes < _END_CODE], next_codes[next_codes < _END_CODE]
        delay_factor = (amount[case] / 650) ** 0.4 * np.array([0.7, 1.0, 1.8])[channel[case]]
        hours[case] += delay_hours[activity] * delay_factor * rng.lognormal(0, 0.5, len(case))

    columns = [np.concatenate(chunks) for chunks in zip(*steps, strict=True)]
    order = np.argsort(columns[0], kind="stable")
    case, activity, hours, member, credit_score, max_probabilities = (column[order] for column in columns)
    teams = list(dict.fromkeys(team for team, _ in _ACTIVITIES.values()))
    team = np.array([teams.index(team) for team, _ in _ACTIVITIES.values()])[activity]
    resources = [f"{team} {index + 1}" for team in teams for index in range(_TEAM_SIZE)]
    table = {
        "case": pd.Categorical.from_codes(case, [f"order-{index + 1}" for index in range(cases)]),
        "activity": pd.Categorical.from_codes(activity, _ACTIVITY_NAMES),
        "timestamp": _START_TIME + (np.round(hours * 3600) * UNITS["seconds"]).astype("timedelta64[us]"),
        "resource": pd.Categorical.from_codes(team * _TEAM_SIZE + member, resources),
        "channel": pd.Categorical.from_codes(channel[case], _CHANNELS),
        "amount": amount[case],
        "credit_score": credit_score,
    }
    return SimulatedLog(pd.DataFrame(table), max_probabilities)


def _compute_transition_probabilities(
    activity: Array, counts: Array, channel: Array, amount: Array, member: Array, credit_score: Array
) -> Array:
    """Compute next-activity probabilities, shape (n_cases, n_activities + 1); the last column ends the case.

    `counts` holds the occurrences of each activity so far, shape (n_cases, n_activities).
    """

    def get_count(name: str) -> Array:
        return counts[:, _ACTIVITY_NAMES.index(name)]

    p_auto_approve = np.where((channel == 0) & (amount < 700), 0.9, 0.05)
    p_reject = expit((500 - np.nan_to_num(credit_score)) / 20)
    p_documents = (1 - p_reject) * np.where(channel == 1, 0.8, 0.1) * 0.25 ** get_count("Request documents")
    p_pass = 1 - p_reject - p_documents
    p_rework = np.where(member == 0, 0.8, 0.08) * 0.5 ** get_count("Rework")
    p_reminder = np.where(channel == 2, 0.85, 0.12) * 0.7 ** get_count("Send reminder")
    payment_transitions = {"Send reminder": p_reminder, "Receive payment": 1 - p_reminder}
    transitions: dict[str, dict[str, Array | float]] = {
        "Receive order": {"Approve order": p_auto_approve, "Check credit": 1 - p_auto_approve},
        "Check credit": {"Reject order": p_reject, "Request documents": p_documents, "Approve order": p_pass},
        "Request documents": {"Receive documents": 0.9, "Reject order": 0.1},
        "Receive documents": {"Check credit": 1.0},
        "Approve order": {"Pick items": 1.0},
        "Pick items": {"Inspect quality": 1.0},
        "Inspect quality": {"Rework": p_rework, "Ship order": 1 - p_rework},
        "Rework": {"Inspect quality": 1.0},
        "Ship order": {"Send invoice": 1.0},
        "Send invoice": {**payment_transitions},
        "Send reminder": {**payment_transitions},
    }
    probabilities = np.zeros((len(activity), _END_CODE + 1))
    for name, successors in transitions.items():
        is_source = activity == _ACTIVITY_NAMES.index(name)
        for successor, probability in successors.items():
            probabilities[:, _ACTIVITY_NAMES.index(successor)] += is_source * probability
    probabilities[:, _END_CODE] = ~probabilities.any(axis=1)
    return probabilities
