"""Detection of the layout `snapshots`."""

import shlex
from dataclasses import replace

import numpy as np
import pandas as pd

from harness.logs.diagnostics.record import ReadDiagnostics
from harness.logs.layouts import columns
from harness.logs.read_options import Reading
from harness.logs.schema_inference.column_names import find_columns_by_name
from zoo.data.events import Array
from zoo.data.layouts.snapshots import SnapshotsLayout, list_snapshot_times
from zoo.data.parsing.cells import to_categories
from zoo.data.parsing.column_names import is_same_column_name
from zoo.errors import UserError, format_list
from zoo.inference.durations import parse_max_time

# Of the consecutive rows of a case, these fractions must be in consecutive snapshots, and repeat the status.
_MIN_CONSECUTIVE_FRACTION, _MIN_REPEATED_FRACTION = 0.8, 0.3
_MIN_ROWS_PER_SNAPSHOT = 2
_MAX_DUPLICATE_FRACTION = 0.05
_MIN_ROW_PAIRS = 20
# If a larger fraction of the cases reappears after an absence, the case key is probably incomplete.
_MAX_REAPPEARING_FRACTION = 0.2


def detect_snapshots(
    table: pd.DataFrame, options: Reading, diagnostics: ReadDiagnostics
) -> SnapshotsLayout | None:
    """Detect a table in which each case has one row in every snapshot of its lifetime."""
    dates = columns.find_date_columns(table)
    names = [name for name in dates if is_same_column_name(name, options.timestamp or name)]
    names = [name for name in names if table[name].notna().mean() > 0.99]
    is_stated = bool(options.table_layout) and len(names) == 1
    for name in names:
        is_repeated = table[name].nunique() * _MIN_ROWS_PER_SNAPSHOT <= len(table)
        if is_stated or (is_repeated and columns.parse_sample_dates(table, [name], options)):
            case_options = replace(options, case=options.case or _find_case_column(table, name, dates))
            if roles := columns.find_case_and_status(table, name, dates, case_options):
                formats = columns.infer_date_formats(table, [name], options)
                layout = SnapshotsLayout(case=roles[0], activity=roles[1], timestamp=name, formats=formats)
                if match := _match_layout(table, layout, options, is_stated):
                    return match
    if options.table_layout:
        raise UserError(
            "--table-layout snapshots needs one column with the snapshot time in every row. The date columns "
            f"are: {format_list(map(repr, dates)) or 'none'}. Set --timestamp."
        )
    return None


def _find_case_column(table: pd.DataFrame, timestamp: str, dates: list[str]) -> str | None:
    """Return the first column that is unique within a snapshot, and recurs across snapshots."""
    rows, names = table.head(10 * columns.SAMPLE_ROW_COUNT), [name for name in table if name not in dates]
    # With a conventionally named case column, any other column would match only by chance.
    for name in find_columns_by_name("case", names) or names:
        is_filled = rows[name].dtype != object and rows[name].notna().mean() > 0.99
        if (
            is_filled
            and rows.duplicated([name, timestamp]).mean()
            < _MAX_DUPLICATE_FRACTION
            < rows[name].duplicated().mean()
        ):
            return name
    return None


def _match_layout(
    table: pd.DataFrame, layout: SnapshotsLayout, options: Reading, is_stated: bool
) -> SnapshotsLayout | None:
    """Return `layout` with its end statuses, if it `is_stated` or the rows of `table` follow it."""
    rows = columns.sample_cases(table, layout)
    if rows.empty:
        return layout if is_stated else None
    times, cases, statuses, order = layout.sort_rows(rows)
    all_times = columns.parse_dates(table[layout.timestamp], layout.formats[layout.timestamp])
    snapshot_times = list_snapshot_times(all_times[~np.isnat(all_times)], parse_max_time(options.export_time))
    has_successor = np.diff(cases[order]) == 0
    steps = np.diff(np.searchsorted(snapshot_times, times[order]))[has_successor]
    is_repeated = (np.diff(statuses.codes[order]) == 0)[has_successor]
    if not is_stated and (
        len(steps) < _MIN_ROW_PAIRS
        or (steps == 1).mean() < _MIN_CONSECUTIVE_FRACTION
        or is_repeated.mean() < _MIN_REPEATED_FRACTION
    ):
        return None
    if not options.case and (steps > 1).sum() > _MAX_REAPPEARING_FRACTION * (cases.max() + 1):
        _check_case_key(rows.iloc[order], layout, has_successor, steps > 1)
    is_current = times[order] >= snapshot_times[-1]
    end_statuses = columns.infer_end_statuses(
        table, layout, cases[order], statuses[order], is_current, options
    )
    return replace(layout, end_statuses=end_statuses)


def _check_case_key(
    rows: pd.DataFrame, layout: SnapshotsLayout, has_successor: Array, is_absence: Array
) -> None:
    """Raise a `UserError` if a column changes mainly when a case reappears, as part of a key does.

    `is_absence` has an entry for each of the sorted `rows` that `has_successor`.
    """
    for name in rows.columns.difference(layout.required_columns, sort=False):
        is_change = (np.diff(to_categories(rows[name]).codes) != 0)[has_successor]
        base_rate = is_change[~is_absence].sum() / max(int((~is_absence).sum()), 1)
        if is_change[is_absence].mean() > max(0.5, 5 * base_rate):
            raise UserError(
                f"The table has snapshots in which values of {layout.case!r} vanish and reappear with "
                f"another {name!r}. Pass --case {shlex.quote(f'{layout.case},{name}')} if those are "
                f"separate cases, or else --case {shlex.quote(layout.case)}."
            )
