"""Selection of a table's layout and case key, from the options or from its content."""

from collections.abc import Callable

import pandas as pd

from harness.logs.diagnostics.record import ReadDiagnostics
from harness.logs.layouts.cases import detect_cases
from harness.logs.layouts.changelog import detect_changelog
from harness.logs.layouts.intervals import detect_intervals
from harness.logs.layouts.snapshots import detect_snapshots
from harness.logs.read_options import Reading
from zoo.data.layouts.registry import AnyLayout
from zoo.data.parsing.column_names import is_same_column_name, resolve_column_name
from zoo.errors import make_unknown_name_error

EVENTS_LAYOUT = "events"

#: A detector returns `None` for a table in another layout. If `options.table_layout` is set, it raises a
#: `UserError` instead. It adds the columns that hold values as of the export to `diagnostics.leaky_columns`.
type Detector = Callable[[pd.DataFrame, Reading, ReadDiagnostics], AnyLayout | None]

#: The detector of each layout, in the order in which they are tried.
DETECTORS: dict[str, Detector] = {
    "snapshots": detect_snapshots,
    "intervals": detect_intervals,
    "changelog": detect_changelog,
    "cases": detect_cases,
}


def detect_layout(table: pd.DataFrame, options: Reading, diagnostics: ReadDiagnostics) -> AnyLayout | None:
    """Return the layout that `options.table_layout` names, or else the detected one. `None` is `events`."""
    if options.table_layout == EVENTS_LAYOUT:
        return None
    if options.table_layout and options.table_layout not in DETECTORS:
        raise make_unknown_name_error("table layout", options.table_layout, [EVENTS_LAYOUT, *DETECTORS])
    detectors = [DETECTORS[options.table_layout]] if options.table_layout else DETECTORS.values()
    return next(filter(None, (detector(table, options, diagnostics) for detector in detectors)), None)


def split_case_option(option: str | None, columns: list[str]) -> list[str]:
    """Split `package,version` into the columns of a composite case key. Return none for a single column."""
    if not option or "," not in option or any(is_same_column_name(option, column) for column in columns):
        return []
    return [resolve_column_name(name.strip(), columns) for name in option.split(",")]
