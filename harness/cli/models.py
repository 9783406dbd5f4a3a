"""The commands that predict with a model, evaluate it, and move its champion alias."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from harness.cli.options import (
    EXIT_REVIEW_REQUIRED,
    DailyBudgetOption,
    DeadlineOption,
    HolidaysOption,
    JsonOption,
    LogArgument,
    PauseStatusOption,
    WorkingHoursOption,
    add_read_options,
    drop_unset_options,
    print_mapping,
)
from harness.logs.read_options import Reading

if TYPE_CHECKING:
    import pandas as pd

app = typer.Typer()

ModelArgument = Annotated[str, typer.Argument(help="A model directory or URI, as in models:/NAME@champion.")]
NameArgument = Annotated[str, typer.Argument(help="A registered model, such as orders-remaining-time.")]
FileOption = Annotated[str | None, typer.Option(help="A .csv or .xlsx file, or the database of --out-table.")]
TableOption = Annotated[str | None, typer.Option(help="A table to overwrite in --out or the log's database.")]
_WORKLIST_HELP = "Files that predict --out wrote, to score instead: a file, directory or pattern. Repeatable."
_OUT_HELP = "A .csv or .xlsx file, an .html file for the worklist page, or the database of --out-table."
_AS_OF_HELP = "The prediction time, such as 2025-03-31T08:00, now or latest. Default: the export time."
AsOfOption = Annotated[str | None, typer.Option(help=_AS_OF_HELP)]


@app.command()
@add_read_options
def predict(
    reading: Reading,
    model_uri: ModelArgument,
    log: LogArgument,
    out: Annotated[str | None, typer.Option(help=_OUT_HELP)] = None,
    out_table: TableOption = None,
    as_of: AsOfOption = None,
    deadline: DeadlineOption = None,
    working_hours: WorkingHoursOption = None,
    holidays: HolidaysOption = None,
    pause_status: PauseStatusOption = None,
    show: Annotated[list[str] | None, typer.Option(help="A log column to include. Repeatable.")] = None,
    also: Annotated[list[str] | None, typer.Option(help="A model for another task. Repeatable.")] = None,
    explain: Annotated[bool, typer.Option("--explain", help="Add the reasons to every row.")] = False,
    demand: Annotated[bool, typer.Option("--demand", help="Sum each activity's probabilities.")] = False,
) -> None:
    """List the open cases of a log with their predictions, sorted by urgency."""
    options = drop_unset_options(locals())
    from harness import api

    options["model_uri"] = [model_uri, *options.pop("also", [])]
    table = api.predict(**options)
    if not (out or out_table):
        print_table(table)


@app.command()
@add_read_options
def evaluate(
    reading: Reading,
    model_uri: ModelArgument,
    log: LogArgument,
    deadline: DeadlineOption = None,
    working_hours: WorkingHoursOption = None,
    holidays: HolidaysOption = None,
    pause_status: PauseStatusOption = None,
    daily_budget: DailyBudgetOption = None,
    worklist: Annotated[list[str] | None, typer.Option(help=_WORKLIST_HELP)] = None,
    as_json: JsonOption = False,
) -> None:
    """Score a model, or the worklists that were issued earlier, on the later events of a newer log."""
    options = drop_unset_options(locals())
    from harness import api

    del options["as_json"]
    result = api.evaluate(**options)
    print_mapping(result, as_json)
    if result["retrain"]:
        raise typer.Exit(EXIT_REVIEW_REQUIRED)


@app.command()
def promote(name: NameArgument) -> None:
    """Move a registered model's champion alias to its challenger."""
    from harness import api

    print(api.promote(name))


@app.command()
def rollback(name: NameArgument) -> None:
    """Move a registered model's champion alias back to the previous champion."""
    from harness import api

    print(api.rollback(name))


def print_table(table: pd.DataFrame) -> None:
    """Write `table` to standard output as CSV."""
    from harness.io.output_table import write_output_table

    write_output_table(table, sys.stdout)
