"""The command that forecasts a workload."""

from typing import Annotated

import typer

from harness.cli.models import AsOfOption, FileOption, ModelArgument, TableOption, print_table
from harness.cli.options import HolidaysOption, LogArgument, add_read_options, drop_unset_options
from harness.logs.read_options import Reading

app = typer.Typer()

_SCALE_HELP = "A factor on future arrivals, such as 1.2 for 20% more."


@app.command()
@add_read_options
def forecast(
    reading: Reading,
    model_uri: ModelArgument,
    log: LogArgument,
    out: FileOption = None,
    out_table: TableOption = None,
    as_of: AsOfOption = None,
    by: Annotated[str | None, typer.Option(help="A column to group the forecast by.")] = None,
    period: Annotated[str | None, typer.Option(help="The period length: day or week.")] = None,
    periods: Annotated[int | None, typer.Option(help="Period count. Default: 14 days or 8 weeks.")] = None,
    holidays: HolidaysOption = None,
    arrival_scale: Annotated[float | None, typer.Option(help=_SCALE_HELP)] = None,
    cases: Annotated[str | None, typer.Option(help="A file of case ids: when will these be done?")] = None,
) -> None:
    """Forecast arrivals, closings and the backlog for each future day or week."""
    options = drop_unset_options(locals())
    from harness import api

    table = api.forecast(**options)
    if not (out or out_table):
        print_table(table)
