"""Detection of the `changelog` layout."""

import re
from dataclasses import replace
from itertools import permutations

import numpy as np
import pandas as pd

from harness.logs.diagnostics.record import ReadDiagnostics
from harness.logs.layouts.columns import STATUS_WORDS
from harness.logs.layouts.creation import find_creation_column, list_event_columns
from harness.logs.leakage import split_words
from harness.logs.read_options import Reading
from harness.logs.schema_inference.builder import infer_core_schema
from harness.logs.schema_inference.column_names import find_columns_by_name
from harness.logs.schema_inference.date_formats import infer_related_format, is_date_column, is_number
from harness.logs.schema_inference.time_columns import find_time_of_day_column
from zoo.data.events import Categories
from zoo.data.layouts.case_key import read_case_ids
from zoo.data.layouts.changelog import ChangelogLayout
from zoo.data.parsing.cells import NULL_MARKERS, to_categories
from zoo.data.parsing.column_names import is_same_column_name, resolve_column_name
from zoo.errors import UserError, format_list

# Patterns for the result of `split_words`.
_OWNER = r"(?:(?:case|current|issue|ticket|incident|bug|task|system|workflow|request) )*"
STATUS_NAME_PATTERN = re.compile(rf"{_OWNER}{STATUS_WORDS}(?: name| id)?")
_FIELD_PATTERN = re.compile(
    r"field|attribut|propert|\bprop\b|champ|feld|campo|veld|\bwhat\b|^element$|search option"
)
_NEW_PATTERN = re.compile(r"\b(?:new|to\b|tostring|tostat|after|added|neu|nach|nouv|nuev|nov[oa]|nuov|nieuw)")
_OLD_PATTERN = re.compile(r"\b(?:old|from|prev|before|removed|alt(?:er)?\b|von|vorher|ancien|anterior|oud)")
_VALUE_PATTERN = re.compile(r"value|wert|valeur|valor|waarde")
_SAMPLE_ROW_COUNT, _MAX_STATUS_COUNT, _MAX_FIELD_COUNT = 10_000, 100, 20
# The fraction of changes whose old value must equal the new value of the preceding change.
_MIN_CHAINED_FRACTION = 0.7


def detect_changelog(
    table: pd.DataFrame, options: Reading, diagnostics: ReadDiagnostics
) -> ChangelogLayout | None:
    """Detect a field column that names the status, or two columns with the old and the new status."""
    is_requested = options.table_layout == "changelog"
    sample = {name: to_categories(table[name].head(_SAMPLE_ROW_COUNT), True, NULL_MARKERS) for name in table}
    activity_columns = find_columns_by_name("activity", list(sample))
    field_name, status_field = _find_field_column(sample, options)
    if field_name:
        is_status = sample.pop(field_name).equals(status_field)
        sample = {name: column[is_status] for name, column in sample.items()}
    # A table with an activity column is an event log, even if it also records the changed values.
    if not is_requested and any(len(sample[name].names) > 2 for name in activity_columns if name in sample):
        return None
    values = {
        name: set(column.names[np.unique(column.codes[column.codes >= 0])]) for name, column in sample.items()
    }
    values = {name: names for name, names in values.items() if 0 < len(names) <= _MAX_STATUS_COUNT}
    values = {name: names for name, names in values.items() if not is_date_column(table[name].head(100))}
    candidates: list[tuple[str | None, str | None]] = [*_list_value_pairs(values, field_name is not None)]
    if not field_name and not options.activity:
        _check_no_unknown_field_column(sample, candidates)
    if field_name and (is_requested or _FIELD_PATTERN.search(split_words(field_name))):
        candidates += [(None, name) for name in _list_new_value_columns(values)]
    elif is_requested and not field_name:
        candidates.append((None, options.activity))
    if options.activity and not is_same_column_name(options.activity, status_field):
        candidates = [pair for pair in candidates if is_same_column_name(str(pair[1]), options.activity)]

    for old_value, new_value in candidates:
        try:
            layout = _build_layout(table, options, field_name, status_field, old_value, new_value)
        except UserError:
            # Without conventional names, the pair is too weak a reason to reject the table as a changelog.
            if is_requested or field_name or _OLD_PATTERN.search(split_words(old_value or "")):
                raise
            continue
        # Beside an activity column, a pair such as sender and receiver needs a status name to be the status.
        is_named = is_requested or field_name or re.search(STATUS_WORDS, split_words(str(new_value)))
        if activity_columns and not is_named:
            continue
        if not old_value or _is_chained(table.head(_SAMPLE_ROW_COUNT), layout):
            return _select_fields(table, layout, diagnostics)
    if is_requested:
        raise UserError(
            "--table-layout changelog requires a column with the new status, or a field column and a value "
            f"column. Set --activity to the column of new values: {format_list(map(repr, table.columns))}."
        )
    return None


