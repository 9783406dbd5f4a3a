"""Detection of the lifecycle column, which marks a row as the start or the completion of an activity."""

import numpy as np
import pandas as pd

from harness.logs.diagnostics.record import ReadDiagnostics
from harness.logs.schema_inference.column_names import find_optional_column
from harness.logs.schema_inference.roles import varies_within_cases
from zoo.data.events import Array
from zoo.data.parsing.cells import NULL_MARKERS, to_categories
from zoo.data.schema import Schema

_START_TRANSITIONS = {"start", "started", "begin"}
_END_TRANSITIONS = {"complete", "completed", "end", "ended", "finish", "finished"}
# The transitions above, and the rest of the XES lifecycle model.
_KNOWN_TRANSITIONS = {
    *(*_START_TRANSITIONS, *_END_TRANSITIONS, "schedule", "assign", "reassign", "suspend"),
    *("resume", "withdraw", "unknown", "autoskip", "manualskip"),
    *("ate_abort", "pi_abort", "abort_activity", "abort_case"),
}
_SAMPLE_ROW_COUNT = 2_000


def infer_lifecycle_column(
    table: pd.DataFrame, schema: Schema, columns: list[str], diagnostics: ReadDiagnostics
) -> str | None:
    """Find the lifecycle column among `columns`, by its name or else by its start and complete values."""
    if column := find_optional_column("lifecycle", None, columns):
        # A case-level value, such as won or lost, is an attribute, and must go through leakage detection.
        is_standard = set(map(str.casefold, list_transitions(table[column], True))) <= _KNOWN_TRANSITIONS
        return column if is_standard or varies_within_cases(table, schema.case, column) else None
    for column in columns:
        if _has_paired_transitions(table.head(_SAMPLE_ROW_COUNT), schema, column):
            diagnostics.warnings.append(
                f"Column {column!r} contains start and complete transitions, so it is appended to the "
                "activity. Pass --lifecycle none to disable this."
            )
            return column
    return None


def list_transitions(column: pd.Series, strip_whitespace: bool) -> list[str]:
    """List the case-insensitively distinct values of `column`, each in its most frequent letter case."""
    values = to_categories(column, strip_whitespace, NULL_MARKERS)
    counts = np.bincount(values.codes[values.codes >= 0], minlength=len(values.names))
    names_by_frequency = values.names[np.argsort(counts, kind="stable")]
    return sorted({name.casefold(): name for name in names_by_frequency}.values())


def _has_paired_transitions(sample: pd.DataFrame, schema: Schema, column: str) -> bool:
    """Return whether at least 80% of `column` are known transitions, and half of the starts also complete."""
    if pd.api.types.is_numeric_dtype(sample[column]):
        return False
    values = to_categories(sample[column], True, NULL_MARKERS)

    def match_rows(transitions: set[str]) -> Array:
        return values.equals(*(name for name in values.names if name.casefold() in transitions))

    is_start = match_rows(_START_TRANSITIONS)
    if not is_start.any() or match_rows(_KNOWN_TRANSITIONS).mean() < 0.8:
        return False
    groups = sample.groupby([schema.case, schema.activity], observed=True, dropna=False).ngroup().to_numpy()
    return bool(np.isin(groups[is_start], groups[match_rows(_END_TRANSITIONS)]).mean() >= 0.5)
