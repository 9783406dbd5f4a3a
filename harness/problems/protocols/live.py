"""The `live` protocol: a rolling-origin backtest that predicts for every case open at each origin."""

from dataclasses import replace
from typing import Annotated, ClassVar

import numpy as np
from pydantic import BeforeValidator, Field

from harness.common.durations import format_duration
from harness.logs.log import Log
from harness.problems.protocols.protocol import ChronologicalProtocol, Cutoff, Fraction, Split
from harness.problems.protocols.sampling import sample_sequence_rows
from harness.problems.protocols.weekly_origins import (
    DEFAULT_WEEK_COUNT,
    select_weekly_origins,
    select_weekly_origins_after,
)
from harness.problems.tasks.cases import has_next
from harness.problems.tasks.task import CENSORED_TIMESTAMP, Label, Task, UnsuitableError
from zoo.data.coverage.detection import Coverage, format_dates
from zoo.data.events import UNITS, WEEK, Array, Events
from zoo.data.time_limits import estimate_horizon
from zoo.inference.durations import parse_duration

DEFAULT_VALID_FRACTION = 0.2
# Origins are shifted earlier until the estimated horizon, or this fraction of the log's span, follows them.
_MIN_HORIZON_FRACTION = 1 / 3
_ORIGIN_COUNT = 4
_SPLIT_ON_PIPE = BeforeValidator(lambda text: text.split("|"))


class RollingOriginBacktest(ChronologicalProtocol):
    """rolling-origin backtest: predicts the end of each open case at four cutoffs"""

    evaluates_open_cases: ClassVar[bool] = True
    empty_partition_hint: ClassVar[str] = "; export a longer period"
    #: The origins, as quantiles of the case start times.
    cutoffs: Annotated[tuple[Fraction, ...], _SPLIT_ON_PIPE, Field(max_length=20)] = (0.5, 0.6, 0.7, 0.8)
    #: A duration that overrides the default horizon, the 95% quantile of case durations.
    horizon: str = ""
    valid_share: Fraction = DEFAULT_VALID_FRACTION

    def build_splits(self, log: Log, events: Events, task: Task, label: Label) -> list[Split]:
        if task.is_workload:
            return self._build_workload_splits(log, events, label)
        condition = "" if label.deadline is None else " with a deadline within the horizon"
        if self.cutoff:
            horizons = _get_origins_after(self.cutoff, log, events, label)
            is_shifted, error = False, f"no case is open after the training cutoff{condition}"
        else:
            horizons, is_shifted = self._get_origins(log, events, label)
            error = f"no case is open at any cutoff{condition}; use --protocol temporal"
        splits = [split_at_origin(events, label, *item, self.valid_share) for item in horizons.items()]
        if events.viewpoint != "resource":
            splits = [_exclude_bulk_closures(split, log, events, label) for split in splits]
        if not (splits := [split for split in splits if split.test.any()]):
            raise UnsuitableError(error)
        noun = "resources" if events.viewpoint == "resource" else "open cases"
        return _annotate_splits(splits, label, task.unit or log.unit, is_shifted, noun)

    def _build_workload_splits(self, log: Log, events: Events, label: Label) -> list[Split]:
        """Split at Mondays, with a horizon of whole weeks. `test` marks the rows that a forecast reads."""
        if self.cutoff:
            origins, week_count = select_weekly_origins_after(log, self.cutoff)
        else:
            week_count = DEFAULT_WEEK_COUNT
            if self.horizon:
                week_count = int(np.ceil(parse_duration(self.horizon, log.unit, "The horizon") / WEEK))
            quantile_levels = self.cutoffs if "cutoffs" in self.model_fields_set else None
            origins = select_weekly_origins(log, quantile_levels, week_count)
        dates = ", ".join(format_dates(origin, events.timezone) for origin in origins)
        notes = (f"Forecast as of {dates}, for {week_count} weeks each.",)
        splits = [
            split_at_origin(events, label, time, week_count * WEEK, self.valid_share) for time in origins
        ]
        return [replace(split, test=split.visible, notes=notes) for split in splits]

    def _get_origins(self, log: Log, events: Events, label: Label) -> tuple[dict[int, int], bool]:
        """Return the horizon by test origin, and whether the origins were shifted to fit the horizon."""
        # Most resources are present from the start of a log, so their origins are those of the cases.
        cases = log.events if events.viewpoint == "resource" else events
        now = log.case_status.export_time
        starts = np.sort(log.coverage.select_regular_arrivals(cases.time[cases.first_rows]))
        if self.horizon:
            requested = int(parse_duration(self.horizon, log.unit, "The horizon"))
        else:
            requested = _estimate_label_horizon(log, events, label)
        if not requested:
            raise UnsuitableError("the horizon is 0, because nearly all cases have zero duration")
        indices = (np.sort(self.cutoffs) * len(starts)).astype(int)
        min_horizon = min(requested, _MIN_HORIZON_FRACTION * (now - starts[0]))
        max_origin = now - (requested if self.horizon else min_horizon)
        if is_shifted := bool(starts[indices[-1]] > max_origin):
            last_index = max(np.searchsorted(starts, max_origin, side="right") - 1, 0)
            indices = indices * last_index // max(indices[-1], 1)
        origins = starts[indices].tolist()
        return dict.fromkeys(origins, min(requested, int(now - origins[-1]))), is_shifted