def _find_field_column(sample: dict[str, Categories], options: Reading) -> tuple[str | None, str]:
    """Return the column that names the changed field, and the name of the status in it."""
    for name in sorted(sample, key=lambda name: not _FIELD_PATTERN.search(split_words(name))):
        column = sample[name]
        if len(column.names) > 10 * _MAX_STATUS_COUNT:
            continue
        fields = [text for text in column.names if STATUS_NAME_PATTERN.fullmatch(split_words(text))]
        if (
            options.activity
            and options.activity not in sample
            and column.equals(options.activity).mean() > 0.02
        ):
            fields = [options.activity]
        if fields:
            return name, max(fields, key=lambda text: column.equals(text).sum())
    return None, ""


def _check_no_unknown_field_column(
    sample: dict[str, Categories], pairs: list[tuple[str | None, str | None]]
) -> None:
    """Reject a changelog of several fields, none of which is named like a status."""
    old_names = [split_words(str(old)) for old, _ in pairs]
    if not any(_OLD_PATTERN.search(words) and not re.search(STATUS_WORDS, words) for words in old_names):
        return
    for name, column in sample.items():
        if _FIELD_PATTERN.search(split_words(name)) and len(column.names):
            raise UserError(
                f"The table is a changelog, but no field in column {name!r} is named like a status. "
                f"Set --activity to the field that holds it: {format_list(map(repr, column.names), 10)}."
            )


def _list_value_pairs(values: dict[str, set[str]], has_field_column: bool) -> list[tuple[str, str]]:
    """List the (old, new) column pairs that may hold statuses, the most likely first."""
    words = {name: split_words(name) for name in values}
    status_columns = {name for name in values if re.search(STATUS_WORDS, words[name])}

    def has_conventional_names(old: str, new: str) -> bool:
        return bool(_OLD_PATTERN.search(words[old]) and _NEW_PATTERN.search(words[new]))

    pairs = [
        (old, new)
        for old, new in permutations(values, 2)
        if has_conventional_names(old, new) or len(values[old] & values[new]) > max(len(values[old]) / 2, 1)
        # Beside a status column, a pair such as `from_team` and `to_team` is not the status.
        if has_field_column or not status_columns or {old, new} <= status_columns
    ]
    return sorted(pairs, key=lambda pair: (_is_numeric(values[pair[1]]), not has_conventional_names(*pair)))


def _list_new_value_columns(values: dict[str, set[str]]) -> list[str]:
    """List the columns that are named like a new value, with text before numeric ids."""
    words = {name: split_words(name) for name in values if not _OLD_PATTERN.search(split_words(name))}
    names = [name for name in words if _NEW_PATTERN.search(words[name]) or _VALUE_PATTERN.search(words[name])]
    return sorted(names, key=lambda name: (_is_numeric(values[name]), not _NEW_PATTERN.search(words[name])))


def _is_numeric(values: set[str]) -> bool:
    return bool(is_number(list(values)).all())


def _build_layout(
    table: pd.DataFrame,
    options: Reading,
    field_name: str | None,
    status_field: str,
    old_value: str | None,
    new_value: str | None,
) -> ChangelogLayout:
    """Find the case and timestamp columns among the remaining ones."""
    table = table.drop(columns=[name for name in (field_name, old_value) if name])
    if new_value:
        new_value = resolve_column_name(new_value, list(table.columns))
    schema = infer_core_schema(table, replace(options, activity=new_value), ReadDiagnostics())
    others = [name for name in table if name not in schema.required_columns]
    time_of_day = schema.time_of_day_columns.get(schema.timestamp)
    return ChangelogLayout(
        case=schema.case,
        activity=status_field or schema.activity,
        timestamp=schema.timestamp,
        formats=schema.formats,
        new_value=schema.activity,
        old_value=old_value,
        field_name=field_name,
        time_of_day=time_of_day or find_time_of_day_column(table, schema.timestamp, others, False),
    )


