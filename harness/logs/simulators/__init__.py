"""Seeded event log simulators. A dataset card selects one by its key in `SIMULATORS`."""

from collections.abc import Callable

import pandas as pd

from harness.logs.simulators.chat import simulate_chat
from harness.logs.simulators.orders import simulate_orders
from harness.logs.simulators.supply import simulate_supply

SIMULATORS: dict[str, Callable[[int, int], pd.DataFrame]] = {
    "orders": lambda cases, seed: simulate_orders(cases, seed).table,
    "chat": simulate_chat,
    "supply": simulate_supply,
}
