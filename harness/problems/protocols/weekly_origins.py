"""The origins of the protocol `live` for the task `workload`: Mondays at midnight in the log's time zone."""

from collections.abc import Sequence

import numpy as np

from harness.logs.log import Log
from harness.problems.protocols.protocol import Cutoff
from harness.problems.tasks.task import UnsuitableError
from zoo.data.events import FIRST_MONDAY, WEEK, Array
from zoo.data.timezones import convert_to_local, convert_to_utc

DEFAULT_WEEK_COUNT, MAX_WEEK_COUNT = 8, 52
#: The whole weeks that must precede an origin. The naive rule averages this many.
MIN_HISTORY_WEEKS = 8
_ORIGIN_COUNT = 6
# Quantiles of the case starts. The last forecast ends by `_END_QUANTILE`, before arrivals thin out.
_FIRST_QUANTILE, _LAST_QUANTILE, _END_QUANTILE = 0.45, 0.85, 0.985


def get_week_indices(times: Array | int, timezone: str | None) -> Array:
    """Return the index of the local week, from Monday to Sunday, that contains each of the UTC `times`."""
    return (convert_to_local(np.array(times, np.int64, ndmin=1), timezone) - FIRST_MONDAY) // WEEK


def get_week_starts(week_indices: Array, timezone: str | None) -> Array:
    """Return the UTC time at which each week begins, in microseconds. It inverts `get_week_indices`."""
    return convert_to_utc(FIRST_MONDAY + WEEK * week_indices, timezone)


def get_first_whole_week(log: Log) -> int:
    """Return the index of the first week that the export covers from its beginning."""
    start_time = log.coverage.entry_time or int(log.events.time.min())
    return int(get_week_indices(start_time - 1, log.schema.timezone)[0]) + 1


def _get_week_stop(log: Log) -> int:
    """Return the index of the first week that the export does not cover to its end."""
    return int(get_week_indices(log.case_status.export_time + log.events.resolution, log.schema.timezone)[0])


def select_weekly_origins(log: Log, quantile_levels: Sequence[float] | None, week_count: int) -> list[int]:
    """Select the origins, as UTC microseconds, that are followed by `week_count` whole weeks of `log`.

    Each is the Monday before a quantile of the case starts, moved if necessary to have `MIN_HISTORY_WEEKS`
    before it and `week_count` weeks after it.

    Args:
        quantile_levels: The quantiles. By default, six times are evenly spaced from 45% to 85%.

    Raises:
        UnsuitableError: `week_count` is out of range, or there are fewer than two distinct origins.
    """
    if not 1 <= week_count <= MAX_WEEK_COUNT:
        raise UnsuitableError(f"the horizon must be 1 to {MAX_WEEK_COUNT} weeks, but is {week_count} weeks")
    first_week, week_stop = get_first_whole_week(log), _get_week_stop(log)
    min_week, max_week = first_week + MIN_HISTORY_WEEKS, week_stop - week_count
    if max_week <= min_week:
        raise UnsuitableError(
            f"the log covers {max(week_stop - first_week, 0)} whole weeks, but "
            f"{MIN_HISTORY_WEEKS + week_count + 1} are required: {MIN_HISTORY_WEEKS} of history, and a "
            f"horizon of {week_count} after each of two origins. Export a longer period, or shorten the "
            "horizon with --protocol 'live:horizon=14 days'"
        )
    starts = log.coverage.select_regular_arrivals(log.events.time[log.events.first_rows])
    if quantile_levels:
        times = np.quantile(starts, quantile_levels)
    else:
        first, last, end = np.quantile(starts, [_FIRST_QUANTILE, _LAST_QUANTILE, _END_QUANTILE])
        times = np.linspace(first, max(min(last, end - week_count * WEEK), first), _ORIGIN_COUNT)
    weeks = np.unique(get_week_indices(times, log.schema.timezone).clip(min_week, max_week))
    if len(weeks) == 1:
        # A champion is selected on the earlier origins and assessed on the later ones, so two are needed.
        weeks = np.arange(2) + max(weeks[0] - 1, min_week)
    return get_week_starts(weeks, log.schema.timezone).tolist()


def select_weekly_origins_after(log: Log, cutoff: Cutoff) -> tuple[list[int], int]:
    """Return evenly spaced origins after `cutoff.time`, and the number of weeks that follows all of them."""
    first_week = int(get_week_indices(cutoff.time, log.schema.timezone)[0]) + 1
    if first_week < get_first_whole_week(log) + MIN_HISTORY_WEEKS:
        raise UnsuitableError(f"the log must begin {MIN_HISTORY_WEEKS} weeks before the training cutoff")
    if (available_count := _get_week_stop(log) - first_week) < 1:
        raise UnsuitableError("the log has no whole week, from Monday to Sunday, after the training cutoff")
    week_count = min(cutoff.horizon // WEEK or DEFAULT_WEEK_COUNT, available_count)
    offsets = np.unique(np.linspace(0, available_count - week_count, _ORIGIN_COUNT).astype(np.int64))
    return get_week_starts(first_week + offsets, log.schema.timezone).tolist(), week_count
