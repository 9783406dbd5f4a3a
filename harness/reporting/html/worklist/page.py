"""Writes the worklist page of `predict --out FILE.html`."""

from collections.abc import Sequence

import pandas as pd

from harness.io.writer import OutputFile
from harness.reporting.html import render_page
from harness.reporting.html.worklist.forecasts import build_forecasts, predicts_case_end
from harness.reporting.html.worklist.rows import build_rows
from zoo.data.parsing.column_names import resolve_column_name
from zoo.data.timezones import convert_to_local
from zoo.inference.open_cases import OpenCases
from zoo.inference.predictor import Predictor
from zoo.inference.worklist import PredictOptions

#: Without `--explain`, only this many leading rows of the page have reasons.
MAX_EXPLAINED_ROWS = 5000


def write_worklist_page(
    table: pd.DataFrame,
    inputs: Sequence[tuple[Predictor, OpenCases]],
    options: PredictOptions,
    title: str,
    destination: OutputFile,
) -> None:
    """Write `table`, the result of `build_worklist(inputs, options)`, as a self-contained page.

    Args:
        table: The worklist. `attrs["notes"]` holds its warnings, those about a model's quality first.
        inputs: Each predictor, and the cases that were read with its schema.
        options: The options of the worklist.
        title: The name of the log.
        destination: The HTML file.
    """
    explained_count = None if options.explain else MAX_EXPLAINED_ROWS
    rows = build_rows(table, inputs, options, explained_count, include_resources=True)
    forecasts = None
    if pair := next((pair for pair in inputs if predicts_case_end(pair[0].metadata)), None):
        log_names = list(pair[1].table.columns)
        log_columns = dict.fromkeys(resolve_column_name(name, log_names) for name in options.show)
        columns = dict(zip((column.name for column in rows.attributes), log_columns, strict=True))
        forecasts = build_forecasts(*pair, columns, options.holidays)
    cases, notes = inputs[0][1], table.attrs["notes"]
    html = render_page(
        "worklist/page.html",
        "worklist/page.js",
        title=title,
        rows=rows,
        forecasts=forecasts,
        options=options,
        as_of=pd.Timestamp(convert_to_local(cases.prefixes.as_of, cases.schema.timezone).max(), unit="us"),
        has_one_as_of=(cases.prefixes.as_of == cases.prefixes.as_of[0]).all(),
        timezone=cases.schema.timezone,
        supports_deadline=any(predictor.metadata.supports_deadline for predictor, _ in inputs),
        model_warnings=[note for note in notes if note.startswith("models:/")],
        notes=[note for note in notes if not note.startswith("models:/")],
    )
    with destination.write() as path:
        path.write_text(html, encoding="utf-8")
