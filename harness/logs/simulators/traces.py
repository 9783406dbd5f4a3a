"""Builds deterministic event logs from given traces, for contract checks and tests."""

from collections.abc import Sequence

import pandas as pd

START_TIME = pd.Timestamp("2024-03-04 09:00")


def build_trace_table(traces: Sequence[Sequence[str]]) -> pd.DataFrame:
    """Build a log from `traces` such as "ABC". Cases start one day apart, and events one hour apart."""
    rows = [
        (f"c{case}", activity, START_TIME + pd.Timedelta(days=case, hours=position))
        for case, trace in enumerate(traces)
        for position, activity in enumerate(trace)
    ]
    return pd.DataFrame(rows, columns=["case", "activity", "timestamp"])
