"""Detects the columns of a case table that hold only their value at the time of the export."""

import re
from collections import Counter
from collections.abc import Collection

import numpy as np
import pandas as pd

from harness.logs.leakage import OUTCOME_NAME_PATTERN, PLANNED_NAME_PATTERN, split_words
from harness.logs.schema_inference.date_formats import is_date_column, is_number
from zoo.data.parsing.cells import factorize_strings, get_non_blank_strings, to_categories
from zoo.data.parsing.timestamps import DATE_ORDERS, NAT, parse_timestamps

_COUNTED_NOUN = (
    r"\b(?:comments?|contr\w*|reassign\w*|assignments?|mod|attachments?|watch\w*|votes?|work ?logs?|repl\w+"
    r"|updates?|touch\w*|steps?|transitions?|messages?|interactions?|follow ?ups?|suivis?|kommentare?"
    r"|stations|revs?|revisions?|hops|escalations?)\b"
)
# Fields that ticket systems overwrite while a case is open, in English, German, French, Spanish,
# Portuguese, Italian and Dutch.
_MUTABLE_NAME_PATTERN = re.compile(
    r"\b(?:status|statut|stato|estado|etat|zustand|active|board column|sprint|log work|work notes"
    r"|assignee|assigned|assignment group|owner|technician|technicien|tecnico|bearbeiter|zugewiesen\w*"
    r"|attribue|assigne|asignad[oa]|responsable|responsavel|atribuido|assegnat\w+|behandelaar"
    r"|updated?|modified|changed?(?= (?:date|by|at|on|time)\b)|last|latest|current|aktualisiert|geandert"
    r"|letzte\w*|derniere|ultima|time spent|(?:time|days|hours) (?:in|to)|time worked|elapsed|remaining"
    r"|(?:total|wait|hold|business|calendar|lead|reply|response) (?:time|duration|stc)|duration|dauer|duree"
    r"|resolution|cloture|losung|resolucion|cierre|resolucao|fechamento|risoluzione|chiusura)\b"
    r"|^(?:case |ticket |issue |incident |system |hold )?(?:state|stage|phase|reason|age|comments?)(?: id)?$"
)
_UNRELATED_NAME_PATTERN = re.compile(r"\b(?:marital|civil|employment|customer|vip|last name|original)\b")
_CREATION_NAME_PATTERN = re.compile(r"\b(?:first|initial|opened by|created by)$|^initial\b")
_TOTAL_REASON = "leakage: a total over the whole case, as of the export"
_MIN_LATER_FRACTION = 0.05
_SAMPLE_ROW_COUNT = 5_000
_TOLERANCE = np.timedelta64(1, "m")


def find_final_value_columns(
    table: pd.DataFrame,
    statuses: Collection[str] = (),
    changed_fields: Collection[str] = (),
    start_times: np.ndarray | None = None,
) -> dict[str, str]:
    """Map each column of `table` whose value was unknown at a case's start to the reason for excluding it.

    Args:
        table: The candidate columns, with one value per case. It has no case id or creation time column.
        statuses: The process's statuses. A numeric column named after one is a total for that status.
        changed_fields: The names of the fields that are known to change during a case.
        start_times: The start of each row's case, as datetime64. Without it, dates are judged by name only.
    """
    status_pattern, field_pattern = map(_compile_phrases, (statuses, changed_fields))
    reasons = {}
    for name, column in table.items():
        words, sample = (
            split_words(str(name).removeprefix("case:")),
            get_non_blank_strings(column)[:_SAMPLE_ROW_COUNT],
        )
        if not sample or PLANNED_NAME_PATTERN.search(words) or _CREATION_NAME_PATTERN.search(words):
            continue
        is_numeric = is_number(sample).all()
        if field_pattern.search(words) and not _UNRELATED_NAME_PATTERN.search(words):
            reasons[str(name)] = "leakage: the field changes during a case, and this is its last value"
        elif is_numeric and (status_pattern.search(words) or re.search(_COUNTED_NOUN, words)):
            reasons[str(name)] = _TOTAL_REASON
        elif _has_mutable_name(words):
            reasons[str(name)] = "probable leakage: one value per case, as of the export"
        elif not is_numeric and start_times is not None and _has_later_dates(column, start_times):
            reasons[str(name)] = "leakage: a date after the case's start"
    # Numeric columns that share a prefix with several totals, such as `wf_open`, are totals as well.
    prefixes = Counter(
        split_words(name).partition(" ")[0] for name in reasons if reasons[name] == _TOTAL_REASON
    )
    for name in table.columns.difference(list(reasons)):
        prefix, *suffix = split_words(name).split() or [""]
        member_count = sum(split_words(other).startswith(f"{prefix} ") for other in table.columns)
        is_member = suffix and prefixes[prefix] >= max(3, member_count / 2)
        if is_member and is_number(get_non_blank_strings(table[name])).all():
            reasons[name] = _TOTAL_REASON
    return reasons


def _compile_phrases(names: Collection[str]) -> re.Pattern[str]:
    """Compile a pattern that matches any of `names` as whole words, and nothing if there are none."""
    phrases = [re.escape(words) for words in map(split_words, names) if words]
    return re.compile(rf"\b(?:{'|'.join(phrases)})\b" if phrases else r"(?!)")


def _has_mutable_name(words: str) -> bool:
    is_match = _MUTABLE_NAME_PATTERN.search(words) or OUTCOME_NAME_PATTERN.search(words)
    return bool(is_match) and not _UNRELATED_NAME_PATTERN.search(words)


def _has_later_dates(column: pd.Series, start_times: np.ndarray) -> bool:
    """Return whether `column` has dates, of which over 5% are after `start_times` in every date order."""
    rows = np.flatnonzero(to_categories(column).codes >= 0)
    rows = rows[:: len(rows) // _SAMPLE_ROW_COUNT + 1]
    if not is_date_column(column.iloc[rows]):
        return False
    codes, strings = factorize_strings(column.iloc[rows])
    candidates = [np.append(parse_timestamps(strings, order), NAT)[codes] for order in DATE_ORDERS]
    max_count = max((~np.isnat(times)).sum() for times in candidates)
    return all(
        (times > start_times[rows] + _TOLERANCE).sum() > _MIN_LATER_FRACTION * max_count
        for times in candidates
        if (~np.isnat(times)).sum() == max_count
    )
