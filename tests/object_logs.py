"""A simulated object-centric log, in which an order's outcome depends on an event of a related object."""

import numpy as np
import pandas as pd

from harness.logs.read_options import Reading

ORDER_OPTIONS = Reading(object_type="order")


def simulate_object_table(order_count, seed=0):
    """Simulate overlapping orders with two items each, as one row per (event, object) pair.

    An order is refunded if its second item is damaged, which no event of the order shows. One clerk takes
    part in all orders. Timestamps are whole hours, so events of different orders are often simultaneous.
    """
    rng, rows = np.random.default_rng(seed), []
    for index in range(order_count):
        order, items = (f"o{index}", "order"), [(f"i{index}{letter}", "item") for letter in "ab"]
        clerk, is_damaged = ("clerk", "employee"), rng.random() < 0.5
        steps = [
            ("place", [order, *items, clerk]),
            ("reject" if is_damaged else "approve", [items[1], clerk]),
            ("review", [order]),
            ("refund" if is_damaged else "ship", [order, items[0]]),
        ]
        hours = 2 * index + rng.integers(1, 4, len(steps)).cumsum() + np.array([0, 0, 0, 12 * is_damaged])
        for hour, (activity, objects) in zip(hours, steps, strict=True):
            time = pd.Timestamp("2024-01-01") + pd.Timedelta(hours=hour)
            event = f"{activity}{index}", activity, time, float(rng.integers(1, 9))
            rows += [(*event, *identity, float(rng.integers(1, 9))) for identity in objects]
    columns = [
        "ocel:eid",
        "ocel:activity",
        "ocel:timestamp",
        "cost",
        "ocel:oid",
        "ocel:type",
        "object:weight",
    ]
    return pd.DataFrame(rows, columns=columns).sort_values("ocel:timestamp", kind="stable", ignore_index=True)
