"""Detection of the layout `cases`."""

import re
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd

from harness.logs.diagnostics.record import ReadDiagnostics
from harness.logs.layouts import columns
from harness.logs.layouts.milestones import assign_date_roles, classify_name, find_creation_column
from harness.logs.leakage import split_words
from harness.logs.leakage.final_values import find_final_value_columns
from harness.logs.read_options import Reading
from harness.logs.schema_inference.column_names import find_columns_by_name
from harness.logs.schema_inference.date_formats import is_number, sample_strings
from zoo.data.case_status.activity_names import (
    END_STATUS,
    END_STATUS_PREFIX,
    OPEN_STATUS,
    RESOLVED_STATUS,
    match_statuses,
)
from zoo.data.events import Array, Categories
from zoo.data.layouts.cases import CasesLayout
from zoo.data.parsing.cells import NULL_MARKERS, to_categories
from zoo.data.parsing.column_names import deduplicate_names, is_same_column_name, resolve_column_name
from zoo.errors import UserError, format_list

_CASE_NAME_PATTERN = re.compile(
    r"^(?!parent|related|linked).*(?:case|ticket|incident|issue|inst|instance|request|bug|work item)"
    r" ?(?:id|key|number|no|nr)$|^(?:key|number|ticket|issue|incident|bug)$"
)
_ID_NAME_PATTERN = re.compile(
    r"\b(?:id|key|number|no|nr|ref|reference|ticket|case|incident|issue|cle|clave)$"
    r"|nummer|numero|schlussel"
)
# Overlapping exports repeat a few tickets.
_MIN_UNIQUE_FRACTION = 0.95
# A column without a conventional name is the status if it predicts the closing date's presence this well.
_MIN_STATUS_ACCURACY = 0.9
_LEAKAGE_REASON = "leakage: it holds the value at the export"


def detect_cases(table: pd.DataFrame, options: Reading, diagnostics: ReadDiagnostics) -> CasesLayout | None:
    """Detect a table with a unique case id, a creation time, and a status or a closing date."""
    dates = columns.find_date_columns(table)
    case = _find_case_column(table, dates, options) if dates else None
    times = columns.parse_sample_dates(table, dates, options) if case else {}
    if case and not times:
        # Raises the error that explains why no date format fits.
        columns.infer_date_formats(table, dates, options)
    for name in options.ignore:
        times = {column: times[column] for column in times if not is_same_column_name(column, name)}
    requested = options.timestamp if options.created_at in (None, "none") else options.created_at
    created = (
        resolve_column_name(requested, list(table.columns))
        if requested and case and "," not in requested
        else None
    )
    if not created or classify_name(created) in ("end", "updated"):
        created = find_creation_column(times)
    if not case or not created or created not in times:
        if options.table_layout:
            raise UserError(
                "--table-layout cases needs a column with a different id in each row, and one with the "
                f"creation time. Set {'--created-at' if case or not dates else '--case'}."
            )
        return None

    sample = columns.sample_rows(table)
    texts = {
        name: to_categories(sample[name], True, NULL_MARKERS) for name in table if name not in (case, *dates)
    }
    status = (
        resolve_column_name(options.activity, list(texts)) if options.activity else _find_named_status(texts)
    )
    names = texts[status].names.tolist() if status else []
    is_working = (
        texts[status].equals(*match_statuses(OPEN_STATUS, names))
        if status
        else np.zeros(len(sample), dtype=bool)
    )
    roles = assign_date_roles(times, created, is_working)
    ends = [name for name in roles.milestones if name in options.end_activity] or roles.end_milestones
    has_end = ~np.isnat(
        np.array([times[name] for name in ends], "datetime64[us]").reshape(-1, len(sample))
    ).all(axis=0)
    status = status or _find_status_by_content(texts, has_end)
    has_named_end = any(classify_name(name) == "end" for name in ends)
    has_named_status = bool(_match_end_names(names))
    has_named_start = classify_name(created) == "created" or bool(options.case)
    is_match = (has_named_start and has_named_end) or (
        ((has_named_start and has_named_status) or (status and ends)) and not _has_groups(texts)
    )
    if not is_match and not options.table_layout:
        return None

    activity, timestamp = deduplicate_names([*table.columns, "milestone", "milestone_time"])[-2:]
    milestones = [created, *roles.milestones]
    layout = CasesLayout(
        case=case,
        activity=activity,
        timestamp=timestamp,
        formats=columns.infer_date_formats(table, [*milestones, *filter(None, [roles.updated])], options),
        milestones=milestones,
        end_milestones=ends,
        status=status,
        updated=roles.updated,
    )
    if status:
        layout = _classify_statuses(layout, table, texts[status], times, has_end, options)
    _check_end_is_dated(layout)
    diagnostics.warnings.append(_describe_layout(layout))
    attributes = sample[[name for name in texts if name != status]]
    statuses = [*layout.end_statuses, *layout.open_statuses]
    diagnostics.leaky_columns |= _find_export_columns(attributes, statuses)
    export_columns = [name for name in (*dates, status) if name and name not in roles.attributes]
    diagnostics.leaky_columns |= dict.fromkeys(export_columns, _LEAKAGE_REASON)
    diagnostics.leaky_columns |= dict.fromkeys(milestones, "a milestone, which is read as an event")
    return layout


