"""Selection of the case, activity and timestamp columns: from the options, by name, and then by content."""

import re
import shlex
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from harness.logs.diagnostics.record import ReadDiagnostics
from harness.logs.read_options import Reading
from harness.logs.schema_inference.column_names import REQUIRED_ROLES, find_columns_by_name
from harness.logs.schema_inference.date_formats import is_date_column, is_number, is_time_of_day_column
from zoo import limits
from zoo.data.events import Array
from zoo.data.parsing.cells import NULL_MARKERS, factorize_strings, to_categories
from zoo.data.parsing.column_names import normalize_column_name, resolve_column_name
from zoo.data.parsing.timestamps import DATE_ORDERS, parse_timestamps
from zoo.errors import UserError, format_list

_SAMPLE_ROW_COUNT = 50_000
# Name fragments that break ties between columns whose content suits the same role.
_ROLE_NAME_PATTERNS = {
    "case": re.compile(r"case|ticket|incident|issue|order|claim|request|number|(?:id|no|nr|key|ref)$"),
    "activity": re.compile(
        r"a[ck]tivi|state|status|step|stage|phase|event|action|task|operation"
        r"|zustand|schritt|statut|[eé]tat$|[eé]tap|estado|stato$"
    ),
    "timestamp": re.compile(r"updat|chang|modif|event|stamp|logged|occur|complet|finish|end"),
}
_RESOURCE_NAME_PATTERN = re.compile(r"user|agent|resource|owner|assign|group|team|employee|operator|by$")
# The names of a person who makes a change. Such a column is the case only if there is no other candidate.
_PERSON_NAME_PATTERN = re.compile(r"auth?or|auteur|actor|user|usuario|agent|assignee|bearbeiter|by(?:id)?$")
# Columns that change during a case, but do not say what happened: a rating, or the value before a change.
_NON_ACTIVITY_NAME_PATTERN = re.compile(
    r"priorit|priorid|severity|urgenc|impact|author|^(?:from|old|prev)|(?:from|old|before)$"
)
_ID_NAME_PATTERN = re.compile(r"(?:id|key|code)$")
# A workflow engine leaves the name of a gateway or event empty, but never its id.
_ENGINE_ID_BY_NAME = {"actname": "actid", "activityname": "activityid", "flownodename": "flownodeid"}
# A case candidate is rejected if its `_compute_start_regularity` is this much below that of another.
_MAX_REGULARITY_DEFICIT = 0.4
# A case spans less than this fraction of the log. A customer or product id recurs throughout the log.
_MAX_CASE_SPAN_FRACTION = 0.3


def find_required_columns(table: pd.DataFrame, options: Reading, diagnostics: ReadDiagnostics) -> list[str]:
    """Return the names of the case, activity and timestamp columns.

    Raises:
        UserError: If a role has no unique candidate. The message lists the candidates.
    """
    columns, explicit_columns = list(table.columns), {}
    for role in REQUIRED_ROLES:
        if name := getattr(options, role):
            if reason := diagnostics.unusable_columns.get(name):
                raise UserError(f"Column {name!r} cannot be the {role}: {reason}. Change --{role}.")
            explicit_columns[role] = resolve_column_name(name, columns)
    unassigned_columns = [column for column in columns if column not in explicit_columns.values()]
    candidates = {role: find_columns_by_name(role, unassigned_columns) for role in REQUIRED_ROLES}
    candidates |= {role: [column] for role, column in explicit_columns.items()}
    sample = _TableSample(table.head(_SAMPLE_ROW_COUNT))
    if "timestamp" not in explicit_columns:
        candidates["timestamp"] = sample.find_timestamps_by_name(unassigned_columns, candidates["case"])
    if "activity" not in explicit_columns and len(candidates["activity"]) == 1:
        candidates["activity"] = [_prefer_engine_id(table, candidates["activity"][0], diagnostics)]
    unmatched_roles = [role for role in REQUIRED_ROLES if not candidates[role]]
    for role in unmatched_roles:
        available = [column for column in unassigned_columns if [column] not in candidates.values()]
        candidates[role] = sample.find_by_content(role, available, next(iter(candidates["case"]), None))
    if unresolved_roles := [role for role in REQUIRED_ROLES if len(candidates[role]) != 1]:
        causes = " ".join(_format_candidates(role, candidates[role]) for role in unresolved_roles)
        raise UserError(
            f"{causes} Set {' and '.join(f'--{role}' for role in unresolved_roles)}. "
            f"The columns are {format_list(map(repr, columns))}."
        )
    selected = [candidates[role][0] for role in REQUIRED_ROLES]
    if len(set(selected)) < len(REQUIRED_ROLES):
        raise UserError(f"--case, --activity and --timestamp must differ, got {format_list(selected)}.")
    if unmatched_roles:
        inferred_options = _format_role_options(unmatched_roles, candidates)
        diagnostics.warnings.append(f"Inferred these options from the column values: {inferred_options}.")
    return selected


