"""Column name matching that ignores letter case, whitespace and punctuation."""

import re
import unicodedata
from collections.abc import Sequence

import pandas as pd

from zoo.errors import UserError, format_list, make_unknown_name_error


def normalize_column_name(name: str) -> str:
    """Case-fold `name` and remove all characters except letters and digits."""
    return re.sub(r"[\W_]+", "", name.casefold())


def fold_text(text: str) -> str:
    """Case-fold `text` and remove its accents."""
    characters = unicodedata.normalize("NFKD", text.casefold())
    return "".join(character for character in characters if not unicodedata.combining(character))


def is_same_column_name(first_name: str, second_name: str) -> bool:
    """Return whether two column names are equal after `normalize_column_name`."""
    return normalize_column_name(first_name) == normalize_column_name(second_name)


def deduplicate_names(names: Sequence[str]) -> list[str]:
    """Make `names` unique by numbering the duplicates: `Labels`, `Labels (2)`."""
    unique_names: dict[str, None] = {}
    for name in names:
        candidate, occurrence = name, 1
        while candidate in unique_names:
            occurrence += 1
            candidate = f"{name} ({occurrence})"
        unique_names[candidate] = None
    return list(unique_names)


def strip_duplicate_suffix(name: str) -> str:
    """Remove a suffix such as ` (2)` that `deduplicate_names` appended."""
    return re.sub(r" \(\d+\)$", "", name)


def rename_matching_columns(table: pd.DataFrame, expected_names: Sequence[str]) -> pd.DataFrame:
    """Rename the columns that match a missing name in `expected_names`, such as `Score` to `score`."""
    columns = table.columns.tolist()
    unmatched_columns = [name for name in columns if name not in expected_names]
    renames: dict[str, str] = {}
    for name in (name for name in expected_names if name not in columns):
        matches = [column for column in unmatched_columns if is_same_column_name(str(column), name)]
        if len(matches) > 1:
            candidates = format_list(map(repr, matches))
            raise UserError(f"Column {name!r} is ambiguous: it could be {candidates}. Keep only one of them.")
        renames |= dict.fromkeys(matches, name)
    return table.rename(columns=renames) if renames else table


def resolve_column_name(name: str, columns: Sequence[str]) -> str:
    """Return the one entry of `columns` that matches `name`, exactly if possible, or raise a `UserError`."""
    if name in columns:
        return name
    matches = [column for column in columns if is_same_column_name(column, name)]
    if len(matches) != 1:
        raise make_unknown_name_error("column", name, columns)
    return matches[0]