def _get_origins_after(cutoff: Cutoff, log: Log, events: Events, label: Label) -> dict[int, int]:
    """Return the horizon by test origin, for evenly spaced origins after `cutoff.time`."""
    now, step = log.case_status.export_time, events.resolution or 1
    first_origin = cutoff.time + step
    horizon = min(cutoff.horizon or _estimate_label_horizon(log, events, label), now - first_origin)
    if horizon <= 0:
        raise UnsuitableError("the log has no later event than the training cutoff")
    if cutoff.until_log_end:
        offsets = np.linspace(0, now - first_origin, 2 * _ORIGIN_COUNT, endpoint=False)
    else:
        offsets = np.linspace(0, now - horizon - first_origin, _ORIGIN_COUNT)
    origins = first_origin + offsets.astype(np.int64) // step * step
    return {origin: min(horizon, now - origin) for origin in origins.tolist()}


def split_at_origin(events: Events, label: Label, as_of: int, horizon: int, valid_fraction: float) -> Split:
    """Train on the events before `as_of`, and test on the latest event of each case open at `as_of`.

    For a deadline label, only deadlines within `horizon` microseconds after `as_of` are tested.
    """
    visible = events.time < as_of
    is_latest = visible & ~(np.append(visible[1:], False) & has_next(events))
    test = is_latest & label.defined & (label.known_at >= as_of)
    if label.deadline is not None:
        test &= (label.deadline > as_of) & (label.deadline < as_of + horizon)
    valid = label.defined & sample_sequence_rows(events, visible, valid_fraction)
    train = visible & label.defined & ~valid
    weights = np.ones(len(events))
    return Split(visible, train, valid, test, weights, is_chronological=True, as_of=as_of, horizon=horizon)


def _exclude_bulk_closures(split: Split, log: Log, events: Events, label: Label) -> Split:
    """Remove the test cases that are closed in bulk within the horizon, whose regular end is unknown."""
    is_bulk_label = label.known_at == log.coverage.censoring_times[events.sequence]
    is_censored = is_bulk_label & (label.known_at < (split.as_of or 0) + split.horizon)
    return replace(split, test=split.test & ~is_censored)


def _estimate_label_horizon(log: Log, events: Events, label: Label) -> int:
    """Estimate the horizon in microseconds from the labels, censored at the export or a bulk closure."""
    now, coverage = log.case_status.export_time, Coverage.from_complete_log(len(events))
    if events.viewpoint != "resource":
        coverage = log.coverage[events.sequence]
    rows = np.flatnonzero(
        label.defined & (events.time <= now) & ~coverage.lacks_start & ~coverage.is_imported
    )
    remaining = np.minimum(label.known_at[rows], now) - events.time[rows]
    is_observed = (label.known_at < np.minimum(coverage.censoring_times, CENSORED_TIMESTAMP))[rows]
    return int(estimate_horizon(events, rows, remaining, is_observed, entry_time=coverage.entry_time))


def _annotate_splits(
    splits: list[Split], label: Label, unit: str, is_shifted: bool, noun: str
) -> list[Split]:
    """Add the report's notes, the horizon in `unit`, and the fraction of test cases that exceed it."""
    horizon, duration = splits[0].horizon / UNITS[unit], format_duration(splits[0].horizon)
    restricted_masks: list[Array] = [
        label.known_at[split.test] - split.as_of >= split.horizon for split in splits
    ]
    dates = ", ".join(str(np.datetime64(split.as_of or 0, "us").astype("datetime64[D]")) for split in splits)
    notes = [
        f"Predicted as of {dates}, for {', '.join(f'{len(mask):,}' for mask in restricted_masks)} {noun}."
    ]
    if label.deadline is None:
        fraction = np.concatenate(restricted_masks).mean()
        notes.append(f"Durations are capped at {duration}, which {fraction:.0%} reach.")
    else:
        notes.append(f"Only cases with a deadline within {duration} are scored.")
    if is_shifted:
        notes.append("The log is short relative to its case durations, so the cutoffs were shifted earlier.")
    stats = [{f"horizon_{unit}": horizon, "beyond_horizon": float(mask.mean())} for mask in restricted_masks]
    return [replace(split, notes=tuple(notes), stats=stats[fold]) for fold, split in enumerate(splits)]
