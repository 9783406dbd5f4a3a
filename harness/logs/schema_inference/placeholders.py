"""Detection of outlier timestamps, and of placeholder dates that represent a missing value."""

import numpy as np

from zoo.data.events import Array
from zoo.data.rows import is_placeholder_date

# The epochs of Unix, Excel and SQL Server, and the maximum dates that systems store or users enter.
_COMMON_PLACEHOLDERS = (
    *("0001-01-01", "1899-12-30", "1899-12-31", "1900-01-01", "1901-01-01", "1904-01-01", "1969-12-31"),
    *("1970-01-01", "2079-06-06", "2099-01-01", "2099-12-30", "2099-12-31", "2100-01-01", "2262-04-11"),
)
_OUTLIER_MARGIN = np.timedelta64(15 * 365, "D")


def find_placeholder_dates(times: Array) -> list[str]:
    """Return the outliers among the common placeholders, and among the 1 January and 31 December `times`."""
    times = times[~np.isnat(times) & ~is_placeholder_date(times, _COMMON_PLACEHOLDERS)]
    if not len(times):
        return []
    common_dates = np.array(_COMMON_PLACEHOLDERS, dtype="datetime64[D]")
    outlier_dates = np.unique(times[is_outlier_timestamp(times, times)].astype("datetime64[D]")).astype(str)
    year_boundaries = [date for date in outlier_dates.tolist() if date.endswith(("-01-01", "-12-31"))]
    return [*common_dates[is_outlier_timestamp(common_dates, times)].astype(str).tolist(), *year_boundaries]


def is_outlier_timestamp(times: Array, reference: Array) -> Array:
    """Return a mask of the `times` over 15 years outside the 10th to 90th percentile range of `reference`."""
    indices = [len(reference) // 10, len(reference) - 1 - len(reference) // 10]
    lower_decile, upper_decile = np.partition(reference, indices)[indices]
    return (times < lower_decile - _OUTLIER_MARGIN) | (times > upper_decile + _OUTLIER_MARGIN)