def varies_within_cases(table: pd.DataFrame, case_column: str, column: str) -> bool:
    """Return whether `column` has several values in at least 5% of the multi-row cases of a sample."""
    return _TableSample(table.head(_SAMPLE_ROW_COUNT)).varies_within(case_column, column)


def is_case_attribute(table: pd.DataFrame, case_column: str, column: str) -> bool:
    """Return whether `column` is constant, or always missing, in over 95% of a sample's multi-row cases."""
    sample = table[[case_column, column]].head(_SAMPLE_ROW_COUNT)
    is_missing = to_categories(sample[column], True, NULL_MARKERS).codes < 0
    tables = sample, sample.assign(**{column: is_missing})
    return not any(varies_within_cases(rows, case_column, column) for rows in tables)


def _prefer_engine_id(table: pd.DataFrame, column: str, diagnostics: ReadDiagnostics) -> str:
    """Return the engine's activity id column if the name `column` has empty cells, and else `column`."""
    id_name = _ENGINE_ID_BY_NAME.get(normalize_column_name(column))
    id_column = next((name for name in table.columns if normalize_column_name(name) == id_name), None)
    if not id_column or (to_categories(table[column], True, NULL_MARKERS).codes >= 0).all():
        return column
    diagnostics.warnings.append(f"Column {column!r} has empty cells, so the activity is {id_column!r}.")
    return id_column


def _format_candidates(role: str, columns: list[str]) -> str:
    if columns:
        return f"The {role} column could be {format_list(map(repr, columns), 5)}."
    return f"No {role} column was detected."


def _format_role_options(roles: list[str], candidates: dict[str, list[str]]) -> str:
    """Format a shell-quoted `--role COLUMN` option for each of `roles`, with its only candidate."""
    return " ".join(f"--{role} {shlex.quote(candidates[role][0])}" for role in roles)


def _select_preferred_columns(columns: list[str], preferred: list[str]) -> list[str]:
    """Return the `columns` that are in `preferred`, or all of them if none is."""
    return [column for column in columns if column in preferred] or columns


def _avoid_names(pattern: re.Pattern[str], columns: list[str]) -> list[str]:
    """Return the `columns` whose name does not match `pattern`, or all of them if every name does."""
    return [column for column in columns if not pattern.search(normalize_column_name(column))] or columns


def _prefer_matching_names(role: str, columns: list[str]) -> list[str]:
    """Return the `columns` whose name suggests `role`, or all of them if none does."""
    pattern = _ROLE_NAME_PATTERNS[role]
    return [column for column in columns if pattern.search(normalize_column_name(column))] or columns


