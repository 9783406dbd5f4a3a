"""The API function `predict`, which reads a log, calls `zoo.inference` and writes the table."""

import logging
from collections.abc import Iterable, Sequence
from datetime import date
from pathlib import Path

import pandas as pd

from harness.api.arguments import to_list
from harness.io.writer import OutputFile
from harness.logs.inference_log import read_inference_log
from harness.logs.read_options import Reading
from harness.logs.readers.holiday_file import read_holidays
from harness.logs.sources import LogSource, get_log_name
from zoo.errors import UserError
from zoo.inference.open_cases import AsOf, OpenCases
from zoo.inference.predictor import Predictor
from zoo.inference.worklist import PredictOptions, build_worklist, compute_demand

logger = logging.getLogger("ppm_zoo")
#: A model URI, a model directory, or a loaded model.
ModelSource = str | Path | Predictor


def predict(
    model_uri: ModelSource | Sequence[ModelSource],
    log: LogSource,
    reading: Reading | None = None,
    demand: bool = False,
    explain: bool = False,
    *,
    as_of: AsOf = None,
    deadline: str | None = None,
    working_hours: str | None = None,
    holidays: str | Path | Sequence[str | date] = (),
    pause_status: str | Sequence[str] = (),
    show: str | Sequence[str] = (),
    out: str | Path | None = None,
    out_table: str | None = None,
) -> pd.DataFrame:
    """Return one row of predictions for each open case. For a time task, the rows are sorted by urgency.

    Args:
        model_uri: A model URI or directory, or a list of them. Each model adds its columns.
        log: The events, with the column names of the training log.
        reading: The options for reading the log, such as columns that are named differently.
        demand: Whether to return one row for each activity instead, with the sum of its probabilities.
        explain: Whether to add `reasons` to every row. By default, only the 500 most urgent rows of a
            time task have them.
        as_of: The prediction time. Later events are ignored. The default is the export time. `"now"` is the
            current time, and `"latest"` is the time of each case's last event.
        deadline: Adds the columns `deadline` and `risk`. A duration from the case's start (`"10 days"`,
            `"16 working hours"`), a date, a column of due dates, or durations by column value
            (`"priority:High=4 hours,*=5 working days"`).
        working_hours: The default is `"Mon-Fri 09:00-17:00"`. It takes breaks, night shifts and hours by
            weekday (`"Mon-Fri 09:00-12:00,13:00-17:00, Sat 22:00-06:00"`). Append a time zone if it is not
            the log's.
        holidays: Dates, ranges (`"2025-12-24..2025-12-26"`), country codes (`"DE"`, `"US-NY"`), or files
            of dates.
        pause_status: The statuses during which the deadline's clock is stopped.
        show: The log columns to include, each with the case's latest value.
        out: A `.csv` or `.xlsx` file to also write the rounded rows to, or an `.html` file for the worklist
            page. With `out_table`, a database URL or a dataset card with one; the default is then the log's
            database.
        out_table: The database table whose rows are replaced, in one transaction.

    Example:
        late = api.predict("models:/orders-remaining-time@champion", events, deadline="10 working days")
    """
    from harness.api.destination import resolve_destination
    from harness.io.output_table import write_output_table

    destination = resolve_destination(out, out_table, log, reading, *to_list(holidays))
    models = [model_uri] if isinstance(model_uri, Predictor) else to_list(model_uri)
    if demand and len(models) > 1:
        raise UserError(
            f"--demand takes one model, not {len(models)}. Run predict separately for each model."
        )
    statuses, columns = ([str(name) for name in to_list(names)] for names in (pause_status, show))
    holiday_items = read_holidays(to_list(holidays))
    options = PredictOptions(deadline, working_hours, holiday_items, statuses, columns, explain)
    predictors = map(resolve_predictor, models)
    inputs = [
        (predictor, read_open_cases(predictor, log, reading, as_of, [deadline, *columns]))
        for predictor in predictors
    ]
    if demand:
        table = compute_demand(*inputs[0])
        log_warnings(inputs[0][1].warnings)
    else:
        table = build_worklist(inputs, options)
    report_warnings(table, models)
    if isinstance(destination, OutputFile) and destination.is_html and not demand:
        from harness.reporting.html.worklist.page import write_worklist_page

        write_worklist_page(table, inputs, options, get_log_name(log, reading), destination)
    elif destination:
        write_output_table(table, destination)
    return table


def read_open_cases(
    predictor: Predictor,
    log: LogSource,
    read_options: Reading | None,
    as_of: AsOf,
    column_options: Sequence[str | None] = (),
) -> OpenCases:
    """Read `log` with the predictor's training schema, and determine the cases that are open at `as_of`.

    An attribute is parsed only if the model reads it, or if one of `column_options` may refer to it.
    """
    metadata = predictor.select_input_metadata(column_options)
    return read_inference_log(metadata, log, read_options or Reading(), as_of).open_cases


def log_warnings(warnings: Iterable[str]) -> None:
    """Log each distinct message of `warnings` once."""
    for warning in dict.fromkeys(warnings):
        logger.warning(warning)


def resolve_predictor(model: ModelSource) -> Predictor:
    """Load the predictor at the URI or directory `model`, unless `model` is one."""
    from harness.store.loading import load_predictor

    return model if isinstance(model, Predictor) else load_predictor(model)


def report_warnings(table: pd.DataFrame, models: Sequence[ModelSource]) -> None:
    """Prepend each registered model's quality warning to `table.attrs["notes"]`, and log that list."""
    for uri in models:
        if isinstance(uri, str) and uri.startswith("models:/"):
            from harness.store.fetching import get_model_warning

            if warning := get_model_warning(uri):
                table.attrs["notes"] = [f"{uri}: {warning}", *table.attrs.get("notes", [])]
    log_warnings(table.attrs.get("notes", []))
