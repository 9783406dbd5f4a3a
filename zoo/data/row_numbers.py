"""The mapping from the rows of a converted table to the rows of the user's file."""

import numpy as np
import pandas as pd

from zoo.data.events import Array

#: The name of a converted table's index, which has the zero-based input row of each event.
INPUT_ROW_INDEX = "ppm-zoo input row"


def is_converted(table: pd.DataFrame | pd.Series) -> bool:
    """Return whether `table` is the result of a layout conversion, or a column of one."""
    return table.index.name == INPUT_ROW_INDEX


def get_row_numbers(table: pd.DataFrame | pd.Series, rows: Array) -> Array:
    """Return the sorted one-based input row numbers of `rows`, a mask or positional indices of `table`."""
    return np.unique((table.index.to_numpy() if is_converted(table) else np.arange(len(table)))[rows]) + 1
