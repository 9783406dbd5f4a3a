"""Simulates a collaboration in which a buyer, a supplier and a carrier exchange messages concurrently."""

import numpy as np
import pandas as pd

from harness.logs.collaboration.keys import SOURCE_KEYS
from zoo.data.viewpoints.collaboration import RECEIVE_ELEMENT, SEND_ELEMENT, TASK_ELEMENT

_START_TIME = pd.Timestamp("2024-01-01")
_TASK_FIELDS = (TASK_ELEMENT, "", "")


class _CaseSimulator:
    """Generates one case. Each participant has a local time in hours, which messages synchronise."""

    def __init__(self, case_id: str, rng: np.random.Generator) -> None:
        self.case_id, self.rng = case_id, rng
        self.is_urgent = bool(rng.random() < 0.3)
        self.local_hours = dict.fromkeys(("Buyer", "Supplier", "Carrier"), rng.uniform(0, 365 * 24))
        self.rows: list[tuple[object, ...]] = []

    def add_event(self, participant: str, activity: str, hours: float, fields: tuple = _TASK_FIELDS) -> None:
        """Append an event after a log-normal delay. `fields` are its element type, sender and receiver."""
        self.local_hours[participant] += hours * (0.4 if self.is_urgent else 1) * self.rng.lognormal(0, 0.4)
        timestamp = self.local_hours[participant]
        self.rows.append((self.case_id, activity, timestamp, participant, *fields, self.is_urgent))

    def add_message(self, sender: str, receiver: str, subject: str, hours: float) -> None:
        self.add_event(sender, f"Send {subject}", hours, (SEND_ELEMENT, sender, receiver))
        self.local_hours[receiver] = max(self.local_hours[receiver], self.local_hours[sender])
        self.add_event(receiver, f"Receive {subject}", 3, (RECEIVE_ELEMENT, sender, receiver))

    def simulate_case(self) -> None:
        self.add_event("Buyer", "Plan purchase", 1)
        self.add_message("Buyer", "Supplier", "order", 2)
        while self.rng.random() < (0.1 if self.is_urgent else 0.35):
            self.add_message("Supplier", "Buyer", "question", 4)
            self.add_message("Buyer", "Supplier", "answer", 12)
        if self.rng.random() < (0.3 if self.is_urgent else 0.08):
            self.add_message("Supplier", "Buyer", "refusal", 6)
            return
        self.add_message("Supplier", "Carrier", "booking", 5)
        self.add_event("Supplier", "Make goods", 30)
        self.add_event("Carrier", "Plan route", 20)
        self.add_message("Supplier", "Carrier", "goods", 4)
        self.add_message("Carrier", "Buyer", "delivery", 24)
        self.add_message("Supplier", "Buyer", "invoice", 35)
        self.add_message("Buyer", "Supplier", "payment", 60)


def simulate_supply(case_count: int, seed: int = 0) -> pd.DataFrame:
    """Return a collaborative log with the columns `SOURCE_KEYS` and the case attribute `urgent`."""
    rng, rows = np.random.default_rng(seed), []
    for index in range(case_count):
        simulator = _CaseSimulator(f"purchase-{index + 1}", rng)
        simulator.simulate_case()
        rows += simulator.rows
    table = pd.DataFrame(rows, columns=[*SOURCE_KEYS.values(), "urgent"])
    offsets = pd.to_timedelta((table[SOURCE_KEYS["timestamp"]] * 3600).round(), unit="s")
    return table.assign(**{SOURCE_KEYS["timestamp"]: _START_TIME + offsets})