@dataclass(frozen=True, eq=False)
class _TableSample:
    """The first rows of a log, with heuristics that infer column roles from their values."""

    table: pd.DataFrame

    @cached_property
    def date_columns(self) -> list[str]:
        return [column for column in self.table.columns if is_date_column(self.table[column])]

    def varies_within(self, group_column: str, column: str, min_fraction: float = 0.05) -> bool:
        """Return whether `column` has several values in `min_fraction` or more of the multi-row groups."""
        groups, values = self._factorize_column(group_column) + 1, self._factorize_column(column)
        is_multi_row = np.bincount(groups) > 1
        pairs = np.unique((groups * len(groups) + values)[values >= 0])
        is_varying = np.bincount(pairs // len(groups), minlength=len(is_multi_row)) > 1
        return bool(not is_multi_row.any() or is_varying[is_multi_row].mean() >= min_fraction)

    def find_timestamps_by_name(self, columns: list[str], case_candidates: list[str]) -> list[str]:
        """Return the best name matches for the timestamp, avoiding time-of-day and case-constant columns."""
        fallback: list[str] = []
        while matches := find_columns_by_name("timestamp", columns):
            dates = [name for name in matches if not is_time_of_day_column(self.table[name])]
            dates = dates if self.date_columns else matches
            if len(dates) > 1:
                dates = _select_preferred_columns(dates, self.date_columns)
            fallback = fallback or dates
            if len(case_candidates) == 1:
                dates = [column for column in dates if self.varies_within(case_candidates[0], column)]
            if dates:
                return dates
            columns = [column for column in columns if column not in matches]
        return fallback

    def find_by_content(self, role: str, columns: list[str], case_column: str | None) -> list[str]:
        """Return the `columns` whose values suit `role`, the most likely first."""
        if role == "case":
            return self._find_case_columns([name for name in columns if name not in self.date_columns])
        event_level_columns = [
            name for name in columns if not case_column or self.varies_within(case_column, name, 0.5)
        ]
        if role == "timestamp":
            dates = [column for column in columns if column in self.date_columns]
            return _prefer_matching_names(role, _select_preferred_columns(dates, event_level_columns))
        return self._find_activity_columns(
            [column for column in event_level_columns if column not in self.date_columns]
        )

    def _factorize_column(self, column: str) -> Array:
        return pd.factorize(self.table[column].array)[0]

    def _find_case_columns(self, columns: list[str]) -> list[str]:
        """Return the high-cardinality columns whose equal values are contiguous or close in time."""
        cardinalities, contiguous_columns, short_span_columns = {}, [], []
        for column in columns:
            codes = to_categories(self.table[column], True, NULL_MARKERS).codes
            cardinalities[column] = cardinality = len(np.unique(codes))
            if (codes < 0).mean() < 0.01 and max(2, len(codes) / 1000) <= cardinality <= len(codes) / 1.2:
                if np.count_nonzero(np.diff(codes)) < 1.05 * cardinality:
                    contiguous_columns.append(column)
                elif self._compute_span_fraction(codes) < _MAX_CASE_SPAN_FRACTION:
                    short_span_columns.append(column)
        ranked = sorted([*contiguous_columns, *short_span_columns], key=lambda name: -cardinalities[name])
        ranked = [column for column in ranked if 10 * cardinalities[column] > cardinalities[ranked[0]]]
        if len(ranked) > 1:
            # In a table that is sorted by time, the author of a burst of changes is contiguous too.
            scores = {column: self._compute_start_regularity(column) for column in ranked}
            ranked = [
                name for name in ranked if scores[name] > max(scores.values()) - _MAX_REGULARITY_DEFICIT
            ]
        ranked = _select_preferred_columns(_avoid_names(_PERSON_NAME_PATTERN, ranked), contiguous_columns)
        return self._merge_equivalent_columns(_prefer_matching_names("case", ranked))

    def _compute_start_regularity(self, case_column: str) -> float:
        """Compute the largest excess of a value's frequency in the cases' first rows over that in all rows.

        It is high for a real case id, because most cases start with the same activity.
        """
        order = np.arange(len(self.table)) if self._time_ranks is None else np.argsort(self._time_ranks.array)
        first_rows = order[np.unique(self._factorize_column(case_column)[order], return_index=True)[1]]
        excesses = [0.0]
        for column in self.table.columns:
            counts = np.bincount(codes := self._factorize_column(column) + 1)
            first_counts = np.bincount(codes[first_rows], minlength=len(counts))
            excesses.append((first_counts / len(first_rows) - counts / len(codes)).max())
        return max(excesses)

    def _merge_equivalent_columns(self, columns: list[str]) -> list[str]:
        """Drop the `columns` that group the rows as the first one does, such as a key and a number."""
        return columns[:1] + [name for name in columns[1:] if self._has_different_groups(columns[0], name)]

    def _has_different_groups(self, left_column: str, right_column: str) -> bool:
        return self.varies_within(left_column, right_column) or self.varies_within(right_column, left_column)

    def _compute_span_fraction(self, codes: Array) -> float:
        """Compute the median span of time ranks among rows with equal `codes`, as a fraction of the total."""
        if (ranks := self._time_ranks) is None:
            return 1.0
        groups = ranks.groupby(codes)
        spans = (groups.max() - groups.min())[groups.size() > 1]
        return float(spans.median() / max(ranks.max() - ranks.min(), 1))

    @cached_property
    def _time_ranks(self) -> pd.Series | None:
        """The rank of each row in the date column with the most distinct values."""
        if not self.date_columns:
            return None
        column = max(self.date_columns, key=lambda name: self._factorize_column(name).max())
        codes, strings = factorize_strings(self.table[column])
        candidates = (parse_timestamps(strings, order) for order in DATE_ORDERS)
        return pd.Series(min(candidates, key=lambda times: np.isnat(times).sum())[codes]).rank()

    def _find_activity_columns(self, columns: list[str]) -> list[str]:
        """Return the low-cardinality, over 99% non-null text columns, except resources and times of day."""
        cardinalities, max_cardinality = {}, min(limits.MAX_ACTIVITIES, len(self.table) / 2)
        for column in columns:
            values = to_categories(self.table[column], True, NULL_MARKERS)
            if (values.codes >= 0).mean() > 0.99 and 2 <= len(values.names) <= max_cardinality:
                is_text = is_number(values.names.tolist()).mean() < 0.5
                name = normalize_column_name(column)
                is_excluded = _RESOURCE_NAME_PATTERN.search(name) or _NON_ACTIVITY_NAME_PATTERN.search(name)
                if is_text and not is_excluded and not is_time_of_day_column(self.table[column]):
                    cardinalities[column] = len(values.names)
        ranked = _prefer_matching_names("activity", sorted(cardinalities, key=cardinalities.__getitem__))
        # Of an activity's id and its name, the name is used.
        names = _avoid_names(_ID_NAME_PATTERN, ranked)
        is_equivalent = len(names) == 1 and len(self._merge_equivalent_columns([*names, *ranked])) == 1
        return names if is_equivalent else ranked
