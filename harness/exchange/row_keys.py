"""Match the rows of an external prediction table with the test rows."""

import pandas as pd

from zoo.data.events import Array
from zoo.errors import UserError, format_list


def match_keys(actual_keys: pd.MultiIndex, expected_keys: pd.MultiIndex, file_name: str) -> Array:
    """Return the index in `actual_keys` of each of `expected_keys`, which begin with sequence and position.

    Raise `UserError` for missing, extra or duplicate rows.
    """
    for error_type, invalid_keys in (
        ("duplicate", actual_keys[actual_keys.duplicated()]),
        ("missing", expected_keys[~expected_keys.isin(actual_keys)]),
        ("non-test", actual_keys[~actual_keys.isin(expected_keys)]),
    ):
        if len(invalid_keys):
            examples = format_list(f"{key[0]!r} at position {key[1]:g}" for key in invalid_keys[:3])
            raise UserError(
                f"{file_name} has {len(invalid_keys):,} {error_type} rows, such as {examples}. "
                "Provide exactly one prediction for each row that `ppm-zoo splits` marks as test."
            )
    return actual_keys.get_indexer(expected_keys)
