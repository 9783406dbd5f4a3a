"""The API function `forecast`, which reads a log, calls `zoo.inference.forecast` and writes the table."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path

import pandas as pd

from harness.api.arguments import to_list
from harness.api.predictions import ModelSource, read_open_cases, report_warnings, resolve_predictor
from harness.logs.read_options import Reading
from harness.logs.sources import LogSource
from zoo.inference.open_cases import AsOf


def forecast(
    model_uri: ModelSource,
    log: LogSource,
    reading: Reading | None = None,
    *,
    as_of: AsOf = None,
    by: str | None = None,
    period: str | None = None,
    periods: int | None = None,
    holidays: str | Path | Sequence[str | date] = (),
    arrival_scale: float = 1,
    cases: str | Path | Iterable[object] | None = None,
    out: str | Path | None = None,
    out_table: str | None = None,
) -> pd.DataFrame:
    """Forecast arrivals, closings and backlog for each future day or week, with 90% intervals and errors.

    Args:
        model_uri: The URI or directory of a `remaining-time` model.
        log: A log with open and completed cases, and at least 28 days of history (14 for days).
        reading: The options for reading the log, such as columns that are named differently.
        as_of: The forecast origin. The default is the export time.
        by: A column to group by. Each of its values gets one row for each period, with its hand-overs.
        period: `"day"` or `"week"`. The default is `"day"` if 95% of the cases end within two weeks.
        periods: The number of periods. The default is 14 days or 8 weeks.
        holidays: The past and future holidays, as for `predict`.
        arrival_scale: A factor on future arrivals, such as 1.2. Durations are assumed not to change.
        cases: A file of case ids, or a list of them. The result then says how many of these cases will be
            completed by each period's end, and when all will be, with 50, 85 and 95% confidence.
        out: The output file or database, as for `predict`.
        out_table: The output table, as for `predict`.

    Example:
        weeks = api.forecast("models:/tickets-remaining-time@champion", "tickets.csv", by="team")
    """
    from harness.api.destination import resolve_destination
    from harness.io.output_table import write_output_table
    from harness.logs.readers.case_list import read_case_ids
    from harness.logs.readers.holiday_file import read_holidays
    from zoo.inference.forecast.periods import ForecastOptions
    from zoo.inference.forecast.workload import build_forecast_table

    destination = resolve_destination(out, out_table, log, reading, cases, *to_list(holidays))
    options = ForecastOptions(by, period, periods, read_holidays(to_list(holidays)), arrival_scale)
    predictor = resolve_predictor(model_uri)
    open_cases = read_open_cases(predictor, log, reading, as_of, [by])
    if cases is not None:
        case_ids = read_case_ids(cases, predictor.metadata.id_column, open_cases.events.ids)
        options = replace(options, case_ids=case_ids)
    table = build_forecast_table(predictor, open_cases, options)
    report_warnings(table, [model_uri])
    if destination:
        write_output_table(table, destination)
    return table
