"""The test data of the task `workload`: what was known at each origin, and the counts that followed it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from harness.logs.log import Log
from harness.problems.protocols.protocol import Split
from harness.problems.protocols.weekly_origins import get_first_whole_week, get_week_indices, get_week_starts
from harness.problems.tasks.task import Label
from harness.scoring.workload_metrics import (
    QUANTILE_LEVELS,
    WORKLOAD,
    compute_absolute_errors,
    compute_pinball_losses,
)
from zoo.data.events import WEEK, Array
from zoo.inference.forecast.workload import forecast_quantiles
from zoo.inference.heads.base import ContractError, OutputHead, Prefixes
from zoo.inference.heads.duration import DurationHead
from zoo.inference.open_cases import OpenCases, find_open_cases
from zoo.inference.predictor import ModelMetadata, Predictor, TrainingSummary
from zoo.model import Kind, Model, Target
from zoo.models.counts.base import SERIES_NAMES, CountModel
from zoo.models.counts.naive import Naive

#: The columns that a forecast supplies.
FORECAST_COLUMNS = ["prediction", *QUANTILE_LEVELS]


@dataclass(frozen=True, eq=False)
class WorkloadFold:
    """One origin of the backtest."""

    #: The log as `forecast` reads it at the origin, and the metadata that it was read with.
    cases: OpenCases
    metadata: ModelMetadata
    #: The weekly counts of `cases`, of shape (3, n_past_weeks), in the order of `SERIES_NAMES`.
    history: Array
    #: One row for each series and future week, with the key columns and `truth`.
    test_rows: pd.DataFrame

    @property
    def week_count(self) -> int:
        """The number of weeks to forecast."""
        return len(self.test_rows) // len(SERIES_NAMES)

    def forecast_with_cases(self, model: Model, head: OutputHead) -> pd.DataFrame:
        """Return the prediction table of the forecast that the fitted survival `model` serves."""
        assert isinstance(head, DurationHead)
        predictor, levels = Predictor(replace(self.metadata, head=head), model), [*QUANTILE_LEVELS.values()]
        table = forecast_quantiles(predictor, self.cases, levels, period="week", periods=self.week_count)
        values = np.concatenate(
            [table.loc[table["series"] == name, ["point", *levels]] for name in SERIES_NAMES]
        )
        return self._tabulate_forecast(values[:, 0], values[:, 1:])

    def forecast_with_counts(self, model: CountModel) -> pd.DataFrame:
        """Return the prediction table of the forecast that `model` makes from `history`."""
        levels, shape = np.array([*QUANTILE_LEVELS.values()]), (len(SERIES_NAMES), self.week_count)
        forecast = model.forecast(self.history.copy(), self.week_count, levels)
        point, quantiles = (np.asarray(values, dtype=np.float64) for values in forecast)
        if (shapes := (point.shape, quantiles.shape)) != (expected_shapes := (shape, (*shape, len(levels)))):
            raise ContractError(f"forecast returned the shapes {shapes} instead of {expected_shapes}")
        return self._tabulate_forecast(point.ravel(), quantiles.reshape(point.size, -1))

    def _tabulate_forecast(self, point: Array, quantiles: Array) -> pd.DataFrame:
        """Build the prediction table. Values are floored at 0, and quantiles sorted and rounded to counts."""
        values = np.column_stack([point, np.sort(quantiles).round()])
        if not np.isfinite(values).all():
            raise ContractError("forecast returned NaN or infinity")
        return self.build_prediction_table(dict(zip(FORECAST_COLUMNS, values.clip(0).T, strict=True)))

    def build_prediction_table(self, columns: Mapping[str, Array]) -> pd.DataFrame:
        """Add `columns`, which are `FORECAST_COLUMNS` or only `prediction`, to `test_rows`."""
        table = self.test_rows.assign(**columns)
        if "quantile_05" not in table:
            return table
        return table.assign(lower=table["quantile_05"], upper=table["quantile_95"])


def build_workload_folds(
    log: Log, label: Label, splits: Sequence[Split], summary: TrainingSummary
) -> dict[int, WorkloadFold]:
    """Build the fold of each split, keyed by its origin. `label` holds the time until each case next ends.

    The test rows get the columns `naive_error` and `naive_pinball`: the naive rule's mean losses on their
    series over all origins. They are floored at one case in total, so that a ratio to them is finite.
    """
    # Reading the log depends on the type of the head, but not on its fitted values.
    head = DurationHead(target=Target(WORKLOAD, Kind.TIME, unit=log.unit, from_start=True), horizon=0)
    metadata = ModelMetadata(log.schema, "case", head, summary)
    folds = {split.as_of or 0: _build_fold(log, label, split, metadata) for split in splits}
    naive_tables = [fold.forecast_with_counts(Naive()) for fold in folds.values()]
    inputs = {
        name: np.array([table[name] for table in naive_tables]) for name in ("truth", *FORECAST_COLUMNS)
    }
    scales = {}
    for name, losses in (
        ("naive_error", compute_absolute_errors(inputs)),
        ("naive_pinball", compute_pinball_losses(inputs)),
    ):
        by_series = losses.reshape(len(folds), len(SERIES_NAMES), -1)
        mean_losses = by_series.sum(axis=(0, 2)).clip(1) / by_series[:, 0].size
        scales[name] = mean_losses.repeat(by_series.shape[2])
    return {
        origin: replace(fold, test_rows=fold.test_rows.assign(**scales)) for origin, fold in folds.items()
    }


def _build_fold(log: Log, label: Label, split: Split, metadata: ModelMetadata) -> WorkloadFold:
    assert split.as_of is not None
    origin, timezone, week_count = split.as_of, log.schema.timezone, split.horizon // WEEK
    cases, week = _read_cases_before(origin, log, metadata), int(get_week_indices(origin, timezone)[0])
    history = _count_past_weeks(
        cases, get_week_starts(np.arange(get_first_whole_week(log), week + 1), timezone)
    )
    edges = get_week_starts(week + np.arange(week_count + 1), timezone)
    monday = np.datetime64(int(get_week_starts(np.array(week), None)), "us").astype("datetime64[D]")
    test_rows = {
        # The significance tests resample sequences, so the weeks of one forecast stay together.
        "sequence": np.repeat([f"{monday} {name}" for name in SERIES_NAMES], week_count),
        "position": np.tile(np.arange(1, week_count + 1), len(SERIES_NAMES)),
        "time": np.tile(edges[:-1], len(SERIES_NAMES)).view("datetime64[us]"),
        "as_of": np.datetime64(origin, "us"),
        "series": np.repeat(SERIES_NAMES, week_count),
        "series_index": np.arange(len(SERIES_NAMES)).repeat(week_count),
        "truth": _count_future_weeks(log, label, split, cases, edges).ravel(),
    }
    return WorkloadFold(cases, metadata, history, pd.DataFrame(test_rows))


def _read_cases_before(origin: int, log: Log, metadata: ModelMetadata) -> OpenCases:
    """Read the events strictly before `origin` as `forecast` does, with `origin` as the prediction time."""
    offset = "Z" if log.schema.timezone else ""
    cases = find_open_cases(metadata, log.table, f"{np.datetime64(origin - 1, 'us')}{offset}")
    prefixes = replace(cases.prefixes, idle_time=Prefixes.from_last_rows(cases.events, origin).idle_time)
    return replace(cases, prefixes=prefixes)


def _count_before(times: Array, edges: Array) -> Array:
    """Count the `times` that are strictly before each of `edges`."""
    return np.searchsorted(np.sort(times), edges).astype(np.float64)


def _count_past_weeks(cases: OpenCases, edges: Array) -> Array:
    """Count `SERIES_NAMES` between `edges`, shape (3, len(edges) - 1), without the bulk operations.

    Imported cases are no arrivals, and cases that were closed in bulk are in neither closings nor backlog.
    """
    events, coverage = cases.case_events, cases.coverage
    starts, ends = events.time[events.first_rows], events.time[events.last_rows]
    closed_counts = _count_before(ends[~cases.is_open & ~coverage.is_bulk_closed], edges)
    backlog = _count_before(starts[~coverage.is_bulk_closed], edges) - closed_counts
    arrivals = np.diff(_count_before(starts[~coverage.is_imported], edges))
    return np.array([arrivals, np.diff(closed_counts), backlog[1:]])


def _count_future_weeks(log: Log, label: Label, split: Split, cases: OpenCases, edges: Array) -> Array:
    """Count `SERIES_NAMES` between `edges` for the cases that are open at the origin or start later.

    A case closes at its first end from the origin on, so a reopening is not counted.
    """
    events = log.events
    visible_counts = np.bincount(events.sequence, split.visible).astype(np.int64)
    is_new, is_open = visible_counts == 0, pd.Index(events.ids).isin(cases.events.ids[cases.is_open])
    # The label of a case's latest visible row, or of a new case's first row, is known when the case ends.
    ends = label.known_at[events.first_rows + (visible_counts - 1).clip(0)][is_new | is_open]
    arrived_counts = _count_before(events.time[events.first_rows][is_new], edges)
    closed_counts = _count_before(ends[ends >= edges[0]], edges)
    backlog = cases.is_open.sum() + arrived_counts - closed_counts
    return np.array([np.diff(arrived_counts), np.diff(closed_counts), backlog[1:]])
