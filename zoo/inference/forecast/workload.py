"""Tabulates the forecast of arrivals, closings and backlog, for the whole process or by group."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from zoo.data.events import Array
from zoo.inference.deadlines.holiday_dates import Holidays
from zoo.inference.forecast.batches import forecast_batch
from zoo.inference.forecast.case_curves import CaseCurves
from zoo.inference.forecast.flows import Forecast
from zoo.inference.forecast.groups import forecast_groups
from zoo.inference.forecast.intervals import compute_errors, compute_quantiles
from zoo.inference.forecast.periods import ForecastOptions, Periods
from zoo.inference.forecast.stays import Stays
from zoo.inference.forecast.totals import forecast_totals
from zoo.inference.heads.regression import TAIL_PROBABILITY
from zoo.inference.open_cases import OpenCases
from zoo.inference.predictor import Predictor
from zoo.models.counts.base import SERIES_NAMES

# Above this fraction of open cases, the completed cases were probably filtered out of the log.
_MAX_OPEN_FRACTION = 0.9
_SERIES_LABELS = {"closing": "closings", "backlog": "backlog"}


def build_forecast_table(predictor: Predictor, cases: OpenCases, options: ForecastOptions) -> pd.DataFrame:
    """Return one row for each period and group, or for each period of the batch `options.case_ids`.

    `attrs["notes"]` holds the warnings and assumptions. It ends with `attrs["accuracy"]`, which states the
    backtest's error.
    """
    curves = CaseCurves(predictor, cases)
    periods = Periods.from_options(options, curves)
    tabulate = _tabulate_workload if options.case_ids is None else forecast_batch
    table, notes = tabulate(curves, periods, options)
    if timezone := cases.schema.timezone:
        table["timezone"] = timezone
    table.attrs = {
        "notes": [*cases.warnings, *periods.describe_partial_period(), *notes],
        "accuracy": notes[-1],
        "shown": table.columns[:1].tolist() if options.by else [],
        "timezone": timezone,
    }
    return table


def forecast_quantiles(
    predictor: Predictor,
    cases: OpenCases,
    quantile_levels: Sequence[float],
    period: str | None = None,
    periods: int | None = None,
) -> pd.DataFrame:
    """Forecast the whole process: one row for each series (`arriving`, `closing`, `backlog`) and period.

    The columns are those of `Periods.build_table`, `series`, `point` and each of `quantile_levels`.
    """
    curves = CaseCurves(predictor, cases)
    horizon = Periods.from_options(ForecastOptions(period=period, periods=periods), curves)
    forecast = forecast_totals(horizon.build_grid(), horizon.edges, Holidays(), curves)
    points = np.concatenate([getattr(forecast.flows, name)[0] for name in SERIES_NAMES])
    table = horizon.build_table({"series": np.array(SERIES_NAMES)[:, np.newaxis], "point": points})
    quantiles = [
        compute_quantiles(forecast, name, horizon.lead_weeks, quantile_levels)[:, 0] for name in SERIES_NAMES
    ]
    table[list(quantile_levels)] = np.hstack(quantiles).T
    return table


def _tabulate_workload(
    curves: CaseCurves, periods: Periods, options: ForecastOptions
) -> tuple[pd.DataFrame, list[str]]:
    """Return the table and its notes."""
    cases, grid, notes = curves.cases, periods.build_grid(), []
    stays = Stays.from_cases(cases, periods.history, options.by) if options.by else None
    if cases.is_open.mean() > _MAX_OPEN_FRACTION:
        notes.append(
            f"{cases.is_open.mean():.0%} of the log's cases are open. If the completed cases were filtered "
            "out, the forecast underestimates arrivals."
        )
    forecast = forecast_totals(grid, periods.edges, Holidays.from_items(options.holidays), curves)
    if (scale := options.arrival_scale) != 1:
        flows = forecast.flows
        flows = flows._replace(arriving=scale * flows.arriving, closing_new=scale * flows.closing_new)
        forecast = replace(forecast, flows=flows)
        notes.append(
            f"Arrivals are {scale:g} times the forecast. This assumes that cases take as long as they do "
            "now, so that capacity changes with the load. At a fixed capacity, the backlog would change "
            "more. The errors are those of the unscaled forecast."
        )
    if stays is not None:
        forecast = forecast_groups(forecast, stays, grid, periods.edges, periods.length)

    flows, columns = forecast.flows, _compute_columns(forecast, periods, bool(options.by))
    is_listed = (flows.initial_backlog + flows.arriving + flows.handed_in)[0].any(axis=-1) | (stays is None)
    table = periods.build_table({name: values[is_listed] for name, values in columns.items()})
    if stays is not None:
        name = str(cases.get_cells(cases.prefixes.events, str(options.by)).name)
        has_name_conflict = name in table or name == "timezone"
        table.insert(
            0,
            f"{name} (log)" if has_name_conflict else name,
            stays.names[is_listed].repeat(len(periods.lead_weeks)),
        )
    return table, [*notes, _describe_accuracy(forecast, table, periods.name, bool(options.by))]


def _compute_columns(forecast: Forecast, periods: Periods, has_groups: bool) -> dict[str, Array]:
    """Return the numeric columns, each of shape (n_groups, n_periods)."""
    flows, levels = forecast.flows, [TAIL_PROBABILITY, 1 - TAIL_PROBABILITY]
    bounds = {name: compute_quantiles(forecast, name, periods.lead_weeks, levels) for name in SERIES_NAMES}
    columns: dict[str, Array] = {}
    for name in ("closing", "backlog"):
        columns |= {
            name: getattr(flows, name)[0],
            f"{name}_low": bounds[name][0],
            f"{name}_high": bounds[name][1],
        }
    columns |= {"closing_open": flows.closing_open[0], "backlog_open": flows.backlog_open[0]}
    columns |= {"arriving": flows.arriving[0], "closing_new": flows.closing_new[0]}
    columns["backlog_new"] = (columns["backlog"] - columns["backlog_open"]).clip(0)
    columns["arriving_low"], columns["arriving_high"] = bounds["arriving"]
    if has_groups:
        columns |= {"handed_in": flows.handed_in[0], "handed_out": flows.handed_out[0]}
    for name in ("closing", "backlog"):
        errors = compute_errors(forecast.backtest, name, len(periods.lead_weeks))
        columns[f"{name}_error"], columns[f"{name}_naive_error"] = errors
    return columns


def _describe_accuracy(forecast: Forecast, table: pd.DataFrame, period: str, has_groups: bool) -> str:
    """State the mean errors over the full periods of `table`, and where the naive rule is used."""
    if table["is_partial"].all():
        period = f"partial {period}"
    else:
        table = table[~table["is_partial"]]
    errors = table[[f"{name}_{kind}" for name in _SERIES_LABELS for kind in ("error", "naive_error")]].mean()
    if errors.isna().any():
        return "The history is too short for a backtest, so the error is unknown."
    closing_error, closing_naive, backlog_error, backlog_naive = errors
    text = (
        f"In a backtest on this log (origins: {len(forecast.backtest.origin_weights)}), the mean error per "
        f"{'group and ' if has_groups else ''}{period} was {closing_error:,.1f} closings (naive rule: "
        f"{closing_naive:,.1f}) and {backlog_error:,.1f} open cases (naive rule: {backlog_naive:,.1f})."
    )
    if forecast.naive_series:
        labels = " and ".join(_SERIES_LABELS[name] for name in forecast.naive_series)
        text += f" No model beat the naive rule for the total {labels}, so the forecast uses that rule."
    return text