def _find_case_column(table: pd.DataFrame, dates: list[str], options: Reading) -> str | None:
    """Return the column that identifies each row, unless another column groups the rows into cases."""

    def is_unique(name: str) -> bool:
        return all(
            rows.astype("str").nunique() >= _MIN_UNIQUE_FRACTION * len(rows)
            for rows in (head[name], table[name])
        )

    head, names = table.head(columns.SAMPLE_ROW_COUNT), [name for name in table if name not in dates]
    if options.case:
        case = resolve_column_name(options.case, list(table.columns))
        return case if options.table_layout or is_unique(case) else None
    # A column that is sparse or has few values, such as the kind of issue, does not group events.
    keys = [
        name
        for name in names
        if head[name].notna().mean() >= _MIN_UNIQUE_FRACTION
        and head[name].astype("str").nunique() > len(head) / 1000
    ]
    case_names = [name for name in keys if _CASE_NAME_PATTERN.search(split_words(name))]
    candidates = find_columns_by_name("case", keys) or case_names[:1]
    if not candidates or options.table_layout:
        id_names = [name for name in keys if _ID_NAME_PATTERN.search(split_words(name))]
        # A ticket number is more useful in a worklist than an internal id.
        id_names.sort(key=lambda name: split_words(name).endswith("id"))
        candidates += [*case_names, *id_names, *keys[:1]]
    return next(filter(is_unique, candidates), None)


def _find_export_columns(attributes: pd.DataFrame, statuses: list[str]) -> dict[str, str]:
    """Map the columns that hold a value as of the export to the reason for excluding them.

    If most columns with one prefix do, such as the time in each status, then all of them do. Those named
    after a status that no case currently has are found in this way.
    """
    reasons, names_by_prefix = find_final_value_columns(attributes, statuses), defaultdict(list)
    for name in attributes:
        if is_number(sample_strings(attributes[name])).all():
            names_by_prefix[split_words(name).partition(" ")[0]].append(name)
    for names in names_by_prefix.values():
        if len(reasons.keys() & names) > max(len(names) / 2, 3):
            reasons = dict.fromkeys(names, _LEAKAGE_REASON) | reasons
    return reasons


def _has_groups(texts: dict[str, Categories]) -> bool:
    """Return whether a column has short contiguous runs of equal values, as the case id of events does."""
    return any(
        len(column.codes) / 30 <= len(column.names) <= len(column.codes) / 1.2
        and np.count_nonzero(np.diff(column.codes)) < 1.05 * len(column.names)
        for column in texts.values()
    )


def _match_end_names(statuses: list[str]) -> list[str]:
    return match_statuses(END_STATUS, statuses) + match_statuses(RESOLVED_STATUS, statuses)


