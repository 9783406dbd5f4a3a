"""Builds the response to a scoring request that asks for a forecast."""

from dataclasses import replace

import numpy as np
import pandas as pd

from zoo.errors import UserError
from zoo.inference.forecast.periods import ForecastOptions
from zoo.inference.forecast.workload import build_forecast_table
from zoo.inference.predictor import Predictor
from zoo.inference.responses import build_response_table, read_request, split_list


def forecast_request(
    predictor: Predictor,
    table: pd.DataFrame,
    *,
    as_of: str = "",
    holidays: str = "",
    by: str = "",
    period: str = "",
    periods: int = 0,
    arrival_scale: float = 1,
    cases: str = "",
    **worklist_parameters: bool | str,
) -> pd.DataFrame:
    """Forecast from the log `table`. The parameters are those of `harness.api.forecast`.

    `holidays` and `cases` are comma-separated lists, never files. The column `warning` holds the notes.
    """
    if names := [name for name, value in worklist_parameters.items() if value]:
        raise UserError(
            f"The parameter {names[0]!r} does not apply to a forecast. Omit it, or omit 'forecast'."
        )
    case_ids = [case_id.strip() for case_id in split_list(cases)] if cases else None
    options = ForecastOptions(by, period, periods or None, split_list(holidays), arrival_scale, case_ids)
    metadata, open_cases, warnings = read_request(predictor.select_input_metadata([by]), table, as_of)
    forecast = build_forecast_table(replace(predictor, metadata=metadata), open_cases, options)
    columns = {str(name): column.to_numpy() for name, column in forecast.items()}
    # A grouped forecast can have 400,000 rows, so only the first has the notes.
    columns["warning"] = np.full(len(forecast), "", dtype=object)
    columns["warning"][:1] = " ".join([*warnings, *forecast.attrs["notes"]])
    return build_response_table(columns, np.arange(len(forecast)))
