"""Case keys that consist of several columns, or that differ in type between two tables."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from zoo.data.events import Array
from zoo.data.parsing.cells import factorize_strings, to_categories

_SEPARATOR = " / "


def add_case_key(table: pd.DataFrame, case_column: str, key_columns: Sequence[str]) -> pd.DataFrame:
    """Add `case_column`, with the joined values of `key_columns`. It is missing where all of them are."""
    if not key_columns:
        return table
    parts = [pd.Series(to_categories(table[name], True).text(), dtype="str") for name in key_columns]
    # Escaping keeps the keys ("a / b", "c") and ("a", "b / c") distinct.
    keys, *other_parts = (part.fillna("").str.replace(_SEPARATOR, r" \/ ") for part in parts)
    for part in other_parts:
        keys = keys + _SEPARATOR + part
    return table.assign(**{case_column: keys.mask(keys == _SEPARATOR * len(other_parts)).array})


def read_case_ids(column: pd.Series) -> tuple[Array, pd.Index]:
    """Return each row's code (-1 if missing), and the unique case ids in order of first appearance.

    An integer id that was exported as a float, such as `11887.0`, loses its decimal part.
    """
    codes, strings = factorize_strings(column)
    ids = pd.Index(strings, dtype="str").str.replace(r"^(\d+)\.0$", r"\1", regex=True)
    id_codes, unique_ids = ids.where(ids != "").factorize()
    return np.append(id_codes, -1)[codes], unique_ids
