"""Time `forecast` on 100,000 simulated tickets, by the number of groups and periods. Prints CPU seconds."""

import logging
import time

import numpy as np

from harness import api
from harness.logs.simulators.tickets import simulate_tickets

_CASE_COUNT = 100_000
# The group counts and period counts. 0 groups is the whole process.
_SIZES = [(0, 8), (0, 400), (90, 8), (900, 8), (90, 400), (900, 100), (900, 400)]


def main() -> None:
    logging.disable(logging.WARNING)
    table = simulate_tickets(_CASE_COUNT, days=730)
    table = table[table["timestamp"] < "2025-12-01"]
    model = api.fit(table, "remaining-time", "markov")
    rng = np.random.default_rng(0)
    for group_count, period_count in _SIZES:
        # Every event hands its case to a random team, which is the densest routing.
        log = table.assign(team=rng.integers(group_count or 1, size=len(table)).astype(str))
        start_time = time.process_time()
        model.forecast(log, by="team" if group_count else None, period="week", periods=period_count)
        print(f"{group_count} groups, {period_count} weeks: {time.process_time() - start_time:.1f} s")


if __name__ == "__main__":
    main()
