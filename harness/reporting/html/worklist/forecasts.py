"""Computes the data of the forecast component, for all cases and for each value of a column."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace

import pandas as pd

from harness.store.worklist_records import ForecastPeriod
from zoo.errors import UserError
from zoo.inference.forecast.periods import ForecastOptions
from zoo.inference.forecast.workload import build_forecast_table
from zoo.inference.heads.duration import DurationHead
from zoo.inference.open_cases import OpenCases
from zoo.inference.predictor import ModelMetadata, Predictor


@dataclass(frozen=True)
class GroupForecasts:
    """The forecast for each value of the column `name`, or the reason why there is none."""

    name: str
    groups: list[tuple[str, list[ForecastPeriod]]] = field(default_factory=list)
    refusal: str = ""


@dataclass(frozen=True)
class Forecasts:
    """The forecast for all cases and by group, or the reason why there is none."""

    periods: list[ForecastPeriod] = field(default_factory=list)
    open_case_count: int = 0
    columns: list[GroupForecasts] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    refusal: str = ""


def predicts_case_end(metadata: ModelMetadata) -> bool:
    """Return whether the model predicts the distribution of a case's end, which a forecast requires."""
    return isinstance(head := metadata.head, DurationHead) and head.target.from_start and not head.milestones


def build_forecasts(
    predictor: Predictor, cases: OpenCases, columns: Mapping[str, str], holidays: Sequence[str]
) -> Forecasts:
    """Forecast the workload as a whole, and by each log column in `columns`, whose keys are display names."""
    options = ForecastOptions(holidays=holidays)
    try:
        table = build_forecast_table(predictor, cases, options)
    except UserError as error:
        return Forecasts(refusal=str(error))
    # The page has the log's warnings elsewhere, and describes the error and a partial period itself.
    omitted_notes = {*cases.warnings, table.attrs["accuracy"]}
    notes = [note for note in table.attrs["notes"] if note not in omitted_notes and "is_partial" not in note]
    by_column = [
        _forecast_groups(predictor, cases, name, replace(options, by=column))
        for name, column in columns.items()
    ]
    return Forecasts(to_periods(table), int(cases.is_open.sum()), by_column, notes)


def _forecast_groups(
    predictor: Predictor, cases: OpenCases, name: str, options: ForecastOptions
) -> GroupForecasts:
    try:
        table = build_forecast_table(predictor, cases, options)
    except UserError as error:
        return GroupForecasts(name, refusal=str(error))
    groups: dict[str, list[ForecastPeriod]] = {}
    for label, period in zip(table.iloc[:, 0], to_periods(table.iloc[:, 1:]), strict=True):
        groups.setdefault(label, []).append(period)
    return GroupForecasts(name, list(groups.items()))


def to_periods(table: pd.DataFrame) -> list[ForecastPeriod]:
    """Convert each row of a forecast's `table` to a record."""
    table = table.assign(start=table["from"].map(pd.Timestamp.isoformat))
    table["until"] = table["until"].map(pd.Timestamp.isoformat)
    table = table.filter(items=[item.name for item in fields(ForecastPeriod)]).round(3)
    return [
        ForecastPeriod(**row) for row in table.astype(object).where(table.notna(), None).to_dict("records")
    ]