def _list_status_changes(table: pd.DataFrame, layout: ChangelogLayout) -> pd.DataFrame:
    """Return the `case`, `time`, `old` and `new` status of each status change, in chronological order."""
    changes = pd.DataFrame(
        {"case": read_case_ids(table[layout.case])[0], "time": layout.read_change_times(table)}
    )
    for key, name in (("old", layout.old_value), ("new", layout.new_value)):
        changes[key] = to_categories(table[name], True, NULL_MARKERS).text() if name else None
    if layout.field_name:
        changes = changes[to_categories(table[layout.field_name], True).equals(layout.activity)]
    return changes.dropna(subset=["time", "new"]).sort_values("time", kind="stable")


def _is_chained(table: pd.DataFrame, layout: ChangelogLayout) -> bool:
    """Return whether a change's old value is usually the new value of the case's preceding change."""
    changes = _list_status_changes(table, layout).drop_duplicates(["case", "time"], keep=False)
    previous = changes.groupby("case")["new"].shift()
    if previous.isna().all():
        return bool(_OLD_PATTERN.search(split_words(str(layout.old_value))))
    is_chained = (changes["old"] == previous)[previous.notna()]
    return bool(
        is_chained.mean() >= _MIN_CHAINED_FRACTION and (changes["old"] != changes["new"]).mean() > 0.1
    )


def _select_fields(
    table: pd.DataFrame, layout: ChangelogLayout, diagnostics: ReadDiagnostics
) -> ChangelogLayout:
    """Add the `_MAX_FIELD_COUNT` most frequently changed fields to `layout`, and report the others."""
    if not layout.field_name:
        return layout
    column = to_categories(table[layout.field_name], True)
    counts = np.bincount(column.codes[column.codes >= 0], minlength=len(column.names))
    names = [name for name in column.names[np.argsort(-counts, kind="stable")] if name != layout.activity]
    fields = [name for name in names if name not in layout.required_columns][:_MAX_FIELD_COUNT]
    if skipped := [name for name in names if name not in fields]:
        diagnostics.warnings.append(
            f"The {len(fields)} most frequently changed fields are attributes. Skipped the changes of "
            f"{format_list(map(repr, skipped), 5)}."
        )
    return replace(layout, fields=fields)


def add_case_columns(
    table: pd.DataFrame, layout: ChangelogLayout, options: Reading, diagnostics: ReadDiagnostics
) -> ChangelogLayout:
    """Add the creation time and the final values to `layout`. `table` includes the case table's columns."""
    cases, times = read_case_ids(table[layout.case])[0], layout.read_change_times(table)
    others = table.drop(columns=layout.required_columns)
    event_columns = list_event_columns(others[~np.isnat(times)], cases[~np.isnat(times)])
    case_columns = [name for name in others if name not in event_columns]
    date_format = layout.formats[layout.timestamp]
    created_at = find_creation_column(table, cases, times, case_columns, date_format, options.created_at)
    if created_at:
        formats = layout.formats | {created_at: infer_related_format(table[created_at], date_format)}
        layout = replace(layout, created_at=created_at, formats=formats)
    elif layout.old_value and options.created_at != "none":
        diagnostics.warnings.append(
            "The changelog has no creation time, so a case starts at its first change. "
            "Set --created-at, or add the creation times with --case-table."
        )

    final_value_columns = {}
    for field in (layout.activity, *layout.fields):
        field_words = STATUS_WORDS if field == layout.activity else re.escape(split_words(field))
        matches = (name for name in case_columns if re.fullmatch(_OWNER + field_words, split_words(name)))
        if column := next(matches, None):
            final_value_columns[field] = column
    changes = _list_status_changes(table, layout)
    last_counts = changes.drop_duplicates("case", keep="last")["new"].value_counts()
    is_final = last_counts > changes["new"].value_counts()[last_counts.index] / 2
    initial_statuses = changes.drop_duplicates("case")["old"].mode()
    return replace(
        layout,
        event_columns=[name for name in event_columns if name != created_at],
        final_value_columns=final_value_columns,
        final_statuses=sorted(last_counts.index[is_final]),
        initial_status=next(iter(initial_statuses), layout.initial_status),
    )