def _find_named_status(texts: dict[str, Categories]) -> str | None:
    """Return the column that is named as a status and has status values, or else has one of the two.

    The values tell a ticket's `State` from that of an address.
    """
    ranks = {}
    for name in columns.list_status_candidates(texts):
        values, words = texts[name].names.tolist(), split_words(name)
        has_name = columns.has_status_name(name)
        value_kind_count = bool(_match_end_names(values)) + bool(match_statuses(OPEN_STATUS, values))
        if has_name + value_kind_count >= 2:
            ranks[name] = (has_name, value_kind_count, -len(words))
    return max(ranks, key=ranks.__getitem__, default=None)


def _find_status_by_content(texts: dict[str, Categories], has_end: Array) -> str | None:
    """Return the column whose values best predict `has_end`, such as a numeric state code."""
    errors = {}
    for name in columns.list_status_candidates(texts):
        groups = pd.Series(has_end).groupby(texts[name].codes)
        error_count = np.minimum(groups.sum(), groups.size() - groups.sum()).sum()
        has_name = columns.has_status_name(name)
        baseline_error_count = min(has_end.sum(), (~has_end).sum())
        if (
            error_count < (0.5 if has_name else 1 - _MIN_STATUS_ACCURACY) * baseline_error_count
            and groups.ngroups <= len(has_end) / 2
        ):
            errors[name] = (not has_name, error_count)
    return min(errors, key=errors.__getitem__, default=None)


def _classify_statuses(
    layout: CasesLayout,
    table: pd.DataFrame,
    statuses: Categories,
    times: dict[str, Array],
    has_end: Array,
    options: Reading,
) -> CasesLayout:
    """Split the statuses into end and open ones: by `--end-activity`, by name, and by their closing dates.

    `statuses`, `times` and `has_end` describe a sample of `table`.
    """

    def list_dated_statuses(is_dated: Array) -> set[str]:
        return {name for name in statuses.names if is_dated[statuses.equals(name)].mean() > 0.5} - working

    names = to_categories(table[str(layout.status)], True, NULL_MARKERS).names.tolist()
    working = set(match_statuses(OPEN_STATUS, names))
    end_statuses, ends = set(columns.get_specified_end_statuses(names, options)), layout.end_milestones
    if set(options.end_activity) & set(names):
        if ends:
            # The file states that a status such as Rejected is an end if its rows have the closing date.
            end_statuses.update(
                match_statuses(END_STATUS_PREFIX, list_dated_statuses(~np.isnat(times[ends[-1]])))
            )
        # A date that an open status has too, such as the resolution before the closing, is not the end.
        ends = [name for name in ends if list_dated_statuses(~np.isnat(times[name])) <= end_statuses]
    else:
        end_statuses |= list_dated_statuses(has_end) if ends else set(_match_end_names(names))
    open_statuses = {*working, *statuses.names, *match_statuses(END_STATUS, names)} - end_statuses
    return replace(
        layout, end_milestones=ends, end_statuses=sorted(end_statuses), open_statuses=sorted(open_statuses)
    )


def _check_end_is_dated(layout: CasesLayout) -> None:
    if not layout.end_milestones and not (layout.end_statuses and layout.updated):
        statuses = format_list(map(repr, layout.end_statuses))
        subject = f"when the cases with the status {statuses} ended" if statuses else "which cases have ended"
        raise UserError(
            f"The table has one row per case, but no column tells {subject}. Export it again with the "
            "closing date, or name that column or the end statuses with --end-activity."
        )


def _describe_layout(layout: CasesLayout) -> str:
    rule = f"it has a date in {format_list(map(repr, layout.end_milestones))}"
    if layout.status:
        rule = f"its {layout.status!r} is {format_list(map(repr, layout.end_statuses))}"
    return (
        f"Each row is a case, with the milestones {format_list(map(repr, layout.milestones))}. "
        f"A case has ended if {rule}. Override that with --end-activity."
    )
