"""Detection of the layout `intervals`."""

import re
from dataclasses import replace
from itertools import chain, permutations

import numpy as np
import pandas as pd

from harness.logs.diagnostics.record import ReadDiagnostics
from harness.logs.layouts import columns
from harness.logs.leakage import split_words
from harness.logs.read_options import Reading
from zoo.data.events import Array
from zoo.data.layouts.intervals import IntervalsLayout, match_export_time
from zoo.data.parsing.cells import to_numbers
from zoo.data.parsing.column_names import is_same_column_name
from zoo.errors import UserError, format_list
from zoo.inference.durations import parse_max_time

# The fraction of the periods that must end where the next one starts, and of the cases whose last period
# must be current.
_MIN_FRACTION = 0.9
# Some systems end a period one second or one day before the next one starts.
_INCLUSIVE_END_OFFSETS = np.array([0, 1, 86_400], dtype="timedelta64[s]")
# The state of a workflow step, such as `completed`, seldom differs from that of the previous step.
_MIN_CHANGE_FRACTION = 0.4
_MIN_DURATION_CORRELATION = 0.7
_MIN_ROW_PAIRS = 3
_LEAKY_NAME_PATTERN = re.compile(
    r"duration|dauer|duree|duracion|elapsed|\b(?:time|days|hours) in\b|^(?:next|to) "
)
_LEAKAGE_REASON = "leakage: it is known only when the status period ends"


def detect_intervals(
    table: pd.DataFrame, options: Reading, diagnostics: ReadDiagnostics
) -> IntervalsLayout | None:
    """Detect periods that adjoin each other within a case, and that are statuses as opposed to steps.

    They are statuses if the last period of nearly every case is current, or if their column is named so.
    """
    dates = columns.find_date_columns(table)
    if (layout := _find_adjoining_periods(table, dates, options)) is None:
        if options.table_layout:
            date_list = format_list(map(repr, dates)) or "none"
            raise UserError(
                "--table-layout intervals needs a start column and an end column, where each period of a "
                f"case ends as the next one starts. The date columns are: {date_list}."
            )
        return None
    rows = columns.sample_cases(table, layout)
    ends = columns.parse_dates(rows[layout.end], layout.formats[layout.end])
    starts, cases, statuses, order = layout.sort_rows(rows, ends)
    rows, starts, ends, cases, statuses = (
        rows.iloc[order],
        starts[order],
        ends[order],
        cases[order],
        statuses[order],
    )
    is_last = np.diff(cases, append=-1) != 0
    is_at_export, _ = match_export_time(starts, ends, parse_max_time(options.export_time))
    ends_at_export = bool((is_last & is_at_export).sum() > max(int(np.isnat(ends).sum()), 1))
    is_current = np.isnat(ends) | (ends_at_export & is_at_export)
    if not options.table_layout:
        is_change = (np.diff(statuses.codes, append=-1) != 0)[~is_last]
        has_statuses = columns.has_status_name(layout.activity) or is_current[is_last].mean() >= _MIN_FRACTION
        if not has_statuses or is_change.mean() < _MIN_CHANGE_FRACTION:
            return None
    leaky_columns = {layout.end, *_find_duration_columns(rows, ends - starts, is_current)}
    diagnostics.leaky_columns |= dict.fromkeys(
        sorted(leaky_columns - {*layout.required_columns}), _LEAKAGE_REASON
    )
    end_statuses = columns.infer_end_statuses(table, layout, cases, statuses, is_current, options)
    return replace(layout, ends_at_export=ends_at_export, end_statuses=end_statuses)


def _find_adjoining_periods(
    table: pd.DataFrame, dates: list[str], options: Reading
) -> IntervalsLayout | None:
    """Return the layout whose periods end where the next period of their case starts."""
    pairs = _list_date_pairs(table, dates, options)
    if not pairs or not (roles := columns.find_case_and_status(table, pairs[0][0], dates, options)):
        return None
    formats = columns.infer_date_formats(table, dates, options)
    layouts = [
        IntervalsLayout(
            case=roles[0],
            activity=roles[1],
            timestamp=start,
            end=end,
            formats={name: formats[name] for name in (start, end)},
        )
        for start, end in pairs
    ]
    rows = columns.sample_cases(table, layouts[0])
    cases = pd.factorize(rows[roles[0]].array)[0]
    times = {name: columns.parse_dates(rows[name], formats[name]) for name in {*chain(*pairs)}}
    for layout in layouts:
        order = np.lexsort((times[layout.end], times[layout.timestamp], cases))
        gaps = (times[layout.timestamp][order[1:]] - times[layout.end][order[:-1]])[
            np.diff(cases[order]) == 0
        ]
        if len(gaps) >= _MIN_ROW_PAIRS and np.isin(gaps, _INCLUSIVE_END_OFFSETS).mean() >= _MIN_FRACTION:
            return layout
    return layouts[0] if options.table_layout and len(layouts) == 1 else None


def _list_date_pairs(table: pd.DataFrame, dates: list[str], options: Reading) -> list[tuple[str, str]]:
    """List the (start, end) pairs of `dates` in which the start is filled, and precedes the end."""
    if len(dates) < 2:
        return []
    times = columns.parse_sample_dates(table, dates, options)
    return [
        (start, end)
        for start, end in permutations(times, 2)
        if (not options.timestamp or is_same_column_name(options.timestamp, start))
        and np.isnat(times[start]).mean() < 0.01
        and (times[end] < times[start]).mean() < 0.05 < (times[end] > times[start]).mean()
    ]


def _find_duration_columns(rows: pd.DataFrame, durations: Array, is_current: Array) -> list[str]:
    """List the columns that are named as a duration, rank the periods by it, or mark the current period."""
    ranks, matches = pd.Series(durations.astype(np.int64)).mask(is_current).rank(), []
    for name in rows.columns:
        codes = pd.factorize(rows[name].array, use_na_sentinel=False)[0]
        is_flag = codes.max() == 1 and ((codes == 0) == is_current).mean() in (0, 1)
        try:
            values = pd.Series(to_numbers(rows[name])).mask(is_current).rank()
        except UserError:
            values = ranks * np.nan
        is_correlated = (
            values.nunique() > 1 and ranks.nunique() > 1 and ranks.corr(values) > _MIN_DURATION_CORRELATION
        )
        if is_flag or is_correlated or _LEAKY_NAME_PATTERN.search(split_words(name)):
            matches.append(name)
    return matches
