"""Warnings about data that is read unchanged, but usually indicates an export error."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from harness.logs.schema_inference.placeholders import is_outlier_timestamp
from zoo.data.events import Events
from zoo.data.rows import find_duplicate_events
from zoo.errors import format_list

# A spreadsheet stores 15 significant digits, and replaces the others with zeros.
_ROUNDED_ID_PATTERN = re.compile(r"\d{15}0+")


def detect_anomalies(table: pd.DataFrame, events: Events) -> Iterator[str]:
    """Yield a warning each for duplicate rows, outlier timestamps and case ids rounded by a spreadsheet."""
    if duplicate_count := int(find_duplicate_events(events, table).sum()):
        yield (
            f"Duplicate rows ({duplicate_count:,} of them) are read as separate events. If they were "
            "exported twice, remove them."
        )
    times = events.time.view("datetime64[us]")
    if len(outliers := np.flatnonzero(is_outlier_timestamp(times, times))):
        yield (
            f"The date in data row {format_list(np.sort(events.source_row[outliers]) + 1, 5)} lies far from "
            f"all others (such as {times[outliers[0]].astype('datetime64[D]')}). Correct it if it is a typo."
        )
    if len(events.ids) > 1 and all(map(_ROUNDED_ID_PATTERN.fullmatch, events.ids)):
        yield (
            f"Every case id has only zeros after its 15th digit (such as {events.ids[0]}). If a spreadsheet "
            "rounded them, cases are merged: export the log again, and open that column as text."
        )
